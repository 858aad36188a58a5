//! Judging a new version of a file that mixes state with commands. Nothing here does I/O.
//!
//! A refusal names the key or the line, and never a value.

#![forbid(unsafe_code)]

mod git;
pub mod git_config;
mod level;
mod pointer;
mod read;
#[cfg(test)]
mod tests;
mod tree;

use std::ffi::OsStr;

pub use git::is_config as is_git_config;
pub use level::Level;
pub use pointer::{check_git_pointer, check_git_symlink, check_work_tree, may_arrive_unread};

use crate::text::printable;

/// Which keys of a protected file are guarded. Each is a dotted glob, such as `remote.*.url`.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum KeyRule {
    /// A policy's `keys`: these may not change.
    Only(Vec<String>),
    /// A policy's `except_keys`: only these may change.
    Except(Vec<String>),
}

impl KeyRule {
    fn patterns(&self) -> &[String] {
        let (Self::Only(patterns) | Self::Except(patterns)) = self;
        patterns
    }

    /// Whether a match guards a key. Such patterns match every spelling that some reader might
    /// take for the key, whereas those that free a key match it exactly.
    fn guards_matches(&self) -> bool {
        matches!(self, Self::Only(_))
    }
}

/// Whether `keys` lets a file go from `old` to `new`. `None` is a missing or removed file.
pub fn check_keys(
    file_name: &OsStr,
    keys: &KeyRule,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Result<(), String> {
    check_guarded_keys(file_name, keys, old, new)?;
    match git::is_config(file_name) {
        true => git::check_values(old.unwrap_or_default(), new.unwrap_or_default()),
        false => Ok(()),
    }
}

/// As [`check_keys`], but a free key may get any value, even one that git would run.
pub fn check_guarded_keys(
    file_name: &OsStr,
    keys: &KeyRule,
    old: Option<&[u8]>,
    new: Option<&[u8]>,
) -> Result<(), String> {
    let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
    if git::is_config(file_name) {
        return git::check(keys, old, new);
    }
    let (old, new) = read::versions(file_name, old, new)?;
    tree::check(keys, &old, &new)
}

fn unreadable(version: &'static str) -> impl Fn(String) -> String {
    move |cause| format!("the {version} content cannot be checked: {cause}")
}

fn may_not_change(key: &str) -> String {
    format!("`{}` may not change", shown(key))
}

/// A key as a message shows it: short, and without the password of a URL that is part of it.
fn shown(key: &str) -> String {
    let key = match (key.find("://"), key.rfind('@')) {
        (Some(scheme), Some(at)) if scheme < at => {
            format!("{}://***{}", &key[..scheme], &key[at..])
        }
        _ => key.to_owned(),
    };
    printable(&key[..key.floor_char_boundary(300)])
}
