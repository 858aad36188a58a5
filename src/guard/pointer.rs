//! What sends git to another folder: for its configuration and hooks, or for its work tree.
//!
//! Symlinks are not looked at. The profiles keep them out of git's folders.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::git_config::{self, Entry};

/// Whether the `.git` or `commondir` file at the absolute `path` may hold `new`: it must lead to a
/// place whose configuration is protected. It may be empty, as git creates it before it writes.
pub fn check_git_pointer(path: &Path, new: &[u8]) -> Result<(), String> {
    let end = new.iter().rposition(|byte| !b"\r\n".contains(byte));
    let line = &new[..end.map_or(0, |last| last + 1)];
    let mut folder = names(path);
    let name = folder.pop().unwrap_or_default();
    let (is_sound, rule) = if name.eq_ignore_ascii_case(b"commondir") {
        (
            (new.is_empty() || line == b"../..") && is_worktree(&folder),
            "`commondir` may only say `../..`, and only in `.git/worktrees/NAME`",
        )
    } else {
        // The text alone must show where it ends, since the file can be moved with its folder.
        let target = line
            .strip_prefix(b"gitdir: ")
            .and_then(plain_path)
            .map(names);
        (
            name.eq_ignore_ascii_case(b".git")
                && (new.is_empty()
                    || target.is_some_and(|target| is_worktree(&target) || is_module(&target))),
            "a `.git` file may only point to `.git/worktrees/NAME` or into `.git/modules`",
        )
    };
    if is_sound { Ok(()) } else { Err(rule.into()) }
}

/// git tries whether symlinks work by making one with this text, which leads out of no folder.
pub fn check_git_symlink(text: &[u8]) -> Result<(), String> {
    match text {
        b"testing" => Ok(()),
        _ => Err("a symlink in a git folder could lead git to other settings".into()),
    }
}

/// A checkout writes wherever `core.worktree` says, so a new one must name a `writable` folder.
pub fn check_work_tree(
    path: &Path,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
    writable: &dyn Fn(&Path) -> bool,
) -> Result<(), String> {
    let (true, Some(git_folder)) = (
        path.file_name().is_some_and(super::git::is_config),
        path.parent(),
    ) else {
        return Ok(());
    };
    let work_trees = |content: Option<&[u8]>| -> Result<Vec<Entry>, String> {
        let mut entries = git_config::parse(content.unwrap_or_default())?;
        entries.retain(|entry| entry.key() == "core.worktree");
        Ok(entries)
    };
    let is_sound = |entry: &Entry| {
        let value = entry.value.as_deref().and_then(plain_path);
        let folder = value.map(|value| joined(git_folder, value));
        folder.is_some_and(|folder| {
            writable(&folder) && !names(&folder).iter().any(|name| is_git_folder(name))
        })
    };
    let (old, new) = (work_trees(old)?, work_trees(new)?);
    match old == new || new.iter().all(is_sound) {
        true => Ok(()),
        false => Err("`core.worktree` may only name a writable folder outside git's own".into()),
    }
}

/// Whether a checked file may come to `path` with its folder, whatever it holds. `commondir` is
/// relative, and sound only in a worktree's folder.
pub fn may_arrive_unread(path: &Path) -> bool {
    match names(path).split_last() {
        Some((name, folder)) if name.eq_ignore_ascii_case(b"commondir") => is_worktree(folder),
        _ => true,
    }
}

fn names(path: &Path) -> Vec<&[u8]> {
    path.iter().map(OsStr::as_bytes).collect()
}

/// After a name, which may be a symlink, `..` could lead anywhere.
fn plain_path(text: &[u8]) -> Option<&Path> {
    let path = Path::new(OsStr::from_bytes(text));
    let mut after_a_name = path
        .components()
        .skip_while(|part| !matches!(part, Component::Normal(_)));
    let is_plain = text.len() <= 4096
        && !text.iter().any(u8::is_ascii_control)
        && !after_a_name.any(|part| part == Component::ParentDir);
    is_plain.then_some(path)
}

fn joined(folder: &Path, path: &Path) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in path.components() {
        match part {
            Component::ParentDir => _ = joined.pop(),
            Component::CurDir => {}
            part => joined.push(part),
        }
    }
    joined
}

fn is_git_folder(name: &[u8]) -> bool {
    name.last_chunk::<4>()
        .is_some_and(|end| end.eq_ignore_ascii_case(b".git"))
}

fn is_worktree(folder: &[&[u8]]) -> bool {
    match folder {
        [.., b".git", b"worktrees", _] => true,
        [common @ .., b"worktrees", _] => is_module(common),
        _ => false,
    }
}

/// A linked worktree keeps its submodules apart from the main one's.
fn is_module(folder: &[&[u8]]) -> bool {
    (0..folder.len()).any(|start| {
        matches!(
            folder[start..],
            [b".git", b"modules", _, ..] | [b".git", b"worktrees", _, b"modules", _, ..]
        )
    })
}
