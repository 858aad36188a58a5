//! Keeps git from pruning the worktrees that are out of view, with their index, HEAD and reflog.

use std::fs::DirEntry;
use std::path::{Path, PathBuf};

use crate::policy::{Access, Kind, Layer, List, PathRule, Pattern, Policy};
use crate::resolve::git::checkout::pointer;
use crate::resolve::symlinks::Disk;

const SOURCE: &str = "builtin:worktrees";
/// Enough for 1,000 submodules. An agent can fill `modules`, and start-up must not follow.
const MOST_FOLDERS: usize = 3000;

/// The rules for the worktrees of the git folder `common`, and of its submodules.
pub fn rules(policy: &Policy, common: &Path, disk: &Disk) -> Vec<PathRule> {
    let mut folders = Vec::new();
    for git in with_submodules(common) {
        folders.extend(entries(&disk.follow(&git.join("worktrees")).end).map(|it| it.path()));
    }
    folders.sort();
    let rules = folders.iter().filter_map(|own| keep(policy, own, disk));
    rules.flatten().collect()
}

/// A submodule's git folder lies in `modules` under its name, which may have slashes.
fn with_submodules(common: &Path) -> Vec<PathBuf> {
    let (mut found, mut ahead) = (vec![common.to_owned()], vec![common.join("modules")]);
    for _ in 0..MOST_FOLDERS {
        let Some(folder) = ahead.pop() else { break };
        if folder.join("HEAD").is_file() {
            ahead.push(folder.join("modules"));
            found.push(folder);
        } else {
            let below = entries(&folder).filter(|it| it.file_type().is_ok_and(|it| it.is_dir()));
            ahead.extend(below.take(MOST_FOLDERS).map(|it| it.path()));
        }
    }
    found
}

fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    folder.read_dir().into_iter().flatten().flatten()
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
