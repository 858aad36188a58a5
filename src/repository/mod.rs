//! Reading git repositories that an agent can write.
//!
//! git itself is never run in one: a promisor remote would make it fetch with the user's
//! credentials, and replace refs would make it lie.
#![forbid(unsafe_code)]

mod committed;
mod objects;
mod pack;
mod refs;
mod reftable;
#[cfg(test)]
pub mod tests;
mod tips;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashSet, VecDeque};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use gix::ObjectId;
use gix::objs::tree::EntryKind;
use gix::objs::{CommitRefIter, Kind, TreeRefIter};

pub use committed::{Committed, Standing};
pub use tips::{Tips, Watch};

use self::objects::Objects;
use self::refs::Target;
use crate::guard::git_config;
use crate::nofollow;

const MAX_WORKTREES: usize = 2000;
const MAX_POINTER_BYTES: u64 = 8192;

/// One checkout of a repository. It remembers what it has read, so it is for one short task.
pub struct Repository {
    root: PathBuf,
    /// The git folder with this checkout's HEAD.
    own: PathBuf,
    /// The git folder with the objects and branches.
    common: PathBuf,
    objects: Objects,
    hash_kind: OnceCell<Option<gix::hash::Kind>>,
}

/// What a commit has at a path.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub kind: EntryKind,
    pub id: ObjectId,
}

impl Repository {
    /// The repository whose checkout starts at the canonical path `root`. A `.git` file can say
    /// anything, so it counts only if the folder that it names points back at `root`.
    pub fn at(root: &Path) -> Option<Self> {
        let dot_git = root.join(".git");
        if nofollow::open_folder(&dot_git).is_ok() {
            return Some(Self::new(root, &dot_git, &dot_git));
        }
        let own = read_pointer(&dot_git, b"gitdir: ")?;
        if read_pointer(&own.join("gitdir"), b"") == Some(dot_git) {
            let worktrees = own.parent().filter(|it| it.ends_with("worktrees"))?;
            return Some(Self::new(root, &own, worktrees.parent()?));
        }
        let config = nofollow::read(&own.join("config"), 1 << 20).ok()?;
        let settings = git_config::parse(&config).ok()?;
        let setting = settings.iter().rfind(|it| it.key() == "core.worktree")?;
        let work_tree = OsStr::from_bytes(setting.value.as_deref()?);
        (nofollow::join(&own, work_tree.as_ref()) == root).then(|| Self::new(root, &own, &own))
    }

    /// The checkouts that `path` lies in, the innermost first.
    pub fn around(path: &Path) -> Vec<Self> {
        let mut found: Vec<_> = path.ancestors().skip(1).filter_map(Self::at).collect();
        // `git worktree remove` may take the `.git` file away before the files beside it.
        let worktrees: Vec<_> = found.iter().flat_map(Self::worktrees).collect();
        for worktree in worktrees {
            let is_above = path.starts_with(&worktree.root) && path != worktree.root;
            if is_above && found.iter().all(|known| known.root != worktree.root) {
                found.push(worktree);
            }
        }
        found.sort_by(|a, b| b.root.cmp(&a.root));
        found
    }

    fn new(root: &Path, own: &Path, common: &Path) -> Self {
        Self {
            root: root.to_owned(),
            own: own.to_owned(),
            common: common.to_owned(),
            objects: Objects::at(common.join("objects")),
            hash_kind: OnceCell::new(),
        }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn common(&self) -> &Path {
        &self.common
    }

    /// The linked worktrees, wherever the git folder says that they are.
    pub fn worktrees(&self) -> Vec<Self> {
        let folders = self.worktree_folders().unwrap_or_default();
        let worktree = |own: PathBuf| {
            let dot_git = read_pointer(&own.join("gitdir"), b"")?;
            Some(Self::new(dot_git.parent()?, &own, &self.common))
        };
        folders.into_iter().filter_map(worktree).collect()
    }

    fn worktree_folders(&self) -> io::Result<Vec<PathBuf>> {
        let folder = self.common.join("worktrees");
        let names = nofollow::or_empty(nofollow::list(&folder, MAX_WORKTREES))?;
        Ok(names.iter().map(|name| folder.join(name)).collect())
    }

    /// The commit that is checked out.
    pub fn head(&self) -> Option<ObjectId> {
        let target = match refs::head(&self.own).ok()?? {
            Target::Ref(name) => refs::branches(&self.common).ok()?.remove(&name)?,
            detached => detached,
        };
        match target {
            Target::Commit(id) => Some(id),
            Target::Ref(_) => None,
        }
    }

    /// The commit of each local branch and of each detached HEAD, by name.
    pub fn tips(&self) -> io::Result<BTreeMap<String, ObjectId>> {
        let mut targets = refs::branches(&self.common)?;
        for own in self.worktree_folders()?.iter().chain([&self.common]) {
            if nofollow::open_folder(own).is_ok() || own.is_symlink() {
                let name = own.strip_prefix(&self.common).unwrap_or(own).join("HEAD");
                let name = name.as_os_str().as_bytes();
                targets.extend(refs::head(own)?.map(|head| (name.into(), head)));
            }
        }
        let tip = |(name, target): (Vec<u8>, Target)| match target {
            Target::Commit(id) => Some((name.escape_ascii().to_string(), id)),
            Target::Ref(_) => None,
        };
        Ok(targets.into_iter().filter_map(tip).collect())
    }

    /// What the commit that is checked out has at the absolute `path`.
    pub fn in_head(&self, path: &Path) -> Option<Entry> {
        let name = path.strip_prefix(&self.root).ok()?;
        self.entry(self.head()?, name).ok()?
    }

    /// What `commit` has at `path`, which is relative to the root. A submodule is looked into, at the
    /// commit that `commit` names for it.
    pub fn entry(&self, commit: ObjectId, path: &Path) -> io::Result<Option<Entry>> {
        let data = self.objects.read(commit, Kind::Commit)?;
        let tree = CommitRefIter::from_bytes(&data, commit.kind()).tree_id();
        let mut entry = Entry {
            kind: EntryKind::Tree,
            id: tree.map_err(|_| corrupt("a commit has no tree"))?,
        };
        let (mut folder, mut names) = (self.root.clone(), path.iter());
        while let (rest, Some(name)) = (names.as_path(), names.next()) {
            let child = match entry.kind {
                EntryKind::Tree => self.child(entry.id, name)?,
                EntryKind::Commit => {
                    let submodule = Self::at(&folder);
                    return submodule.map_or(Ok(None), |it| it.entry(entry.id, rest));
                }
                _ => None,
            };
            let Some(child) = child else { return Ok(None) };
            entry = child;
            folder.push(name);
        }
        Ok(Some(entry))
    }

    fn child(&self, tree: ObjectId, name: &OsStr) -> io::Result<Option<Entry>> {
        let data = self.objects.read(tree, Kind::Tree)?;
        for entry in TreeRefIter::from_bytes(&data, tree.kind()) {
            let entry = entry.map_err(|_| corrupt("a tree is invalid"))?;
            if entry.filename == name.as_bytes() {
                let (kind, id) = (entry.mode.kind(), entry.oid.to_owned());
                return Ok(Some(Entry { kind, id }));
            }
        }
        Ok(None)
    }

    /// `tips` and then their ancestors, nearest first, as far as they can be read.
    pub fn history(&self, tips: &[ObjectId]) -> impl Iterator<Item = ObjectId> {
        let mut seen = HashSet::new();
        let mut ahead: VecDeque<_> = tips.iter().copied().filter(|id| seen.insert(*id)).collect();
        std::iter::from_fn(move || {
            let commit = ahead.pop_front()?;
            if let Ok(data) = self.objects.read(commit, Kind::Commit) {
                let parents = CommitRefIter::from_bytes(&data, commit.kind()).parent_ids();
                ahead.extend(parents.take(64).filter(|id| seen.insert(*id)));
            }
            Some(commit)
        })
    }

    pub fn blob(&self, id: ObjectId) -> io::Result<Rc<[u8]>> {
        self.objects.read(id, Kind::Blob)
    }

    pub fn has_blob(&self, id: ObjectId) -> bool {
        self.blob(id).is_ok()
    }

    /// Whether git has this content as a blob, under any name or none.
    pub fn has_content(&self, content: &[u8]) -> bool {
        self.has_any(&BlobIds::of(content))
    }

    fn has_any(&self, blobs: &BlobIds) -> bool {
        let kind = self.hash_kind.get_or_init(|| Some(self.head()?.kind()));
        let mut ids = (blobs.0.iter()).filter(|id| kind.is_none_or(|kind| kind == id.kind()));
        ids.any(|id| self.has_blob(*id))
    }
}

/// The ids under which git may have stored a file's content.
pub struct BlobIds(Vec<ObjectId>);

impl BlobIds {
    /// A file in which every line ends in CRLF also stands for the same with LF, because that is
    /// what `core.autocrlf` and the `eol` attribute check out. No other filter is undone.
    pub fn of(content: &[u8]) -> Self {
        use gix::bstr::ByteSlice;
        let lines = memchr::memchr_iter(b'\n', content).count();
        let is_crlf = lines > 0 && content.find_iter("\r\n").count() == lines;
        let with_lf = is_crlf.then(|| content.replace("\r\n", "\n"));
        let forms = [Some(content), with_lf.as_deref()].into_iter().flatten();
        let ids = forms.flat_map(|form| {
            let kinds = gix::hash::Kind::all().iter();
            kinds.filter_map(move |kind| gix::objs::compute_hash(*kind, Kind::Blob, form).ok())
        });
        Self(ids.collect())
    }

    pub fn contains(&self, id: ObjectId) -> bool {
        self.0.contains(&id)
    }
}

/// Where a file of one line, such as `.git` or `gitdir`, leads from its own folder.
fn read_pointer(file: &Path, start: &[u8]) -> Option<PathBuf> {
    let content = nofollow::read(file, MAX_POINTER_BYTES).ok()?;
    let target = OsStr::from_bytes(content.strip_prefix(start)?.trim_ascii_end());
    Some(nofollow::join(file.parent()?, target.as_ref()))
}

fn corrupt(what: &'static str) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what)
}
