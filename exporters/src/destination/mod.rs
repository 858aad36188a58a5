//! A destination once its settings are checked. The transports read it, and it knows none of them.

mod secrets;
mod settings;
mod url;
mod wanted;

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::Deserialize;
use ureq::http::{HeaderMap, HeaderName};

pub use secrets::{TlsFiles, TokenSource, read_file};
pub use settings::DestinationSettings;
pub use url::Url;
pub use wanted::{Level, Wanted};

use crate::format::Format;

/// How a syslog receiver tells where a message ends (RFC 6587).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Framing {
    #[default]
    OctetCounted,
    Newline,
}

/// Where the token is exchanged for a short-lived one, as an OAuth client's secret.
#[derive(Debug, Clone)]
pub(crate) struct OAuth {
    pub url: Url,
    pub client_id: String,
    pub scope: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Elastic,
    Splunk,
    Otlp,
    Syslog,
    Webhook,
    Sentinel,
    Datadog,
}

/// A system that the ledger is shipped to. It holds no secret, only where to find one.
#[derive(Debug, Clone)]
pub struct Destination {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) url: Url,
    pub(crate) format: Format,
    pub(crate) index: Option<String>,
    pub(crate) wanted: Wanted,
    pub(crate) token: Option<TokenSource>,
    pub(crate) token_header: Option<HeaderName>,
    pub(crate) username: Option<String>,
    pub(crate) headers: HeaderMap,
    pub(crate) tls: TlsFiles,
    pub(crate) timeout: Duration,
    pub(crate) max_message_size: usize,
    pub(crate) framing: Framing,
    pub(crate) oauth: Option<OAuth>,
    pub(crate) has_digests: bool,
    pub(crate) is_delivery_assumed: bool,
}

impl Destination {
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the receiver says what it has stored. One that does not may have lost anything.
    pub fn gives_receipts(&self) -> bool {
        self.kind != Kind::Syslog
    }

    /// Whether having sent a session is reason enough to delete it.
    pub fn allows_pruning(&self) -> bool {
        self.gives_receipts() || self.is_delivery_assumed
    }

    /// Whether its messages are followed by signed digests.
    pub fn has_digests(&self) -> bool {
        self.has_digests
    }

    /// The variable that holds the token.
    pub fn secret_variable(&self) -> Option<&str> {
        match &self.token {
            Some(TokenSource::Variable(name)) => Some(name),
            _ => None,
        }
    }

    /// The files that hold the token and the client's key.
    pub fn secret_files(&self) -> impl Iterator<Item = &Path> {
        let token = match &self.token {
            Some(TokenSource::File(path)) => Some(path),
            _ => None,
        };
        let files = token.into_iter().chain(&self.tls.key);
        files.map(PathBuf::as_path)
    }

    /// The certificates. Whoever can change them can stop or divert shipping.
    pub fn trusted_files(&self) -> impl Iterator<Item = &Path> {
        let files = self.tls.ca.iter().chain(&self.tls.cert);
        files.map(PathBuf::as_path)
    }

    /// The token as it is now, for those who must keep it out of other places.
    pub fn token(&self) -> Option<String> {
        self.token.as_ref()?.read().ok()
    }
}
