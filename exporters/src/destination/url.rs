//! A receiver's address.

use std::net::IpAddr;

use ureq::http::Uri;

use crate::Result;
use crate::error::{invalid, require};

/// What a url may start with.
#[derive(Clone, Copy)]
pub enum Schemes {
    Http,
    Syslog,
}

/// Messages show only the host and port: some services keep a secret in the path.
#[derive(Debug, Clone)]
pub struct Url {
    pub uri: Uri,
    /// Without the brackets of an IPv6 address.
    pub host: String,
    pub port: u16,
    pub is_secure: bool,
}

impl Url {
    pub fn parse(text: &str, schemes: Schemes) -> Result<Self> {
        let expected = || match schemes {
            Schemes::Syslog => invalid("`url` must be like tls://HOST:6514 or tcp://HOST:514"),
            Schemes::Http => invalid("`url` must be like https://HOST[:PORT][/PATH]"),
        };
        let uri: Uri = text.trim().parse().map_err(|_| expected())?;
        let scheme = uri.scheme_str().map(str::to_ascii_lowercase);
        let (is_secure, usual_port) = match (schemes, scheme.as_deref()) {
            (Schemes::Syslog, Some("tls")) => (true, 6514),
            (Schemes::Syslog, Some("tcp")) => (false, 514),
            (Schemes::Http, Some("https")) => (true, 443),
            (Schemes::Http, Some("http")) => (false, 80),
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
