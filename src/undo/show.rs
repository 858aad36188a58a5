//! A plan in words.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use super::plan::{Item, Plan, Verdict};
use crate::kept::{Changes, git_folder, shown};
use crate::report::words::count;

/// Past this many lines, a plan that is not to be shown in full sums folders up.
const MOST_LINES: usize = 40;

impl Plan {
    pub fn lines(&self, changes: &Changes, in_full: bool) -> Vec<String> {
        let name = |path: &Path| shown(path, &changes.project);
        let undone = || self.items.iter().filter(|it| it.is_undone());
        let summed_always = |item: &'_ Item| {
            let path = item.row.path();
            let left_out = changes.left_out.top(path).filter(|_| item.is_removed());
            git_folder(path).or(left_out).map(Path::to_owned)
        };
        let is_long =
            !in_full && undone().filter(|it| summed_always(it).is_none()).count() > MOST_LINES;
        let whole =
            undone().filter(|it| is_long && it.row.before.is_folder() != it.row.after.is_folder());
        let whole: HashSet<_> = whole.map(|it| it.row.path()).collect();
        // The first item of each line, and how many more it stands for.
        let mut groups = BTreeMap::new();
        for (place, item) in undone().enumerate() {
            let folder = item
                .row
                .path()
                .ancestors()
                .filter(|it| whole.contains(it))
                .last();
            let key = match folder.map(Path::to_owned).or_else(|| summed_always(item)) {
                Some(folder) => (folder, 0),
                None => (item.row.path().to_owned(), place + 1),
            };
            groups
                .entry(key)
                .and_modify(|(_, more)| *more += 1)
                .or_insert((item, 0));
        }
        let describe = |((path, _), (item, more)): ((std::path::PathBuf, usize), (&Item, u64))| {
            let Item {
                row, destination, ..
            } = item;
            if row.path() != path {
                return format!(
                    "  revert   {}/ ({})",
                    name(&path),
                    count(more + 1, "change")
                );
            }
            let slash = if row.before.is_folder() || row.after.is_folder() {
                "/"
            } else {
                ""
            };
            let inside = if more > 0 {
                format!(" (and {} in it)", count(more, "path"))
            } else {
                String::new()
            };
            let (from, to) = (name(&path), name(destination));
            match (row.before.exists(), row.after.exists()) {
                (false, _) => format!("  remove   {from}{slash}{inside}"),
                (_, false) => format!("  restore  {to}{slash}{inside}"),
                _ if row.moved && row.rewritten => {
                    format!("  revert   {from}, and move it back to {to}")
                }
                _ if row.moved => format!("  move     {from}{slash} back to {to}{slash}"),
                _ if row.rewritten => format!("  revert   {to}"),
                _ => format!(
                    "  chmod    {to}{slash} back to {:03o}{inside}",
                    row.before.mode().unwrap_or(0)
                ),
            }
        };
        let most = if in_full { usize::MAX } else { MOST_LINES };
        let more = groups.len().saturating_sub(most);
        let mut lines: Vec<_> = groups.into_iter().take(most).map(describe).collect();
        lines.extend((more > 0).then(|| format!("  and {more} more, which --dry-run lists")));
        lines
    }

    /// What stays without being a conflict.
    pub fn notes(&self, changes: &Changes) -> Vec<String> {
        let names = |paths: BTreeSet<&Path>| {
            let names: Vec<_> = paths
                .iter()
                .take(5)
                .map(|it| shown(it, &changes.project))
                .collect();
            let more = if paths.len() > names.len() {
                ", …"
            } else {
                ""
            };
            (!names.is_empty()).then(|| names.join(", ") + more)
        };
        let paths = |verdict| {
            self.items
                .iter()
                .filter(move |it| it.verdict == verdict)
                .map(|it| it.row.path())
        };
        let left_out = paths(Verdict::Unselected).filter(|it| it.starts_with(&changes.project));
        let left_out = names(left_out.filter_map(|it| changes.left_out.top(it)).collect());
        let in_use = names(paths(Verdict::Stays).filter_map(git_folder).collect());
        let notes = [
            left_out.map(|it| {
                format!(
                    "Not kept, so left as it is now: {it}. Install or build again if you need to."
                )
            }),
            in_use.map(|it| {
                format!(
                    "What the session added to {it} stays, as the repository may still need it."
                )
            }),
        ];
        notes.into_iter().flatten().collect()
    }
}
