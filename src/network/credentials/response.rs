//! A server's answer on its way to the command, with every secret masked.

use std::error::Error;
use std::io::{self, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, ready};

use anyhow::{Result, bail};
use flate2::write::MultiGzDecoder;
use http_body_util::BodyExt;
use hyper::body::{Body, Buf, Bytes, Frame, Incoming};
use hyper::header::{self, HeaderMap, HeaderValue};
use hyper::upgrade::OnUpgrade;
use hyper::{Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::mask::Mask;
use crate::gate::CredentialUse;
use crate::network::http::{Answer, drop_hop_by_hop};

/// `None` for a request that had no placeholder.
pub type Permit = Option<Arc<CredentialUse>>;

/// Asks for an answer in which a secret can be found: plain, or in gzip, which is undone here.
pub fn ask_for_readable(request: &mut HeaderMap) {
    let accepted = request.get(header::ACCEPT_ENCODING);
    let takes_gzip = accepted.is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("gzip")));
    let encoding = match takes_gzip && !request.contains_key(header::RANGE) {
        true => "gzip",
        false => "identity",
    };
    request.insert(header::ACCEPT_ENCODING, HeaderValue::from_static(encoding));
    request.remove(header::SEC_WEBSOCKET_EXTENSIONS);
}

pub fn masked(response: Response<Incoming>, mask: Mask, permit: Permit) -> Result<Answer> {
    let (head, body) = response.into_parts();
    let mut headers = head.headers;
    let has = |name| headers.contains_key(name);
    let ends_with_connection = !has(header::CONTENT_LENGTH) && !has(header::TRANSFER_ENCODING);
    let is_gzip = !mask.is_empty() && !body.is_end_stream() && is_gzip(&headers)?;
    if is_gzip {
        headers.remove(header::CONTENT_ENCODING);
        headers.remove(header::CONTENT_LENGTH);
    }
    if head.status != StatusCode::SWITCHING_PROTOCOLS {
        drop_hop_by_hop(&mut headers);
    }
    // A session's cookie would be a credential that the command does see.
    if permit.is_some() {
        headers.remove(header::SET_COOKIE);
    }
    mask_headers(&mut headers, &mask);
    let body = Masked {
        body: Some(body),
        ends_with_connection,
        gzip: is_gzip.then(|| MultiGzDecoder::new(Vec::new())),
        undecoded: Bytes::new(),
        mask,
        permit,
    };
    // A new head, so that the server's own words for the status are left behind.
    let mut answer = Response::new(body.boxed_unsync());
    (*answer.status_mut(), *answer.headers_mut()) = (head.status, headers);
    Ok(answer)
}

fn is_gzip(headers: &HeaderMap) -> Result<bool> {
    let values =
        [header::CONTENT_ENCODING, header::TRANSFER_ENCODING].map(|it| headers.get_all(it));
    let names = (values.iter().flatten()).flat_map(|it| it.as_bytes().split(|byte| *byte == b','));
    let mut names = Vec::from_iter(names.map(|it| it.trim_ascii().to_ascii_lowercase()));
    // Some stores put a character set here.
    names.retain(|it| !matches!(&it[..], b"" | b"identity" | b"chunked" | b"utf-8" | b"none"));
    match (&names[..], headers.contains_key(header::CONTENT_ENCODING)) {
        ([], _) => Ok(false),
        ([only], true) if only == b"gzip" || only == b"x-gzip" => Ok(true),
        _ => bail!(
            "its answer is in an encoding that was not asked for, where a secret could not be masked"
        ),
    }
}

fn mask_headers(headers: &mut HeaderMap, mask: &Mask) {
    for value in headers.values_mut() {
        if let Some(masked) = mask.whole(value.as_bytes()) {
            *value = HeaderValue::from_bytes(&masked).unwrap_or(HeaderValue::from_static("*"));
        }
    }
}

struct Masked {
    /// `None` once it has ended.
    body: Option<Incoming>,
    ends_with_connection: bool,
    gzip: Option<MultiGzDecoder<Vec<u8>>>,
    /// It is decoded a little at a time, as it may grow a thousandfold.
    undecoded: Bytes,
    mask: Mask,
    permit: Permit,
}

impl Masked {
    /// The next piece of the body before it is masked. Trailers are left out.
    fn poll_piece(&mut self, context: &mut Context) -> Poll<io::Result<Option<Bytes>>> {
        while self.undecoded.is_empty() {
            let Some(body) = &mut self.body else {
                let rest = self.gzip.take().map(MultiGzDecoder::finish).transpose()?;
                return Poll::Ready(Ok(rest.map(Bytes::from)));
            };
            match ready!(Pin::new(body).poll_frame(context)) {
                Some(Ok(frame)) => self.undecoded = frame.into_data().unwrap_or_default(),
                Some(Err(error)) if !(self.ends_with_connection && is_bare_close(&error)) => {
                    return Poll::Ready(Err(io::Error::other(error)));
                }
                Some(Err(_)) | None => self.body = None,
            }
            let count = self.undecoded.len() as u64;
            (self.permit.iter()).for_each(|it| _ = it.received.fetch_add(count, Ordering::Relaxed));
        }
        let Some(gzip) = &mut self.gzip else {
            return Poll::Ready(Ok(Some(std::mem::take(&mut self.undecoded))));
        };
        match gzip.write(&self.undecoded)? {
            0 => return Poll::Ready(Err(io::ErrorKind::InvalidData.into())),
            taken => self.undecoded.advance(taken),
        }
        gzip.flush()?;
        Poll::Ready(Ok(Some(std::mem::take(gzip.get_mut()).into())))
    }
}

/// Many servers close without saying so in TLS, and their clients take that for the end.
fn is_bare_close(error: &hyper::Error) -> bool {
    let cause = error.source().and_then(|it| it.downcast_ref::<io::Error>());
    cause.is_some_and(|it| it.kind() == io::ErrorKind::UnexpectedEof)
}

impl Body for Masked {
    type Data = Bytes;
    type Error = io::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context,
    ) -> Poll<Option<io::Result<Frame<Bytes>>>> {
        loop {
            let piece = match ready!(self.poll_piece(context)) {
                Ok(Some(piece)) => self.mask.next(piece),
                Ok(None) if self.mask.holds_some() => self.mask.rest(),
                Ok(None) => return Poll::Ready(None),
                Err(error) => {
                    (self.permit.iter()).for_each(|it| _ = it.error.set(error.to_string()));
                    return Poll::Ready(Some(Err(error)));
                }
            };
            if !piece.is_empty() {
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
        }
    }

    fn is_end_stream(&self) -> bool {
        self.body.as_ref().is_none_or(Incoming::is_end_stream)
            && self.gzip.is_none()
            && !self.mask.holds_some()
    }
}

/// Copies a WebSocket both ways. A server's frames are plain bytes, as compression was not offered.
pub async fn relay_websocket(
    (command, server): (OnUpgrade, OnUpgrade),
    mut mask: Mask,
    permit: Permit,
) -> Result<()> {
    let (mut from_command, mut to_command) = tokio::io::split(TokioIo::new(command.await?));
    let (mut from_server, mut to_server) = tokio::io::split(TokioIo::new(server.await?));
    let (sent, received) = permit.as_ref().map(|it| (&it.sent, &it.received)).unzip();
    let [mut up, mut down] = [(); 2].map(|()| vec![0; 64 * 1024]);
    let sending = async {
        while let count @ 1.. = from_command.read(&mut up).await? {
            sent.map(|it| it.fetch_add(count as u64, Ordering::Relaxed));
            to_server.write_all(&up[..count]).await?;
            to_server.flush().await?;
        }
        to_server.shutdown().await
    };
    let receiving = async {
        while let count @ 1.. = from_server.read(&mut down).await? {
            received.map(|it| it.fetch_add(count as u64, Ordering::Relaxed));
            let piece = mask.next(Bytes::copy_from_slice(&down[..count]));
            to_command.write_all(&piece).await?;
            to_command.flush().await?;
        }
        to_command.write_all(&mask.rest()).await?;
        to_command.shutdown().await
    };
    tokio::try_join!(sending, receiving)?;
    Ok(())
}
