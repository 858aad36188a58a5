//! A server that a credential may be sent to.

use std::fmt;

use crate::policy::{Endpoint, Host};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Origin {
    pub endpoint: Endpoint,
    /// False only if it was written with `http://`.
    pub needs_tls: bool,
}

impl Origin {
    /// `HOST[:PORT]`, with or without a scheme.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (needs_tls, rest) = match text.split_once("://") {
            None => (true, text),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("https") => (true, rest),
            Some((scheme, rest)) if scheme.eq_ignore_ascii_case("http") => (false, rest),
            Some(_) => return Err("a credential goes only to https:// and http:// servers".into()),
        };
        let rest = rest.strip_suffix('/').unwrap_or(rest);
        let (host, port) = match rest.rsplit_once(':') {
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, port),
            _ => (rest, if needs_tls { "443" } else { "80" }),
        };
        // No message repeats the text, which may be a URL with a password.
        match (Host::parse(host), port.parse()) {
            _ if rest.contains('/') => Err("a host has no path; limit paths with `allow`".into()),
            _ if rest.contains('*') => Err("name each host in full, without wildcards".into()),
            (Host::Name(_) | Host::Address(_), Ok(0) | Err(_)) => {
                Err("a port is one number from 1 to 65535".into())
            }
            (Host::Malformed(_), _) => Err("a host is written as NAME or NAME:PORT".into()),
            (host, Ok(port)) => Ok(Self {
                endpoint: Endpoint { host, port },
                needs_tls,
            }),
        }
    }

    /// That of a whole URL, which may have a login and a path.
    pub fn of_url(url: &str) -> Result<Self, String> {
        let (scheme, rest) = (url.trim().split_once("://")).ok_or("a URL starts with https://")?;
        let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let host = authority.rsplit('@').next().unwrap_or_default();
        Self::parse(&format!("{scheme}://{host}"))
    }

    /// As a URL and a `Host` header have it: without the scheme's usual port.
    pub fn authority(&self) -> String {
        let whole = self.endpoint.to_string();
        let usual = if self.needs_tls { ":443" } else { ":80" };
        whole.strip_suffix(usual).unwrap_or(&whole).to_owned()
    }

    /// Whether what may go to `self` may go to `other`.
    pub fn covers(&self, other: &Self) -> bool {
        self.endpoint == other.endpoint && (other.needs_tls || !self.needs_tls)
    }
}

/// The built-in entry for the git server at `url`, which may be in ssh's form.
pub fn credential_for_git(url: &str) -> Option<String> {
    let server = match url
        .strip_prefix("ssh://")
        .unwrap_or(url)
        .strip_prefix("git@")
    {
        Some(rest) => Origin::parse(rest.split([':', '/']).next()?),
        None => Origin::of_url(url),
    };
    match server.ok().filter(|it| it.needs_tls)?.authority() {
        host if host == "github.com" => Some("github".into()),
        host => Some(format!("git:{host}")),
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let scheme = if self.needs_tls { "https" } else { "http" };
        write!(f, "{scheme}://{}", self.authority())
    }
}
