//! What the credentials of a policy stand for on this machine.

pub mod authorities;
mod built_in;
mod npm;
mod pypi;
pub mod sources;

use std::ffi::OsStr;

use percent_encoding::percent_decode_str;

use super::git::settings::user_entries;
use super::real_path;
use crate::policy::credentials::{Login, Origin, Source, Wanted};
use crate::policy::{Access, Kind, Layer, List, PathRule, Policy, Problem, Spec, Vars};

/// What an entry needs besides its logins, in order that the command's tools send the placeholders.
#[derive(Default)]
struct Found {
    logins: Vec<Login>,
    variables: Vec<(String, String)>,
    npmrc: Option<String>,
}

/// Grants the policy's credentials and those in `names`, and hides the files that hold them.
pub fn add(spec: &mut Spec, names: &[String], vars: &Vars) -> Result<(), Problem> {
    for name in names {
        spec.want_credential(name)?;
    }
    let (mut variables, mut npmrc, mut idle) = (Vec::new(), None, Vec::new());
    spec.grant_credentials(|wanted| {
        let found = find(wanted, vars).map_err(|message| wanted.rule.problem(message))?;
        if found.logins.is_empty() {
            let remedy = built_in::remedy(&wanted.name);
            idle.push(wanted.rule.problem(format!("no effect: {remedy}")));
        } else {
            variables.extend(found.variables);
            npmrc = found.npmrc.or(npmrc.take());
        }
        Ok(found.logins)
    })?;
    let credentials = &mut spec.credentials;
    (credentials.variables, credentials.npmrc) = (variables, npmrc);
    credentials.refused.extend(idle);
    let mut hiding = Vec::new();
    for credential in &credentials.granted {
        for (name, url) in built_in::urls(&credential.name, vars) {
            (spec.env).inject_unless_set(name, url.into(), Spec::OWN_SOURCE);
        }
        let hosts = credential.login.hosts.iter().map(|host| &host.endpoint);
        for host in hosts.filter(|it| !it.host.as_local().is_empty()) {
            let mut published = spec.network.iter().flat_map(|network| &network.publish);
            if let Some((_, rule)) = published.find(|(port, _)| *port == host.port) {
                let name = &credential.name;
                return Err(rule.problem(format!(
                    "the credential `{name}` goes to that port, so a server inside would get it; choose another"
                )));
            }
        }
        for file in credential.login.sources.iter().filter_map(Source::file) {
            for name in [file, &real_path(file)] {
                let rule = PathRule::literal(List::Deny, Layer::Always, name, Spec::OWN_SOURCE);
                hiding.push(rule);
            }
        }
    }
    hiding.dedup_by(|one, other| one.rule == other.rule);
    hiding.into_iter().for_each(|rule| spec.add_path(rule));
    Ok(())
}

/// The credentials and published ports that were asked for and cannot work.
pub fn problems(policy: &Policy) -> Vec<Problem> {
    let spec = policy.spec();
    let mut problems = spec.credentials.refused.clone();
    for credential in &spec.credentials.granted {
        let is_closed = |host: &&Origin| {
            (spec.network.iter()).any(|network| !network.judge(&host.endpoint).allowed)
        };
        problems.extend(readable_copy(policy, &credential.login).map(|file| {
            let message =
                format!("~/{file} holds the same key, which the agent can read there; remove it");
            credential.rule.problem(message)
        }));
        let hosts = &credential.login.hosts;
        if let Some(host) = hosts
            .first()
            .filter(|_| hosts.iter().all(|it| is_closed(&it)))
        {
            let message = format!("no effect: `network` does not allow {}", host.endpoint);
            problems.push(credential.rule.problem(message));
        }
    }
    if let Some(network) = &spec.network {
        let closed = (network.publish.iter()).filter(|(port, _)| !network.may_publish(*port));
        let message = "no effect: the managed policy does not list that port";
        problems.extend(closed.map(|(_, rule)| rule.problem(message)));
    }
    problems.dedup();
    problems
}

/// One of the files in which agents keep a key, if it holds this login's and is not hidden.
fn readable_copy(policy: &Policy, login: &Login) -> Option<&'static str> {
    let files = [
        ".claude/settings.json",
        ".claude.json",
        ".codex/auth.json",
        ".gemini/.env",
    ];
    let value = login.sources.iter().find_map(|source| match source {
        Source::Variable(name) => std::env::var(name).ok().filter(|it| it.len() >= 8),
        _ => None,
    })?;
    let home = std::env::home_dir()?;
    files.into_iter().find(|name| {
        let file = real_path(&home.join(name));
        policy.judge(&file, Kind::File).access >= Access::Read
            && read_settings(&file).is_ok_and(|text| text.contains(value.trim()))
    })
}

/// Whether the user has a login that the built-in entry of this name would find.
pub fn is_available(name: &str) -> bool {
    let (vars, mut spec) = (users_variables(), Spec::new(name));
    add(&mut spec, &[name.to_owned()], &vars).is_ok() && !spec.credentials.granted.is_empty()
}

/// Enough to find the user's own settings by.
pub fn users_variables() -> Vars {
    Vars {
        home: std::env::home_dir(),
        env: std::env::vars_os().collect(),
        ..Vars::default()
    }
}

/// Each tool whose settings name a proxy, with the key that does.
pub fn users_own_proxies(vars: &Vars) -> Vec<(&'static str, String)> {
    let is_gits = |key: &String| key.starts_with("http.") && key.ends_with(".proxy");
    let gits = user_entries(vars).into_iter().map(|(key, _)| key);
    let mut found = Vec::from_iter(gits.filter(is_gits).map(|key| ("git", key)));
    if let Ok(npmrc) = npm::Npmrc::read(vars) {
        let is_set = |key: &&str| npmrc.get(key).is_some_and(|it| it.contains(':'));
        let keys = ["https-proxy", "proxy"].into_iter().filter(is_set);
        found.extend(keys.map(|key| ("npm", key.into())));
    }
    let pips = pypi::pip_settings(vars).is_ok_and(|it| it.contains_key("proxy"));
    found.extend(pips.then(|| ("pip", "proxy".into())));
    found
}

fn find(wanted: &Wanted, vars: &Vars) -> Result<Found, String> {
    let mut found = match (wanted.name.as_str(), &wanted.from) {
        ("npm", None) => npm::find(vars)?,
        ("pypi", None) => pypi::find(vars)?,
        _ => Found {
            logins: built_in::logins(wanted, vars)?,
            ..Found::default()
        },
    };
    // A registry's token is for that registry alone, so `hosts` can only choose among them.
    if let Some(hosts) = &wanted.hosts {
        let is_listed = |host: &Origin| hosts.iter().any(|it| it.covers(host));
        (found.logins).retain(|login| login.hosts.iter().all(is_listed));
    }
    if let Some(first) = found.logins.first_mut() {
        first.variables.extend(wanted.variable.clone());
    }
    Ok(found)
}

fn login(sources: Vec<Source>, hosts: Vec<Origin>) -> Result<Login, String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random).map_err(|error| format!("no random bytes: {error}"))?;
    let random = u128::from_ne_bytes(random);
    Ok(Login {
        sources,
        hosts,
        // Claude Code remembers an approved key by its last 20 characters, so those never change.
        placeholder: format!("aixgate-{random:032x}-placeholder-for-a-credential"),
        variables: Vec::new(),
        usual_requests: None,
    })
}

/// A variable of the host's, unless it is empty.
fn variable<'a>(vars: &'a Vars, name: &str) -> Option<&'a str> {
    let value = vars.env.get(OsStr::new(name))?.to_str()?.trim();
    (!value.is_empty()).then_some(value)
}

/// A URL with a login in it, taken apart.
struct UrlLogin<'a> {
    scheme: &'a str,
    /// As it is written. `None` if the token stands alone, in the place of the user's name.
    user: Option<&'a str>,
    secret: String,
    /// From the host on.
    rest: &'a str,
}

impl<'a> UrlLogin<'a> {
    fn of(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://")?;
        let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
        let (user, secret) = match login.split_once(':') {
            Some((token, "")) => (None, token),
            Some((user, password)) => (Some(user), password),
            None => (None, login),
        };
        Some(Self {
            scheme,
            user,
            secret: percent_decode_str(secret).decode_utf8_lossy().into(),
            rest: &rest[login.len() + 1..],
        })
    }
}

/// The text of a tool's settings file. One that is missing is empty.
fn read_settings(file: &std::path::Path) -> Result<String, String> {
    let unreadable = |cause| format!("cannot read {}: {cause}", file.display());
    let bytes = match crate::yaml::read(file) {
        Err(_) if !file.is_file() => return Ok(String::new()),
        read => read.map_err(|error| unreadable(error.to_string()))?,
    };
    let text = crate::redact::document::text(&bytes).map_err(unreadable)?;
    Ok(text.to_owned())
}

#[cfg(test)]
mod tests;
