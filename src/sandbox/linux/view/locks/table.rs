//! Byte-range locks, as open file description locks on the host.

use std::collections::HashMap;
use std::fs::File;
use std::io;
use std::sync::Arc;

use nix::fcntl::{FcntlArg, fcntl};

use super::sqlite::{self, Database};
use crate::files::Identity;
use crate::files::by_descriptor;
use crate::sandbox::linux::view::handles::Handle;

#[derive(Clone, Copy)]
pub struct Lock {
    pub owner: u64,
    pub pid: u32,
    /// `F_RDLCK`, `F_WRLCK` or `F_UNLCK`.
    pub kind: i32,
    pub range: Range,
}

/// Both ends are included. `i64::MAX` is the end of any file.
#[derive(Clone, Copy)]
pub struct Range {
    pub first: i64,
    pub last: i64,
}

#[derive(Default)]
pub struct Table(HashMap<Identity, Locked>);

#[derive(Default)]
struct Locked {
    owners: HashMap<u64, Owner>,
    database: Option<Database>,
}

struct Owner {
    pid: u32,
    file: File,
    taken_through: Arc<Handle>,
}

impl Table {
    /// `refresh` is called when the sandbox gains a database that the host may have changed.
    pub fn set(
        &mut self,
        handle: &Arc<Handle>,
        lock: Lock,
        refresh: impl FnOnce(),
    ) -> io::Result<()> {
        let locked = self.0.entry(handle.identity()).or_default();
        let owner = match locked.owners.entry(lock.owner) {
            std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
            std::collections::hash_map::Entry::Vacant(new) => new.insert(Owner {
                pid: lock.pid,
                file: reopen(handle)?,
                taken_through: handle.clone(),
            }),
        };
        if lock.kind != libc::F_UNLCK {
            owner.taken_through = handle.clone();
        }
        let outcome = if lock.kind == libc::F_UNLCK {
            let inside = locked
                .database
                .as_mut()
                .map_or(Ok(()), |database| database.set(lock));
            inside.and(set(&owner.file, lock.kind, lock.range))
        } else if !sqlite::covers(lock.range) {
            set(&owner.file, lock.kind, lock.range)
        } else if let Some(database) = &mut locked.database {
            database.set(lock)
        } else {
            let database = locked
                .database
                .insert(Database::take_from_host(reopen(handle)?)?);
            refresh();
            database.set(lock)
        };
        locked.database.take_if(|database| database.is_idle());
        outcome
    }

    pub fn test(&self, handle: &Handle, lock: Lock) -> io::Result<Option<Lock>> {
        let locked = self.0.get(&handle.identity());
        let found = match locked
            .and_then(|it| it.database.as_ref())
            .filter(|_| sqlite::covers(lock.range))
        {
            Some(database) => database.test(lock)?,
            None => {
                let owner = locked.and_then(|locked| locked.owners.get(&lock.owner));
                match owner {
                    Some(owner) => test(&owner.file, lock)?,
                    None => test(&*handle.open.file()?, lock)?,
                }
            }
        };
        // The host names no process for a lock of this kind, but with one other owner it is clear.
        let others = locked
            .iter()
            .flat_map(|it| &it.owners)
            .filter(|(id, _)| **id != lock.owner);
        Ok(match (found, &others.collect::<Vec<_>>()[..]) {
            (Some(found @ Lock { pid: u32::MAX, .. }), [(_, only)]) => Some(Lock {
                pid: only.pid,
                ..found
            }),
            (found, _) => found.map(|found| Lock { pid: 0, ..found }),
        })
    }

    pub fn drop_owners(&mut self, handle: &Handle, goes: impl Fn(u64, &Handle) -> bool) {
        let Some(locked) = self.0.get_mut(&handle.identity()) else {
            return;
        };
        for (id, _) in locked
            .owners
            .extract_if(|id, owner| goes(*id, &owner.taken_through))
        {
            locked
                .database
                .iter_mut()
                .for_each(|database| database.drop_owner(id));
        }
        locked.database.take_if(|database| database.is_idle());
        if locked.owners.is_empty() {
            self.0.remove(&handle.identity());
        }
    }
}

/// A new open file description, for both kinds of lock where the host allows. Nothing is read or
/// written through it, and the kernel has checked the caller's own descriptor.
fn reopen(handle: &Handle) -> io::Result<File> {
    let file = handle.open.file()?;
    let open = |read, write| {
        File::options()
            .read(read)
            .write(write)
            .open(by_descriptor(&*file))
    };
    open(true, true).or_else(|_| open(!handle.writable, handle.writable))
}

pub fn set(file: &File, kind: i32, range: Range) -> io::Result<()> {
    Ok(fcntl(file, FcntlArg::F_OFD_SETLK(&request(kind, range))).map(drop)?)
}

pub fn test(file: &File, lock: Lock) -> io::Result<Option<Lock>> {
    let mut found = request(lock.kind, lock.range);
    fcntl(file, FcntlArg::F_OFD_GETLK(&mut found))?;
    let last = if found.l_len == 0 {
        i64::MAX
    } else {
        found.l_start + (found.l_len - 1)
    };
    let (kind, range) = (
        found.l_type.into(),
        Range {
            first: found.l_start,
            last,
        },
    );
    Ok((kind != libc::F_UNLCK).then_some(Lock {
        owner: 0,
        pid: found.l_pid as u32,
        kind,
        range,
    }))
}

fn request(kind: i32, Range { first, last }: Range) -> libc::flock {
    libc::flock {
        l_type: kind as i16,
        l_whence: libc::SEEK_SET as i16,
        l_start: first,
        l_len: if last == i64::MAX {
            0
        } else {
            last - first + 1
        },
        l_pid: 0,
    }
}
