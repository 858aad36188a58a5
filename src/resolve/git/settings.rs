//! git's settings files, and the keys in them that point somewhere.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::guard::git_config;
use crate::policy::Vars;
use crate::resolve::real_path;

/// git's own limit on nested includes is 10.
const MAX_SETTINGS_FILES: usize = 32;

/// What a key's value names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Target {
    Include,
    File,
    Hooks,
    Template,
    /// A line for the shell.
    Command,
}

/// A path that one of git's settings names.
pub struct Named {
    pub key: String,
    pub target: Target,
    pub path: PathBuf,
    pub by: PathBuf,
}

/// Keys that lead to credentials are left out: helpers, keys, cookies and `core.sshCommand`. So are
/// aliases, whose scripts git does not start by itself.
pub fn target_of(key: &str) -> Option<Target> {
    let (section, name) = (key.split('.').next()?, key.rsplit('.').next()?);
    Some(match (section, name) {
        ("include" | "includeif", "path") => Target::Include,
        ("core", "hookspath") => Target::Hooks,
        ("init", "templatedir") => Target::Template,
        ("core", "excludesfile" | "attributesfile")
        | ("commit", "template")
        | ("gpg", "allowedsignersfile" | "revocationfile")
        | ("blame", "ignorerevsfile")
        | ("mailmap", "file")
        | ("diff", "orderfile")
        | ("fsck" | "fetch" | "receive", "skiplist")
        | ("http", "sslcainfo" | "proxysslcainfo") => Target::File,
        ("core", "fsmonitor" | "pager" | "editor")
        | ("filter", "clean" | "smudge" | "process")
        | ("diff", "textconv" | "command" | "external")
        | ("merge", "driver")
        | ("hook", "command")
        | ("trailer", "cmd" | "command")
        | ("sequence", "editor")
        | ("interactive", "difffilter")
        | ("pager", _) => Target::Command,
        _ => return None,
    })
}

impl Target {
    /// `value` as an absolute path, where `by` is the file that has it.
    pub fn path(
        self,
        value: &Path,
        by: &Path,
        root: Option<&Path>,
        vars: &Vars,
    ) -> Option<PathBuf> {
        let path = match value.strip_prefix("~") {
            Ok(rest) => vars.home.as_ref()?.join(rest),
            Err(_) if value.is_absolute() => value.to_owned(),
            Err(_) if self == Self::Include => by.parent()?.join(value),
            // A bare word is looked up on PATH, or is a flag such as `true`.
            Err(_) if self == Self::Command && value.iter().count() < 2 => return None,
            Err(_) => root?.join(value),
        };
        (!vars.is_home_or_above(&real_path(&path)) && !path.starts_with("/dev")).then_some(path)
    }
}

/// What `files`, and the files that they include on any condition, name.
pub fn paths_named(files: &[PathBuf], root: Option<&Path>, vars: &Vars) -> Vec<Named> {
    let mut files = files.to_vec();
    let mut named = Vec::new();
    for index in 0..MAX_SETTINGS_FILES {
        let Some(by) = files.get(index).cloned() else {
            break;
        };
        for (key, value) in entries(&by) {
            if let Some(target) = target_of(&key)
                && let Some(path) = target.path(&value, &by, root, vars)
            {
                files.extend((target == Target::Include).then(|| path.clone()));
                let by = by.clone();
                named.push(Named {
                    key,
                    target,
                    path,
                    by,
                });
            }
        }
    }
    named
}

/// A file that git could not read names nothing.
pub fn entries(file: &Path) -> Vec<(String, PathBuf)> {
    let entries =
        git_config::parse(&crate::yaml::read(file).unwrap_or_default()).unwrap_or_default();
    let setting = |entry: &git_config::Entry| {
        let value = entry.value.as_ref().filter(|value| !value.is_empty())?;
        Some((entry.key(), OsStr::from_bytes(value).into()))
    };
    entries.iter().filter_map(setting).collect()
}

/// The user's own settings files, as git finds them outside the sandbox, in the order it reads them.
pub fn users_files(vars: &Vars) -> Vec<PathBuf> {
    let named = |name: &str| vars.in_pattern(name).ok().flatten().map(PathBuf::from);
    if let Some(file) = named("env:GIT_CONFIG_GLOBAL") {
        return vec![file];
    }
    let in_home = |name| vars.home.as_ref().map(|home| home.join(name));
    let folder = named("env:XDG_CONFIG_HOME").or(in_home(".config"));
    let in_folder = folder.map(|folder| folder.join("git/config"));
    in_folder.into_iter().chain(in_home(".gitconfig")).collect()
}

/// The entries of the user's own files, and of those that they include.
pub fn user_entries(vars: &Vars) -> Vec<(String, PathBuf)> {
    let mut files = users_files(vars);
    let named = paths_named(&files, None, vars).into_iter();
    files.extend(named.filter_map(|it| (it.target == Target::Include).then_some(it.path)));
    files.iter().flat_map(|file| entries(file)).collect()
}
