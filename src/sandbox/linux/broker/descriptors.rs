//! What the descriptors of a process inside stand for.
//!
//! The broker keeps no table of them. `/proc/PID/fd` gives each one's path, which is then judged
//! like any other, so a thread that swaps a descriptor in mid-call only names another file.

use std::ffi::{OsStr, c_int};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{FileStat, Mode, fstat, lstat, stat};
use parking_lot::Mutex;

use super::Broker;
use super::request::Client;
use super::walk::Goal;
use crate::files::{Identity, Located, Stat, by_descriptor, host_tmp, open_again};

/// What the kernel adds to the path of a file that has lost its name.
pub const DELETED: &str = " (deleted)";
const STAND_IN: &str = "aixgate:";

pub enum Opened {
    /// As the sandbox sees it.
    Named(PathBuf),
    Nameless(Located),
}

/// Files in memory that are handed in where the real one must not be: for a stub, a checked file,
/// or `O_PATH`, which the kernel cannot hand in. The name of each has the number of its path.
/// The command can forge one, and so name a path that it could have named anyway.
#[derive(Default)]
pub struct StandIns(Mutex<(Vec<PathBuf>, HashMap<PathBuf, usize>)>);

/// The standard streams that the command was given, with the access mode of each.
pub struct Streams(Vec<(Identity, OFlag)>);

impl StandIns {
    fn number_of(&self, path: &Path) -> usize {
        let (paths, numbers) = &mut *self.0.lock();
        *numbers.entry(path.into()).or_insert_with(|| {
            paths.push(path.into());
            paths.len() - 1
        })
    }

    /// `text` is what a link in `/proc/PID/fd` reads as.
    fn path(&self, text: &Path) -> Option<PathBuf> {
        let name = text.to_str()?.strip_prefix("/memfd:")?;
        let number = name.strip_prefix(STAND_IN)?.strip_suffix(DELETED)?;
        self.0.lock().0.get(number.parse::<usize>().ok()?).cloned()
    }
}

impl Streams {
    pub fn of_this_process() -> Self {
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let describe = |stream| {
            let flags = OFlag::from_bits_retain(fcntl(stream, FcntlArg::F_GETFL).ok()?);
            Some((fstat(stream).ok()?.identity(), flags & OFlag::O_ACCMODE))
        };
        let streams = [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()];
        Self(streams.into_iter().filter_map(describe).collect())
    }

    fn modes(&self, file: &FileStat) -> impl Iterator<Item = OFlag> {
        let same = self.0.iter().filter(|it| it.0 == file.identity());
        same.map(|it| it.1)
    }

    /// Whether a file that no path leads to may be opened again so. Under a name that it has
    /// elsewhere, it may be protected.
    pub fn may_reopen(&self, file: &FileStat, flags: OFlag) -> bool {
        let wanted = match flags & OFlag::O_ACCMODE {
            OFlag::O_RDONLY if flags.contains(OFlag::O_TRUNC) => OFlag::O_RDWR,
            mode => mode,
        };
        match self.modes(file).next() {
            _ if !file.is_file() => true,
            Some(_) => self
                .modes(file)
                .any(|it| it == wanted || it == OFlag::O_RDWR),
            None => file.st_nlink == 0 || wanted == OFlag::O_RDONLY,
        }
    }
}

impl Broker {
    /// A host's path as the sandbox spells it.
    pub fn inside_path(&self, path: PathBuf) -> PathBuf {
        let path = self.files.path_of_copy(&path).unwrap_or(path);
        let moved = |from: &Path, to: &Path| {
            let below = path.strip_prefix(from).ok()?;
            Some(to.components().chain(below.components()).collect())
        };
        moved(&self.devices.shared_memory, "/dev/shm".as_ref())
            .or_else(|| moved(&self.scratch, &host_tmp()))
            .unwrap_or(path)
    }

    /// The path that a link in /proc leads to, if it leads to one.
    pub(super) fn name_of(&self, link: &Path) -> io::Result<Option<PathBuf>> {
        let text = fs::read_link(link)?;
        if !text.as_os_str().as_bytes().ends_with(DELETED.as_bytes()) {
            return Ok(text.is_absolute().then(|| self.inside_path(text)));
        } else if let Some(path) = self.stand_ins.path(&text) {
            return Ok(Some(path));
        }
        // A file can really have such a name.
        let identity = stat(link)?.identity();
        let is_named_so = lstat(&text).is_ok_and(|it| it.identity() == identity);
        Ok(is_named_so.then(|| self.inside_path(text)))
    }

    /// What a link in /proc leads to.
    pub(super) fn behind(&self, link: &Path, goal: Goal) -> io::Result<Opened> {
        // Held from here on, so that what is found nameless is what gets used.
        let file = nix::fcntl::open(link, OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())?;
        let file = Located::new(file)?;
        if goal.takes_streams && self.streams.modes(&file.stat).next().is_some() {
            return Ok(Opened::Nameless(file));
        }
        let name = self.name_of(&by_descriptor(&file.fd))?;
        Ok(name.map_or(Opened::Nameless(file), Opened::Named))
    }

    /// A new stand-in for the host's `path`, open for reading and writing.
    pub(super) fn stand_in(&self, path: &Path, content: &[u8]) -> io::Result<File> {
        let number = self.stand_ins.number_of(&self.inside_path(path.into()));
        let name = format!("{STAND_IN}{number}");
        let mut file = File::from(memfd_create(OsStr::new(&name), MFdFlags::MFD_CLOEXEC)?);
        file.write_all(content).map(|()| file)
    }
}

impl Client<'_> {
    /// The link in /proc for a descriptor, or for `AT_FDCWD`.
    pub fn link_for(&self, fd: c_int) -> PathBuf {
        match fd {
            libc::AT_FDCWD => self.thread.proc("cwd"),
            _ => self.thread.proc(&format!("fd/{fd}")),
        }
    }

    pub fn opened(&self, fd: c_int, goal: Goal) -> io::Result<Opened> {
        if_open(self.broker.behind(&self.link_for(fd), goal))
    }

    /// The attributes of the very file that a descriptor is open on.
    pub fn stat_of(&self, fd: c_int) -> io::Result<FileStat> {
        if_open(stat(&self.link_for(fd)).map_err(Into::into))
    }

    /// The path of the folder that a relative path starts in.
    pub fn folder_of(&self, fd: c_int) -> io::Result<PathBuf> {
        match if_open(self.broker.name_of(&self.link_for(fd)))? {
            Some(path) => Ok(path),
            None if self.stat_of(fd)?.is_dir() => Err(Errno::ENOENT.into()),
            None => Err(Errno::ENOTDIR.into()),
        }
    }
}

/// [`open_again`] for the flags of a command's `open`, some of which are about the name.
pub fn reopen(file: &impl AsFd, flags: OFlag) -> io::Result<OwnedFd> {
    let of_the_name = OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_NOFOLLOW;
    Ok(open_again(file, flags & !of_the_name | OFlag::O_NOCTTY)?.into())
}

/// /proc has no entry for a descriptor that is not open.
pub fn if_open<T>(found: io::Result<T>) -> io::Result<T> {
    found.map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Errno::EBADF.into(),
        _ => error,
    })
}
