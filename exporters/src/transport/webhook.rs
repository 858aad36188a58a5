//! A POST with one message a line.

use super::http::{Client, Protocol};
use super::{Answer, Failure, Message, Transport};
use crate::format::Format;
use crate::{Destination, Result};

pub struct Webhook(Client);

impl Webhook {
    pub fn new(destination: &Destination) -> Result<Self> {
        let protocol = Protocol {
            path: &[],
            content_type: match destination.format {
                Format::Cef => "text/plain; charset=utf-8",
                _ => "application/x-ndjson",
            },
            scheme: "Bearer",
        };
        Client::new(destination, &protocol).map(Self)
    }
}

impl Transport for Webhook {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
        let mut body = Vec::new();
        for message in batch {
            body.extend_from_slice(&message.body);
            body.push(b'\n');
        }
        self.0.judge(&self.0.post(&body)?)
    }
}
