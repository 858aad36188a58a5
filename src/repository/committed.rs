//! Whether git has a file's content, so that the agent could read it from history anyway.

use std::path::{Path, PathBuf};

use gix::objs::tree::EntryKind;

use super::{BlobIds, Entry, Repository, Tips};
use crate::config::ConfigDir;

/// A tracked file whose blob git has is looked for in at most so many commits.
const MAX_COMMITS: usize = 2000;
/// The path of a file that HEAD lacks is looked for in at most so many tips.
const MAX_TIPS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    /// Also the answer wherever the repository cannot be read.
    Untracked,
    /// HEAD has the path, and so did a commit of the user's own, but git lacks this content. A file
    /// that a filter such as git-crypt or git-lfs has checked out stands so too.
    Changed,
    /// A commit has these bytes at this path, and the blob is in the repository.
    Committed,
}

/// Nothing is read until it is asked, and no answer is remembered.
pub struct Committed {
    config: ConfigDir,
    project: Option<PathBuf>,
}

impl Committed {
    pub fn new(config: &ConfigDir, project: Option<&Path>) -> Self {
        Self {
            config: config.clone(),
            project: project.map(Path::to_owned),
        }
    }

    /// `path` is canonical, and `content` is the file's bytes or the symlink's text.
    pub fn standing(&self, path: &Path, content: &[u8]) -> Standing {
        let repositories = Repository::around(path);
        if repositories.is_empty() {
            return Standing::Untracked;
        }
        let (blobs, mut standing) = (BlobIds::of(content), Standing::Untracked);
        for repository in repositories.iter().filter(|it| self.is_in_reach(it)) {
            let Ok(name) = path.strip_prefix(&repository.root) else {
                continue;
            };
            let tips = Tips::of(&self.config, repository);
            if repository.has_committed(&tips, name, &blobs) {
                return Standing::Committed;
            }
            if self.is_users_checkout(repository) && is_tracked(repository, &tips, name) {
                standing = Standing::Changed;
            }
        }
        standing
    }

    /// Only the history of the project and of the repositories in it is the agent's to read.
    fn is_in_reach(&self, repository: &Repository) -> bool {
        self.project.as_ref().is_some_and(|project| {
            repository.root.starts_with(project)
                || Repository::at(project).is_some_and(|it| it.common == repository.common)
        })
    }

    /// An agent can make any folder of the project a worktree, and so give an untracked file the
    /// name of a tracked one. It cannot do that to the project itself, or to a main checkout.
    fn is_users_checkout(&self, repository: &Repository) -> bool {
        repository.common == repository.root.join(".git")
            || self.project.as_ref() == Some(&repository.root)
    }
}

impl Repository {
    /// Whether a commit has the content at `name`. An agent can forge any commit, but not a blob whose content it does not know.
    pub fn has_committed(&self, tips: &Tips, name: &Path, blobs: &BlobIds) -> bool {
        let entry = |commit| self.entry(commit, name).ok().flatten().filter(is_file);
        if !self.has_any(blobs) {
            return false;
        }
        let head = self.head();
        let current = self.tips().unwrap_or_default().into_values();
        let starts = head.into_iter().chain(tips.commits().take(MAX_TIPS));
        let starts: Vec<_> = starts.chain(current.take(MAX_TIPS)).collect();
        // A `.env` that was copied from its template has a blob, and is not worth a walk through history.
        starts.iter().any(|commit| entry(*commit).is_some())
            && (self.history(&starts).take(MAX_COMMITS).filter_map(entry))
                .any(|entry| blobs.contains(entry.id) && self.has_blob(entry.id))
    }
}

fn is_tracked(repository: &Repository, tips: &Tips, name: &Path) -> bool {
    let in_head = (repository.head()).and_then(|head| repository.entry(head, name).ok()?);
    in_head.is_some_and(|it| is_file(&it)) && tips.vouch_for(repository, name, |it| is_file(&it))
}

fn is_file(entry: &Entry) -> bool {
    !matches!(entry.kind, EntryKind::Tree | EntryKind::Commit)
}
