//! Where a name in the sandbox lies on the host. That is the same path, except in `/tmp`.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use nix::errno::Errno;

use super::{Files, Stat};
use crate::gate::HostPath;
use crate::policy::{Access, Kind};

const DRAFT_PREFIX: &str = ".aixgate-draft-";

/// The host's /proc and /dev are only ever empty folders, for the sandbox's own to be mounted on.
pub fn is_reserved(path: &Path) -> bool {
    path.as_os_str() == "/proc" || path.as_os_str() == "/dev"
}

pub fn host_tmp() -> HostPath {
    HostPath::root().child("tmp".as_ref())
}

/// A name for content on its way into place. No such name exists inside.
pub fn draft_name() -> String {
    static DRAFTS: AtomicU64 = AtomicU64::new(0);
    let number = DRAFTS.fetch_add(1, Ordering::Relaxed);
    format!("{DRAFT_PREFIX}{}-{number}", std::process::id())
}

pub fn is_draft(name: &OsStr) -> bool {
    name.as_bytes().starts_with(DRAFT_PREFIX.as_bytes())
}

impl Files {
    /// The host path of a name in a folder.
    pub fn path_in(&self, folder: &HostPath, name: &OsStr) -> HostPath {
        if folder.as_os_str() == "/" && name == "tmp" {
            return self.scratch.clone();
        }
        let path = folder.child(name);
        if self.is_scratch(folder) && self.locate(&path).is_err() {
            return self.showing_through(name).unwrap_or(path);
        }
        path
    }

    pub fn is_scratch(&self, path: &Path) -> bool {
        path.as_os_str() == self.scratch.as_os_str()
    }

    /// The entry of the host's /tmp by this name, if the policy shows it or lets it be made.
    fn showing_through(&self, name: &OsStr) -> Option<HostPath> {
        let path = host_tmp().child(name);
        let shows = match self.locate(&path) {
            Ok(found) => self.gate.access(&path, found.stat.kind()) != Access::Hidden,
            Err(_) => self.gate.access(&path, Kind::File) == Access::Write,
        };
        (shows && !self.is_scratch(&path)).then_some(path)
    }

    /// `/tmp` is no mount point inside, but must stay put like one.
    pub(super) fn ensure_movable(&self, path: &Path) -> io::Result<()> {
        match self.scratch.starts_with(path) {
            true => Err(Errno::EBUSY.into()),
            false => Ok(()),
        }
    }
}
