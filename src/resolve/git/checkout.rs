//! Where a working tree's git folders are, and which other working trees share them.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::settings;
use crate::resolve::symlinks::Disk;

/// How many folders are searched for submodules.
const MOST_FOLDERS: usize = 256;

pub struct Checkout {
    pub root: PathBuf,
    /// Its own git folder. In the main working tree, that is the common one.
    pub own: PathBuf,
    /// The git folder that all the repository's working trees share.
    pub common: PathBuf,
    /// Whether `.git` is a file that names the git folder.
    pub is_linked: bool,
}

impl Checkout {
    pub fn at(root: &Path, disk: &Disk) -> Self {
        let named = pointer(&root.join(".git"), b"gitdir: ", root, disk);
        let common = named
            .as_ref()
            .and_then(|own| pointer(&own.join("commondir"), b"", own, disk));
        let own = named.clone().unwrap_or(root.join(".git"));
        Self {
            root: root.to_owned(),
            common: common.unwrap_or(own.clone()),
            is_linked: named.is_some(),
            own,
        }
    }

    /// A `.git` file can say anything. It counts only if the folder that it names agrees.
    pub fn is_genuine(&self, disk: &Disk) -> bool {
        let Self {
            root, own, common, ..
        } = self;
        let is_submodule = || {
            let settings = settings::entries(&own.join("config"));
            let worktree = settings.iter().rfind(|(key, _)| key == "core.worktree");
            worktree.is_some_and(|(_, path)| disk.follow(&own.join(path)).end == *root)
        };
        let is_worktree = || {
            own.parent() == Some(&common.join("worktrees"))
                && pointer(&own.join("gitdir"), b"", own, disk) == Some(root.join(".git"))
        };
        !self.is_linked
            || common.join("HEAD").is_file()
                && common.join("objects").is_dir()
                && if own == common {
                    is_submodule()
                } else {
                    is_worktree()
                }
    }

    /// Its git folders, the common one first, and those of its submodules.
    pub fn git_folders(&self, disk: &Disk) -> Vec<PathBuf> {
        if !self.is_genuine(disk) {
            return Vec::new();
        }
        let mut folders = vec![self.common.clone(), self.own.clone()];
        folders.dedup();
        // A submodule's name may hold slashes, so its folder can lie at any depth.
        let mut pending = vec![self.own.join("modules")];
        for _ in 0..MOST_FOLDERS {
            let Some(folder) = pending.pop() else { break };
            if folder.join("HEAD").is_file() {
                pending.push(folder.join("modules"));
                folders.push(folder);
            } else {
                let entries = folder.read_dir().into_iter().flatten().flatten();
                let entries = entries.filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(entries.take(MOST_FOLDERS).map(|entry| entry.path()));
            }
        }
        folders
    }

    /// The main working tree. A bare repository has none, and its git folder stands in.
    pub fn main_root(&self, disk: &Disk) -> &Path {
        match self.common.parent() {
            _ if self.own == self.common || !self.is_genuine(disk) => &self.root,
            Some(main) if self.common.ends_with(".git") => main,
            _ => &self.common,
        }
    }

    /// The repository's other working trees. Each of them, like this one, is known to the git folder
    /// and names it in turn, so that neither side can claim the other by itself.
    pub fn others(&self, disk: &Disk) -> Vec<PathBuf> {
        if !self.is_genuine(disk) {
            return Vec::new();
        }
        let entries = self
            .common
            .join("worktrees")
            .read_dir()
            .into_iter()
            .flatten();
        let files = entries
            .flatten()
            .filter_map(|entry| pointer(&entry.path().join("gitdir"), b"", &entry.path(), disk));
        let roots = files.chain([self.common.clone()]);
        let checkouts = roots.filter_map(|git| Some(Self::at(git.parent()?, disk)));
        checkouts
            .filter(|it| it.root != self.root && it.common == self.common && it.is_genuine(disk))
            .map(|it| it.root)
            .collect()
    }
}

/// Where a one-line pointer file leads.
pub fn pointer(file: &Path, start: &[u8], base: &Path, disk: &Disk) -> Option<PathBuf> {
    let bytes = crate::yaml::read(file).ok()?;
    let target = bytes.strip_prefix(start)?.trim_ascii_end();
    Some(disk.follow(&base.join(OsStr::from_bytes(target))).end)
}
