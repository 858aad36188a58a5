//! From the kernel's node and name to a host path.

use std::ffi::OsStr;
use std::io;

use nix::errno::Errno;

use super::View;
use super::nodes::{Id, Slot};
use super::volumes::Lifetime;
use crate::files::is_reserved;
use crate::gate::HostPath;

/// A folder that the kernel asks about.
pub struct Parent {
    pub id: Id,
    pub path: HostPath,
    pub lifetime: Lifetime,
    /// The host's permissions let the user make nothing in it.
    pub is_read_only: bool,
}

/// A name in such a folder.
pub struct Child<'a> {
    pub parent: &'a Parent,
    pub name: &'a OsStr,
    pub path: HostPath,
}

impl Child<'_> {
    pub fn slot(&self) -> Slot<'_> {
        let is_elsewhere = !self.path.is_child(&self.parent.path, self.name);
        Slot {
            folder: self.parent.id,
            name: self.name,
            anchor: is_elsewhere.then_some(&self.path),
        }
    }
}

impl View {
    pub(super) fn parent(&self, id: Id) -> io::Result<Parent> {
        let mut nodes = self.nodes.lock();
        let path = nodes.host_path(id)?;
        if !nodes.get(id)?.linked || is_reserved(&path) {
            return Err(Errno::ENOENT.into());
        }
        let folder = nodes.folder(id)?;
        Ok(Parent {
            id,
            path,
            lifetime: folder.lifetime.unwrap_or(Lifetime::None),
            is_read_only: folder.is_read_only,
        })
    }

    pub(super) fn child<'a>(&self, parent: &'a Parent, name: &'a OsStr) -> Child<'a> {
        let path = self.files.path_in(&parent.path, name);
        Child { parent, name, path }
    }
}
