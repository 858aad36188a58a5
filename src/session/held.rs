//! Held changes at the start and the end of a run, and in sessions of their own.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aixgate_ledger::{Op, SessionId};
use anyhow::{Context, Result};

use super::Outside;
use crate::config::ConfigDir;
use crate::files::{Journal, Setup, Version};
use crate::gate::{Caller, Gate, HostPath};
use crate::held::{
    self, Change, Copies, Host, Origin, Project, Proposal, Reason, Shape, Snapshot, Status,
};
use crate::repository::Watch;
use crate::resolve::Resolved;

/// One run's part in its project's held changes.
pub struct Holding {
    project: Project,
    session: SessionId,
    scratch: PathBuf,
    watch: Watch,
    /// While the copies exist, no other process takes the run for killed.
    files: Option<(Arc<Journal>, Arc<Copies>)>,
}

impl Holding {
    /// Settles what killed runs have left, and notes the branches.
    pub fn begin(
        config: &ConfigDir,
        session: SessionId,
        resolved: &Resolved,
        scratch: &Path,
        warn: &dyn Fn(&str),
    ) -> Result<Self> {
        let project = Project::new(config, resolved.project.as_deref());
        recover(config, &project, warn)?;
        let writable = Watch::writable_folders(&resolved.policy, scratch);
        let watch = Watch::begin(config, project.root(), &writable, session)
            .context("cannot note the repository's branches")?;
        let status = project.status().context("cannot read the held changes")?;
        status.warnings().iter().for_each(|warning| warn(warning));
        Ok(Self {
            project,
            session,
            scratch: scratch.to_owned(),
            watch,
            files: None,
        })
    }

    pub fn attach(&mut self, files: &Setup) {
        self.files = Some((files.journal.clone(), files.copies.clone()));
    }

    /// For when no process is left in the sandbox. After an error the copies are still there, and
    /// the next run or review settles them.
    pub fn end(self, gate: &Gate, warn: &dyn Fn(&str)) -> Status {
        drop(self.watch);
        let Some((journal, _)) = self.files.as_ref().filter(|_| self.project.is_in_use()) else {
            return Status::default();
        };
        let host = RecordedHost { gate, journal };
        match held::settle(&self.project, self.session, Some(&self.scratch), &host) {
            Ok(status) => {
                status.warnings().iter().for_each(|warning| warn(warning));
                status
            }
            Err(error) => {
                warn(&format!(
                    "the held changes are not settled: {error}; `aixgate review` tries again"
                ));
                Status::default()
            }
        }
    }
}

/// Does for each killed run what its end would have done.
pub fn recover(config: &ConfigDir, project: &Project, warn: &dyn Fn(&str)) -> Result<()> {
    for run in project.killed_runs() {
        let words = [
            "review".into(),
            format!("(settling the killed run {})", run.session).into(),
        ];
        let mut status = in_own_session(config, project, &words, warn, |host| {
            held::settle(project, run.session, None, host)
        })
        .with_context(|| format!("cannot settle the held changes of the run {}", run.session))?;
        // The caller looks at the commits itself.
        status.in_commits.retain(|it| it.branch.is_some());
        status.warnings().iter().for_each(|warning| warn(warning));
    }
    Ok(())
}

/// See [`Project::accept`].
pub fn accept(
    config: &ConfigDir,
    project: &Project,
    proposals: &[&Proposal],
    warn: &dyn Fn(&str),
) -> Result<Vec<(PathBuf, Result<()>)>> {
    let words = ["review".into(), "--accept".into()];
    in_own_session(config, project, &words, warn, |host| {
        project.accept(proposals, host)
    })
}

fn in_own_session<T>(
    config: &ConfigDir,
    project: &Project,
    words: &[OsString],
    warn: &dyn Fn(&str),
    work: impl FnOnce(&dyn Host) -> io::Result<T>,
) -> Result<T> {
    let session = Outside::begin(config, project.root().unwrap_or("/".as_ref()), words)?;
    let (gate, journal) = (&*session.gate, &session.journal);
    let outcome = work(&RecordedHost { gate, journal });
    session.end(outcome.is_err().into(), warn)?;
    Ok(outcome?)
}

struct RecordedHost<'a> {
    gate: &'a Gate,
    journal: &'a Journal,
}

impl Host for RecordedHost<'_> {
    fn put(&self, path: &Path, new: &Snapshot, origin: &Origin, reason: Reason) -> io::Result<()> {
        let by = match reason {
            Reason::Accepted => Caller {
                pid: std::process::id(),
                exe: std::env::current_exe().unwrap_or_default(),
                ours: false,
            },
            Reason::Free | Reason::Approved => caller(origin),
        };
        let (content, mode) = (&mut &new.content[..], new.mode);
        let version = match new.shape {
            Shape::Absent => Version::Absent,
            Shape::File | Shape::Executable => Version::File { content, mode },
            Shape::Symlink => Version::Symlink(new.link_text()),
            Shape::Folder => Version::Folder { mode },
            Shape::Unreadable => return Err(io::Error::other("the held copy is damaged")),
        };
        let path = HostPath::root().descendant(path.iter().skip(1));
        let permit = (self.gate).release_held(&by, (op(new.shape), &path), origin, reason)?;
        self.journal.put(&by, &permit, version)
    }

    fn refuse(&self, change: &Change) -> io::Result<()> {
        let subject = (op(change.new.shape), change.path());
        (self.gate).keep_held(&caller(&change.origin), subject, &change.origin)
    }
}

/// The process that made the change inside.
fn caller(origin: &Origin) -> Caller {
    Caller {
        pid: origin.pid,
        exe: origin.exe.clone(),
        ours: false,
    }
}

fn op(new: Shape) -> Op {
    match new {
        Shape::Absent => Op::Unlink,
        _ => Op::Write,
    }
}
