//! Telling the kernel to drop what it has cached.
//!
//! Dropping a name needs its folder's lock, which the kernel holds for as long as a request in that
//! folder is unanswered. Every exec waits until the host's changes have been passed on, so one
//! request that waits for the user must not hold up the notices. Those for its folder are put off
//! until it has been answered.

use std::ffi::{OsStr, OsString};
use std::io;
use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use foldhash::HashMap;
use fuser::{INodeNo, Notifier};
use parking_lot::Mutex;

use super::nodes::Id;
use super::{View, spawn};

/// How often a notice that has not come back is checked for being stuck behind a slow request.
const CHECK: Duration = Duration::from_millis(5);

#[derive(Default)]
pub struct Notices {
    kernel: OnceLock<Notifier>,
    busy: Mutex<HashMap<Id, Busy>>,
}

/// A node that slow requests are about.
#[derive(Default)]
struct Busy {
    requests: usize,
    put_off: Vec<OsString>,
}

/// Drop this after the slow request has been answered.
pub struct Slow(Arc<Notices>, Id);

impl Notices {
    pub fn send_to(&self, kernel: Notifier) {
        self.kernel.get_or_init(|| kernel);
    }

    pub fn kernel(&self) -> Option<&Notifier> {
        self.kernel.get()
    }

    pub fn slow_request(self: &Arc<Self>, node: Id) -> Slow {
        self.busy.lock().entry(node).or_default().requests += 1;
        Slow(self.clone(), node)
    }

    fn drop_entry(&self, folder: Id, name: &OsStr) {
        if let Some(busy) = self.busy.lock().get_mut(&folder) {
            return busy.put_off.push(name.into());
        }
        self.send(|kernel| kernel.inval_entry(INodeNo(folder), name));
    }

    fn send(&self, notice: impl FnOnce(&Notifier) -> io::Result<()>) {
        if let Some(Err(error)) = self.kernel().map(notice) {
            tracing::debug!(%error, "the kernel refused a notice");
        }
    }
}

impl Drop for Slow {
    fn drop(&mut self) {
        let (Self(notices, node), mut put_off) = (&*self, Vec::new());
        let mut all = notices.busy.lock();
        if let Some(busy) = all.get_mut(node) {
            busy.requests -= 1;
            if busy.requests == 0 {
                put_off = all.remove(node).unwrap_or_default().put_off;
            }
        }
        drop(all);
        if !put_off.is_empty() {
            // A thread that answers requests must not wait for the folder's lock.
            let (notices, node) = (notices.clone(), *node);
            let send = move || {
                put_off
                    .iter()
                    .for_each(|name| notices.drop_entry(node, name))
            };
            let _ = spawn("notices", send);
        }
    }
}

impl View {
    /// Makes the kernel ask for a node's attributes again. This never waits.
    pub(super) fn drop_attributes(&self, node: Id) {
        (self.notices).send(|kernel| kernel.inval_inode(INodeNo(node), -1, 0));
    }

    /// The same for its content, link text or listing too.
    pub(super) fn drop_content(&self, node: Id) {
        (self.notices).send(|kernel| kernel.inval_inode(INodeNo(node), 0, 0));
    }

    pub(super) fn drop_entry(&self, folder: Id, name: &OsStr) {
        if !self.gate.asks() {
            return self.notices.drop_entry(folder, name);
        }
        // A request can take the folder's lock, and start to wait for the user, just as this is sent.
        let (notices, name, (_sending, sent)) =
            (self.notices.clone(), name.to_owned(), mpsc::channel::<()>());
        let _ = spawn("notices", move || {
            let _sending = _sending;
            notices.drop_entry(folder, &name);
        });
        while sent.recv_timeout(CHECK) == Err(mpsc::RecvTimeoutError::Timeout)
            && !self.notices.busy.lock().contains_key(&folder)
        {}
    }
}
