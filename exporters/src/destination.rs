//! A destination as it is written in the settings, and as it is once checked.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use aixgate_ledger::Filter;
use jiff::SignedDuration;
use serde::Deserialize;
use ureq::http::{HeaderMap, HeaderName, HeaderValue, Uri};

use crate::format::Format;
use crate::transport::{TlsFiles, TokenSource};
use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(15);
/// What rsyslog takes unless it is told otherwise.
const SYSLOG_MESSAGE: usize = 8096;
/// What RFC 5425 requires every receiver to take.
const LEAST_SYSLOG_MESSAGE: usize = 2048;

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
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "conditions, as in {denied_only: true}"
)]
struct FilterSettings {
    denied_only: bool,
    op: Option<String>,
    path: Option<String>,
    profile: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Elastic,
    Splunk,
    Otlp,
    Syslog,
    Webhook,
}

/// A system that the ledger is shipped to. It holds no secret, only where to find one.
#[derive(Debug, Clone)]
pub struct Destination {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    pub(crate) url: Url,
    pub(crate) format: Format,
    pub(crate) index: Option<String>,
    pub(crate) filter: Filter,
    pub(crate) token: Option<TokenSource>,
    pub(crate) token_header: Option<HeaderName>,
    pub(crate) username: Option<String>,
    pub(crate) headers: HeaderMap,
    pub(crate) tls: TlsFiles,
    pub(crate) timeout: Duration,
    pub(crate) max_message_size: usize,
}

impl Destination {
    /// Checks the settings, and opens nothing. Relative paths start at `folder`.
    pub fn new(settings: DestinationSettings, folder: &Path) -> Result<Self> {
        settings.check_name()?;
        let named = |error| invalid(format!("destination `{}`: {error}", settings.name));
        settings.check_keys().map_err(named)?;
        settings.clone().build(folder).map_err(named)
    }

    pub fn name(&self) -> &str {
        &self.name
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

fn invalid(message: impl Into<String>) -> Error {
    Error::Invalid(message.into())
}

fn require(holds: bool, message: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| invalid(message))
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
        let http = [Elastic, Splunk, Otlp, Webhook];
        let keys: [(_, _, &[_]); 7] = [
            ("index", self.index.is_some(), &[Elastic, Splunk]),
            ("token_env", self.token_env.is_some(), &http),
            ("token_file", self.token_file.is_some(), &http),
            ("token_header", self.token_header.is_some(), &http),
            ("username", self.username.is_some(), &http),
            ("headers", self.headers.is_some(), &http),
            (
                "max_message_size",
                self.max_message_size.is_some(),
                &[Syslog],
            ),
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
        let url = Url::parse(&self.url, self.r#type)?;
        let format = self.format()?;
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
        let max_message_size = self.max_message_size.unwrap_or(SYSLOG_MESSAGE);
        require(
            max_message_size >= LEAST_SYSLOG_MESSAGE,
            "`max_message_size` is a number of bytes, 2048 or more",
        )?;
        let headers = self.headers.iter().flatten();
        Ok(Destination {
            name: self.name,
            kind: self.r#type,
            url,
            format,
            index: self.index,
            filter: self.filter.unwrap_or_default().build()?,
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
        })
    }

    fn format(&self) -> Result<Format> {
        match (self.r#type, self.format) {
            (Kind::Elastic, None | Some(Format::Ecs)) => Ok(Format::Ecs),
            (Kind::Elastic, Some(_)) => Err(invalid("this type takes only the format `ecs`")),
            (Kind::Otlp, None | Some(Format::Otlp)) => Ok(Format::Otlp),
            (Kind::Otlp, Some(_)) => Err(invalid("this type takes only the format `otlp`")),
            (_, Some(Format::Otlp)) => Err(invalid("the format `otlp` needs `type: otlp`")),
            (_, format) => Ok(format.unwrap_or(Format::Json)),
        }
    }
}

impl FilterSettings {
    fn build(self) -> Result<Filter> {
        require(
            !(self.path.iter()).any(|glob| glob.contains("${") || glob.starts_with("./")),
            "a filter's `path` knows no project and no variables; start it with `/`, `~/` or `**/`",
        )?;
        let path = self.path.map(
            |glob| match (glob.strip_prefix("~/"), std::env::home_dir()) {
                (Some(rest), Some(home)) => {
                    let home = home.canonicalize().unwrap_or(home);
                    format!("{}/{rest}", globset::escape(&home.to_string_lossy()))
                }
                _ => glob,
            },
        );
        Ok(Filter {
            denied_only: self.denied_only,
            op: self.op.map(|op| op.parse()).transpose()?,
            path: path.map(|glob| glob.parse()).transpose()?,
            profile: self.profile,
            ..Filter::default()
        })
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

/// Messages show only the host and port: some services keep a secret in the path.
#[derive(Debug, Clone)]
pub(crate) struct Url {
    pub uri: Uri,
    /// Without the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
    pub is_secure: bool,
}

impl Url {
    fn parse(text: &str, kind: Kind) -> Result<Self> {
        let expected = || match kind {
            Kind::Syslog => invalid("`url` must be like tls://HOST:6514 or tcp://HOST:514"),
            _ => invalid("`url` must be like https://HOST[:PORT][/PATH]"),
        };
        let uri: Uri = text.trim().parse().map_err(|_| expected())?;
        let scheme = uri.scheme_str().map(str::to_ascii_lowercase);
        let (is_secure, usual_port) = match (kind == Kind::Syslog, scheme.as_deref()) {
            (true, Some("tls")) => (true, 6514),
            (true, Some("tcp")) => (false, 514),
            (false, Some("https")) => (true, 443),
            (false, Some("http")) => (false, 80),
            _ => return Err(expected()),
        };
        let authority = uri.authority().ok_or_else(expected)?;
        require(
            !authority.as_str().contains('@'),
            "credentials do not belong in `url`; use `username` with `token_env` or `token_file`",
        )?;
        let port = match authority.port_u16() {
            None if authority.as_str() == authority.host() => usual_port,
            port => port.ok_or_else(expected)?,
        };
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        if host.is_empty() {
            return Err(expected());
        }
        Ok(Self {
            uri,
            host,
            port,
            is_secure,
        })
    }

    pub fn is_loopback(&self) -> bool {
        self.host == "localhost" || self.host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.uri.host().unwrap_or_default(), self.port)
    }
}
