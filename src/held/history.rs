//! Unapproved content that has got into a commit.
//!
//! Holding guards the working file, and not history: outside, `git restore`, `git stash` or a switch
//! of branches would install what a commit has.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gix::ObjectId;
use gix::objs::tree::EntryKind;

use super::Origin;
use super::backlog::{Backlog, Place};
use super::holdings::Holdings;
use super::snapshot::{Shape, Snapshot};
use crate::repository::{BlobIds, Entry, Repository, Tips};

/// How far back the commit that brought the content in is looked for.
const MAX_COMMITS: usize = 200;
const MAX_BRANCHES: usize = 32;

#[derive(Debug, Clone, PartialEq)]
pub struct InCommit {
    pub path: PathBuf,
    /// The earliest commit that has the content.
    pub commit: ObjectId,
    /// `None` if the content is in the commit that is checked out.
    pub branch: Option<String>,
}

/// Has [`in_heads`] look at these paths from now on.
pub fn watch(backlog: &mut Backlog, paths: &[(&Place, &Origin)]) {
    let new = paths
        .iter()
        .map(|(place, origin)| ((*place).clone(), origin.rule.clone()));
    backlog.committed.extend(new);
}

/// The watched paths at which HEAD has unapproved content. The others are no longer watched.
pub fn in_heads(holdings: &mut Holdings) -> Vec<InCommit> {
    let mut watched = std::mem::take(&mut holdings.backlog.committed);
    let waiting = holdings
        .backlog
        .changes
        .iter()
        .filter(|it| it.needs_review());
    watched.extend(waiting.map(|it| (it.place.clone(), it.origin.rule.clone())));
    watched.sort();
    watched.dedup_by(|a, b| a.0.path == b.0.path);
    let mut heads = HashMap::new();
    let mut found = Vec::new();
    watched.retain(|(place, rule)| {
        let commit = place.names().find_map(|(root, name)| {
            let open = || Repository::at(root).and_then(|it| Some((it.head()?, it)));
            let (head, repository) = heads.entry(root.to_owned()).or_insert_with(open).as_ref()?;
            unapproved(holdings, (place, rule), repository, *head, name)
        });
        found.extend(commit.map(|commit| InCommit {
            path: place.path.clone(),
            commit,
            branch: None,
        }));
        commit.is_some()
    });
    holdings.backlog.committed = watched;
    found
}

/// The same for the project's other branches that runs have made or moved.
pub fn in_branches(holdings: &Holdings, paths: &[(&Place, &Origin)]) -> Vec<InCommit> {
    let repository = holdings.project.root().and_then(Repository::at);
    let Some(repository) = repository.filter(|_| !paths.is_empty()) else {
        return Vec::new();
    };
    let (head, tips) = (
        repository.head(),
        Tips::of(&holdings.project.config, &repository),
    );
    let moved = tips.branches_of_runs().into_iter();
    let mut found = Vec::new();
    for (branch, tip) in moved.filter(|it| Some(it.1) != head).take(MAX_BRANCHES) {
        for (place, origin) in paths {
            let Ok(name) = place.path.strip_prefix(repository.root()) else {
                continue;
            };
            let entry = |commit| repository.entry(commit, name).ok();
            if head.and_then(entry) != entry(tip) {
                let commit = unapproved(holdings, (place, &origin.rule), &repository, tip, name);
                found.extend(commit.map(|commit| InCommit {
                    path: place.path.clone(),
                    commit,
                    branch: Some(branch.clone()),
                }));
            }
        }
    }
    found
}

/// If `tip` has content at `name` that is neither the host's nor approved: the commit that brought it.
fn unapproved(
    holdings: &Holdings,
    (place, rule): (&Place, &str),
    repository: &Repository,
    tip: ObjectId,
    name: &Path,
) -> Option<ObjectId> {
    let entry_in = |commit| repository.entry(commit, name).ok().flatten();
    let entry @ Entry { kind, id } = entry_in(tip)?;
    let shape = match kind {
        EntryKind::Blob => Shape::File,
        EntryKind::BlobExecutable => Shape::Executable,
        EntryKind::Link => Shape::Symlink,
        EntryKind::Tree | EntryKind::Commit => return None,
    };
    if BlobIds::of(&Snapshot::of(&place.path).content).contains(id) {
        return None;
    }
    let origin = Origin {
        rule: rule.to_owned(),
        ..Origin::default()
    };
    let is_approved = repository.blob(id).is_ok_and(|content| {
        let committed = Snapshot::bare(shape).with_content(content.to_vec());
        holdings.approvals.approves(place, &origin, &committed)
    });
    let tips = [tip];
    let history = repository.history(&tips).take(MAX_COMMITS);
    (!is_approved).then(|| history.take_while(|it| entry_in(*it) == Some(entry)).last())?
}
