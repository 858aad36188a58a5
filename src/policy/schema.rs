//! A policy file as it is written.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{self, Deserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};

use super::credentials::CredentialEntry;
use super::{Backend, Problem};
use crate::yaml::{self, Lines};

/// A parsed policy file that knows where each entry came from.
#[derive(Debug)]
pub struct Document {
    pub file: PolicyFile,
    /// A path, or `builtin:NAME`.
    pub origin: String,
    lines: Lines,
}

impl Document {
    pub fn parse(origin: &str, bytes: &[u8]) -> Result<Self, Problem> {
        let (file, lines) = yaml::parse(bytes).map_err(|error| {
            Problem::new(
                format!("{origin}:{}", error.line),
                with_section(error.message),
            )
        })?;
        Ok(Self {
            file,
            origin: origin.to_owned(),
            lines,
        })
    }

    /// `FILE:LINE` of the entry at `place`, such as `/filesystem/deny/0`.
    pub fn source(&self, place: &str) -> String {
        format!("{}:{}", self.origin, self.lines.of(place))
    }
}

/// Names the section for a key that stands at the top without one.
fn with_section(message: String) -> String {
    let key = message.strip_prefix("unknown key `");
    let section = match key.and_then(|rest| rest.split('`').next()) {
        Some(
            "allow_read" | "allow_write" | "protect" | "redact" | "deny" | "direct" | "mask"
            | "reveal",
        ) => "filesystem",
        Some("deny_args") => "exec",
        Some("pass_through" | "inject" | "strip") => "env",
        Some("log" | "on_deny" | "on_allow" | "keep_contents") => "audit",
        _ => return message,
    };
    format!("{message}; indent it below `{section}:`")
}

#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "keys such as `profile` and `filesystem`"
)]
pub struct PolicyFile {
    pub profile: Option<String>,
    pub extends: Option<String>,
    pub default: Option<Fallback>,
    pub backend: Option<Backend>,
    #[serde(deserialize_with = "or_empty")]
    pub filesystem: Filesystem,
    #[serde(deserialize_with = "or_empty")]
    pub exec: Exec,
    #[serde(deserialize_with = "or_empty")]
    pub env: Env,
    #[serde(deserialize_with = "or_empty")]
    pub sockets: Sockets,
    /// `Some(None)` is the key with nothing under it.
    #[serde(deserialize_with = "present")]
    pub network: Option<Option<Network>>,
    /// In the managed policy, commenting out its last entry must not lift the bound.
    #[serde(deserialize_with = "present")]
    pub credentials: Option<Vec<CredentialEntry>>,
    #[serde(deserialize_with = "or_empty")]
    pub audit: AuditSection,
}

impl PolicyFile {
    /// Every entry that is compiled to a matcher.
    pub fn globs(&self) -> impl Iterator<Item = &String> {
        let (files, exec, env) = (&self.filesystem, &self.exec, &self.env);
        let entries = [
            &files.allow_read,
            &files.allow_write,
            &files.protect,
            &files.redact,
            &files.deny,
            &files.direct,
            &files.mask,
        ];
        let paths = entries
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| entry.except.iter().flatten().chain([&entry.path]));
        let lists = [
            &exec.allow,
            &exec.deny,
            &env.pass_through,
            &env.strip,
            &self.sockets.allow,
            &files.reveal,
        ];
        let phrases = exec
            .deny_args
            .iter()
            .flat_map(|(program, phrases)| phrases.iter().flatten().map(move |_| program));
        paths
            .chain(lists.into_iter().flatten().flatten())
            .chain(phrases)
    }

    /// Such a file is laid over the profile otherwise chosen, and needs no trust.
    pub fn only_restricts(&self) -> bool {
        // Taken apart in full, so that a new key cannot be forgotten here.
        let Self {
            profile: _,
            extends,
            default: None,
            backend: None,
            filesystem:
                Filesystem {
                    allow_read,
                    allow_write,
                    direct,
                    protect: _,
                    redact: _,
                    deny: _,
                    mask: _,
                    reveal: None,
                },
            exec:
                Exec {
                    default: None,
                    allow: None,
                    deny: _,
                    deny_args: _,
                },
            env:
                Env {
                    pass_through: None,
                    inject,
                    strip: _,
                },
            sockets: Sockets { allow: None },
            network: None | Some(None),
            credentials,
            audit:
                AuditSection {
                    log: None,
                    on_deny: None,
                    on_allow: None,
                    keep_contents: None,
                },
        } = self
        else {
            return false;
        };
        matches!(extends.as_deref(), None | Some("auto"))
            && allow_read.is_none()
            && allow_write.is_none()
            && direct.is_none()
            && inject.is_empty()
            && credentials.as_ref().is_none_or(Vec::is_empty)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fallback {
    Deny,
    Allow,
}

#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "keys such as `allow_read` and `deny`"
)]
pub struct Filesystem {
    pub allow_read: Option<Vec<Entry>>,
    pub allow_write: Option<Vec<Entry>>,
    pub protect: Option<Vec<Entry>>,
    pub redact: Option<Vec<Entry>>,
    pub deny: Option<Vec<Entry>>,
    pub direct: Option<Vec<Entry>>,
    pub mask: Option<Vec<Entry>>,
    pub reveal: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "keys such as `allow` and `deny`"
)]
pub struct Exec {
    pub default: Option<Fallback>,
    pub allow: Option<Vec<String>>,
    pub deny: Option<Vec<String>>,
    #[serde(deserialize_with = "or_empty")]
    pub deny_args: BTreeMap<String, Option<Vec<String>>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "keys such as `pass_through` and `inject`"
)]
pub struct Env {
    pub pass_through: Option<Vec<String>>,
    /// Read as text, so an unquoted `1.10` or `true` keeps its spelling.
    #[serde(deserialize_with = "or_empty")]
    pub inject: BTreeMap<String, String>,
    pub strip: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "the key `allow`")]
pub struct Sockets {
    pub allow: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "the keys `allow`, `deny` and `publish`"
)]
pub struct Network {
    /// Commenting out its last host must not open the network.
    #[serde(deserialize_with = "present")]
    pub allow: Option<Vec<String>>,
    pub deny: Option<Vec<String>>,
    #[serde(deserialize_with = "present")]
    pub publish: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "keys such as `log` and `on_deny`"
)]
pub struct AuditSection {
    pub log: Option<String>,
    pub on_deny: Option<OnDeny>,
    pub on_allow: Option<OnAllow>,
    pub keep_contents: Option<bool>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OnDeny {
    #[default]
    Log,
    Prompt,
    BlockSilently,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OnAllow {
    #[default]
    Log,
    None,
}

/// A file rule: a bare glob, or a mapping with `path`.
#[derive(Debug, Default, Clone, PartialEq, Deserialize, Serialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct Entry {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub except: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<OnlyKind>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errno: Option<Errno>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keys: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub except_keys: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub check: Option<NamedCheck>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
}

impl Entry {
    pub fn glob(path: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            ..Self::default()
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum OnlyKind {
    /// Anything but a folder.
    File,
    Symlink,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Errno {
    Eacces,
    Enoent,
    Eperm,
    Erofs,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NamedCheck {
    GitPointer,
}

impl<'de> Deserialize<'de> for Entry {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(EntryVisitor)
    }
}

struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Entry;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a pattern (in quotes if it looks like a number or starts with `[`), or a mapping with `path`")
    }

    fn visit_str<E: de::Error>(self, glob: &str) -> Result<Entry, E> {
        Ok(Entry::glob(glob))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Entry, E> {
        Err(E::custom(
            "the entry is empty; for the home folder write '~', in quotes",
        ))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Entry, A::Error> {
        Entry::deserialize(MapAccessDeserializer::new(map))
    }
}

pub(super) fn present<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    key: D,
) -> Result<Option<T>, D::Error> {
    or_empty(key).map(Some)
}

/// A section with nothing under it is YAML's null.
fn or_empty<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    section: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(section)?.unwrap_or_default())
}
