//! Splunk's HTTP Event Collector.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use super::http::{Client, Protocol};
use super::{Answer, Failure, Fate, Message, Transport};
use crate::format::Format;
use crate::format::json::{Encoded, object, put};
use crate::{Destination, Result};

const PROTOCOL: Protocol = Protocol {
    path: &["/services/collector", "/event"],
    content_type: "application/json",
    scheme: "Splunk",
};

/// Invalid data, a missing or blank event, and bad indexed fields. The collector's other codes,
/// such as 7 for a wrong index, are about its set-up.
const ABOUT_AN_EVENT: [u32; 4] = [6, 12, 13, 15];
/// Success, and success with a warning that a queue is nearly full.
const TAKEN: [u32; 3] = [0, 24, 25];

pub struct Splunk {
    client: Client,
    format: Format,
    index: String,
}

#[derive(Deserialize)]
struct Status {
    code: u32,
    #[serde(default)]
    text: String,
    /// Counted from 0. The collector keeps the events before it, and reads no further.
    #[serde(rename = "invalid-event-number")]
    culprit: Option<usize>,
}

impl Splunk {
    pub fn new(destination: &Destination) -> Result<Self> {
        Ok(Self {
            client: Client::new(destination, &PROTOCOL)?,
            format: destination.format,
            index: destination.index.clone().unwrap_or_default(),
        })
    }

    fn envelope(&self, message: &Message) -> impl Serialize {
        object()
            .with("time", message.time.as_microsecond() as f64 / 1e6)
            .text("host", &message.host)
            .with("source", "aixgate")
            .with("sourcetype", format!("aixgate:{}", self.format.name()))
            .text("index", &self.index)
            .with("event", Encoded(&message.body))
    }
}

impl Transport for Splunk {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
        let mut body = Vec::new();
        for message in batch {
            put(&mut body, self.envelope(message));
            body.push(b'\n');
        }
        let reply = self.client.post(&body)?;
        let status = serde_json::from_slice::<Status>(&reply.body).ok();
        match (reply.status.as_u16(), status) {
            (200..=299, Some(status)) if TAKEN.contains(&status.code) => Ok(Answer::Accepted),
            (200..=299, _) => Err(self.client.stranger(&reply, "a collector's success")),
            (400, Some(status)) if !ABOUT_AN_EVENT.contains(&status.code) && status.code != 0 => {
                Err(self.client.failure(&reply, false))
            }
            (
                400,
                Some(Status {
                    culprit: Some(culprit),
                    text,
                    ..
                }),
            ) if culprit < batch.len() => {
                let fate = |place: usize| match place.cmp(&culprit) {
                    Ordering::Less => Fate::Accepted,
                    Ordering::Equal => Fate::Rejected(self.client.quote(&text)),
                    Ordering::Greater => Fate::Unread,
                };
                Ok(Answer::Each((0..batch.len()).map(fate).collect()))
            }
            _ => self.client.judge(&reply),
        }
    }
}
