//! What a name holds, and the records that say how that changed.

use std::io;
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::{Change, ChangeKind, Content};
use nix::fcntl::readlinkat;
use nix::sys::stat::{FileStat, fstat};

use super::Journal;
use crate::files::Stat;
use crate::gate::Caller;

pub struct State {
    pub stat: FileStat,
    /// Of a regular file.
    content: Option<Content>,
    /// The text of a symlink.
    pub link: Vec<u8>,
}

impl State {
    /// A new mode can make a file unreadable, or readable, and leaves its content as it was.
    pub fn or_content_of(mut self, other: &Self) -> Self {
        let written = |it: &Self| (it.stat.st_size, it.stat.st_mtime, it.stat.st_mtime_nsec);
        if self.stat.st_mode != other.stat.st_mode && written(&self) == written(other) {
            self.content = other.content;
        }
        self
    }

    /// Without a hash, only a file whose times stood still is known to have kept its content.
    fn has_content_of(&self, earlier: &Self) -> bool {
        let written = |it: &Self| (it.stat.st_mtime, it.stat.st_mtime_nsec);
        let is_hashed = self.content.is_none_or(|it| it.blake3.is_some());
        (self.content, &self.link) == (earlier.content, &earlier.link)
            && (is_hashed || written(self) == written(earlier))
    }
}

impl Journal {
    /// The descriptor need not be open for reading.
    pub(super) fn state_of(&self, file: &impl AsFd) -> io::Result<State> {
        let stat = fstat(file)?;
        let link = match stat.format() {
            libc::S_IFLNK => readlinkat(file, "")?.into_encoded_bytes(),
            _ => Vec::new(),
        };
        Ok(State {
            content: self.digests.of(file, &stat),
            stat,
            link,
        })
    }

    /// Records that `path` went from one state to another, where `None` is no file, if they differ.
    pub(super) fn record(
        &self,
        by: &Caller,
        path: &Path,
        before: Option<&State>,
        after: Option<&State>,
    ) {
        let kind = match (before, after) {
            (None, None) => return,
            (None, Some(new)) => coming_and_going(new).0,
            (Some(old), None) => coming_and_going(old).1,
            (Some(old), Some(new)) if !is_file_or_link(old) || !is_file_or_link(new) => {
                if old.stat.identity() != new.stat.identity() {
                    self.record(by, path, before, None);
                    return self.record(by, path, None, after);
                } else if old.stat.st_mode == new.stat.st_mode {
                    return;
                }
                ChangeKind::ModeChanged
            }
            (Some(old), Some(new)) if !new.has_content_of(old) => ChangeKind::Modified,
            (Some(old), Some(new)) if old.stat.st_mode != new.stat.st_mode => {
                ChangeKind::ModeChanged
            }
            (Some(_), Some(_)) => return,
        };
        self.record_as(by, kind, (path, b""), before, after);
        if let (None, Some(new)) = (before, after.filter(|it| !it.link.is_empty())) {
            self.record_as(by, ChangeKind::Symlinked, (path, &new.link), None, after);
        }
    }

    pub(super) fn record_as(
        &self,
        by: &Caller,
        kind: ChangeKind,
        (path, target): (&Path, &[u8]),
        before: Option<&State>,
        after: Option<&State>,
    ) {
        self.gate.changed(&Change {
            target,
            before: before.and_then(|it| it.content),
            after: after.and_then(|it| it.content),
            mode_before: before.map(|it| it.stat.st_mode),
            mode_after: after.map(|it| it.stat.st_mode),
            link_before: before.map_or(&[], |it| &it.link),
            link_after: after.map_or(&[], |it| &it.link),
            ..Change::new(by.pid, kind, path.as_os_str().as_bytes())
        });
    }

    /// Records what becomes of a name when another file takes the place of `old`. That is how
    /// editors save, so between files it counts as a modification, even if the content is the same.
    pub(super) fn record_replacement(&self, by: &Caller, path: &Path, old: &State, new: &State) {
        match is_file_or_link(old) && is_file_or_link(new) {
            true => self.record_as(by, ChangeKind::Modified, (path, b""), Some(old), Some(new)),
            false => self.record(by, path, Some(old), None),
        }
    }
}

fn is_file_or_link(state: &State) -> bool {
    matches!(state.stat.format(), libc::S_IFREG | libc::S_IFLNK)
}

fn coming_and_going(state: &State) -> (ChangeKind, ChangeKind) {
    match state.stat.format() {
        libc::S_IFREG | libc::S_IFLNK => (ChangeKind::Created, ChangeKind::Deleted),
        libc::S_IFDIR => (ChangeKind::FolderCreated, ChangeKind::FolderDeleted),
        _ => (ChangeKind::SpecialCreated, ChangeKind::SpecialDeleted),
    }
}
