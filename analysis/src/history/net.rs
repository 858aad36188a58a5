//! Compares the tree from before with the tree from after.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aixgate_ledger::ChangeKind;

use super::{Entry, History, Id, Name, ROOT, State};

/// What became of one file or folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Net<T> {
    /// Where it was before, if it existed.
    pub old_path: Option<PathBuf>,
    /// Where it is after, if it exists.
    pub new_path: Option<PathBuf>,
    pub before: State,
    pub after: State,
    /// It was itself renamed, and not just carried along with a folder.
    pub moved: bool,
    /// Its type or content differs, or may differ because a hash is missing.
    pub rewritten: bool,
    /// Something unrecorded changed it between two records.
    pub interrupted: bool,
    /// The tag of the last record about it.
    pub last: T,
}

impl<T> Net<T> {
    /// Where it is, or else where it was.
    pub fn path(&self) -> &Path {
        let path = self.new_path.as_ref().or(self.old_path.as_ref());
        path.map_or(Path::new(""), PathBuf::as_path)
    }

    /// The one word for it. What is `Renamed` may be `rewritten` too.
    pub fn kind(&self) -> ChangeKind {
        match (&self.before, &self.after) {
            (State::Absent, State::Folder { .. }) => ChangeKind::FolderCreated,
            (State::Absent, State::Special(_)) => ChangeKind::SpecialCreated,
            (State::Absent, _) => ChangeKind::Created,
            (State::Folder { .. }, State::Absent) => ChangeKind::FolderDeleted,
            (State::Special(_), State::Absent) => ChangeKind::SpecialDeleted,
            (_, State::Absent) => ChangeKind::Deleted,
            _ if self.moved => ChangeKind::Renamed,
            _ if self.rewritten => ChangeKind::Modified,
            _ => ChangeKind::ModeChanged,
        }
    }
}

impl<T: Copy> History<T> {
    /// Everything that is not as it was, in the order of [`Net::path`].
    ///
    /// What was removed and then made again under the same name counts as one thing. A renamed
    /// folder is one row, and what is in it has a row only if something else happened to it.
    pub fn net(&self) -> Vec<Net<T>> {
        self.rows(false)
    }

    /// The same, with a row for all that is known to have been carried along with a folder.
    pub fn net_with_carried(&self) -> Vec<Net<T>> {
        self.rows(true)
    }

    fn rows(&self, with_carried: bool) -> Vec<Net<T>> {
        let mut rows = Vec::new();
        let mut remade = vec![false; self.entries.len()];
        // Each folder of the tree from after, with the one that it is in the tree from before.
        let mut folders = vec![(ROOT, Some(ROOT), false)];
        while let Some((folder, old_folder, carried)) = folders.pop() {
            for (name, &id) in &self.entries[folder].children {
                let entry = &self.entries[id];
                let namesake =
                    old_folder.and_then(|it| self.entries[it].old_children.get(name).copied());
                let old = match entry.origin {
                    Some(_) => Some(id),
                    None => namesake.filter(|&old| {
                        let old = &self.entries[old];
                        old.place.is_none() && old.before.is_folder() == entry.after.is_folder()
                    }),
                };
                old.into_iter().for_each(|old| remade[old] = true);
                let moved = old.is_some() && old != namesake;
                rows.extend(self.row(old, Some(id), moved, carried));
                folders.push((id, old, with_carried && (carried || moved)));
            }
        }
        let is_gone = |&id: &Id| self.entries[id].origin.is_some() && !remade[id];
        let gone = (0..self.entries.len()).filter(is_gone);
        rows.extend(gone.filter_map(|id| self.row(Some(id), None, false, false)));
        rows.sort_by(|a, b| (a.path(), a.after.exists()).cmp(&(b.path(), b.after.exists())));
        rows
    }

    fn row(&self, old: Option<Id>, new: Option<Id>, moved: bool, carried: bool) -> Option<Net<T>> {
        let [was, is] = [old, new].map(|id| id.map(|id| &self.entries[id]));
        let before = was.map_or(&State::Absent, |it| &it.before);
        let after = is.map_or(&State::Absent, |it| &it.after);
        let lacks_hash =
            |state: &State| matches!(state, State::File { .. }) && state.hash().is_none();
        let rewritten = before.contradicts(after)
            || is.is_some_and(|it| it.written) && (lacks_hash(before) || lacks_hash(after));
        let modes = before.mode().zip(after.mode());
        let last = is.or(was)?.last?;
        (moved || carried || rewritten || modes.is_some_and(|(a, b)| a != b)).then(|| Net {
            old_path: old.map(|id| self.path(id, |it| &it.origin)),
            new_path: new.map(|id| self.path(id, |it| &it.place)),
            before: before.clone(),
            after: after.clone(),
            moved,
            rewritten,
            interrupted: was.into_iter().chain(is).any(|it| it.interrupted),
            last,
        })
    }

    fn path(&self, id: Id, up: fn(&Entry<T>) -> &Option<(Id, Name)>) -> PathBuf {
        let first = up(&self.entries[id]).as_ref();
        let steps = std::iter::successors(first, |(folder, _)| up(&self.entries[*folder]).as_ref());
        let mut names: Vec<_> = steps.map(|(_, name)| OsStr::from_bytes(name)).collect();
        names.push("/".as_ref());
        names.into_iter().rev().collect()
    }
}
