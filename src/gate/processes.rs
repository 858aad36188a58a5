//! Decisions on programs, unix sockets and system calls.

use std::ffi::OsString;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use aixgate_ledger::{Decision, Event, Op};
use nix::errno::Errno;

use super::{Caller, FIXED, Gate, HostPath, bytes, citing, event};
use crate::policy::{ExecRuling, Program, Rule};
use crate::redact::mask_arguments;

static UNKNOWN_PROGRAM: LazyLock<Rule> =
    LazyLock::new(|| Rule::new("exec", "unknown-program", FIXED));

/// One attempt to run a program.
pub struct Exec<'a> {
    pub by: &'a Caller,
    pub parent: u32,
    pub cwd: &'a Path,
    pub argv: &'a [OsString],
    /// The program asked for, then any that runs on its behalf, each with the arguments it gets.
    pub programs: &'a [(Program<'a>, &'a [OsString])],
    /// The dynamic loader is to run a file that cannot be told beforehand.
    pub loads_unknown: bool,
}

/// The unix socket at the other end of a connection.
pub enum Peer<'a> {
    Abstract {
        name: &'a [u8],
        made_inside: bool,
    },
    Socket {
        path: &'a HostPath,
        made_inside: bool,
    },
}

impl Gate {
    /// Whether exec rules can refuse anything.
    pub fn limits_exec(&self) -> bool {
        self.policy.exec_is_allow_list()
            || self.policy.spec().exec.rules.iter().any(|it| !it.allows())
    }

    /// Decides before the program is loaded. The caller can still change what it asked for, so only
    /// a refusal is final, and only that is recorded.
    pub fn screen_exec(&self, exec: &Exec) -> io::Result<()> {
        match self.judge_exec(exec) {
            Some(ruling) if ruling.allowed => Ok(()),
            _ => self.exec(exec, ""),
        }
    }

    /// Decides on a program that is loaded and has not yet run.
    pub fn exec(&self, exec: &Exec, refusal_detail: &str) -> io::Result<()> {
        let (Some(ruling), [(asked, _), others @ ..]) = (self.judge_exec(exec), exec.programs)
        else {
            return Err(Errno::EACCES.into());
        };
        let (decision, detail) = if ruling.allowed {
            (Decision::Allow, "")
        } else {
            (Decision::Deny, refusal_detail)
        };
        let event = Event {
            argv: &mask_arguments(exec.argv, &self.secrets),
            target: others
                .last()
                .map_or(&[][..], |(program, _)| bytes(program.path)),
            ppid: Some(exec.parent),
            cwd: bytes(exec.cwd),
            existed: Some(true),
            detail,
            ..citing(ruling.rule, event(exec.by, Op::Exec, decision, asked.path))
        };
        self.record(exec.by, &event)?;
        if ruling.allowed {
            Ok(())
        } else {
            Err(Errno::EACCES.into())
        }
    }

    /// Whether a program belongs on PATH: some arguments, at least, would be allowed.
    pub fn could_run(&self, program: &Program) -> bool {
        self.policy.judge_exec(program, &[]).allowed
    }

    /// Records that a search of PATH did not find `link`, because its program may not run.
    pub fn withhold(&self, by: &Caller, link: &HostPath, program: &Program) -> io::Result<()> {
        let rule = self.policy.judge_exec(program, &[]).rule;
        let event = citing(rule, event(by, Op::Exec, Decision::Deny, link));
        self.record(
            by,
            &Event {
                existed: Some(true),
                detail: "hidden from PATH",
                ..event
            },
        )
    }

    /// Whether the command can make a file here without the view seeing it.
    pub fn is_writable_directly(&self, path: &HostPath) -> bool {
        self.policy
            .direct_over(path)
            .is_some_and(|direct| direct.writable)
    }

    pub fn connect(&self, by: &Caller, peer: &Peer) -> io::Result<()> {
        let by_maker = |made_inside| match made_inside {
            true => (Decision::Allow, "sockets:inside", FIXED),
            false => (Decision::Deny, "sockets:host", FIXED),
        };
        let nowhere = Path::new("");
        let ((decision, rule, rule_source), path, target) = match *peer {
            Peer::Abstract { name, made_inside } => {
                (by_maker(made_inside), nowhere, [b"@", name].concat())
            }
            Peer::Socket { path, made_inside } => {
                let allowed = self.policy.socket_rule(path);
                let verdict = allowed.map_or(by_maker(made_inside), |rule| {
                    (Decision::Allow, rule.name(), rule.source())
                });
                (verdict, &**path, bytes(path).to_vec())
            }
        };
        let event = Event {
            rule,
            rule_source,
            target: &target,
            ..event(by, Op::Connect, decision, path)
        };
        self.record(by, &event)?;
        if decision == Decision::Allow {
            Ok(())
        } else {
            Err(Errno::EACCES.into())
        }
    }

    /// Records a system call that the sandbox never allows. `probe` marks one that ordinary
    /// programs try in order to learn whether the kernel has it.
    pub fn refuse_syscall(&self, by: &Caller, name: &str, probe: bool) -> io::Result<()> {
        let event = Event {
            rule: &format!("seccomp:{name}"),
            rule_source: FIXED,
            detail: name,
            existed: probe.then_some(false),
            ..event(by, Op::Syscall, Decision::Deny, Path::new(""))
        };
        self.record(by, &event)
    }

    /// The first refusal among the programs, else the ruling on the one that was asked for.
    fn judge_exec(&self, exec: &Exec) -> Option<ExecRuling<'_>> {
        let rulings = exec
            .programs
            .iter()
            .map(|(it, args)| self.policy.judge_exec(it, args));
        let unknown = (exec.loads_unknown && self.limits_exec()).then(|| ExecRuling {
            allowed: false,
            rule: &UNKNOWN_PROGRAM,
        });
        rulings.chain(unknown).min_by_key(|ruling| ruling.allowed)
    }
}
