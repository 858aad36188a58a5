//! What keeps a repository sound when it cannot be put back as a whole.
//!
//! The files of a `.git` folder refer to each other. A commit that someone has made since needs
//! the session's objects, though it changed none of them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gix::index::{self, decode};

use super::disk;
use super::plan::{Item, Verdict};
use crate::history::State;
use crate::kept::{Changes, Contents, git_folder};
use crate::nofollow;

const LARGEST_INDEX: u64 = 256 << 20;

/// For each repository that has been looked through, whether it has changes that are not the session's.
#[derive(Default)]
pub struct Repositories(HashMap<PathBuf, bool>);

impl Repositories {
    pub fn keep_sound(&mut self, items: &mut [Item], changes: &Changes) {
        let mut repositories = HashMap::<PathBuf, Vec<&mut Item>>::new();
        for item in items {
            if let Some(folder) = git_folder(item.row.path()) {
                repositories.entry(folder.into()).or_default().push(item);
            }
        }
        for (folder, mut items) in repositories {
            let is_left =
                |it: &Item| matches!(it.verdict, Verdict::Conflict(_) | Verdict::Unselected);
            let is_partial = items.iter().any(|it| is_left(it));
            // A loose ref that came back would hide the newer value in that file.
            let refs_were_packed = items
                .iter()
                .any(|it| is_left(it) && it.row.path().ends_with("packed-refs"));
            let is_new = items
                .iter()
                .any(|it| it.row.path() == folder && !it.row.before.exists());
            let is_used = items.iter().any(|it| it.is_removed())
                && *self
                    .0
                    .entry(folder.clone())
                    .or_insert_with(|| is_used_by_others(&folder, changes));
            for item in items.iter_mut().filter(|it| it.is_undone()) {
                let path = item.row.path();
                if refs_were_packed
                    && !item.row.after.exists()
                    && path.starts_with(folder.join("refs"))
                {
                    item.verdict = Verdict::Conflict("packed-refs may have a newer value".into());
                } else if is_used && is_new && path == folder {
                    item.verdict = Verdict::Conflict("the repository has been used since".into());
                } else if item.is_removed()
                    && (is_partial || is_used && (is_new || is_object(path)))
                {
                    item.verdict = Verdict::Stays;
                }
            }
        }
    }
}

fn is_used_by_others(folder: &Path, changes: &Changes) -> bool {
    let is_others = |path: &Path, found: &disk::Found| match changes.after(path) {
        _ if found.state.is_folder() => false,
        Some((state, when)) => {
            !found.is(state, Some(when)) && !is_refreshed_index(path, state, &changes.contents)
        }
        None => found.changed() > changes.since,
    };
    disk::any_below(folder, |path| !is_object(path), is_others).unwrap_or(true)
}

/// Whether a path lies in a repository's store of objects, or in that of one of its submodules.
pub fn is_object(path: &Path) -> bool {
    let inside = git_folder(path).and_then(|folder| path.strip_prefix(folder).ok());
    let mut names = inside.into_iter().flatten().take_while(|it| *it != "refs");
    names.any(|name| name == "objects")
}

pub fn is_index(path: &Path) -> bool {
    path.ends_with("index") && git_folder(path).is_some()
}

/// Whether `path` is an index that stages just what `left` did, and differs only in its cached times.
pub fn is_refreshed_index(path: &Path, left: &State, contents: &Contents) -> bool {
    let is_same = || {
        let content = left
            .content()
            .filter(|it| is_index(path) && it.size <= LARGEST_INDEX)?;
        let (left, now) = (
            contents.read(content).ok()?,
            nofollow::read(path, LARGEST_INDEX).ok()?,
        );
        let mut kinds = gix::hash::Kind::all().iter();
        kinds.find_map(|&kind| Some(staged(&left, kind)? == staged(&now, kind)?))
    };
    is_same().unwrap_or(false)
}

fn staged(index: &[u8], kind: gix::hash::Kind) -> Option<impl PartialEq + use<>> {
    let options = decode::Options {
        alloc_limit_bytes: Some(LARGEST_INDEX as usize),
        ..decode::Options::default()
    };
    let (state, _) =
        index::State::from_bytes(index, std::time::UNIX_EPOCH.into(), kind, options).ok()?;
    let entry = |it: &index::Entry| (it.path(&state).to_owned(), it.id, it.mode, it.stage_raw());
    Some(state.entries().iter().map(entry).collect::<Vec<_>>())
}
