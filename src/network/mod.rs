//! The proxy that is the only way out of the sandbox's own network.
//!
//! It listens on a socket that was made inside and connects from outside. One port speaks HTTP,
//! CONNECT and SOCKS5, told apart by the first byte. TLS passes through unopened.
#![forbid(unsafe_code)]

mod dial;
mod http;
mod link;
mod socks;
mod upstream;

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use self::upstream::Upstreams;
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

    /// A TCP socket of the sandbox's own network, for an address like this one.
    fn socket(&self, like: IpAddr) -> io::Result<std::net::TcpStream>;
}

/// Dropping it ends every connection, and returns once they are recorded.
pub struct Proxy(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

struct Shared {
    gate: Arc<Gate>,
    inside: Box<dyn Inside>,
    upstreams: Upstreams,
}

/// One connection to the proxy.
struct Client {
    proxy: Arc<Shared>,
    by: Arc<Caller>,
    _place: OwnedSemaphorePermit,
}

impl Proxy {
    pub fn start(
        listener: std::net::TcpListener,
        gate: Arc<Gate>,
        inside: impl Inside,
    ) -> Result<Self> {
        let shared = Arc::new(Shared {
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
        let (stop, stopped) = oneshot::channel();
        let serve = move || {
            let places = Arc::new(Semaphore::new(MOST_CONNECTIONS as usize));
            runtime.block_on(async {
                tokio::select! {
                    biased;
                    _ = accept(&listener, &shared, &places) => {}
                    _ = stopped => {}
                }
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

async fn accept(listener: &TcpListener, proxy: &Arc<Shared>, places: &Arc<Semaphore>) {
    while let Ok(place) = places.clone().acquire_owned().await {
        let Ok((stream, peer)) = listener.accept().await else {
            // Out of descriptors, until some connection ends.
            tokio::time::sleep(Duration::from_millis(50)).await;
            continue;
        };
        let client = Arc::new(Client {
            proxy: proxy.clone(),
            by: proxy.inside.caller(peer),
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
        [socks::VERSION] => socks::serve(&client, stream).await,
        _ => http::serve(client, stream).await,
    }
}
