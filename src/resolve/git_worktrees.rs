//! Keeps git from pruning the worktrees that are out of view, with their index, HEAD and reflog.

use std::path::{Path, PathBuf};

use super::git::pointer;
use super::links::Disk;
use crate::policy::{Access, Kind, Layer, List, PathRule, Pattern, Policy};

const SOURCE: &str = "builtin:worktrees";

/// The rules for the worktrees of the git folder `common`.
pub fn rules(policy: &Policy, common: &Path, disk: &Disk) -> Vec<PathRule> {
    let entries = disk.follow(&common.join("worktrees")).end.read_dir();
    let entries = entries.into_iter().flatten().flatten();
    let mut folders: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    folders.sort();
    let rules = folders.iter().filter_map(|own| keep(policy, own, disk));
    rules.flatten().collect()
}

/// `own` is the worktree's folder in `.git/worktrees`.
fn keep(policy: &Policy, own: &Path, disk: &Disk) -> Option<Vec<PathRule>> {
    let file = pointer(&own.join("gitdir"), b"", own, disk)?;
    let ruling = policy.judge(&file, Kind::File);
    let is_at_risk = ruling.access < Access::Stub
        && policy.judge(own, Kind::Dir).access == Access::Write
        && file.ends_with(".git")
        && file.exists();
    if !is_at_risk {
        return None;
    }
    let mut protection = PathRule::literal(List::Protect, Layer::Always, own, SOURCE);
    // An agent can write `gitdir`, so only a file that points back is shown.
    let points_back = pointer(&file, b"gitdir: ", file.parent()?, disk).as_deref() == Some(own);
    if !points_back || ruling.read.name().starts_with("deny:") {
        return Some(vec![protection]);
    }
    // git prunes no worktree whose `.git` file it sees. What `git gc` rewrites can then stay open.
    let rewritten = ["logs", "refs", "reftable", "HEAD.lock"];
    protection.except = Vec::from(rewritten.map(|name| Pattern::literal(&own.join(name), true)));
    let sign = PathRule {
        patterns: vec![Pattern::literal(&file, false)],
        ..PathRule::literal(List::AllowRead, Layer::Always, &file, SOURCE)
    };
    Some(vec![protection, sign])
}
