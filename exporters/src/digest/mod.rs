//! Digests: signed lists of what a destination was sent, by which its copy can be checked alone.
//! `docs/fleet-proof.md` specifies them.

mod fields;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use fields::{Fields, Fingerprint};

pub const VERSION: u32 = 1;

/// The text of a ledger's signed statement, as JSON. Times are in seconds since 1970.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Digest {
    /// Its name also tells a digest from any other statement.
    #[serde(rename = "aixgate_digest")]
    pub version: u32,
    /// Chosen at random when a destination gets its first digest from a ledger.
    pub chain: String,
    /// Its place in that chain, from 0.
    pub number: u64,
    /// The [`name`] of the digest before it, and that one's time.
    pub previous: Option<(String, i64)>,
    pub time: i64,
    pub host: String,
    pub user: String,
    /// Numbers of host entries, each with the start of the last one's hash. The highest is the present.
    pub positions: BTreeMap<u64, String>,
    /// Whether the destination was sent messages before the chain began.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_history: bool,
    /// All that was recorded before this time is listed here or in an earlier digest.
    pub caught_up: Option<i64>,
    /// The time of the oldest message that it lists.
    pub earliest: Option<i64>,
    /// Under the part of an id before its colon: the rest of the id, a space and the fingerprint.
    pub messages: BTreeMap<String, Vec<String>>,
    /// How many sessions ended under each profile and policy since the digest before.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub policies: BTreeMap<String, u64>,
    /// How many of the ledger's sessions are pruned, and when the oldest of the others began.
    pub pruned: u64,
    pub oldest_kept: Option<i64>,
    /// The key that the ledger's owner has handed over to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub successor: Option<String>,
}

impl Digest {
    /// Lists a message, and gives about how many bytes that added.
    pub fn list(&mut self, id: &str, fingerprint: &str, time: i64) -> usize {
        let (start, rest) = id.split_once(':').unwrap_or((id, ""));
        let heading = match self.messages.contains_key(start) {
            true => 0,
            false => start.len() + r#""":[],"#.len(),
        };
        let entry = format!("{rest} {fingerprint}");
        let size = heading + entry.len() + r#""","#.len();
        self.messages.entry(start.into()).or_default().push(entry);
        self.earliest = Some(self.earliest.unwrap_or(time).min(time));
        size
    }

    /// The two parts of each listed id, and the fingerprint.
    pub fn listed(&self) -> impl Iterator<Item = (&str, &str, Fingerprint)> {
        self.messages.iter().flat_map(|(start, entries)| {
            entries.iter().filter_map(move |entry| {
                let (rest, fingerprint) = entry.split_once(' ')?;
                Some((&**start, rest, Fingerprint::parse(fingerprint)?))
            })
        })
    }
}

/// What the next digest calls the one with this text.
pub fn name(text: &str) -> String {
    format!("{:.32}", blake3::hash(text.as_bytes()).to_hex())
}
