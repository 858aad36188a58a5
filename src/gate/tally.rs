//! Running counts for the lines that end a run.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aixgate_ledger::{Change, ChangeKind, Decision, Event, Op};

use crate::gate::{is_attempt, is_routine};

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

/// The paths that differ from how the session found them. A rename counts once, by its new name.
#[derive(Default)]
pub struct Changed {
    paths: BTreeMap<Vec<u8>, Fate>,
    /// There were more than these.
    pub overflowed: bool,
}

#[derive(PartialEq)]
enum Fate {
    Made,
    Modified,
    /// From this name.
    Moved(Vec<u8>),
    Gone,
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
    fn add(&mut self, path: &[u8], kind: ChangeKind) {
        match (kind, self.paths.get(path)) {
            (ChangeKind::Deleted, Some(Fate::Made)) => drop(self.paths.remove(path)),
            (ChangeKind::Deleted, _) => {
                let origin = self.origin(path);
                self.paths.remove(path);
                match self.paths.get(&origin) {
                    None => self.set(origin, Fate::Gone),
                    Some(Fate::Made) => self.set(origin, Fate::Modified),
                    Some(_) => {}
                }
            }
            (ChangeKind::Created, None) => self.set(path.into(), Fate::Made),
            (_, None | Some(Fate::Gone)) => self.set(path.into(), Fate::Modified),
            _ => {}
        }
    }

    fn set(&mut self, path: Vec<u8>, fate: Fate) {
        if self.paths.len() < MOST_CHANGED || self.paths.contains_key(&path) {
            self.paths.insert(path, fate);
        } else {
            self.overflowed = true;
        }
    }

    /// The name that `path` had before it, or a folder above it, was renamed.
    fn origin(&self, path: &[u8]) -> Vec<u8> {
        let mut ends = std::iter::once(path.len()).chain(memchr::memrchr_iter(b'/', path));
        let moved = ends.find_map(|end| match self.paths.get(&path[..end])? {
            Fate::Moved(origin) => Some([origin, &path[end..]].concat()),
            _ => None,
        });
        moved.unwrap_or_else(|| path.into())
    }

    fn rename(&mut self, from: &[u8], to: &[u8]) {
        if self.paths.contains_key(to) || self.paths.get(from) == Some(&Fate::Made) {
            self.add(from, ChangeKind::Deleted);
            self.add(to, ChangeKind::Created);
        } else {
            let origin = self.origin(from);
            self.paths.remove(from);
            self.set(to.into(), Fate::Moved(origin));
        }
    }

    /// Takes out what is in a folder, each with the rest of its path.
    fn take_below(&mut self, folder: &[u8]) -> Vec<(Vec<u8>, Fate)> {
        let below = [folder, b"/"].concat()..[folder, b"0"].concat();
        let taken = self.paths.extract_if(below, |_, fate| *fate != Fate::Gone);
        taken
            .map(|(path, fate)| (path[folder.len()..].into(), fate))
            .collect()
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

    pub(super) fn counts(event: &Event) -> bool {
        match event.decision {
            Decision::Allow => event.op == Op::Exec,
            _ => is_attempt(event) && !is_routine(event),
        }
    }

    pub(super) fn add(&mut self, event: &Event) {
        match event.decision {
            Decision::Allow => self.commands += 1,
            _ => self.add_refusal(event),
        }
    }

    pub(super) fn add_change(&mut self, change: &Change) {
        if change.kind != ChangeKind::Renamed {
            return self.add_changed_path(change.path, change.kind);
        }
        let source = self.place(change.path);
        let carried = source.map(|(inside, name)| self.changed(inside).take_below(name));
        match (source, self.place(change.target)) {
            (Some((inside, from)), Some((also, to))) if inside == also => {
                self.changed(inside).rename(from, to);
            }
            _ => {
                self.add_changed_path(change.path, ChangeKind::Deleted);
                self.add_changed_path(change.target, ChangeKind::Created);
            }
        }
        for (rest, fate) in carried.into_iter().flatten() {
            if let Some((inside, name)) = self.place(&[change.target, &rest].concat()) {
                let changed = self.changed(inside);
                match fate {
                    Fate::Made => changed.add(name, ChangeKind::Created),
                    fate => changed.set(name.into(), fate),
                }
            }
        }
    }

    fn add_changed_path(&mut self, path: &[u8], kind: ChangeKind) {
        if let Some((inside, name)) = self.place(path) {
            self.changed(inside).add(name, kind);
        }
    }

    /// Whether a path is in the working tree, and the name that it is counted by, if it is counted.
    fn place<'a>(&self, bytes: &'a [u8]) -> Option<(bool, &'a [u8])> {
        let path = Path::new(OsStr::from_bytes(bytes));
        match self.project.as_ref().map(|it| path.strip_prefix(it)) {
            _ if path.starts_with(&self.scratch) => None,
            Some(Ok(name)) if !name.iter().any(|part| part == ".git") => {
                Some((true, name.as_os_str().as_bytes()))
            }
            _ => Some((false, bytes)),
        }
    }

    fn changed(&mut self, in_working_tree: bool) -> &mut Changed {
        match in_working_tree {
            true => &mut self.changed_in_project,
            false => &mut self.changed_elsewhere,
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
        super::is_git(event.exe).then(|| name.to_owned())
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
