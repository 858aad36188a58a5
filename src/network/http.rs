//! HTTP: CONNECT tunnels, and plain requests, each of which is decided and forwarded by itself.

use std::io;
use std::sync::Arc;

use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Version, client, server};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use super::Client;
use super::credentials::Site;
use super::dial::Failure;
use super::link::Link;
use super::upstream::{Upstream, Usage};
use crate::policy::{Endpoint, Host};
use crate::text::printable;

pub type Body = UnsyncBoxBody<Bytes, io::Error>;
pub type Answer = Response<Body>;

/// These speak of one connection, and are not passed on to the next.
const HOP_BY_HOP: [&str; 6] = [
    "connection",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "upgrade",
];

pub async fn serve(client: Arc<Client>, stream: TcpStream) -> io::Result<()> {
    let service = service_fn(|request| answer(client.clone(), request));
    server::conn::http1::Builder::new()
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await
        .map_err(io::Error::other)
}

async fn answer(client: Arc<Client>, request: Request<Incoming>) -> hyper::Result<Answer> {
    let uri = request.uri();
    let (host, port, usage) = match (uri.host(), uri.port_u16(), uri.scheme_str()) {
        (Some(host), Some(port), _) if request.method() == Method::CONNECT => {
            (host, port, Usage::Tunnel)
        }
        (Some(host), port, Some("http")) => (host, port.unwrap_or(80), Usage::Forward),
        _ => {
            let message = "this proxy takes a whole http:// URL, or CONNECT HOST:PORT for all else";
            return Ok(own_answer(StatusCode::BAD_REQUEST, message));
        }
    };
    let to = Endpoint {
        host: Host::parse(host),
        port,
    };
    if let Some(site) = Site::of(&client, &to, usage).filter(|_| usage == Usage::Forward) {
        return site.answer(request).await;
    }
    Ok(match (client.dial(to.clone(), usage).await, usage) {
        (Ok((link, _)), Usage::Tunnel) => {
            tokio::spawn(tunnel(client, request, to, link));
            Response::default()
        }
        (Ok((link, upstream)), Usage::Forward) => (forward(request, link, upstream).await)
            .unwrap_or_else(|error| own_answer(StatusCode::BAD_GATEWAY, error)),
        (Err(failure @ Failure::Refused(_)), _) => own_answer(StatusCode::FORBIDDEN, failure),
        (Err(failure), _) => own_answer(StatusCode::BAD_GATEWAY, failure),
    })
}

async fn tunnel(
    client: Arc<Client>,
    request: Request<Incoming>,
    to: Endpoint,
    link: Link,
) -> Option<()> {
    let upgraded = hyper::upgrade::on(request).await.ok()?;
    let parts = upgraded.downcast::<TokioIo<TcpStream>>().ok()?;
    let carried = client.tunnel((&to, link), parts.io.into_inner(), parts.read_buf);
    carried.await.ok()
}

async fn forward(
    mut request: Request<Incoming>,
    link: Link,
    upstream: Option<Upstream>,
) -> anyhow::Result<Answer> {
    let uri = request.uri();
    let port = uri.port().map(|port| format!(":{port}"));
    let authority = format!(
        "{}{}",
        uri.host().unwrap_or_default(),
        port.unwrap_or_default()
    );
    let version = request.version();
    pass_on(request.headers_mut(), version);
    let mut server = Server::over(link, upstream).await?;
    let request = server.address(request.map(streamed), &authority)?;
    let mut response = server.sender.send_request(request).await?;
    let version = std::mem::replace(response.version_mut(), Version::HTTP_11);
    pass_on(response.headers_mut(), version);
    Ok(response.map(streamed))
}

/// An HTTP connection to a server, or to the upstream proxy that forwards to it.
pub struct Server {
    pub sender: client::conn::http1::SendRequest<Body>,
    upstream: Option<Upstream>,
}

impl Server {
    pub async fn over(
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        upstream: Option<Upstream>,
    ) -> anyhow::Result<Self> {
        let (sender, connection) = client::conn::http1::Builder::new()
            .preserve_header_case(true)
            .handshake(TokioIo::new(stream))
            .await?;
        tokio::spawn(connection.with_upgrades());
        Ok(Self { sender, upstream })
    }

    /// Makes `request` one for the host that was judged. Another name in its URL or its `Host`
    /// could pick another site of the same server.
    pub fn address(
        &self,
        mut request: Request<Body>,
        authority: &str,
    ) -> anyhow::Result<Request<Body>> {
        let query = request.uri().query().map(|query| format!("?{query}"));
        let path = format!("{}{}", request.uri().path(), query.unwrap_or_default());
        request
            .headers_mut()
            .insert(header::HOST, authority.parse()?);
        (self.upstream.iter()).for_each(|it| it.authorize(request.headers_mut()));
        *request.uri_mut() = match self.upstream {
            Some(_) => format!("http://{authority}{path}").parse()?,
            None => path.parse()?,
        };
        Ok(request)
    }
}

/// What RFC 9110, section 7.6, asks of a proxy. `version` is the one that the message came in.
fn pass_on(headers: &mut HeaderMap, version: Version) {
    drop_hop_by_hop(headers);
    let via = match version {
        Version::HTTP_10 => "1.0 aixgate",
        _ => "1.1 aixgate",
    };
    headers.append(header::VIA, HeaderValue::from_static(via));
}

pub fn drop_hop_by_hop(headers: &mut HeaderMap) {
    let lists = Vec::from_iter(headers.get_all(header::CONNECTION).iter().cloned());
    let named = (lists.iter().filter_map(|it| it.to_str().ok())).flat_map(|it| it.split(','));
    for name in named.map(str::trim).chain(HOP_BY_HOP) {
        headers.remove(name);
    }
}

pub fn streamed(body: Incoming) -> Body {
    body.map_err(io::Error::other).boxed_unsync()
}

pub fn whole(bytes: Bytes) -> Body {
    Full::new(bytes).map_err(io::Error::other).boxed_unsync()
}

pub fn own_answer(status: StatusCode, message: impl ToString) -> Answer {
    let body = format!("aixgate: {}\n", printable(message.to_string()));
    let mut answer = Response::new(whole(body.into()));
    *answer.status_mut() = status;
    let plain = HeaderValue::from_static("text/plain; charset=utf-8");
    answer.headers_mut().insert(header::CONTENT_TYPE, plain);
    answer
}
