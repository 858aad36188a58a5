//! The entries for services with one token: GitHub, other git servers, the models' APIs, and
//! whatever a policy describes in full.

use super::{login, variable};
use crate::policy::Vars;
use crate::policy::credentials::{Login, Origin, Source, Wanted};

struct Service {
    name: &'static str,
    hosts: &'static [&'static str],
    /// Variables that move it to another server.
    urls: &'static [&'static str],
    /// Where its clients look for a token.
    variables: &'static [&'static str],
}

const SERVICES: [Service; 4] = [
    Service {
        name: "github",
        hosts: &["github.com", "api.github.com", "uploads.github.com"],
        urls: &[],
        variables: &["GH_TOKEN", "GITHUB_TOKEN"],
    },
    Service {
        name: "anthropic",
        hosts: &["api.anthropic.com"],
        urls: &["ANTHROPIC_BASE_URL"],
        variables: &[
            "ANTHROPIC_API_KEY",
            "ANTHROPIC_AUTH_TOKEN",
            "CLAUDE_CODE_OAUTH_TOKEN",
        ],
    },
    Service {
        name: "openai",
        hosts: &["api.openai.com"],
        urls: &["OPENAI_BASE_URL", "OPENAI_API_BASE"],
        variables: &["OPENAI_API_KEY", "CODEX_API_KEY"],
    },
    Service {
        name: "gemini",
        hosts: &["generativelanguage.googleapis.com"],
        urls: &["GOOGLE_GEMINI_BASE_URL"],
        variables: &["GEMINI_API_KEY", "GOOGLE_API_KEY"],
    },
];

pub fn logins(wanted: &Wanted, vars: &Vars) -> Result<Vec<Login>, String> {
    let service = SERVICES.iter().find(|it| it.name == wanted.name);
    let git_server = wanted.name.strip_prefix("git:").map(Origin::parse);
    let git_server = git_server.transpose()?;
    let hosts = match (&wanted.hosts, service, &git_server, &wanted.from) {
        (Some(hosts), ..) => hosts.clone(),
        (_, Some(service), ..) => service.hosts(vars)?,
        (_, _, Some(server), _) => vec![server.clone()],
        (.., Some(Source::Git(url))) => vec![Origin::of_url(url)?],
        _ => return Err("the key `hosts` is missing".into()),
    };
    let held_in = |sources, names: &[&str]| {
        Ok(Login {
            variables: names.iter().map(ToString::to_string).collect(),
            ..login(sources, hosts.clone())?
        })
    };
    let usual = service.map_or(&[][..], |service| service.variables);
    let set = usual.iter().filter(|name| variable(vars, name).is_some());
    let from_variable = |name: &&str| Source::Variable(name.to_string());
    let only = match (&wanted.from, git_server) {
        (Some(source), _) => {
            let count = usize::from(wanted.variable.is_none());
            held_in(vec![source.clone()], usual.get(..count).unwrap_or_default())
        }
        (None, Some(server)) => held_in(vec![Source::Git(server.to_string())], &[]),
        (None, None) if wanted.name == "github" => {
            let mut sources = Vec::from_iter(set.map(from_variable));
            if let (None, Some(server)) = (sources.first(), hosts.first()) {
                let gh = ["gh", "auth", "token", "--hostname", &server.authority()];
                sources.push(Source::Command(gh.map(String::from).into()));
                sources.push(Source::Git(server.to_string()));
            }
            held_in(sources, usual)
        }
        // Each variable may hold another kind of token, which its client sends in another way.
        (None, None) => {
            let each = set.map(|name| held_in(vec![from_variable(name)], &[name]));
            return each.collect();
        }
    };
    only.map(|login| vec![login])
}

/// The variables that send this entry's clients to its host, with the user's values.
pub fn urls<'a>(name: &str, vars: &'a Vars) -> impl Iterator<Item = (&'static str, &'a str)> {
    let service = SERVICES.iter().find(|it| it.name == name);
    let names = service.into_iter().flat_map(|it| it.urls);
    let set = names.filter_map(|name| Some((*name, variable(vars, name)?)));
    // One with a login in it is no less secret than the key.
    set.filter(|(_, url)| !url.contains('@'))
}

/// What to do about an entry for which no login was found.
pub fn remedy(name: &str) -> String {
    match SERVICES.iter().find(|it| it.name == name) {
        Some(service) => format!(
            "none of {} is set, and a login in the agent's own files is not kept from it",
            service.variables.join(", ")
        ),
        None if name == "npm" => "your own .npmrc has no login for it; run `npm login`".into(),
        None => "no index in your pip.conf, or in pip's and uv's variables, has a login in its URL or in ~/.netrc".into(),
    }
}

impl Service {
    fn hosts(&self, vars: &Vars) -> Result<Vec<Origin>, String> {
        let moved = self.urls.iter().filter_map(|name| {
            let origin = Origin::of_url(variable(vars, name)?);
            Some(origin.map_err(|message| format!("{name}: {message}")))
        });
        match moved.collect::<Result<Vec<_>, _>>()? {
            hosts if !hosts.is_empty() => Ok(hosts),
            _ => self.hosts.iter().map(|it| Origin::parse(it)).collect(),
        }
    }
}
