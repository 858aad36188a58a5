//! The outcome of checking a fleet. Its JSON form is what `audit fleet --json` prints.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

/// How a machine stands, from best to worst.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    #[default]
    Intact,
    /// Some or all of what it sent cannot be checked.
    Unknown,
    Silent,
    MissingMessages,
    Replaced,
    Rewritten,
}

impl Standing {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Intact => "intact",
            Self::Unknown => "unknown",
            Self::Silent => "silent",
            Self::MissingMessages => "missing messages",
            Self::Replaced => "replaced",
            Self::Rewritten => "rewritten",
        }
    }

    pub fn is_tampering(self) -> bool {
        self >= Self::MissingMessages
    }
}

impl fmt::Display for Standing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for Standing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct FleetReport {
    /// That of the worst machine.
    pub status: Standing,
    /// The worst first.
    pub machines: Vec<Machine>,
    /// Lines of the input that hold none of aixgate's messages.
    pub other_lines: u64,
}

#[derive(Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Machine {
    /// What its key was enrolled as, or else its user and host.
    pub name: String,
    /// The name of its ledger's first key.
    pub ledger: Option<String>,
    pub host: Option<String>,
    pub user: Option<String>,
    /// That of its worst problem.
    pub status: Standing,
    /// When that problem began or, if it is intact, when its first digest was signed.
    #[serde(serialize_with = "time")]
    pub since: Option<Timestamp>,
    #[serde(serialize_with = "time")]
    pub last_digest: Option<Timestamp>,
    /// How many messages were found as its digests list them.
    pub messages: u64,
    pub problems: Vec<Problem>,
    /// What an auditor should know that is no fault in the record: handovers, past silences, and
    /// sessions that were not sealed or were erased.
    pub notes: Vec<String>,
    /// How many sessions ran under each profile and hash of a policy.
    pub policies: BTreeMap<String, u64>,
    /// How many findings of each kind it has sent.
    pub findings: BTreeMap<String, u64>,
    pub pruned_sessions: u64,
    /// When the oldest session that the machine still has began.
    #[serde(serialize_with = "time")]
    pub oldest_kept: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
#[non_exhaustive]
pub struct Problem {
    pub status: Standing,
    #[serde(serialize_with = "time")]
    pub since: Option<Timestamp>,
    pub detail: String,
}

impl Problem {
    pub(super) fn new(status: Standing, since: impl Into<Option<i64>>, detail: String) -> Self {
        Self {
            status,
            since: since.into().map(timestamp),
            detail,
        }
    }
}

pub(super) fn timestamp(seconds: i64) -> Timestamp {
    Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)
}

fn time<S: Serializer>(time: &Option<Timestamp>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| format!("{time:.0}")).serialize(serializer)
}
