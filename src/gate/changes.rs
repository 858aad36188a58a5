//! Decisions on changing files.

use std::io;

use aixgate_ledger::{Decision, Event};
use nix::errno::Errno;

use super::{Gate, HostPath, Request, Revision, bytes};
use crate::policy::{Access, Kind, Rule, Ruling};

/// What the event of a change that goes to a private copy has in its detail.
const PRIVATE_COPY: &str = "private copy";

/// Leave to change a path, and where the change goes.
pub enum Permit<'a> {
    Host(Writable<'a>),
    Private(Private<'a>),
}

/// Leave to change a path on the host.
pub struct Writable<'a>(pub(super) &'a HostPath);

/// Leave to change a path inside only.
pub struct Private<'a> {
    path: &'a HostPath,
    rule: Option<Box<Rule>>,
}

/// Why a folder cannot be renamed with all that is in it.
pub struct Obstacle {
    rule: Option<Box<Rule>>,
    reason: String,
}

/// Why a change is allowed, before that is recorded.
#[derive(Clone, Copy)]
struct Leave<'p> {
    rule: &'p Rule,
    /// The rule holds the change for review.
    holds: bool,
    is_private: bool,
}

/// Why a change is refused, before that is recorded.
struct Objection<'p> {
    rule: &'p Rule,
    errno: Errno,
    reason: String,
}

impl<'a> Permit<'a> {
    pub fn path(&self) -> &'a HostPath {
        match self {
            Self::Host(permit) => permit.path(),
            Self::Private(permit) => permit.path(),
        }
    }
}

impl<'a> Writable<'a> {
    pub fn path(&self) -> &'a HostPath {
        self.0
    }
}

impl<'a> Private<'a> {
    pub fn path(&self) -> &'a HostPath {
        self.path
    }

    /// The rule that holds the change for review. `None` if the path's own rules allow it.
    pub fn rule(&self) -> Option<&Rule> {
        self.rule.as_deref()
    }
}

impl Obstacle {
    pub fn new(reason: String) -> Self {
        Self { rule: None, reason }
    }
}

impl Leave<'_> {
    fn permit(self, path: &HostPath) -> Permit<'_> {
        match self.is_private {
            true => Permit::Private(Private {
                path,
                rule: self.holds.then(|| self.rule.clone().into()),
            }),
            false => Permit::Host(Writable(path)),
        }
    }
}

impl<'p> Objection<'p> {
    fn new(rule: &'p Rule, errno: Errno) -> Self {
        let reason = String::new();
        Self {
            rule,
            errno,
            reason,
        }
    }
}

impl Gate {
    /// Whether a checked file may be written directly, and not only replaced.
    pub fn checked_in_place(&self, path: &HostPath) -> bool {
        self.policy.checked_in_place(path)
    }

    /// Decides whether a path may be created, changed or removed.
    pub fn write<'a>(&self, request: Request<'a>) -> io::Result<Permit<'a>> {
        self.write_revising(request, request.revision)
    }

    /// The same, with a revision that need not outlive the permit.
    pub fn write_revising<'a>(
        &self,
        request: Request<'a>,
        revision: Revision,
    ) -> io::Result<Permit<'a>> {
        let verdict =
            self.may_change_under(self.judge_or_ask(&request)?, &request.revising(revision));
        Ok(self
            .record_verdict(&request, None, verdict)?
            .permit(request.path))
    }

    /// The same, for a change that cannot go to a private copy.
    pub fn write_on_host<'a>(&self, request: Request<'a>) -> io::Result<Writable<'a>> {
        let ruling = Ruling {
            holds: false,
            ..self.judge_or_ask(&request)?
        };
        let verdict = self.may_change_under(ruling, &request.private(false));
        self.record_verdict(&request, None, verdict)?;
        Ok(Writable(request.path))
    }

    /// Decides on a rename. `overwritten` is the kind of file at the new name, if that is another
    /// kind. `carried` judges the entries below a moved folder, and is called only if it has to be.
    pub fn rename<'a>(
        &self,
        (from, leaving): (Request<'a>, Revision),
        (to, arriving): (Request<'a>, Revision),
        overwritten: Option<Kind>,
        carried: impl FnOnce() -> Result<(), Obstacle>,
    ) -> io::Result<(Permit<'a>, Permit<'a>)> {
        let ends = || {
            let source = self.may_change(&from.revising(leaving))?;
            let target = self.may_change(&to.revising(arriving))?;
            let other = overwritten.map(|kind| {
                self.may_change(&Request {
                    kind,
                    ..to.revising(arriving)
                })
            });
            let held = other.transpose()?.filter(|other| other.holds);
            Ok((source, held.unwrap_or(target)))
        };
        let ends: Result<_, Objection> = ends();
        let obstacle = match &ends {
            Ok((source, target))
                if from.kind == Kind::Dir && (source.is_private || target.is_private) =>
            {
                let held = [source, target].into_iter().find(|it| it.holds);
                Some(Obstacle {
                    rule: held.map(|it| it.rule.clone().into()),
                    reason: "a held folder is copied, not moved".into(),
                })
            }
            Ok(_) => carried().err(),
            Err(_) => None,
        };
        let verdict = match (ends, &obstacle) {
            // EXDEV makes tools fall back to copying, where each file is judged by itself.
            (Ok((source, _)), Some(Obstacle { rule, reason })) => Err(Objection {
                reason: reason.clone(),
                ..Objection::new(rule.as_deref().unwrap_or(source.rule), Errno::EXDEV)
            }),
            // A rename cannot wait, as all others would too. The user is asked about the copy instead.
            (Err(objection), _) if self.would_ask(&from) || self.would_ask(&to) => Err(Objection {
                errno: Errno::EXDEV,
                ..objection
            }),
            (ends, _) => ends,
        };
        let (source, target) = match verdict {
            Ok(ends) => ends,
            Err(objection) => return Err(self.refuse(&from, Some(to.path), objection)),
        };
        let cited = if target.is_private { target } else { source };
        self.record_verdict(&from, Some(to.path), Ok(cited))?;
        Ok((source.permit(from.path), target.permit(to.path)))
    }

    /// Whether an entry may be carried along by the rename of a folder above it.
    pub fn may_carry(&self, old: &HostPath, new: &HostPath, kind: Kind) -> Result<(), Obstacle> {
        let obstacle = |rule: &Rule| Obstacle {
            rule: Some(rule.clone().into()),
            reason: format!("would move {}", old.display()),
        };
        // `carry` compares names as written, which says nothing where other spellings match too.
        for path in [old, new].into_iter().filter(|path| path.folds()) {
            let folded = self.policy.judge_granting(path, kind, true, None);
            let exact = self.policy.judge(path, kind);
            if (folded.access, folded.masks) != (exact.access, exact.masks) {
                return Err(obstacle(folded.write));
            }
        }
        self.policy.carry(old, new, kind).map_err(obstacle)
    }

    /// Decides on a hard link. Its new name must open no more than its old one does.
    pub fn link<'a>(
        &self,
        from: Request<'a>,
        to: Request<'a>,
    ) -> io::Result<(Writable<'a>, Permit<'a>)> {
        let verdict =
            self.may_change(&to)
                .and_then(|leave| match self.judge_lasting(from.path, from.kind) {
                    it if it.access == Access::Write && !it.masks && !from.private => Ok(leave),
                    it => Err(Objection::new(it.write, Errno::EXDEV)),
                });
        let leave = self.record_verdict(&to, Some(from.path), verdict)?;
        Ok((Writable(from.path), leave.permit(to.path)))
    }

    /// For renames and links, which "once" does not cover.
    fn may_change(&self, request: &Request) -> Result<Leave<'_>, Objection<'_>> {
        self.may_change_under(self.judge_lasting(request.path, request.kind), request)
    }

    fn may_change_under<'p>(
        &'p self,
        ruling: Ruling<'p>,
        request: &Request,
    ) -> Result<Leave<'p>, Objection<'p>> {
        let ruling = self.with_checkout(ruling, request);
        let rule = ruling.write;
        let leave = |holds| Leave {
            rule,
            holds,
            is_private: holds || request.private,
        };
        let errno = rule.errno().filter(|errno| *errno != libc::ENOENT);
        let objection = Objection::new(rule, errno.map_or(Errno::EACCES, Errno::from_raw));
        match (ruling.access, request.revision) {
            (Access::Write, _) => Ok(leave(false)),
            // A private copy of a checked file may have been changed unchecked.
            (Access::Checked, Revision::Unchanged) => Ok(leave(request.private && ruling.holds)),
            (Access::Checked, Revision::Whole { old, new }) => {
                let checked = match self.policy.check_change(request.path, old, new) {
                    Ok(()) => Ok(leave(request.private && ruling.holds)),
                    Err(_) if ruling.holds => {
                        (self.policy.check_held(request.path, old, new)).map(|()| leave(true))
                    }
                    Err(reason) => Err(reason),
                };
                checked.map_err(|reason| Objection {
                    reason,
                    ..objection
                })
            }
            _ if ruling.holds => Ok(leave(true)),
            _ => Err(objection),
        }
    }

    fn record_verdict<'p>(
        &self,
        request: &Request,
        target: Option<&HostPath>,
        verdict: Result<Leave<'p>, Objection>,
    ) -> io::Result<Leave<'p>> {
        let leave = verdict.map_err(|objection| self.refuse(request, target, objection))?;
        let note = if leave.is_private { PRIVATE_COPY } else { "" };
        self.record_change_request(request, target, (Decision::Allow, leave.rule), note)?;
        Ok(leave)
    }

    fn refuse(
        &self,
        request: &Request,
        target: Option<&HostPath>,
        objection: Objection,
    ) -> io::Error {
        let verdict = (Decision::Deny, objection.rule);
        let recorded = self.record_change_request(request, target, verdict, &objection.reason);
        recorded.err().unwrap_or(objection.errno.into())
    }

    fn record_change_request(
        &self,
        request: &Request,
        target: Option<&HostPath>,
        (decision, rule): (Decision, &Rule),
        note: &str,
    ) -> io::Result<()> {
        let both;
        let detail = match (request.detail, note) {
            (only, "") | ("", only) => only,
            (what, why) => {
                both = format!("{what}: {why}");
                &both
            }
        };
        let event = Event {
            target: target.map_or(&[][..], |target| bytes(target)),
            detail,
            ..request.event(decision, rule)
        };
        self.record(request.by, &event)
    }
}
