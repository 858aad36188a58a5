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
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, percent_encode};
use tokio::net::TcpStream;

use super::dial::{look_up, race};
use super::link::Connected;
use crate::policy::Endpoint;
use crate::policy::credentials::Origin;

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

pub fn has_upstream() -> bool {
    setting("HTTPS").or_else(|| setting("ALL")).is_some()
}

/// The name and the value of `KIND_PROXY`, in either letter case. An empty one is not set.
fn setting(kind: &str) -> Option<(String, String)> {
    let name = format!("{kind}_PROXY");
    [name.clone(), name.to_lowercase()]
        .into_iter()
        .find_map(|name| {
            let value = std::env::var_os(&name)?.to_string_lossy().trim().to_owned();
            (!value.is_empty()).then_some((name, value))
        })
}

/// The URL in the strict form that the matcher takes. People write a login as it is, such as
/// `CORP\me:p@ss`. No error repeats it.
fn usable(url: &str) -> Result<String> {
    let (scheme, rest) = url.split_once("://").unwrap_or(("http", url));
    ensure!(scheme.eq_ignore_ascii_case("http"), "it is of another kind");
    let (login, server) = rest.rsplit_once('@').unzip();
    let escaped = |part| {
        let bytes = Vec::from_iter(percent_decode_str(part));
        percent_encode(&bytes, NON_ALPHANUMERIC).to_string()
    };
    let login = login.map(|login| {
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        format!("{}:{}@", escaped(user), escaped(password))
    });
    let server = server.unwrap_or(rest).split('/').next().unwrap_or_default();
    let server = Origin::parse(&format!("http://{server}")).map_err(anyhow::Error::msg)?;
    Ok(format!(
        "http://{}{}",
        login.unwrap_or_default(),
        server.endpoint
    ))
}

impl Upstreams {
    pub fn from_env() -> Result<Self> {
        let url = |scheme| {
            let (name, url) = setting(scheme).or_else(|| setting("ALL")).unzip();
            let usable = url.map(|url| usable(&url)).transpose();
            let name = name.unwrap_or_default();
            let url = usable.with_context(|| format!("`network` and `credentials` cannot go through the proxy in {name}; set {scheme}_PROXY to an http:// one"))?;
            anyhow::Ok(url.unwrap_or_default())
        };
        let exempt = setting("NO").map(|(_, hosts)| hosts).unwrap_or_default();
        let by_host = match exempt.as_str() {
            "*" => Matcher::builder(),
            _ => Matcher::builder().https(url("HTTPS")?).http(url("HTTP")?),
        };
        Ok(Self {
            by_host: by_host.no(exempt).build(),
            names_are_slow: AtomicBool::new(false),
        })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxys_url_is_taken_as_people_write_it_or_refused() {
        for (written, strict) in [
            ("proxy.test:3128", "http://proxy.test:3128"),
            ("HTTP://[::1]/", "http://[::1]:80"),
            (
                r"http://CORP\u:p@s/%21@p.test:1/",
                "http://CORP%5Cu:p%40s%2F%21@p.test:1",
            ),
        ] {
            assert_eq!(usable(written).unwrap(), strict);
        }
        for wrong in [
            "https://p.test",
            "ftp://p.test",
            "http://",
            "http://p.test:x",
            "a b",
        ] {
            assert!(usable(wrong).is_err(), "{wrong}");
        }
    }
}
