//! Putting changes on the host, in an order that works.

use std::io;
use std::path::Path;

use super::Origin;
use super::backlog::Change;
use super::snapshot::{Shape, Snapshot};

/// Why a change may go to the host. It is the `detail` of the event.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reason {
    /// No rule guards it.
    Free,
    Approved,
    Accepted,
}

/// Makes each change to the host and records it.
pub trait Host {
    /// The folder above `path` exists. A folder that is in the way is replaced only if it is empty.
    fn put(&self, path: &Path, new: &Snapshot, origin: &Origin, reason: Reason) -> io::Result<()>;

    /// Records that a run's change did not go to the host.
    fn refuse(&self, change: &Change) -> io::Result<()>;
}

/// Makes the missing folders on the way, and keeps the permissions of a file that is there.
pub fn put(host: &dyn Host, change: &Change, mut new: Snapshot, reason: Reason) -> io::Result<()> {
    let path = change.path();
    let old = Snapshot::of(path);
    new.mode = match new.shape {
        shape if shape == old.shape => old.mode,
        Shape::Folder => new.mode & 0o775 | 0o700,
        _ => new.mode & 0o775 | 0o400,
    };
    if new.shape != Shape::Absent {
        for folder in missing_folders(path) {
            host.put(folder, &Snapshot::FOLDER, &change.origin, reason)?;
        }
    }
    host.put(path, &new, &change.origin, reason)
}

/// The folders above `path` that the host lacks, the outermost first.
pub fn missing_folders(path: &Path) -> Vec<&Path> {
    let is_missing = |folder: &&Path| Snapshot::of(folder).shape == Shape::Absent;
    let mut missing: Vec<_> = path.ancestors().skip(1).take_while(is_missing).collect();
    missing.reverse();
    missing
}

/// Removals come first, the deepest first, so that folders are empty by their turn. Symlinks come
/// last, because whether one is approved depends on what it leads to.
pub fn sort(changes: &mut [Change]) {
    changes.sort_by_key(|change| {
        let depth = change.path().iter().count();
        match change.new.shape {
            Shape::Absent => (0, usize::MAX - depth),
            Shape::Symlink => (2, depth),
            _ => (1, depth),
        }
    });
}
