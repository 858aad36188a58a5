//! An event or a notice in a destination's format, with what an envelope needs to know.

use jiff::Timestamp;

use super::syslog;
use crate::Destination;
use crate::destination::Kind;
use crate::format::json::to_bytes;
use crate::format::{Event, Format, MessageKind, Notice, Severity, shorten};

/// One that is too large for the destination is shortened.
#[derive(Clone)]
pub struct Message {
    pub id: String,
    pub kind: MessageKind,
    pub time: Timestamp,
    pub host: String,
    /// Its session or, if it has none, its ledger. The messages of each are in order of time.
    pub stream: String,
    pub severity: Severity,
    pub body: Vec<u8>,
}

impl Message {
    pub fn of_event(event: &Event, destination: &Destination) -> Self {
        let body = shorten::event(
            destination.format,
            event,
            room(destination, &event.header.host),
        );
        Self {
            id: event.id().to_string(),
            kind: MessageKind::Event,
            time: event.time(),
            host: event.header.host.clone(),
            stream: event.session_id.into(),
            severity: event.severity(),
            body: quote_for(destination, body),
        }
    }

    pub fn of_notice(notice: &Notice, destination: &Destination) -> Self {
        let body = shorten::notice(destination.format, notice, room(destination, &notice.host));
        Self {
            id: notice.id.clone(),
            kind: notice.kind(),
            time: notice.time,
            host: notice.host.clone(),
            stream: notice.stream(),
            severity: notice.severity(),
            body: quote_for(destination, body),
        }
    }
}

fn room(destination: &Destination, host: &str) -> usize {
    match destination.kind {
        Kind::Syslog => destination.max_message_size - syslog::header_size(host),
        _ => destination.max_message_size,
    }
}

/// Splunk takes CEF as a JSON string. Quoting it here lets a batch know its true size.
fn quote_for(destination: &Destination, body: Vec<u8>) -> Vec<u8> {
    if (destination.kind, destination.format) != (Kind::Splunk, Format::Cef) {
        return body;
    }
    to_bytes(String::from_utf8_lossy(&body))
}
