//! Where a name in the sandbox lies on the host. That is the same path, except in `/tmp`.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::errno::Errno;

use super::View;
use super::nodes::{Id, Slot};
use super::stat::Stat;
use super::volumes::Lifetime;
use crate::gate::HostPath;
use crate::policy::{Access, Kind};

/// A folder that the kernel asks about.
pub struct Parent {
    pub id: Id,
    pub path: HostPath,
    pub lifetime: Lifetime,
}

/// A name in such a folder.
pub struct Child<'a> {
    pub parent: &'a Parent,
    pub name: &'a OsStr,
    pub path: HostPath,
}

impl Child<'_> {
    pub fn is_in_parent_on_host(&self) -> bool {
        let [path, folder] = [&self.path, &self.parent.path].map(|it| it.as_os_str().as_bytes());
        let rest = path.strip_prefix(folder.strip_suffix(b"/").unwrap_or(folder));
        rest.and_then(<[u8]>::split_first) == Some((&b'/', self.name.as_bytes()))
    }

    pub fn slot(&self) -> Slot<'_> {
        let anchor = (!self.is_in_parent_on_host()).then_some(&self.path);
        Slot {
            folder: self.parent.id,
            name: self.name,
            anchor,
        }
    }
}

/// The host's /proc and /dev are only ever empty folders, for the sandbox's own to be mounted on.
pub fn is_reserved(path: &Path) -> bool {
    path.as_os_str() == "/proc" || path.as_os_str() == "/dev"
}

pub fn host_tmp() -> HostPath {
    HostPath::root().child("tmp".as_ref())
}

impl View {
    pub(super) fn parent(&self, id: Id) -> io::Result<Parent> {
        let mut nodes = self.nodes.lock();
        let path = nodes.host_path(id)?;
        if !nodes.get(id)?.linked || is_reserved(&path) {
            return Err(Errno::ENOENT.into());
        }
        Ok(Parent {
            id,
            path,
            lifetime: nodes.folder(id)?.lifetime.unwrap_or(Lifetime::None),
        })
    }

    pub(super) fn child<'a>(&self, parent: &'a Parent, name: &'a OsStr) -> Child<'a> {
        Child {
            parent,
            name,
            path: self.path_in(&parent.path, name),
        }
    }

    pub(super) fn path_in(&self, folder: &HostPath, name: &OsStr) -> HostPath {
        if folder.as_os_str() == "/" && name == "tmp" {
            return self.scratch.clone();
        }
        let path = folder.child(name);
        if self.is_scratch(folder) && self.host.locate(&path).is_err() {
            return self.showing_through(name).unwrap_or(path);
        }
        path
    }

    pub(super) fn is_scratch(&self, path: &Path) -> bool {
        path.as_os_str() == self.scratch.as_os_str()
    }

    /// The entry of the host's /tmp by this name, if the policy shows it or lets it be made.
    fn showing_through(&self, name: &OsStr) -> Option<HostPath> {
        let path = host_tmp().child(name);
        let shows = match self.host.locate(&path) {
            Ok(found) => self.gate.access(&path, found.stat.kind()) != Access::Hidden,
            Err(_) => self.gate.access(&path, Kind::File) == Access::Write,
        };
        (shows && !self.is_scratch(&path)).then_some(path)
    }
}
