//! The broker: the backend for machines that give no user namespace or no FUSE.
//!
//! The command sees the host's own mounts, so no call that names a file may reach the kernel.
//! seccomp hands each one to the supervisor, which reads its arguments once, does the work through
//! [`Files`], and hands back the result or a descriptor. `table` says what becomes of every call.
//!
//! Only `execve` and `chdir` cannot be done for the caller. `traced` says what bounds those.

mod attributes;
mod descriptors;
mod entries;
pub mod filter;
mod folders;
mod ipc;
mod listing;
mod open;
mod pipes;
mod processes;
mod request;
mod serve;
mod sockets;
mod system;
mod table;
mod traced;
mod walk;
mod watchers;
mod writers;

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::errno::Errno;

pub use sockets::Network;
pub use traced::Redirect;

use self::descriptors::{StandIns, Streams};
use self::folders::Folders;
use self::ipc::Ipc;
use self::listing::Listings;
use self::sockets::Sockets;
use self::system::Devices;
use self::watchers::Watchers;
use self::writers::Writers;
use super::inside::landlock::Abi;
use super::process::Callers;
use super::programs::Catalog;
use crate::files::Files;
use crate::gate::{Gate, HostPath};
use crate::sandbox::Job;

pub struct Broker {
    gate: Arc<Gate>,
    callers: Arc<Callers>,
    pub files: Arc<Files>,
    pub catalog: Catalog,
    /// The session's own folder, which the command sees as `/tmp`.
    scratch: HostPath,
    devices: Devices,
    folders: Folders,
    ipc: Ipc,
    listings: Listings,
    sockets: Sockets,
    stand_ins: StandIns,
    streams: Streams,
    watchers: Watchers,
    writers: Writers,
    /// Landlock keeps signals inside.
    has_scopes: bool,
    has_ended: AtomicBool,
}

impl Broker {
    pub fn new(
        job: &Job,
        landlock: Abi,
        gate: Arc<Gate>,
        files: Arc<Files>,
        callers: Arc<Callers>,
    ) -> io::Result<Arc<Self>> {
        files.hand_over_descriptors();
        Ok(Arc::new(Self {
            catalog: Catalog::survey(job, gate.clone(), files.clone()),
            devices: Devices::new(job),
            sockets: Sockets::new(files.locate(&job.scratch)?),
            scratch: job.scratch.clone(),
            gate,
            callers,
            files,
            folders: Folders::default(),
            ipc: Ipc::default(),
            listings: Listings::default(),
            stand_ins: StandIns::default(),
            streams: Streams::of_this_process(),
            watchers: Watchers::default(),
            writers: Writers::new()?,
            has_scopes: landlock.scopes(),
            has_ended: AtomicBool::new(false),
        }))
    }

    /// For when no process is left inside.
    pub fn end(&self) {
        // A call can still be under way for a process that was killed while it waited.
        let paths = self.files.change_paths();
        self.has_ended.store(true, Ordering::Relaxed);
        drop(paths);
        self.close_all_writers();
        self.files.end();
        self.ipc.remove_all();
        self.devices.remove_shared_memory();
    }
}

fn require(holds: bool, otherwise: Errno) -> nix::Result<()> {
    holds.then_some(()).ok_or(otherwise)
}
