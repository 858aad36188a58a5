//! SQLite databases, which only one side of the boundary may use at a time.
//!
//! The view's page cache is not the host's, and SQLite shares memory through a mapped file. Used
//! from both sides at once it loses rows, however faithfully its locks are passed on. So while
//! anything inside holds one of its locks, the sandbox holds them all on the host.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::io;

use nix::sys::memfd::{MFdFlags, memfd_create};

use super::table::{self, Lock, Range};
use crate::files::by_descriptor;
use crate::sandbox::linux::view::View;
use crate::sandbox::linux::view::nodes::Id;

const LOCK_BYTES: Range = Range {
    first: 0x4000_0000,
    last: 0x4000_01ff,
};
const COMPANIONS: [&str; 4] = ["", "-wal", "-shm", "-journal"];

pub fn covers(range: Range) -> bool {
    LOCK_BYTES.first <= range.first && range.last <= LOCK_BYTES.last
}

pub struct Database {
    _held_on_host: File,
    /// A file of no other use, on which the owners inside take their locks against each other.
    arena: File,
    owners: HashMap<u64, File>,
}

impl Database {
    /// EAGAIN while the host, or another session, is using it.
    pub fn take_from_host(file: File) -> io::Result<Self> {
        match table::set(&file, libc::F_WRLCK, LOCK_BYTES) {
            // The user cannot write it, so keeping writers out is all that is needed.
            Err(error) if error.raw_os_error() == Some(libc::EBADF) => {
                table::set(&file, libc::F_RDLCK, LOCK_BYTES)
            }
            taken => taken,
        }?;
        let arena = memfd_create("locks", MFdFlags::MFD_CLOEXEC)?.into();
        Ok(Self {
            _held_on_host: file,
            arena,
            owners: HashMap::new(),
        })
    }

    pub fn set(&mut self, lock: Lock) -> io::Result<()> {
        let file = match self.owners.entry(lock.owner) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(
                File::options()
                    .read(true)
                    .write(true)
                    .open(by_descriptor(&self.arena))?,
            ),
        };
        table::set(file, lock.kind, lock.range)
    }

    pub fn test(&self, lock: Lock) -> io::Result<Option<Lock>> {
        table::test(self.owners.get(&lock.owner).unwrap_or(&self.arena), lock)
    }

    pub fn drop_owner(&mut self, owner: u64) {
        self.owners.remove(&owner);
    }

    pub fn is_idle(&self) -> bool {
        let all = Lock {
            owner: 0,
            pid: 0,
            kind: libc::F_WRLCK,
            range: LOCK_BYTES,
        };
        matches!(table::test(&self.arena, all), Ok(None))
    }
}

impl View {
    /// Drops all that the kernel has cached of a database and of the files beside it.
    pub(super) fn refresh_database(&self, id: Id) {
        let place = self
            .nodes
            .lock()
            .get(id)
            .map(|node| (node.parent, node.name.to_os_string()));
        let Ok((folder, database)) = place else {
            return;
        };
        self.drop_content(id);
        for ending in COMPANIONS {
            let mut name = database.clone();
            name.push(ending);
            self.reconcile(folder, &name, true);
        }
    }
}
