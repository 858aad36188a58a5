//! Running counts for the lines that end a run.

use std::collections::HashSet;

use aixgate_ledger::{Decision, Event, Op};

/// How many different things are remembered of each sort. The ledger has them all.
const MOST_REFUSALS: usize = 200;
const MOST_CHANGED: usize = 100_000;

#[derive(Default)]
pub struct Tally {
    pub commands: u64,
    /// In the order of their first appearance.
    pub refusals: Vec<Refusal>,
    /// Hashes of paths.
    changed: HashSet<[u8; 8]>,
}

/// Attempts on one thing that one rule refused or redacted.
pub struct Refusal {
    pub decision: Decision,
    pub op: Op,
    pub subject: Vec<u8>,
    pub rule: String,
    pub times: u64,
}

impl Tally {
    /// Asking after a file that is not there, or whether one is writable, is no attempt on it.
    pub(super) fn counts(event: &Event) -> bool {
        match (event.decision, event.op) {
            (Decision::Deny, Op::Write) => true,
            (Decision::Deny, Op::Stat) if !event.detail.is_empty() => false,
            (Decision::Deny, _) => event.existed != Some(false),
            (Decision::Redact, op) => op == Op::Read,
            (_, op) => matches!(op, Op::Exec | Op::Write | Op::Unlink | Op::Rename),
        }
    }

    pub(super) fn add(&mut self, event: &Event) {
        match (event.decision, event.op) {
            (Decision::Allow, Op::Exec) => self.commands += 1,
            (Decision::Allow, _) => self.add_change(event.path),
            _ => self.add_refusal(event),
        }
    }

    /// How many paths were changed, and whether counting stopped there.
    pub fn changed(&self) -> (usize, bool) {
        (self.changed.len(), self.changed.len() == MOST_CHANGED)
    }

    fn add_change(&mut self, path: &[u8]) {
        if self.changed.len() < MOST_CHANGED {
            self.changed
                .extend(blake3::hash(path).as_bytes().first_chunk());
        }
    }

    fn add_refusal(&mut self, event: &Event) {
        let subject = match event.op {
            Op::Exec if !event.argv.is_empty() => event.argv.join(&b' '),
            Op::Syscall => event.detail.into(),
            Op::Rename => [event.path, b" -> ", event.target].concat(),
            _ => event.path.to_vec(),
        };
        let room = self.refusals.len() < MOST_REFUSALS;
        match self
            .refusals
            .iter_mut()
            .find(|it| it.subject == subject && it.rule == event.rule)
        {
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
