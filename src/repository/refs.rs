//! A repository's local branches, and the HEAD of each of its worktrees.
//!
//! Anything unusual is an error, never something to pass over: a branch that git sees and this
//! reader misses could later be taken for one that the user made.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gix::ObjectId;

use super::{corrupt, reftable};
use crate::nofollow::{self, or_empty};

const BRANCHES: &str = "refs/heads/";
const MAX_BRANCHES: usize = 20_000;
const MAX_REF_BYTES: u64 = 4096;
pub const MAX_REFS_BYTES: u64 = 256 << 20;

pub type Refs = BTreeMap<Vec<u8>, Target>;

#[derive(Debug, Clone, PartialEq)]
pub enum Target {
    Commit(ObjectId),
    Ref(Vec<u8>),
}

/// The local branches in the git folder that all worktrees share.
pub fn branches(common: &Path) -> io::Result<Refs> {
    let is_branch = |name: &[u8]| name.starts_with(BRANCHES.as_bytes());
    let branches = match reftable::read(common, is_branch)? {
        Some(branches) => branches,
        None => {
            // git packs a ref before it removes the loose file, so this order misses none.
            let mut loose = loose_branches(common)?;
            let mut branches = packed_branches(common)?;
            branches.append(&mut loose);
            branches
        }
    };
    match branches.len() <= MAX_BRANCHES {
        true => Ok(branches),
        false => Err(too_many()),
    }
}

/// The HEAD in one worktree's own git folder.
pub fn head(own: &Path) -> io::Result<Option<Target>> {
    match reftable::read(own, |name| name == b"HEAD")? {
        Some(refs) => Ok(refs.into_values().next()),
        None => or_empty(loose(&own.join("HEAD")).map(Some)),
    }
}

fn loose_branches(common: &Path) -> io::Result<Refs> {
    let (mut branches, mut seen) = (Refs::new(), 0);
    let mut folders = vec![PathBuf::from(BRANCHES)];
    while let Some(folder) = folders.pop() {
        for name in or_empty(nofollow::list(&common.join(&folder), MAX_BRANCHES))? {
            seen += 1;
            if seen > MAX_BRANCHES {
                return Err(too_many());
            }
            let name = folder.join(name);
            if name.extension() == Some(OsStr::new("lock")) {
                continue;
            }
            let path = common.join(&name);
            if nofollow::open_folder(&path).is_ok() {
                folders.push(name);
            } else if let Some(target) = or_empty(loose(&path).map(Some))? {
                branches.insert(name.as_os_str().as_bytes().into(), target);
            }
        }
    }
    Ok(branches)
}

fn loose(file: &Path) -> io::Result<Target> {
    let content = nofollow::read(file, MAX_REF_BYTES)?;
    match content.strip_prefix(b"ref:") {
        Some(name) => Ok(Target::Ref(name.trim_ascii().into())),
        None => commit(content.trim_ascii()),
    }
}

fn packed_branches(common: &Path) -> io::Result<Refs> {
    let packed = or_empty(nofollow::read(&common.join("packed-refs"), MAX_REFS_BYTES))?;
    let mut branches = Refs::new();
    // A mirror can have a million other refs, so only the lines that name a branch are parsed.
    for at in memchr::memmem::find_iter(&packed, BRANCHES) {
        let start = memchr::memrchr(b'\n', &packed[..at]).map_or(0, |end| end + 1);
        let end = memchr::memchr(b'\n', &packed[at..]).map_or(packed.len(), |end| at + end);
        if end - start > MAX_REF_BYTES as usize || branches.len() > MAX_BRANCHES {
            return Err(too_many());
        }
        // Otherwise the words are in the middle of another ref's name.
        if packed[start..at]
            .last()
            .is_some_and(u8::is_ascii_whitespace)
        {
            let target = commit(&packed[start..at - 1])?;
            if branches.insert(packed[at..end].into(), target).is_some() {
                return Err(corrupt("a branch is packed twice"));
            }
        }
    }
    Ok(branches)
}

fn commit(hex: &[u8]) -> io::Result<Target> {
    let id = ObjectId::from_hex(hex).map_err(|_| corrupt("a ref names no commit"))?;
    Ok(Target::Commit(id))
}

fn too_many() -> io::Error {
    io::Error::other("the repository has too many branches")
}
