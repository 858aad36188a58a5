//! Sockets.
//!
//! An address lies in memory, where another thread can change it, so the supervisor has to be the one
//! that connects and binds. Docker forbids taking a descriptor from another process. So the supervisor
//! makes each socket, and keeps a copy until it is connected or listens, or the command has closed it.

mod network;
mod unix;

use std::collections::{HashMap, HashSet};
use std::ffi::c_int;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use libc::{AF_INET, AF_INET6, AF_NETLINK, AF_UNIX, SOCK_DGRAM, SOCK_SEQPACKET, SOCK_STREAM};
use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::PollFlags;
use nix::sys::socket::{getsockopt, sockopt};
use nix::sys::stat::fstat;
use parking_lot::Mutex;

pub use self::network::Network;
use self::network::Origins;
use self::unix::Servers;
use super::Broker;
use super::pipes::is_ready;
use super::request::{DONE, Outcome, Reply, Request};
use super::require;
use crate::files::{Located, Stat};
use crate::sandbox::linux::{spawn, sys};

const SWEEP_INTERVAL: Duration = Duration::from_secs(1);

pub struct Sockets {
    /// By inode.
    known: Mutex<HashMap<u64, Known>>,
    servers: Servers,
    origins: Origins,
}

#[derive(Default)]
struct Known {
    copy: Option<Arc<Socket>>,
    /// The address that the command bound a unix socket to.
    name: Option<Vec<u8>>,
    /// The last sweep did not find it.
    was_missed: bool,
}

struct Socket {
    fd: OwnedFd,
    inode: u64,
    family: c_int,
    /// It can be connected again and again.
    is_datagram: bool,
}

impl Sockets {
    /// `scratch` is the session's own folder.
    pub fn new(scratch: Located) -> Self {
        Self {
            known: Mutex::default(),
            servers: Servers::new(scratch),
            origins: Origins::default(),
        }
    }
}

impl Request<'_> {
    pub fn make_socket(&self, family: c_int, kind: c_int, protocol: c_int) -> Outcome {
        let (broker, plain_kind) = (self.broker, kind & 0xf);
        let is_filtered = broker.gate.filters_network();
        let refuse = |name, is_probe, errno: Errno| {
            (broker.gate.refuse_syscall(&self.by, name, is_probe)).and(Err(errno.into()))
        };
        match (family, plain_kind, protocol) {
            (AF_UNIX, SOCK_STREAM | SOCK_SEQPACKET, _)
            | (AF_INET | AF_INET6, SOCK_STREAM, 0 | libc::IPPROTO_TCP)
            | (AF_NETLINK, _, libc::NETLINK_ROUTE) => {}
            (AF_INET | AF_INET6, SOCK_STREAM | SOCK_DGRAM, _) if !is_filtered => {}
            // `sendmsg` takes a datagram's address from memory, so it could go anywhere.
            (AF_UNIX, ..) => return refuse("unix-datagram", true, Errno::EACCES),
            (AF_INET | AF_INET6, SOCK_DGRAM, _) => {
                return refuse("datagram", true, Errno::ENETUNREACH);
            }
            (libc::AF_VSOCK, ..) => return refuse("AF_VSOCK", false, Errno::EPERM),
            (AF_INET | AF_INET6 | AF_NETLINK, ..) => return Err(Errno::EPROTONOSUPPORT.into()),
            _ => return Err(Errno::EAFNOSUPPORT.into()),
        }
        let fd = sys::socket(family, kind | libc::SOCK_CLOEXEC, protocol)?;
        if is_filtered && matches!(family, AF_INET | AF_INET6) {
            network::keep_to_loopback(&fd)?;
        }
        let handed = fd.try_clone()?;
        let socket = Socket {
            inode: fstat(&fd)?.st_ino,
            fd,
            family,
            is_datagram: plain_kind != SOCK_STREAM && family != AF_UNIX,
        };
        let (inode, copy) = (socket.inode, Some(Arc::new(socket)));
        (broker.sockets.known.lock()).insert(
            inode,
            Known {
                copy,
                ..Known::default()
            },
        );
        Ok(Reply::Descriptor(handed, kind & libc::SOCK_CLOEXEC != 0))
    }

    pub fn address(&self, number: usize) -> io::Result<Vec<u8>> {
        let length = self.int(number + 1) as u32 as usize;
        require(length <= size_of::<libc::sockaddr_storage>(), Errno::EINVAL)?;
        self.read(self.arg(number), length)
    }

    pub fn connect(&self, fd: c_int, address: &[u8]) -> Outcome {
        match self.socket(fd)? {
            Ok(socket) if socket.family == AF_UNIX => self.connect_unix(socket, address),
            Ok(socket) if socket.family == AF_NETLINK => {
                self.connect_to(socket, address.into(), ())
            }
            Ok(socket) => self.connect_network(socket, address),
            Err(inode) => Err(network::why_not_again(inode).into()),
        }
    }

    pub fn bind(&self, fd: c_int, address: &[u8]) -> Outcome {
        let socket = self.socket(fd)?.map_err(|_| Errno::EINVAL)?;
        match socket.family {
            AF_UNIX => self.bind_unix(&socket, address)?,
            _ => self.bind_network(&socket, address)?,
        }
        DONE
    }

    pub fn listen(&self, fd: c_int, backlog: c_int) -> Outcome {
        // Without a copy it listens already, or is connected, and the kernel has the answer.
        let Ok(socket) = self.socket(fd)? else {
            return Ok(Reply::Continue);
        };
        sys::listen(&socket.fd, backlog)?;
        let mut known = self.broker.sockets.known.lock();
        known.entry(socket.inode).or_default().copy = None;
        DONE
    }

    /// The supervisor's copy of one of the caller's sockets or, if it has none, the socket's inode.
    fn socket(&self, fd: c_int) -> io::Result<Result<Arc<Socket>, u64>> {
        let stat = self.stat_of(fd)?;
        require(stat.format() == libc::S_IFSOCK, Errno::ENOTSOCK)?;
        let known = self.broker.sockets.known.lock();
        let copy = known.get(&stat.st_ino).and_then(|it| it.copy.clone());
        Ok(copy.ok_or(stat.st_ino))
    }

    /// Connects to an address that has been judged. `held` is what keeps that address valid.
    fn connect_to(
        &self,
        socket: Arc<Socket>,
        address: Vec<u8>,
        held: impl Send + 'static,
    ) -> Outcome {
        let (outcome, blocks) = socket.start_connecting(&address)?;
        match outcome {
            Err(Errno::EINPROGRESS | Errno::EALREADY | Errno::EAGAIN) if blocks => {}
            outcome => return self.connected(&socket, outcome),
        }
        Ok(Reply::Later(Box::new(move |request| {
            let _held = held;
            let outcome = request.wait_until(|pause| socket.go_on_connecting(&address, pause))?;
            request.connected(&socket, outcome)
        })))
    }

    fn connected(&self, socket: &Socket, outcome: nix::Result<()>) -> Outcome {
        if !socket.is_datagram && matches!(outcome, Ok(()) | Err(Errno::EINPROGRESS)) {
            // The peer must see the end when the command closes it.
            self.broker.sockets.known.lock().remove(&socket.inode);
        }
        outcome.map_err(Into::into).and(DONE)
    }
}

impl Socket {
    /// Never waits. Also says whether the command's own call would have.
    fn start_connecting(&self, address: &[u8]) -> nix::Result<(nix::Result<()>, bool)> {
        let flags = OFlag::from_bits_retain(fcntl(&self.fd, FcntlArg::F_GETFL)?);
        if flags.contains(OFlag::O_NONBLOCK) {
            return Ok((sys::connect(&self.fd, address), false));
        }
        fcntl(&self.fd, FcntlArg::F_SETFL(flags | OFlag::O_NONBLOCK))?;
        let outcome = sys::connect(&self.fd, address);
        fcntl(&self.fd, FcntlArg::F_SETFL(flags))?;
        Ok((outcome, true))
    }

    /// `None` if it is not settled after `pause`.
    fn go_on_connecting(
        &self,
        address: &[u8],
        pause: Duration,
    ) -> io::Result<Option<nix::Result<()>>> {
        if self.family == AF_UNIX {
            // The server's queue was full.
            std::thread::sleep(pause);
        } else if !is_ready(&self.fd, PollFlags::POLLOUT, pause)? {
            return Ok(None);
        } else if let errno @ 1.. = getsockopt(&self.fd, sockopt::SocketError)? {
            // This leaves the socket ready for another attempt.
            let _ = sys::connect(&self.fd, &[0; 2]);
            return Ok(Some(Err(Errno::from_raw(errno))));
        }
        Ok(match self.start_connecting(address)?.0 {
            Err(Errno::EALREADY | Errno::EAGAIN) => None,
            Err(Errno::EISCONN) => Some(Ok(())),
            outcome => Some(outcome),
        })
    }
}

impl Broker {
    /// Lets go of the sockets that the command has closed. A descriptor can escape one search by
    /// moving during it, so that takes two.
    pub(super) fn sweep_sockets(self: &Arc<Self>) -> io::Result<()> {
        let broker = self.clone();
        spawn("sockets", move || {
            let sockets = &broker.sockets;
            loop {
                std::thread::sleep(SWEEP_INTERVAL);
                let is_worth_it = |all: &HashMap<u64, Known>| {
                    all.len() > 256 || all.values().any(|it| it.copy.is_some())
                };
                if is_worth_it(&sockets.known.lock()) {
                    let held = broker.sockets_held_inside();
                    sockets.known.lock().retain(|inode, it| {
                        let was_missed =
                            std::mem::replace(&mut it.was_missed, !held.contains(inode));
                        !(was_missed && it.was_missed)
                    });
                    sockets.servers.forget_closed();
                }
            }
        })
    }

    /// Lets go at once of those that are closed and in the way.
    fn release_closed(&self, is_in_the_way: impl Fn(&Socket, &Known) -> bool) {
        let suspects: Vec<u64> = (self.sockets.known.lock().iter())
            .filter(|(_, it)| it.copy.as_ref().is_some_and(|copy| is_in_the_way(copy, it)))
            .map(|(inode, _)| *inode)
            .collect();
        if !suspects.is_empty() {
            let held = self.sockets_held_inside();
            let is_closed = |inode: &u64| suspects.contains(inode) && !held.contains(inode);
            (self.sockets.known.lock()).retain(|inode, _| !is_closed(inode));
        }
    }

    fn sockets_held_inside(&self) -> HashSet<u64> {
        let folders = (self.processes_inside()).filter_map(|it| it.proc("fd").read_dir().ok());
        let inode = |entry: std::fs::DirEntry| {
            let text = entry.path().read_link().ok()?;
            let number = text.to_str()?.strip_prefix("socket:[")?.strip_suffix(']')?;
            number.parse().ok()
        };
        folders.flatten().flatten().filter_map(inode).collect()
    }
}
