//! Decisions on files.

use std::io;

use aixgate_ledger::{Decision, Event, Op};
use nix::errno::Errno;

use super::{Caller, Gate, HostPath, Patience, bytes, citing, event};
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
    pub revision: Revision<'a>,
    pub patience: Patience,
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
}

/// Leave to change a path on the host.
pub struct Writable<'a>(&'a HostPath);

impl<'a> Readable<'a> {
    pub fn path(&self) -> &'a HostPath {
        self.path
    }

    /// The content may be read only to make a stub of it.
    pub fn redacted(&self) -> bool {
        self.redacted
    }
}

impl<'a> Writable<'a> {
    pub fn path(&self) -> &'a HostPath {
        self.0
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
            revision: Revision::Unknown,
            patience: Patience::None,
        }
    }

    pub fn detail(self, detail: &'a str) -> Self {
        Self { detail, ..self }
    }

    pub fn existed(self, existed: bool) -> Self {
        Self { existed, ..self }
    }

    pub fn revising(self, revision: Revision<'a>) -> Self {
        Self { revision, ..self }
    }

    pub fn patience(self, patience: Patience) -> Self {
        Self { patience, ..self }
    }

    pub(super) fn event(&self, decision: Decision, rule: &'a Rule) -> Event<'a> {
        let event = citing(rule, event(self.by, self.op, decision, self.path));
        Event {
            existed: Some(self.existed),
            detail: self.detail,
            ..event
        }
    }
}

/// Why a change is refused, before that is recorded.
struct Objection<'a> {
    rule: &'a Rule,
    errno: Errno,
    reason: String,
}

impl<'a> Objection<'a> {
    fn new(rule: &'a Rule, errno: Errno) -> Self {
        Self {
            rule,
            errno,
            reason: String::new(),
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
        let ruling = self.judge_or_ask(&request)?;
        let decision = match ruling.access {
            Access::Hidden => Decision::Deny,
            Access::Passage if request.kind == Kind::File => Decision::Deny,
            Access::Stub if request.kind != Kind::Dir => Decision::Redact,
            _ => Decision::Allow,
        };
        self.record(request.by, &request.event(decision, ruling.read))?;
        if decision == Decision::Deny {
            let errno = ruling.read.errno().filter(|_| request.existed);
            // The C library takes ENOENT from a listing for its end.
            let usual = if request.patience != Patience::None && request.op == Op::List {
                Errno::EACCES
            } else {
                Errno::ENOENT
            };
            return Err(errno.map_or(usual, Errno::from_raw).into());
        }
        Ok(Readable {
            path: request.path,
            redacted: decision == Decision::Redact,
        })
    }

    /// Leave for aixgate itself to read a visible path, in order to decide on something else.
    pub fn inspect<'a>(&self, path: &'a HostPath, kind: Kind) -> io::Result<Readable<'a>> {
        match self.access(path, kind) {
            Access::Hidden => Err(Errno::ENOENT.into()),
            access => Ok(Readable {
                path,
                redacted: access == Access::Stub,
            }),
        }
    }

    /// Whether a checked file may be written directly, and not only replaced.
    pub fn checked_in_place(&self, path: &HostPath) -> bool {
        self.policy.checked_in_place(path)
    }

    /// Decides whether a path may be created, changed or removed.
    pub fn write<'a>(&self, request: Request<'a>) -> io::Result<Writable<'a>> {
        self.write_revising(request, request.revision)
    }

    /// The same, with a revision that need not outlive the permit.
    pub fn write_revising<'a>(
        &self,
        request: Request<'a>,
        revision: Revision,
    ) -> io::Result<Writable<'a>> {
        let verdict =
            self.may_change_under(self.judge_or_ask(&request)?, &request.revising(revision));
        self.settle(&request, None, verdict)?;
        Ok(Writable(request.path))
    }

    /// Decides on a rename. `carried` gives the entries below a moved folder, each with its new
    /// path, and is walked only as far as it has to be.
    pub fn rename<'a>(
        &self,
        from: Request<'a>,
        to: Request<'a>,
        overwritten: Option<Request>,
        carried: impl Iterator<Item = io::Result<(HostPath, HostPath, Kind)>>,
    ) -> io::Result<(Writable<'a>, Writable<'a>)> {
        let verdict = self.may_change(&from).and_then(|rule| {
            for end in [to].iter().chain(&overwritten) {
                self.may_change(end)?;
            }
            // EXDEV makes tools fall back to copying, where each file is judged by itself.
            for entry in carried {
                let (rule, reason) = match entry {
                    Err(error) => (rule, format!("cannot see all that would move: {error}")),
                    Ok((old, new, kind)) => match self.may_carry(&old, &new, kind) {
                        Ok(()) => continue,
                        Err(rule) => (rule, format!("would move {}", old.display())),
                    },
                };
                return Err(Objection {
                    rule,
                    errno: Errno::EXDEV,
                    reason,
                });
            }
            Ok(rule)
        });
        // A rename cannot wait, as all others would too. The user is asked about the copy instead.
        let verdict = verdict.map_err(|objection| {
            let is_askable = self.would_ask(&from) || self.would_ask(&to);
            let errno = if is_askable {
                Errno::EXDEV
            } else {
                objection.errno
            };
            Objection { errno, ..objection }
        });
        self.settle(&from, Some(to.path), verdict)?;
        Ok((Writable(from.path), Writable(to.path)))
    }

    /// Decides on a hard link. Its new name must open no more than its old one does.
    pub fn link<'a>(
        &self,
        from: &'a HostPath,
        to: Request<'a>,
    ) -> io::Result<(Writable<'a>, Writable<'a>)> {
        let verdict =
            self.may_change(&to)
                .and_then(|rule| match self.judge_lasting(from, to.kind) {
                    Ruling {
                        access: Access::Write,
                        ..
                    } => Ok(rule),
                    Ruling { write, .. } => Err(Objection::new(write, Errno::EXDEV)),
                });
        self.settle(&to, Some(from), verdict)?;
        Ok((Writable(from), Writable(to.path)))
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
        self.policy.judge_granting(path, kind, path.folds(), extra)
    }

    fn granted(
        &self,
        path: &HostPath,
        kind: Kind,
        lasting: bool,
    ) -> Option<(Access, &'static Rule)> {
        self.asking.as_ref()?.grants.strongest(path, kind, lasting)
    }

    /// For renames and links, which "once" does not cover.
    fn may_change(&self, request: &Request) -> Result<&Rule, Objection<'_>> {
        self.may_change_under(self.judge_lasting(request.path, request.kind), request)
    }

    fn may_change_under<'p>(
        &self,
        ruling: Ruling<'p>,
        request: &Request,
    ) -> Result<&'p Rule, Objection<'p>> {
        let (access, rule) = (ruling.access, ruling.write);
        let errno = rule.errno().filter(|errno| *errno != libc::ENOENT);
        let objection = Objection::new(rule, errno.map_or(Errno::EACCES, Errno::from_raw));
        match (access, request.revision) {
            (Access::Write, _) | (Access::Checked, Revision::Unchanged) => Ok(rule),
            (Access::Checked, Revision::Whole { old, new }) => {
                let checked = self.policy.check_change(request.path, old, new);
                checked.map(|()| rule).map_err(|reason| Objection {
                    reason,
                    ..objection
                })
            }
            _ => Err(objection),
        }
    }

    fn may_carry(&self, old: &HostPath, new: &HostPath, kind: Kind) -> Result<(), &Rule> {
        // `carry` compares names as written, which says nothing where other spellings match too.
        for path in [old, new].into_iter().filter(|path| path.folds()) {
            let ruling = self.judge(path, kind);
            if ruling.access != self.policy.judge(path, kind).access {
                return Err(ruling.write);
            }
        }
        self.policy.carry(old, new, kind)
    }

    fn settle(
        &self,
        request: &Request,
        target: Option<&HostPath>,
        verdict: Result<&Rule, Objection>,
    ) -> io::Result<()> {
        let target = target.map_or(&[][..], |target| bytes(target));
        match verdict {
            Ok(rule) => self.record(
                request.by,
                &Event {
                    target,
                    ..request.event(Decision::Allow, rule)
                },
            ),
            Err(Objection {
                rule,
                errno,
                reason,
            }) => {
                let detail = match (request.detail, reason.as_str()) {
                    (only, "") | ("", only) => only.to_owned(),
                    (what, why) => format!("{what}: {why}"),
                };
                let refusal = request.event(Decision::Deny, rule);
                self.record(
                    request.by,
                    &Event {
                        target,
                        detail: &detail,
                        ..refusal
                    },
                )?;
                Err(errno.into())
            }
        }
    }
}
