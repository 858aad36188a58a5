//! Unix sockets.
//!
//! A server inside is really bound to a file that has no name, and the address that it asked for
//! leads there only through this table. So, as in the view, the host cannot reach it, and an address
//! that is not in the table is the host's.

use std::collections::{HashMap, VecDeque};
use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{UnixDatagram, UnixListener};
use std::path::Path;
use std::sync::{Arc, OnceLock};

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::{OFlag, openat};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, unlinkat};
use parking_lot::Mutex;

use super::{Socket, Sockets};
use crate::files::{Identity, Located, New, Stat, by_descriptor, draft_name};
use crate::gate::{Caller, Peer};
use crate::sandbox::linux::address::Address;
use crate::sandbox::linux::broker::Broker;
use crate::sandbox::linux::broker::request::{DONE, Name, Outcome, Reply, Request};
use crate::sandbox::linux::broker::require;
use crate::sandbox::linux::broker::walk::{Follow, Place};
use crate::sandbox::linux::sys;
use crate::sandbox::notes;

const FAMILY: [u8; 2] = (libc::AF_UNIX as u16).to_ne_bytes();

pub struct Servers {
    scratch: Located,
    /// The nameless file that each is bound to.
    files: Mutex<HashMap<Key, Arc<OwnedFd>>>,
    notes: OnceLock<OwnedFd>,
    /// Who has connected to the socket for notes, in the order of its queue.
    note_senders: Mutex<VecDeque<Arc<Caller>>>,
}

#[derive(PartialEq, Eq, Hash)]
enum Key {
    File(Identity),
    Abstract(Vec<u8>),
}

impl Servers {
    pub fn new(scratch: Located) -> Self {
        Self {
            scratch,
            files: Mutex::default(),
            notes: OnceLock::new(),
            note_senders: Mutex::default(),
        }
    }

    pub fn forget_closed(&self) {
        self.files.lock().retain(|_, file| is_bound(file));
    }

    fn get(&self, key: &Key) -> Option<Arc<OwnedFd>> {
        self.files.lock().get(key).cloned()
    }

    /// Gives the file that the socket is now bound to.
    fn bind_namelessly(&self, socket: &OwnedFd) -> io::Result<OwnedFd> {
        let (folder, name) = (&self.scratch.fd, draft_name());
        sys::bind(socket, &address_of(&by_descriptor(folder).join(&name)))?;
        let flags = OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
        let file = openat(folder, &*name, flags, Mode::empty());
        unlinkat(folder, &*name, UnlinkatFlags::NoRemoveDir)?;
        Ok(file?)
    }
}

impl Sockets {
    pub fn notes_file(&self) -> io::Result<Located> {
        Located::new(self.servers.notes.get().ok_or(Errno::ENOENT)?.try_clone()?)
    }
}

impl Broker {
    pub fn serve_notes(self: &Arc<Self>) -> io::Result<()> {
        let socket = sys::socket(libc::AF_UNIX, libc::SOCK_STREAM | libc::SOCK_CLOEXEC, 0)?;
        let servers = &self.sockets.servers;
        let _ = servers.notes.set(servers.bind_namelessly(&socket)?);
        sys::listen(&socket, libc::SOMAXCONN)?;
        let broker = self.clone();
        notes::serve(UnixListener::from(socket), self.gate.clone(), move |_| {
            let sender = broker.sockets.servers.note_senders.lock().pop_front();
            Ok(sender.ok_or(Errno::ESRCH)?)
        })
    }
}

impl Request<'_> {
    /// A pair of packet sockets keeps messages apart as well, and can send nowhere else.
    pub fn make_datagram_pair(&self, kind: c_int, results: u64) -> Outcome {
        let asked = SockFlag::from_bits_truncate(kind);
        let flags = asked | SockFlag::SOCK_CLOEXEC;
        let (one, other) = socketpair(AddressFamily::Unix, SockType::SeqPacket, None, flags)?;
        let give = |end| self.call.give(end, asked.contains(SockFlag::SOCK_CLOEXEC));
        let numbers = [give(&one)?, give(&other)?].map(i32::to_ne_bytes);
        self.write(results, numbers.as_flattened()).and(DONE)
    }

    pub(super) fn connect_unix(&self, socket: Arc<Socket>, address: &[u8]) -> Outcome {
        let (gate, servers) = (&self.broker.gate, &self.broker.sockets.servers);
        let server = match Address::parse(address) {
            Some(Address::Abstract(name)) => {
                let own = servers.get(&Key::Abstract(name.into()));
                let made_inside = own.is_some() || !host_has_abstract(name);
                gate.connect(&self.by, &Peer::Abstract { name, made_inside })?;
                own.ok_or(Errno::ECONNREFUSED)?
            }
            Some(Address::Path(path)) => {
                let _paths = self.keep_paths()?;
                match self.find(&name(path), Op::Connect)? {
                    Place::System(path, file) if path == *notes::USUAL_SOCKET => {
                        let mut senders = servers.note_senders.lock();
                        socket
                            .start_connecting(&address_of(&by_descriptor(&file.fd)))?
                            .0?;
                        senders.push_back(self.by.clone());
                        return self.connected(&socket, Ok(()));
                    }
                    Place::File(path, file) if file.stat.format() == libc::S_IFSOCK => {
                        let own = servers.get(&Key::File(file.stat.identity()));
                        let (path, made_inside) = (&path, own.is_some());
                        require(made_inside || is_bound(&file.fd), Errno::ECONNREFUSED)?;
                        gate.connect(&self.by, &Peer::Socket { path, made_inside })?;
                        own.unwrap_or(Arc::new(file.fd))
                    }
                    other => return other.file().and(Err(Errno::ECONNREFUSED.into())),
                }
            }
            Some(Address::Network(_)) | None => return Err(Errno::EINVAL.into()),
        };
        self.connect_to(socket, address_of(&by_descriptor(&server)), server)
    }

    pub(super) fn bind_unix(&self, socket: &Socket, address: &[u8]) -> io::Result<()> {
        let (broker, sockets) = (self.broker, &self.broker.sockets);
        let is_named = |it: &super::Known| it.name.is_some();
        require(
            !sockets
                .known
                .lock()
                .get(&socket.inode)
                .is_some_and(is_named),
            Errno::EINVAL,
        )?;
        // With no name, the kernel would choose an abstract one.
        let chosen = [&FAMILY, format!("\0{:05x}", socket.inode).as_bytes()].concat();
        let address = if address == FAMILY { &chosen } else { address };
        let (key, address) = match Address::parse(address) {
            Some(Address::Abstract(name)) => {
                let key = Key::Abstract(name.into());
                broker.release_closed(|_, it| it.name.as_deref() == Some(address));
                let is_taken = sockets.servers.get(&key).is_some_and(|it| is_bound(&it));
                require(!is_taken, Errno::EADDRINUSE)?;
                (key, address.into())
            }
            Some(Address::Path(path)) => {
                let new = New::Node(self.new_mode((libc::S_IFSOCK | 0o777) as c_int)?);
                let made = self
                    .make(name(path), new)
                    .map_err(|error| match error.kind() {
                        io::ErrorKind::AlreadyExists => Errno::EADDRINUSE.into(),
                        _ => error,
                    })?;
                (Key::File(made.identity()), address_of(path))
            }
            Some(Address::Network(_)) | None => return Err(Errno::EINVAL.into()),
        };
        let file = sockets.servers.bind_namelessly(&socket.fd)?;
        sockets.servers.files.lock().insert(key, Arc::new(file));
        sockets.known.lock().entry(socket.inode).or_default().name = Some(address);
        Ok(())
    }

    /// Servers pass this name on to their clients, so it must be the one that they asked for.
    pub fn socket_name(&self, fd: c_int, buffer: u64, length: u64) -> Outcome {
        let stat = self.stat_of(fd)?;
        let known = self.broker.sockets.known.lock();
        let name = known.get(&stat.st_ino).and_then(|it| it.name.clone());
        drop(known);
        let Some(name) = name.filter(|_| stat.format() == libc::S_IFSOCK) else {
            return Ok(Reply::Continue);
        };
        let room = u32::from_ne_bytes(self.read(length, 4)?.as_chunks().0[0]);
        self.write(buffer, &name[..name.len().min(room as usize)])?;
        self.write(length, &(name.len() as u32).to_ne_bytes())
            .and(DONE)
    }
}

fn name(path: &Path) -> Name {
    Name {
        at: libc::AT_FDCWD,
        path: path.into(),
        follow: Follow::Always,
    }
}

fn address_of(path: &Path) -> Vec<u8> {
    [&FAMILY, path.as_os_str().as_bytes(), b"\0"].concat()
}

/// Connecting a datagram socket sends nothing, and no server notices it. It fails with ECONNREFUSED
/// only if no socket is bound to the file.
fn is_bound(file: &impl AsFd) -> bool {
    let probe = UnixDatagram::unbound().and_then(|it| it.connect(by_descriptor(file)));
    !probe.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

/// This decides only what the refusal is called. If the table cannot be read, it is the host's.
fn host_has_abstract(name: &[u8]) -> bool {
    // The kernel's table shows each zero byte as `@`, the one that starts the name included.
    let shown = name.iter().map(|it| if *it == 0 { b'@' } else { *it });
    let ending: Vec<u8> = b" @".iter().copied().chain(shown).chain(*b"\n").collect();
    let table = std::fs::read("/proc/net/unix").ok();
    table.is_none_or(|table| memchr::memmem::find(&table, &ending).is_some())
}
