//! RFC 5424 messages over TLS (RFC 5425) or TCP (RFC 6587).
//!
//! Syslog has no acknowledgement. The nearest thing is the end of a connection: a receiver that
//! closes in good order after we did has read all that we sent. So each batch has a connection of
//! its own.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustls::pki_types::ServerName;
use rustls::{ClientConfig, ClientConnection, Stream};

use super::tls::{Tls, connection_failure};
use super::{Answer, Failure, Message, Transport};
use crate::destination::{Framing, Url};
use crate::format::Severity;
use crate::{Destination, Result};

/// "Log audit".
const FACILITY: u8 = 13;
const MAX_HOST: usize = 255;
/// The most that a header takes, apart from the host's name.
const HEADER: usize = 64;
/// With the round trip, how long a receiver has to hang up before we do.
const GRACE: Duration = Duration::from_millis(20);

pub struct Syslog {
    url: Url,
    tls: Option<Arc<ClientConfig>>,
    timeout: Duration,
    framing: Framing,
}

/// The most that the header of a message from `host` takes.
pub fn header_size(host: &str) -> usize {
    HEADER + host.len().min(MAX_HOST)
}

impl Syslog {
    pub fn new(destination: &Destination) -> Result<Self> {
        let load = || Tls::load(&destination.tls).map(|tls| tls.for_sockets);
        Ok(Self {
            url: destination.url.clone(),
            tls: destination.url.is_secure.then(load).transpose()?,
            timeout: destination.timeout,
            framing: destination.framing,
        })
    }

    /// Also gives the time that a round trip took.
    fn connect(&self) -> io::Result<(TcpStream, Duration)> {
        let mut error = ErrorKind::NotFound.into();
        for address in (&*self.url.host, self.url.port).to_socket_addrs()? {
            let start = Instant::now();
            match TcpStream::connect_timeout(&address, self.timeout) {
                Ok(socket) => return Ok((socket, start.elapsed())),
                Err(cause) => error = cause,
            }
        }
        Err(error)
    }

    fn deliver(&self, frames: &[u8]) -> io::Result<()> {
        let (socket, round_trip) = self.connect()?;
        socket.set_nodelay(true)?;
        socket.set_write_timeout(Some(self.timeout))?;
        socket.set_read_timeout(Some(self.timeout))?;
        let grace = GRACE + 2 * round_trip;
        let mut plain = &socket;
        let Some(config) = &self.tls else {
            plain.write_all(frames)?;
            self.expect_open(&socket, &mut plain, grace)?;
            return expect_close(&socket, &mut plain);
        };
        let name = ServerName::try_from(self.url.host.clone()).map_err(io::Error::other)?;
        let mut tls = ClientConnection::new(config.clone(), name).map_err(io::Error::other)?;
        let mut stream = Stream::new(&mut tls, &mut plain);
        stream.write_all(frames)?;
        stream.flush()?;
        self.expect_open(&socket, &mut stream, grace)?;
        stream.conn.send_close_notify();
        stream.flush()?;
        expect_close(&socket, &mut stream)
    }

    /// A load balancer with nothing behind it hangs up at once. That must not pass for a receipt.
    fn expect_open(
        &self,
        socket: &TcpStream,
        from: &mut impl Read,
        grace: Duration,
    ) -> io::Result<()> {
        socket.set_read_timeout(Some(grace))?;
        match await_end(from) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => {}
            closed => return Err(closed.err().unwrap_or(io::Error::other("it hung up early"))),
        }
        socket.set_read_timeout(Some(self.timeout))
    }
}

/// Closing with data unread resets a connection, which shows here as an error.
fn expect_close(socket: &TcpStream, from: &mut impl Read) -> io::Result<()> {
    // The receiver may have closed already, in answer to the end of TLS.
    let _ = socket.shutdown(Shutdown::Write);
    await_end(from)?;
    socket.take_error()?.map_or(Ok(()), Err)
}

/// Waits for the end of the stream.
fn await_end(from: &mut impl Read) -> io::Result<()> {
    match from.read_exact(&mut [0]) {
        // Not every receiver ends TLS before it closes, and both give this.
        Err(error) if error.kind() == ErrorKind::UnexpectedEof => Ok(()),
        Err(error) => Err(error),
        Ok(()) => Err(io::Error::other("it answered, which syslog never does")),
    }
}

impl Transport for Syslog {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
        let mut frames = Vec::new();
        for message in batch {
            let header = header(message);
            if self.framing == Framing::OctetCounted {
                let _ = write!(frames, "{} ", header.len() + message.body.len());
            }
            frames.extend_from_slice(header.as_bytes());
            frames.extend_from_slice(&message.body);
            // No format leaves a line feed in a message.
            if self.framing == Framing::Newline {
                frames.push(b'\n');
            }
        }
        match self.deliver(&frames) {
            Ok(()) => Ok(Answer::Accepted),
            Err(error) => Err(connection_failure(&self.url.place(), &error)),
        }
    }
}

/// No byte order mark follows: parsers of JSON and CEF do not expect one.
fn header(message: &Message) -> String {
    let (time, kind) = (message.time, message.kind.as_str());
    let priority = FACILITY * 8
        + match message.severity {
            Severity::Info => 6,
            Severity::Warning => 4,
            Severity::Error => 3,
        };
    let visible = |c: char| if c.is_ascii_graphic() { c } else { '_' };
    let host: String = message.host.chars().map(visible).take(MAX_HOST).collect();
    let host = if host.is_empty() { "-" } else { &host };
    format!("<{priority}>1 {time:.6} {host} aixgate - {kind} - ")
}
