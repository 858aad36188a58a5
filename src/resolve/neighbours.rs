//! Hiding what an agent has kept about other projects, where no glob can tell it from this one's.
//!
//! These rules only deny, so a record that an agent has forged can open nothing that is not its own.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::settings;
use super::{Place, real_path};
use crate::policy::{Entry, Layer, List, PathRule, Pattern, Problem, Spec};

/// `origin` is that of a file in force.
pub fn hide(spec: &mut Spec, origin: &str, place: &Place) -> Result<(), Problem> {
    let vars = &place.vars;
    let Some(home) = &vars.home else {
        return Ok(());
    };
    let cwd = std::env::current_dir().unwrap_or_default();
    let is_here = |folder: &Path| {
        folder == cwd
            || Some(folder) == vars.project.as_deref()
            || Some(folder) == place.repository.as_deref()
    };
    let (glob, others): (_, Vec<_>) = match origin {
        "builtin:claude-code" => {
            let transcripts = home
                .join(".claude/projects")
                .join(vars.cwd_slug.clone().unwrap_or_default());
            let is_ours = |session: &PathBuf| {
                transcripts
                    .join(session.file_name().unwrap_or_default())
                    .with_extension("jsonl")
                    .exists()
            };
            (
                "~/.claude/file-history/*",
                entries(&home.join(".claude/file-history"))
                    .filter(|session| !is_ours(session))
                    .collect(),
            )
        }
        "builtin:gemini" => {
            let is_ours = |folder: &PathBuf| {
                let root = crate::yaml::read(&folder.join(".project_root")).unwrap_or_default();
                folder.ends_with("tmp/bin")
                    || is_here(OsStr::from_bytes(root.trim_ascii_end()).as_ref())
            };
            let folders =
                entries(&home.join(".gemini/tmp")).chain(entries(&home.join(".gemini/history")));
            (
                "~/.gemini/{tmp,history}/*",
                folders
                    .filter(|folder| folder.is_dir() && !is_ours(folder))
                    .collect(),
            )
        }
        "builtin:opencode" => {
            let is_foreign = |folder: &PathBuf| {
                settings(&folder.join("config"))
                    .iter()
                    .any(|(key, tree)| key == "core.worktree" && !is_here(tree))
            };
            let folders = entries(&home.join(".local/share/opencode/snapshot"))
                .flat_map(|repository| entries(&repository));
            (
                "~/.local/share/opencode/snapshot/*/*",
                folders.filter(is_foreign).collect(),
            )
        }
        _ => return Ok(()),
    };
    let mut rule = PathRule::parse(
        List::Deny,
        Layer::Always,
        &Entry::glob(glob),
        &format!("{origin} (other projects)"),
        vars,
    )?;
    rule.patterns = others
        .iter()
        .map(|path| Pattern::literal(path, true))
        .collect();
    spec.add_path(rule);
    Ok(())
}

/// Canonical, and without symlinks, which could turn a denial on something else.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(real_path(folder))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
}
