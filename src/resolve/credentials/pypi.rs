//! The entry `pypi`: the logins of the indexes that the user's pip and uv are set to use.

use std::collections::BTreeMap;
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Found, UrlLogin, login, read_settings, variable};
use crate::policy::credentials::{Confidential, Origin, Requests, Source};
use crate::policy::{Endpoint, Spec, Vars};

/// The variables that name indexes, each with the key of `pip.conf` that it comes before.
const INDEXES: [(&str, &str); 6] = [
    ("PIP_INDEX_URL", "index-url"),
    ("PIP_EXTRA_INDEX_URL", "extra-index-url"),
    ("UV_DEFAULT_INDEX", ""),
    ("UV_INDEX", ""),
    ("UV_INDEX_URL", ""),
    ("UV_EXTRA_INDEX_URL", ""),
];

/// The settings for `pip install`, each with the file that it is from.
pub fn pip_settings(vars: &Vars) -> Result<BTreeMap<String, (String, PathBuf)>, String> {
    let named = |name| {
        variable(vars, name)
            .map(PathBuf::from)
            .filter(|it| it.is_absolute())
    };
    let in_home = |name| vars.home.as_ref().map(|home| home.join(name));
    let config = named("XDG_CONFIG_HOME").or(in_home(".config"));
    let files = [
        Some("/etc/pip.conf".into()),
        in_home(".pip/pip.conf"),
        in_home("Library/Application Support/pip/pip.conf"),
        config.map(|folder| folder.join("pip/pip.conf")),
        named("PIP_CONFIG_FILE"),
    ];
    let [mut global, mut install] = [(); 2].map(|()| BTreeMap::<_, (String, _)>::new());
    for file in files.into_iter().flatten() {
        let text = read_settings(&file)?;
        let (mut section, mut key) = ("", None);
        for line in text.lines() {
            let (content, indent) = (line.trim(), line.len() - line.trim_start().len());
            if content.is_empty() || content.starts_with(['#', ';']) {
                continue;
            } else if content.starts_with('[') {
                (section, key) = (content, None);
            }
            let settings = match section {
                "[global]" => &mut global,
                "[install]" => &mut install,
                _ => continue,
            };
            // A line that is indented more than its key goes on with the value.
            if let Some((name, _)) = key.as_ref().filter(|(_, at)| indent > *at) {
                (settings.get_mut(name).into_iter()).for_each(|it| it.0.extend([" ", content]));
            } else if let Some((name, value)) = content.split_once(['=', ':']) {
                let name = name.trim().to_lowercase().replace('_', "-");
                settings.insert(name.clone(), (value.trim().into(), file.clone()));
                key = Some((name, indent));
            }
        }
    }
    global.append(&mut install);
    Ok(global)
}

pub fn find(vars: &Vars) -> Result<Found, String> {
    let (settings, mut found) = (pip_settings(vars)?, Found::default());
    let netrc = vars.home.as_ref().map(|home| home.join(".netrc"));
    let netrc = variable(vars, "NETRC").map(PathBuf::from).or(netrc);
    let machines = netrc.as_deref().map(read_settings).transpose()?;
    let requests = Requests::parse("pypi", &["GET /**".into()], Spec::OWN_SOURCE)?;
    for (name, key) in INDEXES {
        let (urls, file) = match (variable(vars, name), settings.get(key)) {
            (Some(urls), _) => (urls, None),
            (None, Some((urls, file))) => (urls.as_str(), Some(file.clone())),
            (None, None) => continue,
        };
        let mut shown = Vec::new();
        for url in urls.split_whitespace() {
            // uv lets an index have a name, as `NAME=URL`.
            let start = url.find("://").and_then(|end| url[..end].rfind('='));
            let host = Origin::of_url(&url[start.map_or(0, |at| at + 1)..]).ok();
            let in_netrc = || in_netrc(machines.as_deref()?, &host.as_ref()?.endpoint);
            let (parts, file, variable) = match (UrlLogin::of(url), in_netrc()) {
                (Some(parts), _) => (parts, file.clone(), file.is_none().then(|| name.into())),
                (None, Some((user, password))) => {
                    let (scheme, rest) = url.split_once("://").unwrap_or_default();
                    let parts = UrlLogin {
                        scheme,
                        user: Some(user),
                        secret: password.into(),
                        rest,
                    };
                    (parts, netrc.clone(), None)
                }
                (None, None) => {
                    shown.push(url.to_owned());
                    continue;
                }
            };
            let host =
                host.ok_or_else(|| format!("an index in {name} or pip.conf has no valid host"))?;
            let source = Source::Setting {
                value: Confidential(parts.secret),
                file,
                variable,
            };
            let mut login = login(vec![source], vec![host])?;
            login.usual_requests = Some(requests.clone());
            let user = parts.user.map(|user| {
                let user = percent_encoding::percent_decode_str(user).decode_utf8_lossy();
                format!("{}:", utf8_percent_encode(&user, NON_ALPHANUMERIC))
            });
            let (user, placeholder) = (user.unwrap_or_default(), &login.placeholder);
            shown.push(format!(
                "{}://{user}{placeholder}@{}",
                parts.scheme, parts.rest
            ));
            found.logins.push(login);
        }
        found.variables.push((name.into(), shown.join(" ")));
    }
    Ok(found)
}

/// The login and the password that a `.netrc` has for this machine by name.
fn in_netrc<'a>(text: &'a str, server: &Endpoint) -> Option<(&'a str, &'a str)> {
    let lines = text.lines().filter(|line| !line.trim().starts_with('#'));
    let mut words = lines.flat_map(str::split_whitespace);
    let (mut is_wanted, mut user, mut password) = (false, None, None);
    while let Some(word) = words.next() {
        let mut value = || Some(words.next()?.trim_matches('"'));
        match word {
            "machine" | "default" if is_wanted => break,
            "machine" => is_wanted = crate::policy::Host::parse(value()?) == server.host,
            "login" => user = value().filter(|_| is_wanted),
            "password" => password = value().filter(|_| is_wanted),
            _ => {}
        }
    }
    user.zip(password)
}
