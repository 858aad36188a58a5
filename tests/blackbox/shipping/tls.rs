use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use super::mock::{Mock, status};
use super::*;

fn world() -> World {
    let world = World::new();
    reads(&world, 5);
    certificates::make(&world);
    world
}

/// A receiver with the certificate of this name.
fn https(world: &World, name: &str, wants_client: bool) -> Mock {
    let file = |name: &str| world.path(&format!("~/.aixgate/{name}"));
    let certificate = |name| CertificateDer::from_pem_file(file(&format!("{name}.pem"))).unwrap();
    #[allow(deprecated, reason = "it is the one provider that is built")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder = ServerConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().unwrap();
    let builder = if wants_client {
        let mut roots = RootCertStore::empty();
        roots.add(certificate("ca")).unwrap();
        builder.with_client_cert_verifier(
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider)
                .build()
                .unwrap(),
        )
    } else {
        builder.with_no_client_auth()
    };
    let key = PrivateKeyDer::from_pem_file(file(&format!("{name}.key"))).unwrap();
    let config = builder
        .with_single_cert(vec![certificate(name)], key)
        .unwrap();
    Mock::serve(Some(Arc::new(config)), |_| status(200))
}

#[test]
fn a_bad_certificate_gets_neither_events_nor_the_token() {
    let world = world();
    for (name, ca, cause) in [
        ("server", "", "`ca_file`"),
        ("stranger", "ca_file: ca.pem", "UnknownIssuer"),
        ("misnamed", "ca_file: ca.pem", "not valid for name"),
        ("expired", "ca_file: ca.pem", "xpired"),
    ] {
        let mock = https(&world, name, false);
        let syslog = mock.keys("syslog").replace("https:", "tls:");
        for keys in [mock.keys("webhook") + ", token_env: SOC_TOKEN", syslog] {
            configure(&world, &format!("{keys}, {ca}"));
            let ran = ship(&world, &[]).exits(1);
            says(&ran, cause);
            says(&ran, "5 events waiting");
        }
        assert!(mock.requests().is_empty());
    }
    let mock = https(&world, "server", false);
    configure(
        &world,
        &format!("{}, ca_file: ca.pem", mock.keys("webhook")),
    );
    ship(&world, &[]).ok();
    assert_eq!(mock.event_ids(), ledger_ids(&world));
}

#[test]
fn the_systems_roots_are_trusted_without_a_ca_file() {
    let world = world();
    let mock = https(&world, "server", false);
    configure(&world, &mock.keys("webhook"));
    world
        .outside("SSL_CERT_FILE=~/.aixgate/ca.pem aixgate audit ship")
        .ok();
    assert_eq!(mock.event_ids(), ledger_ids(&world));
}

#[test]
fn a_receiver_that_wants_a_client_certificate_gets_it() {
    let world = world();
    let mock = https(&world, "server", true);
    let with = |keys| {
        configure(
            &world,
            &format!("{}, ca_file: ca.pem, {keys}", mock.keys("webhook")),
        );
        ship(&world, &[])
    };
    for (keys, cause) in [
        ("", "5 events waiting"),
        (
            "cert_file: client.pem, key_file: server.key",
            "not a usable pair",
        ),
        (
            "cert_file: client.key, key_file: client.key",
            "client.key is not a certificate",
        ),
        (
            "cert_file: client.pem, key_file: client.pem",
            "not an unencrypted private key",
        ),
        ("cert_file: client.pem, key_file: none", "cannot read"),
    ] {
        says(&with(keys).exits(1), cause);
    }
    assert!(mock.requests().is_empty());
    let key = world.read("~/.aixgate/client.key").replace('\n', "\r\n");
    world.write("~/saved on windows.key", format!("\u{feff}{key}"));
    with("cert_file: client.pem, key_file: ~/saved on windows.key").ok();
    assert_eq!(mock.event_ids(), ledger_ids(&world));
}
