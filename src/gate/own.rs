//! What aixgate records of its own doing: the changes that the user asks of it, and gaps in the
//! kept contents.

use std::io;
use std::path::Path;

use aixgate_ledger::{Decision, Event, Op};

use super::{Caller, FIXED, Gate, HostPath, Writable, bytes, event};

impl Gate {
    /// Leave for a change that the user has asked for outside any sandbox, where no policy applies.
    /// `rule` names the command, as in `user:undo`. A rename or a link has two paths.
    pub fn at_users_request<'a, const N: usize>(
        &self,
        by: &Caller,
        (op, rule, detail): (Op, &str, &str),
        paths: [&'a HostPath; N],
    ) -> io::Result<[Writable<'a>; N]> {
        let event = Event {
            rule,
            rule_source: FIXED,
            detail,
            target: paths.get(1).map_or(&[], |it| bytes(it)),
            ..event(by, op, Decision::Allow, paths[0])
        };
        self.record(by, &event).map(|()| paths.map(Writable))
    }

    /// This is recorded even where allowed events are not.
    pub fn not_kept(&self, by: &Caller, path: &Path, detail: &str) {
        let label = self.notes.read().label.clone();
        let event = Event {
            rule: "kept:gap",
            rule_source: FIXED,
            detail,
            tool_call: label.as_deref().unwrap_or_default(),
            ..event(by, Op::Write, Decision::Allow, path)
        };
        let _ = self.ledger.get().map(|ledger| ledger.record(&event));
    }
}
