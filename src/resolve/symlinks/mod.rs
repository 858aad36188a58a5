//! Following the symlinks in a rule's path.
//!
//! A restriction follows every one. A grant follows only those that no agent can have made.

pub mod aliases;

use std::cell::RefCell;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::config::ConfigDir;
use crate::policy::{Layer, List, Matcher, Pattern, Problem, Segment, Spec};

/// Linux gives up after as many.
const MAX_LINKS: usize = 40;
/// Start-up must not depend on the size of a folder.
const MAX_LISTED: usize = 512;

#[derive(Debug, Clone, PartialEq, Eq)]
enum Entry {
    Missing,
    Folder,
    Link(PathBuf),
    Other,
}

/// Where a path leads.
#[derive(Debug, Default)]
pub struct Trail {
    /// Canonical as far as it exists.
    pub end: PathBuf,
    /// The symlinks on the way, each by its canonical name.
    pub links: Vec<PathBuf>,
}

/// Looks at each entry once, since most rules share their first components.
#[derive(Default)]
pub struct Disk {
    entries: RefCell<HashMap<OsString, Entry>>,
    listed: RefCell<HashMap<PathBuf, Vec<OsString>>>,
}

/// As `fs::canonicalize`, for a path that need not exist.
pub fn real_path(path: &Path) -> PathBuf {
    Disk::default()
        .follow(&std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
        .end
}

impl Disk {
    pub fn follow(&self, path: &Path) -> Trail {
        let mut trail = Trail {
            end: "/".into(),
            links: Vec::new(),
        };
        self.walk(path, &mut trail, &mut true);
        trail
    }

    fn walk(&self, path: &Path, trail: &mut Trail, exists: &mut bool) {
        for name in path {
            if name == ".." {
                trail.end.pop();
                *exists = true;
            } else if name != "." {
                trail.end.push(name);
                match exists.then(|| self.entry(&trail.end)) {
                    Some(Entry::Link(target)) if trail.links.len() < MAX_LINKS => {
                        trail.links.push(trail.end.clone());
                        trail.end.pop();
                        self.walk(&target, trail, exists);
                    }
                    entry => *exists = entry == Some(Entry::Folder),
                }
            }
        }
    }

    fn entry(&self, path: &Path) -> Entry {
        if let Some(entry) = self.entries.borrow().get(path.as_os_str()) {
            return entry.clone();
        }
        let entry = match fs::symlink_metadata(path) {
            Ok(found) if found.is_symlink() => {
                fs::read_link(path).map_or(Entry::Missing, Entry::Link)
            }
            Ok(found) if found.is_dir() => Entry::Folder,
            Ok(_) => Entry::Other,
            Err(_) => Entry::Missing,
        };
        self.entries.borrow_mut().insert(path.into(), entry.clone());
        entry
    }

    /// The other names that symlinks give `pattern`. Of its wildcards, only the first is looked into.
    pub fn aliases(&self, pattern: &Pattern, into_wildcard: bool) -> Vec<(Pattern, Trail)> {
        let (prefix, rest) = pattern.split();
        let trail = self.follow(&prefix);
        let mut aliases = Vec::new();
        if let ([Segment::Wild(glob), after @ ..], true) = (rest, into_wildcard) {
            let names = self.links_in(&trail.end);
            let matcher = (!names.is_empty()).then(|| glob.compile_matcher());
            for name in names
                .iter()
                .filter(|name| matcher.as_ref().is_some_and(|glob| glob.is_match(name)))
            {
                let trail = self.follow(&prefix.join(name));
                aliases.push((pattern.moved(&trail.end, after), trail));
            }
        }
        if !trail.links.is_empty() {
            aliases.push((pattern.moved(&trail.end, rest), trail));
        }
        aliases
    }

    fn links_in(&self, folder: &Path) -> Vec<OsString> {
        let list = || {
            let entries = fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .take(MAX_LISTED);
            let links =
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
            links.map(|entry| entry.file_name()).collect()
        };
        self.listed
            .borrow_mut()
            .entry(folder.to_owned())
            .or_insert_with(list)
            .clone()
    }
}

/// The places where an agent, in this session or an earlier one, can have left something.
pub struct Reach<'a> {
    config: &'a ConfigDir,
    project: Option<&'a Path>,
    /// Marked true for a wildcard. A path that a grant names in full cannot be made a symlink.
    writable: Matcher<bool>,
}

impl<'a> Reach<'a> {
    pub fn new(
        config: &'a ConfigDir,
        project: Option<&'a Path>,
        spec: &Spec,
        disk: &Disk,
    ) -> Result<Self, Problem> {
        let grants = spec
            .paths
            .iter()
            .filter(|rule| rule.list == List::AllowWrite && rule.layer != Layer::Ceiling);
        let mut patterns: Vec<_> = grants.flat_map(|rule| rule.patterns.clone()).collect();
        let aliases: Vec<_> = patterns
            .iter()
            .flat_map(|pattern| disk.aliases(pattern, false))
            .collect();
        patterns.extend(aliases.into_iter().map(|(alias, _)| alias));
        let writable = Matcher::new(
            patterns
                .iter()
                .map(|pattern| (pattern, !pattern.is_literal())),
        );
        let writable = writable.map_err(|error| Problem::new(&spec.name, error.to_string()))?;
        Ok(Self {
            config,
            project,
            writable,
        })
    }

    /// The outermost folder above `path` in which an agent could have made it.
    pub fn around<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let open = |folder: &&Path| {
            Some(*folder) == self.project
                || self.writable.find(folder).with_all_below().next().is_some()
                || self.config.was_writable(folder)
        };
        let by_wildcard = || {
            self.writable
                .find(path)
                .marks
                .contains(&true)
                .then_some(path)
        };
        path.ancestors()
            .skip(1)
            .filter(open)
            .last()
            .or_else(by_wildcard)
    }

    /// The first symlink on the trail that an agent could have made.
    pub fn planted<'t>(&self, trail: &'t Trail) -> Option<&'t Path> {
        trail
            .links
            .iter()
            .map(PathBuf::as_path)
            .find(|link| self.around(link).is_some())
    }
}
