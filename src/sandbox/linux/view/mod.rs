//! The view: the host's file tree, filtered by the policy, as a FUSE file system.
//!
//! A request names a node. `nodes` turns that into a host path, the gate decides on the path, and
//! `host` acts with the gate's permit. `fuse` only adapts the protocol.

mod ahead;
mod attributes;
mod changes;
mod checked;
mod coherence;
mod content;
mod digests;
mod echo;
mod entries;
mod fuse;
mod host;
mod layout;
mod listing;
mod locks;
mod lookup;
mod nodes;
mod open;
mod rename;
mod resolve;
mod retries;
mod stat;
mod veil;
mod volumes;
mod watches;

use std::collections::{HashMap, HashSet};
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use fuser::{Config, INodeNo, Notifier, Session, SessionACL};
use nix::sched::{CloneFlags, unshare};
use nix::sys::stat::{Mode, umask};
use parking_lot::{Mutex, RwLock};

pub use nodes::Pin;

use self::ahead::Ahead;
use self::coherence::Backlog;
use self::digests::Digests;
use self::echo::Echoes;
use self::host::Host;
use self::listing::Snapshot;
use self::locks::Locks;
use self::nodes::{Id, Nodes};
use self::open::Handles;
use self::retries::Retries;
use self::stat::Identity;
use self::volumes::Volumes;
use self::watches::Watches;
use super::channel::Errands;
use super::process::Callers;
use super::programs::Programs;
use crate::gate::{Gate, HostPath};
use crate::sandbox::Job;

/// At least enough that a few slow `fsync`s do not hold up all else.
const THREADS: std::ops::RangeInclusive<usize> = 4..=16;

pub struct View {
    gate: Arc<Gate>,
    callers: Arc<Callers>,
    host: Host,
    scratch: HostPath,
    /// The names in the command's environment, which no stub may assign to.
    variables: HashSet<String>,
    programs: Programs,
    /// Folders on PATH that show only what may run.
    sifted: Vec<PathBuf>,
    /// Shared while a path is worked out and used, exclusive while paths change. Never held while
    /// the kernel is told to drop something, as that can wait for other requests.
    paths: RwLock<()>,
    nodes: Mutex<Nodes>,
    handles: Handles,
    retries: Retries,
    digests: Digests,
    snapshots: Mutex<HashMap<Id, Snapshot>>,
    own_sockets: Mutex<HashSet<Identity>>,
    volumes: Volumes,
    watches: Watches,
    backlog: Mutex<Backlog>,
    echoes: Echoes,
    ahead: Arc<Ahead>,
    locks: Locks,
    kernel: OnceLock<Notifier>,
}

impl View {
    pub fn new(job: &Job, gate: Arc<Gate>, callers: Arc<Callers>) -> io::Result<Arc<Self>> {
        let host = Host::new()?;
        let root = host.locate(&HostPath::root())?;
        let mut view = Self {
            gate,
            callers,
            host,
            scratch: job.scratch.clone(),
            variables: job
                .env
                .iter()
                .filter_map(|(name, _)| name.to_str())
                .map(String::from)
                .collect(),
            programs: Programs::default(),
            sifted: Vec::new(),
            paths: RwLock::default(),
            nodes: Mutex::new(Nodes::new(&root.stat)),
            handles: Handles::default(),
            retries: Retries::default(),
            digests: Digests::default(),
            snapshots: Mutex::default(),
            own_sockets: Mutex::default(),
            volumes: Volumes::default(),
            watches: Watches::new()?,
            backlog: Mutex::default(),
            echoes: Echoes::default(),
            ahead: Arc::default(),
            locks: Locks::default(),
            kernel: OnceLock::new(),
        };
        view.watch(nodes::ROOT, &HostPath::root());
        view.survey_programs(job);
        Ok(Arc::new(view))
    }

    /// Answers the kernel on `device` until the view is unmounted.
    pub fn serve(
        self: &Arc<Self>,
        device: OwnedFd,
        errands: Errands,
        lister: UnixDatagram,
    ) -> io::Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let mut config = Config::default();
        let cores = cores.min(*THREADS.end());
        config.n_threads = Some(cores.max(*THREADS.start()));
        // Only the user's own processes get past the kernel's check.
        let session = Session::from_fd(
            fuse::Adapter::new(self.clone(), device.try_clone()?, cores),
            device,
            SessionACL::All,
            config,
        )?;
        self.kernel.get_or_init(|| session.notifier());

        let view = self.clone();
        spawn("coherence", move || view.follow_host())?;
        self.serve_echoes(errands)?;
        self.serve_reading_ahead(lister)?;
        self.serve_locks()?;
        let view = self.clone();
        spawn("view", move || {
            // Modes arrive with the caller's umask applied, so the threads started here have none.
            if unshare(CloneFlags::CLONE_FS).is_ok() {
                umask(Mode::empty());
            }
            if let Err(error) = session.run() {
                tracing::warn!(%error, "the view ended");
            }
            view.watches.stop();
        })
    }

    /// For when no process is left inside.
    pub fn end(&self) {
        self.end_all_edits();
        // Without it, exiting only takes longer.
        let _ = self.watches.bequeath();
    }

    /// Makes the kernel ask for a node's attributes again. This never waits.
    fn drop_attributes(&self, node: Id) {
        self.tell_kernel(|kernel| kernel.inval_inode(INodeNo(node), -1, 0));
    }

    /// The same for its content, link text or listing too.
    fn drop_content(&self, node: Id) {
        self.tell_kernel(|kernel| kernel.inval_inode(INodeNo(node), 0, 0));
    }

    fn drop_entry(&self, folder: Id, name: &std::ffi::OsStr) {
        self.tell_kernel(|kernel| kernel.inval_entry(INodeNo(folder), name));
    }

    fn tell_kernel(&self, notice: impl FnOnce(&Notifier) -> io::Result<()>) {
        if let Some(Err(error)) = self.kernel.get().map(notice) {
            tracing::debug!(%error, "the kernel refused a notice");
        }
    }
}

fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    std::thread::Builder::new()
        .name(name.into())
        .spawn(work)
        .map(drop)
}
