//! Hidden files that the user may be asked about.
//!
//! A lookup is the wrong place to wait: the kernel holds the folder's lock meanwhile, and queues
//! other lookups of the name where no signal reaches them. So such a name is found, with blank
//! attributes and no lifetime, and the request that follows (open, getattr, readlink, …) waits.

use std::io;

use aixgate_ledger::Op;
use nix::sys::stat::FileStat;

use super::View;
use super::lookup::names_after;
use super::nodes::{Id, ROOT};
use super::stat::{Stat, kind_of};
use crate::gate::{Caller, HostPath, Patience, Request};
use crate::policy::Kind;
use crate::sandbox::linux::process::{Intent, Thread};

impl View {
    /// Whether the call that met this hidden name is after a file that the user would be asked about.
    pub(super) fn leads_to_question(&self, by: &Caller, thread: Thread, hidden: &HostPath) -> bool {
        let question = || {
            let intent = Intent::of(thread).filter(|it| it.op != Op::Connect)?;
            let rest = names_after(hidden.file_name(), &intent.path);
            let (mut path, mut kind) = (hidden.clone(), self.host.stat(hidden).ok()??.kind());
            let mut names = rest.iter();
            while kind != Kind::Symlink
                && let Some(name) = names.next()
            {
                path.push(name);
                kind = self.host.stat(&path).ok()??.kind();
            }
            let op = match kind {
                Kind::Symlink if intent.op != Op::Unlink => Op::Stat,
                _ => intent.op,
            };
            Some(self.gate.would_ask(&Request::new(by, op, &path, kind)))
        };
        self.gate.asks() && question() == Some(true)
    }

    /// The path of a node that is hidden, and that nobody has been let open.
    pub(super) fn veiled(&self, id: Id) -> Option<(HostPath, Kind)> {
        self.gate.asks().then_some(())?;
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id).ok().filter(|it| it.handles.is_empty())?;
        let kind = kind_of(node.identity.format);
        let path = nodes.host_path(id).ok()?;
        drop(nodes);
        self.is_hidden(&path, kind).then_some((path, kind))
    }

    /// For requests that are no decision of their own, unless the node is veiled.
    pub(super) fn unveil(&self, thread: Thread, id: Id) -> io::Result<()> {
        let Some((path, kind)) = self.veiled(id) else {
            return Ok(());
        };
        let by = self.callers.of(thread);
        let request = Request::new(&by, Op::Stat, &path, kind).patience(Patience::Waits);
        self.gate.read(request).map(drop)
    }

    /// After an answer about a node, the folders above it may show more than the kernel has of them.
    pub(super) fn refresh_way_to(&self, mut id: Id) -> io::Result<()> {
        loop {
            let mut nodes = self.nodes.lock();
            let (path, node) = (nodes.host_path(id)?, nodes.get(id)?);
            let (above, is_last) = (node.parent, id == ROOT || !node.linked);
            let unwatched = node.folder.as_ref().map(|it| it.watches.is_empty());
            drop(nodes);
            if unwatched == Some(true) {
                self.watch(id, &path);
            }
            if unwatched.is_some() {
                self.drop_content(id);
            }
            if is_last {
                return Ok(());
            }
            id = above;
        }
    }
}

/// Leaves only what the kernel needs in order to go on: the type and the permissions.
pub fn blank(stat: &mut FileStat) {
    (stat.st_size, stat.st_blocks, stat.st_nlink) = (0, 0, 1);
    (stat.st_atime, stat.st_mtime, stat.st_ctime) = (0, 0, 0);
    (stat.st_atime_nsec, stat.st_mtime_nsec, stat.st_ctime_nsec) = (0, 0, 0);
}
