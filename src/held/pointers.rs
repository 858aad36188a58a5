//! The files that git's settings make it run or read as further settings.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::guard::git_config::{self, Entry};
use crate::nofollow::{self, spellings};
use crate::repository::Repository;

/// git's own limit on nested includes is 10.
const MAX_SETTINGS_FILES: usize = 32;
const MAX_TARGETS: usize = 256;

/// Every hook in githooks(5).
const HOOKS: &str = "applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit \
    prepare-commit-msg commit-msg post-commit pre-rebase post-checkout post-merge pre-push \
    pre-receive update proc-receive post-receive post-update reference-transaction \
    push-to-checkout pre-auto-gc post-rewrite sendemail-validate fsmonitor-watchman p4-changelist \
    p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change";

/// Gives the content of a settings file, which is empty if there is none.
pub type Reader<'a> = &'a dyn Fn(&Path) -> Vec<u8>;

pub fn is_settings(path: &Path) -> bool {
    path.file_name().is_some_and(crate::guard::is_git_config)
}

pub fn read_on_host(file: &Path) -> Vec<u8> {
    nofollow::read(file, 4 << 20).unwrap_or_default()
}

/// What the settings in `file` point to as `read` gives them, and do not on the host.
pub fn new_targets(file: &Path, read: Reader) -> Vec<PathBuf> {
    let present = targets(file, &read_on_host);
    let mut targets = targets(file, read);
    targets.retain(|target| !present.contains(target));
    targets
}

/// The same, if `file` had `content`.
pub fn of_content(file: &Path, content: &[u8]) -> Vec<PathBuf> {
    new_targets(file, &|path| match path == file {
        true => content.to_owned(),
        false => read_on_host(path),
    })
}

pub fn of_symlink(link: &Path, text: &Path) -> Vec<PathBuf> {
    spellings(link.parent().unwrap_or(link), text)
}

fn targets(file: &Path, read: Reader) -> Vec<PathBuf> {
    let (mut files, mut targets) = (vec![file.to_owned()], Vec::new());
    let mut work_trees = None;
    for index in 0..MAX_SETTINGS_FILES {
        let Some(by) = files.get(index).cloned() else {
            break;
        };
        let settings = git_config::parse(&read(&by)).unwrap_or_default();
        // The last value of a key is the one that counts, so it must not fall past the limit.
        for entry in settings.iter().rev() {
            let Some(value) = path_in(entry).filter(|_| targets.len() < MAX_TARGETS) else {
                continue;
            };
            let key = entry.key();
            if key == "include.path" || key.starts_with("includeif.") && entry.name == "path" {
                let included = spellings(by.parent().unwrap_or(&by), &value);
                files.extend(included.last().cloned());
                targets.extend(included);
            } else if key == "core.hookspath" || key == "core.fsmonitor" && value.iter().count() > 1
            {
                for root in work_trees.get_or_insert_with(|| find_work_trees(file, &settings)) {
                    let named = spellings(root, &value).into_iter();
                    targets.extend(named.flat_map(|path| what_runs(path, root)));
                }
            }
        }
    }
    targets.sort();
    targets.dedup();
    targets
}

fn path_in(entry: &Entry) -> Option<PathBuf> {
    let value = entry.value.as_deref().filter(|value| !value.is_empty())?;
    let path = Path::new(OsStr::from_bytes(value));
    match path.strip_prefix("~") {
        Ok(rest) => Some(std::env::home_dir()?.join(rest)),
        Err(_) => Some(path.to_owned()),
    }
}

fn what_runs(path: PathBuf, root: &Path) -> Vec<PathBuf> {
    if path.starts_with("/dev") {
        Vec::new()
    } else if root.starts_with(&path) || path.ends_with(".git") {
        HOOKS.split(' ').map(|hook| path.join(hook)).collect()
    } else if path.ends_with(".husky/_") {
        // husky's hooks in `.husky/_` only call those in `.husky`.
        Vec::from_iter(path.parent().map(Path::to_owned))
    } else {
        vec![path]
    }
}

/// The folders in which git runs hooks under the settings in `file`.
fn find_work_trees(file: &Path, settings: &[Entry]) -> Vec<PathBuf> {
    let git_folder = file.parent().unwrap_or(file);
    let named = settings.iter().rfind(|it| it.key() == "core.worktree");
    let root = if git_folder.ends_with(".git") {
        git_folder.parent().map(Path::to_owned)
    } else if let Some(path) = named.and_then(path_in) {
        Some(nofollow::join(git_folder, &path))
    } else {
        let dot_git = read_on_host(&git_folder.join("gitdir"));
        let dot_git = Path::new(OsStr::from_bytes(dot_git.trim_ascii_end()));
        (dot_git.parent()).map(|root| nofollow::join(git_folder, root))
    };
    let root = root.unwrap_or_else(|| git_folder.to_owned());
    let linked = Repository::at(&root).filter(|it| it.common() == git_folder);
    let linked = linked.map(|it| it.worktrees()).unwrap_or_default();
    let linked = linked.iter().map(|worktree| worktree.root().to_owned());
    std::iter::once(root).chain(linked).collect()
}
