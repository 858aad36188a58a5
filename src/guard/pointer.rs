//! The files that send git to another folder for its configuration and hooks.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

/// Whether the `.git` or `commondir` file at the absolute `path` may hold `new`: it must lead to a
/// place whose configuration is protected. Symlinks are not looked at.
pub fn check_git_pointer(path: &Path, new: &[u8]) -> Result<(), String> {
    // git creates the file before it writes to it.
    if new.is_empty() {
        return Ok(());
    }
    let end = new.iter().rposition(|byte| !b"\r\n".contains(byte));
    let line = &new[..end.map_or(0, |last| last + 1)];
    let mut folder: Vec<_> = path.iter().skip(1).map(OsStr::as_bytes).collect();
    let name = folder.pop().unwrap_or_default();
    let (is_sound, rule) = if name.eq_ignore_ascii_case(b"commondir") {
        (
            line == b"../.." && is_worktree(&folder),
            "`commondir` may only say `../..`, and only in `.git/worktrees/NAME`",
        )
    } else {
        let target = name
            .eq_ignore_ascii_case(b".git")
            .then(|| target(folder, line))
            .flatten();
        (
            target.is_some_and(|target| is_worktree(&target) || is_module(&target)),
            "a `.git` file may only point to `.git/worktrees/NAME` or into `.git/modules`",
        )
    };
    if is_sound { Ok(()) } else { Err(rule.into()) }
}

fn target<'a>(mut folder: Vec<&'a [u8]>, line: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let pointer = line.strip_prefix(b"gitdir: ")?;
    if pointer.len() > 4096 || pointer.iter().any(u8::is_ascii_control) {
        return None;
    }
    let mut at_start = true;
    for component in Path::new(OsStr::from_bytes(pointer)).components() {
        match component {
            Component::RootDir => folder.clear(),
            Component::CurDir => {}
            Component::ParentDir if at_start => drop(folder.pop()?),
            Component::Normal(name) => {
                at_start = false;
                folder.push(name.as_bytes());
            }
            // After a name, which may be a symlink, `..` could lead anywhere.
            Component::ParentDir | Component::Prefix(_) => return None,
        }
    }
    Some(folder)
}

fn is_worktree(folder: &[&[u8]]) -> bool {
    match folder {
        [.., b".git", b"worktrees", _] => true,
        [common @ .., b"worktrees", _] => is_module(common),
        _ => false,
    }
}

fn is_module(folder: &[&[u8]]) -> bool {
    folder
        .windows(3)
        .any(|names| matches!(names, [b".git", b"modules", _]))
}
