//! From the host that a program names to a connection, by way of the gate.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use hyper::body::Bytes;
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::credentials::Site;
use super::link::{Connected, Link};
use super::upstream::{Upstream, Usage};
use super::{Client, Shared};
use crate::gate::{Egress, NoEgress};
use crate::policy::{Endpoint, Host, is_local};

/// How long an address has before the next one is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error(transparent)]
    Refused(#[from] NoEgress),
    #[error("cannot reach {0}: {1}")]
    Unreachable(Endpoint, io::Error),
}

impl Client {
    /// With the link comes the upstream proxy, if that is what is at its other end.
    pub(super) async fn dial(
        &self,
        to: Endpoint,
        usage: Usage,
    ) -> Result<(Link, Option<Upstream>), Failure> {
        if let Some(stream) = self.dial_inside(&to).await {
            return Ok((Link::new((stream, Bytes::new()), None), None));
        }
        let Shared {
            gate, upstreams, ..
        } = &*self.proxy;
        let upstream = upstreams.for_host(&to, usage);
        let found = match &to.host {
            Host::Address(address) => vec![*address],
            Host::Name(name) | Host::Malformed(name) if gate.may_look_up(&to) => match upstream {
                Some(_) => upstreams.look_up_briefly(name).await,
                None => look_up(name).await,
            },
            _ => Vec::new(),
        };
        let egress = gate.egress(&self.by, to, &found)?;
        let upstream = upstream.filter(|_| !egress.addresses().iter().copied().any(is_local));
        let connected = timeout(PATIENCE, connect(&egress, upstream.as_ref(), usage)).await;
        match connected.unwrap_or_else(|late| Err(late.into())) {
            Ok((connected, address)) => {
                egress.address.get_or_init(|| address.ip());
                Ok((Link::new(connected, Some(egress)), upstream))
            }
            Err(error) => {
                egress.error.get_or_init(|| error.to_string());
                Err(Failure::Unreachable(egress.to().clone(), error))
            }
        }
    }

    /// Carries a tunnel until it ends. `early` is what the command has sent into it already.
    pub(super) async fn tunnel(
        self: Arc<Self>,
        (to, link): (&Endpoint, Link),
        stream: TcpStream,
        early: Bytes,
    ) -> io::Result<()> {
        match Site::of(&self, to, Usage::Tunnel) {
            Some(site) => site.serve(link, stream, early).await,
            None => link.relay(stream, &early).await,
        }
    }

    /// A server that was started inside, for a program that asks the proxy even for `localhost`.
    /// One on a credential's port is passed over, or it would be sent the real value.
    async fn dial_inside(&self, to: &Endpoint) -> Option<TcpStream> {
        let gate = &self.proxy.gate;
        if !gate.filters_network() || gate.credentials_for(to).next().is_some() {
            return None;
        }
        let (stream, address) = (self.proxy.connect_inside(&to.host.as_local(), to.port)).await?;
        gate.connect_directly(&self.by, address).ok()?;
        Some(stream)
    }
}

impl Shared {
    /// To the first of these addresses in the sandbox's own network that has a server.
    pub(super) async fn connect_inside(
        &self,
        addresses: &[IpAddr],
        port: u16,
    ) -> Option<(TcpStream, SocketAddr)> {
        for &address in addresses {
            let address = SocketAddr::new(address, port);
            if let Ok(socket) = self.inside.socket(address)
                && let Ok(stream) = TcpSocket::from_std_stream(socket).connect(address).await
            {
                return Some((stream, address));
            }
        }
        None
    }
}

async fn connect(
    egress: &Egress,
    upstream: Option<&Upstream>,
    usage: Usage,
) -> io::Result<(Connected, SocketAddr)> {
    let connected = match upstream {
        Some(upstream) => upstream.connect(egress.to(), usage).await?,
        None => (
            race(egress.addresses(), egress.to().port).await?,
            Bytes::new(),
        ),
    };
    let address = connected.0.peer_addr()?;
    Ok((connected, address))
}

pub async fn look_up(name: &str) -> Vec<IpAddr> {
    let found = lookup_host((name, 0)).await.into_iter().flatten();
    found.map(|address| address.ip()).collect()
}

/// The first address to answer, so that a dead route to one costs little.
pub async fn race(addresses: &[IpAddr], port: u16) -> io::Result<TcpStream> {
    let mut failure = io::Error::other("no address was found for the name");
    let (mut untried, mut attempts) = (addresses.iter(), JoinSet::new());
    loop {
        if let Some(address) = untried.next() {
            attempts.spawn(TcpStream::connect((*address, port)));
        }
        match timeout(HEAD_START, attempts.join_next()).await {
            Ok(Some(ended)) => match ended? {
                Ok(stream) => return stream.set_nodelay(true).map(|()| stream),
                Err(error) => failure = error,
            },
            Ok(None) => return Err(failure),
            Err(_) => {}
        }
    }
}
