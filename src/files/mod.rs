//! What a file operation means under the policy.
//!
//! A backend turns a request of the kernel's into a host path and calls [`Files`], which asks the
//! gate, and then reads the host, serves a stub, works on a private copy, or has the [`Journal`]
//! change the host. Nothing here knows of FUSE or seccomp, so it is tested without a mount.

mod attributes;
mod carried;
mod checked;
mod content;
mod descriptors;
mod entries;
mod handed;
mod host;
mod journal;
mod layout;
mod listing;
mod lookup;
mod open;
mod private;
mod rename;
mod secrets;
mod stat;
mod stubs;
mod sys;
#[cfg(test)]
mod tests;
mod walk;

use std::collections::HashSet;
use std::io;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};

pub use attributes::{NewAttributes, blank};
pub use checked::LARGEST_IN_PLACE;
pub use host::{Listed, Located, by_descriptor, if_present, open_again};
pub use journal::{Journal, Mode, New, Version};
pub use layout::{draft_name, host_tmp, is_draft, is_reserved};
pub use lookup::{Lookup, Wanted};
pub use open::{Known, OpenFile, Source};
pub use stat::{Identity, Stamp, Stat, kind_of};
pub use sys::has_casefold_attribute;

use self::carried::Surveys;
use self::descriptors::Descriptors;
use self::host::Host;
use self::secrets::TrackedSecrets;
use crate::gate::{Gate, HostPath};
use crate::held::Copies;
use crate::repository::Committed;

/// What one session's file operations work with.
pub struct Setup {
    pub journal: Arc<Journal>,
    pub copies: Arc<Copies>,
    pub committed: Committed,
    /// The session's own folder, which the command sees as `/tmp`.
    pub scratch: HostPath,
    /// The names in the command's environment, which no stub may assign to.
    pub variables: HashSet<String>,
}

pub struct Files {
    gate: Arc<Gate>,
    host: Arc<Host>,
    journal: Arc<Journal>,
    copies: Arc<Copies>,
    secrets: Arc<TrackedSecrets>,
    scratch: HostPath,
    variables: HashSet<String>,
    descriptors: Descriptors,
    paths: RwLock<()>,
    surveys: Surveys,
    own_sockets: Mutex<HashSet<Identity>>,
    /// The backend gives the command the host's own descriptors.
    hands_over: AtomicBool,
}

/// Hears of each name that is about to come or go on the host. A backend that watches the host's
/// folders needs that in order to tell its own changes from the host's.
pub trait OwnChanges {
    fn expect(&self, path: &HostPath);
    /// The change that was expected failed.
    fn retract(&self, path: &HostPath);
}

/// For a caller that watches nothing.
impl OwnChanges for () {
    fn expect(&self, _: &HostPath) {}
    fn retract(&self, _: &HostPath) {}
}

impl Files {
    pub fn new(gate: Arc<Gate>, setup: Setup) -> io::Result<Self> {
        let host = setup.journal.host();
        let secrets = Arc::new(TrackedSecrets::new(
            host.clone(),
            setup.copies.clone(),
            setup.committed,
        ));
        gate.consult(secrets.clone());
        Ok(Self {
            gate,
            host,
            journal: setup.journal,
            copies: setup.copies,
            secrets,
            scratch: setup.scratch,
            variables: setup.variables,
            descriptors: Descriptors::within_limit()?,
            paths: RwLock::default(),
            surveys: Surveys::default(),
            own_sockets: Mutex::default(),
            hands_over: AtomicBool::default(),
        })
    }

    /// Hold this from working a path out until the operation on it is done, so that no rename
    /// gives the path another meaning in between.
    pub fn keep_paths(&self) -> RwLockReadGuard<'_, ()> {
        self.paths.read()
    }

    /// Hold this instead for a rename or a link.
    pub fn change_paths(&self) -> RwLockWriteGuard<'_, ()> {
        self.paths.write()
    }

    /// Records the edits of files that are still open. For when no process is left inside.
    pub fn end(&self) {
        self.journal.end_all_edits();
    }
}

/// Makes a change to these names on the host, and tells `own` of it.
fn announced<T>(
    own: &dyn OwnChanges,
    paths: &[&HostPath],
    change: impl FnOnce() -> io::Result<T>,
) -> io::Result<T> {
    paths.iter().for_each(|path| own.expect(path));
    change().inspect_err(|_| paths.iter().for_each(|path| own.retract(path)))
}
