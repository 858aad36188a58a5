//! Datadog's HTTP intake for logs.

use jiff::{SignedDuration, Timestamp};
use ureq::http::{HeaderName, StatusCode};

use super::http::{Client, Protocol};
use super::{Answer, Failure, Message, Transport};
use crate::format::Severity;
use crate::format::json::{Encoded, object, to_bytes};
use crate::{Destination, Result};

const PROTOCOL: Protocol = Protocol {
    path: &["/api/v2/logs"],
    content_type: "application/json",
    scheme: "",
};
/// Datadog takes a log's time only up to 18 hours back. An older one is filed as of its arrival.
const OLDEST: SignedDuration = SignedDuration::from_hours(17);

pub struct Datadog(Client);

impl Datadog {
    pub fn new(destination: &Destination) -> Result<Self> {
        let destination = Destination {
            token_header: Some(HeaderName::from_static("dd-api-key")),
            ..destination.clone()
        };
        Client::new(&destination, &PROTOCOL).map(Self)
    }
}

impl Transport for Datadog {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
        let now = Timestamp::now();
        let logs = batch.iter().map(|message| {
            let status = match message.severity {
                Severity::Info => "info",
                Severity::Warning => "warn",
                Severity::Error => "error",
            };
            let is_recent = now.duration_since(message.time) < OLDEST;
            // Nested, the message's own `host` and `time` are not taken for Datadog's.
            object()
                .with("ddsource", "aixgate")
                .with("service", "aixgate")
                .text("hostname", &message.host)
                .with("status", status)
                .optional(
                    "timestamp",
                    is_recent.then(|| message.time.as_millisecond()),
                )
                .with(
                    "message",
                    format!("{} {}", message.kind.as_str(), message.id),
                )
                .with("aixgate", Encoded(&message.body))
        });
        let body = to_bytes(Vec::from_iter(logs));
        self.0.expect(&self.0.post(&body)?, StatusCode::ACCEPTED)
    }
}
