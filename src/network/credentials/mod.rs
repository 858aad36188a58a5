//! Putting real values in the place of placeholders, for the hosts that credentials belong to.
//!
//! ```text
//! command ── TLS by this run's authority ── site ── TLS by the user's authorities ── server
//! ```

mod authorization;
mod mask;
mod response;
mod site;
mod source;
mod tls;
mod tokens;

use anyhow::Result;
use rustls::pki_types::CertificateDer;

pub use site::Site;

use self::tls::Tls;
use self::tokens::Tokens;
use crate::policy::credentials::Credential;
use crate::resolve::credentials::sources::Programs;

/// What the proxy needs for a session's credentials. None of it leaves this process's memory.
pub struct Vault {
    tls: Tls,
    tokens: Tokens,
}

impl Vault {
    /// With it comes the certificate of the authority that the command has to trust.
    pub fn new(
        credentials: &[Credential],
        programs: Programs,
        trusted: &[CertificateDer<'static>],
    ) -> Result<(Self, CertificateDer<'static>)> {
        let hosts = credentials.iter().flat_map(|it| &it.login.hosts);
        let (tls, authority) = Tls::new(hosts.map(|it| &it.endpoint.host), trusted)?;
        let tokens = Tokens::new(credentials.len(), programs);
        Ok((Self { tls, tokens }, authority))
    }
}
