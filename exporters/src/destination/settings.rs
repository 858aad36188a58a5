//! A destination as it is written in the settings, and the checks on it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use jiff::SignedDuration;
use serde::Deserialize;
use ureq::http::{HeaderName, HeaderValue};

use super::url::Schemes;
use super::wanted::FilterSettings;
use super::{Destination, Framing, Kind, OAuth, TlsFiles, TokenSource, Url};
use crate::Result;
use crate::error::{invalid, require};
use crate::format::Format;

const TIMEOUT: Duration = Duration::from_secs(15);
/// What RFC 5425 requires every syslog receiver to take.
const LEAST_MESSAGE: usize = 2048;
/// A digest's signatures and envelope leave too little room in less.
const LEAST_FOR_DIGESTS: usize = 4096;

/// One entry of `destinations`. `docs/destinations.md` explains the keys.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a destination with name, type and url"
)]
pub struct DestinationSettings {
    name: String,
    r#type: Kind,
    url: String,
    format: Option<Format>,
    index: Option<String>,
    filter: Option<FilterSettings>,
    token_env: Option<String>,
    token_file: Option<PathBuf>,
    token_header: Option<String>,
    username: Option<String>,
    headers: Option<BTreeMap<String, String>>,
    ca_file: Option<PathBuf>,
    cert_file: Option<PathBuf>,
    key_file: Option<PathBuf>,
    timeout: Option<String>,
    max_message_size: Option<usize>,
    framing: Option<Framing>,
    assume_delivered: Option<bool>,
    digests: Option<bool>,
    tenant_id: Option<String>,
    client_id: Option<String>,
    token_url: Option<String>,
    scope: Option<String>,
}

impl Destination {
    /// Checks the settings, and opens nothing. Relative paths start at `folder`.
    pub fn new(settings: DestinationSettings, folder: &Path) -> Result<Self> {
        settings.check_name()?;
        let named = |error| invalid(format!("destination `{}`: {error}", settings.name));
        settings.check_keys().map_err(named)?;
        settings.clone().build(folder).map_err(named)
    }
}

impl DestinationSettings {
    /// The name becomes a file's.
    fn check_name(&self) -> Result<()> {
        let plain = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
        let name = &self.name;
        require(
            (1..=64).contains(&name.len()) && name.chars().all(plain) && !name.starts_with('.'),
            "a destination's name has 1 to 64 letters, digits, `-`, `_` or `.`, and no `.` first",
        )
    }

    /// A key that would be ignored is a mistake.
    fn check_keys(&self) -> Result<()> {
        use Kind::*;
        let http = [Elastic, Splunk, Otlp, Webhook, Sentinel, Datadog];
        let any_login = [Elastic, Splunk, Otlp, Webhook];
        let keys: [(_, _, &[_]); 12] = [
            ("index", self.index.is_some(), &[Elastic, Splunk]),
            ("token_env", self.token_env.is_some(), &http),
            ("token_file", self.token_file.is_some(), &http),
            ("token_header", self.token_header.is_some(), &any_login),
            ("username", self.username.is_some(), &any_login),
            ("headers", self.headers.is_some(), &http),
            ("framing", self.framing.is_some(), &[Syslog]),
            (
                "assume_delivered",
                self.assume_delivered.is_some(),
                &[Syslog],
            ),
            ("tenant_id", self.tenant_id.is_some(), &[Sentinel]),
            ("client_id", self.client_id.is_some(), &[Sentinel]),
            ("token_url", self.token_url.is_some(), &[Sentinel]),
            ("scope", self.scope.is_some(), &[Sentinel]),
        ];
        for (key, is_set, kinds) in keys {
            let applies = !is_set || kinds.contains(&self.r#type);
            require(applies, &format!("`{key}` does not apply to this type"))?;
        }
        require(
            self.cert_file.is_some() == self.key_file.is_some(),
            "a client certificate needs both `cert_file` and `key_file`",
        )?;
        let has_token = self.token_env.is_some() || self.token_file.is_some();
        require(
            has_token || !matches!(self.r#type, Sentinel | Datadog),
            "this type needs `token_env` or `token_file`",
        )?;
        match (&self.username, &self.token_header) {
            (None, None) => Ok(()),
            (Some(_), Some(_)) => Err(invalid("give `username` or `token_header`, not both")),
            _ => require(
                has_token,
                "`username` and `token_header` need `token_env` or `token_file`",
            ),
        }
    }

    fn build(self, folder: &Path) -> Result<Destination> {
        let url = self.url()?;
        let format = self.format()?;
        let max_message_size = self.max_message_size()?;
        let has_digests = self.has_digests(format, max_message_size)?;
        let oauth = (self.r#type == Kind::Sentinel).then(|| self.oauth());
        let file = |path: Option<PathBuf>| path.map(|path| locate(&path, folder));
        let token = match (self.token_env, file(self.token_file)) {
            (Some(_), Some(_)) => {
                return Err(invalid("give `token_env` or `token_file`, not both"));
            }
            (Some(name), None) => Some(variable(name)?),
            (None, path) => path.map(TokenSource::File),
        };
        require(
            token.is_none() || url.is_secure || url.is_loopback(),
            "the token would cross the network unencrypted; use an https:// url",
        )?;
        require(
            url.is_secure || (self.ca_file.is_none() && self.cert_file.is_none()),
            "certificates are given, but the url does not use TLS",
        )?;
        let headers = self.headers.iter().flatten();
        Ok(Destination {
            name: self.name,
            kind: self.r#type,
            url,
            format,
            index: self.index,
            wanted: self.filter.unwrap_or_default().build()?,
            token,
            token_header: self.token_header.as_deref().map(header_name).transpose()?,
            username: self.username,
            headers: headers.map(header).collect::<Result<_>>()?,
            tls: TlsFiles {
                ca: file(self.ca_file),
                cert: file(self.cert_file),
                key: file(self.key_file),
            },
            timeout: self.timeout.as_deref().map_or(Ok(TIMEOUT), timeout)?,
            max_message_size,
            framing: self.framing.unwrap_or_default(),
            oauth: oauth.transpose()?,
            has_digests,
            is_delivery_assumed: self.assume_delivered.unwrap_or(false),
        })
    }

    fn url(&self) -> Result<Url> {
        if self.r#type == Kind::Syslog {
            return Url::parse(&self.url, Schemes::Syslog);
        }
        let url = Url::parse(&self.url, Schemes::Http)?;
        require(
            self.r#type != Kind::Sentinel || url.uri.path().contains("/streams/"),
            "`url` must be like https://ENDPOINT/dataCollectionRules/IMMUTABLE_ID/streams/STREAM",
        )?;
        Ok(url)
    }

    fn max_message_size(&self) -> Result<usize> {
        let size = self.max_message_size.unwrap_or(match self.r#type {
            // What rsyslog takes unless it is told otherwise.
            Kind::Syslog => 8096,
            // Azure cuts a value at 64 KB, wherever that falls.
            Kind::Sentinel => 60_000,
            // A request of one such event stays below the usual limit of a megabyte.
            _ => 500_000,
        });
        let message = "`max_message_size` is a number of bytes, 2048 or more";
        require(size >= LEAST_MESSAGE, message).map(|()| size)
    }

    fn has_digests(&self, format: Format, max_message_size: usize) -> Result<bool> {
        let is_possible = matches!(format, Format::Json | Format::Ocsf | Format::Ecs)
            && max_message_size >= LEAST_FOR_DIGESTS;
        require(
            is_possible || self.digests != Some(true),
            "`digests` need the format `json`, `ocsf` or `ecs`, and a `max_message_size` of 4096 or more",
        )?;
        Ok(self.digests.unwrap_or(is_possible))
    }

    fn oauth(&self) -> Result<OAuth> {
        let is_plain = |id: &str| {
            id.chars()
                .all(|c| c.is_ascii_alphanumeric() || "-.".contains(c))
        };
        let url = match (&self.tenant_id, &self.token_url) {
            (None, Some(url)) => url.clone(),
            (Some(tenant), None) if is_plain(tenant) && !tenant.is_empty() => {
                format!("https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token")
            }
            _ => {
                return Err(invalid(
                    "give the directory's id as `tenant_id`, or else a `token_url`",
                ));
            }
        };
        let url = Url::parse(&url, Schemes::Http).ok();
        let url = url.filter(|url| url.is_secure || url.is_loopback());
        let scope = self.scope.as_deref();
        Ok(OAuth {
            url: url.ok_or_else(|| invalid("`token_url` must be like https://HOST/PATH"))?,
            client_id: (self.client_id.clone())
                .ok_or_else(|| invalid("this type needs the application's `client_id`"))?,
            scope: scope.unwrap_or("https://monitor.azure.com/.default").into(),
        })
    }

    fn format(&self) -> Result<Format> {
        match (self.r#type, self.format) {
            (Kind::Elastic, None | Some(Format::Ecs)) => Ok(Format::Ecs),
            (Kind::Elastic, Some(_)) => Err(invalid("this type takes only the format `ecs`")),
            (Kind::Otlp, None | Some(Format::Otlp)) => Ok(Format::Otlp),
            (Kind::Otlp, Some(_)) => Err(invalid("this type takes only the format `otlp`")),
            (_, Some(Format::Otlp)) => Err(invalid("the format `otlp` needs `type: otlp`")),
            (Kind::Sentinel | Kind::Datadog, Some(Format::Cef)) => Err(invalid(
                "this type takes the format `json`, `ocsf` or `ecs`",
            )),
            (_, format) => Ok(format.unwrap_or(Format::Json)),
        }
    }
}

fn locate(path: &Path, folder: &Path) -> PathBuf {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => home.join(rest),
        _ => folder.join(path),
    }
}

/// The message does not repeat the value, which may be the token itself.
fn variable(name: String) -> Result<TokenSource> {
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    require(
        name.chars().all(plain) && name.starts_with(|c: char| !c.is_ascii_digit()),
        "`token_env` is the name of a variable, as in SOC_TOKEN, with no `$`",
    )?;
    Ok(TokenSource::Variable(name))
}

fn header_name(name: &str) -> Result<HeaderName> {
    name.parse()
        .map_err(|_| invalid("a header's name has only letters, digits and `-`"))
}

fn header((name, value): (&String, &String)) -> Result<(HeaderName, HeaderValue)> {
    let name = header_name(name)?;
    require(
        name != "authorization",
        "credentials do not belong in `headers`; use `token_env` or `token_file`",
    )?;
    let value = value.parse();
    let unfit = || invalid(format!("the header `{name}` has a control character in it"));
    Ok((name.clone(), value.map_err(|_| unfit())?))
}

fn timeout(text: &str) -> Result<Duration> {
    let span = text.parse::<SignedDuration>().ok();
    span.and_then(|span| Duration::try_from(span).ok())
        .filter(|span| (100..=600_000).contains(&span.as_millis()))
        .ok_or_else(|| invalid("`timeout` is between 100ms and 10m, with its unit, as in 30s"))
}
