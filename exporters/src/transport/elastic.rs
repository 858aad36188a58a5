//! The `_bulk` endpoint of Elasticsearch and OpenSearch.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;

use super::http::{Client, Protocol, is_passing};
use super::{Answer, Failure, Fate, Message, Transport};
use crate::format::json::{object, put};
use crate::{Destination, Result};

const PROTOCOL: Protocol = Protocol {
    path: &["/_bulk"],
    content_type: "application/x-ndjson",
    scheme: "ApiKey",
};

pub struct Elastic {
    client: Client,
    index: String,
}

#[derive(Deserialize)]
struct Bulk {
    errors: bool,
    /// Each has one member, named for its action.
    #[serde(default)]
    items: Vec<BTreeMap<String, Item>>,
}

#[derive(Deserialize)]
struct Item {
    status: u16,
    #[serde(default)]
    error: Value,
    /// `used` if the document went to a data stream's store of failures, where no search finds it.
    #[serde(default)]
    failure_store: Value,
}

impl Elastic {
    pub fn new(destination: &Destination) -> Result<Self> {
        Ok(Self {
            client: Client::new(destination, &PROTOCOL)?,
            index: destination.index.as_deref().unwrap_or("aixgate").into(),
        })
    }

    fn fate(&self, item: &Item) -> Fate {
        let kind = item.error["type"].as_str().unwrap_or_default();
        let reason = || {
            let words = item.error["reason"].as_str().unwrap_or_default();
            let status = item.status;
            self.client.quote(&format!("{status} {kind}: {words}"))
        };
        match item.status {
            200..=299 if item.failure_store == "used" => {
                Fate::Rejected("it could not be indexed, and went to the failure store".into())
            }
            // The id is taken: an earlier attempt got through, though its answer did not.
            200..=299 | 409 => Fate::Accepted,
            // Such as `index_closed_exception`, which is no fault of this document.
            400 | 413 if !kind.contains("index_") => Fate::Rejected(reason()),
            status => Fate::Failed(Failure::new(reason(), is_passing(status))),
        }
    }
}

impl Transport for Elastic {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
        let mut body = Vec::new();
        for message in batch {
            // `create` never overwrites, and is the only action that a data stream takes.
            let place = object()
                .text("_index", &self.index)
                .text("_id", &message.id);
            put(&mut body, object().with("create", place));
            body.push(b'\n');
            body.extend_from_slice(&message.body);
            body.push(b'\n');
        }
        let reply = self.client.post(&body)?;
        if !reply.status.is_success() {
            return self.client.judge(&reply);
        }
        let stranger = || self.client.stranger(&reply, "an answer to a bulk request");
        let bulk: Bulk = serde_json::from_slice(&reply.body).map_err(|_| stranger())?;
        let items = bulk.items.iter().flat_map(BTreeMap::values);
        match items.map(|item| self.fate(item)).collect::<Vec<_>>() {
            fates if fates.len() == batch.len() => Ok(Answer::Each(fates)),
            fates if fates.is_empty() && !bulk.errors => Ok(Answer::Accepted),
            _ => Err(stranger()),
        }
    }
}
