//! Making, removing and moving names for the caller.

use std::ffi::c_int;
use std::io;
use std::os::unix::ffi::OsStrExt;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::RenameFlags;
use nix::sys::stat::FileStat;

use super::request::{DONE, Name, Outcome, Request};
use super::require;
use super::walk::{Follow, Place, ends_as_folder};
use crate::files::{New, Stat};
use crate::gate::HostPath;

impl Request<'_> {
    pub fn make_folder(&self, name: Name, mode: c_int) -> Outcome {
        let mode = self.new_mode(mode & 0o1777)?;
        self.make(name, New::Folder(mode)).and(DONE)
    }

    pub fn make_node(&self, name: Name, mode: c_int) -> Outcome {
        let format = match mode as u32 & libc::S_IFMT {
            0 => libc::S_IFREG,
            libc::S_IFDIR => return Err(Errno::EPERM.into()),
            libc::S_IFLNK => return Err(Errno::EINVAL.into()),
            format => format,
        };
        let mode = self.new_mode(format as c_int | mode & 0o7777)?;
        self.make(name, New::Node(mode)).and(DONE)
    }

    pub fn make_symlink(&self, text: Name, name: Name) -> Outcome {
        self.make(name, New::Symlink(&text.path)).and(DONE)
    }

    pub fn make(&self, name: Name, new: New) -> io::Result<FileStat> {
        let _paths = self.keep_paths()?;
        let path = self.free_name(name, matches!(new, New::Folder(_)))?;
        self.broker.files.make((&self.by, &()), &path, new)
    }

    pub fn remove(&self, name: Name, flags: c_int) -> Outcome {
        require(flags & !libc::AT_REMOVEDIR == 0, Errno::EINVAL)?;
        let is_folder = flags != 0;
        self.broker.settle_writers();
        let _paths = self.keep_paths()?;
        let (path, file) = match (last_dots(&name), is_folder) {
            (0, _) => self.entry(name, Op::Unlink)?,
            (_, false) => return Err(Errno::EISDIR.into()),
            (1, true) => return Err(Errno::EINVAL.into()),
            (_, true) => return Err(Errno::ENOTEMPTY.into()),
        };
        file.ok_or(Errno::ENOENT)?;
        (self.broker.files.remove((&self.by, &()), &path, is_folder)).and(DONE)
    }

    pub fn rename(&self, old: Name, new: Name, flags: c_int) -> Outcome {
        let flags = RenameFlags::from_bits(flags as u32).ok_or(Errno::EINVAL)?;
        require(last_dots(&old) + last_dots(&new) == 0, Errno::EBUSY)?;
        let files = &self.broker.files;
        let ends = || -> io::Result<_> {
            let (from, moved) = self.entry(old.clone(), Op::Rename)?;
            let (to, replaced) = self.entry(new.clone(), Op::Rename)?;
            let moved = moved.ok_or(Errno::ENOENT)?;
            require(moved.is_dir() || !ends_as_folder(&new.path), Errno::ENOTDIR)?;
            Ok((from, moved, to, replaced))
        };
        self.broker.settle_writers();
        let mut paths = self.change_paths()?;
        let (mut found, mut survey) = (ends()?, None);
        if found.1.is_dir() {
            // Judging all that is in a folder takes long, and others can work meanwhile.
            drop(paths);
            survey = files.survey(&found.0, &found.2);
            paths = self.change_paths()?;
            found = ends()?;
        }
        let (from, moved, to, replaced) = found;
        let may_replace =
            !flags.intersects(RenameFlags::RENAME_EXCHANGE | RenameFlags::RENAME_NOREPLACE);
        match replaced.map(|it| (moved.is_dir(), it.is_dir())) {
            Some(_) if flags.contains(RenameFlags::RENAME_NOREPLACE) => {
                return Err(Errno::EEXIST.into());
            }
            None if flags.contains(RenameFlags::RENAME_EXCHANGE) => {
                return Err(Errno::ENOENT.into());
            }
            _ if from == to => return DONE,
            _ if to.starts_with(&*from) => return Err(Errno::EINVAL.into()),
            _ if from.starts_with(&*to) && may_replace => return Err(Errno::ENOTEMPTY.into()),
            _ if from.starts_with(&*to) => return Err(Errno::EINVAL.into()),
            Some((true, false)) if may_replace => return Err(Errno::ENOTDIR.into()),
            Some((false, true)) if may_replace => return Err(Errno::EISDIR.into()),
            _ => {}
        }
        files.rename((&self.by, &()), (&from, &to), flags, survey)?;
        if moved.is_dir() || replaced.is_some_and(|it| it.is_dir()) {
            self.broker.folders.forget();
        }
        drop(paths);
        DONE
    }

    pub fn link(&self, old: Name, new: Name, flags: c_int) -> Outcome {
        let follow = match flags & !libc::AT_EMPTY_PATH {
            0 => Follow::IfFolder,
            libc::AT_SYMLINK_FOLLOW => Follow::Always,
            _ => return Err(Errno::EINVAL.into()),
        };
        self.broker.settle_writers();
        let _paths = self.change_paths()?;
        let place = self.find(&old.following(follow), Op::Write)?;
        let is_folder = place.file()?.stat.is_dir();
        let to = self.free_name(new, false)?;
        match place {
            _ if is_folder => Err(Errno::EPERM.into()),
            Place::File(from, file) => {
                (self.broker.files.link((&self.by, &()), (&from, &to), &file)).and(DONE)
            }
            _ => Err(Errno::EXDEV.into()),
        }
    }

    /// The path of a name that is to be made.
    fn free_name(&self, name: Name, is_for_folder: bool) -> io::Result<HostPath> {
        let fits = is_for_folder || !ends_as_folder(&name.path);
        let fits = fits && last_dots(&name) == 0;
        match self.find(&name.following(Follow::Never), Op::Write)? {
            Place::Missing(path) if fits => Ok(path),
            Place::Missing(_) => Err(Errno::ENOENT.into()),
            _ => Err(Errno::EEXIST.into()),
        }
    }

    /// The path of a name that is to be removed or replaced, and what it names.
    fn entry(&self, name: Name, op: Op) -> io::Result<(HostPath, Option<FileStat>)> {
        let wants_folder = ends_as_folder(&name.path);
        match self.find(&name.following(Follow::Never), op)? {
            Place::File(_, file) if wants_folder && !file.stat.is_dir() => {
                Err(Errno::ENOTDIR.into())
            }
            Place::File(path, _) if *path == *self.broker.devices.shared_memory => {
                Err(Errno::EBUSY.into())
            }
            Place::File(path, file) => Ok((path, Some(file.stat))),
            Place::Missing(path) => Ok((path, None)),
            // `mv` then copies, as it does between any two volumes.
            Place::System(..) | Place::Nameless(_) if op == Op::Rename => Err(Errno::EXDEV.into()),
            Place::System(..) | Place::Nameless(_) => Err(Errno::EROFS.into()),
        }
    }
}

/// 1 if the last name in the path is `.`, 2 if it is `..`, and else 0.
fn last_dots(name: &Name) -> usize {
    let mut names = name
        .path
        .as_os_str()
        .as_bytes()
        .rsplit(|byte| *byte == b'/');
    let last = names.find(|it| !it.is_empty()).unwrap_or_default();
    if last == b"." || last == b".." {
        last.len()
    } else {
        0
    }
}
