//! Whether a pointer of git's is the user's doing. A pointer is a symlink, a settings file, a hook
//! or a list of object folders. To follow one that an agent wrote would let it choose what it reads.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{ConfigDir, Mark};
use crate::policy::{Access, Kind, List, Policy};
use crate::resolve::symlinks::{Disk, Reach, Trail};

pub const ALTERNATES: &str = "objects/info/alternates";

pub struct Origins<'a> {
    pub config: &'a ConfigDir,
    pub policy: &'a Policy,
    pub disk: &'a Disk,
    pub reach: &'a Reach<'a>,
    /// The project's git folders. Nothing in them is tracked, so a clone brings nothing into them.
    pub git_folders: &'a [PathBuf],
}

impl Origins<'_> {
    /// Where `path` leads, if every symlink on the way is the user's.
    pub fn follow(&self, path: &Path) -> Option<Trail> {
        let trail = self.disk.follow(path);
        let is_users = |link: &PathBuf| self.is_users(link, Kind::Symlink);
        trail.links.iter().all(is_users).then_some(trail)
    }

    /// The content of a file that only the user can have written.
    pub fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let file = self.follow(path)?.end;
        (self.is_users(&file, Kind::File)).then(|| crate::yaml::read(&file).ok())?
    }

    fn is_users(&self, path: &Path, kind: Kind) -> bool {
        let is_in_git_folder = self.git_folders.iter().any(|it| path.starts_with(it));
        if path.ends_with(ALTERNATES) {
            // A run protects only its own repository's list, so any other may have written this one.
            self.is_older_than(Mark::Writable, path)
        } else if is_in_git_folder {
            is_guarded(self.policy, path, kind) && self.is_older_than(Mark::Unguarded, path)
        } else {
            self.reach.around(path).is_none()
        }
    }

    /// Whether `path` last changed before any folder above it got this mark. No program can set the
    /// time of a change back.
    fn is_older_than(&self, mark: Mark, path: &Path) -> bool {
        let Ok(found) = path.symlink_metadata() else {
            return false;
        };
        let mut marks = (path.ancestors()).filter_map(|folder| self.config.marked(mark, folder));
        marks.all(|since| (found.ctime(), found.ctime_nsec()) < since)
    }
}

/// Marks `folder` if this run could change hooks or settings in `git_folder`, which stands for all
/// the git folders in it.
pub fn mark_if_unguarded(
    config: &ConfigDir,
    policy: &Policy,
    folder: &Path,
    git_folder: &Path,
) -> Result<()> {
    let guards = |name| is_guarded(policy, &git_folder.join(name), Kind::File);
    match guards("config") && guards("hooks/pre-commit") {
        true => Ok(()),
        false => config.mark(Mark::Unguarded, folder),
    }
}

/// Of the rules that leave some keys free, only the built-in one is known to guard every pointer.
fn is_guarded(policy: &Policy, path: &Path, kind: Kind) -> bool {
    match policy.judge(path, kind).access {
        Access::Write => false,
        Access::Checked => (policy.spec().paths.iter())
            .any(|it| it.list == List::Protect && it.rule.source().starts_with("builtin:generic:")),
        _ => true,
    }
}
