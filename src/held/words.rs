//! What the user reads about held changes. Every path and every line of a file is made printable.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gix::bstr::ByteSlice;
use similar::{ChangeTag, TextDiff};

use super::history::InCommit;
use super::holdings::Status;
use super::review::Proposal;
use super::snapshot::{Shape, Snapshot};
use crate::text::printable;

const MOST_NAMES: usize = 4;
/// After this time the diff is still right, but may be longer than it need be.
const DIFF_TIME: Duration = Duration::from_secs(2);

/// `path` as the user would type it in the working folder.
pub fn name(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    printable(
        path.strip_prefix(here)
            .ok()
            .filter(|it| *it != "")
            .unwrap_or(path),
    )
}

fn names(paths: &[PathBuf]) -> String {
    let shown = Vec::from_iter(paths.iter().take(MOST_NAMES).map(|path| name(path)));
    match paths.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

impl Status {
    /// What waits for the user.
    pub fn waiting_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if !self.held.is_empty() {
            lines.push(format!(
                "held, and not yet in your files: {}",
                names(&self.held)
            ));
        }
        match self.earlier {
            0 => {}
            1 => lines.push("1 change from an earlier run is still held".into()),
            count => lines.push(format!("{count} changes from earlier runs are still held")),
        }
        if !self.superseded.is_empty() {
            let names = names(&self.superseded);
            lines.push(format!(
                "superseded by a later edit, and kept: the held copy of {names}"
            ));
        }
        if !lines.is_empty() {
            lines.push("to accept or discard: aixgate review".into());
        }
        lines
    }

    /// What could harm the user or has gone wrong.
    pub fn warnings(&self) -> Vec<String> {
        let mut commits: Vec<(&InCommit, Vec<PathBuf>)> = Vec::new();
        for found in &self.in_commits {
            let is_same = |it: &InCommit| (it.commit, &it.branch) == (found.commit, &found.branch);
            match commits.iter_mut().find(|(first, _)| is_same(first)) {
                Some((_, paths)) => paths.push(found.path.clone()),
                None => commits.push((found, vec![found.path.clone()])),
            }
        }
        let in_commit = |(InCommit { commit, branch, .. }, paths): &(&InCommit, Vec<PathBuf>)| {
            let (names, commit) = (names(paths), commit.to_hex_with_len(12));
            let how = match branch {
                Some(branch) => format!("switching to {} outside", printable(branch)),
                None => "`git restore` or `git stash` outside".into(),
            };
            format!(
                "an unreviewed change to {names} was committed in {commit}, so {how} would install it"
            )
        };
        let mut lines = Vec::from_iter(commits.iter().take(MOST_NAMES).map(in_commit));
        if let more @ 1.. = commits.len() - lines.len() {
            lines.push(format!("and so were others, in {more} more commits"));
        }
        let failure = |(path, cause): &(PathBuf, String)| {
            format!(
                "the change to {} could not be saved: {}",
                name(path),
                printable(cause)
            )
        };
        lines.extend(self.failures.iter().take(MOST_NAMES).map(failure));
        lines
    }
}

impl Proposal {
    /// The lines of `aixgate review --list`.
    pub fn listing(&self) -> String {
        let verb = match (self.host.shape, self.new.shape) {
            _ if self.change.superseded => "superseded",
            (Shape::Absent, _) => "new",
            (_, Shape::Absent) => "removed",
            _ => "changed",
        };
        let mut text = format!("{verb:<10} {}", name(self.path()));
        if self.change.superseded && !self.new.content.is_empty() {
            let _ = write!(text, " (kept in {})", printable(&self.copy));
        }
        for (path, _) in &self.activated {
            let _ = write!(text, "\n{:<10} which would put {} to use", "", name(path));
        }
        if self.activates_more {
            let _ = write!(text, "\n{:<10} and more files than can be shown", "");
        }
        text + "\n"
    }

    /// All that accepting would change. Of files outside `project`, only the names are given.
    pub fn description(&self, project: Option<&Path>) -> String {
        let change = &self.change;
        let mut text = self.listing();
        let by = printable(
            change
                .origin
                .exe
                .file_name()
                .unwrap_or("a program".as_ref()),
        );
        let _ = write!(text, "{:<10} by {by}, in session {}", "", change.session);
        if !change.origin.rule.is_empty() {
            let _ = write!(text, " ({})", printable(&change.origin.rule));
        }
        text.push('\n');
        text += &difference(&self.host, &self.new);
        for (path, found) in &self.activated {
            if project.is_some_and(|project| path.starts_with(project)) {
                let _ = writeln!(
                    text,
                    "{} is there already, and a run may have written it:",
                    name(path)
                );
                text += &difference(&Snapshot::ABSENT, found);
            }
        }
        text
    }
}

fn difference(old: &Snapshot, new: &Snapshot) -> String {
    let mut text = String::new();
    let is_plain = |it: &Snapshot| matches!(it.shape, Shape::Absent | Shape::File);
    let is_text = |it: &Snapshot| !it.content.contains(&0);
    let kind = |it: &Snapshot| match it.shape {
        Shape::Absent => "nothing".into(),
        Shape::File | Shape::Executable if !is_text(it) => {
            format!("a binary {} of {} bytes", it.shape.noun(), it.content.len())
        }
        Shape::File | Shape::Executable if it.content.is_empty() => {
            format!("an empty {}", it.shape.noun())
        }
        Shape::Executable | Shape::Unreadable => format!("an {}", it.shape.noun()),
        _ => format!("a {}", it.shape.noun()),
    };
    let is_bare = old.content.is_empty() && new.content.is_empty();
    if is_bare || ![old, new].into_iter().all(|it| is_plain(it) && is_text(it)) {
        let _ = writeln!(text, "  before: {}; after: {}", kind(old), kind(new));
    }
    // A shell runs the lines of a file that has a NUL in it too, so nothing new is left out.
    let diff =
        (TextDiff::configure().timeout(DIFF_TIME)).diff_lines(&old.content[..], &new.content[..]);
    for hunk in diff.unified_diff().iter_hunks() {
        let _ = writeln!(text, "  {}", hunk.header());
        for change in hunk.iter_changes() {
            let sign = match change.tag() {
                ChangeTag::Equal => ' ',
                ChangeTag::Delete => '-',
                ChangeTag::Insert => '+',
            };
            let line = change.value();
            let line = line
                .strip_suffix(b"\n")
                .unwrap_or(line)
                .replace("\t", "    ");
            let _ = writeln!(text, "  {sign}{}", printable(line.to_os_str_lossy()));
        }
    }
    text
}
