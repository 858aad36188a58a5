//! Keeping contents, and noting each change before it is made, for `diff` and `undo`.
//!
//! None of this can fail a change, and none of it is done for a path that is left out.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use aixgate_ledger::{Change, ChangeKind};
use nix::sys::stat::FileStat;

use super::Journal;
use super::state::{State, describe};
use crate::files::{Located, Stat, by_descriptor};
use crate::gate::{Caller, HostPath};
use crate::kept::{Age, Intent, Keeping, LARGEST_PACKED, Snapshot, bytes};
use crate::policy::Access;

/// The intents of one change. They are finished when this is dropped, whatever became of it.
#[derive(Default)]
#[must_use]
pub struct UnderWay(Vec<(std::sync::Arc<Keeping>, Intent)>);

impl UnderWay {
    pub fn and(mut self, mut other: Self) -> Self {
        self.0.append(&mut other.0);
        self
    }

    pub fn begun(&self) {
        self.0.iter().for_each(|(keeping, it)| keeping.begun(it));
    }

    pub fn note_time(&self) {
        self.0.first().inspect(|(keeping, _)| keeping.note_time());
    }

    /// Saves a write of the pack, for a change whose intent has said all there is to say.
    pub fn finish_later(mut self) {
        self.0
            .drain(..)
            .for_each(|(keeping, it)| keeping.finish(it, false));
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        while let Some((keeping, intent)) = self.0.pop() {
            keeping.finish(intent, self.0.is_empty());
        }
    }
}

impl Journal {
    pub(super) fn covers(&self, path: &Path) -> bool {
        self.keeping.as_ref().is_some_and(|it| it.covers(path))
    }

    /// The state of a file whose content is about to be destroyed, or has just been written.
    pub(super) fn keep(
        &self,
        by: &Caller,
        file: &impl AsFd,
        path: &Path,
        age: Age,
    ) -> io::Result<State> {
        let (mut state, bytes) = self.state_and_bytes(file)?;
        if self.covers(path) {
            self.keep_state(by, (file, path), &mut state, bytes, age);
        }
        Ok(state)
    }

    /// The same, of a file that is open for writing, with those of its names that are covered.
    pub(super) fn keep_open(
        &self,
        by: &Caller,
        file: &File,
        age: Age,
    ) -> io::Result<(State, Vec<PathBuf>)> {
        let (mut state, bytes) = self.state_and_bytes(file)?;
        let mut names = match state.stat.st_nlink {
            _ if self.keeping.is_none() => Vec::new(),
            0 | 1 => self.names.lock().of(state.stat.identity()),
            _ => self.names_of(file, &state.stat, None),
        };
        names.retain(|name| self.covers(name));
        if let Some(name) = names.first() {
            self.keep_state(by, (file, name), &mut state, bytes, age);
        }
        Ok((state, names))
    }

    fn keep_state(
        &self,
        by: &Caller,
        (file, path): (&impl AsFd, &Path),
        state: &mut State,
        whole: Option<Vec<u8>>,
        age: Age,
    ) {
        let (Some(keeping), Some(content)) = (&self.keeping, state.content) else {
            return;
        };
        let snapshot = Snapshot {
            path,
            inode: state.stat.st_ino,
            content,
            bytes: whole.as_deref(),
            open: &|| File::open(by_descriptor(file)),
        };
        match keeping.keep(&snapshot, age) {
            Ok(kept) => state.content = Some(kept),
            Err(gap) => {
                let which = if age == Age::Old { "old" } else { "new" };
                self.gate
                    .not_kept(by, path, &format!("{which} content not kept: {gap}"));
            }
        }
        // git links each object that it writes, and does not care whether two names share a file.
        if age == Age::Old && state.stat.st_nlink > 1 && !path.iter().any(|it| it == ".git") {
            let names = self.names_of(file, &state.stat, Some(path));
            for other in names.iter().filter(|it| *it != path).take(16) {
                keeping.linked(bytes(path), bytes(other));
            }
        }
    }

    /// The state of what is about to be renamed. A rename destroys nothing, so a large file is kept
    /// only where it takes another's place, or crosses the edge of what is covered.
    pub(super) fn keep_moved(
        &self,
        by: &Caller,
        moved: &Located,
        (from, to): (&HostPath, &HostPath),
        replaces: bool,
    ) -> io::Result<State> {
        let (leaves, arrives) = (self.covers(from), self.covers(to));
        let is_wanted =
            replaces || leaves != arrives || moved.stat.st_size as u64 <= LARGEST_PACKED;
        if moved.stat.is_dir() && (leaves || arrives) {
            self.list(by, (from, to));
        }
        match is_wanted {
            true => self.keep(by, &moved.fd, if leaves { from } else { to }, Age::Old),
            false => self.state_of(&moved.fd),
        }
    }

    /// A folder's rename is one record, but a patch has to name each file in it.
    fn list(&self, by: &Caller, (from, to): (&HostPath, &HostPath)) {
        let Some(keeping) = &self.keeping else { return };
        let mut folders = vec![(from.clone(), to.clone())];
        let mut list = || -> io::Result<()> {
            while let Some((old, new)) = folders.pop() {
                let folder = self.host.locate(&old)?;
                for entry in folder.entries()? {
                    let (old, new) = (old.child(&entry.name), new.child(&entry.name));
                    let stat = folder.stat_entry(&entry.name)?;
                    let Some(state) = self.listed_state(by, (&old, &new), stat)? else {
                        continue;
                    };
                    let listed =
                        describe(by, ChangeKind::Modified, (&old, b""), Some(&state), None);
                    keeping
                        .listed(&listed)
                        .then_some(())
                        .ok_or(io::ErrorKind::StorageFull)?;
                    folders.extend(stat.is_dir().then_some((old, new)));
                }
            }
            Ok(())
        };
        if list().is_ok() {
            keeping.listed(&Change::new(by.pid, ChangeKind::Renamed, bytes(from)));
        }
    }

    fn listed_state(
        &self,
        by: &Caller,
        (old, new): (&HostPath, &HostPath),
        stat: FileStat,
    ) -> io::Result<Option<State>> {
        let (leaves, arrives) = (self.covers(old), self.covers(new));
        let is_plain = |path| self.gate.access(path, stat.kind()) >= Access::Read;
        // A file that is open may be new, with the record of its creation still to come.
        let is_open = self.written.lock().contains_key(&stat.identity());
        Ok(if !leaves && !arrives || is_open {
            None
        } else if stat.is_file() && leaves != arrives && is_plain(old) && is_plain(new) {
            let path = if leaves { old } else { new };
            Some(self.keep(by, &self.host.locate(old)?.fd, path, Age::Old)?)
        } else if stat.format() == libc::S_IFLNK {
            Some(self.state_of(&self.host.locate(old)?.fd)?)
        } else {
            Some(State::unread(stat))
        })
    }

    /// Notes a change that is about to be made to what has this inode.
    pub(super) fn intend(&self, change: &Change, inode: u64) -> UnderWay {
        let ends = [change.path, change.target].map(crate::kept::path);
        let is_covered = self.covers(ends[0]) || !change.target.is_empty() && self.covers(ends[1]);
        let keeping = self.keeping.iter().filter(|_| is_covered);
        UnderWay(
            keeping
                .map(|it| (it.clone(), it.intend(change, inode)))
                .collect(),
        )
    }

    /// Notes that `path` is about to go from one state to another, where `None` is no file.
    pub(super) fn intend_swap(
        &self,
        by: &Caller,
        path: &Path,
        before: Option<&State>,
        after: Option<&State>,
    ) -> UnderWay {
        let kind = match (before, after) {
            (Some(old), Some(new)) if old.is_file_or_link() && new.is_file_or_link() => {
                ChangeKind::Modified
            }
            (Some(old), _) => super::state::coming_and_going(old.stat.st_mode).1,
            (None, Some(new)) => super::state::coming_and_going(new.stat.st_mode).0,
            (None, None) => return UnderWay::default(),
        };
        let inode = before.map_or(0, |it| it.stat.st_ino);
        self.intend(&describe(by, kind, (path, b""), before, after), inode)
    }

    /// Notes a change in place to the file with these names: a new mode, or else a write.
    pub(super) fn intend_edit(
        &self,
        by: &Caller,
        names: &[PathBuf],
        before: &State,
        mode: Option<u32>,
    ) -> UnderWay {
        let kind = mode.map_or(ChangeKind::Modified, |_| ChangeKind::ModeChanged);
        let intend = |name: &PathBuf| {
            let change = Change {
                mode_after: Some(before.stat.format() | mode.unwrap_or(0)),
                ..describe(by, kind, (name, b""), Some(before), None)
            };
            self.intend(&change, before.stat.st_ino)
        };
        names
            .iter()
            .map(intend)
            .fold(UnderWay::default(), UnderWay::and)
    }

    /// Notes that something with this whole mode is about to be made.
    pub(super) fn intend_new(
        &self,
        by: &Caller,
        path: &Path,
        st_mode: u32,
        link: &[u8],
    ) -> UnderWay {
        let change = Change {
            mode_after: Some(st_mode),
            link_after: link,
            ..Change::new(
                by.pid,
                super::state::coming_and_going(st_mode).0,
                bytes(path),
            )
        };
        self.intend(&change, 0)
    }
}
