//! System V shared memory, semaphores and queues, as if the command had an IPC namespace.
//!
//! Each object is made as a private one of the supervisor's, and its key exists only here.

use std::collections::HashMap;
use std::ffi::{c_int, c_long};
use std::io;

use nix::errno::Errno;
use parking_lot::Mutex;

use super::request::{Client, Outcome, Reply, Request};
use super::traced::Redirect;
use crate::sandbox::linux::sys;
use crate::sandbox::linux::tracing::Syscall;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Facility {
    Memory,
    Semaphores,
    Messages,
}

/// The key of each object that was made inside, by its id.
#[derive(Default)]
pub struct Ipc(Mutex<HashMap<(Facility, c_int), c_int>>);

impl Facility {
    /// The calls that get and control an object.
    fn calls(self) -> (c_long, c_long) {
        match self {
            Self::Memory => (libc::SYS_shmget, libc::SYS_shmctl),
            Self::Semaphores => (libc::SYS_semget, libc::SYS_semctl),
            Self::Messages => (libc::SYS_msgget, libc::SYS_msgctl),
        }
    }

    /// The commands that take a place in the kernel's table, and not an id.
    fn takes_an_index(self, command: c_int) -> bool {
        match self {
            Self::Memory => matches!(command, 13 | 15),
            Self::Semaphores => matches!(command, 18 | 20),
            Self::Messages => matches!(command, 11 | 13),
        }
    }
}

impl Ipc {
    pub fn remove_all(&self) {
        for ((facility, id), _) in self.0.lock().drain() {
            let _ = sys::remove_ipc_object(facility.calls().1, id);
        }
    }
}

impl Request<'_> {
    pub fn get_ipc(&self, facility: Facility) -> Outcome {
        let (key, mut objects) = (self.int(0), self.broker.ipc.0.lock());
        let rest = [self.arg(1), self.arg(2)];
        let flags = rest[usize::from(facility != Facility::Messages)] as c_int;
        let is_meant = |it: &(&(Facility, c_int), &c_int)| it.0.0 == facility && *it.1 == key;
        let known = objects.iter().find(is_meant).map(|it| it.0.1);
        let id = match known.filter(|_| key != libc::IPC_PRIVATE) {
            Some(_) if flags & libc::IPC_CREAT != 0 && flags & libc::IPC_EXCL != 0 => {
                Err(Errno::EEXIST)
            }
            Some(id) => Ok(id),
            None if key != libc::IPC_PRIVATE && flags & libc::IPC_CREAT == 0 => Err(Errno::ENOENT),
            None => sys::make_ipc_object(facility.calls().0, rest),
        }?;
        objects.insert((facility, id), key);
        Ok(Reply::Value(id.into()))
    }
}

impl Client<'_> {
    /// `command` is the number of the argument that holds one, if the call has any.
    pub fn use_ipc(
        &self,
        facility: Facility,
        call: &Syscall,
        command: Option<usize>,
    ) -> io::Result<Option<Redirect>> {
        let mut objects = self.broker.ipc.0.lock();
        let object = (facility, call.args[0] as c_int);
        let key = objects.get_mut(&object).ok_or(Errno::EINVAL)?;
        match command.map(|number| call.args[number] as c_int) {
            Some(command) if facility.takes_an_index(command) => return Err(Errno::EINVAL.into()),
            // Memory can still be attached by its id until its last user has let it go.
            Some(libc::IPC_RMID) => *key = libc::IPC_PRIVATE,
            _ => {}
        }
        Ok(None)
    }
}
