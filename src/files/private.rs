//! Private copies: where a change goes that must not reach the host before the run has ended.
//!
//! Inside, such a change succeeds, and the copy stands in for the host's file from then on. Keeping
//! the copies, and what becomes of them afterwards, is the job of `held`.

use std::borrow::Cow;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::stat::FileStat;

use super::{Files, Identity, Located, New, Stamp, Stat, if_present};
use crate::gate::{Caller, HostPath, Private, Request};
use crate::held::Slot;
use crate::policy::Kind;

/// The size of the largest file that is read whole, far above any real settings or script.
pub const LARGEST_WHOLE: u64 = 64 << 20;

impl Files {
    /// What the sandbox has at a path: a private copy, or else the host's file.
    pub fn locate(&self, path: &HostPath) -> io::Result<Located> {
        self.host.locate(&self.place(path)?)
    }

    /// `None` where there is no such file.
    pub fn stat(&self, path: &HostPath) -> io::Result<Option<FileStat>> {
        if_present(self.locate(path).map(|found| found.stat))
    }

    /// Whether this very file is at `path`, and in this state.
    pub fn is_unchanged(&self, path: &HostPath, file: Identity, stamp: Stamp) -> bool {
        let now = self.place(path).ok().and_then(|it| self.host.glance(&it));
        now.is_some_and(|now| (now.identity(), now.stamp()) == (file, stamp))
    }

    /// If a private copy lies at `place`, the path that it stands for.
    pub fn path_of_copy(&self, place: &Path) -> Option<PathBuf> {
        self.copies.path_of(place)
    }

    /// Where that file really lies.
    pub(super) fn place<'a>(&self, path: &'a HostPath) -> io::Result<Cow<'a, Path>> {
        match self.copies.get(path) {
            None => Ok(Cow::Borrowed(path)),
            Some(Slot::Copy(copy)) => Ok(copy.into()),
            Some(Slot::Removed) => Err(Errno::ENOENT.into()),
        }
    }

    /// Marks a change that must stay private although the path's own rules may let it through.
    pub(super) fn routed<'a>(&self, request: Request<'a>) -> Request<'a> {
        let path = request.path;
        request.private(self.copies.get(path).is_some() || self.copies.pointed_to(path).is_some())
    }

    /// The same for a change that would lose a file's masked values. They are put back into the
    /// private copy when the run ends.
    pub(super) fn routed_keeping_masks<'a>(&self, request: Request<'a>) -> Request<'a> {
        let request = self.routed(request);
        request.private(request.private || self.has_masked_values(request.path, request.kind))
    }

    /// The private copy of a file, which is made now unless there is one. With `empty`, a new one has no content.
    pub(super) fn private_copy(
        &self,
        by: &Caller,
        permit: &Private,
        empty: bool,
    ) -> io::Result<Located> {
        let found = self.locate(permit.path())?;
        if self.copies.get(permit.path()).is_some() {
            return Ok(found);
        }
        let content = match empty {
            true => Vec::new(),
            // Reads of a committed secret's copy are masked in turn, and git must find no masks in it.
            false => match found.content(LARGEST_WHOLE) {
                Ok(real) if self.is_committed_secret(permit.path(), &found, &real) => real,
                _ => self.visible_content(by, permit.path(), &found)?,
            },
        };
        self.put_private(by, permit, found.stat.st_mode, &content)
    }

    /// Puts a file or symlink with this content, or a folder, at the path. `mode` includes the type.
    pub(super) fn put_private(
        &self,
        by: &Caller,
        permit: &Private,
        mode: u32,
        content: &[u8],
    ) -> io::Result<Located> {
        let (place, permissions) = (self.copies.new_place()?, mode & 0o777);
        match mode & libc::S_IFMT {
            libc::S_IFREG => new_file(&place, permissions)?.write_all(content)?,
            libc::S_IFLNK => symlink(std::ffi::OsStr::from_bytes(content), &place)?,
            libc::S_IFDIR => {
                fs::create_dir(&place)?;
                fs::set_permissions(&place, Permissions::from_mode(permissions))?;
            }
            // A FIFO or a socket cannot be shown to the user, or put on the host later.
            _ => return Err(Errno::EACCES.into()),
        }
        let made = self.host.locate(&place)?;
        self.set_private(by, permit, Slot::Copy(place))?;
        Ok(made)
    }

    /// A new regular file, open for reading and writing whatever its permissions.
    pub(super) fn create_private(
        &self,
        by: &Caller,
        permit: &Private,
        mode: u32,
    ) -> io::Result<File> {
        self.ensure_free(permit.path())?;
        let place = self.copies.new_place()?;
        let file = new_file(&place, mode & 0o777)?;
        self.set_private(by, permit, Slot::Copy(place))?;
        Ok(file)
    }

    pub(super) fn make_private(
        &self,
        by: &Caller,
        permit: &Private,
        new: New,
    ) -> io::Result<Located> {
        let path = permit.path();
        self.ensure_free(path)?;
        let is_on_host = || self.host.locate(path).is_ok_and(|it| it.stat.is_dir());
        match new {
            // git removes the folders that a checkout empties, and makes them again for the next one.
            New::Folder(_) if is_on_host() && !self.is_in_private_folder(path) => {
                self.copies.release(path)?;
                self.locate(path)
            }
            New::Folder(mode) => {
                self.put_private(by, permit, libc::S_IFDIR | mode.masked(true), b"")
            }
            New::Symlink(text) => {
                self.put_private(by, permit, libc::S_IFLNK, text.as_os_str().as_bytes())
            }
            New::Node(mode) => self.put_private(by, permit, new.format() | mode.masked(false), b""),
        }
    }

    pub(super) fn remove_private(
        &self,
        by: &Caller,
        permit: &Private,
        kind: Kind,
    ) -> io::Result<()> {
        let path = permit.path();
        if kind == Kind::Dir && !self.entries(path)?.is_empty() {
            return Err(Errno::ENOTEMPTY.into());
        }
        match self.host.locate(path) {
            // Something that came and went, such as an editor's backup, leaves nothing to hold.
            Err(error) if error.kind() == io::ErrorKind::NotFound => self.copies.release(path),
            _ => self.set_private(by, permit, Slot::Removed),
        }
    }

    /// The place of a path's private copy, if it has one.
    pub(super) fn copy_of(&self, path: &HostPath) -> Option<PathBuf> {
        match self.copies.get(path)? {
            Slot::Copy(copy) => Some(copy),
            Slot::Removed => None,
        }
    }

    pub(super) fn set_private(&self, by: &Caller, permit: &Private, slot: Slot) -> io::Result<()> {
        let path = permit.path();
        let mut origin = self.gate.origin(path, permit.rule());
        if let Some(pointer) = self
            .copies
            .pointed_to(path)
            .filter(|_| permit.rule().is_none())
        {
            (origin.rule, origin.rule_source) = (pointer.rule, pointer.rule_source);
            origin.keys.clear();
        }
        (origin.pid, origin.exe) = (by.pid, by.exe.clone());
        self.copies.set(path, slot, &origin)?;
        self.copies.reread(path);
        Ok(())
    }

    fn is_in_private_folder(&self, path: &Path) -> bool {
        (path.parent()).is_some_and(|folder| self.copies.get(folder).is_some())
    }

    fn ensure_free(&self, path: &HostPath) -> io::Result<()> {
        match self.stat(path)? {
            Some(_) => Err(Errno::EEXIST.into()),
            None => Ok(()),
        }
    }
}

fn new_file(place: &Path, permissions: u32) -> io::Result<File> {
    let mut how = File::options();
    let file = (how.read(true).write(true).create_new(true).mode(0o600)).open(place)?;
    file.set_permissions(Permissions::from_mode(permissions))?;
    Ok(file)
}
