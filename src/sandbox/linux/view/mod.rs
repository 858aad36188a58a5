//! The view: the host's file tree, filtered by the policy, as a FUSE file system.
//!
//! A request names a node. `nodes` turns that into a host path, and [`Files`] does what the request
//! means. The view keeps only what is FUSE's: nodes, handles, the kernel's caches, and locks.

mod attributes;
mod coherence;
mod content;
mod entries;
mod fuse;
mod handles;
mod layout;
mod listing;
mod locks;
mod lookup;
mod misses;
mod nodes;
mod notices;
mod open;
mod questions;
mod read_ahead;
mod replay;
mod retries;
mod volumes;
mod watches;

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;

use fuser::{Config, Session, SessionACL};
use parking_lot::Mutex;

pub use nodes::Pin;

use self::coherence::Backlog;
use self::handles::Handles;
use self::listing::Snapshot;
use self::locks::Locks;
use self::misses::Misses;
use self::nodes::{Id, Nodes};
use self::notices::Notices;
use self::read_ahead::ReadAhead;
use self::replay::Replays;
use self::retries::Retries;
use self::volumes::Volumes;
use self::watches::Watches;
use super::channel::Helper;
use super::process::Callers;
use super::programs::Catalog;
use super::spawn;
use super::workers::{FEWEST_THREADS, Workers};
use crate::files::Files;
use crate::gate::{Gate, HostPath};
use crate::sandbox::Job;

pub struct View {
    gate: Arc<Gate>,
    callers: Arc<Callers>,
    /// Its lock on paths is never held while the kernel is told to drop something, as that can wait
    /// for other requests.
    pub files: Arc<Files>,
    pub catalog: Catalog,
    nodes: Mutex<Nodes>,
    handles: Handles,
    retries: Retries,
    misses: Misses,
    /// Filling the page cache can wait for a read, so some thread must be left to answer that.
    filling: [Mutex<()>; FEWEST_THREADS - 1],
    snapshots: Mutex<HashMap<Id, Snapshot>>,

    volumes: Volumes,
    watches: Watches,
    backlog: Mutex<Backlog>,
    replays: Replays,
    read_ahead: Arc<ReadAhead>,
    locks: Locks,
    notices: Arc<Notices>,
}

impl View {
    pub fn new(
        job: &Job,
        gate: Arc<Gate>,
        files: Arc<Files>,
        callers: Arc<Callers>,
    ) -> io::Result<Arc<Self>> {
        let root = files.locate(&HostPath::root())?;
        let view = Self {
            catalog: Catalog::survey(job, gate.clone(), files.clone()),
            gate,
            callers,
            files,

            nodes: Mutex::new(Nodes::new(&root.stat)),
            handles: Handles::default(),
            retries: Retries::default(),
            misses: Misses::default(),
            filling: Default::default(),
            snapshots: Mutex::default(),

            volumes: Volumes::default(),
            watches: Watches::new()?,
            backlog: Mutex::default(),
            replays: Replays::default(),
            read_ahead: Arc::default(),
            locks: Locks::default(),
            notices: Arc::default(),
        };
        view.watch(nodes::ROOT, &HostPath::root());
        Ok(Arc::new(view))
    }

    /// Answers the kernel on `device` until the view is unmounted.
    pub fn serve(
        self: &Arc<Self>,
        device: OwnedFd,
        helper: Helper,
        read_ahead: UnixDatagram,
    ) -> io::Result<()> {
        let workers = Workers::new(device.try_clone()?);
        let mut config = Config::default();
        config.n_threads = Some(workers.threads);
        // Only the user's own processes get past the kernel's check.
        let session = Session::from_fd(
            fuse::Adapter::new(self.clone(), workers),
            device,
            SessionACL::All,
            config,
        )?;
        self.notices.send_to(session.notifier());

        let view = self.clone();
        spawn("coherence", move || view.follow_host())?;
        self.serve_replays(helper)?;
        self.serve_reading_ahead(read_ahead)?;
        self.serve_locks()?;
        let view = self.clone();
        spawn("view", move || {
            if let Err(error) = session.run() {
                tracing::warn!(%error, "the view ended");
            }
            view.watches.stop();
        })
    }

    /// For when no process is left inside.
    pub fn end(&self) {
        self.files.end();
        // Without it, exiting only takes longer.
        let _ = self.watches.close_in_background();
    }
}
