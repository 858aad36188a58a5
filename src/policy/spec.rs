//! The rules of all the files in force, added up.

use std::path::PathBuf;

use super::ceiling::Ceiling;
use super::credentials::Credentials;
use super::env::EnvSpec;
use super::exec::ExecSpec;
use super::network::Network;
use super::pattern::alternatives;
use super::reveal::Reveal;
use super::schema::Filesystem;
use super::{
    Backend, Document, Entry, Fallback, Layer, List, OnAllow, OnDeny, PathRule, Pattern, Problem,
    Rule, Vars,
};

/// In one file, counted with braces written out.
const MAX_PATTERNS: usize = 20_000;

#[derive(Debug)]
pub struct Spec {
    pub name: String,
    /// The file that gives the name, or `builtin:NAME`. Any file may take a built-in profile's name.
    pub profile_source: Option<String>,
    pub default: Otherwise,
    /// The backend that a run on Linux must use.
    pub backend: Option<(Backend, Rule, Layer)>,
    pub paths: Vec<PathRule>,
    pub(super) reveals: Vec<Reveal>,
    pub ceiling: Ceiling,
    pub exec: ExecSpec,
    pub env: EnvSpec,
    pub audit: Audit,
    /// `None` leaves the network open.
    pub network: Option<Network>,
    /// Where a `network` key has nothing under it.
    pub(super) empty_network: Option<String>,
    pub credentials: Credentials,
    /// The allowed sockets that exist, by canonical path.
    pub open_sockets: Vec<PathBuf>,
    /// The session's own folder, which the command sees as `/tmp`.
    pub session_tmp: Option<PathBuf>,
    /// The project's git folder, if it has another name than `.git`.
    pub git_folder: Option<PathBuf>,
    /// The folders under which an agent may file this project, for `${PROJECT}` in a key.
    pub project_names: Vec<PathBuf>,
}

/// What holds where no rule matches.
#[derive(Debug)]
pub struct Otherwise {
    pub allows: bool,
    pub rule: Rule,
}

impl Otherwise {
    pub(super) fn new(key: &str, fallback: Fallback, source: &str) -> Self {
        let allows = fallback == Fallback::Allow;
        Self {
            allows,
            rule: Rule::new(key, if allows { "allow" } else { "deny" }, source),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Audit {
    pub log: Option<PathBuf>,
    pub on_deny: OnDeny,
    pub on_allow: OnAllow,
    /// Whether the earlier versions of changed files are stored beside the ledger.
    pub keep_contents: bool,
}

impl Default for Audit {
    fn default() -> Self {
        Self {
            log: None,
            on_deny: OnDeny::default(),
            on_allow: OnAllow::default(),
            keep_contents: true,
        }
    }
}

impl Spec {
    /// The source of rules that no file holds.
    pub const OWN_SOURCE: &str = "builtin:aixgate";

    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            profile_source: None,
            default: Otherwise::new("default", Fallback::Deny, Self::OWN_SOURCE),
            backend: None,
            paths: Vec::new(),
            reveals: Vec::new(),
            ceiling: Ceiling::default(),
            exec: ExecSpec::default(),
            env: EnvSpec::default(),
            audit: Audit::default(),
            network: None,
            empty_network: None,
            credentials: Credentials::default(),
            open_sockets: Vec::new(),
            session_tmp: None,
            git_folder: None,
            project_names: Vec::new(),
        }
    }

    /// Lists add up and later settings win, so a file goes after the one it extends, and the
    /// managed policy last.
    pub fn add(&mut self, document: &Document, layer: Layer, vars: &Vars) -> Result<(), Problem> {
        let file = &document.file;
        if file
            .globs()
            .map(|glob| alternatives(glob).map_or(0, |all| all.len()))
            .try_fold(0, |sum, count| {
                Some(sum + count).filter(|sum| *sum <= MAX_PATTERNS)
            })
            .is_none()
        {
            return Err(Problem::new(
                document.source(""),
                format!("the file is past the limit of {MAX_PATTERNS} patterns"),
            ));
        }
        let Filesystem {
            allow_read,
            allow_write,
            protect,
            redact,
            deny,
            direct,
            mask,
            reveal,
        } = &file.filesystem;
        let lists = [
            (List::AllowRead, allow_read),
            (List::AllowWrite, allow_write),
            (List::Direct, direct),
            (List::Mask, mask),
            (List::Protect, protect),
            (List::Redact, redact),
            (List::Deny, deny),
        ];
        for (list, entries) in lists {
            for (index, entry) in entries.iter().flatten().enumerate() {
                let source = document.source(&format!("/filesystem/{}/{index}", list.key()));
                self.add_path(PathRule::parse(list, layer, entry, &source, vars)?);
            }
        }
        for (index, glob) in reveal.iter().flatten().enumerate() {
            let source = document.source(&format!("/filesystem/reveal/{index}"));
            self.reveal(glob, layer, &source, vars)?;
        }
        for (index, path) in file.sockets.allow.iter().flatten().enumerate() {
            let source = document.source(&format!("/sockets/allow/{index}"));
            self.add_path(PathRule::parse(
                List::Socket,
                layer,
                &Entry::glob(path),
                &source,
                vars,
            )?);
        }
        if layer != Layer::Ceiling
            && file.profile.as_ref() == Some(&self.name)
            && !file.only_restricts()
        {
            self.profile_source = Some(document.origin.clone());
        }
        match (layer, file.default) {
            (Layer::Own, Some(fallback)) => {
                self.default = Otherwise::new("default", fallback, &document.source("/default"))
            }
            (Layer::Ceiling, _) => self.add_ceiling(document),
            _ => {}
        }
        let is_managed = matches!(self.backend, Some((.., Layer::Ceiling)));
        if let Some(backend) = file
            .backend
            .filter(|_| !is_managed || layer == Layer::Ceiling)
        {
            let rule = Rule::new(
                "backend",
                &backend.to_string(),
                &document.source("/backend"),
            );
            self.backend = Some((backend, rule, layer));
        }
        self.add_network(document, layer)?;
        self.add_credentials(document, layer, vars)?;
        self.exec.add(document, layer, vars)?;
        self.env.add(document, layer, vars)?;
        self.add_audit(document, vars)
    }

    pub fn add_path(&mut self, mut rule: PathRule) {
        self.reveals
            .iter()
            .for_each(|reveal| reveal.lift(&mut rule));
        if rule.list == List::Redact && rule.layer == Layer::Own {
            let anchored: Vec<Pattern> = rule
                .patterns
                .iter()
                .filter(|pattern| !pattern.floats())
                .cloned()
                .collect();
            if !anchored.is_empty() {
                let deep = |except: &Pattern| Pattern {
                    below: true,
                    ..except.clone()
                };
                self.paths.push(PathRule {
                    list: List::ShowStub,
                    patterns: anchored,
                    except: rule.except.iter().map(deep).collect(),
                    ..rule.clone()
                });
            }
        }
        self.paths.push(rule);
    }

    fn add_audit(&mut self, document: &Document, vars: &Vars) -> Result<(), Problem> {
        let audit = &document.file.audit;
        if let Some(log) = &audit.log {
            let problem = |message: &str| {
                Problem::new(
                    document.source("/audit/log"),
                    format!("`audit.log`: {message}"),
                )
            };
            self.audit.log = match Pattern::parse(log, vars)
                .map_err(|message| problem(&message))?
                .as_slice()
            {
                [file] if file.is_literal() && !file.below => Some(file.prefix()),
                [] => {
                    return Err(problem(
                        "it needs a project or a variable that this run lacks; give an absolute path",
                    ));
                }
                _ => return Err(problem("name one file, without wildcards")),
            };
        }
        self.audit.on_deny = audit.on_deny.unwrap_or(self.audit.on_deny);
        self.audit.on_allow = audit.on_allow.unwrap_or(self.audit.on_allow);
        self.audit.keep_contents = audit.keep_contents.unwrap_or(self.audit.keep_contents);
        Ok(())
    }
}
