//! Grants reading what the user has set git up to use: hooks, the programs that hooks and filters
//! start, the files that settings name, and borrowed object folders.
//!
//! git skips a hook that it cannot see, so without this a commit that is refused outside would pass.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::origin::{ALTERNATES, Origins};
use super::script::{Word, words};
use super::settings::{Target, entries, target_of};
use crate::policy::{Access, Kind, Layer, List, PathRule, Policy, Vars};
use crate::resolve::programs::package;
use crate::resolve::real_path;
use crate::resolve::symlinks::Disk;
use crate::sandbox::search_path;

/// How many files are looked into, in all. Start-up must not depend on the size of a folder.
const MOST_VISITS: usize = 1024;
/// The programs here need nothing that the system's folders lack.
const SYSTEM: [&str; 4] = ["/usr/bin", "/usr/sbin", "/bin", "/sbin"];

pub struct Installed<'a> {
    origins: &'a Origins<'a>,
    vars: &'a Vars,
    root: Option<&'a Path>,
    path: Vec<PathBuf>,
    visited: BTreeSet<PathBuf>,
    pub rules: Vec<PathRule>,
    /// The hooks and object folders that git uses outside, whether or not they could be granted.
    pub needed: Vec<PathBuf>,
    /// Whether a hook of the user's starts pre-commit.
    pub has_pre_commit: bool,
}

impl<'a> Installed<'a> {
    /// `users` are the settings files that hold in every repository.
    pub fn find(
        origins: &'a Origins,
        vars: &'a Vars,
        root: Option<&'a Path>,
        users: &[PathBuf],
    ) -> Self {
        let path = vars.env.get(OsStr::new("PATH"));
        let mut found = Self {
            origins,
            vars,
            root,
            path: search_path::folders(path.map(AsRef::as_ref)),
            visited: BTreeSet::new(),
            rules: Vec::new(),
            needed: Vec::new(),
            has_pre_commit: false,
        };
        let (policy, disk) = (origins.policy, origins.disk);
        // A policy that hides a file means to hide what that file names too.
        let is_shown = |file: &PathBuf| is_readable(policy, disk, file);
        for file in users.iter().filter(|file| is_shown(file)) {
            found.settings(file, false);
        }
        for folder in origins
            .git_folders
            .iter()
            .filter(|it| is_shown(&it.join("HEAD")))
        {
            found.settings(&folder.join("config"), true);
            found.settings(&folder.join("config.worktree"), true);
            let hooks = folder.join("hooks");
            found.need_hooks(&hooks);
            found.hooks(&hooks, &hooks.to_string_lossy());
            found.alternates(&folder.join("objects"));
        }
        found
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.visited.len() < MOST_VISITS && self.visited.insert(path.to_owned())
    }

    /// Grants what `path` leads to, if the way there is the user's, and gives its real name.
    fn grant(&mut self, path: &Path, source: &str) -> Option<PathBuf> {
        let trail = self.origins.follow(path)?;
        if !trail.end.exists()
            || self.vars.is_home_or_above(&trail.end)
            || trail.end.starts_with("/dev")
        {
            return None;
        }
        for link in &trail.links {
            self.add(List::Passage, link, source);
        }
        self.add(List::AllowRead, &trail.end, source);
        Some(trail.end)
    }

    fn add(&mut self, list: List, path: &Path, source: &str) {
        let (kind, enough) = match list {
            List::Passage => (Kind::Symlink, Access::Passage),
            _ if path.is_dir() => (Kind::Dir, Access::Stub),
            _ => (Kind::File, Access::Stub),
        };
        let is_added = |rule: &PathRule| rule.list == list && Path::new(&rule.entry.path) == path;
        if self.origins.policy.judge(path, kind).access < enough && !self.rules.iter().any(is_added)
        {
            (self.rules).push(PathRule::literal(list, Layer::Own, path, source));
        }
    }

    fn settings(&mut self, file: &Path, is_repositorys: bool) {
        if !self.is_new(file) {
            return;
        }
        let is_users = self.origins.read(file).is_some();
        for (key, value) in entries(file) {
            let source = format!("{} ({key})", file.display());
            let Some(target) = target_of(&key) else {
                continue;
            };
            let path = target.path(&value, file, self.root, self.vars);
            if let (Target::Hooks, Some(path)) = (target, &path) {
                self.need_hooks(path);
            }
            match (target, path) {
                _ if !is_users => {}
                (Target::Command, _) => self.script(&value.to_string_lossy(), None, &source),
                // The built-in rules let an agent set this key in the repository.
                _ if is_repositorys && key == "blame.ignorerevsfile" => {}
                (Target::File, Some(path)) if is_repositorys && !is_named_for_git(&path) => {}
                (Target::File, Some(path)) if path.is_file() => drop(self.grant(&path, &source)),
                (Target::Include, Some(path)) if path.is_file() => {
                    self.grant(&path, &source);
                    self.settings(&path, is_repositorys);
                }
                (Target::Hooks, Some(path)) => self.hooks(&path, &source),
                (Target::Template, Some(path)) => {
                    self.grant(&path, &source);
                    self.hooks(&path.join("hooks"), &source);
                }
                _ => {}
            }
        }
    }

    fn need_hooks(&mut self, folder: &Path) {
        let is_hook = |path: &PathBuf| path.extension().is_none() && is_program(path);
        self.needed.extend(listed(folder).filter(is_hook));
    }

    fn hooks(&mut self, folder: &Path, source: &str) {
        if !self.is_new(folder) || self.grant(folder, source).is_none() {
            return;
        }
        for entry in listed(folder).filter(|it| it.extension() != Some("sample".as_ref())) {
            // A hook often runs all that is in a folder such as `pre-commit.d`.
            if entry.is_dir() && entry.extension() == Some("d".as_ref()) {
                self.hooks(&entry, source);
            } else {
                self.program(&entry, source);
            }
        }
    }

    /// Grants a program with its package and its interpreter, and what it starts in turn.
    fn program(&mut self, named: &Path, source: &str) -> Option<()> {
        let is_systems = SYSTEM.iter().any(|folder| named.starts_with(folder));
        if is_systems || !is_program(named) || !self.is_new(named) {
            return None;
        }
        let real = self.grant(named, source)?;
        let Origins { disk, reach, .. } = self.origins;
        // The venv is found by the name, and the interpreter only if the file is the user's.
        if self.origins.read(named).is_some() {
            let is_plain = reach.planted(&disk.follow(named)).is_none();
            let start = if is_plain { named } else { &real };
            for (list, path) in package::readable(start, self.vars, disk, reach) {
                self.add(list, &path, source);
            }
        }
        self.shell_file(named, source)
    }

    fn shell_file(&mut self, file: &Path, source: &str) -> Option<()> {
        let text = String::from_utf8(self.origins.read(file)?).ok()?;
        let first = text.lines().next()?;
        let is_shell = |word: &str| word.ends_with("sh");
        if !first.starts_with("#!") || first.split_whitespace().any(is_shell) {
            self.has_pre_commit |= text.contains("hook-impl");
            self.script(&text, Some(file), source);
        }
        Some(())
    }

    fn script(&mut self, text: &str, file: Option<&Path>, source: &str) {
        for word in words(text) {
            let program = match word {
                Word::Command(name) => search_path::find(name.as_ref(), &self.path),
                Word::Absolute(path) => Some(path.into()),
                Word::InHome(rest) => self.vars.home.as_ref().map(|home| home.join(rest)),
                Word::Beside(rest) => {
                    file.inspect(|file| self.beside(file, &rest, source));
                    None
                }
            };
            // Only programs count. Another file that a script names may well hold a token.
            program.and_then(|program| self.program(&program, source));
        }
    }

    /// A script's own helpers, which need not be executable if they are shell.
    fn beside(&mut self, script: &Path, name: &str, source: &str) {
        for script in [script.to_owned(), real_path(script)] {
            let helper = script.with_file_name(name);
            let is_shell = (helper.extension()).is_some_and(|it| it == "sh" || it == "bash");
            if is_program(&helper) {
                self.program(&helper, source);
            } else if is_shell && helper.is_file() && self.is_new(&helper) {
                self.grant(&helper, source);
                self.shell_file(&helper, source);
            }
        }
    }

    fn alternates(&mut self, objects: &Path) {
        let list = objects.with_file_name(ALTERNATES);
        let is_users = self.origins.read(&list).is_some();
        let text = crate::yaml::read(&list).unwrap_or_default();
        for line in text
            .split(|byte| *byte == b'\n')
            .filter(|it| !it.is_empty())
        {
            let other = objects.join(OsStr::from_bytes(line));
            if !other.join("pack").is_dir() || !self.is_new(&other) {
                continue;
            }
            self.needed.push(other.clone());
            if is_users && let Some(real) = self.grant(&other, &list.to_string_lossy()) {
                self.alternates(&real);
            }
        }
    }
}

/// Whether a process inside can open `path` by this name.
pub fn is_readable(policy: &Policy, disk: &Disk, path: &Path) -> bool {
    let trail = disk.follow(path);
    let kind = if path.is_dir() { Kind::Dir } else { Kind::File };
    let is_shown = |link: &PathBuf| policy.judge(link, Kind::Symlink).access > Access::Hidden;
    trail.links.iter().all(is_shown) && policy.judge(&trail.end, kind).access >= Access::Read
}

/// A repository that comes as an archive brings its own settings, and they could name any private
/// file as an ignore list or a template. The files that people really name say what they are.
fn is_named_for_git(path: &Path) -> bool {
    let words = "ignore exclude attributes template commit message signers mailmap order skip revo .crt ca.pem";
    let name = path
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    words.split(' ').any(|word| name.contains(word))
}

fn is_program(path: &Path) -> bool {
    (path.metadata()).is_ok_and(|it| it.is_file() && it.permissions().mode() & 0o111 != 0)
}

fn listed(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.take(MOST_VISITS).map(|entry| entry.path())
}
