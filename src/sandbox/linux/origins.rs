//! Which process each connection to the proxy comes from.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::os::fd::{AsRawFd, RawFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::socket::{SockaddrStorage, bind};
use parking_lot::Mutex;

use super::channel::{Helper, HelperRequest};
use super::process::Thread;
use crate::gate::Caller;
use crate::network::Inside;

#[derive(Clone)]
pub struct Origins {
    by_port: Arc<Mutex<HashMap<u16, Arc<Caller>>>>,
    /// Makes sockets in the sandbox's own network, if it has one.
    helper: Option<Helper>,
}

impl Origins {
    pub fn new(helper: Option<Helper>) -> Self {
        let by_port = Arc::default();
        Self { by_port, helper }
    }

    /// For a socket that is about to connect to the proxy. It is given its port now, rather than by
    /// the kernel a moment later, so that the proxy can tell whose it is.
    pub fn note(&self, by: &Arc<Caller>, socket: RawFd) -> io::Result<()> {
        let socket = TcpStream::from(Thread(by.pid).borrow_descriptor(socket)?);
        let any: IpAddr = match socket.local_addr()? {
            SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
            SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
        };
        // This fails if it has a port already.
        let _ = bind(
            socket.as_raw_fd(),
            &SockaddrStorage::from(SocketAddr::new(any, 0)),
        );
        let port = socket.local_addr()?.port();
        self.by_port.lock().insert(port, by.clone());
        Ok(())
    }
}

impl Inside for Origins {
    /// Process 0, if it connected without calling `connect`.
    fn caller(&self, peer: SocketAddr) -> Arc<Caller> {
        (self.by_port.lock().remove(&peer.port())).unwrap_or_default()
    }

    fn has_own_network(&self) -> bool {
        self.helper.is_some()
    }

    fn socket(&self, to: SocketAddr) -> io::Result<TcpStream> {
        let ipv6 = to.is_ipv6();
        let helper = self.helper.as_ref().ok_or(Errno::ENETDOWN)?;
        let made = helper.run(&HelperRequest::TcpSocket { ipv6 })?.pop();
        Ok(made.ok_or(Errno::EBADF)?.into())
    }
}
