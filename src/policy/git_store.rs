//! Where git keeps its history, under names that are those of branches and not of files.
//!
//! A branch that a floating rule hid would look deleted, and `git gc` would drop its commits.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::{PathRule, Segment};

static IN_GIT: LazyLock<Finder> = LazyLock::new(|| Finder::new(".git/"));
const STORES: [&str; 5] = ["refs", "logs", "objects", "packed-refs", "reftable"];

/// The git folder whose history `path` is part of. `known` is one that has another name than `.git`.
pub(super) fn folder_of<'p>(path: &'p Path, known: Option<&Path>) -> Option<&'p Path> {
    let bytes = path.as_os_str().as_bytes();
    if known.is_none() && IN_GIT.find(bytes).is_none() {
        return None;
    }
    path.ancestors().skip(1).find_map(|folder| {
        let is_certain = folder.ends_with(".git") || Some(folder) == known;
        if !is_certain && !folder.file_name().is_some_and(is_git_name) {
            return None;
        }
        let names: Vec<_> = path.strip_prefix(folder).ok()?.iter().collect();
        let depth = match is_certain {
            true => depth_of_owner(&names)?,
            // A working tree can be named so too, and have `logs` of its own.
            false => (names.first()? == &"refs").then_some(0)?,
        };
        path.ancestors().nth(names.len() - depth)
    })
}

/// How many of the `names` below a git folder lead to the repository that the rest is history of.
fn depth_of_owner(names: &[&OsStr]) -> Option<usize> {
    let is_store = |name: &&OsStr| STORES.iter().any(|store| name == store);
    let modules = match names {
        [first, ..] if is_store(first) => return Some(0),
        [first, _, third, ..] if *first == "worktrees" && *third == "modules" => 2,
        // A worktree's HEAD and index keep commits alive too, and it is often named for its branch.
        [first, ..] if *first == "worktrees" => return Some(0),
        [first, ..] if *first == "modules" => 0,
        _ => return None,
    };
    (modules + 2..names.len()).find(|at| is_store(&names[*at]))
}

/// Whether this alternative of a rule spells out a way into a git folder, and so means it.
pub(super) fn is_meant(rule: &PathRule, alternative: u16) -> bool {
    let patterns = rule.patterns.iter();
    let mut folders = patterns
        .filter(|pattern| pattern.alternative == alternative)
        .flat_map(|pattern| pattern.segments.iter().rev().skip(1));
    folders.any(|segment| match segment {
        Segment::Literal(name) => is_git_name(name),
        Segment::Wild(glob) => is_git_name(glob.glob().as_ref()),
        Segment::AnyDepth => false,
    })
}

fn is_git_name(name: &OsStr) -> bool {
    name.as_bytes().ends_with(b".git")
}
