//! Finding and reading the host's files. Changing them is left to the journal.
//!
//! Content needs a permit from the gate. No symlink is ever followed: the kernel inside follows
//! them, and asks again for each name on the way.

mod deep;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::fs::{DirEntryExt, FileTypeExt};
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{self, AtFlags, OFlag, OpenHow, ResolveFlag};
use nix::sys::stat::{self, FileStat, Mode};

use self::deep::DeepFolders;
use super::Stat;

/// Should the name have become a FIFO or a terminal, opening it must do nothing.
pub const HARMLESS: OFlag = OFlag::O_NONBLOCK.union(OFlag::O_NOCTTY);
pub const AS_FOLDER: OFlag = OFlag::O_PATH.union(OFlag::O_DIRECTORY);
/// Each event holds its path, so this bounds what one request costs.
const LONGEST_PATH: usize = 32 * 1024;

pub struct Host {
    root: OwnedFd,
    pub deep_folders: DeepFolders,
}

/// A file that has been found. Its descriptor need not be open for reading or writing.
pub struct Located<Fd = OwnedFd> {
    pub fd: Fd,
    pub stat: FileStat,
}

/// What a listing says of one name.
pub struct Listed {
    pub name: OsString,
    pub inode: u64,
    /// The file type bits of its mode.
    pub format: u32,
}

impl Located {
    pub fn new(fd: OwnedFd) -> io::Result<Self> {
        let stat = stat::fstat(&fd)?;
        Ok(Self { fd, stat })
    }

    pub(super) fn stat_entry(&self, name: &OsStr) -> io::Result<FileStat> {
        Ok(stat::fstatat(&self.fd, name, AtFlags::AT_SYMLINK_NOFOLLOW)?)
    }

    pub fn link_text(&self) -> io::Result<OsString> {
        Ok(fcntl::readlinkat(&self.fd, "")?)
    }

    /// The whole of a regular file, or the text of a symlink. EFBIG past `limit`.
    pub(super) fn content(&self, limit: u64) -> io::Result<Vec<u8>> {
        match self.stat.format() {
            libc::S_IFLNK => Ok(self.link_text()?.into_encoded_bytes()),
            libc::S_IFREG if self.stat.st_size as u64 > limit => Err(Errno::EFBIG.into()),
            libc::S_IFREG => {
                let mut content = Vec::with_capacity(self.stat.st_size as usize);
                let file = File::open(by_descriptor(&self.fd))?;
                file.take(limit).read_to_end(&mut content).map(|_| content)
            }
            _ => Err(Errno::EINVAL.into()),
        }
    }

    /// All that is in a folder, hidden names too.
    pub(super) fn entries(&self) -> io::Result<Vec<Listed>> {
        let listed = |entry: io::Result<std::fs::DirEntry>| {
            let entry = entry?;
            let format = match entry.file_type() {
                Ok(it) if it.is_dir() => libc::S_IFDIR,
                Ok(it) if it.is_symlink() => libc::S_IFLNK,
                Ok(it) if it.is_fifo() => libc::S_IFIFO,
                Ok(it) if it.is_socket() => libc::S_IFSOCK,
                Ok(_) => libc::S_IFREG,
                Err(error) => return Err(error),
            };
            let (name, inode) = (entry.file_name(), entry.ino());
            Ok(Listed {
                name,
                inode,
                format,
            })
        };
        let entries = std::fs::read_dir(by_descriptor(&self.fd))?;
        // A volume that does not give types in its listings is asked for each, and may have lost the name by then.
        (entries.filter_map(|entry| if_present(listed(entry)).transpose())).collect()
    }
}

impl Host {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            root: fcntl::open("/", OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?,
            deep_folders: DeepFolders::default(),
        })
    }

    pub fn locate(&self, path: &Path) -> io::Result<Located> {
        Located::new(self.open(path, OFlag::O_PATH, 0)?)
    }

    /// What is at `path`, in one system call where that is short. A symlink on the way is followed,
    /// so the answer is only good for comparing with a file that is known already.
    pub fn glance(&self, path: &Path) -> Option<FileStat> {
        match deep::is_deep(path) {
            true => self.locate(path).ok().map(|found| found.stat),
            false => stat::lstat(path).ok(),
        }
    }

    pub fn open(&self, path: &Path, flags: OFlag, mode: u32) -> io::Result<OwnedFd> {
        if path.as_os_str().len() > LONGEST_PATH {
            return Err(Errno::ENAMETOOLONG.into());
        }
        match self.deep_folders.on_the_way(&self.root, path)? {
            Some((folder, rest)) => open_beneath(&folder, rest, flags, mode),
            None => open_beneath(&self.root, path, flags, mode),
        }
    }
}

fn open_beneath(folder: &OwnedFd, path: &Path, flags: OFlag, mode: u32) -> io::Result<OwnedFd> {
    let how = OpenHow::new()
        .flags(flags | OFlag::O_CLOEXEC | OFlag::O_NOFOLLOW)
        .mode(Mode::from_bits_truncate(mode))
        .resolve(ResolveFlag::RESOLVE_IN_ROOT | ResolveFlag::RESOLVE_NO_SYMLINKS);
    match fcntl::openat2(folder, path, how) {
        // The kernel inside took these names for folders. ESTALE makes it look them all up again.
        Err(Errno::ELOOP | Errno::ENOTDIR) => Err(Errno::ESTALE.into()),
        opened => Ok(opened?),
    }
}

/// A name for exactly the file that a descriptor of this process is open on.
pub fn by_descriptor(fd: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// Opens the very file that a descriptor of this process is open on.
pub fn open_again(file: &impl AsFd, flags: OFlag) -> io::Result<File> {
    let flags = flags | OFlag::O_CLOEXEC;
    Ok(fcntl::open(&by_descriptor(file), flags, Mode::empty())?.into())
}

pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}
