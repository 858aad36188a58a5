//! Listing folders before git asks after their files.
//!
//! git looks at each tracked file by name, which is a round trip for each, and only then lists the
//! folders. A listing tells the kernel of many files at once. So git's first lookup in a folder is
//! held back while the monitor lists that folder through the mount.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::sync::Arc;
use std::sync::OnceLock;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};

use super::layout::Parent;
use super::nodes::Id;
use super::volumes::Lifetime;
use super::{View, spawn};
use crate::gate::Caller;
use crate::policy::{Access, Kind};

/// What the events of such a listing have for a detail.
pub const READ_AHEAD: &str = "read ahead";
/// Until git has made this many lookups, there is little to save.
const FEW_LOOKUPS: usize = 64;
/// The size of a folder with some 500 names.
const SMALL_FOLDER: i64 = 16 << 10;
/// git may want only one file of a larger folder, so it must first make a lookup there for every 16
/// or so further names. Listing those costs a few times what the lookup did.
const BYTES_PER_LOOKUP: i64 = 512;
/// A lookup holds its folder's lock. If a change queues for that lock, the monitor waits behind it,
/// and only answering the lookup ends that.
const STUCK: Duration = Duration::from_millis(100);

pub type Answer = Box<dyn FnOnce(&View, &Caller) + Send>;

#[derive(Default)]
pub struct ReadAhead {
    monitor: OnceLock<UnixDatagram>,
    state: Mutex<State>,
    busy: Condvar,
}

#[derive(Default)]
struct State {
    lookups: usize,
    /// Each time that readings get stuck, it takes twice as many lookups to try again.
    setbacks: u32,
    folders: HashMap<Id, Reading>,
    /// How many pages of listings the monitor has asked for.
    pages: u64,
}

struct Reading {
    by: Arc<Caller>,
    held: Option<Answer>,
}

impl ReadAhead {
    /// Whom the monitor is listing a folder for.
    pub fn on_behalf_of(&self, folder: Id) -> Option<Arc<Caller>> {
        let mut state = self.state.lock();
        state.pages += 1;
        Some(state.folders.get(&folder)?.by.clone())
    }

    /// Returns once readings have made no progress for a while, and gives them up.
    fn await_stuck(&self) -> HashMap<Id, Reading> {
        let mut state = self.state.lock();
        loop {
            self.busy.wait_while(&mut state, |it| it.folders.is_empty());
            let before = state.pages;
            parking_lot::MutexGuard::unlocked(&mut state, || std::thread::sleep(STUCK));
            if state.pages == before && !state.folders.is_empty() {
                state.lookups = 0;
                state.setbacks += 1;
                return std::mem::take(&mut state.folders);
            }
        }
    }
}

impl View {
    /// The monitor lists each folder whose path is sent to it.
    pub(super) fn serve_reading_ahead(self: &Arc<Self>, monitor: UnixDatagram) -> io::Result<()> {
        monitor.set_nonblocking(true)?;
        self.read_ahead.monitor.get_or_init(|| monitor);
        let (ahead, view) = (self.read_ahead.clone(), Arc::downgrade(self));
        spawn("ahead", move || {
            while let (stuck, Some(view)) = (ahead.await_stuck(), view.upgrade()) {
                for Reading { by, held } in stuck.into_values() {
                    held.into_iter().for_each(|answer| answer(&view, &by));
                }
            }
        })
    }

    /// Answers a lookup in `folder`: at once, or when the monitor has the start of its listing.
    pub(super) fn answer_lookup(
        &self,
        by: &Arc<Caller>,
        folder: Id,
        answer: impl FnOnce(&Self, &Caller) + Send + 'static,
    ) {
        if !self.is_worth_reading_ahead(by, folder) {
            return answer(self, by);
        }
        let path = self.nodes.lock().inside_path(folder);
        let send = |monitor: &UnixDatagram| monitor.send(path.as_os_str().as_bytes()).is_ok();
        let mut state = self.read_ahead.state.lock();
        if state.folders.contains_key(&folder) || !self.read_ahead.monitor.get().is_some_and(send) {
            drop(state);
            return answer(self, by);
        }
        let (by, held) = (by.clone(), Some(Box::new(answer) as Answer));
        state.folders.insert(folder, Reading { by, held });
        self.read_ahead.busy.notify_one();
    }

    /// True for a folder only once.
    fn is_worth_reading_ahead(&self, by: &Caller, id: Id) -> bool {
        let is_new = || self.nodes.lock().folder(id).is_ok_and(|it| !it.listed);
        let Some(Ok(folder)) = (by.is_git() && is_new()).then(|| self.parent(id)) else {
            return false;
        };
        if folder.lifetime != Lifetime::Long || folder.path.iter().any(|name| name == ".git") {
            return false;
        }
        let mut state = self.read_ahead.state.lock();
        state.lookups += 1;
        let is_many = state.lookups.unbounded_shr(state.setbacks) > FEW_LOOKUPS;
        drop(state);
        let is_readable = || {
            let access = self.gate.access(&folder.path, Kind::Dir);
            access >= Access::Read && !self.gate.is_temporary(&folder.path, Kind::Dir)
        };
        is_many
            && is_readable()
            && self.is_asked_enough(&folder)
            && !self.nodes.lock().mark_listed(id)
    }

    /// Counts one more of git's lookups in a folder.
    fn is_asked_enough(&self, folder: &Parent) -> bool {
        let Ok(Some(stat)) = self.files.stat(&folder.path) else {
            return false;
        };
        self.nodes.lock().folder(folder.id).is_ok_and(|it| {
            it.git_lookups = it.git_lookups.saturating_add(1);
            stat.st_size <= SMALL_FOLDER + BYTES_PER_LOOKUP * i64::from(it.git_lookups)
        })
    }

    /// Call this once the kernel has been sent a page of a listing. It stores each name there, and
    /// for one that is being looked up it waits, so no lookup may be held any longer.
    pub(super) fn page_sent(&self, folder: Id, was_last: bool) {
        let mut state = self.read_ahead.state.lock();
        let reading = state.folders.get_mut(&folder);
        let held = reading.and_then(|it| Some((it.held.take()?, it.by.clone())));
        if was_last {
            state.folders.remove(&folder);
        }
        drop(state);
        if let Some((answer, by)) = held {
            answer(self, &by);
        }
    }
}
