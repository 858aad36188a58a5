//! Getting one batch to a receiver, and understanding its answer. Nothing here tries twice.

mod elastic;
mod http;
mod otlp;
mod splunk;
mod syslog;
mod tls;
mod token;
mod webhook;

use std::time::Duration;

use jiff::Timestamp;

pub use tls::TlsFiles;
pub use token::TokenSource;

use crate::destination::Kind;
use crate::format::{Event, Format, Notice, Severity, put};
use crate::{Destination, Result};

/// An event or a notice in a destination's format, with what an envelope needs to know.
#[derive(Clone)]
pub struct Message {
    pub id: String,
    /// `event`, `head` or `session`.
    pub kind: &'static str,
    pub time: Timestamp,
    pub host: String,
    pub severity: Severity,
    pub body: Vec<u8>,
}

impl Message {
    pub fn of_event(event: &Event, destination: &Destination) -> Self {
        let body = match destination.kind {
            Kind::Syslog => syslog::body(event, destination),
            _ => encode(destination, |format, out| format.event(event, out)),
        };
        Self {
            id: event.id().to_string(),
            kind: "event",
            time: event.time(),
            host: event.header.host.clone(),
            severity: event.severity(),
            body,
        }
    }

    pub fn of_notice(notice: &Notice, destination: &Destination) -> Self {
        let body = encode(destination, |format, out| format.notice(notice, out));
        Self {
            id: notice.id.clone(),
            kind: notice.kind(),
            time: notice.time,
            host: notice.host.clone(),
            severity: notice.severity(),
            body,
        }
    }

    pub fn is_event(&self) -> bool {
        self.kind == "event"
    }
}

/// Splunk takes CEF as a JSON string. Quoting it here lets a batch know its true size.
fn encode(destination: &Destination, write: impl FnOnce(Format, &mut Vec<u8>)) -> Vec<u8> {
    let mut body = Vec::new();
    write(destination.format, &mut body);
    if (destination.kind, destination.format) == (Kind::Splunk, Format::Cef) {
        let line = std::mem::take(&mut body);
        put(&mut body, String::from_utf8_lossy(&line));
    }
    body
}

pub trait Transport: Send {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure>;
}

/// Reads the destination's token and certificates. Nothing is connected yet.
pub fn open(destination: &Destination) -> Result<Box<dyn Transport>> {
    Ok(match destination.kind {
        Kind::Elastic => Box::new(elastic::Elastic::new(destination)?),
        Kind::Splunk => Box::new(splunk::Splunk::new(destination)?),
        Kind::Otlp => Box::new(otlp::Otlp::new(destination)?),
        Kind::Syslog => Box::new(syslog::Syslog::new(destination)?),
        Kind::Webhook => Box::new(webhook::Webhook::new(destination)?),
    })
}

/// What a working receiver says about a batch.
pub enum Answer {
    Accepted,
    /// One fate for each message.
    Each(Vec<Fate>),
    /// Something in the batch is unacceptable, or it is too large.
    Refused(String),
    /// It dropped this many messages, does not say which, and forbids sending them again.
    Dropped(u64, String),
}

#[derive(Clone)]
pub enum Fate {
    Accepted,
    /// For what it holds, so sending it again would not help.
    Rejected(String),
    /// The receiver stopped before it.
    Unread,
    Failed(Failure),
}

/// Trouble that is no fault of the messages, which therefore stay due.
#[derive(Debug, Clone)]
pub struct Failure {
    pub(crate) reason: String,
    /// Whether it may pass by itself within seconds.
    pub(crate) is_passing: bool,
    /// How long the receiver asked to be left alone.
    pub(crate) wait: Option<Duration>,
}

impl Failure {
    pub(crate) fn new(reason: String, is_passing: bool) -> Self {
        Self {
            reason,
            is_passing,
            wait: None,
        }
    }
}
