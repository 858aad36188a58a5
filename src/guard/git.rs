//! Key rules for git's configuration files.

use std::collections::HashSet;
use std::ffi::OsStr;

use super::git_config::{self, Entry};
use super::level::Level;
use super::{KeyRule, may_not_change, shown, unreadable};

pub fn is_config(file_name: &OsStr) -> bool {
    let names = [
        "config",
        "config.worktree",
        ".gitconfig",
        "gitconfig",
        ".gitmodules",
    ];
    names
        .iter()
        .any(|name| file_name.eq_ignore_ascii_case(name))
}

pub fn check(rule: &KeyRule, old: &[u8], new: &[u8]) -> Result<(), String> {
    let old = git_config::parse(old).map_err(unreadable("present"))?;
    let new = git_config::parse(new).map_err(unreadable("new"))?;
    let guards = rule.guards_matches();
    let patterns = rule
        .patterns()
        .iter()
        .map(|pattern| Pattern::new(pattern, guards));
    let patterns = patterns.collect::<Result<Vec<_>, _>>()?;
    let is_guarded = |entry: &&Entry| patterns.iter().any(|p| p.covers(entry)) == guards;

    let known: HashSet<_> = old.iter().collect();
    if let Some(entry) = new.iter().filter(|it| !known.contains(it)).find(is_guarded) {
        return Err(may_not_change(&entry.key()));
    }
    // Order counts: the last value wins, and an include takes effect where it stands.
    let (mut old, mut new) = (old.iter().filter(is_guarded), new.iter().filter(is_guarded));
    loop {
        match (old.next(), new.next()) {
            (None, None) => return Ok(()),
            (old, new) if old == new => {}
            (Some(entry), _) | (_, Some(entry)) => return Err(may_not_change(&entry.key())),
        }
    }
}

/// Even a free key may not get a value that git would run.
pub fn check_values(old: &[u8], new: &[u8]) -> Result<(), String> {
    let old = git_config::parse(old).map_err(unreadable("present"))?;
    let new = git_config::parse(new).map_err(unreadable("new"))?;
    let known: HashSet<_> = old.iter().collect();
    match new
        .iter()
        .find(|it| !known.contains(it) && runs_a_command(it))
    {
        Some(entry) => Err(format!(
            "`{}` may not get a value that could make git run a command",
            shown(&entry.key())
        )),
        None => Ok(()),
    }
}

fn runs_a_command(entry: &Entry) -> bool {
    let value = String::from_utf8_lossy(entry.value.as_deref().unwrap_or_default());
    let is_inert = value.parse::<i64>().is_ok() || ["sort", "description"].contains(&&*entry.name);
    (is_command(&value) && !is_inert)
        || (entry.name == "vcs" && value.eq_ignore_ascii_case("ext"))
        // `url.BASE.insteadOf` takes a URL from the subsection, and a remote's name becomes an argument.
        || entry.subsection().is_some_and(|name| is_command(&name))
}

fn is_command(text: &str) -> bool {
    let text = text.trim_start().to_ascii_lowercase();
    ["-", "!", "ext::", "ext://"]
        .iter()
        .any(|start| text.starts_with(start))
        || ["::ext:", "::-", "://-"]
            .iter()
            .any(|part| text.contains(part))
}

/// As in git, the first dot ends the section and the last one starts the name.
struct Pattern {
    section: Level,
    /// For each way to read the rest: the subsection and the name that it asks for.
    readings: Vec<(Option<Level>, Level)>,
}

impl Pattern {
    fn new(pattern: &str, guards: bool) -> Result<Self, String> {
        let (section, rest) = pattern.split_once('.').unwrap_or((pattern, "*"));
        let mut readings = vec![match rest.rsplit_once('.') {
            Some((subsection, name)) => (
                Some(Level::new(subsection, guards)?),
                Level::new(name, true)?,
            ),
            None => (None, Level::new(rest, true)?),
        }];
        // Freeing `merge.ff` must not free `merge.ff.driver`, the command of a driver named `ff`.
        if guards || rest == "*" {
            readings.push((Some(Level::new(rest, true)?), Level::Any));
        }
        Ok(Self {
            section: Level::new(section, true)?,
            readings,
        })
    }

    fn covers(&self, entry: &Entry) -> bool {
        self.section.matches(&entry.header.section)
            && self.readings.iter().any(|(subsection, name)| {
                name.matches(&entry.name)
                    && match (subsection, entry.subsection()) {
                        (Some(level), Some(subsection)) => level.matches(&subsection),
                        (level, subsection) => level.is_none() && subsection.is_none(),
                    }
            })
    }
}
