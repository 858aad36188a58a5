//! All that the view does to the host's files.
//!
//! Content and changes need a permit from the gate. No symlink is ever followed: the kernel inside
//! follows them, and asks again for each name on the way.

use std::ffi::{OsStr, OsString};
use std::fs::{DirEntry, File};
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{self, AtFlags, OFlag, OpenHow, RenameFlags, ResolveFlag};
use nix::sys::stat::{self, FileStat, Mode, SFlag};
use nix::unistd::{self, UnlinkatFlags};

use super::stat::Stat;
use crate::gate::{HostPath, Readable, Writable};
use crate::policy::Kind;
use crate::sandbox::linux::process::by_descriptor;

/// Should the name have become a FIFO or a terminal, opening it must do nothing.
const HARMLESS: OFlag = OFlag::O_NONBLOCK.union(OFlag::O_NOCTTY);

/// Each request costs as much as its path is long, and its event holds the path.
const LONGEST_PATH: usize = 32 * 1024;

pub struct Host {
    root: OwnedFd,
}

/// A file that has been found, and not opened.
pub struct Located {
    pub fd: OwnedFd,
    pub stat: FileStat,
}

impl Located {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        Ok(Self {
            stat: stat::fstat(&fd)?,
            fd,
        })
    }

    pub fn stat_entry(&self, name: &OsStr) -> io::Result<FileStat> {
        Ok(stat::fstatat(&self.fd, name, AtFlags::AT_SYMLINK_NOFOLLOW)?)
    }

    pub fn link_text(&self) -> io::Result<OsString> {
        Ok(fcntl::readlinkat(&self.fd, "")?)
    }
}

/// Something other than a regular file to make.
#[derive(Clone, Copy)]
pub enum New<'a> {
    Folder {
        mode: u32,
    },
    Symlink {
        text: &'a Path,
    },
    /// The mode includes the type.
    Special {
        mode: u32,
    },
}

impl Host {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            root: fcntl::open("/", OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?,
        })
    }

    pub fn locate(&self, path: &HostPath) -> io::Result<Located> {
        Located::new(self.open(path, OFlag::O_PATH, 0)?)
    }

    /// `None` where there is no such file.
    pub fn stat(&self, path: &HostPath) -> io::Result<Option<FileStat>> {
        if_present(self.locate(path).map(|found| found.stat))
    }

    pub fn open_to_read(&self, permit: &Readable, flags: OFlag) -> io::Result<File> {
        Ok(self
            .open(permit.path(), flags & !OFlag::O_ACCMODE | HARMLESS, 0)?
            .into())
    }

    pub fn open_to_write(&self, permit: &Writable, flags: OFlag, mode: u32) -> io::Result<File> {
        Ok(self.open(permit.path(), flags | HARMLESS, mode)?.into())
    }

    /// The whole of a regular file. EFBIG past `limit`.
    pub fn content(&self, permit: &Readable, limit: u64) -> io::Result<Vec<u8>> {
        let file = self.open_to_read(permit, OFlag::empty())?;
        let mut content = Vec::new();
        match stat::fstat(&file)? {
            about if !about.is_file() => Err(Errno::EINVAL.into()),
            about if about.st_size as u64 > limit => Err(Errno::EFBIG.into()),
            _ => file.take(limit).read_to_end(&mut content).map(|_| content),
        }
    }

    pub fn names(&self, permit: &Readable) -> io::Result<Vec<OsString>> {
        self.read_folder(permit.path(), |entry| Ok(entry.file_name()))
    }

    /// All that is in a folder, for the gate to judge. None of it is for showing.
    pub fn survey(&self, folder: &HostPath) -> io::Result<Vec<(OsString, Kind)>> {
        self.read_folder(folder, |entry| {
            let kind = match entry.file_type()? {
                it if it.is_dir() => Kind::Dir,
                it if it.is_symlink() => Kind::Symlink,
                _ => Kind::File,
            };
            Ok((entry.file_name(), kind))
        })
    }

    fn read_folder<T>(
        &self,
        path: &Path,
        take: impl Fn(DirEntry) -> io::Result<T>,
    ) -> io::Result<Vec<T>> {
        let folder = self.open(path, OFlag::O_PATH | OFlag::O_DIRECTORY, 0)?;
        std::fs::read_dir(by_descriptor(&folder))?
            .map(|entry| take(entry?))
            .collect()
    }

    pub fn make(&self, permit: &Writable, new: New) -> io::Result<()> {
        let (folder, name) = self.split(permit)?;
        let permissions = Mode::from_bits_truncate;
        Ok(match new {
            New::Folder { mode } => stat::mkdirat(folder, name, permissions(mode)),
            New::Symlink { text } => unistd::symlinkat(text, folder, name),
            New::Special { mode } => {
                let format = SFlag::from_bits_truncate(mode & libc::S_IFMT);
                stat::mknodat(folder, name, format, permissions(mode), 0)
            }
        }?)
    }

    pub fn remove(&self, permit: &Writable, is_folder: bool) -> io::Result<()> {
        let (folder, name) = self.split(permit)?;
        let flag = if is_folder {
            UnlinkatFlags::RemoveDir
        } else {
            UnlinkatFlags::NoRemoveDir
        };
        Ok(unistd::unlinkat(folder, name, flag)?)
    }

    pub fn rename(&self, from: &Writable, to: &Writable, flags: RenameFlags) -> io::Result<()> {
        let ((old_folder, old), (new_folder, new)) = (self.split(from)?, self.split(to)?);
        Ok(fcntl::renameat2(old_folder, old, new_folder, new, flags)?)
    }

    pub fn link(&self, from: &Writable, to: &Writable) -> io::Result<()> {
        let ((old_folder, old), (new_folder, new)) = (self.split(from)?, self.split(to)?);
        Ok(unistd::linkat(
            old_folder,
            old,
            new_folder,
            new,
            AtFlags::empty(),
        )?)
    }

    /// Puts `content` in place at once, as an inode that nothing inside has open.
    pub fn install(
        &self,
        to: &Writable,
        content: &[u8],
        mode: u32,
        flags: RenameFlags,
    ) -> io::Result<()> {
        let (folder, name) = self.split(to)?;
        let draft = format!("{DRAFT_PREFIX}{}", std::process::id());
        let how = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
        let mut file = File::from(fcntl::openat(
            &folder,
            &*draft,
            how,
            Mode::from_bits_truncate(mode),
        )?);
        let installed = (io::Write::write_all(&mut file, content).and_then(|()| file.sync_data()))
            .and_then(|()| Ok(fcntl::renameat2(&folder, &*draft, &folder, name, flags)?));
        if installed.is_err() {
            unistd::unlinkat(&folder, &*draft, UnlinkatFlags::NoRemoveDir)?;
        }
        installed
    }

    fn split<'a>(&self, permit: &Writable<'a>) -> io::Result<(OwnedFd, &'a OsStr)> {
        let path = permit.path();
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::EBUSY)?;
        Ok((
            self.open(folder, OFlag::O_PATH | OFlag::O_DIRECTORY, 0)?,
            name,
        ))
    }

    fn open(&self, path: &Path, flags: OFlag, mode: u32) -> io::Result<OwnedFd> {
        if path.as_os_str().len() > LONGEST_PATH {
            return Err(Errno::ENAMETOOLONG.into());
        }
        open_beneath(&self.root, path, flags, mode)
    }
}

fn open_beneath(folder: &OwnedFd, path: &Path, flags: OFlag, mode: u32) -> io::Result<OwnedFd> {
    // A tree can be deeper than one call can name.
    let fits = |part: &&Path| part.as_os_str().len() < libc::PATH_MAX as usize;
    if !fits(&path)
        && let Some(start) = path.ancestors().find(fits)
        && let Ok(rest) = path.strip_prefix(start)
    {
        let start = open_beneath(folder, start, OFlag::O_PATH | OFlag::O_DIRECTORY, 0)?;
        return open_beneath(&start, rest, flags, mode);
    }
    let how = OpenHow::new()
        .flags(flags | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW)
        .mode(Mode::from_bits_truncate(mode))
        .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS);
    match fcntl::openat2(folder, path, how) {
        // The kernel took these names for folders. ESTALE makes it look them all up again.
        Err(Errno::ELOOP | Errno::ENOTDIR) => Err(Errno::ESTALE.into()),
        opened => Ok(opened?),
    }
}

/// Names that start so are checked content on its way into place, and do not exist inside.
pub const DRAFT_PREFIX: &str = ".aixgate-draft-";

pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
