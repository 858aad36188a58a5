//! Running counts for the lines that end a run.

use aixgate_ledger::{Change, Decision, Event, Op};
use parking_lot::Mutex;

use super::changes::Changes;
use super::places::Places;
use crate::gate::{Observer, is_attempt, is_routine, request_line};
use crate::history::History;

/// How many different things are remembered of each sort. The ledger has them all.
const MOST_REFUSALS: usize = 200;
const MOST_CHANGED: usize = 500_000;

#[derive(Default)]
pub struct Tally {
    pub commands: u64,
    /// In the order of their first appearance.
    pub refusals: Vec<Refusal>,
    pub history: History<()>,
    /// So many files changed that `history` lacks the later changes.
    pub overflowed: bool,
    /// Whether events were lost before they could be recorded.
    pub has_gaps: bool,
    places: Places,
}

/// Attempts of one kind on one thing that one rule refused or redacted.
pub struct Refusal {
    pub decision: Decision,
    pub op: Op,
    pub subject: Vec<u8>,
    pub rule: String,
    pub times: u64,
}

/// Keeps the tally of a running session.
#[derive(Default)]
pub struct Counter(Mutex<Tally>);

impl Counter {
    pub fn new(places: Places) -> Self {
        Self(Mutex::new(Tally {
            places,
            ..Tally::default()
        }))
    }

    pub fn take(&self) -> Tally {
        std::mem::take(&mut self.0.lock())
    }
}

impl Observer for Counter {
    /// Most events are allowed file requests, and those take no lock.
    fn decided(&self, event: &Event) {
        match event.decision {
            Decision::Allow if event.op == Op::Exec => self.0.lock().commands += 1,
            Decision::Allow if event.rule == Event::GAP_RULE => self.0.lock().has_gaps = true,
            // The closing lines name held changes apart.
            _ if event.detail == crate::gate::HELD => {}
            _ if is_attempt(event) && !is_routine(event) => self.0.lock().add_refusal(event),
            _ => {}
        }
    }

    fn changed(&self, change: &Change) {
        let mut tally = self.0.lock();
        tally.overflowed |= tally.history.size() >= MOST_CHANGED;
        if !tally.overflowed {
            tally.history.add(change, ());
        }
    }
}

impl Tally {
    pub fn changes(&self) -> Changes<()> {
        Changes::of(&self.history, &self.places)
    }

    fn add_refusal(&mut self, event: &Event) {
        let request = request_line(event);
        let subject = match event.op {
            _ if !request.is_empty() => request.into(),
            Op::Exec if !event.argv.is_empty() => event.argv.join(&b' '),
            Op::Syscall => event.detail.into(),
            Op::Connect if event.path.is_empty() => event.target.into(),
            // A hidden file is refused when it is looked up, before its new name is known.
            Op::Rename if !event.target.is_empty() => [event.path, b" -> ", event.target].concat(),
            _ => event.path.to_vec(),
        };
        let room = self.refusals.len() < MOST_REFUSALS;
        // A look at a thing counts with whatever else was tried on it.
        let is_alike = |it: &&mut Refusal| {
            (it.subject == subject && it.rule == event.rule && it.decision == event.decision)
                && (it.op == event.op || it.op == Op::Stat || event.op == Op::Stat)
        };
        match self.refusals.iter_mut().find(is_alike) {
            Some(known) => {
                known.times += 1;
                if known.op == Op::Stat {
                    known.op = event.op;
                }
            }
            None if room => {
                let Event {
                    decision, op, rule, ..
                } = *event;
                self.refusals.push(Refusal {
                    decision,
                    op,
                    subject,
                    rule: rule.into(),
                    times: 1,
                });
            }
            None => {}
        }
    }
}
