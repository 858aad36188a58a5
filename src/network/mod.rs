//! The proxy: the only way out of the sandbox's own network, and the holder of its credentials.
//!
//! It listens on a socket that was made inside or, where the network is open, on the host's
//! loopback. One port speaks HTTP, CONNECT and SOCKS5, told apart by the first byte. TLS passes
//! through unopened, except to the hosts that a credential belongs to.
#![forbid(unsafe_code)]

mod credentials;
mod dial;
mod http;
mod link;
mod publish;
mod pump;
mod socks;
mod upstream;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

pub use self::credentials::Vault;
use self::upstream::Upstreams;
pub use self::upstream::has_upstream;
use crate::gate::{Caller, Gate};

/// Further connections wait for one of these to end.
const MOST_CONNECTIONS: u32 = 4096;
const MOST_LOOKUPS: usize = 32;
/// At the session's end, how long what the command has already sent may take to leave.
const DRAINING: Duration = Duration::from_millis(500);

/// What the proxy needs of the sandbox.
pub trait Inside: Send + Sync + 'static {
    /// The process that connected to the proxy from this address.
    fn caller(&self, peer: SocketAddr) -> Arc<Caller>;

    /// Whether `caller` knows every process of the sandbox, so that process 0 is a stranger.
    fn knows_callers(&self) -> bool {
        true
    }

    /// Whether `localhost` inside is another than the host's.
    fn has_own_network(&self) -> bool {
        false
    }

    /// A TCP socket of the sandbox's own network, for a connection to this address.
    fn socket(&self, _to: SocketAddr) -> io::Result<std::net::TcpStream> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

/// What the session has made ready for its proxy.
pub struct Setup {
    /// On the host's loopback, where the network is open.
    pub listener: Option<std::net::TcpListener>,
    pub vault: Option<Vault>,
}

/// Dropping it ends every connection, and returns once they are recorded.
pub struct Proxy(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

struct Shared {
    gate: Arc<Gate>,
    inside: Box<dyn Inside>,
    upstreams: Upstreams,
    vault: Option<Arc<Vault>>,
    /// Other sessions and other users can reach a port on the host's loopback.
    refuses_strangers: bool,
}

/// One connection to the proxy.
struct Client {
    proxy: Arc<Shared>,
    by: Arc<Caller>,
    _place: OwnedSemaphorePermit,
}

impl Proxy {
    /// `own_listener` is the one that the backend has made, under a `network` section.
    pub fn start(
        setup: Setup,
        own_listener: Option<std::net::TcpListener>,
        gate: Arc<Gate>,
        inside: impl Inside,
    ) -> Result<Self> {
        let refuses_strangers = !inside.has_own_network() && inside.knows_callers();
        let listener = (own_listener.or(setup.listener)).context("the proxy has no socket")?;
        gate.note_proxy(listener.local_addr()?);
        let shared = Arc::new(Shared {
            refuses_strangers,
            vault: setup.vault.map(Arc::new),
            gate,
            inside: Box::new(inside),
            upstreams: Upstreams::from_env()?,
        });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .max_blocking_threads(MOST_LOOKUPS)
            .enable_all()
            .build()?;
        listener.set_nonblocking(true)?;
        let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
        let published = match shared.inside.has_own_network() {
            true => runtime.block_on(publish::listen(&shared.gate))?,
            false => Vec::new(),
        };
        let (stop, stopped) = oneshot::channel();
        let serve = move || {
            let places = Arc::new(Semaphore::new(MOST_CONNECTIONS as usize));
            runtime.block_on(async {
                let mut ports = tokio::task::JoinSet::new();
                for port in published {
                    ports.spawn(publish::accept(port, shared.clone(), places.clone()));
                }
                tokio::select! {
                    biased;
                    _ = accept(&listener, &shared, &places) => {}
                    _ = stopped => {}
                }
                drop(ports);
                let _ = tokio::time::timeout(DRAINING, places.acquire_many(MOST_CONNECTIONS)).await;
            });
            // Does not wait for a name server that is slow to answer.
            runtime.shutdown_background();
        };
        let thread = std::thread::Builder::new().name("proxy".into());
        Ok(Self(Some((stop, thread.spawn(serve)?))))
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// With it comes its place among the proxy's connections.
async fn next_connection(
    listener: &TcpListener,
    places: &Arc<Semaphore>,
) -> Option<(TcpStream, SocketAddr, OwnedSemaphorePermit)> {
    let place = places.clone().acquire_owned().await.ok()?;
    loop {
        match listener.accept().await {
            Ok((stream, peer)) => return Some((stream, peer, place)),
            // Out of descriptors, until some connection ends.
            Err(_) => tokio::time::sleep(Duration::from_millis(50)).await,
        }
    }
}

async fn accept(listener: &TcpListener, proxy: &Arc<Shared>, places: &Arc<Semaphore>) {
    while let Some((stream, peer, place)) = next_connection(listener, places).await {
        let by = proxy.inside.caller(peer);
        if by.pid == 0 && proxy.refuses_strangers {
            continue;
        }
        let client = Arc::new(Client {
            proxy: proxy.clone(),
            by,
            _place: place,
        });
        tokio::spawn(async {
            if let Err(error) = serve(client, stream).await {
                tracing::debug!(%error, "a connection to the proxy failed");
            }
        });
    }
}

async fn serve(client: Arc<Client>, stream: TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut first = [0];
    stream.peek(&mut first).await?;
    match first {
        [socks::VERSION] => socks::serve(client, stream).await,
        _ => http::serve(client, stream).await,
    }
}
