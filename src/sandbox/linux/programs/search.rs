//! Looking on the machine for the programs that rules name.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use crate::policy::{Matcher, Pattern, Segment};

/// Start-up must not depend on the size of the tree below a path glob.
const MOST_SEARCHED: usize = 4096;

/// The files in `folders` whose names match.
pub fn named(patterns: &[Pattern], folders: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
    let names = || patterns.iter().filter_map(literal);
    let mut files: BTreeSet<_> = folders
        .iter()
        .flat_map(|folder| names().map(|name| folder.join(name)))
        .collect();
    let mut globs = patterns.iter().filter(|it| !it.is_literal()).peekable();
    if globs.peek().is_some()
        && let Ok(globs) = Matcher::new(globs.map(|glob| (glob, ())))
    {
        let listed = folders.iter().flat_map(|folder| entries(folder));
        let matching = listed.filter(|entry| !globs.find(entry.file_name()).marks.is_empty());
        files.extend(matching.map(|entry| entry.path()));
    }
    files
}

/// The files that path globs match. Those that float are tried in `folders`.
pub fn at_paths(patterns: &[Pattern], folders: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
    let Ok(globs) = Matcher::new(patterns.iter().map(|glob| (glob, ()))) else {
        return Vec::new();
    };
    let mut starts: BTreeSet<_> = patterns
        .iter()
        .filter(|it| !it.floats())
        .map(Pattern::prefix)
        .collect();
    if patterns.iter().any(Pattern::floats) {
        starts.extend(folders.iter().cloned());
    }
    let mut files = Vec::new();
    for start in starts {
        let (mut pending, mut room) = (VecDeque::from([start]), MOST_SEARCHED);
        while let Some(path) = pending.pop_front() {
            let found = globs.find(&path);
            let matches = !found.marks.is_empty();
            if matches || found.further().next().is_some() {
                let below: Vec<_> = entries(&path)
                    .take(room)
                    .map(|entry| entry.path())
                    .collect();
                room -= below.len();
                pending.extend(below);
            }
            files.extend(matches.then_some(path));
        }
    }
    files
}

/// If `link` is one command of a multi-call program, the links beside it for the other commands.
///
/// A link whose target has its name in it, as `python3.11` has `python3`, is only a shorter name for
/// one program, and so are that target's other links.
pub fn other_commands(link: &Path) -> Vec<PathBuf> {
    let (Ok(target), Some(folder), Some(name)) =
        (link.read_link(), link.parent(), link.file_name())
    else {
        return Vec::new();
    };
    let target_name = target.file_name().unwrap_or_default().to_string_lossy();
    if target_name.contains(&*name.to_string_lossy()) {
        return Vec::new();
    }
    let links = entries(folder).filter(|entry| entry.file_type().is_ok_and(|it| it.is_symlink()));
    (links.map(|entry| entry.path()))
        .filter(|other| other != link && other.read_link().is_ok_and(|it| it == target))
        .collect()
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
}

pub fn literal(name: &Pattern) -> Option<&OsStr> {
    match name.segments.as_slice() {
        [Segment::Literal(name)] => Some(name),
        _ => None,
    }
}
