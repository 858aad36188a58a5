//! The entry `npm`: the logins in the user's own `.npmrc`, and a file to stand in for it.
//!
//! A project's `.npmrc` is never read. The agent can write it, and so send any variable anywhere.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, Engine};
use percent_encoding::percent_decode_str;

use super::{Found, UrlLogin, login, read_settings, variable};
use crate::policy::credentials::{Confidential, Origin, Requests, Source};
use crate::policy::{Spec, Vars};

const PUBLIC_REGISTRY: &str = "https://registry.npmjs.org/";
/// Installing and auditing, and not publishing.
const USUAL_REQUESTS: [&str; 2] = ["GET /**", "POST /**/-/npm/v1/security/**"];
/// Settings that hold no secret, and that installing should not lose.
const KEPT: [&str; 3] = ["always-auth", "ignore-scripts", "save-exact"];

/// A value with its `${NAME}`s filled in, and the last of those names.
#[derive(Clone)]
struct Setting(String, Option<String>);

pub struct Npmrc {
    file: PathBuf,
    settings: BTreeMap<String, Setting>,
}

impl Npmrc {
    pub fn read(vars: &Vars) -> Result<Self, String> {
        let named = config_variable(vars, "userconfig").map(PathBuf::from);
        let usual = vars.home.as_ref().map(|home| home.join(".npmrc"));
        let file = named.filter(|it| it.is_absolute()).or(usual);
        let file = file.unwrap_or_default();
        let text = read_settings(&file)?;
        let setting = |line: &str| {
            let (key, value) = line.split_once('=')?;
            let key = Some(key.trim()).filter(|key| !key.starts_with(['#', ';']))?;
            Some((key.to_owned(), filled(unquoted(value.trim()), vars)?))
        };
        let settings = text.split(['\r', '\n']).filter_map(setting).collect();
        Ok(Self { file, settings })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(|it| it.0.as_str())
    }

    /// For each registry, by the start of its keys: the user's name, if it takes one, and the secret.
    fn logins(&self, default: &str) -> Result<BTreeMap<String, (Option<String>, Setting)>, String> {
        let mut logins = BTreeMap::new();
        for (key, setting) in &self.settings {
            let (registry, name) = key.rsplit_once(':').unwrap_or(("", key));
            let decoded = || {
                let bytes = BASE64_STANDARD.decode(&setting.0).ok();
                let text = bytes.and_then(|it| String::from_utf8(it).ok());
                text.ok_or_else(|| format!("{}: `{name}` is not base64", self.file.display()))
            };
            let beside = |other: &str| self.get(&key.replace(name, other)).map(String::from);
            let (user, secret) = match name {
                "_authToken" => (None, setting.0.clone()),
                "_auth" | "_password" if beside("_authToken").is_some() => continue,
                "_password" if beside("username").is_some() => (beside("username"), decoded()?),
                "_auth" => match decoded()?.split_once(':') {
                    Some((user, password)) => (Some(user.into()), password.into()),
                    None => continue,
                },
                _ => continue,
            };
            let registry = match registry {
                "" => key_of(default),
                named if named.starts_with("//") => named.to_owned(),
                _ => continue,
            };
            logins.insert(registry, (user, Setting(secret, setting.1.clone())));
        }
        Ok(logins)
    }
}

pub fn find(vars: &Vars) -> Result<Found, String> {
    let npmrc = Npmrc::read(vars)?;
    let (mut found, mut text) = (Found::default(), String::new());
    let (mut urls, mut in_urls) = (BTreeMap::new(), Vec::new());
    for (key, setting @ Setting(value, _)) in &npmrc.settings {
        let mut value = value.clone();
        if key == "registry" || key.starts_with('@') && key.ends_with(":registry") {
            if let Some(url) = UrlLogin::of(&setting.0) {
                value = format!("{}://{}", url.scheme, url.rest);
                let user = url
                    .user
                    .map(|it| percent_decode_str(it).decode_utf8_lossy().into());
                let secret = Setting(url.secret, setting.1.clone());
                in_urls.push((key_of(&value), (user, secret)));
            }
            urls.insert(key.as_str(), value.clone());
        } else if !KEPT.contains(&key.as_str()) {
            continue;
        }
        let _ = writeln!(text, "{key}={value}");
    }
    if let Some(url) = config_variable(vars, "registry") {
        urls.insert("registry", url.into());
    }
    let mut logins = npmrc.logins(urls.get("registry").map_or(PUBLIC_REGISTRY, |it| it))?;
    logins.extend(in_urls);
    logins.retain(|_, (_, secret)| !secret.0.is_empty());
    let requests = Requests::parse("npm", &USUAL_REQUESTS.map(String::from), Spec::OWN_SOURCE)?;
    for (registry, (user, Setting(secret, from_variable))) in logins {
        // A key has no scheme. It is for plain HTTP only if a registry's URL says so.
        let as_plain = Origin::of_url(&format!("http:{registry}")).ok();
        let is_named = |it: &Origin| {
            urls.values()
                .any(|url| Origin::of_url(url).as_ref() == Ok(it))
        };
        let host = as_plain.filter(is_named);
        let Some(host) = host.or(Origin::of_url(&format!("https:{registry}")).ok()) else {
            continue;
        };
        let source = Source::Setting {
            value: Confidential(secret),
            file: Some(npmrc.file.clone()),
            variable: from_variable.clone(),
        };
        let mut login = login(vec![source], vec![host])?;
        login.usual_requests = Some(requests.clone());
        let (key, shown) = match user {
            Some(user) => {
                let pair = format!("{user}:{}", login.placeholder);
                ("_auth", BASE64_STANDARD.encode(pair))
            }
            None => {
                // A project's `.npmrc` often names the same variable.
                login.variables.extend(from_variable);
                ("_authToken", login.placeholder.clone())
            }
        };
        // Other sessions can read the file, so the placeholder is not in it.
        let name = format!("AIXGATE_NPM_{}", found.logins.len());
        let _ = writeln!(text, "{registry}:{key}=${{{name}}}");
        found.variables.push((name, shown));
        found.logins.push(login);
    }
    found.npmrc = Some(text);
    Ok(found)
}

fn config_variable<'a>(vars: &'a Vars, key: &str) -> Option<&'a str> {
    let name = format!("npm_config_{key}");
    variable(vars, &name).or_else(|| variable(vars, &name.to_uppercase()))
}

/// How the keys for the registry at `url` start: `//HOST/PATH/`.
fn key_of(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |it| it.1);
    format!("//{}/", rest.trim_end_matches('/'))
}

/// Without quotes, `;` and `#` start a comment.
fn unquoted(value: &str) -> &str {
    let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
    let bare = || value.split([';', '#']).next().unwrap_or_default().trim();
    within('"').or_else(|| within('\'')).unwrap_or_else(bare)
}

/// `None` if it needs a variable that is not set.
fn filled(mut value: &str, vars: &Vars) -> Option<Setting> {
    let mut setting = Setting(String::new(), None);
    while let Some((before, rest)) = value.split_once("${")
        && let Some((name, after)) = rest.split_once('}')
    {
        let name = name.trim_end_matches('?');
        setting.0.extend([before, variable(vars, name)?]);
        (setting.1, value) = (Some(name.into()), after);
    }
    setting.0 += value;
    (!setting.0.contains(char::is_control)).then_some(setting)
}
