//! Whom a destination trusts, and how it proves itself. Verification cannot be turned off.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{CertificateError, ClientConfig, RootCertStore};
use ureq::tls::{Certificate, ClientCert, PrivateKey, RootCerts, TlsConfig};

use crate::destination::{TlsFiles, read_file};
use crate::error::Failure;
use crate::{Error, Result};

type Chain = Vec<CertificateDer<'static>>;

/// The same trust and identity, in the two forms that are needed.
pub struct Tls {
    pub for_sockets: Arc<ClientConfig>,
    pub for_http: TlsConfig,
}

impl Tls {
    pub fn load(files: &TlsFiles) -> Result<Self> {
        let roots = match &files.ca {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        if store.is_empty() {
            return Err(Error::Invalid(
                "there is no usable root certificate; name the receiver's CA in `ca_file`".into(),
            ));
        }
        #[allow(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds anywhere"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let for_http = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(provider.clone())
            .root_certs(RootCerts::new_with_certs(&for_ureq(&roots)));
        let for_sockets = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| Error::Invalid(error.to_string()))?
            .with_root_certificates(store);
        let (Some(cert), Some(key)) = (&files.cert, &files.key) else {
            return Ok(Self {
                for_sockets: never_resuming(for_sockets.with_no_client_auth()),
                for_http: for_http.build(),
            });
        };
        let (chain, (der, ureq_key)) = (certificates(cert)?, private_key(key)?);
        let identity = ClientCert::new_with_certs(&for_ureq(&chain), ureq_key);
        // This also keeps a bad pair from ureq, which would panic on it.
        let for_sockets = for_sockets
            .with_client_auth_cert(chain, der)
            .map_err(|error| {
                Error::Invalid(format!(
                    "`cert_file` and `key_file` are not a usable pair: {error}"
                ))
            })?;
        Ok(Self {
            for_sockets: never_resuming(for_sockets),
            for_http: for_http.client_cert(Some(identity)).build(),
        })
    }
}

/// rsyslog, where it checks client certificates, offers to resume a session and then fails to.
fn never_resuming(mut config: ClientConfig) -> Arc<ClientConfig> {
    config.resumption = rustls::client::Resumption::disabled();
    config.into()
}

fn for_ureq(chain: &Chain) -> Vec<Certificate<'static>> {
    let owned = |der: &CertificateDer| Certificate::from_der(der).to_owned();
    chain.iter().map(owned).collect()
}

fn pem_text(path: &Path) -> Result<Vec<u8>> {
    let bytes = read_file(path)?;
    let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    Ok(text.to_vec())
}

fn certificates(path: &Path) -> Result<Chain> {
    let chain: Result<Chain, _> = CertificateDer::pem_slice_iter(&pem_text(path)?).collect();
    let none = || {
        Error::Invalid(format!(
            "{} is not a certificate in PEM form",
            path.display()
        ))
    };
    chain.ok().filter(|it| !it.is_empty()).ok_or_else(none)
}

/// The parser's own message could quote the key.
fn private_key(path: &Path) -> Result<(PrivateKeyDer<'static>, PrivateKey<'static>)> {
    let text = pem_text(path)?;
    let both = PrivateKeyDer::from_pem_slice(&text)
        .ok()
        .zip(PrivateKey::from_pem(&text).ok());
    both.ok_or_else(|| {
        let path = path.display();
        Error::Invalid(format!(
            "{path} is not an unencrypted private key in PEM form"
        ))
    })
}

/// Why a connection to `place` failed. Trying again at once does not mend a certificate.
pub fn connection_failure(place: &str, error: &io::Error) -> Failure {
    use io::ErrorKind::{TimedOut, WouldBlock};
    let Some(tls) = error.get_ref().and_then(|cause| cause.downcast_ref()) else {
        let reason = match error.kind() {
            TimedOut | WouldBlock => format!("{place} timed out"),
            _ => format!("the connection to {place} failed: {error}"),
        };
        return Failure::new(reason, true);
    };
    let advice = match tls {
        rustls::Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            "; if a private CA signed it, name that in `ca_file`"
        }
        rustls::Error::InvalidCertificate(CertificateError::Other(_)) => {
            "; a server's certificate must be of version 3, and not marked as a CA's"
        }
        rustls::Error::AlertReceived(_) => "; check `cert_file`, if it wants a client certificate",
        rustls::Error::InvalidMessage(_) => "; check that this port speaks TLS",
        _ => "",
    };
    Failure::new(format!("TLS with {place} failed: {tls}{advice}"), false)
}
