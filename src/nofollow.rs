//! Reading files that an agent can replace at any moment.
//!
//! No symlink is followed anywhere in a path, a FIFO cannot make a reader wait, and every read has a
//! limit. Nothing is mapped into memory, because truncating a mapped file would kill the reader.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use nix::dir::Dir;
use nix::fcntl::{self, OFlag};

#[cfg(target_os = "linux")]
fn open_with(path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
    let how = fcntl::OpenHow::new()
        .flags(flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY)
        .resolve(fcntl::ResolveFlag::RESOLVE_NO_SYMLINKS);
    Ok(fcntl::openat2(fcntl::AT_FDCWD, path, how)?)
}

#[cfg(not(target_os = "linux"))]
fn open_with(path: &Path, flags: OFlag) -> io::Result<OwnedFd> {
    let flags = flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK | OFlag::O_NOCTTY;
    let flags = flags | OFlag::from_bits_retain(libc::O_NOFOLLOW_ANY);
    Ok(fcntl::open(path, flags, nix::sys::stat::Mode::empty())?)
}

/// Opens a regular file for reading.
pub fn open(path: &Path) -> io::Result<File> {
    let file = File::from(open_with(path, OFlag::O_RDONLY)?);
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

pub fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    open_with(path, OFlag::O_RDONLY | OFlag::O_DIRECTORY)
}

/// A regular file's content, if it has at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let file = open(path)?;
    let mut content = Vec::new();
    if file.metadata()?.len() > limit
        || file.take(limit + 1).read_to_end(&mut content)? as u64 > limit
    {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(content)
}

/// The sorted names in a folder, if it has at most `limit`.
pub fn list(folder: &Path, limit: usize) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::from_fd(open_folder(folder)?)? {
        match entry?.file_name().to_bytes() {
            b"." | b".." => {}
            _ if names.len() == limit => return Err(io::Error::other("it has too many entries")),
            name => names.push(OsStr::from_bytes(name).to_owned()),
        }
    }
    names.sort();
    Ok(names)
}

/// Takes a missing file for an empty one, and keeps every other error.
pub fn or_empty<T: Default>(result: io::Result<T>) -> io::Result<T> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(T::default()),
        result => result,
    }
}

/// Where `path` leads from `folder` if there is no symlink on the way.
pub fn join(folder: &Path, path: &Path) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = joined.pop(),
            Component::CurDir => {}
            part => joined.push(part),
        }
    }
    joined
}

/// A path as it is written, and then where the host's symlinks lead it. It need not exist.
pub fn spellings(folder: &Path, path: &Path) -> Vec<PathBuf> {
    let whole = folder.join(path);
    let resolved = whole.ancestors().find_map(|start| {
        let rest = whole.strip_prefix(start).ok()?;
        Some(join(&start.canonicalize().ok()?, rest))
    });
    let mut spellings = vec![join(folder, path)];
    spellings.extend(resolved);
    spellings.dedup();
    spellings
}
