//! Hiding other sessions with a number of patterns that does not grow with an agent's history.
//!
//! Seatbelt takes a profile of limited size, and cannot tell a new file from an old one.

use std::cmp::Reverse;
use std::path::PathBuf;

use super::Hidden;
use crate::policy::{List, PathRule, Pattern, Problem};

/// How many paths one rule may name.
pub const MOST_PATHS: usize = 40;

/// Folders that the agent can do without, but for a few of their entries.
pub struct Wholesale {
    /// Canonical.
    pub folders: Vec<PathBuf>,
    /// A glob for what to deny in each.
    pub names: &'static str,
    /// What this project has there, or will make there.
    pub except: Vec<Pattern>,
}

impl Wholesale {
    pub fn rules(&self, source: &str) -> Result<Vec<PathRule>, Problem> {
        let rule = |folder: &PathBuf| {
            let mut rule = PathRule::within(List::Deny, folder, self.names, source)?;
            rule.except = self.except.clone();
            Ok(rule)
        };
        self.folders.iter().map(rule).collect()
    }
}

/// Leaves at most [`MOST_PATHS`] in `hidden`, and gives the rules that stand for the others.
pub fn shorten(
    hidden: &mut Hidden,
    source: &str,
    warnings: &mut Vec<String>,
) -> Result<Vec<PathRule>, Problem> {
    let mut rules = Vec::new();
    if let Some(wholesale) = (hidden.wholesale.as_ref()).filter(|_| hidden.paths.len() > MOST_PATHS)
    {
        rules = wholesale.rules(source)?;
        let is_excepted = |path: &PathBuf| wholesale.except.iter().any(|it| it.may_reach(path));
        hidden.paths.retain(is_excepted);
    }
    if let older @ 1.. = hidden.paths.len().saturating_sub(MOST_PATHS) {
        warnings.push(format!(
            "macOS can hide only the newest {MOST_PATHS} of other sessions' entries in {}, so {older} older ones are within reach",
            hidden.glob
        ));
        hidden.paths = newest(std::mem::take(&mut hidden.paths));
    }
    Ok(rules)
}

pub fn newest(mut paths: Vec<PathBuf>) -> Vec<PathBuf> {
    paths.sort_by_cached_key(|path| Reverse(path.metadata().and_then(|it| it.modified()).ok()));
    paths.truncate(MOST_PATHS);
    paths
}
