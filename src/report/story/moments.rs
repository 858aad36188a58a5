//! Events that repeat, told once with a count.

use std::collections::HashMap;

use aixgate_ledger::{Decision, Op, Record, StoredEvent, Traffic, text};

use crate::report::words::{count, fit, grouped};

/// The agent decides how many different things it does. Past this they are only counted.
const MOST_KEPT: usize = 20_000;
const LONGEST_SUBJECT: usize = 4096;

pub struct Moment {
    /// Of the first time.
    pub micros: i64,
    pub times: u64,
    pub op: Op,
    pub decision: Decision,
    pub subject: String,
    pub absent: bool,
    pub rule: String,
    pub by: String,
    pub tool_call: String,
    /// Of those connections that have ended.
    traffic: Option<Traffic>,
}

#[derive(Default)]
pub struct Moments {
    /// In the order of their first time.
    pub kept: Vec<Moment>,
    /// Events that are part of no kept moment.
    pub unkept: u64,
    places: HashMap<Vec<u8>, usize>,
}

impl Moment {
    /// The reads in one folder.
    pub fn routine(micros: i64, subject: String) -> Self {
        Self {
            micros,
            times: 1,
            op: Op::Read,
            decision: Decision::Allow,
            subject,
            absent: false,
            rule: String::new(),
            by: String::new(),
            tool_call: String::new(),
            traffic: None,
        }
    }

    pub fn new(record: &Record, event: &StoredEvent, subject: String) -> Self {
        Self {
            micros: record.micros,
            times: 1,
            op: event.op,
            decision: event.decision,
            subject: fit(&subject, LONGEST_SUBJECT).into(),
            absent: event.existed == Some(false) && event.op != Op::Write,
            rule: event.rule.into(),
            by: author(&text(event.exe), event.pid),
            tool_call: event.tool_call.into(),
            traffic: None,
        }
    }

    /// What came of it, in a word or two.
    pub fn result(&self) -> &'static str {
        match self.decision {
            _ if self.absent => "not there",
            Decision::Allow => "allowed",
            Decision::Deny => "refused",
            Decision::Redact => "redacted",
            Decision::Prompt => "asked",
        }
    }

    pub fn carried(&self) -> Option<String> {
        let Traffic { sent, received } = self.traffic?;
        Some(format!(
            "{} sent, {} received",
            count(sent, "byte"),
            grouped(received)
        ))
    }

    pub fn repeats(&self) -> Option<String> {
        (self.times > 1).then(|| count(self.times, "time"))
    }
}

impl Moments {
    pub fn add(&mut self, key: &[u8], op: Op, first: impl FnOnce() -> Moment) {
        if let Some(&place) = self.places.get(key) {
            let known = &mut self.kept[place];
            known.times += 1;
            // Programs look before they open, and the opening says more.
            if known.op == Op::Stat {
                known.op = op;
            }
        } else if self.kept.len() < MOST_KEPT {
            self.places.insert(key.into(), self.kept.len());
            self.kept.push(first());
        } else {
            self.unkept += 1;
        }
    }

    pub fn add_traffic(&mut self, key: &[u8], more: Traffic) {
        if let Some(&place) = self.places.get(key) {
            let sum = self.kept[place].traffic.get_or_insert_default();
            sum.sent = sum.sent.saturating_add(more.sent);
            sum.received = sum.received.saturating_add(more.received);
        }
    }

    pub fn events(&self) -> u64 {
        self.unkept + self.kept.iter().map(|moment| moment.times).sum::<u64>()
    }

    /// At most `limit`, in order, and how many events are left out. What was not there is the first to go.
    pub fn first(&self, limit: usize) -> (Vec<&Moment>, u64) {
        let mut chosen: Vec<_> = self.kept.iter().collect();
        chosen.sort_by_key(|moment| moment.absent);
        let left_out = chosen
            .drain(limit.min(chosen.len())..)
            .map(|moment| moment.times)
            .sum::<u64>();
        chosen.sort_by_key(|moment| moment.micros);
        (chosen, left_out + self.unkept)
    }
}

/// "curl 4242".
pub fn author(exe: &str, pid: u32) -> String {
    match exe.rsplit('/').next() {
        Some(name) if !name.is_empty() => format!("{name} {pid}"),
        _ => format!("pid {pid}"),
    }
}
