//! The proxy that the user's own environment names. Its password never enters the sandbox.

use std::io;
use std::net::IpAddr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use http_body_util::Empty;
use hyper::body::Bytes;
use hyper::header::{self, HeaderMap};
use hyper::{Request, client};
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::dial::{look_up, race};
use super::link::Connected;
use crate::policy::{Endpoint, Host};

#[derive(Clone, Copy, PartialEq)]
pub enum Usage {
    /// For one plain HTTP request.
    Forward,
    Tunnel,
}

/// Far more than the hosts file or a working name server takes.
const BRIEFLY: Duration = Duration::from_secs(2);

pub struct Upstreams {
    by_host: Matcher,
    names_are_slow: AtomicBool,
}

pub struct Upstream(Intercept);

impl Upstreams {
    pub fn from_env() -> Result<Self> {
        let upstreams = Self {
            by_host: Matcher::from_env(),
            names_are_slow: AtomicBool::new(false),
        };
        let anywhere = Endpoint {
            host: Host::parse("anywhere.invalid"),
            port: 443,
        };
        for (usage, variable) in [(Usage::Forward, "HTTP"), (Usage::Tunnel, "HTTPS")] {
            let Some(Upstream(proxy)) = upstreams.for_host(&anywhere, usage) else {
                continue;
            };
            ensure!(
                proxy.uri().scheme_str() == Some("http"),
                "a policy with `network` cannot go through the proxy {}; set {variable}_PROXY to an http:// one",
                proxy.uri()
            );
        }
        Ok(upstreams)
    }

    pub fn for_host(&self, to: &Endpoint, usage: Usage) -> Option<Upstream> {
        let scheme = match usage {
            Usage::Forward => "http",
            Usage::Tunnel => "https",
        };
        let url = format!("{scheme}://{to}").parse().ok()?;
        self.by_host.intercept(&url).map(Upstream)
    }

    /// Behind a proxy, name servers often do not answer. After one such wait, names are left to the proxy.
    pub async fn look_up_briefly(&self, name: &str) -> Vec<IpAddr> {
        if self.names_are_slow.load(Ordering::Relaxed) {
            return Vec::new();
        }
        let found = tokio::time::timeout(BRIEFLY, look_up(name)).await;
        self.names_are_slow
            .fetch_or(found.is_err(), Ordering::Relaxed);
        found.unwrap_or_default()
    }
}

impl Upstream {
    pub async fn connect(&self, to: &Endpoint, usage: Usage) -> io::Result<Connected> {
        let url = self.0.uri();
        let addresses = look_up(url.host().unwrap_or_default().trim_matches(['[', ']'])).await;
        let connect = async {
            let stream = race(&addresses, url.port_u16().unwrap_or(80)).await?;
            match usage {
                Usage::Forward => Ok((stream, Bytes::new())),
                Usage::Tunnel => self.tunnel(stream, to).await,
            }
        };
        (connect.await).map_err(|error| io::Error::other(format!("the upstream proxy: {error:#}")))
    }

    pub fn authorize(&self, headers: &mut HeaderMap) {
        if let Some(credentials) = self.0.basic_auth() {
            headers.insert(header::PROXY_AUTHORIZATION, credentials.clone());
        }
    }

    async fn tunnel(&self, stream: TcpStream, to: &Endpoint) -> Result<Connected> {
        let mut request = Request::connect(to.to_string())
            .header(header::HOST, to.to_string())
            .body(Empty::<Bytes>::new())?;
        self.authorize(request.headers_mut());
        let (mut proxy, connection) = client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection.with_upgrades());
        let response = proxy.send_request(request).await?;
        ensure!(response.status().is_success(), "{}", response.status());
        let upgraded = hyper::upgrade::on(response).await?;
        let parts = upgraded.downcast::<TokioIo<TcpStream>>().ok();
        let parts = parts.context("the tunnel was lost")?;
        Ok((parts.io.into_inner(), parts.read_buf))
    }
}
