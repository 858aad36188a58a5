//! Listing a folder for the caller.
//!
//! How far a listing has got is kept where the kernel keeps it, in the position of the caller's
//! descriptor, so `rewinddir` and `seekdir` need nothing. The supervisor cannot move that position,
//! so it puts a new descriptor, which stands further on, in the old one's place. A position is a hash
//! of the name, and holds whatever is added or removed meanwhile.

use std::collections::HashMap;
use std::ffi::{OsStr, c_int};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::Mode;
use nix::unistd::{Whence, lseek};
use parking_lot::Mutex;

use super::descriptors::if_open;
use super::request::{DONE, Outcome, Reply, Request};
use super::require;
use super::walk::{Follow, Place};
use crate::files::{Identity, Listed, Stat, if_present};
use crate::gate::{self, HostPath, Waiting};
use crate::policy::Kind;
use crate::sandbox::linux::process::OpenState;
use crate::sandbox::linux::sys;

/// Every file system lets a folder's position go this far.
const END: i64 = 0x7fff_fffe;
/// After the positions of `.` and `..`.
const FIRST: i64 = 3;
const MOST_UNFINISHED: usize = 256;

/// The entries of a folder, in the order of their positions.
type Snapshot = Arc<Vec<(i64, Listed)>>;

/// The listings that did not fit into one answer.
#[derive(Default)]
pub struct Listings(Mutex<HashMap<Identity, Snapshot>>);

impl Request<'_> {
    pub fn list(&self, fd: c_int, buffer: u64, room: c_int) -> Outcome {
        let state = if_open(self.thread.open_state(fd))?;
        if state.position >= END {
            return DONE;
        }
        let flags = OFlag::O_DIRECTORY | OFlag::O_CLOEXEC;
        let successor = nix::fcntl::open(&self.link_for(fd), flags, Mode::empty())?;
        let paths = self.keep_paths()?;
        let place = self.walk(&self.folder_of(fd)?, Follow::Never, Op::List.into())?;
        let folder = unless_hidden(place.file())?.stat.identity();
        let unfinished = &self.broker.listings.0;
        let known = unfinished
            .lock()
            .remove(&folder)
            .filter(|_| state.position != 0);
        let snapshot = known.map_or_else(|| self.snapshot(&place), Ok)?;
        drop(paths);

        let rest = &snapshot[snapshot.partition_point(|it| it.0 <= state.position)..];
        let (mut bytes, mut position) = (Vec::new(), END);
        // Names that share a position go into one answer, or the later ones would be skipped.
        for group in rest.chunk_by(|one, other| one.0 == other.0) {
            let before = bytes.len();
            group.iter().for_each(|it| encode(it, &mut bytes));
            if bytes.len() > room as u32 as usize {
                require(before > 0, Errno::EINVAL)?;
                bytes.truncate(before);
                position = group[0].0 - 1;
                let mut unfinished = unfinished.lock();
                if unfinished.len() == MOST_UNFINISHED {
                    unfinished.clear();
                }
                unfinished.insert(folder, snapshot.clone());
                break;
            }
        }
        self.write(buffer, &bytes)?;
        lseek(&successor, position, Whence::SeekSet)?;
        let OpenState {
            close_on_exec,
            lock,
            ..
        } = state;
        self.call
            .replace_descriptor(fd, &successor, close_on_exec)?;
        // A lock has gone with the old descriptor, unless that has a duplicate, which still holds it.
        let _ = lock.map(|kind| sys::flock(&successor, kind | libc::LOCK_NB));
        Ok(Reply::Value(bytes.len() as i64))
    }

    fn snapshot(&self, place: &Place) -> io::Result<Snapshot> {
        let entries = match place {
            Place::File(path, _) => self.visible_entries(path.clone())?,
            Place::System(path, _) => self.system_entries(path)?,
            Place::Missing(_) | Place::Nameless(_) => return Err(Errno::ENOENT.into()),
        };
        let inode = place.file()?.stat.st_ino;
        let dots = [(1, "."), (2, "..")].map(|(position, name)| {
            let (name, format) = (name.into(), libc::S_IFDIR);
            (
                position,
                Listed {
                    name,
                    inode,
                    format,
                },
            )
        });
        let positioned = entries.into_iter().map(|it| (position_of(&it.name), it));
        let mut all: Vec<_> = dots.into_iter().chain(positioned).collect();
        all.sort_unstable_by(|one, other| (one.0, &one.1.name).cmp(&(other.0, &other.1.name)));
        all.dedup_by(|one, other| one.1.name == other.1.name);
        Ok(Arc::new(all))
    }

    fn visible_entries(&self, mut folder: HostPath) -> io::Result<Vec<Listed>> {
        let broker = self.broker;
        broker.qualify(&mut folder)?;
        let mut entries = match broker.gate.read_directly(&folder) {
            Some(permit) => broker.files.names(&permit)?,
            None => {
                let request = gate::Request::new(&self.by, Op::List, &folder, Kind::Dir);
                let permit = unless_hidden(broker.gate.read(request.waiting(Waiting::Allowed)))?;
                broker.files.visible_names(&permit)?
            }
        };
        let shared_memory = &broker.devices.shared_memory;
        entries.retain(|it| {
            !shared_memory.is_child(&folder, &it.name)
                && !broker.catalog.withholds(&folder, &it.name)
        });
        Ok(entries)
    }
}

/// The C library takes ENOENT for the end of a listing.
fn unless_hidden<T>(found: io::Result<T>) -> io::Result<T> {
    if_present(found)?.ok_or(Errno::EACCES.into())
}

/// Numbers keep their order, as `ps` expects of `/proc`.
fn position_of(name: &OsStr) -> i64 {
    let number = name.to_str().and_then(|it| it.parse().ok());
    let hash = || BuildHasherDefault::<DefaultHasher>::new().hash_one(name);
    FIRST + (number.unwrap_or_else(hash) % (END - FIRST) as u64) as i64
}

/// Adds a `struct linux_dirent64`.
fn encode((position, entry): &(i64, Listed), bytes: &mut Vec<u8>) {
    const BEFORE_NAME: usize = 19;
    let (start, length) = (
        bytes.len(),
        (BEFORE_NAME + entry.name.len() + 1).next_multiple_of(8),
    );
    bytes.extend(entry.inode.to_ne_bytes());
    bytes.extend(position.to_ne_bytes());
    bytes.extend((length as u16).to_ne_bytes());
    bytes.push((entry.format >> 12) as u8);
    bytes.extend(entry.name.as_bytes());
    bytes.resize(start + length, 0);
}
