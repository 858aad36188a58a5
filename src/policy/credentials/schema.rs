//! An entry of `credentials`, as it is written.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};

use crate::policy::schema::present;

/// A bare name, or a mapping with `name`.
#[derive(Debug, Default, Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct CredentialEntry {
    pub(super) name: String,
    pub(super) from: Option<SourceEntry>,
    pub(super) env: Option<String>,
    pub(super) header: Option<String>,
    pub(super) hosts: Option<Vec<String>>,
    /// Commenting out its last line must not allow every request.
    #[serde(default, deserialize_with = "present")]
    pub(super) allow: Option<Vec<String>>,
}

#[derive(Debug, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "one of the keys `command`, `env`, `file` and `git`"
)]
pub(super) struct SourceEntry {
    pub command: Option<Vec<String>>,
    pub env: Option<String>,
    pub file: Option<String>,
    pub git: Option<String>,
}

impl CredentialEntry {
    pub(super) fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..Self::default()
        }
    }
}

impl<'de> Deserialize<'de> for CredentialEntry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = CredentialEntry;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a credential's name, or a mapping with `name`")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<Self::Value, E> {
        Ok(CredentialEntry::named(name))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        CredentialEntry::deserialize(MapAccessDeserializer::new(map))
    }
}
