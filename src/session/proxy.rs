//! Leading the command's programs to the proxy, and giving them placeholders for its credentials.

use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use aixgate_ledger::SessionId;
use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;

use super::{set_variable, variable};
use crate::config::ConfigDir;
use crate::network::{Setup, Vault};
use crate::policy::credentials::{Credentials, Source};
use crate::policy::{PROXY, Policy, Vars};
use crate::resolve::credentials::authorities::{self, ADDING, REPLACING};
use crate::resolve::credentials::sources::Reach;
use crate::resolve::credentials::{users_own_proxies, users_variables};
use crate::resolve::{Resolved, Support};
use crate::sandbox::Job;

/// A shorter text turns up in other values by chance.
const DISTINCTIVE: usize = 8;

type Env = Vec<(OsString, OsString)>;

/// The session's certificates and settings, which the command can only read. They go when this does.
pub struct SessionFiles(PathBuf);

impl Drop for SessionFiles {
    fn drop(&mut self) {
        let _ = std::fs::remove_dir_all(&self.0);
    }
}

/// The credentials' values that are known before any source has run, and their placeholders.
pub fn secrets(policy: &Policy) -> Vec<OsString> {
    let credentials = &policy.spec().credentials;
    let placeholders = (credentials.granted.iter()).map(|it| it.login.placeholder.as_str().into());
    known_values(credentials).chain(placeholders).collect()
}

/// Gives the job a proxy, if the policy needs one.
pub fn arrange(
    job: &mut Job,
    config: &ConfigDir,
    (id, resolved): (SessionId, &Resolved),
    warnings: &mut Vec<String>,
) -> Result<Option<SessionFiles>> {
    let (policy, spec) = (&resolved.policy, resolved.policy.spec());
    let credentials = &spec.credentials;
    let listener = match (&spec.network, credentials.granted.is_empty()) {
        (None, true) => return Ok(None),
        (None, false) => Some(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))),
        (Some(_), _) => None,
    };
    let listener = listener.transpose().context("cannot listen on loopback")?;
    let address = listener
        .as_ref()
        .map_or(Ok(PROXY), TcpListener::local_addr)?;
    let vars = users_variables();
    point_at_proxy(&mut job.env, policy, address, &vars, warnings);
    let setup = job.proxy.insert(Setup {
        listener,
        vault: None,
    });
    if credentials.granted.is_empty() {
        return Ok(None);
    }

    let reach = Reach::new(config, policy);
    let trusted = authorities::find(&vars);
    for file in trusted.files.iter().filter(|file| reach.covers(file)) {
        warnings.push(format!(
            "credentials go to any server that {} vouches for, and an agent could change it; move it out of the writable folders",
            file.display()
        ));
    }
    let (vault, own) = Vault::new(&credentials.granted, reach.vet(&vars)?, &trusted.all)?;
    setup.vault = Some(vault);
    give_placeholders(&mut job.env, credentials);

    let support = resolved.support.as_ref();
    let support: &Support = support.context("credentials need a cache folder; set HOME")?;
    let folder = format!("sessions/{id}");
    let files = SessionFiles(support.folder().join(&folder));
    let mut provide = |name: &str, content: &str, variables: &[&str]| {
        let file = support.file(&format!("{folder}/{name}"), content);
        let file = file.context("credentials need the cache folder, which cannot be written")?;
        (variables.iter()).for_each(|name| set_variable(&mut job.env, name, &file));
        anyhow::Ok(())
    };
    provide("all.pem", &pem(&own, &trusted.all), &REPLACING)?;
    provide("added.pem", &pem(&own, &trusted.added), &ADDING)?;
    if let Some(npmrc) = &credentials.npmrc {
        provide("npmrc", npmrc, &["npm_config_userconfig"])?;
    }
    Ok(Some(files))
}

/// What the policy injects comes first.
fn point_at_proxy(
    env: &mut Env,
    policy: &Policy,
    address: SocketAddr,
    vars: &Vars,
    warnings: &mut Vec<String>,
) {
    let spec = policy.spec();
    let is_injected = |name: &str| spec.env.inject.contains_key(name);
    // For the host's loopback to be reached, the proxy has to be asked for every local address.
    let exempt = match spec.reaches_loopback_by_proxy() {
        true => "",
        false => "localhost,127.0.0.1,::1",
    };
    let (http, socks) = (format!("http://{address}"), format!("socks5h://{address}"));
    // In an open network, other protocols need no proxy, and some programs fail at the sight of SOCKS.
    let all = spec.network.as_ref().map_or(&http, |_| &socks);
    let mut set = |name: &str, value: &str| {
        if !is_injected(name) {
            set_variable(env, name, value);
        }
    };
    for (name, value) in [
        ("HTTP_PROXY", &*http),
        ("HTTPS_PROXY", &http),
        ("ALL_PROXY", all),
        ("NO_PROXY", exempt),
    ] {
        set(name, value);
        set(&name.to_lowercase(), value);
    }
    // Without it, Node's own `fetch` and `http` ignore the others.
    set("NODE_USE_ENV_PROXY", "1");
    if is_injected("HTTPS_PROXY") || is_injected("https_proxy") {
        return;
    }
    // npm, pip, cargo and git prefer a proxy in their settings to those variables.
    for name in [
        "npm_config_proxy",
        "npm_config_https_proxy",
        "PIP_PROXY",
        "CARGO_HTTP_PROXY",
    ] {
        set(name, &http);
    }
    let own = users_own_proxies(vars);
    let gits = own.iter().filter(|(tool, _)| *tool == "git");
    for key in gits.map(|(_, key)| key.as_str()).chain(["http.proxy"]) {
        set_for_git(env, key, &http);
    }
    if let Some((tool, key)) = own.first().filter(|_| !crate::network::has_upstream()) {
        warnings.push(format!(
            "{tool}'s setting `{key}` is not used, as connections go through aixgate; if they need that proxy, set HTTPS_PROXY to it"
        ));
    }
}

fn known_values(credentials: &Credentials) -> impl Iterator<Item = OsString> {
    let sources = credentials.granted.iter().flat_map(|it| &it.login.sources);
    let value = |source: &Source| match source {
        Source::Variable(name) => std::env::var(name).ok(),
        Source::File(file) => String::from_utf8(crate::yaml::read(file).ok()?).ok(),
        Source::Setting { value, .. } => Some(value.0.clone()),
        Source::Command(_) | Source::Git(_) => None,
    };
    let trimmed = |value: String| value.trim_start_matches('\u{feff}').trim().to_owned();
    let values = sources.filter_map(value).map(trimmed);
    values.filter(|it| it.len() >= DISTINCTIVE).map(Into::into)
}

fn give_placeholders(env: &mut Env, credentials: &Credentials) {
    let values = Vec::from_iter(known_values(credentials));
    let sources = credentials.granted.iter().flat_map(|it| &it.login.sources);
    let names = Vec::from_iter(sources.filter_map(Source::variable));
    env.retain(|(name, value)| {
        let holds = |it: &OsString| memchr::memmem::find(value.as_bytes(), it.as_bytes()).is_some();
        !names.iter().any(|it| name == it) && !values.iter().any(holds)
    });
    for (name, value) in &credentials.variables {
        set_variable(env, name, value);
    }
    let has_ssh = variable(env, "SSH_AUTH_SOCK").is_some();
    for (place, credential) in credentials.granted.iter().enumerate() {
        let (name, login) = (&credential.name, &credential.login);
        for name in &login.variables {
            set_variable(env, name, &login.placeholder);
        }
        // A registry may share its host with a git server, whose login is another.
        if matches!(login.sources[..], [Source::Setting { .. }]) {
            continue;
        }
        let holder = format!("AIXGATE_GIT_{place}");
        set_variable(env, &holder, &login.placeholder);
        for host in &login.hosts {
            // The empty entry turns off the user's own helpers, which would save the placeholder.
            let key = format!("credential.{host}.helper");
            set_for_git(env, &key, "");
            set_for_git(env, &key, &format!("!echo password=${holder}; :"));
            set_for_git(
                env,
                &format!("credential.{host}.username"),
                "x-access-token",
            );
        }
        let is_for_git = name == "github" || name.starts_with("git:");
        if let Some(host) = login.hosts.first().filter(|_| is_for_git && !has_ssh) {
            let (key, server) = (format!("url.{host}/.insteadOf"), host.authority());
            set_for_git(env, &key, &format!("git@{server}:"));
            set_for_git(env, &key, &format!("ssh://git@{server}/"));
        }
    }
}

/// As `git -c KEY=VALUE` does.
fn set_for_git(env: &mut Env, key: &str, value: &str) {
    let name = "GIT_CONFIG_PARAMETERS";
    let mut all = variable(env, name).unwrap_or_default().to_owned();
    let quoted = format!("{key}={value}").replace('\'', r"'\''");
    let space = if all.is_empty() { "" } else { " " };
    all.push(format!("{space}'{quoted}'"));
    set_variable(env, name, all);
}

fn pem(first: &CertificateDer, others: &[CertificateDer]) -> String {
    let mut text = String::new();
    for certificate in std::iter::once(first).chain(others) {
        text += "-----BEGIN CERTIFICATE-----\n";
        for line in certificate.chunks(48) {
            BASE64_STANDARD.encode_string(line, &mut text);
            text += "\n";
        }
        text += "-----END CERTIFICATE-----\n";
    }
    text
}
