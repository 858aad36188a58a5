//! Credentials that the command may use, and never sees.
//!
//! A policy or a flag asks for one as a [`Wanted`]. `resolve` finds the [`Login`]s that it stands
//! for on this machine, and each becomes a [`Credential`], which the proxy puts into requests.

mod ceiling;
mod origin;
mod requests;
mod schema;

use std::fmt;
use std::path::{Path, PathBuf};

pub use origin::{Origin, credential_for_git};
pub use requests::Requests;
pub use schema::CredentialEntry;

use self::schema::SourceEntry;
use super::{Document, Layer, Pattern, Problem, Rule, Spec, Vars};
use crate::yaml::closest;

const BUILT_IN: [&str; 6] = ["github", "npm", "pypi", "anthropic", "openai", "gemini"];
/// In one file.
const MAX_ENTRIES: usize = 256;
const MAX_HOSTS: usize = 64;
const LONGEST_NAME: usize = 300;

#[derive(Debug, Default)]
pub struct Credentials {
    wanted: Vec<Wanted>,
    /// The managed policy's entries, if it has the key.
    ceiling: Option<Vec<Wanted>>,
    pub granted: Vec<Credential>,
    /// Why some that were asked for are not granted.
    pub refused: Vec<Problem>,
    /// More variables for the command, which lead its tools to the placeholders.
    pub variables: Vec<(String, String)>,
    /// What stands in for the user's `.npmrc`.
    pub npmrc: Option<String>,
}

/// One entry. What it leaves out comes from an earlier one of the same name, or from the built-in.
#[derive(Debug, Clone)]
pub struct Wanted {
    pub name: String,
    pub rule: Rule,
    pub from: Option<Source>,
    pub variable: Option<String>,
    pub header: Option<String>,
    pub hosts: Option<Vec<Origin>>,
    pub allow: Option<Requests>,
}

/// One secret, and where it belongs.
#[derive(Debug, Clone)]
pub struct Login {
    /// Tried in order.
    pub sources: Vec<Source>,
    pub hosts: Vec<Origin>,
    /// What the command has in place of the secret.
    pub placeholder: String,
    /// The variables that hold the placeholder.
    pub variables: Vec<String>,
    /// What it may be used for, if the entry does not say.
    pub usual_requests: Option<Requests>,
}

#[derive(Debug)]
pub struct Credential {
    pub name: String,
    pub rule: Rule,
    pub login: Login,
    /// A header that carries it, besides the usual ones. In lower case.
    pub header: Option<String>,
    /// A request must be in each of these.
    pub limits: Vec<Requests>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Source {
    Command(Vec<String>),
    Variable(String),
    File(PathBuf),
    /// The URL to ask git's credential helpers about.
    Git(String),
    /// A value that a built-in entry found in a tool's settings.
    Setting {
        value: Confidential,
        file: Option<PathBuf>,
        variable: Option<String>,
    },
}

/// Text that no log may show.
#[derive(Clone, PartialEq)]
pub struct Confidential(pub String);

impl fmt::Debug for Confidential {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("***")
    }
}

impl Source {
    /// The file that holds the value.
    pub fn file(&self) -> Option<&Path> {
        match self {
            Self::File(file) => Some(file),
            Self::Setting { file, .. } => file.as_deref(),
            _ => None,
        }
    }

    /// The host's variable that holds the value.
    pub fn variable(&self) -> Option<&str> {
        match self {
            Self::Variable(name) => Some(name),
            Self::Setting { variable, .. } => variable.as_deref(),
            _ => None,
        }
    }

    fn parse(entry: &SourceEntry, vars: &Vars) -> Result<Self, String> {
        let word = |text: &String| {
            let text =
                (text.strip_prefix("~/")).map_or(text.clone(), |it| format!("${{HOME}}/{it}"));
            let word = vars.expand(&text)?.and_then(|it| it.into_string().ok());
            word.filter(|it| !it.contains('\0'))
                .ok_or("`command` needs a variable that this run lacks, or is not text".to_owned())
        };
        match (&entry.command, &entry.env, &entry.file, &entry.git) {
            (Some(words), None, None, None) if !words.is_empty() => {
                let words = words.iter().map(word);
                Ok(Self::Command(words.collect::<Result<_, _>>()?))
            }
            (None, Some(name), None, None) => variable_name(name).map(Self::Variable),
            (None, None, Some(path), None) => match Pattern::parse(path, vars)?.as_slice() {
                [file] if file.is_literal() && !file.below => Ok(Self::File(file.prefix())),
                _ => Err("`file` must name one file, without wildcards".into()),
            },
            (None, None, None, Some(url)) if !url.contains(char::is_control) => {
                Origin::of_url(url)?;
                Ok(Self::Git(url.clone()))
            }
            _ => Err("`from` takes one of `command: [PROGRAM, …]`, `env: NAME`, `file: PATH` and `git: URL`".into()),
        }
    }
}

fn variable_name(name: &str) -> Result<String, String> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_';
    match !name.is_empty() && name.bytes().all(is_plain) {
        true => Ok(name.to_owned()),
        false => Err("`env` takes a variable's name, without `$` or a value".into()),
    }
}

impl Wanted {
    fn parse(entry: &CredentialEntry, source: &str, vars: &Vars) -> Result<Self, Problem> {
        let name = entry.name.trim();
        let rule = Rule::new("credentials", name, source);
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"._-:[]".contains(&byte);
        let parse = || {
            if !(1..=LONGEST_NAME).contains(&name.len()) || !name.bytes().all(is_plain) {
                return Err(
                    "a name has only letters, digits and `._-`; for a git server, write `git:HOST`"
                        .to_owned(),
                );
            }
            name.strip_prefix("git:").map(Origin::parse).transpose()?;
            let hosts = match entry.hosts.as_deref() {
                Some(hosts) if !(1..=MAX_HOSTS).contains(&hosts.len()) => {
                    return Err(format!("`hosts` takes from 1 to {MAX_HOSTS} hosts"));
                }
                hosts => hosts.map(|all| all.iter().map(|it| Origin::parse(it)).collect()),
            };
            let header = entry.header.as_ref().map(|it| it.to_ascii_lowercase());
            let is_in_header = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            if (header.iter()).any(|it| it.is_empty() || !it.bytes().all(is_in_header)) {
                return Err("`header` takes a header's name, such as X-Vault-Token".into());
            }
            let from = entry.from.as_ref().map(|it| Source::parse(it, vars));
            let allow = (entry.allow.as_ref()).map(|it| Requests::parse(name, it, source));
            Ok(Self {
                name: name.to_owned(),
                rule: rule.clone(),
                from: from.transpose()?,
                variable: entry.env.as_deref().map(variable_name).transpose()?,
                header,
                hosts: hosts.transpose()?,
                allow: allow.transpose()?,
            })
        };
        parse().map_err(|message| rule.problem(message))
    }

    pub fn is_built_in(&self) -> bool {
        BUILT_IN.contains(&self.name.as_str()) || self.name.starts_with("git:")
    }

    /// With what it leaves out taken from `earlier`.
    fn over(self, earlier: &Self) -> Self {
        let earlier = earlier.clone();
        Self {
            from: self.from.or(earlier.from),
            variable: self.variable.or(earlier.variable),
            header: self.header.or(earlier.header),
            hosts: self.hosts.or(earlier.hosts),
            allow: self.allow.or(earlier.allow),
            ..self
        }
    }

    fn ensure_whole(&self) -> Result<(), Problem> {
        let message = match (&self.from, &self.hosts) {
            _ if self.is_built_in() => return Ok(()),
            (Some(_), Some(_)) | (Some(Source::Git(_)), None) => return Ok(()),
            (Some(_), None) => "the key `hosts` is missing".into(),
            (None, Some(_)) => "the key `from` is missing".into(),
            (None, None) => match closest(&self.name, BUILT_IN) {
                Some(meant) => format!("there is no such credential; did you mean `{meant}`?"),
                None => format!(
                    "there is no such credential; use git:HOST or one of {}, or give it `from` and `hosts` in a policy",
                    BUILT_IN.join(", ")
                ),
            },
        };
        Err(self.rule.problem(message))
    }
}

impl Spec {
    pub(super) fn add_credentials(
        &mut self,
        document: &Document,
        layer: Layer,
        vars: &Vars,
    ) -> Result<(), Problem> {
        let Some(entries) = &document.file.credentials else {
            return Ok(());
        };
        if entries.len() > MAX_ENTRIES {
            let message = format!("`credentials` is past the limit of {MAX_ENTRIES} entries");
            return Err(Problem::new(document.source("/credentials"), message));
        }
        let list = match layer {
            Layer::Ceiling => self.credentials.ceiling.get_or_insert_default(),
            _ => &mut self.credentials.wanted,
        };
        for (index, entry) in entries.iter().enumerate() {
            let source = document.source(&format!("/credentials/{index}"));
            put(list, Wanted::parse(entry, &source, vars)?);
        }
        Ok(())
    }

    /// `run --credential NAME`. It does not widen an entry that the policy has.
    pub fn want_credential(&mut self, name: &str) -> Result<(), Problem> {
        let entry = CredentialEntry::named(name);
        let wanted = Wanted::parse(&entry, "--credential", &Vars::default())?;
        put(&mut self.credentials.wanted, wanted);
        Ok(())
    }

    /// Grants what is wanted, within the managed policy. `find` gives the logins of an entry.
    pub fn grant_credentials(
        &mut self,
        mut find: impl FnMut(&Wanted) -> Result<Vec<Login>, Problem>,
    ) -> Result<(), Problem> {
        let credentials = &mut self.credentials;
        for wanted in std::mem::take(&mut credentials.wanted) {
            let (wanted, managed) = match ceiling::bound(credentials.ceiling.as_deref(), wanted) {
                Ok(bounded) => bounded,
                Err(problem) => {
                    credentials.refused.push(problem);
                    continue;
                }
            };
            wanted.ensure_whole()?;
            for login in find(&wanted)? {
                let own = wanted.allow.as_ref().or(login.usual_requests.as_ref());
                credentials.granted.push(Credential {
                    name: wanted.name.clone(),
                    rule: wanted.rule.clone(),
                    header: wanted.header.clone(),
                    limits: own.into_iter().chain(managed).cloned().collect(),
                    login,
                });
            }
        }
        Ok(())
    }
}

fn put(list: &mut Vec<Wanted>, wanted: Wanted) {
    match list.iter_mut().find(|known| known.name == wanted.name) {
        Some(known) => *known = wanted.over(known),
        None => list.push(wanted),
    }
}

impl Credential {
    /// The rule, if any, that keeps it from this request. `path` is as it is sent, without a query.
    pub fn bars(&self, method: &str, path: &str) -> Option<&Rule> {
        let mut limits = self.limits.iter().rev();
        let limit = limits.find(|limit| !limit.covers(method, path))?;
        Some(&limit.rule)
    }
}
