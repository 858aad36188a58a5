//! Making sure that no agent, in this run or an earlier one, can have written a source.
//!
//! A source's command runs outside the sandbox, at a moment that the agent chooses.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access, geteuid};

use crate::config::ConfigDir;
use crate::policy::credentials::Source;
use crate::policy::{Access, Kind, Policy, Problem, Vars};
use crate::resolve::git::settings::user_entries;
use crate::resolve::shebang;
use crate::resolve::symlinks::Disk;
use crate::sandbox::search_path;

/// What the sources' commands are run with.
#[derive(Default)]
pub struct Programs {
    /// By the name that a source gives. A built-in entry's program is missing if it is not installed.
    pub paths: HashMap<String, PathBuf>,
    /// The user's variables, less whatever leads into the agent's reach.
    pub env: Vec<(OsString, OsString)>,
}

pub struct Reach<'a> {
    config: &'a ConfigDir,
    policy: &'a Policy,
    disk: Disk,
}

impl<'a> Reach<'a> {
    pub fn new(config: &'a ConfigDir, policy: &'a Policy) -> Self {
        Self {
            config,
            policy,
            disk: Disk::default(),
        }
    }

    /// Whether an agent could have changed what the absolute `path` leads to.
    pub fn covers(&self, path: &Path) -> bool {
        let trail = self.disk.follow(path);
        (trail.links.iter().chain([&trail.end])).any(|it| self.could_write(it))
    }

    fn could_write(&self, path: &Path) -> bool {
        let is_granted = |kind| self.policy.judge(path, kind).access >= Access::Checked;
        let was_granted = path.ancestors().any(|it| self.config.was_writable(it));
        // `default: allow` grants /usr too, which only root can write.
        let is_users = |it: &Path| {
            it.metadata().is_ok_and(|it| it.uid() == geteuid().as_raw())
                || access(it, AccessFlags::W_OK).is_ok()
        };
        (was_granted || is_granted(Kind::File) || is_granted(Kind::Dir))
            && path.ancestors().any(is_users)
    }

    /// The first path in `text`, which may be a line of shell, that an agent could have written.
    fn named_in(&self, text: &str, vars: &Vars) -> Option<PathBuf> {
        let words = text.split(|c: char| c.is_whitespace() || "\"'`;|&<>()=!".contains(c));
        let path = |word: &str| match (word.strip_prefix("~/")).or(word.strip_prefix("$HOME/")) {
            Some(rest) => Some(vars.home.as_ref()?.join(rest)),
            None => word.starts_with('/').then(|| word.into()),
        };
        let mut paths = std::iter::once(text).chain(words).filter_map(path);
        paths.find(|path| !path.starts_with("/dev") && self.covers(path))
    }

    /// A list such as PATH or PYTHONPATH loses its entries in reach, and any other value goes whole.
    fn cleaned(&self, name: &OsStr, value: &OsStr, vars: &Vars) -> Option<OsString> {
        let is_safe = |text: &OsStr| self.named_in(&text.to_string_lossy(), vars).is_none();
        if name == "HOME" {
            return Some(value.into());
        } else if name.as_encoded_bytes().ends_with(b"PATH") {
            let entries = std::env::split_paths(value);
            let kept = entries.filter(|it| it.is_absolute() && is_safe(it.as_ref()));
            let joined = std::env::join_paths(kept).ok();
            return joined.filter(|it| !it.is_empty());
        }
        is_safe(value).then(|| value.into())
    }

    /// Finds each source's program now, before the agent can do anything.
    pub fn vet(&self, vars: &Vars) -> Result<Programs, Problem> {
        let mut programs = Programs::default();
        let cleaned = |(name, value): (&OsString, &OsString)| {
            Some((name.clone(), self.cleaned(name, value, vars)?))
        };
        programs.env = vars.env.iter().filter_map(cleaned).collect();
        let path = programs.env.iter().find(|(name, _)| name == "PATH");
        let folders = search_path::folders(path.map(|(_, value)| value.as_os_str()));
        for credential in &self.policy.spec().credentials.granted {
            let sources = &credential.login.sources;
            for source in sources {
                let vetted = self.vet_source(source, &folders, vars);
                match vetted.map_err(|message| credential.rule.problem(message))? {
                    Some((name, Some(path))) => drop(programs.paths.insert(name.into(), path)),
                    Some((name, None)) if sources.len() == 1 => {
                        return Err(credential.rule.problem(format!(
                            "there is no program `{name:.200}` outside the folders that an agent can write"
                        )));
                    }
                    _ => {}
                }
            }
        }
        Ok(programs)
    }

    /// The name of the source's program, if it has one, and where that is.
    fn vet_source<'s>(
        &self,
        source: &'s Source,
        folders: &[PathBuf],
        vars: &Vars,
    ) -> Result<Option<(&'s str, Option<PathBuf>)>, String> {
        let refusal = |path: &Path| {
            let path = path.display();
            Err(format!(
                "its source rests on {path}, which an agent could have written; move that out of the writable folders"
            ))
        };
        // The file itself is hidden. A link to it could be bent to another secret.
        let links = source.file().map(|file| self.disk.follow(file).links);
        if let Some(link) = links.iter().flatten().find(|link| self.could_write(link)) {
            return refusal(link);
        }
        let (name, mut texts) = match source {
            Source::Command(words) if !words.is_empty() => (words[0].as_str(), words[1..].to_vec()),
            Source::Git(_) => {
                let is_helper =
                    |key: &str| key.starts_with("credential.") && key.ends_with(".helper");
                let helpers = user_entries(vars).into_iter().filter(|it| is_helper(&it.0));
                let helpers = helpers.map(|(_, value)| value.to_string_lossy().into_owned());
                ("git", helpers.collect())
            }
            _ => return Ok(None),
        };
        if name.contains('/') && !name.starts_with('/') {
            return Err("its command runs in `/`, so name the program by its full path".into());
        }
        let program = search_path::find(name.as_ref(), folders);
        if let Some(program) = program.as_ref().filter(|it| self.covers(it)) {
            return refusal(program);
        }
        let interpreter = program.as_deref().and_then(shebang);
        texts.extend(interpreter.map(|line| String::from_utf8_lossy(&line).into()));
        match texts.iter().find_map(|text| self.named_in(text, vars)) {
            Some(path) => refusal(&path),
            None => Ok(Some((name, program))),
        }
    }
}
