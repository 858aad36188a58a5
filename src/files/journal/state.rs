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
    pub content: Option<Content>,
    /// The text of a symlink.
    pub link: Vec<u8>,
}

impl State {
    /// Of anything but a symlink, without a look at its content.
    pub fn unread(stat: FileStat) -> Self {
        Self {
            stat,
            content: None,
            link: Vec::new(),
        }
    }

    pub fn is_file_or_link(&self) -> bool {
        matches!(self.stat.format(), libc::S_IFREG | libc::S_IFLNK)
    }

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
        self.state_and_bytes(file).map(|(state, _)| state)
    }

    /// With the content of a small file, which saves reading it again in order to keep it.
    pub(super) fn state_and_bytes(&self, file: &impl AsFd) -> io::Result<(State, Option<Vec<u8>>)> {
        let stat = fstat(file)?;
        let link = match stat.format() {
            libc::S_IFLNK => readlinkat(file, "")?.into_encoded_bytes(),
            _ => Vec::new(),
        };
        let mut whole = None;
        let content = self.digests.of(file, &stat, &mut whole);
        Ok((
            State {
                stat,
                content,
                link,
            },
            whole,
        ))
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
            (None, Some(new)) => coming_and_going(new.stat.st_mode).0,
            (Some(old), None) => coming_and_going(old.stat.st_mode).1,
            (Some(old), Some(new)) if !old.is_file_or_link() || !new.is_file_or_link() => {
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
        let change = describe(by, kind, (path, target), before, after);
        match &self.keeping {
            Some(keeping) => keeping.record(&change, || self.gate.changed(&change)),
            None => self.gate.changed(&change),
        }
    }

    /// Records what becomes of a name when another file takes the place of `old`. That is how
    /// editors save, so between files it counts as a modification, even if the content is the same.
    pub(super) fn record_replacement(&self, by: &Caller, path: &Path, old: &State, new: &State) {
        match old.is_file_or_link() && new.is_file_or_link() {
            true => self.record_as(by, ChangeKind::Modified, (path, b""), Some(old), Some(new)),
            false => self.record(by, path, Some(old), None),
        }
    }
}

pub fn describe<'a>(
    by: &Caller,
    kind: ChangeKind,
    (path, target): (&'a Path, &'a [u8]),
    before: Option<&'a State>,
    after: Option<&'a State>,
) -> Change<'a> {
    Change {
        target,
        before: before.and_then(|it| it.content),
        after: after.and_then(|it| it.content),
        mode_before: before.map(|it| it.stat.st_mode),
        mode_after: after.map(|it| it.stat.st_mode),
        link_before: before.map_or(&[], |it| &it.link),
        link_after: after.map_or(&[], |it| &it.link),
        ..Change::new(by.pid, kind, path.as_os_str().as_bytes())
    }
}

/// The kinds of record for making and for removing something of this type.
pub fn coming_and_going(st_mode: u32) -> (ChangeKind, ChangeKind) {
    match st_mode & libc::S_IFMT {
        // `mknod` takes no type for a regular file.
        0 | libc::S_IFREG | libc::S_IFLNK => (ChangeKind::Created, ChangeKind::Deleted),
        libc::S_IFDIR => (ChangeKind::FolderCreated, ChangeKind::FolderDeleted),
        _ => (ChangeKind::SpecialCreated, ChangeKind::SpecialDeleted),
    }
}
