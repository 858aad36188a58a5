//! The command's connection to a host that a credential belongs to. Each request on it is decided
//! by itself.

use std::io::{self, Cursor};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::Context;
use http_body_util::BodyExt;
use hyper::body::{Body as _, Bytes, Frame, Incoming};
use hyper::header::{self, HeaderValue};
use hyper::http::request::Parts;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode, server};
use hyper_util::rt::TokioIo;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, BufReader};
use tokio::net::TcpStream;

use super::Vault;
use super::authorization::{Slot, slots};
use super::response::{Permit, ask_for_readable, masked, relay_websocket};
use super::source::Token;
use super::tls::name_of;
use crate::gate::{Asked, NoCredential};
use crate::network::Client;
use crate::network::dial::Failure;
use crate::network::http::{Answer, Body, Server, drop_hop_by_hop, own_answer, streamed, whole};
use crate::network::link::Link;
use crate::network::upstream::Usage;
use crate::policy::Endpoint;
use crate::policy::credentials::Origin;

/// The first byte that a TLS client sends.
const TLS_HANDSHAKE: u8 = 0x16;
const HANDSHAKE_PATIENCE: Duration = Duration::from_secs(60);
/// A body up to this size is kept, so that it can be sent again if the token has expired.
const LONGEST_KEPT: u64 = 1 << 20;
/// With these, a server acts on another method or path than the one that was judged.
const OVERRIDES: [&str; 5] = [
    "x-http-method-override",
    "x-http-method",
    "x-method-override",
    "x-original-url",
    "x-rewrite-url",
];

pub struct Site {
    client: Arc<Client>,
    vault: Arc<Vault>,
    to: Origin,
    usage: Usage,
    /// What was dialled for the tunnel, until the first request takes it.
    dialled: Mutex<Option<Link>>,
    /// The connection that the last request used.
    idle: Mutex<Option<Server>>,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error(transparent)]
    Refused(#[from] NoCredential),
    #[error(transparent)]
    NotConnected(#[from] Failure),
    #[error("the request was not sent, as the credential `{0}` has no value: {1}")]
    Source(String, String),
    #[error("{0:#}")]
    Exchange(#[from] anyhow::Error),
    /// A connection that had served before failed.
    #[error(transparent)]
    Stale(hyper::Error),
}

/// A header with a placeholder, and the place of the credential that it stands for.
type Claim = (usize, Slot);

impl Site {
    /// `None` unless a credential belongs to `to`. Until [`Self::serve`] finds TLS, it is plain HTTP.
    pub fn of(client: &Arc<Client>, to: &Endpoint, usage: Usage) -> Option<Self> {
        client.proxy.gate.credentials_for(to).next()?;
        Some(Self {
            client: client.clone(),
            vault: client.proxy.vault.clone()?,
            to: Origin {
                endpoint: to.clone(),
                needs_tls: false,
            },
            usage,
            dialled: Mutex::default(),
            idle: Mutex::default(),
        })
    }

    /// Takes the server's place in a tunnel. `early` is what the command has sent already.
    pub async fn serve(mut self, link: Link, stream: TcpStream, early: Bytes) -> io::Result<()> {
        let (from_command, to_command) = stream.into_split();
        let mut from_command = BufReader::new(Cursor::new(early).chain(from_command));
        self.to.needs_tls = from_command.fill_buf().await?.first() == Some(&TLS_HANDSHAKE);
        *self.dialled.get_mut() = Some(link);
        let stream = tokio::io::join(from_command, to_command);
        if !self.to.needs_tls {
            return self.serve_http(stream).await;
        }
        let stream = self.vault.tls.towards_command.accept(stream).await?;
        self.serve_http(stream).await
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    ) -> io::Result<()> {
        server::conn::http1::Builder::new()
            .preserve_header_case(true)
            .auto_date_header(false)
            .serve_connection(TokioIo::new(stream), service_fn(|it| self.answer(it)))
            .with_upgrades()
            .await
            .map_err(io::Error::other)
    }

    /// An error closes the command's connection. Clients expect that of one which has been idle,
    /// and know whether their request may be repeated.
    pub async fn answer(&self, request: Request<Incoming>) -> hyper::Result<Answer> {
        let fault = match self.exchange(request).await {
            Ok(answer) => return Ok(answer),
            Err(Fault::Stale(error)) => return Err(error),
            Err(fault) => fault,
        };
        let status = match fault {
            Fault::Refused(_) | Fault::NotConnected(Failure::Refused(_)) => StatusCode::FORBIDDEN,
            _ => StatusCode::BAD_GATEWAY,
        };
        Ok(own_answer(status, fault))
    }

    async fn exchange(&self, mut request: Request<Incoming>) -> Result<Answer, Fault> {
        let since = Instant::now();
        let upgrade = hyper::upgrade::on(&mut request);
        let (mut head, body) = request.into_parts();
        let is_websocket = prepare(&mut head);
        let (asked, claims) = self.claims(&head);
        self.client.proxy.gate.may_use_credentials(&asked)?;
        let mut tokens = self.tokens(&asked, &claims, since, &[]).await?;
        if !claims.is_empty() {
            OVERRIDES
                .iter()
                .for_each(|name| _ = head.headers.remove(*name));
        }

        let is_short = body
            .size_hint()
            .exact()
            .is_some_and(|it| it <= LONGEST_KEPT);
        let (body, kept) = match is_short && !claims.is_empty() {
            true => {
                let kept = body.collect().await.context("the request broke off")?;
                let kept = kept.to_bytes();
                (whole(kept.clone()), Some(kept))
            }
            false => (streamed(body), None),
        };
        let (mut response, mut permit) = self.send(&head, body, &asked, &claims, &tokens).await?;
        if response.status() == StatusCode::UNAUTHORIZED {
            let renewed = self.tokens(&asked, &claims, since, &tokens).await?;
            if let Some(kept) = kept.filter(|_| renewed != tokens) {
                drop((response, permit));
                tokens = renewed;
                (response, permit) =
                    (self.send(&head, whole(kept), &asked, &claims, &tokens)).await?;
            }
        }

        let mut mask = self.vault.tokens.mask();
        for ((_, slot), token) in claims.iter().zip(&tokens) {
            mask.add_header(&token.secret, slot.filled(token)?.as_bytes());
        }
        if is_websocket && response.status() == StatusCode::SWITCHING_PROTOCOLS {
            let ends = (upgrade, hyper::upgrade::on(&mut response));
            let relay = relay_websocket(ends, mask.clone(), permit.clone());
            let client = self.client.clone();
            // The client keeps its place among the proxy's connections.
            tokio::spawn(async move { (relay.await, client) });
        }
        Ok(masked(response, mask, permit).with_context(|| self.to.to_string())?)
    }

    fn claims(&self, head: &Parts) -> (Asked, Vec<Claim>) {
        let mut claims = Vec::new();
        for (place, credential) in self.client.proxy.gate.credentials_for(&self.to.endpoint) {
            claims.extend(
                slots(&head.headers, credential)
                    .into_iter()
                    .map(|it| (place, it)),
            );
        }
        let mut credentials = Vec::from_iter(claims.iter().map(|(place, _)| *place));
        credentials.dedup();
        let asked = Asked {
            by: self.client.by.clone(),
            to: self.to.clone(),
            method: head.method.to_string(),
            path: head.uri.path().into(),
            credentials,
        };
        (asked, claims)
    }

    /// One for each claim. `refused` are those that the server has just turned down.
    async fn tokens(
        &self,
        asked: &Asked,
        claims: &[Claim],
        since: Instant,
        refused: &[Arc<Token>],
    ) -> Result<Vec<Arc<Token>>, Fault> {
        let (gate, mut tokens) = (&self.client.proxy.gate, Vec::new());
        for (index, (place, _)) in claims.iter().enumerate() {
            let credential = &gate.credentials()[*place];
            let token = (self.vault.tokens).get((*place, credential), since, refused.get(index));
            tokens.push(token.await.map_err(|cause| {
                gate.source_failed(asked, credential, &cause);
                Fault::Source(credential.name.clone(), cause)
            })?);
        }
        Ok(tokens)
    }

    async fn send(
        &self,
        head: &Parts,
        mut body: Body,
        asked: &Asked,
        claims: &[Claim],
        tokens: &[Arc<Token>],
    ) -> Result<(Response<Incoming>, Permit), Fault> {
        let (mut server, has_served) = self.connection().await?;
        let (mut head, mut permit) = (head.clone(), None);
        if !claims.is_empty() {
            let counted = Arc::new(self.client.proxy.gate.use_credentials(asked)?);
            permit = Some(counted.clone());
            let count = move |frame: Frame<Bytes>| {
                let bytes = frame.data_ref().map_or(0, Bytes::len);
                counted.sent.fetch_add(bytes as u64, Ordering::Relaxed);
                frame
            };
            body = body.map_frame(count).boxed_unsync();
        }
        for ((_, slot), token) in claims.iter().zip(tokens) {
            head.headers.insert(&slot.header, slot.filled(token)?);
        }
        let request = server.address(Request::from_parts(head, body), &self.to.authority())?;
        match server.sender.send_request(request).await {
            Ok(response) => {
                (permit.iter()).for_each(|it| _ = it.status.set(response.status().as_u16()));
                *self.idle.lock() = Some(server);
                Ok((response, permit))
            }
            Err(error) => {
                (permit.iter()).for_each(|it| _ = it.error.set(error.to_string()));
                Err(match has_served {
                    true => Fault::Stale(error),
                    false => anyhow::Error::new(error)
                        .context(self.to.to_string())
                        .into(),
                })
            }
        }
    }

    /// With it comes whether it has served before.
    async fn connection(&self) -> Result<(Server, bool), Fault> {
        let (idle, dialled) = (self.idle.lock().take(), self.dialled.lock().take());
        if let Some(mut server) = idle
            && server.sender.ready().await.is_ok()
        {
            return Ok((server, true));
        }
        let (link, upstream) = match dialled {
            Some(link) => (link, None),
            None => (self.client.dial(self.to.endpoint.clone(), self.usage)).await?,
        };
        if !self.to.needs_tls {
            let upstream = upstream.filter(|_| self.usage == Usage::Forward);
            return Ok((Server::over(link, upstream).await?, false));
        }
        let secure = async {
            let name = name_of(&self.to.endpoint.host).try_into()?;
            let handshake = self.vault.tls.towards_server.connect(name, link);
            let stream = tokio::time::timeout(HANDSHAKE_PATIENCE, handshake).await??;
            Server::over(stream, None).await
        };
        let advice =
            "if it has a private authority, name that in SSL_CERT_FILE outside the sandbox";
        let failed = |error| anyhow::anyhow!("no TLS with {}: {error}; {advice}", self.to);
        Ok((secure.await.map_err(failed)?, false))
    }
}

/// Makes a request's headers fit for the server, and says whether it opens a WebSocket.
fn prepare(head: &mut Parts) -> bool {
    let headers = &mut head.headers;
    let upgrade = headers.get(header::UPGRADE).cloned();
    let upgrade = upgrade.filter(|it| it.as_bytes().eq_ignore_ascii_case(b"websocket"));
    drop_hop_by_hop(headers);
    // The command is told to go on as soon as its body is read here.
    headers.remove(header::EXPECT);
    ask_for_readable(headers);
    if let Some(upgrade) = &upgrade {
        headers.insert(header::UPGRADE, upgrade.clone());
        headers.insert(header::CONNECTION, HeaderValue::from_static("Upgrade"));
    }
    upgrade.is_some()
}
