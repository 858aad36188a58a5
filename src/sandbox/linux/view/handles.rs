//! The files that are open inside, by the numbers that the kernel knows them by.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::HashMap;
use nix::errno::Errno;
use parking_lot::Mutex;

use super::nodes::Id;
use crate::files::{Identity, OpenFile, Stat};

pub struct Handle {
    pub open: OpenFile,
    pub node: Id,
    pub writable: bool,
}

#[derive(Default)]
pub struct Handles {
    open: Mutex<HashMap<u64, Arc<Handle>>>,
    last: AtomicU64,
    /// The files of the handles whose names the host has taken away. They may have other names now,
    /// and so other nodes, which would not hear of a write through the handle.
    nameless: Mutex<HashMap<u64, Identity>>,
}

impl Handle {
    pub fn identity(&self) -> Identity {
        self.open.stat.identity()
    }
}

impl Handles {
    pub fn add(&self, handle: Arc<Handle>) -> u64 {
        let number = self.last.fetch_add(1, Ordering::Relaxed) + 1;
        self.open.lock().insert(number, handle);
        number
    }

    pub fn get(&self, number: u64) -> io::Result<Arc<Handle>> {
        (self.open.lock().get(&number).cloned()).ok_or(Errno::EBADF.into())
    }

    pub fn remove(&self, number: u64) -> Option<Arc<Handle>> {
        let handle = self.open.lock().remove(&number);
        self.nameless.lock().remove(&number);
        handle
    }

    pub fn is_open_without_name(&self, file: Identity) -> bool {
        self.nameless.lock().values().any(|other| *other == file)
    }

    /// Notes the handles whose nodes have `lost` their names, and gives the nodes of those that are new.
    pub fn find_nameless(&self, lost: impl Fn(Id) -> bool) -> Vec<Id> {
        let (open, mut nameless) = (self.open.lock(), self.nameless.lock());
        let new = open.iter().filter(|(number, handle)| {
            lost(handle.node) && nameless.insert(**number, handle.identity()).is_none()
        });
        new.map(|(_, handle)| handle.node).collect()
    }
}
