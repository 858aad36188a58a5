//! A connection that counts its bytes, and the copying between two.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use hyper::body::Bytes;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;

use super::pump::{Broken, add, pump};
use crate::gate::Egress;

/// A stream, and what has been read from it beyond the answer to CONNECT.
pub type Connected = (TcpStream, Bytes);

/// To a server.
pub struct Link {
    stream: TcpStream,
    greeting: Bytes,
    /// `None` if the server is in the sandbox.
    egress: Option<Egress>,
}

impl Link {
    pub fn new((stream, greeting): Connected, egress: Option<Egress>) -> Self {
        Self {
            stream,
            greeting,
            egress,
        }
    }

    /// Copies both ways until both have ended. `early` is what the client has sent already.
    pub async fn relay(mut self, mut client: TcpStream, early: &[u8]) -> io::Result<()> {
        self.write_all(early).await?;
        let egress = self.egress.as_ref();
        client.write_all(&self.greeting).await?;
        add(egress.map(|it| &it.received), self.greeting.len());
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = self.stream.split();
        let up = pump(from_client, to_server, egress.map(|it| &it.sent));
        let down = pump(from_server, to_client, egress.map(|it| &it.received));
        let (mut up, mut down) = (Box::pin(up), Box::pin(down));
        let ended = tokio::select! {
            ended = &mut up => match ended {
                // A server that stops reading may still have an answer on its way.
                Ok(()) | Err(Broken::Writing(_)) => down.as_mut().await,
                failed => failed,
            },
            ended = &mut down => match ended {
                Ok(()) => up.as_mut().await,
                failed => failed,
            },
        };
        drop((up, down));
        let Err(Broken::Reading(error) | Broken::Writing(error)) = ended else {
            return Ok(());
        };
        egress.map(|it| it.error.set(error.to_string()));
        // An orderly end would pass what was cut short for the whole.
        client.set_zero_linger().and(self.stream.set_zero_linger())
    }
}

impl AsyncRead for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        buffer: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.stream).poll_read(context, buffer))?;
        let received = self.egress.as_ref().map(|it| &it.received);
        add(received, buffer.filled().len() - before);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        let written = ready!(Pin::new(&mut self.stream).poll_write(context, data))?;
        add(self.egress.as_ref().map(|it| &it.sent), written);
        Poll::Ready(Ok(written))
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
