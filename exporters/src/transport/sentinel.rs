//! Microsoft Sentinel, through the Logs Ingestion API of Azure Monitor.

use std::cell::RefCell;

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use ureq::http::StatusCode;

use super::http::{Client, Protocol, is_passing};
use super::{Answer, Failure, Message, Transport};
use crate::destination::Url;
use crate::error::invalid;
use crate::format::json::{self, Encoded, object};
use crate::{Destination, Result};

const INGESTION: Protocol = Protocol {
    path: &[],
    content_type: "application/json",
    scheme: "Bearer",
};
const LOGIN: Protocol = Protocol {
    path: &[],
    content_type: "application/x-www-form-urlencoded",
    scheme: "",
};
const API_VERSION: &str = "api-version=2023-01-01";

pub struct Sentinel {
    destination: Destination,
    login: Client,
    /// The request for a token, by OAuth's client credentials grant.
    form: String,
    anonymous: Client,
    /// `anonymous` with a token, and when to get the next.
    authorized: RefCell<Option<(Client, Timestamp)>>,
}

#[derive(Deserialize)]
struct Grant {
    access_token: String,
    /// In seconds.
    #[serde(default)]
    expires_in: Value,
}

impl Sentinel {
    pub fn new(destination: &Destination) -> Result<Self> {
        let (Some(oauth), Some(secret)) = (&destination.oauth, &destination.token) else {
            return Err(invalid("this type needs a `client_id` and its secret"));
        };
        let secret = secret.read()?;
        let [id, scope, encoded] = [&oauth.client_id, &oauth.scope, &secret].map(|it| encode(it));
        let form = format!(
            "grant_type=client_credentials&client_id={id}&scope={scope}&client_secret={encoded}"
        );
        let mut login = Client::at(&oauth.url, destination, &LOGIN)?;
        login.hide(secret);
        login.hide(encoded);
        let mut anonymous = Client::at(&with_version(&destination.url), destination, &INGESTION)?;
        anonymous.add_headers(&destination.headers);
        Ok(Self {
            destination: destination.clone(),
            login,
            form,
            anonymous,
            authorized: RefCell::default(),
        })
    }

    fn log_in(&self) -> Result<(Client, Timestamp), Failure> {
        let reply = self.login.post(self.form.as_bytes())?;
        if !reply.status.is_success() {
            let failure = self
                .login
                .failure(&reply, is_passing(reply.status.as_u16()));
            return Err(Failure {
                may_be_content: false,
                ..failure
            });
        }
        // The answer is not quoted, since it may hold a token after all.
        let unusable = || {
            Failure::new(
                "the answer to the login holds no usable token".into(),
                false,
            )
        };
        let grant: Grant = serde_json::from_slice(&reply.body).map_err(|_| unusable())?;
        let mut client = self.anonymous.clone();
        (client.authorize(grant.access_token, &self.destination, INGESTION.scheme))
            .map_err(|_| unusable())?;
        let life = grant.expires_in.as_i64().unwrap_or(600).clamp(0, 86_400);
        Ok((
            client,
            Timestamp::now() + SignedDuration::from_secs(life / 2),
        ))
    }
}

impl Transport for Sentinel {
    fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
        // Azure drops a member that the stream does not declare, and still answers 204. So every
        // kind and format of message has the same five columns.
        let rows = batch.iter().map(|message| {
            object()
                .with("TimeGenerated", json::time(message.time))
                .with("Computer", &message.host)
                .with("MessageId", &message.id)
                .with("MessageKind", message.kind.as_str())
                .with("Message", Encoded(&message.body))
        });
        let body = json::to_bytes(Vec::from_iter(rows));
        let known = (self.authorized.take()).filter(|(_, renewal)| Timestamp::now() < *renewal);
        let is_old = known.is_some();
        let (client, renewal) = known.map_or_else(|| self.log_in(), Ok)?;
        let reply = client.post(&body)?;
        if reply.status == StatusCode::UNAUTHORIZED {
            // A token that worked before may have been revoked, and a new one may do.
            return Err(client.failure(&reply, is_old));
        }
        let answer = client.expect(&reply, StatusCode::NO_CONTENT);
        self.authorized.replace(Some((client, renewal)));
        answer
    }
}

fn with_version(url: &Url) -> Url {
    let versioned = format!("{}?{API_VERSION}", url.uri).parse().ok();
    let versioned = versioned.filter(|_| url.uri.query().is_none());
    Url {
        uri: versioned.unwrap_or_else(|| url.uri.clone()),
        ..url.clone()
    }
}

/// A value as it is written in a form.
fn encode(value: &str) -> String {
    let byte = |byte: u8| match byte.is_ascii_alphanumeric() || b"-._".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    value.bytes().map(byte).collect()
}
