//! All that is known about one project's held changes, locked and up to date with the host.

use std::collections::HashSet;
use std::io;
use std::path::PathBuf;

use aixgate_ledger::SessionId;

use super::Project;
use super::approvals::Approvals;
use super::backlog::{Backlog, Change};
use super::history::{self, InCommit};
use super::host::{self, Host, Reason};
use super::snapshot::Shape;

/// What the user should hear about a project's held changes.
#[derive(Debug, Default)]
pub struct Status {
    pub project: Option<Project>,
    /// The paths that this run has left for review.
    pub held: Vec<PathBuf>,
    /// How many more wait from other runs.
    pub earlier: usize,
    pub superseded: Vec<PathBuf>,
    pub in_commits: Vec<InCommit>,
    /// Each with its cause.
    pub failures: Vec<(PathBuf, String)>,
}

pub struct Holdings<'a> {
    pub project: &'a Project,
    pub backlog: Backlog,
    pub approvals: Approvals<'a>,
}

impl<'a> Holdings<'a> {
    pub fn open(project: &'a Project) -> io::Result<Self> {
        let mut holdings = Self {
            project,
            backlog: Backlog::open(project)?,
            approvals: Approvals::open(project)?,
        };
        holdings.refresh()?;
        Ok(holdings)
    }

    pub fn refresh(&mut self) -> io::Result<()> {
        let arrived = self.backlog.refresh()?;
        let contents = Vec::from_iter(arrived.iter().map(|it| (&it.place, &it.new)));
        match contents.is_empty() {
            true => Ok(()),
            false => self.approvals.hold_back(&contents, false),
        }
    }

    /// Carries out the changes that need no review and only waited for a neighbour that did.
    pub fn apply_followers(&mut self, host: &dyn Host) {
        let mut changes = std::mem::take(&mut self.backlog.changes);
        host::sort(&mut changes);
        changes.retain(|change| {
            let put = || host::put(host, change, self.backlog.new_of(change)?, Reason::Free);
            change.needs_review() || is_held_open(change) || put().is_err()
        });
        self.backlog.changes = changes;
        self.strand_followers();
    }

    /// A change that needs no review cannot wait once no neighbour does. If it has content, that is kept.
    pub fn strand_followers(&mut self) {
        let changes = &mut self.backlog.changes;
        let waiting = changes
            .iter()
            .filter(|it| it.needs_review() && !it.superseded);
        let waiting: HashSet<_> = waiting.map(|it| it.path().to_owned()).collect();
        let above: HashSet<_> = waiting.iter().flat_map(|it| it.ancestors()).collect();
        changes.retain_mut(|change| {
            let path = change.path();
            if change.needs_review()
                || above.contains(path)
                || path.ancestors().any(|it| waiting.contains(it))
            {
                return true;
            }
            change.superseded = true;
            !matches!(change.new.shape, Shape::Absent | Shape::Folder)
        });
    }

    /// Saves the backlog, and says how it stands. `session` is that of a run that has just ended.
    pub fn close(mut self, session: Option<SessionId>) -> io::Result<Status> {
        let mut status = Status {
            project: Some(self.project.clone()),
            in_commits: history::in_heads(&mut self),
            ..Status::default()
        };
        self.backlog.save()?;
        let session = session.map(|id| id.to_string());
        for change in self.backlog.changes.iter().filter(|it| it.needs_review()) {
            match change.superseded {
                true => status.superseded.push(change.path().into()),
                false if Some(&change.session) == session.as_ref() => {
                    status.held.push(change.path().into());
                }
                false => status.earlier += 1,
            }
        }
        Ok(status)
    }
}

/// Trying to remove a folder that has entries would only leave an event for nothing.
pub fn is_held_open(change: &Change) -> bool {
    change.base.shape == Shape::Folder && crate::nofollow::list(change.path(), 0).is_err()
}
