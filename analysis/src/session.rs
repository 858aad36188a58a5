//! Steps, findings and net changes, gathered together in one pass over a session.

use aixgate_ledger::{Body, Header, Record, SessionId};

use crate::changes::Changes;
use crate::findings::{Finding, Findings};
use crate::history::History;
use crate::places::Places;
use crate::steps::Steps;

/// The record of a change, and who made that change.
#[derive(Debug, Clone, Copy)]
pub struct Origin {
    pub seq: u64,
    /// Since 1970.
    pub micros: i64,
    pub step: Option<u32>,
    pub pid: u32,
}

pub struct Analysis {
    pub steps: Steps,
    pub findings: Findings,
    pub places: Places,
    history: History<Origin>,
}

impl Analysis {
    pub fn new(header: &Header, session: SessionId) -> Self {
        Self {
            steps: Steps::new(header),
            findings: Findings::default(),
            places: Places::of_session(header, session),
            history: History::default(),
        }
    }

    /// Takes each record in turn, and gives its step and the finding that it is part of.
    pub fn add(&mut self, record: &Record) -> (Option<u32>, Option<Finding>) {
        let step = self.steps.add(record);
        if let Body::Change(change) = &record.body {
            self.history
                .add(change, Origin::of(record, step, change.pid));
        }
        (step, self.findings.add(record, step, &self.steps))
    }

    /// Call it once, after the last record. It gives the net changes, and adds the findings that
    /// rest on them.
    pub fn conclude(&mut self) -> Changes<Origin> {
        let changes = Changes::of(&self.history, &self.places);
        self.findings.add_deletions(&changes, |origin| *origin);
        changes
    }
}

impl Origin {
    pub fn of(record: &Record, step: Option<u32>, pid: u32) -> Self {
        Self {
            seq: record.seq,
            micros: record.micros,
            step,
            pid,
        }
    }
}
