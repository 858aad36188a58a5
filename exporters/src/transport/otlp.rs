//! OTLP over HTTP, with JSON bodies.

use serde::Deserialize;
use serde_json::Value;

use super::http::{Client, Protocol};
use super::{Answer, Failure, Message, Transport};
use crate::format::otlp::request;
use crate::{Destination, Result};

const PROTOCOL: Protocol = Protocol {
    path: &["/v1/logs"],
    content_type: "application/json",
    scheme: "Bearer",
};

pub struct Otlp(Client);

/// Any other member shows that the answer is not a collector's, as in `{"error": "log in"}`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Response {
    #[serde(alias = "partialSuccess")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialSuccess {
    #[serde(alias = "rejectedLogRecords")]
    rejected_log_records: Value,
    #[serde(alias = "errorMessage")]
    error_message: Option<String>,
}

impl Otlp {
    pub fn new(destination: &Destination) -> Result<Self> {
        Client::new(destination, &PROTOCOL).map(Self)
    }
}

impl Transport for Otlp {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
        let Self(client) = self;
        let records: Vec<_> = batch
            .iter()
            .map(|it| ([&*it.host, &*it.stream], &*it.body))
            .collect();
        let reply = client.post(&request(&records))?;
        match reply.status.as_u16() {
            200..=299 if reply.body.trim_ascii().is_empty() => return Ok(Answer::Accepted),
            200..=299 => {}
            400 | 422 => return Ok(Answer::Spoiled(client.describe(&reply))),
            413 | 429 | 502..=504 => return client.judge(&reply),
            // The protocol forbids retrying any other, even 500.
            _ => return Err(client.failure(&reply, false)),
        }
        let response: Response = serde_json::from_slice(&reply.body)
            .ok()
            .filter(|_| reply.body.trim_ascii().starts_with(b"{"))
            .ok_or_else(|| client.stranger(&reply, "an OTLP response"))?;
        let partial = response.partial_success.unwrap_or_default();
        let count = &partial.rejected_log_records;
        // A 64-bit number may come as a string or as a number.
        match count.as_u64().or_else(|| count.as_str()?.parse().ok()) {
            None | Some(0) => Ok(Answer::Accepted),
            Some(count) => {
                let reason = partial.error_message.as_deref();
                let reason = client.quote(reason.unwrap_or("no reason was given"));
                Ok(Answer::Dropped(count, reason))
            }
        }
    }
}
