//! Running counts for the lines that end a run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aixgate_ledger::{Change, ChangeKind, Decision, Event, Op};

/// How many different things are remembered of each sort. The ledger has them all.
const MOST_REFUSALS: usize = 200;
const MOST_CHANGED: usize = 20_000;

#[derive(Default)]
pub struct Tally {
    pub commands: u64,
    /// In the order of their first appearance.
    pub refusals: Vec<Refusal>,
    /// By their names in the project.
    pub changed_in_project: Changed,
    /// git's own files, caches and the agent's state, mostly.
    pub changed_elsewhere: Changed,
    /// The first file in the project that git asked after and was told is not there.
    pub hidden_from_git: Option<PathBuf>,
    /// The files in the working tree that git was not let change. It may have gone on without them.
    pub left_by_git: BTreeSet<PathBuf>,
    project: Option<PathBuf>,
    scratch: PathBuf,
}

/// The paths that differ from how the session found them, and whether it made them.
#[derive(Default)]
pub struct Changed {
    paths: BTreeMap<Box<[u8]>, bool>,
    /// There were more than these.
    pub overflowed: bool,
}

/// Attempts of one kind on one thing that one rule refused or redacted.
pub struct Refusal {
    pub decision: Decision,
    pub op: Op,
    pub subject: Vec<u8>,
    pub rule: String,
    pub times: u64,
}

impl Changed {
    pub fn paths(&self) -> impl ExactSizeIterator<Item = &OsStr> {
        self.paths.keys().map(|path| OsStr::from_bytes(path))
    }

    /// A file that came and went, such as a lock, is no change.
    fn add(&mut self, path: &Path, kind: ChangeKind) {
        let path = path.as_os_str().as_bytes();
        match self.paths.get(path) {
            Some(true) if kind == ChangeKind::Deleted => drop(self.paths.remove(path)),
            Some(_) => {}
            None if self.paths.len() == MOST_CHANGED => self.overflowed = true,
            None => drop(self.paths.insert(path.into(), kind == ChangeKind::Created)),
        }
    }
}

impl Tally {
    pub fn new(project: Option<PathBuf>, scratch: PathBuf) -> Self {
        Self {
            project,
            scratch,
            ..Self::default()
        }
    }

    /// Asking after a file that is not there, or whether one is writable, is no attempt on it.
    pub(super) fn counts(event: &Event) -> bool {
        match (event.decision, event.op) {
            (Decision::Deny, _) if crate::resolve::is_routine(event) => false,
            (Decision::Deny, Op::Write) => true,
            (Decision::Deny, Op::Stat) if !event.detail.is_empty() => false,
            (Decision::Deny, _) => event.existed != Some(false),
            (Decision::Redact, op) => op == Op::Read,
            (decision, op) => decision == Decision::Allow && op == Op::Exec,
        }
    }

    pub(super) fn add(&mut self, event: &Event) {
        match event.decision {
            Decision::Allow => self.commands += 1,
            _ => self.add_refusal(event),
        }
    }

    pub(super) fn add_change(&mut self, change: &Change) {
        if change.kind == ChangeKind::Renamed {
            self.add_changed_path(change.path, ChangeKind::Deleted);
            self.add_changed_path(change.target, ChangeKind::Created);
        } else {
            self.add_changed_path(change.path, change.kind);
        }
    }

    fn add_changed_path(&mut self, path: &[u8], kind: ChangeKind) {
        let path = Path::new(OsStr::from_bytes(path));
        let in_project = self.project.as_ref().map(|it| path.strip_prefix(it));
        match in_project {
            _ if path.starts_with(&self.scratch) => {}
            Some(Ok(name)) if !name.iter().any(|part| part == ".git") => {
                self.changed_in_project.add(name, kind);
            }
            _ => self.changed_elsewhere.add(path, kind),
        }
    }

    /// git asks after a name that no listing gave it because its index has that name.
    fn hides_from_git(&self, event: &Event) -> Option<PathBuf> {
        let is_hidden = event.op == Op::Stat && event.rule.starts_with("deny:");
        self.asked_by_git(event).filter(|_| is_hidden)
    }

    /// git removes a file's old version, and then makes the new one.
    fn stops_git(&self, event: &Event) -> Option<PathBuf> {
        let is_kept = matches!(event.op, Op::Unlink | Op::Write)
            && (event.rule.starts_with("protect:") || event.rule.starts_with("redact:"));
        let in_tree = |name: &PathBuf| !name.iter().any(|part| part == ".git");
        self.asked_by_git(event).filter(|it| is_kept && in_tree(it))
    }

    /// The name in the project of what git asked for.
    fn asked_by_git(&self, event: &Event) -> Option<PathBuf> {
        let path = Path::new(OsStr::from_bytes(event.path));
        let name = path.strip_prefix(self.project.as_ref()?).ok()?;
        event.exe.ends_with(b"/git").then(|| name.to_owned())
    }

    fn add_refusal(&mut self, event: &Event) {
        if self.hidden_from_git.is_none() {
            self.hidden_from_git = self.hides_from_git(event);
        }
        if self.left_by_git.len() < MOST_REFUSALS {
            self.left_by_git.extend(self.stops_git(event));
        }
        let subject = match event.op {
            Op::Exec if !event.argv.is_empty() => event.argv.join(&b' '),
            Op::Syscall => event.detail.into(),
            Op::Connect if event.path.is_empty() => event.target.into(),
            // A hidden file is refused when it is looked up, before its new name is known.
            Op::Rename if !event.target.is_empty() => [event.path, b" -> ", event.target].concat(),
            _ => event.path.to_vec(),
        };
        let room = self.refusals.len() < MOST_REFUSALS;
        // A look at a thing counts with whatever else was tried on it.
        let is_alike = |it: &&mut Refusal| {
            (it.subject == subject && it.rule == event.rule && it.decision == event.decision)
                && (it.op == event.op || it.op == Op::Stat || event.op == Op::Stat)
        };
        match self.refusals.iter_mut().find(is_alike) {
            Some(known) => {
                known.times += 1;
                if known.op == Op::Stat {
                    known.op = event.op;
                }
            }
            None if room => {
                let Event {
                    decision, op, rule, ..
                } = *event;
                self.refusals.push(Refusal {
                    decision,
                    op,
                    subject,
                    rule: rule.into(),
                    times: 1,
                });
            }
            None => {}
        }
    }
}
