//! The certificate authorities that the user's own tools trust. The proxy checks servers against
//! them, and the command goes on trusting them.

use std::path::{Path, PathBuf};

use rustls::pki_types::CertificateDer;
use rustls_native_certs::{load_certs_from_paths, load_native_certs};

use super::npm::Npmrc;
use super::pypi::pip_settings;
use super::variable;
use crate::policy::Vars;
use crate::resolve::git::settings::user_entries;

/// Each names a file that takes the place of a program's usual authorities.
pub const REPLACING: [&str; 9] = [
    "SSL_CERT_FILE",
    "NIX_SSL_CERT_FILE",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
    "npm_config_cafile",
];
/// Each names a file of further authorities.
pub const ADDING: [&str; 3] = ["NODE_EXTRA_CA_CERTS", "CODEX_CA_CERTIFICATE", "DENO_CERT"];
/// Setting `SSL_CERT_FILE` hides these from some programs only.
const SYSTEM_BUNDLES: [&str; 3] = [
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/ssl/cert.pem",
];

pub struct Authorities {
    pub all: Vec<CertificateDer<'static>>,
    /// Those that the user has named in one of [`ADDING`].
    pub added: Vec<CertificateDer<'static>>,
    /// The files that the user's variables and settings name.
    pub files: Vec<PathBuf>,
}

pub fn find(vars: &Vars) -> Authorities {
    let named = |names: &[&str]| {
        let values = names.iter().filter_map(|name| variable(vars, name));
        Vec::from_iter(values.map(PathBuf::from))
    };
    let mut files = [named(&REPLACING), named(&ADDING)].concat();
    let is_gits = |key: &str| key.starts_with("http.") && key.ends_with(".sslcainfo");
    let gits = user_entries(vars).into_iter().filter(|it| is_gits(&it.0));
    files.extend(gits.map(|(_, file)| file));
    files.extend((Npmrc::read(vars).ok()).and_then(|it| Some(it.get("cafile")?.into())));
    files.extend((pip_settings(vars).ok()).and_then(|it| Some(it.get("cert")?.0.clone().into())));
    for file in &mut files {
        let in_home = file.strip_prefix("~").ok().zip(vars.home.as_ref());
        let whole = in_home.map_or(file.clone(), |(rest, home)| home.join(rest));
        *file = std::path::absolute(&whole).unwrap_or(whole);
    }
    files.sort();
    files.dedup();
    let mut all = load_native_certs().certs;
    all.extend(load(files.iter().map(AsRef::as_ref)));
    all.extend(load(SYSTEM_BUNDLES.into_iter().map(Path::new)));
    all.sort_by(|one, other| one.as_ref().cmp(other));
    all.dedup();
    let added = load(named(&ADDING).iter().map(AsRef::as_ref));
    Authorities { all, added, files }
}

fn load<'a>(files: impl Iterator<Item = &'a Path>) -> Vec<CertificateDer<'static>> {
    let each = |file| load_certs_from_paths(Some(file), None).certs;
    files.filter(|it| it.is_file()).flat_map(each).collect()
}
