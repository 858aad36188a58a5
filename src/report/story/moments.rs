//! Events that repeat, told once with a count.

use aixgate_ledger::{Decision, Op, Record, StoredEvent, Traffic, text};
use foldhash::HashMap;

use crate::report::findings::Finding;
use crate::report::places::Places;
use crate::report::steps::commands::file_name;
use crate::report::words::{self, fit};

/// The agent decides how many different things it does. Past this they are only counted.
const MOST_KEPT: usize = 20_000;
const LONGEST_SUBJECT: usize = 4096;

pub struct Moment {
    /// Of the first time.
    pub micros: i64,
    pub times: u64,
    pub step: Option<u32>,
    pub op: Op,
    /// What came of it, in a word or two.
    pub result: &'static str,
    pub subject: String,
    /// The rule, if it refused something that is there.
    pub rule: Option<String>,
    pub by: String,
    pub is_finding: bool,
    /// For a connection: whether it is to a socket on this machine, what had been read before it,
    /// and what it carried if it has ended.
    pub is_local: bool,
    pub had_read: Vec<String>,
    pub traffic: Option<Traffic>,
}

#[derive(Default)]
pub struct Moments {
    /// In the order of their first time.
    pub kept: Vec<Moment>,
    /// Events that are part of no kept moment.
    pub unkept: u64,
    places: HashMap<String, usize>,
    /// The moment of the latest connection that each pid made to each address.
    connections: HashMap<(u32, Vec<u8>), usize>,
}

pub const ABSENT: &str = "not there";
pub const ALLOWED: &str = "allowed";

pub fn result(event: &StoredEvent) -> &'static str {
    match event.decision {
        Decision::Deny if event.detail == "held" => "held",
        _ if event.existed == Some(false) && event.op != Op::Write => ABSENT,
        Decision::Allow => ALLOWED,
        Decision::Deny => "refused",
        Decision::Redact => "redacted",
        Decision::Prompt => "asked",
    }
}

/// "refused read".
pub fn what(result: &str, op: Op) -> String {
    match result {
        ABSENT => result.into(),
        _ => format!("{result} {op}"),
    }
}

/// What an event was about, in full.
pub fn subject(event: &StoredEvent, places: &Places) -> String {
    let argv: Vec<_> = event.argv.iter().map(text).collect();
    let path = match argv.is_empty() {
        true => places.name(event.path),
        false => text(event.path).into(),
    };
    let detail = Some(event.detail).filter(|it| *it != "held");
    let target = places.name(event.target);
    words::subject(&path, &argv, &target, detail.unwrap_or_default())
}

/// "curl 4242".
pub fn author(exe: &str, pid: u32) -> String {
    match file_name(exe) {
        "" => format!("pid {pid}"),
        name => format!("{name} {pid}"),
    }
}

impl Moment {
    pub fn new(record: &Record, event: &StoredEvent, step: Option<u32>, places: &Places) -> Self {
        let result = result(event);
        let cites_rule = event.decision.is_refusal() && result != ABSENT;
        Self {
            micros: record.micros,
            times: 1,
            step,
            op: event.op,
            result,
            subject: fit(&subject(event, places), LONGEST_SUBJECT).into(),
            rule: cites_rule.then(|| event.rule.into()),
            by: author(&text(event.exe), event.pid),
            is_finding: false,
            is_local: !event.path.is_empty() || event.target.starts_with(b"@"),
            had_read: Vec::new(),
            traffic: None,
        }
    }

    /// A finding knows who made a held change, which its event does not.
    pub fn lay_to(&mut self, finding: &Finding) {
        self.by = author(&finding.exe, finding.pid);
        self.is_finding = true;
    }
}

impl Moments {
    /// Gives the moment's place in `kept`, if it is a new one.
    pub fn add(&mut self, event: &StoredEvent, moment: Moment) -> Option<usize> {
        let Moment {
            step, by, subject, ..
        } = &moment;
        let key = format!("{step:?} {by} {} {subject}", event.rule);
        let known = self.places.get(&key).copied();
        let place = known.unwrap_or(self.kept.len());
        // Findings have room of their own, so that a flood of other things cannot hide one.
        let room = MOST_KEPT * if moment.is_finding { 2 } else { 1 };
        if known.is_none() && place >= room {
            self.unkept += 1;
            return None;
        }
        if event.op == Op::Connect {
            let ends = (event.pid, event.target.into());
            self.connections.insert(ends, place);
        }
        if let Some(first) = self.kept.get_mut(place) {
            first.times += 1;
            first.had_read = moment.had_read;
            first.is_finding |= moment.is_finding;
            // Programs look before they open, and the opening says more.
            if first.op == Op::Stat {
                first.op = moment.op;
            }
            return None;
        }
        self.places.insert(key, place);
        self.kept.push(moment);
        Some(place)
    }

    pub fn add_traffic(&mut self, end: &StoredEvent, more: Traffic) {
        if let Some(&place) = self.connections.get(&(end.pid, end.target.into())) {
            let sum = self.kept[place].traffic.get_or_insert_default();
            sum.sent = sum.sent.saturating_add(more.sent);
            sum.received = sum.received.saturating_add(more.received);
        }
    }

    pub fn events(&self) -> u64 {
        self.unkept + self.kept.iter().map(|moment| moment.times).sum::<u64>()
    }

    /// At most `limit`, in order, and how many events are left out. What was not there is the first
    /// to go, and a finding the last.
    pub fn first(&self, limit: usize) -> (Vec<&Moment>, u64) {
        let mut chosen: Vec<_> = self.kept.iter().collect();
        chosen.sort_by_key(|moment| (moment.result == ABSENT, !moment.is_finding));
        let left_out = chosen
            .drain(limit.min(chosen.len())..)
            .map(|moment| moment.times)
            .sum::<u64>();
        chosen.sort_by_key(|moment| moment.micros);
        (chosen, left_out + self.unkept)
    }
}
