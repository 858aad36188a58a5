//! `/proc` and `/dev`: the host's, cut down to what the view's own would hold.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::DirBuilder;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::{FileStat, Mode, fstat, makedev};
use parking_lot::Mutex;

use super::descriptors::{Opened, reopen};
use super::request::Client;
use super::require;
use super::walk::{Goal, Place};
use crate::files::{Listed, Located, Stat};
use crate::gate::HostPath;
use crate::sandbox::Job;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::sys;
use crate::sandbox::notes::USUAL_SOCKET;

/// What is shown of the host's `/dev`.
#[rustfmt::skip]
const SHOWN: [&str; 13] = [
    "null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts", "pts/ptmx",
    "fd", "stdin", "stdout", "stderr",
];
pub const TTY: u64 = makedev(5, 0);
const PTMX: u64 = makedev(5, 2);

pub struct Devices {
    /// The folder that the command sees as `/dev/shm`. It is made when it is first wanted.
    pub shared_memory: HostPath,
    /// The terminal that the session was started on.
    pub terminal: Option<PathBuf>,
    granted: Vec<PathBuf>,
    /// The terminals that were made inside. Each is held, as its number can pass to one of the user's.
    ptys: Mutex<HashMap<PathBuf, OwnedFd>>,
}

impl Devices {
    pub fn new(job: &Job) -> Self {
        Self {
            granted: job.devices.clone(),
            shared_memory: job.scratch.child(".dev-shm".as_ref()),
            terminal: crate::system::terminal(),
            ptys: Mutex::default(),
        }
    }

    pub fn remove_shared_memory(&self) {
        let _ = std::fs::remove_dir_all(&*self.shared_memory);
    }

    pub fn is_own_terminal(&self, path: &Path) -> bool {
        self.ptys.lock().contains_key(path)
    }
}

impl Client<'_> {
    pub fn enter_system(&self, folder: &Path, name: &OsStr) -> io::Result<Place> {
        let path = folder.join(name);
        let Ok(device) = path.strip_prefix("/dev") else {
            return match process_of(&path) {
                Some(process) if folder == "/proc" && !self.sees(process) => {
                    Err(Errno::ENOENT.into())
                }
                _ => self.system_file(path),
            };
        };
        let (broker, devices) = (self.broker, &self.broker.devices);
        let leads_to_grant = devices.granted.iter().any(|it| it.starts_with(&path));
        if device == "" || leads_to_grant || SHOWN.iter().any(|it| device == *it) {
            self.system_file(path)
        } else if device == "shm" {
            let _ = DirBuilder::new()
                .mode(0o700)
                .create(&*devices.shared_memory);
            let folder = broker.files.locate(&devices.shared_memory)?;
            Ok(Place::File(devices.shared_memory.clone(), folder))
        } else if path == *USUAL_SOCKET {
            Ok(Place::System(path, broker.sockets.notes_file()?))
        } else if devices.terminal.as_ref() == Some(&path) {
            self.system_file(path)
        } else {
            let held = devices.ptys.lock().get(&path).map(OwnedFd::try_clone);
            let pty = Located::new(held.ok_or(Errno::ENOENT)??)?;
            require(pty.stat.st_nlink > 0, Errno::ENOENT)?;
            Ok(Place::System(path, pty))
        }
    }

    /// Each folder on `path` has been entered, so none is a link.
    pub fn system_file(&self, path: PathBuf) -> io::Result<Place> {
        let file = Located::new(locate(&path)?)?;
        Ok(Place::System(path, file))
    }

    /// The links of a process lead to open files, and only the kernel can follow them.
    pub fn follow_system_link(
        &self,
        path: &Path,
        link: &Located,
        goal: Goal,
    ) -> io::Result<Opened> {
        match process_of(path) {
            Some(_) => self.broker.behind(path, goal),
            None => self.system_link_text(path, link).map(Opened::Named),
        }
    }

    pub fn system_link_text(&self, path: &Path, link: &Located) -> io::Result<PathBuf> {
        let (process, thread) = (self.by.pid, self.thread.0);
        Ok(match process_of(path) {
            None if path == "/proc/self" => process.to_string().into(),
            None if path == "/proc/thread-self" => format!("{process}/task/{thread}").into(),
            Some(_) if let Some(name) = self.broker.name_of(path)? => name,
            _ => link.link_text()?.into(),
        })
    }

    pub fn open_system(&self, path: &Path, file: &Located, flags: OFlag) -> io::Result<OwnedFd> {
        if !may_open(
            path,
            &file.stat,
            flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC),
        ) {
            return Err(Errno::EACCES.into());
        }
        match file.stat.st_rdev {
            TTY => self.open_controlling_terminal(file, flags),
            PTMX => {
                // The kernel finds the terminals by this path.
                let flags = flags & OFlag::O_ACCMODE | flags & OFlag::O_NONBLOCK;
                let master = reopen(&file.fd, flags)?;
                let path = PathBuf::from(format!("/dev/pts/{}", sys::pty_number(&master)?));
                let slave = locate(&path)?;
                self.broker.devices.ptys.lock().insert(path, slave);
                Ok(master)
            }
            _ => reopen(&file.fd, flags),
        }
    }

    /// `/dev/tty` is the opener's terminal, and the caller may have another than the supervisor.
    fn open_controlling_terminal(&self, tty: &Located, flags: OFlag) -> io::Result<OwnedFd> {
        let wanted = self.thread.terminal().ok_or(Errno::ENXIO)?;
        if Thread(std::process::id()).terminal() == Some(wanted) {
            return reopen(&tty.fd, flags);
        }
        let ptys = self.broker.devices.ptys.lock();
        let is_wanted = |pty: &&OwnedFd| fstat(pty).is_ok_and(|it| it.st_rdev == wanted);
        reopen(ptys.values().find(is_wanted).ok_or(Errno::ENXIO)?, flags)
    }

    pub fn system_entries(&self, folder: &Path) -> io::Result<Vec<Listed>> {
        let mut names: Vec<OsString> = (folder.read_dir()?.flatten())
            .map(|entry| entry.file_name())
            .collect();
        names.extend(
            Path::new(USUAL_SOCKET)
                .strip_prefix(folder)
                .ok()
                .map(Into::into),
        );
        let listed = |name: OsString| {
            let stat = match folder.join(&name) {
                // Only listing it is no reason to make it.
                path if path == *"/dev/shm" => nix::sys::stat::stat("/dev").ok()?,
                _ => self.enter_system(folder, &name).ok()?.file().ok()?.stat,
            };
            let (inode, format) = (stat.st_ino, stat.format());
            Some(Listed {
                name,
                inode,
                format,
            })
        };
        Ok(names.into_iter().filter_map(listed).collect())
    }
}

/// Root needs no capability to write to `/proc/sys` and its like, or to read the kernel's secrets.
pub fn may_open(path: &Path, file: &FileStat, to_write: bool) -> bool {
    let is_of_kernel = path.starts_with("/proc") && process_of(path).is_none();
    !is_of_kernel || !to_write && file.st_mode & libc::S_IROTH != 0
}

/// The process whose folder in /proc this is, or lies in.
fn process_of(path: &Path) -> Option<Thread> {
    let name = path.strip_prefix("/proc").ok()?.iter().next()?;
    name.to_str()?.parse().ok().map(Thread)
}

fn locate(path: &Path) -> nix::Result<OwnedFd> {
    let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    nix::fcntl::open(path, flags, Mode::empty())
}
