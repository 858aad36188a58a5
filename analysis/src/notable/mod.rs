//! The few things in a session that a security team wants to hear of.
//!
//! Each comes at a record, and depends on that record and those before it alone. So a session that
//! is read while it runs, or read again after a lost answer, gives the same items in the same places.

mod net_changes;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use aixgate_ledger::{Body, Decision, Header, Op, Record, SessionId, StoredEvent, Traffic, text};

pub use net_changes::NetChange;

use crate::findings::{Finding, Kind};
use crate::routine::{is_credential_use, is_real_refusal};
use crate::session::Analysis;
use crate::steps::Step;

/// How many different events of each topic are told, so that a flood of one cannot hide another.
const MOST_TOLD: usize = 5000;
/// A step that has run for this many microseconds is told without waiting for its end.
const LONG_STEP: i64 = 60_000_000;

#[derive(Debug)]
pub enum Item {
    Start,
    /// The record itself, which is an event.
    Event,
    Step(Step),
    /// With the title that its step has so far.
    Finding(Finding, String),
    /// Numbered from 1, like the next.
    Change(usize, NetChange),
    Traffic(usize, String, Carried),
}

/// What all connections through the proxy to one address carried.
#[derive(Debug, Clone, Copy, Default)]
pub struct Carried {
    pub connections: u64,
    pub traffic: Traffic,
}

/// Of the whole session, whether told or not.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub events: u64,
    pub steps: u64,
    pub commands: u64,
    /// Without probes for absent files, and what programs ask for out of habit.
    pub refusals: u64,
    pub connections: u64,
    /// Of the working tree, as in the lines that end a run.
    pub files_changed: u64,
    pub findings: u64,
    /// The notable events that came past a limit, and were not told.
    pub omitted: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Topic {
    Credential,
    Connection,
    Refusal,
    Question,
}

pub struct Notable {
    analysis: Analysis,
    /// How many steps have begun, and those of them that are not told yet.
    steps: u32,
    untold: BTreeSet<u32>,
    /// When the untold steps were last looked at.
    looked_at: i64,
    /// Hashes of the events that were told.
    told: HashMap<Topic, HashSet<blake3::Hash>>,
    traffic: BTreeMap<String, Carried>,
    counts: Counts,
}

impl Notable {
    pub fn new(header: &Header, session: SessionId) -> Self {
        Self {
            analysis: Analysis::new(header, session),
            steps: 0,
            untold: BTreeSet::new(),
            looked_at: 0,
            told: HashMap::new(),
            traffic: BTreeMap::new(),
            counts: Counts::default(),
        }
    }

    /// Takes each record in turn, and gives what is to be told at it. [`Item::Event`] comes last.
    pub fn add(&mut self, record: &Record) -> Vec<Item> {
        let (step, finding) = self.analysis.add(record);
        let mut items = self.ended_steps(record);
        let is_incidental = finding.as_ref().is_some_and(|it| it.is_incidental);
        match finding.filter(|it| !it.is_incidental) {
            Some(finding) if finding.times == 1 => items.push(self.tell_finding(finding)),
            Some(finding) if finding.times == 0 => self.counts.omitted += 1,
            _ => {}
        }
        match &record.body {
            Body::Header(_) => items.push(Item::Start),
            Body::Event(event) => {
                let topic = self.count(event).filter(|_| !is_incidental);
                if topic.is_some_and(|topic| self.is_news(topic, event, step)) {
                    items.push(Item::Event);
                }
            }
            _ => {}
        }
        items
    }

    /// What can be told only after the last record.
    pub fn conclude(mut self) -> (Vec<Item>, Counts) {
        let changes = self.analysis.conclude();
        let steps = self.untold.iter().map(|&it| self.analysis.steps.get(it));
        let mut items = Vec::from_iter(steps.cloned().map(Item::Step));
        for finding in Vec::from_iter(self.analysis.findings.of(Kind::MassDeletion).cloned()) {
            items.push(self.tell_finding(finding));
        }
        let net = (1..).zip(net_changes::summed_up(&changes));
        items.extend(net.map(|(number, change)| Item::Change(number, change)));
        let traffic = (1..).zip(self.traffic);
        items.extend(traffic.map(|(number, (to, carried))| Item::Traffic(number, to, carried)));
        let counts = Counts {
            steps: self.steps.into(),
            files_changed: changes.count(),
            ..self.counts
        };
        (items, counts)
    }

    fn tell_finding(&mut self, finding: Finding) -> Item {
        self.counts.findings += 1;
        let title = finding.step.map(|it| self.analysis.steps.get(it).title());
        Item::Finding(finding, title.unwrap_or_default())
    }

    fn ended_steps(&mut self, record: &Record) -> Vec<Item> {
        let steps = &self.analysis.steps;
        let known = std::mem::replace(&mut self.steps, steps.count());
        self.untold.extend(known + 1..=self.steps);
        // Looking at every record would cost as much again for each step that runs beside another.
        let may_end_one = match &record.body {
            Body::Event(event) => event.op == Op::Note,
            body => matches!(body, Body::Exit { .. }),
        };
        let is_time = record.micros.abs_diff(self.looked_at) >= 1_000_000;
        if !(may_end_one || is_time || known < self.steps) {
            return Vec::new();
        }
        self.looked_at = record.micros;
        let is_due = |&number: &u32| {
            !steps.is_under_way(number)
                || record.micros.saturating_sub(steps.get(number).started) >= LONG_STEP
        };
        let due = self.untold.extract_if(.., is_due);
        due.map(|it| Item::Step(steps.get(it).clone())).collect()
    }

    /// Counts an event, and gives its topic if it is of a notable kind.
    fn count(&mut self, event: &StoredEvent) -> Option<Topic> {
        self.counts.events += 1;
        if let Some(traffic) = event.traffic() {
            self.add_traffic(event, traffic);
            return None;
        }
        let is_refusal = is_real_refusal(event);
        self.counts.refusals += u64::from(is_refusal);
        let is_done = event.decision == Decision::Allow && event.existed != Some(false);
        match event.op {
            _ if is_credential_use(event) => Some(Topic::Credential),
            _ if event.decision == Decision::Prompt => Some(Topic::Question),
            _ if is_refusal => Some(Topic::Refusal),
            Op::Connect if is_done && event.rule != "network:inside" => {
                self.counts.connections += 1;
                Some(Topic::Connection)
            }
            Op::Exec if is_done => {
                self.counts.commands += 1;
                None
            }
            _ => None,
        }
    }

    fn add_traffic(&mut self, event: &StoredEvent, traffic: Traffic) {
        let address = text(event.target);
        if self.traffic.len() >= MOST_TOLD && !self.traffic.contains_key(&*address) {
            self.counts.omitted += 1;
            return;
        }
        let carried = self.traffic.entry(address.into()).or_default();
        carried.connections += 1;
        let sum = &mut carried.traffic;
        sum.sent = sum.sent.saturating_add(traffic.sent);
        sum.received = sum.received.saturating_add(traffic.received);
    }

    /// Whether this is the first time in its step that this program did this.
    fn is_news(&mut self, topic: Topic, event: &StoredEvent, step: Option<u32>) -> bool {
        // An agent talks to its model during every step.
        let is_agents =
            topic == Topic::Connection && self.analysis.steps.agent(event.pid).is_some();
        let step = step.filter(|_| !is_agents).unwrap_or(0).to_le_bytes();
        let words = [
            event.op.as_str(),
            event.decision.as_str(),
            event.rule,
            event.detail,
        ];
        let parts = [&step[..], event.exe, event.path, event.target].into_iter();
        let mut hasher = blake3::Hasher::new();
        for part in parts
            .chain(words.map(str::as_bytes))
            .chain(event.argv.iter())
        {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        let (told, hash) = (self.told.entry(topic).or_default(), hasher.finalize());
        if told.len() < MOST_TOLD {
            return told.insert(hash);
        }
        self.counts.omitted += u64::from(!told.contains(&hash));
        false
    }
}
