//! The one place where the host's files are changed, and where each change is recorded.
//!
//! Every method takes a permit from the gate, keeps what is there, makes the change, and records it.
//! A method that fails has changed nothing. Replaying the records on the tree from before gives the
//! tree from after. Only what the gate let be changed is ever hashed.

mod by_name;
mod digests;
mod edits;
mod entries;
mod keep;
mod names;
mod put;
mod renames;
mod state;
mod umask;

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;
use std::sync::Arc;

use nix::errno::Errno;
use parking_lot::{Mutex, RwLock};

pub use edits::Writer;
pub use entries::New;
pub use put::Version;
pub use umask::{Mode, without_set_id};

use self::digests::Digests;
use self::edits::Written;
use self::names::Names;
use super::Identity;
use super::host::{AS_FOLDER, Host};
use crate::gate::{Gate, Writable};
use crate::kept::Keeping;

pub struct Journal {
    gate: Arc<Gate>,
    host: Arc<Host>,
    digests: Digests,
    /// `None` if the policy has `audit.keep_contents: false`.
    keeping: Option<Arc<Keeping>>,
    /// The files that are open for writing.
    written: Mutex<HashMap<Identity, Written>>,
    names: Mutex<Names>,
    /// Exclusive from a rename until it is recorded, and shared while an edit's names are looked up
    /// and recorded. An edit is then never recorded under a name from before a rename that precedes it.
    order: RwLock<()>,
}

impl Journal {
    /// A file's other hard links are looked for in the `project`.
    pub fn new(gate: Arc<Gate>, project: Option<PathBuf>) -> io::Result<Self> {
        Ok(Self {
            gate,
            host: Arc::new(Host::new()?),
            digests: Digests::default(),
            keeping: None,
            written: Mutex::default(),
            names: Mutex::new(Names::new(project)),
            order: RwLock::default(),
        })
    }

    pub fn keeping(self, keeping: Option<Arc<Keeping>>) -> Self {
        Self { keeping, ..self }
    }

    pub(super) fn host(&self) -> Arc<Host> {
        self.host.clone()
    }

    /// The folder that a permitted path lies in, and its name there.
    fn split<'a>(&self, permit: &Writable<'a>) -> io::Result<(OwnedFd, &'a OsStr)> {
        let path = permit.path();
        let (folder, name) = path.parent().zip(path.file_name()).ok_or(Errno::EBUSY)?;
        Ok((self.host.open(folder, AS_FOLDER, 0)?, name))
    }
}
