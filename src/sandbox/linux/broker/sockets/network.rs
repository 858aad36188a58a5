//! TCP and UDP, and `network` without a network namespace.
//!
//! Under `network` the command gets only TCP sockets, which are tied to the loopback device. It can
//! connect them to the proxy and to its own servers. The loopback is the host's, so a port is the
//! command's own only if every socket that listens on it was made inside.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener, TcpStream};
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use nix::errno::Errno;
use nix::sys::socket::{Backlog, SockaddrStorage, getsockname, listen, setsockopt, sockopt};
use parking_lot::Mutex;

use super::Socket;
use crate::gate::Caller;
use crate::network::Inside;
use crate::policy::PROXY;
use crate::sandbox::linux::address::Address;
use crate::sandbox::linux::broker::Broker;
use crate::sandbox::linux::broker::request::{Outcome, Request};
use crate::sandbox::linux::broker::require;
use crate::sandbox::linux::sys;

// The states of a socket in /proc/net/tcp.
const CONNECTING: u8 = 2;
const LISTENING: u8 = 10;

/// The connections to the proxy.
#[derive(Default)]
pub struct Origins {
    /// Where it really listens under `network`. Other sessions share the loopback.
    port: OnceLock<u16>,
    by_port: Mutex<HashMap<u16, Arc<Caller>>>,
}

/// What the proxy sees of the broker.
pub struct Network(pub Arc<Broker>);

impl Inside for Network {
    /// Process 0 for a connection from outside.
    fn caller(&self, peer: SocketAddr) -> Arc<Caller> {
        let mut origins = self.0.sockets.origins.by_port.lock();
        let is_ours = peer.ip() == Ipv4Addr::LOCALHOST;
        (is_ours.then(|| origins.remove(&peer.port())).flatten()).unwrap_or_default()
    }

    fn socket(&self, to: SocketAddr) -> io::Result<TcpStream> {
        require(self.0.is_served_inside(to.port()), Errno::ECONNREFUSED)?;
        let family = if to.is_ipv6() {
            libc::AF_INET6
        } else {
            libc::AF_INET
        };
        let kind = libc::SOCK_STREAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
        Ok(sys::socket(family, kind, 0)?.into())
    }
}

impl Broker {
    /// The socket to which connections to the proxy's usual address are to go.
    pub fn listen_for_proxy(&self) -> io::Result<TcpListener> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        listen(&listener, Backlog::MAXCONN)?;
        let _ = self.sockets.origins.port.set(listener.local_addr()?.port());
        Ok(listener)
    }

    fn is_served_inside(&self, port: u16) -> bool {
        let listeners = tcp_sockets().map(|all| {
            Vec::from_iter(
                all.into_iter()
                    .filter(|it| (it.port, it.state) == (port, LISTENING)),
            )
        });
        let known = self.sockets.known.lock();
        listeners
            .is_ok_and(|all| !all.is_empty() && all.iter().all(|it| known.contains_key(&it.inode)))
    }
}

impl Request<'_> {
    pub(super) fn connect_network(&self, socket: Arc<Socket>, raw: &[u8]) -> Outcome {
        let (broker, gate) = (self.broker, &self.broker.gate);
        let mut raw = raw.to_vec();
        let origins = &broker.sockets.origins;
        if let (Some(Address::Network(asked)), Some(port)) =
            (Address::parse(&raw), origins.port.get())
            && (asked.ip().to_canonical(), asked.port()) == (PROXY.ip(), PROXY.port())
        {
            raw[2..4].copy_from_slice(&port.to_be_bytes());
        }
        match Address::parse(&raw) {
            // The proxy records what is asked of it.
            Some(Address::Network(address)) if gate.is_proxy(address) && !socket.is_datagram => {
                origins
                    .by_port
                    .lock()
                    .insert(own_port(&socket)?, self.by.clone());
            }
            Some(Address::Network(address)) => {
                gate.connect_directly(&self.by, address)?;
                let may_go = !gate.filters_network() || broker.is_served_inside(address.port());
                require(may_go, Errno::ECONNREFUSED)?;
            }
            // `AF_UNSPEC` ends a connection.
            _ if raw.starts_with(&[0; 2]) => {}
            _ => return Err(Errno::EAFNOSUPPORT.into()),
        }
        self.connect_to(socket, raw, ())
    }

    pub(super) fn bind_network(&self, socket: &Socket, raw: &[u8]) -> io::Result<()> {
        // Programs find a free port by binding to it and closing the socket, which leaves the copy.
        if let Some(Address::Network(address)) = Address::parse(raw)
            && address.port() != 0
        {
            let has_the_port =
                |other: &Socket, _: &_| local_port(&other.fd) == Some(address.port());
            self.broker.release_closed(has_the_port);
        }
        Ok(sys::bind(&socket.fd, raw)?)
    }
}

/// Undoing this takes a capability.
pub fn keep_to_loopback(socket: &OwnedFd) -> nix::Result<()> {
    setsockopt(socket, sockopt::BindToDevice, &"lo".into())
}

/// The answer to another `connect` on a socket that has had one.
pub fn why_not_again(inode: u64) -> Errno {
    let all = tcp_sockets().unwrap_or_default();
    let is_unix = || {
        let table = std::fs::read("/proc/net/unix").unwrap_or_default();
        let mut lines = table
            .split(|byte| *byte == b'\n')
            .map(String::from_utf8_lossy);
        lines.any(|line| line.split_whitespace().nth(6) == Some(&inode.to_string()))
    };
    match all.iter().find(|it| it.inode == inode) {
        Some(socket) if socket.state == CONNECTING => Errno::EALREADY,
        None if !is_unix() => Errno::ECONNREFUSED,
        _ => Errno::EISCONN,
    }
}

/// Gives a socket its port now, and not as it connects, so that the proxy can tell whose it is.
fn own_port(socket: &Socket) -> io::Result<u16> {
    let any: IpAddr = match socket.family {
        libc::AF_INET => Ipv4Addr::UNSPECIFIED.into(),
        _ => Ipv6Addr::UNSPECIFIED.into(),
    };
    // This fails if it has a port already.
    let any = SockaddrStorage::from(SocketAddr::new(any, 0));
    let _ = nix::sys::socket::bind(socket.fd.as_raw_fd(), &any);
    Ok(local_port(&socket.fd).ok_or(Errno::EADDRNOTAVAIL)?)
}

fn local_port(socket: &OwnedFd) -> Option<u16> {
    let address: SockaddrStorage = getsockname(socket.as_raw_fd()).ok()?;
    let of_ipv4 = address.as_sockaddr_in().map(|it| it.port());
    of_ipv4.or(address.as_sockaddr_in6().map(|it| it.port()))
}

struct Listed {
    port: u16,
    state: u8,
    inode: u64,
}

fn tcp_sockets() -> io::Result<Vec<Listed>> {
    let parse = |line: &str| {
        let fields = Vec::from_iter(line.split_whitespace());
        Some(Listed {
            port: u16::from_str_radix(fields.get(1)?.split_once(':')?.1, 16).ok()?,
            state: u8::from_str_radix(fields.get(3)?, 16).ok()?,
            inode: fields.get(9)?.parse().ok()?,
        })
    };
    let ipv4 = std::fs::read_to_string("/proc/net/tcp")?;
    // The kernel may have no IPv6.
    let ipv6 = crate::files::if_present(std::fs::read_to_string("/proc/net/tcp6"))?;
    let ipv6 = ipv6.unwrap_or_default();
    Ok(ipv4.lines().chain(ipv6.lines()).filter_map(parse).collect())
}
