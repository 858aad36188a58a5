//! Carries a plan out. Each action looks at the disk again, as the user may have taken a while to
//! answer.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use super::actions::{Action, Work};
use super::plan::{CHANGED_SINCE, is_as_before, is_as_left};
use super::{Guard, Plan, Target, disk};
use crate::files::Version;
use crate::history::State;
use crate::kept::{self, Row, When, git_folder};
use crate::session::Outside;

const OWNER_MAY_ALL: u32 = 0o700;

struct Applier<'a> {
    session: &'a Outside,
    target: &'a Target,
    guard: &'a Guard<'a>,
    /// The paths that did not come to be as planned. Nothing more is done at or below them.
    failed: HashSet<PathBuf>,
    /// Folders that had to be opened up, with the modes to give them back.
    opened: BTreeMap<PathBuf, u32>,
}

/// Gives each path that failed, with the cause. `progress` hears how many actions of how many are done.
pub fn apply(
    plan: &Plan,
    target: &Target,
    guard: &Guard,
    session: &Outside,
    progress: impl Fn(usize, usize),
) -> Vec<(PathBuf, String)> {
    let mut applier = Applier {
        session,
        target,
        guard,
        failed: HashSet::new(),
        opened: BTreeMap::new(),
    };
    let actions = plan.actions(session.id);
    if target.is_resumed {
        applier.remove_drafts(&actions);
    }
    let (mut failures, mut unsound) = (Vec::new(), HashSet::new());
    for (done, action) in actions.iter().enumerate() {
        let repository = git_folder(&action.path);
        if action.work == Work::RemoveObject && unsound.contains(&repository) {
            continue;
        }
        if let Err(error) = applier.attempt(action) {
            if !applier.has_failed(&action.path) || matches!(action.work, Work::Move(_)) {
                failures.push((action.path.clone(), disk::cause(&error)));
            }
            unsound.insert(repository);
            applier.failed.insert(action.path.clone());
            if let Work::Move(to) = &action.work {
                applier.failed.insert(to.clone());
            }
        }
        progress(done, actions.len());
    }
    for (folder, mode) in applier.opened.iter().rev() {
        if let Err(error) = session.set_mode(folder, *mode) {
            failures.push((folder.clone(), disk::cause(&error)));
        }
    }
    failures
}

impl Applier<'_> {
    fn has_failed(&self, path: &Path) -> bool {
        !self.failed.is_empty() && path.ancestors().any(|it| self.failed.contains(it))
    }

    /// A kill can leave the draft of a file that was being put back.
    fn remove_drafts(&self, actions: &[Action]) {
        let folders: HashSet<_> = actions.iter().filter_map(|it| it.path.parent()).collect();
        let entries = folders.into_iter().flat_map(disk::list).flatten();
        for draft in entries.filter(|it| kept::is_draft(it)) {
            let _ = self.session.put(&draft, Version::Absent);
        }
    }

    fn attempt(&mut self, action: &Action) -> io::Result<()> {
        let to = match &action.work {
            Work::Move(to) => Some(to.as_path()),
            _ => None,
        };
        if to
            .into_iter()
            .chain([&*action.path])
            .any(|it| self.has_failed(it))
        {
            return Err(io::Error::other("its way back is blocked"));
        }
        match self.act(action) {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                // Moving a folder writes its `..` entry, so it must be writable itself.
                let own = Some(&*action.path)
                    .filter(|_| to.is_some())
                    .or(action.path.parent());
                own.into_iter()
                    .chain(to.and_then(Path::parent))
                    .for_each(|it| self.open_up(it));
                self.act(action)
            }
            outcome => outcome,
        }
    }

    /// Lets the owner into the folders on the way to `path`, and write the last two of them.
    fn open_up(&mut self, path: &Path) {
        let folders: Vec<_> = path.ancestors().enumerate().collect();
        for (height, folder) in folders.into_iter().rev() {
            let needed = if height <= 1 { OWNER_MAY_ALL } else { 0o500 };
            if let Ok(Some(disk::Found {
                state: State::Folder { mode: Some(mode) },
                ..
            })) = disk::look(folder)
                && mode & needed != needed
                && self.session.set_mode(folder, mode | OWNER_MAY_ALL).is_ok()
            {
                self.opened.entry(folder.into()).or_insert(mode);
            }
        }
    }

    fn act(&mut self, Action { row, path, work }: &Action) -> io::Result<()> {
        let changed_since = || Err(io::Error::other(CHANGED_SINCE));
        let found = disk::look(path)?;
        // This undo's own renames and links move a file's time of change on.
        let last = When {
            session_ended: i64::MAX,
            ..row.last
        };
        let row = &Row {
            last,
            ..(*row).clone()
        };
        let is_as_left = |found| is_as_left(row, path, found, &self.target.changes);
        match (work, &found) {
            (Work::Remove | Work::RemoveObject, None) => Ok(()),
            (Work::Remove | Work::RemoveObject, Some(found)) if is_as_left(found) => {
                self.session.put(path, Version::Absent)?;
                self.opened.remove(path);
                Ok(())
            }
            (Work::Move(to), Some(found)) if found.state.is_folder() == row.after.is_folder() => {
                self.session.rename(path, to)?;
                let below = self
                    .opened
                    .extract_if(path.clone().., |it, _| it.starts_with(path));
                let moved = |(old, mode): (PathBuf, _)| {
                    (
                        to.iter()
                            .chain(old.iter().skip(path.iter().count()))
                            .collect(),
                        mode,
                    )
                };
                let below: Vec<_> = below.map(moved).collect();
                self.opened.extend(below);
                Ok(())
            }
            (Work::Restore, None) => self.put(path, row, false),
            (Work::Revert, Some(found)) if is_as_left(found) => self.put(path, row, true),
            (Work::Restore | Work::Revert, Some(found)) if found.is(&row.before, None) => Ok(()),
            (Work::SetMode(mode), Some(found))
                if found.state.is_folder() && row.before.is_folder() =>
            {
                let is_wrong = found.state.mode() != Some(*mode);
                match self.opened.keys().any(|it| it.starts_with(path)) {
                    true => {
                        self.opened.insert(path.clone(), *mode);
                        Ok(())
                    }
                    false if is_wrong => self.session.set_mode(path, *mode),
                    false => Ok(()),
                }
            }
            (Work::SetMode(mode), Some(found)) if is_as_left(found) => {
                self.session.set_mode(path, *mode)
            }
            (Work::SetMode(_), Some(found)) if is_as_before(row, found) => Ok(()),
            _ => changed_since(),
        }
    }

    fn put(&self, path: &Path, row: &Row, replaces: bool) -> io::Result<()> {
        match &row.before {
            State::File {
                content: Some(content),
                mode,
            } => {
                if let Some(other) = self.other_link(path, row) {
                    if replaces {
                        self.session.put(path, Version::Absent)?;
                    }
                    if self.session.link(other, path).is_ok() {
                        return Ok(());
                    }
                }
                let mut content = self
                    .target
                    .changes
                    .contents
                    .reader(*content)
                    .map_err(io::Error::other)?;
                let (content, mode) = (&mut content, mode.unwrap_or(0o600));
                self.session.put(path, Version::File { content, mode })
            }
            State::Symlink(text) => self.session.put(path, Version::Symlink(kept::path(text))),
            State::Folder { mode } => {
                let mode = mode.unwrap_or(0) | OWNER_MAY_ALL;
                self.session.put(path, Version::Folder { mode })
            }
            State::Special(st_mode) => {
                if replaces {
                    self.session.put(path, Version::Absent)?;
                }
                self.session.make_node(path, *st_mode)
            }
            State::File { content: None, .. } | State::Absent => {
                Err(ErrorKind::InvalidInput.into())
            }
        }
    }

    /// A name that was a hard link to the same file, and has that file's old content now.
    fn other_link(&self, path: &Path, row: &Row) -> Option<&Path> {
        let others = self.target.changes.links.get(row.old_path.as_ref()?)?;
        let holds_it =
            |other: &Path| matches!(disk::look(other), Ok(Some(it)) if it.is(&row.before, None));
        let is_allowed =
            |other: &Path| other != path && self.guard.is_plain(other) && self.guard.is_plain(path);
        others
            .iter()
            .map(PathBuf::as_path)
            .find(|it| is_allowed(it) && holds_it(it))
    }
}
