//! The closing lines about kept contents: what a run destroyed that git did not have, what could
//! not be kept, and how to get things back.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aixgate_ledger::{Content, SessionId};

use super::keeping::Gaps;
use super::patch::{is_binary, lines};
use super::{Contents, Keeping, git_folder, shown};
use crate::config::ConfigDir;
use crate::history::{History, Net};
use crate::report::words::count;
use crate::repository::Repository;

/// The user is waiting for their prompt. What is not looked at by then is said to be unchecked.
const PATIENCE: Duration = Duration::from_secs(2);
const LARGEST_CHECKED: u64 = 16 << 20;
const MOST_NAMES: usize = 4;

/// What a finished session kept.
pub struct Kept {
    config: ConfigDir,
    keeping: Arc<Keeping>,
    gaps: Gaps,
}

impl Kept {
    pub fn end(config: &ConfigDir, keeping: Arc<Keeping>) -> Self {
        Self {
            config: config.clone(),
            gaps: keeping.end(),
            keeping,
        }
    }

    pub fn lines<T: Copy>(&self, id: SessionId, history: &History<T>) -> Vec<String> {
        let project = self.keeping.project.as_deref().unwrap_or(Path::new("/"));
        let mut rows = history.net();
        rows.retain(|row| super::ends(row).any(|path| self.keeping.covers(path)));
        let mut lines = Vec::new();
        let contents = LazyCell::new(|| Contents::open(&self.config, id).ok());
        let histories = lost_histories(&rows, &contents)
            .into_iter()
            .take(MOST_NAMES);
        lines.extend(histories.map(|it| format!("DESTROYED commits in {}", shown(it, project))));
        let (destroyed, unchecked) = destroyed(&rows, &contents);
        if !destroyed.is_empty() {
            let names: Vec<_> = destroyed
                .iter()
                .take(MOST_NAMES)
                .map(|it| shown(it, project))
                .collect();
            lines.push(format!(
                "DESTROYED work that git did not have, in {}: {}{}",
                count(destroyed.len() as u64, "file"),
                names.join(", "),
                if destroyed.len() > MOST_NAMES {
                    ", …"
                } else {
                    ""
                },
            ));
        }
        if unchecked > 0 {
            let files = count(unchecked, "file");
            lines.push(format!(
                "there was no time to check whether git has the old content of {files}"
            ));
        }
        lines.extend(self.gaps.lines(project));
        if rows
            .iter()
            .any(|row| git_folder(row.path()).is_none() || !row.path().ends_with("index"))
        {
            lines.push("to see the changes: aixgate diff; to take them back: aixgate undo".into());
        }
        lines
    }
}

/// The files that lost content which is nowhere else, and how many were not looked at.
fn destroyed<'a, T>(
    rows: &'a [Net<T>],
    contents: &impl Deref<Target = Option<Contents>>,
) -> (Vec<&'a Path>, u64) {
    let surviving: HashSet<_> = rows.iter().filter_map(|row| row.after.hash()).collect();
    let mut suspects = rows
        .iter()
        .filter_map(|row| {
            let (path, old) = (row.old_path.as_deref()?, row.before.content()?);
            let survives = old.blake3.is_some_and(|hash| surviving.contains(&hash));
            let is_suspect =
                row.rewritten && old.size > 0 && !survives && git_folder(path).is_none();
            is_suspect.then(|| (path, old, row.after.content()))
        })
        .peekable();
    let Some(contents) = suspects.peek().and_then(|_| Option::as_ref(contents)) else {
        return (Vec::new(), 0);
    };
    let (start, mut repositories) = (Instant::now(), Repositories::default());
    let mut destroyed = Vec::new();
    while let Some((path, old, new)) = suspects.next_if(|_| start.elapsed() < PATIENCE) {
        let read = |it: Content| (it.size <= LARGEST_CHECKED).then(|| contents.read(it).ok())?;
        let is_lost = match (read(old), new.map_or(Some(Vec::new()), read)) {
            (Some(old), Some(new)) => is_lost(repositories.around(path), path, &old, &new),
            // Without the content, only a file that is gone and untracked is known to be lost.
            _ => {
                new.is_none()
                    && repositories
                        .around(path)
                        .and_then(|it| it.in_head(path))
                        .is_none()
            }
        };
        destroyed.extend(is_lost.then_some(path));
    }
    (destroyed, suspects.count() as u64)
}

/// The git folders that are gone, or no longer have a commit that one of their refs named.
fn lost_histories<'a, T>(
    rows: &'a [Net<T>],
    contents: &impl Deref<Target = Option<Contents>>,
) -> BTreeSet<&'a Path> {
    let lost = |row: &'a Net<T>| {
        let path = row.old_path.as_deref().filter(|_| row.rewritten)?;
        let folder = git_folder(path)?;
        if !row.after.exists() && path == folder.join("objects") {
            return Some(folder);
        }
        let names_commits = ["refs/heads", "refs/stash", "packed-refs"]
            .iter()
            .any(|it| path.starts_with(folder.join(it)));
        let content = row
            .before
            .content()
            .filter(|it| names_commits && it.size <= LARGEST_CHECKED)?;
        let refs = Option::as_ref(contents)?.read(content).ok()?;
        let repository = Repository::at(folder.parent()?)?;
        let id = |line: &[u8]| match line
            .trim_ascii()
            .split(|&byte| byte == b' ')
            .collect::<Vec<_>>()[..]
        {
            [id] if !id.starts_with(b"^") => gix::ObjectId::from_hex(id).ok(),
            [id, name] if name.starts_with(b"refs/heads/") => gix::ObjectId::from_hex(id).ok(),
            _ => None,
        };
        let mut commits = lines(&refs).into_iter().filter_map(id).take(100);
        commits
            .any(|it| repository.entry(it, Path::new("")).is_err())
            .then_some(folder)
    };
    rows.iter().filter_map(lost).collect()
}

impl Gaps {
    pub fn lines(&self, project: &Path) -> Vec<String> {
        let mut lines = Vec::new();
        if let Some((_, gap)) = self.first.first() {
            let names: Vec<_> = self
                .first
                .iter()
                .map(|(path, _)| shown(path, project))
                .collect();
            let more = match self.count - names.len() as u64 {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            lines.push(format!(
                "NOT KEPT, as {gap}: the old content of {}{more}",
                names.join(", ")
            ));
        }
        if self.is_cut_short {
            lines.push(
                "NOT KEPT, as the disk is full: the last contents before it filled up".into(),
            );
        }
        lines
    }
}

/// The repository of each folder that has been asked about.
#[derive(Default)]
struct Repositories(HashMap<PathBuf, Option<Repository>>);

impl Repositories {
    fn around(&mut self, file: &Path) -> Option<&Repository> {
        let root = file.ancestors().skip(1).find(|&folder| {
            let known = self.0.entry(folder.into());
            known.or_insert_with(|| Repository::at(folder)).is_some()
        })?;
        self.0.get(root)?.as_ref()
    }
}

fn is_lost(repository: Option<&Repository>, path: &Path, old: &[u8], new: &[u8]) -> bool {
    if repository.is_some_and(|it| it.has_content(old)) {
        return false;
    }
    let committed = repository.and_then(|it| it.blob(it.in_head(path)?.id).ok());
    is_mostly_gone(old, committed.as_deref().unwrap_or_default(), new)
}

/// An ordinary edit of a file with uncommitted work leaves most of that work in place.
fn is_mostly_gone(old: &[u8], committed: &[u8], new: &[u8]) -> bool {
    if is_binary(old) {
        return new.is_empty() || new == committed;
    }
    let set = |text| -> HashSet<_> { lines(text).into_iter().map(<[u8]>::trim_ascii).collect() };
    let work: Vec<_> = set(old)
        .difference(&set(committed))
        .copied()
        .filter(|it| !it.is_empty())
        .collect();
    let surviving = set(new);
    let gone = work
        .iter()
        .filter(|line| !surviving.contains(*line))
        .count();
    new.is_empty() || new == committed || gone * 2 > work.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn work_is_destroyed_by_a_reset_or_a_rewrite_and_not_by_an_edit() {
        let gone = |new: &str| {
            is_mostly_gone(b"a\nb\nmine 1\nmine 2\nmine 3\n", b"a\nb\n", new.as_bytes())
        };
        assert!(gone("") && gone("a\nb\n") && gone("a\nb\ntheirs\nmine 3\n"));
        assert!(!gone("a\nb\nmine 1\ntheirs\nmine 3\n") && !gone("  mine 1\r\n  mine 2\r\n"));
    }
}
