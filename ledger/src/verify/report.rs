//! The outcome of a check. Its JSON form is what `audit verify --json` prints.

use std::path::Path;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use crate::{Error, Finding, PublicKey, Reader, SessionId, State};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Intact,
    Tampered,
    /// Nothing was found wrong, but something could not be checked.
    #[default]
    Incomplete,
}

#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Report {
    pub verdict: Verdict,
    /// The first key, if the ledger's first entry is good.
    pub key: Option<PublicKey>,
    /// The key that signs this ledger's anchors.
    pub note_key: Option<PublicKey>,
    /// How many host entries hold.
    pub host_entries: u64,
    /// How many anchors the host chain agrees with.
    pub anchors: u64,
    /// Findings that concern the ledger as a whole.
    pub findings: Vec<Finding>,
    pub sessions: Vec<SessionReport>,
    /// Sessions of the host chain that a bundle was made without.
    pub omitted: Vec<SessionId>,
    /// The same sessions, with what the host chain says of them.
    pub omitted_sessions: Vec<Omitted>,
    /// The first key that the ledger states, if that is not the trusted one. Nothing was checked then.
    pub other_key: Option<PublicKey>,
    /// What this check does not prove.
    pub limits: Vec<String>,
    /// Why no session can be added, if so. It is among the limits too.
    #[serde(skip)]
    pub stuck: Option<String>,
}

#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct SessionReport {
    #[serde(rename = "session_id")]
    pub id: SessionId,
    pub state: State,
    #[serde(serialize_with = "time")]
    pub started: Option<Timestamp>,
    #[serde(serialize_with = "time")]
    pub ended: Option<Timestamp>,
    /// Records of every kind in the blocks that hold.
    pub records: u64,
    pub events: u64,
    /// Allowed events that were counted and not recorded.
    pub skipped: u64,
    /// How often events were lost before they could be recorded. Only macOS loses any.
    pub gaps: u64,
    /// Whether the host chain fixes the session's last record.
    pub pinned: bool,
    /// When it was pruned, if that was by its id and not for its age.
    #[serde(serialize_with = "time")]
    pub erased: Option<Timestamp>,
    /// The first thing wrong with it.
    pub finding: Option<Finding>,
    /// Why it could not be checked.
    pub unchecked: Option<String>,
}

/// A session that a bundle was made without.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Omitted {
    #[serde(rename = "session_id")]
    pub id: SessionId,
    #[serde(serialize_with = "time")]
    pub started: Option<Timestamp>,
    #[serde(serialize_with = "time")]
    pub ended: Option<Timestamp>,
    /// How many records it has, once the host chain pins that.
    pub records: Option<u64>,
    /// Whether it was pruned, so that no bundle can have its events.
    pub pruned: bool,
}

fn time<S: Serializer>(time: &Option<Timestamp>, serializer: S) -> Result<S::Ok, S::Error> {
    time.map(|time| format!("{time:.6}")).serialize(serializer)
}

impl Report {
    /// The report on a ledger that is known to have been at `path`, and is not there.
    pub fn of_removed(path: &Path) -> Self {
        Self {
            verdict: Verdict::Tampered,
            findings: vec![Finding::new(format!(
                "the ledger at {} was removed",
                path.display()
            ))],
            ..Self::default()
        }
    }

    pub(super) fn of(reader: &Reader) -> Self {
        Self {
            key: reader.key(),
            note_key: reader.chain.keys().map(|(_, note_key)| note_key),
            other_key: reader.chain.other_key,
            host_entries: reader.chain.links.len() as u64,
            findings: reader.finding().into_iter().cloned().collect(),
            ..Self::default()
        }
    }

    pub(super) fn conclude(&mut self, must_be_complete: bool) {
        let any = |test: fn(&SessionReport) -> bool| self.sessions.iter().any(test);
        self.verdict = if !self.findings.is_empty() || any(|session| session.finding.is_some()) {
            Verdict::Tampered
        } else if any(|session| session.unchecked.is_some())
            || (must_be_complete && !self.omitted.is_empty())
        {
            Verdict::Incomplete
        } else {
            Verdict::Intact
        };
    }
}

impl SessionReport {
    pub(super) fn new(id: SessionId, state: State, started: Option<Timestamp>) -> Self {
        Self {
            id,
            state,
            started,
            ended: None,
            records: 0,
            events: 0,
            skipped: 0,
            gaps: 0,
            pinned: false,
            erased: None,
            finding: None,
            unchecked: None,
        }
    }

    /// Blocks are checked in any order, so an earlier fault replaces a later one.
    pub(super) fn fail(&mut self, error: Error) {
        let place = |finding: &Finding| finding.first_seq.unwrap_or(u64::MAX);
        match error.in_session(self.id) {
            Error::Tampered(finding) => {
                self.state = State::Tampered;
                if self
                    .finding
                    .as_ref()
                    .is_none_or(|known| place(&finding) < place(known))
                {
                    self.finding = Some(finding);
                }
            }
            error => self.unchecked = Some(error.to_string()),
        }
    }
}
