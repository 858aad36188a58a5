//! The fate of held changes. It is decided by approvals and by the user, and only recorded here.

use std::io;
use std::path::Path;

use aixgate_ledger::{Decision, Event, Op};

use super::{Caller, Gate, HostPath, Writable, event};
use crate::held::{Origin, Reason};
use crate::policy::Rule;

/// The `detail` of the refusal that stands for a change that waits for review.
pub const HELD: &str = "held";

impl Gate {
    /// What settling needs to know of the policy. `rule` is the one that holds the change, if any does.
    pub fn origin(&self, path: &HostPath, rule: Option<&Rule>) -> Origin {
        Origin {
            rule: rule.map_or("", Rule::name).into(),
            rule_source: rule.map_or("", Rule::source).into(),
            keys: self.policy.key_rules(path),
            masks: self.policy.masks(path),
            ..Origin::default()
        }
    }

    /// Leave to put a private copy on the host.
    pub fn release_held<'a>(
        &self,
        by: &Caller,
        (op, path): (Op, &'a HostPath),
        origin: &Origin,
        reason: Reason,
    ) -> io::Result<Writable<'a>> {
        let detail = match reason {
            Reason::Free => "free",
            Reason::Approved => "approved",
            Reason::Accepted => "accepted",
        };
        self.record_fate(by, (op, path), origin, (Decision::Allow, detail))?;
        Ok(Writable(path))
    }

    pub fn keep_held(&self, by: &Caller, subject: (Op, &Path), origin: &Origin) -> io::Result<()> {
        self.record_fate(by, subject, origin, (Decision::Deny, HELD))
    }

    fn record_fate(
        &self,
        by: &Caller,
        (op, path): (Op, &Path),
        origin: &Origin,
        (decision, detail): (Decision, &str),
    ) -> io::Result<()> {
        let event = Event {
            rule: &origin.rule,
            rule_source: &origin.rule_source,
            detail,
            ..event(by, op, decision, path)
        };
        self.record(by, &event)
    }
}
