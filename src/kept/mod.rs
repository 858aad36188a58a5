//! Kept contents: the versions of changed files, by the hashes that the ledger has for them.
//!
//! [`Keeping`] adds to the store while a session runs. [`Changes`] reads a session back, for `diff`
//! and `undo`. The store lies in the config folder, which no sandbox can reach.
#![forbid(unsafe_code)]

pub mod authors;
pub mod blame;
pub mod choose;
pub mod commits;
mod contents;
mod keeping;
mod left_out;
pub mod losses;
mod pack;
pub mod patch;
mod replay;
mod session;
mod store;
mod unfinished;
mod writer;

use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use aixgate_ledger::{Change, ChangeKind, Header};

pub use contents::Contents;
pub use keeping::{Age, Intent, Keeping, Snapshot};
pub use left_out::LeftOut;
pub use session::{Changes, Row, When, ends, version};
pub use store::{LARGEST_PACKED, Store};

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

pub fn path(bytes: &[u8]) -> &Path {
    OsStr::from_bytes(bytes).as_ref()
}

fn is_move(change: &Change) -> bool {
    matches!(change.kind, ChangeKind::Renamed | ChangeKind::Exchanged)
}

/// The folder that a session's names are relative to. This reverses [`aixgate_ledger::text`].
pub fn project_of(header: &Header) -> PathBuf {
    let text = header.project.as_ref().unwrap_or(&header.cwd);
    let mut parts = text.split(char::REPLACEMENT_CHARACTER);
    let mut name = Vec::from(parts.next().unwrap_or_default());
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        name.extend(u8::from_str_radix(digits, 16));
        name.extend(rest.bytes());
    }
    std::ffi::OsString::from_vec(name).into()
}

/// The `.git` folder, or the bare repository, that `path` is or lies in.
pub fn git_folder(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| {
        let is_bare = folder.extension().is_some_and(|it| it == "git");
        folder.ends_with(".git") || is_bare && folder.join("HEAD").symlink_metadata().is_ok()
    })
}

/// A path as it is shown: relative to the project if it lies there, and safe on a terminal.
pub fn shown(path: &Path, project: &Path) -> String {
    match path.strip_prefix(project) {
        Ok(name) if name.as_os_str().is_empty() => ".".into(),
        name => crate::text::printable(name.unwrap_or(path)),
    }
}

/// Whether this is the temporary name of a file that aixgate was putting in place.
pub fn is_draft(path: &Path) -> bool {
    cfg_select! {
        target_os = "linux" => { path.file_name().is_some_and(crate::files::is_draft) }
        _ => { let _ = path; false }
    }
}
