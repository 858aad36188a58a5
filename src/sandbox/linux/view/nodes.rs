//! The files that the kernel knows of, as a tree of names.
//!
//! A node is a name and not an inode, since rules are on names: two hard links are two nodes. No
//! node holds a descriptor.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use foldhash::HashMap;
use nix::errno::Errno;
use nix::sys::inotify::WatchDescriptor;
use nix::sys::stat::FileStat;

use super::handles::Handle;
use super::volumes::Lifetime;
use crate::files::{Identity, Stamp, Stat};
use crate::gate::HostPath;

/// What the kernel calls a node. Where it is free, this is the file's inode number.
pub type Id = u64;
pub const ROOT: Id = 1;
/// Working a path out visits at most this many nodes, however deep it is.
const LONGEST_CLIMB: usize = 32;

/// Why a node must keep its id, whatever happens at its path on the host.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pin {
    None,
    /// A Landlock rule hangs on it or below it.
    Rule,
    /// A mount does. Dropping its entry would also detach the mount.
    Mount,
}

pub struct Node {
    pub parent: Id,
    pub name: Arc<OsStr>,
    /// Its host path, where that is not its parent's plus its name.
    anchor: Option<Box<HostPath>>,
    /// False once it has been removed or replaced. It can still be open.
    pub linked: bool,
    lookups: u64,
    pub pin: Pin,
    pub identity: Identity,
    /// The state of the file whose attributes the kernel was last given.
    pub told: Option<Stamp>,
    /// The state that the kernel's pages are known to match.
    pub cached: Option<Stamp>,
    /// The state that the last change from inside left it in.
    pub own: Option<Stamp>,
    pub opens: u32,
    pub has_had_locks: bool,
    pub handles: Vec<Arc<Handle>>,
    pub folder: Option<Box<Folder>>,
}

#[derive(Default)]
pub struct Folder {
    pub children: HashMap<Arc<OsStr>, Id>,
    /// How long the kernel may keep what is in it. `None` until a watch has been tried.
    pub lifetime: Option<Lifetime>,
    folds_case: bool,
    pub is_read_only: bool,
    /// Its host path, and the count of `Nodes::moves` at which that was true. Only some folders of a
    /// deep tree have one.
    shortcut: Option<Box<(u64, HostPath)>>,
    /// The kernel has been told what is in it, or is about to be.
    pub listed: bool,
    /// How many names git has looked up here until then.
    pub git_lookups: u32,
    pub watches: Vec<WatchDescriptor>,
    /// How many inotify events on each name will be the view's own doing.
    pub expected: HashMap<OsString, u32>,
}

pub struct Nodes {
    nodes: HashMap<Id, Box<Node>>,
    spare_ids: u64,
    /// How many times the path of a folder has changed.
    moves: u64,
}

impl Node {
    fn new(parent: Id, name: Arc<OsStr>, identity: Identity) -> Box<Self> {
        Box::new(Self {
            parent,
            name,
            anchor: None,
            linked: true,
            lookups: 0,
            pin: Pin::None,
            identity,
            told: None,
            cached: None,
            own: None,
            opens: 0,
            has_had_locks: false,
            handles: Vec::new(),
            folder: (identity.format == libc::S_IFDIR).then(Box::default),
        })
    }

    /// Stands for another file from now on, which nothing is known of.
    pub fn become_file(&mut self, identity: Identity) {
        (self.identity, self.cached, self.own) = (identity, None, None);
        if let Some(folder) = &mut self.folder {
            folder.lifetime = None;
            folder.expected.clear();
        }
    }
}

impl Nodes {
    pub fn new(root: &FileStat) -> Self {
        let mut node = Node::new(ROOT, OsStr::new("").into(), root.identity());
        (node.anchor, node.pin) = (Some(HostPath::root().into()), Pin::Mount);
        Self {
            nodes: HashMap::from_iter([(ROOT, node)]),
            spare_ids: 0,
            moves: 0,
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Id, &Node)> {
        self.nodes.iter().map(|(id, node)| (*id, &**node))
    }

    pub fn get(&mut self, id: Id) -> io::Result<&mut Node> {
        self.nodes
            .get_mut(&id)
            .map(|node| &mut **node)
            .ok_or(Errno::ESTALE.into())
    }

    pub fn folder(&mut self, id: Id) -> io::Result<&mut Folder> {
        self.get(id)?
            .folder
            .as_deref_mut()
            .ok_or(Errno::ENOTDIR.into())
    }

    pub fn child(&self, folder: Id, name: &OsStr) -> Option<Id> {
        self.nodes
            .get(&folder)?
            .folder
            .as_ref()?
            .children
            .get(name)
            .copied()
    }

    /// Where the node is on the host, or last was.
    pub fn host_path(&mut self, id: Id) -> io::Result<HostPath> {
        let (mut below, mut folds) = (Vec::with_capacity(16), false);
        let start = self.lineage(id).find_map(|node| {
            let folder = node.folder.as_deref();
            folds |= folder.is_some_and(|folder| folder.folds_case);
            let shortcut = folder.and_then(|it| it.shortcut.as_deref());
            let shortcut = shortcut.filter(|it| it.0 == self.moves).map(|it| &it.1);
            let start = node.anchor.as_deref().or(shortcut);
            below.extend(start.is_none().then_some(&*node.name));
            start
        });
        let climbed = below.len();
        let mut path = start
            .ok_or(Errno::ESTALE)?
            .descendant(below.into_iter().rev());
        if folds {
            path.fold();
        }
        let moves = self.moves;
        if climbed > LONGEST_CLIMB
            && let Ok(folder) = self.folder(id)
        {
            folder.shortcut = Some((moves, path.clone()).into());
        }
        Ok(path)
    }

    pub fn set_folds_case(&mut self, id: Id, folds: bool) {
        if self
            .folder(id)
            .is_ok_and(|it| std::mem::replace(&mut it.folds_case, folds) != folds)
        {
            self.moves += 1;
        }
    }

    /// False once it, or a folder above it, has lost its name.
    pub fn is_reachable(&self, id: Id) -> bool {
        self.lineage(id).all(|node| node.linked)
    }

    /// Where the node is in the sandbox.
    pub fn inside_path(&self, id: Id) -> PathBuf {
        let names: Vec<&OsStr> = self.lineage(id).map(|node| &*node.name).collect();
        [OsStr::new("/")]
            .into_iter()
            .chain(names.into_iter().rev())
            .collect()
    }

    fn lineage(&self, id: Id) -> impl Iterator<Item = &Node> {
        let up = |node: &&Node| {
            self.nodes
                .get(&node.parent)
                .filter(|_| !node.name.is_empty())
        };
        std::iter::successors(self.nodes.get(&id).map(|it| &**it), move |it| {
            up(it).map(|it| &**it)
        })
    }

    /// The node for the file now found under a name. `number` is the id that it would like.
    pub fn attach(&mut self, at: Slot, identity: Identity, number: u64) -> io::Result<Id> {
        if let Some(id) = self.child(at.folder, at.name) {
            let node = self.get(id)?;
            if node.identity == identity {
                node.anchor = at.anchor.cloned().map(Box::new);
                return Ok(id);
            } else if node.pin != Pin::None && node.identity.format == identity.format {
                node.become_file(identity);
                return Ok(id);
            }
        }
        self.folder(at.folder)?;
        let id = self.free_id(number);
        self.nodes
            .insert(id, Node::new(at.folder, at.name.into(), identity));
        self.place(id, at)?;
        Ok(id)
    }

    /// A node with no name, for a file that is gone.
    pub fn ghost(&mut self, path: HostPath, format: u32) -> Id {
        let id = self.free_id(0);
        let mut node = Node::new(
            ROOT,
            OsStr::new("").into(),
            Identity {
                device: 0,
                inode: 0,
                format,
            },
        );
        (node.anchor, node.linked) = (Some(path.into()), false);
        self.nodes.insert(id, node);
        id
    }

    /// Only high bits are changed, and git compares only the low 32.
    fn free_id(&mut self, number: u64) -> Id {
        let mut id = number;
        while id == 0 || self.nodes.contains_key(&id) {
            self.spare_ids += 1;
            id = number ^ self.spare_ids.reverse_bits();
        }
        id
    }

    /// Gives a node a name, which any other node loses.
    pub fn place(&mut self, id: Id, at: Slot) -> io::Result<()> {
        self.detach(at.folder, at.name);
        let name: Arc<OsStr> = at.name.into();
        self.folder(at.folder)?.children.insert(name.clone(), id);
        let node = self.get(id)?;
        let has_moved = !std::mem::replace(&mut node.linked, true) && node.folder.is_some();
        (node.parent, node.name) = (at.folder, name);
        node.anchor = at.anchor.cloned().map(Box::new);
        self.moves += u64::from(has_moved);
        Ok(())
    }

    /// Takes a name away from its node, which lives on for as long as the kernel remembers it.
    pub fn detach(&mut self, folder: Id, name: &OsStr) -> Option<Id> {
        let id = self.folder(folder).ok()?.children.remove(name)?;
        let last_path = self.host_path(id).ok().map(Box::new);
        let node = self.get(id).ok()?;
        (node.anchor, node.linked, node.pin) = (last_path, false, Pin::None);
        Some(id)
    }

    /// Says whether the folder had been listed before.
    pub fn mark_listed(&mut self, id: Id) -> bool {
        self.folder(id)
            .is_ok_and(|it| std::mem::replace(&mut it.listed, true))
    }

    /// Counts one more reference that the kernel will have to forget.
    pub fn remember(&mut self, id: Id) -> io::Result<&mut Node> {
        let node = self.get(id)?;
        node.lookups += 1;
        Ok(node)
    }

    /// Returns the watches of the folders that this was the end of.
    pub fn forget(&mut self, mut id: Id, lookups: u64) -> Vec<(WatchDescriptor, Id)> {
        let mut watches = Vec::new();
        if let Ok(node) = self.get(id) {
            node.lookups = node.lookups.saturating_sub(lookups);
        }
        let unused = |node: &Node| {
            let childless = node
                .folder
                .as_ref()
                .is_none_or(|folder| folder.children.is_empty());
            node.lookups == 0 && node.pin == Pin::None && childless
        };
        while self.nodes.get(&id).is_some_and(|node| unused(node))
            && let Some(node) = self.nodes.remove(&id)
        {
            watches.extend(
                node.folder
                    .iter()
                    .flat_map(|it| &it.watches)
                    .map(|watch| (*watch, id)),
            );
            if let (true, Ok(parent)) = (node.linked, self.folder(node.parent)) {
                parent.children.remove(&node.name);
            }
            id = node.parent;
        }
        watches
    }
}

/// A name in a folder.
#[derive(Clone, Copy)]
pub struct Slot<'a> {
    pub folder: Id,
    pub name: &'a OsStr,
    /// Its host path, where that is not the folder's plus the name.
    pub anchor: Option<&'a HostPath>,
}
