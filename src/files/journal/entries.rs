//! Making and removing names.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::ChangeKind;
use nix::errno::Errno;
use nix::fcntl::AtFlags;
use nix::sys::stat::{SFlag, mkdirat, mknodat};
use nix::unistd::{UnlinkatFlags, linkat, symlinkat, unlinkat};

use super::{Journal, Mode};
use crate::files::{Located, Stat};
use crate::gate::{Caller, Writable};
use crate::kept::Age;

/// Something to make without opening it.
#[derive(Debug, Clone, Copy)]
pub enum New<'a> {
    Folder(Mode),
    Symlink(&'a Path),
    /// What `mknod` makes. The mode includes the type.
    Node(Mode),
}

impl New<'_> {
    /// The file type bits of its mode.
    pub fn format(self) -> u32 {
        match self {
            Self::Folder(_) => libc::S_IFDIR,
            Self::Symlink(_) => libc::S_IFLNK,
            Self::Node(mode) => mode.asked & libc::S_IFMT,
        }
    }
}

impl Journal {
    pub(in crate::files) fn make(
        &self,
        by: &Caller,
        permit: &Writable,
        new: New,
    ) -> io::Result<Located> {
        let (folder, name) = self.split(permit)?;
        let format = SFlag::from_bits_truncate(new.format());
        let (mode, text) = match new {
            New::Folder(mode) => (mode.masked(true), &[][..]),
            New::Symlink(text) => (0o777, text.as_os_str().as_bytes()),
            New::Node(mode) => (mode.masked(false), &[][..]),
        };
        let _under_way = self.intend_new(by, permit.path(), new.format() | mode, text);
        match new {
            New::Folder(mode) => mode.apply(true, |mode| mkdirat(&folder, name, mode)),
            New::Symlink(text) => symlinkat(text, &folder, name),
            New::Node(mode) => mode.apply(false, |mode| mknodat(&folder, name, format, mode, 0)),
        }?;
        let look = || {
            let made = self.host.locate(permit.path())?;
            Ok::<_, io::Error>((self.state_of(&made.fd)?, made))
        };
        let (state, made) = look().inspect_err(|_| self.take_back(permit))?;
        // The host can have put something else there since.
        if made.stat.format() != new.format() {
            return Err(Errno::EEXIST.into());
        }
        self.record(by, permit.path(), None, Some(&state));
        Ok(made)
    }

    /// Removes what has just been made, and cannot be recorded.
    pub(super) fn take_back(&self, permit: &Writable) {
        if let Ok((folder, name)) = self.split(permit) {
            let _ = unlinkat(&folder, name, UnlinkatFlags::NoRemoveDir)
                .or_else(|_| unlinkat(&folder, name, UnlinkatFlags::RemoveDir));
        }
    }

    /// `file` is what the permitted path names.
    pub(in crate::files) fn remove(
        &self,
        by: &Caller,
        permit: &Writable,
        file: &Located,
    ) -> io::Result<()> {
        let (folder, name) = self.split(permit)?;
        let flag = match file.stat.is_dir() {
            true => UnlinkatFlags::RemoveDir,
            false => UnlinkatFlags::NoRemoveDir,
        };
        self.between_edits(&[file], || {
            let before = self.keep(by, &file.fd, permit.path(), Age::Old)?;
            let under_way = self.intend_swap(by, permit.path(), Some(&before), None);
            unlinkat(folder, name, flag)?;
            self.names.lock().remove(permit.path());
            self.record(by, permit.path(), Some(&before), None);
            under_way.finish_later();
            Ok(())
        })
    }

    /// `file` is what `from` names.
    pub(in crate::files) fn link(
        &self,
        by: &Caller,
        (from, to): (&Writable, &Writable),
        file: &Located,
    ) -> io::Result<()> {
        let ((old_folder, old), (new_folder, new)) = (self.split(from)?, self.split(to)?);
        self.between_edits(&[file], || {
            let state = self.keep(by, &file.fd, to.path(), Age::New)?;
            let _under_way = self.intend_swap(by, to.path(), None, Some(&state));
            linkat(old_folder, old, new_folder, new, AtFlags::empty())?;
            let mut names = self.names.lock();
            names.add_link(from.path(), file.stat.identity());
            names.add_link(to.path(), file.stat.identity());
            drop(names);
            self.record(by, to.path(), None, Some(&state));
            let paths = (&**to.path(), from.path().as_os_str().as_bytes());
            self.record_as(by, ChangeKind::Linked, paths, None, Some(&state));
            Ok(())
        })
    }
}
