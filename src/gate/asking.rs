//! `on_deny: prompt`: which requests are put to the user, and how the answers bear on verdicts.

use std::io;
use std::path::Path;
use std::sync::LazyLock;

use aixgate_ledger::{Decision, Op};

use super::grants::{Grants, rule_of};
use super::questions::Questions;
use super::{Caller, FIXED, Gate, HostPath, Request};
use crate::config::{APPROVED, Leave};
use crate::policy::{Access, Kind, Rule, Ruling};
use crate::prompt::{Answer, Asker};

static ON_THE_WAY: LazyLock<Rule> = LazyLock::new(|| Rule::new("prompt", "folder", FIXED));

pub(super) struct Asking {
    pub asker: Asker,
    pub grants: Grants,
    pub questions: Questions,
}

/// Whether a request can be made again once the user has answered.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    Never,
    Allowed,
    /// And it is an open or a deletion, of which "once" allows one.
    ToUse,
}

/// The error of a request that is neither decided nor recorded. Pass it to [`Gate::ask`].
#[derive(Debug, thiserror::Error)]
#[error("the user has to be asked")]
pub struct Ask {
    pub(super) by: Caller,
    pub(super) op: Op,
    pub(super) path: HostPath,
    pub(super) kind: Kind,
}

impl Ask {
    fn new(request: &Request) -> Self {
        Self {
            by: request.by.clone(),
            op: match request.is_for_exec {
                true => Op::Exec,
                false => request.op,
            },
            path: request.path.clone(),
            kind: request.kind,
        }
    }

    pub(super) fn leave(&self) -> Leave {
        match (needed_for(self.op), self.kind) {
            (Access::Write, _) => Leave::Write,
            (_, Kind::Dir) => Leave::ReadFolder,
            _ => Leave::Read,
        }
    }

    pub(super) fn folder(&self) -> Option<&Path> {
        self.path.parent()
    }
}

fn is_an_answer(rule: &Rule) -> bool {
    let file = rule
        .source()
        .rsplit_once(':')
        .map(|(file, _)| Path::new(file));
    rule.name().starts_with("prompt:") || file.is_some_and(|file| file.ends_with(APPROVED))
}

fn needed_for(op: Op) -> Access {
    match op {
        Op::Write | Op::Unlink | Op::Rename => Access::Write,
        _ => Access::Read,
    }
}

impl Gate {
    pub fn asking(self, asker: Option<Asker>) -> Self {
        let asking = asker.map(|asker| Asking {
            asker,
            grants: Grants::default(),
            questions: Questions::default(),
        });
        Self { asking, ..self }
    }

    pub fn asks(&self) -> bool {
        self.asking.is_some()
    }

    /// Whether a path is visible at the moment only, or not at all, so that no cache may keep it.
    pub fn is_temporary(&self, path: &HostPath, kind: Kind) -> bool {
        self.asks() && self.judge_lasting(path, kind).access == Access::Hidden
    }

    /// Whether a folder shows more at the moment than it will later.
    pub fn is_widened(&self, folder: &HostPath) -> bool {
        self.asks()
            && self.judge(folder, Kind::Dir).access > self.judge_lasting(folder, Kind::Dir).access
    }

    /// Whether the user would be asked about this request, if it could wait.
    pub fn would_ask(&self, request: &Request) -> bool {
        let ruling = || self.judge_lasting(request.path, request.kind);
        self.asks() && self.is_askable(request, ruling())
    }

    /// The ruling for a request, or an [`Ask`].
    pub(super) fn judge_or_ask(&self, request: &Request) -> io::Result<Ruling<'_>> {
        let (path, kind, needed) = (request.path, request.kind, needed_for(request.op));
        let mut ruling = self.judge(path, kind);
        let Some(asking) = &self.asking else {
            return Ok(ruling);
        };
        let rule = match needed {
            Access::Write => ruling.write,
            _ => ruling.read,
        };
        if request.waiting == Waiting::ToUse
            && rule == rule_of(Answer::Once)
            && !asking.grants.use_up(path, kind, needed, request.by.pid)
        {
            ruling = self.judge_lasting(path, kind);
        }
        if request.waiting != Waiting::Never && self.is_askable(request, ruling) {
            // Programs look at each folder on the way to a file, and it is the file to ask about.
            if (request.op, kind) == (Op::Stat, Kind::Dir) {
                return Ok(self.judge_with(path, kind, Some((Access::Passage, &ON_THE_WAY))));
            }
            return Err(io::Error::other(Ask::new(request)));
        }
        Ok(ruling)
    }

    /// Only where nothing but the default refuses, and a yes would be enough.
    fn is_askable(&self, request: &Request, ruling: Ruling) -> bool {
        let (path, kind, needed) = (request.path, request.kind, needed_for(request.op));
        let default = &self.policy.spec().default.rule;
        let falls_to_default = match needed {
            Access::Write => ruling.access < needed && ruling.write == default,
            // Leave for one file must not make its folder pass for nearly empty.
            _ if ruling.access == Access::Passage => {
                request.op == Op::List && is_an_answer(ruling.read)
            }
            _ => ruling.access == Access::Hidden && ruling.read == default,
        };
        let with_a_yes = || self.judge_with(path, kind, Some((needed, rule_of(Answer::Once))));
        let is_declined = |asking: &Asking| asking.questions.is_declined(&Ask::new(request));
        falls_to_default
            && request.existed
            && !request.by.ours
            && self.ledger.get().is_some()
            && with_a_yes().access >= needed
            && !super::is_routine(&request.event(Decision::Deny, default))
            && !self.asking.as_ref().is_none_or(is_declined)
    }

    /// Whether an answer to another question has allowed this for good meanwhile.
    pub(super) fn is_granted(&self, ask: &Ask) -> bool {
        self.judge_lasting(&ask.path, ask.kind).access >= needed_for(ask.op)
    }
}
