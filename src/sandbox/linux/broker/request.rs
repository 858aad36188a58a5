//! One call that waits for the broker: who made it, its arguments, and the ways to answer.

use std::ffi::c_int;
use std::io;
use std::ops::Deref;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use nix::errno::Errno;
use parking_lot::{RwLockReadGuard, RwLockWriteGuard};

use super::Broker;
use super::walk::Follow;
use crate::gate::Caller;
use crate::sandbox::linux::listener::Call;
use crate::sandbox::linux::process::Thread;

pub type Outcome = io::Result<Reply>;

pub enum Reply {
    Value(i64),
    /// The kernel makes the call. Only for one whose judged arguments are all in registers.
    Continue,
    /// The call returns a new descriptor for this file, which is closed on exec or not.
    Descriptor(OwnedFd, bool),
    /// It has been answered already.
    Sent,
    /// The rest may wait for another process, and so gets a thread of its own.
    Later(Box<dyn FnOnce(&Request) -> Outcome + Send>),
}

pub const DONE: Outcome = Ok(Reply::Value(0));

/// The thread inside that the broker is acting for.
pub struct Client<'a> {
    pub broker: &'a Arc<Broker>,
    pub thread: Thread,
    pub by: Arc<Caller>,
}

pub struct Request<'a> {
    pub client: Client<'a>,
    pub call: &'a Call,
}

/// How a call names a file.
#[derive(Clone)]
pub struct Name {
    /// The descriptor of the folder that a relative path starts in, or `AT_FDCWD`.
    pub at: c_int,
    /// Empty if `at` itself is meant.
    pub path: PathBuf,
    pub follow: Follow,
}

impl Name {
    /// Heeds `AT_SYMLINK_NOFOLLOW` among the flags.
    pub fn with(self, flags: c_int) -> Self {
        match flags & libc::AT_SYMLINK_NOFOLLOW {
            0 => self,
            _ => self.following(Follow::IfFolder),
        }
    }

    pub fn following(self, follow: Follow) -> Self {
        Self { follow, ..self }
    }

    pub fn is_descriptor(&self) -> bool {
        self.path.as_os_str().is_empty()
    }
}

impl<'a> Client<'a> {
    pub fn new(broker: &'a Arc<Broker>, thread: Thread) -> Self {
        let by = broker.callers.of(thread);
        Self { broker, thread, by }
    }

    /// Reads a path from the thread's memory, once. With `AT_EMPTY_PATH` it may be empty.
    pub fn name(&self, at: c_int, address: u64, flags: c_int) -> io::Result<Name> {
        let may_be_empty = flags & libc::AT_EMPTY_PATH != 0;
        let path = match address {
            0 if may_be_empty => Ok(Default::default()),
            _ => self.thread.read_string(address),
        };
        let path = match path {
            Ok(path) if path.is_empty() && !may_be_empty => Err(Errno::ENOENT),
            Ok(path) if path.len() >= libc::PATH_MAX as usize => Err(Errno::ENAMETOOLONG),
            Err(Errno::E2BIG) => Err(Errno::ENAMETOOLONG),
            path => path,
        }?;
        let (path, follow) = (path.into(), Follow::Always);
        Ok(Name { at, path, follow }.with(flags))
    }

    /// See [`crate::files::Files::keep_paths`].
    pub fn keep_paths(&self) -> io::Result<RwLockReadGuard<'a, ()>> {
        self.unless_ended(self.broker.files.keep_paths())
    }

    pub fn change_paths(&self) -> io::Result<RwLockWriteGuard<'a, ()>> {
        self.unless_ended(self.broker.files.change_paths())
    }

    fn unless_ended<T>(&self, guard: T) -> io::Result<T> {
        match self.broker.has_ended.load(Ordering::Relaxed) {
            true => Err(Errno::ESRCH.into()),
            false => Ok(guard),
        }
    }
}

impl Request<'_> {
    pub fn arg(&self, number: usize) -> u64 {
        self.call.data.args[number]
    }

    pub fn int(&self, number: usize) -> c_int {
        self.arg(number) as c_int
    }

    pub fn path(&self, number: usize) -> io::Result<Name> {
        self.of_caller(self.name(libc::AT_FDCWD, self.arg(number), 0))
    }

    pub fn at(&self, number: usize) -> io::Result<Name> {
        self.at_with(number, 0)
    }

    pub fn at_with(&self, number: usize, flags: c_int) -> io::Result<Name> {
        self.of_caller(self.name(self.int(number), self.arg(number + 1), flags))
    }

    /// For calls that take a null path for the descriptor itself.
    pub fn at_or_fd(&self, number: usize, flags: c_int) -> io::Result<Name> {
        match self.arg(number + 1) {
            0 => Ok(self.fd(number)),
            _ => self.at_with(number, flags),
        }
    }

    pub fn fd(&self, number: usize) -> Name {
        Name {
            // A call that takes a descriptor alone knows no `AT_FDCWD`.
            at: self.int(number).max(-1),
            path: PathBuf::new(),
            follow: Follow::Always,
        }
    }

    pub fn read(&self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let read = self.thread.read(address, &mut bytes);
        self.of_caller(read.map(|()| bytes).map_err(Into::into))
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> io::Result<()> {
        self.of_caller(Ok(()))?;
        Ok(self.thread.write(address, bytes)?)
    }

    /// The id of a thread that was killed can pass to a process outside, whose memory is not the
    /// command's to read or write.
    fn of_caller<T>(&self, read: io::Result<T>) -> io::Result<T> {
        match self.call.is_waiting() {
            true => read,
            false => Err(Errno::ESRCH.into()),
        }
    }
}

impl<'a> Deref for Request<'a> {
    type Target = Client<'a>;

    fn deref(&self) -> &Client<'a> {
        &self.client
    }
}
