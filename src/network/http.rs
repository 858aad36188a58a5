//! HTTP: CONNECT tunnels, and plain requests, each of which is decided and forwarded by itself.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use http_body_util::{Either, Full};
use hyper::body::{Bytes, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Version, client, server};
use hyper_util::rt::TokioIo;
use tokio::net::TcpStream;

use super::Client;
use super::dial::Failure;
use super::link::Link;
use super::upstream::{Upstream, Usage};
use crate::policy::{Endpoint, Host};
use crate::text::printable;

type Answer = Response<Either<Incoming, Full<Bytes>>>;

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
    let service = service_fn(|request| {
        let client = client.clone();
        async { Ok::<_, Infallible>(answer(client, request).await) }
    });
    server::conn::http1::Builder::new()
        .preserve_header_case(true)
        .auto_date_header(false)
        .serve_connection(TokioIo::new(stream), service)
        .with_upgrades()
        .await
        .map_err(io::Error::other)
}

async fn answer(client: Arc<Client>, request: Request<Incoming>) -> Answer {
    let uri = request.uri();
    let (host, port, usage) = match (uri.host(), uri.port_u16(), uri.scheme_str()) {
        (Some(host), Some(port), _) if request.method() == Method::CONNECT => {
            (host, port, Usage::Tunnel)
        }
        (Some(host), port, Some("http")) => (host, port.unwrap_or(80), Usage::Forward),
        _ => {
            let message = "this proxy takes a whole http:// URL, or CONNECT HOST:PORT for all else";
            return own_answer(StatusCode::BAD_REQUEST, message);
        }
    };
    let to = Endpoint {
        host: Host::parse(host),
        port,
    };
    match (client.dial(to, usage).await, usage) {
        (Ok((link, _)), Usage::Tunnel) => {
            tokio::spawn(tunnel(client, request, link));
            Response::new(Either::Right(Full::default()))
        }
        (Ok((link, upstream)), Usage::Forward) => (forward(request, link, upstream).await)
            .unwrap_or_else(|error| own_answer(StatusCode::BAD_GATEWAY, error)),
        (Err(failure @ Failure::Refused(_)), _) => own_answer(StatusCode::FORBIDDEN, failure),
        (Err(failure), _) => own_answer(StatusCode::BAD_GATEWAY, failure),
    }
}

/// Holds on to the client, whose place is taken for as long as the tunnel lasts.
async fn tunnel(_client: Arc<Client>, request: Request<Incoming>, link: Link) -> Option<()> {
    let upgraded = hyper::upgrade::on(request).await.ok()?;
    let parts = upgraded.downcast::<TokioIo<TcpStream>>().ok()?;
    link.relay(parts.io.into_inner(), &parts.read_buf)
        .await
        .ok()
}

async fn forward(
    mut request: Request<Incoming>,
    link: Link,
    upstream: Option<Upstream>,
) -> anyhow::Result<Answer> {
    let uri = request.uri().clone();
    let port = uri
        .port()
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    let authority = format!("{}{port}", uri.host().unwrap_or_default());
    let path = uri.path_and_query().map_or("/", |path| path.as_str());
    let headers = request.headers_mut();
    drop_hop_by_hop(headers);
    // Another name here could pick another site of the same server.
    headers.insert(header::HOST, authority.parse()?);
    upstream.iter().for_each(|it| it.authorize(headers));
    *request.uri_mut() = match upstream {
        Some(_) => format!("http://{authority}{path}").parse()?,
        None => path.parse()?,
    };

    let (mut server, connection) = client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(link))
        .await?;
    tokio::spawn(connection);
    let mut response = server.send_request(request).await?;
    drop_hop_by_hop(response.headers_mut());
    *response.version_mut() = Version::HTTP_11;
    Ok(response.map(Either::Left))
}

fn drop_hop_by_hop(headers: &mut HeaderMap) {
    for name in HOP_BY_HOP {
        headers.remove(name);
    }
}

fn own_answer(status: StatusCode, message: impl ToString) -> Answer {
    let body = format!("aixgate: {}\n", printable(message.to_string()));
    let mut answer = Response::new(Either::Right(Full::from(body)));
    *answer.status_mut() = status;
    let plain = HeaderValue::from_static("text/plain; charset=utf-8");
    answer.headers_mut().insert(header::CONTENT_TYPE, plain);
    answer
}
