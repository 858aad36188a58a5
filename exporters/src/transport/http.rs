//! What the HTTP destinations share: credentials, time limits, and the meaning of a status.

use std::io;
use std::io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use ureq::Agent;
use ureq::http::header::{AUTHORIZATION, CONTENT_TYPE, RETRY_AFTER};
use ureq::http::{HeaderMap, HeaderValue, Request, StatusCode, Uri};

use super::tls::{Tls, connection_failure};
use super::{Answer, Failure, proxy};
use crate::destination::Url;
use crate::format::shorten::clip;
use crate::{Destination, Error, Result};

/// Room for an error about each message of a batch.
const MAX_REPLY: u64 = 16 << 20;
const MAX_QUOTE: usize = 300;
/// A shorter piece of a url is more likely a word than a secret.
const MIN_SECRET: usize = 8;
/// Ends an exchange that never stalls for `timeout`, and yet never ends.
const MAX_EXCHANGE: Duration = Duration::from_secs(600);
const MAX_WAIT: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    url: String,
    place: String,
    headers: HeaderMap,
    /// The token in each form that a receiver could repeat it in.
    secrets: Vec<String>,
    /// The parts of the url that could be a secret, longest first.
    private: Vec<String>,
}

/// How a protocol uses HTTP.
pub struct Protocol {
    /// Added to the url, unless that has the first part of it already.
    pub path: &'static [&'static str],
    pub content_type: &'static str,
    /// The word before the token.
    pub scheme: &'static str,
}

pub struct Reply {
    pub status: StatusCode,
    pub body: Vec<u8>,
    pub wait: Option<Duration>,
}

impl Client {
    /// A client for the destination's url, with its headers and its token.
    pub fn new(destination: &Destination, protocol: &Protocol) -> Result<Self> {
        let mut client = Self::at(&destination.url, destination, protocol)?;
        client.add_headers(&destination.headers);
        if let Some(source) = &destination.token {
            client.authorize(source.read()?, destination, protocol.scheme)?;
        }
        Ok(client)
    }

    /// A client that takes only its certificates and time limit from the destination.
    pub fn at(url: &Url, destination: &Destination, protocol: &Protocol) -> Result<Self> {
        let timeout = &destination.timeout;
        let mut config = Agent::config_builder()
            .http_status_as_error(false)
            // A redirect would turn the POST into a GET, or take the record elsewhere.
            .max_redirects(0)
            .user_agent(concat!("aixgate/", env!("CARGO_PKG_VERSION")))
            .timeout_resolve(Some(*timeout))
            .timeout_connect(Some(*timeout))
            .timeout_per_write(Some(*timeout))
            .timeout_per_read(Some(*timeout))
            .timeout_global(Some(MAX_EXCHANGE));
        if url.is_secure {
            config = config.tls_config(Tls::load(&destination.tls)?.for_http);
        }
        // A proxy would see all of a plain request, and has a loopback of its own.
        config = config.proxy(match url.is_secure && !url.is_loopback() {
            true => proxy::for_host(&url.host, |name| std::env::var(name).ok())?,
            false => None,
        });
        let mut client = Self {
            agent: config.build().new_agent(),
            url: endpoint(&url.uri.to_string(), protocol.path),
            place: url.place(),
            headers: HeaderMap::new(),
            secrets: Vec::new(),
            private: private_parts(&url.uri, protocol.path),
        };
        let content_type = HeaderValue::from_static(protocol.content_type);
        client.headers.insert(CONTENT_TYPE, content_type);
        Ok(client)
    }

    pub fn add_headers(&mut self, headers: &HeaderMap) {
        self.headers.extend(headers.clone());
    }

    /// Masks `secret` wherever an answer repeats it.
    pub fn hide(&mut self, secret: String) {
        self.secrets.push(secret);
    }

    pub fn authorize(
        &mut self,
        token: String,
        destination: &Destination,
        scheme: &str,
    ) -> Result<()> {
        let (name, value) = match (&destination.token_header, &destination.username) {
            (Some(name), _) => (name.clone(), token.clone()),
            (None, None) => (AUTHORIZATION, format!("{scheme} {token}")),
            (None, Some(user)) => {
                let encoded = BASE64_STANDARD.encode(format!("{user}:{token}"));
                self.secrets.push(encoded.clone());
                (AUTHORIZATION, format!("Basic {encoded}"))
            }
        };
        let mut value = HeaderValue::try_from(value)
            .map_err(|_| Error::Invalid("the token does not fit in a header".into()))?;
        value.set_sensitive(true);
        self.headers.insert(name, value);
        self.secrets.push(token);
        Ok(())
    }

    pub fn post(&self, body: &[u8]) -> Result<Reply, Failure> {
        let exchange = || {
            let mut request = Request::post(&self.url).body(body)?;
            *request.headers_mut() = self.headers.clone();
            let mut response = self.agent.run(request)?;
            let wait = response.headers().get(RETRY_AFTER);
            Ok(Reply {
                status: response.status(),
                wait: wait.and_then(|it| retry_after(it.to_str().ok()?, Timestamp::now())),
                body: (response.body_mut().with_config().limit(MAX_REPLY)).read_to_vec()?,
            })
        };
        exchange().map_err(|error| {
            let error = match error {
                ureq::Error::Io(error) => error,
                ureq::Error::Timeout(_) => io::ErrorKind::TimedOut.into(),
                ureq::Error::Rustls(error) => io::Error::other(error),
                other => io::Error::other(self.quote(&other.to_string())),
            };
            // A server that will not take a body may answer and close before it is all sent
            // (RFC 9112, section 9.5). Its answer is then lost.
            let is_cut = matches!(
                error.kind(),
                BrokenPipe | ConnectionReset | ConnectionAborted | UnexpectedEof
            );
            Failure {
                may_be_content: is_cut,
                ..connection_failure(&self.place, &error)
            }
        })
    }

    /// What a status means where the protocol says nothing else.
    pub fn judge(&self, reply: &Reply) -> Result<Answer, Failure> {
        match reply.status.as_u16() {
            200..=299 => Ok(Answer::Accepted),
            400 | 413 | 422 => Ok(Answer::Refused(self.describe(reply))),
            status => Err(self.failure(reply, is_passing(status))),
        }
    }

    /// As [`Self::judge`], for a protocol whose success has one status only.
    pub fn expect(&self, reply: &Reply, success: StatusCode) -> Result<Answer, Failure> {
        if reply.status.is_success() && reply.status != success {
            return Err(self.stranger(reply, &format!("its receipt, {success}")));
        }
        self.judge(reply)
    }

    pub fn failure(&self, reply: &Reply, is_passing: bool) -> Failure {
        Failure {
            reason: self.describe(reply),
            is_passing,
            // A firewall answers so when a body looks like an attack, as an agent's commands may.
            may_be_content: reply.status == StatusCode::FORBIDDEN,
            wait: reply.wait,
        }
    }

    /// For a success that is not the protocol's, such as a login page.
    pub fn stranger(&self, reply: &Reply, expected: &str) -> Failure {
        let reason = format!("{}, which is not {expected}", self.describe(reply));
        Failure::new(reason, false)
    }

    pub fn describe(&self, reply: &Reply) -> String {
        let Self { place, .. } = self;
        let status = reply.status;
        match &*self.quote(&String::from_utf8_lossy(&reply.body)) {
            "" => format!("{place} answered {status}"),
            words => format!("{place} answered {status}: {words}"),
        }
    }

    /// A receiver's words, on one short line and without the token or the url's path and query.
    pub fn quote(&self, words: &str) -> String {
        let mut words = words.to_owned();
        let tokens = self.secrets.iter().map(|it| (it, "[token]"));
        for (secret, mask) in tokens.chain(self.private.iter().map(|it| (it, "[url]"))) {
            let in_json = serde_json::Value::from(&**secret).to_string();
            let in_json = &in_json[1..in_json.len() - 1];
            for form in [secret, in_json, &in_json.replace('/', r"\/")] {
                words = words.replace(form, mask);
            }
        }
        let words: Vec<_> = words.split_whitespace().take(MAX_QUOTE).collect();
        clip(&words.join(" "), MAX_QUOTE).into_owned()
    }
}

/// The path, the query and their longer pieces, as sent and decoded. The protocol's path is no secret.
fn private_parts(uri: &Uri, public: &[&str]) -> Vec<String> {
    let wholes = [uri.path(), uri.query().unwrap_or_default()];
    let pieces = wholes.iter().flat_map(|it| it.split(['/', '&', '=', ';']));
    let public = public.concat();
    let mut parts: Vec<_> = (pieces.filter(|it| it.len() >= MIN_SECRET).chain(wholes))
        .filter(|it| it.len() > 1 && !public.contains(it))
        .flat_map(|it| [it.to_owned(), percent_decoded(it)])
        .collect();
    parts.sort_by_key(|it| std::cmp::Reverse(it.len()));
    parts
}

fn percent_decoded(text: &str) -> String {
    let mut pieces = text.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        match piece
            .get(..2)
            .and_then(|it| u8::from_str_radix(it, 16).ok())
        {
            Some(byte) => bytes.extend([byte].into_iter().chain(piece[2..].bytes())),
            None => bytes.extend([b'%'].into_iter().chain(piece.bytes())),
        }
    }
    String::from_utf8_lossy(&bytes).into()
}

pub fn is_passing(status: u16) -> bool {
    matches!(status, 408 | 425 | 429 | 500 | 502..=504)
}

/// Users give either the server's address or the whole endpoint.
fn endpoint(url: &str, path: &[&str]) -> String {
    let (base, query) = url.split_at(url.find('?').unwrap_or(url.len()));
    match path.first() {
        Some(first) if !base.contains(first) => {
            [base.trim_end_matches('/'), &path.concat(), query].concat()
        }
        _ => url.to_owned(),
    }
}

/// The header is a number of seconds or a date.
fn retry_after(text: &str, now: Timestamp) -> Option<Duration> {
    let wait = match text.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let parser = jiff::fmt::rfc2822::DateTimeParser::new();
            let time = parser.parse_timestamp(text).ok()?;
            time.duration_since(now).try_into().ok()?
        }
    };
    Some(wait.min(MAX_WAIT))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_added_once() {
        let hec = |url| endpoint(url, &["/services/collector", "/event"]);
        assert_eq!(hec("https://h/"), "https://h/services/collector/event");
        assert_eq!(
            hec("https://h/p?c=1"),
            "https://h/p/services/collector/event?c=1"
        );
        assert_eq!(
            hec("https://h/services/collector"),
            "https://h/services/collector"
        );
        assert_eq!(endpoint("https://h/in/", &[]), "https://h/in/");
    }

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let now = "2026-03-10T12:00:00Z".parse().unwrap();
        let seconds = |text| retry_after(text, now).map(|wait| wait.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Tue, 10 Mar 2026 12:01:30 GMT"), Some(90));
        assert_eq!(seconds("18446744073709551615"), Some(3600));
        assert_eq!(seconds("Tue, 10 Mar 2026 11:00:00 GMT"), None);
        assert_eq!(seconds("soon"), None);
    }
}
