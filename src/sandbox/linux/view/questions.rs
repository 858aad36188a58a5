//! Hidden files that the user may be asked about.
//!
//! A lookup is the wrong place to wait: the kernel holds the folder's lock meanwhile, and queues
//! other lookups of the name where no signal reaches them. So such a name is found, with blank
//! attributes and no lifetime, and the request that follows (open, getattr, readlink, …) waits.

use std::io;

use aixgate_ledger::Op;

use super::View;

use super::nodes::{Id, ROOT};
use crate::files::kind_of;
use crate::gate::{HostPath, Request, Waiting};
use crate::policy::Kind;
use crate::sandbox::linux::process::Thread;

impl View {
    /// The path of a node that is hidden, and that nobody has been let open.
    pub(super) fn askable(&self, id: Id) -> Option<(HostPath, Kind)> {
        self.gate.asks().then_some(())?;
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id).ok().filter(|it| it.handles.is_empty())?;
        let kind = kind_of(node.identity.format);
        let path = nodes.host_path(id).ok()?;
        drop(nodes);
        self.files.is_hidden(&path, kind).then_some((path, kind))
    }

    /// For requests that are no decision of their own, unless the node is hidden.
    pub(super) fn ask_if_hidden(&self, thread: Thread, id: Id) -> io::Result<()> {
        let Some((path, kind)) = self.askable(id) else {
            return Ok(());
        };
        let by = self.callers.of(thread);
        let request = Request::new(&by, Op::Stat, &path, kind).waiting(Waiting::Allowed);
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
