//! Room for more open files than one process may have.
//!
//! Each process inside has the user's limit of descriptors to itself, but the supervisor needs a
//! descriptor for every file that any of them has open. The limit applies to a table of descriptors,
//! and a thread can have a table of its own. So once the supervisor's table is half full, further
//! files are parked with such threads, and fetched over a socket for each use.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::ops::Deref;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, mpsc};

use nix::errno::Errno;
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::socket::{
    AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, SockFlag, SockType, recvmsg,
    sendmsg, socketpair,
};
use parking_lot::Mutex;

use super::sys;

/// The standard streams, the holder's socket, and a margin.
const RESERVED: usize = 8;
const PARK: u8 = 0;
const FETCH: u8 = 1;
const CLOSE: u8 = 2;

pub struct Descriptors {
    limit: usize,
    /// Each file in the supervisor's own table has a clone, so the count of clones counts those.
    here: Arc<()>,
    holders: Mutex<Vec<Arc<Holder>>>,
    last_number: AtomicU64,
}

/// An open file, wherever its descriptor is.
pub enum Descriptor {
    Here { file: File, _counted: Arc<()> },
    Parked(Arc<Holder>, u64),
}

/// An open file that system calls can be made on.
pub enum InUse<'a> {
    Here(&'a File),
    Fetched(File),
}

/// The socket to a thread that holds files. The thread ends when this is dropped.
pub struct Holder(Mutex<OwnedFd>);

impl Descriptors {
    pub fn within_limit() -> io::Result<Self> {
        Ok(Self::new(getrlimit(Resource::RLIMIT_NOFILE)?.0 as usize))
    }

    fn new(limit: usize) -> Self {
        Self {
            limit,
            here: Arc::default(),
            holders: Mutex::default(),
            last_number: AtomicU64::default(),
        }
    }

    pub fn keep(&self, file: File) -> io::Result<Descriptor> {
        if Arc::strong_count(&self.here) <= self.limit / 2 {
            let _counted = self.here.clone();
            return Ok(Descriptor::Here { file, _counted });
        }
        let mut holders = self.holders.lock();
        let has_room = |it: &&Arc<Holder>| Arc::strong_count(it) + RESERVED <= self.limit;
        let holder = match holders.iter().find(has_room) {
            Some(holder) => holder.clone(),
            None => holders.push_mut(Arc::new(Holder::start()?)).clone(),
        };
        let number = self.last_number.fetch_add(1, Ordering::Relaxed);
        holder.ask(PARK, number, Some(&file.into()))?;
        Ok(Descriptor::Parked(holder, number))
    }
}

impl Descriptor {
    pub fn get(&self) -> io::Result<InUse<'_>> {
        match self {
            Self::Here { file, .. } => Ok(InUse::Here(file)),
            Self::Parked(holder, number) => {
                let fetched = holder.ask(FETCH, *number, None)?;
                Ok(InUse::Fetched(fetched.ok_or(Errno::ENFILE)?.into()))
            }
        }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Self::Parked(holder, number) = self {
            // If the holder has ended, the file is closed already.
            let _ = holder.ask(CLOSE, *number, None);
        }
    }
}

impl Deref for InUse<'_> {
    type Target = File;

    fn deref(&self) -> &File {
        match self {
            Self::Here(file) => file,
            Self::Fetched(file) => file,
        }
    }
}

impl Holder {
    fn start() -> io::Result<Self> {
        let (kind, flags) = (SockType::SeqPacket, SockFlag::SOCK_CLOEXEC);
        let (near, far) = socketpair(AddressFamily::Unix, kind, None, flags)?;
        let (number, (started, outcome)) = (far.as_raw_fd(), mpsc::channel());
        let thread = std::thread::Builder::new().name("descriptors".into());
        thread.spawn(move || {
            let socket = sys::own_descriptor_table(number);
            let _ = started.send(socket.as_ref().map(drop).map_err(|errno| *errno));
            socket.and_then(|socket| hold(&socket))
        })?;
        // `far` must stay open in this table until the thread has made its copy of the table.
        outcome.recv().map_err(io::Error::other)??;
        Ok(Self(Mutex::new(near)))
    }

    fn ask(&self, what: u8, number: u64, file: Option<&OwnedFd>) -> io::Result<Option<OwnedFd>> {
        let socket = self.0.lock();
        send(&socket, what, number, file)?;
        Ok(receive(&socket)?.2)
    }
}

fn hold(socket: &OwnedFd) -> nix::Result<()> {
    let mut files = HashMap::new();
    loop {
        let (what, number, file) = receive(socket)?;
        if what != FETCH {
            files.remove(&number);
            files.extend(file.map(|file| (number, file)));
        }
        let answer = files.get(&number).filter(|_| what == FETCH);
        send(socket, what, number, answer)?;
    }
}

fn send(socket: &OwnedFd, what: u8, number: u64, file: Option<&OwnedFd>) -> nix::Result<()> {
    let (what, number) = ([what], number.to_ne_bytes());
    let files = file.map(AsRawFd::as_raw_fd);
    let (body, rights) = (
        [IoSlice::new(&what), IoSlice::new(&number)],
        [ControlMessage::ScmRights(files.as_slice())],
    );
    let flags = MsgFlags::MSG_NOSIGNAL;
    sendmsg::<()>(socket.as_raw_fd(), &body, &rights, flags, None).map(drop)
}

fn receive(socket: &OwnedFd) -> nix::Result<(u8, u64, Option<OwnedFd>)> {
    let (mut what, mut number, mut extras) = ([0], [0; 8], nix::cmsg_space!(i32));
    let mut body = [IoSliceMut::new(&mut what), IoSliceMut::new(&mut number)];
    let flags = MsgFlags::MSG_CMSG_CLOEXEC;
    let packet = recvmsg::<()>(socket.as_raw_fd(), &mut body, Some(&mut extras), flags)?;
    if packet.bytes == 0 {
        return Err(Errno::EPIPE);
    }
    let file = packet.cmsgs()?.find_map(|extra| match extra {
        ControlMessageOwned::ScmRights(files) => files.first().copied().map(sys::adopt),
        _ => None,
    });
    Ok((what[0], u64::from_ne_bytes(number), file))
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Seek, Write};

    use super::*;

    #[test]
    fn files_past_the_limit_are_parked_and_stay_the_same_open_files() {
        let descriptors = Descriptors::new(20);
        let open = |number: usize| {
            let mut file = tempfile::tempfile().unwrap();
            write!(file, "{number}").unwrap();
            file.rewind().unwrap();
            descriptors.keep(file).unwrap()
        };
        let mut all: Vec<_> = (0..40).map(open).collect();
        assert_eq!(descriptors.holders.lock().len(), 3);
        for (number, descriptor) in all.iter().enumerate() {
            // The second read finds the position that the first one left.
            for expected in [number.to_string(), String::new()] {
                let mut text = String::new();
                let mut file: &File = &descriptor.get().unwrap();
                file.read_to_string(&mut text).unwrap();
                assert_eq!(text, expected);
            }
        }
        all.clear();
        all.extend((0..40).map(open));
        assert_eq!(descriptors.holders.lock().len(), 3);
    }
}
