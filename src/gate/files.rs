//! Decisions on seeing and reading files.

use std::io;

use aixgate_ledger::{Decision, Event, Op};
use nix::errno::Errno;

use super::{Caller, Gate, HostPath, Secret, Waiting, citing, event};
use crate::policy::{Access, Kind, Rule, Ruling};

/// What a process asks of one path.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub by: &'a Caller,
    pub op: Op,
    pub path: &'a HostPath,
    pub kind: Kind,
    pub existed: bool,
    pub detail: &'a str,
    /// It is a read in order to run the file.
    pub is_for_exec: bool,
    pub revision: Revision<'a>,
    pub waiting: Waiting,
    /// If the change is allowed, it must go to a private copy.
    pub private: bool,
}

/// What a change does to a file's content. It matters only where the content is checked.
#[derive(Clone, Copy)]
pub enum Revision<'a> {
    Unknown,
    Unchanged,
    /// `None` is a file that is not there.
    Whole {
        old: Option<&'a [u8]>,
        new: Option<&'a [u8]>,
    },
}

/// Leave to read a path on the host.
pub struct Readable<'a> {
    path: &'a HostPath,
    redacted: bool,
    masked: bool,
}

impl<'a> Readable<'a> {
    fn new(path: &'a HostPath, kind: Kind, ruling: Ruling) -> Self {
        Self {
            path,
            redacted: ruling.access == Access::Stub && kind != Kind::Dir,
            masked: ruling.masks && kind == Kind::File,
        }
    }

    pub fn path(&self) -> &'a HostPath {
        self.path
    }

    /// The content may be read only to make a stub of it.
    pub fn redacted(&self) -> bool {
        self.redacted
    }

    /// The content must pass through [`Gate::mask`].
    pub fn masked(&self) -> bool {
        self.masked
    }
}

impl<'a> Request<'a> {
    pub fn new(by: &'a Caller, op: Op, path: &'a HostPath, kind: Kind) -> Self {
        Self {
            by,
            op,
            path,
            kind,
            existed: true,
            detail: "",
            is_for_exec: false,
            revision: Revision::Unknown,
            waiting: Waiting::Never,
            private: false,
        }
    }

    pub fn detail(self, detail: &'a str) -> Self {
        Self { detail, ..self }
    }

    pub fn for_exec(self) -> Self {
        Self {
            is_for_exec: true,
            ..self.detail("exec")
        }
    }

    pub fn existed(self, existed: bool) -> Self {
        Self { existed, ..self }
    }

    pub fn revising(self, revision: Revision<'a>) -> Self {
        Self { revision, ..self }
    }

    pub fn waiting(self, waiting: Waiting) -> Self {
        Self { waiting, ..self }
    }

    pub fn private(self, private: bool) -> Self {
        Self { private, ..self }
    }

    pub(super) fn event(&self, decision: Decision, rule: &'a Rule) -> Event<'a> {
        Event {
            existed: Some(self.existed),
            detail: self.detail,
            ..citing(rule, event(self.by, self.op, decision, self.path))
        }
    }
}

impl Gate {
    /// How a path appears. This shapes listings and lookups, and gives leave for nothing.
    pub fn access(&self, path: &HostPath, kind: Kind) -> Access {
        self.judge(path, kind).access
    }

    /// Decides whether a path may be seen, listed or read.
    pub fn read<'a>(&self, request: Request<'a>) -> io::Result<Readable<'a>> {
        let Request { by, path, kind, .. } = request;
        let ruling = self.judge_or_ask(&request)?;
        let hides_values = || {
            (ruling.masks && request.op == Op::Read && !by.is_git())
                && self.secret(path, kind) == Some(Secret::Committed { masked: true })
        };
        let decision = match ruling.access {
            Access::Hidden => Decision::Deny,
            Access::Passage if kind == Kind::File => Decision::Deny,
            Access::Stub if kind != Kind::Dir => Decision::Redact,
            _ if hides_values() => Decision::Redact,
            _ => Decision::Allow,
        };
        self.record(by, &request.event(decision, ruling.read))?;
        if decision == Decision::Deny {
            let errno = ruling.read.errno().filter(|_| request.existed);
            // The C library takes ENOENT from a listing for its end.
            let usual = match request.waiting != Waiting::Never && request.op == Op::List {
                true => Errno::EACCES,
                false => Errno::ENOENT,
            };
            return Err(errno.map_or(usual, Errno::from_raw).into());
        }
        Ok(Readable::new(path, kind, ruling))
    }

    /// Leave to read in a read-only direct folder, where nothing is judged or recorded.
    pub fn read_directly<'a>(&self, path: &'a HostPath) -> Option<Readable<'a>> {
        let direct = self.policy.direct_over(path);
        direct.filter(|it| !it.writable).map(|_| Readable {
            path,
            redacted: false,
            masked: false,
        })
    }

    pub fn is_read_directly(&self, path: &HostPath) -> bool {
        self.read_directly(path).is_some()
    }

    /// Leave for aixgate itself to read a visible path, in order to decide on something else.
    pub fn inspect<'a>(&self, path: &'a HostPath, kind: Kind) -> io::Result<Readable<'a>> {
        match self.judge(path, kind) {
            ruling if ruling.access == Access::Hidden => Err(Errno::ENOENT.into()),
            ruling => Ok(Readable::new(path, kind, ruling)),
        }
    }

    pub(super) fn judge(&self, path: &HostPath, kind: Kind) -> Ruling<'_> {
        self.judge_with(path, kind, self.granted(path, kind, false))
    }

    /// Without what the user has allowed only once.
    pub(super) fn judge_lasting(&self, path: &HostPath, kind: Kind) -> Ruling<'_> {
        self.judge_with(path, kind, self.granted(path, kind, true))
    }

    pub(super) fn judge_with(
        &self,
        path: &HostPath,
        kind: Kind,
        extra: Option<(Access, &'static Rule)>,
    ) -> Ruling<'_> {
        let ruling = self.policy.judge_granting(path, kind, path.folds(), extra);
        self.with_committed(ruling, path, kind)
    }

    fn granted(
        &self,
        path: &HostPath,
        kind: Kind,
        lasting: bool,
    ) -> Option<(Access, &'static Rule)> {
        self.asking.as_ref()?.grants.strongest(path, kind, lasting)
    }
}
