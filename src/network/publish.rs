//! `network.publish`: ports of the host's loopback that lead to the same ports inside.

use std::io::ErrorKind;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Result, bail};
use hyper::body::Bytes;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;

use super::link::Link;
use super::{Shared, next_connection};
use crate::gate::Gate;

const LOOPBACK: [IpAddr; 2] = [
    IpAddr::V4(Ipv4Addr::LOCALHOST),
    IpAddr::V6(Ipv6Addr::LOCALHOST),
];

/// On both of loopback's addresses, as a browser may take `localhost` for either.
pub async fn listen(gate: &Gate) -> Result<Vec<(TcpListener, SocketAddr)>> {
    let mut listeners = Vec::new();
    for (port, rule) in gate.published() {
        for address in LOOPBACK.map(|ip| SocketAddr::new(ip, *port)) {
            match TcpListener::bind(address).await {
                Ok(listener) => listeners.push((listener, address)),
                // The machine has no IPv6.
                Err(error) if address.is_ipv6() && error.kind() != ErrorKind::AddrInUse => {}
                Err(error) => bail!(rule.problem(format!(
                    "cannot listen on {address}: {error}; stop what uses that port, or choose another"
                ))),
            }
        }
    }
    Ok(listeners)
}

pub async fn accept(
    (listener, address): (TcpListener, SocketAddr),
    proxy: Arc<Shared>,
    places: Arc<Semaphore>,
) {
    while let Some((browser, _, place)) = next_connection(&listener, &places).await {
        let proxy = proxy.clone();
        tokio::spawn(async move {
            let _place = place;
            let (server, _) = proxy.connect_inside(&LOOPBACK, address.port()).await?;
            proxy.gate.admit(address).ok()?;
            browser.set_nodelay(true).ok()?;
            let link = Link::new((server, Bytes::new()), None);
            link.relay(browser, &[]).await.ok()
        });
    }
}
