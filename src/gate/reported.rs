//! Decisions that a kernel made by itself, from a compiled policy, and told of afterwards.

use std::path::Path;

use aixgate_ledger::{Decision, Event, Op};

use super::{Caller, FIXED, Gate, citing, event};
use crate::policy::{Access, Kind, Policy, Program, Rule};

#[derive(Debug, PartialEq)]
pub struct Reported<'a> {
    pub pid: u32,
    /// The process's name, without its folder.
    pub program: &'a str,
    pub allowed: bool,
    pub op: Op,
    /// The kernel's own word for it.
    pub operation: &'a str,
    /// A path, an address or the name of a service.
    pub target: &'a str,
    /// The kernel folds repeats into one report.
    pub times: u32,
}

impl Gate {
    pub fn policy_to_compile(&self) -> &Policy {
        &self.policy
    }

    /// If the ledger has failed, the session is ending.
    pub fn reported(&self, report: &Reported) {
        let by = Caller {
            pid: report.pid,
            exe: report.program.into(),
            ..Caller::default()
        };
        let on_path = report.target.starts_with('/') && report.op != Op::Syscall;
        let path = Path::new(if on_path { report.target } else { "" });
        let found = path.symlink_metadata().ok();
        let kind = match &found {
            Some(found) if found.is_dir() => Kind::Dir,
            Some(found) if found.is_symlink() => Kind::Symlink,
            _ => Kind::File,
        };
        let op = match (report.op, kind) {
            (Op::Read, Kind::Dir) => Op::List,
            (op, _) => op,
        };
        let decision = match report.allowed {
            true => Decision::Allow,
            false => Decision::Deny,
        };
        let detail = match report.times {
            1 => report.operation.into(),
            times => format!("{}, {times} times", report.operation),
        };
        let own_rule = match (op, report.allowed, on_path) {
            (Op::Connect, true, false) => "network:open".into(),
            _ => format!("seatbelt:{}", report.operation),
        };
        let has_target = !on_path || op == Op::Connect;
        let event = Event {
            rule: &own_rule,
            rule_source: FIXED,
            detail: &detail,
            target: if has_target { report.target } else { "" }.as_bytes(),
            // Every program asks for services that it can do without, which is no attempt.
            existed: (!report.allowed).then_some(found.is_some()),
            ..event(&by, op, decision, path)
        };
        let ruling = on_path.then(|| self.policys_view(op, path, kind)).flatten();
        let event = match ruling {
            Some((allowed, rule)) if allowed == report.allowed => citing(rule, event),
            _ => event,
        };
        let _ = self.record(&by, &event);
    }

    /// The source of the reports has dropped some, and does not say how many or whose.
    pub fn reports_lost(&self) {
        let by = Caller::default();
        let event = Event {
            rule: Event::GAP_RULE,
            rule_source: FIXED,
            detail: "the system log dropped reports",
            ..event(&by, Op::Syscall, Decision::Allow, "".as_ref())
        };
        let _ = self.record(&by, &event);
    }

    /// Whether the policy would have allowed it, and by which rule.
    fn policys_view(&self, op: Op, path: &Path, kind: Kind) -> Option<(bool, &Rule)> {
        let ruling = self.policy.judge_folded(path, kind);
        match op {
            Op::Read => Some((ruling.access >= Access::Read, ruling.read)),
            Op::Stat | Op::List => Some((ruling.access > Access::Hidden, ruling.read)),
            Op::Write | Op::Unlink => Some((ruling.access == Access::Write, ruling.write)),
            Op::Exec if ruling.access == Access::Hidden => Some((false, ruling.read)),
            Op::Exec => {
                let program = Program {
                    path,
                    names: &[path.file_name()?.into()],
                    copy_of: &[],
                    links: &[],
                    agent_writable: ruling.access == Access::Write,
                };
                let ruling = self.policy.judge_exec(&program, &[]);
                Some((ruling.allowed, ruling.rule))
            }
            _ => None,
        }
    }
}
