//! Getting one batch to a receiver, and understanding its answer. Nothing here tries twice.

mod datadog;
mod elastic;
mod http;
mod message;
mod otlp;
mod proxy;
mod sentinel;
mod splunk;
mod syslog;
mod tls;
mod webhook;

pub use message::Message;

use crate::destination::Kind;
use crate::error::Failure;
use crate::{Destination, Result};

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
        Kind::Sentinel => Box::new(sentinel::Sentinel::new(destination)?),
        Kind::Datadog => Box::new(datadog::Datadog::new(destination)?),
    })
}

/// What a working receiver says about a batch.
pub enum Answer {
    Accepted,
    /// One fate for each message.
    Each(Vec<Fate>),
    /// Something in the batch is unacceptable, or it is too large.
    Refused(String),
    /// As `Refused`, but it may have stored the rest, and forbids sending the batch again.
    Spoiled(String),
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
