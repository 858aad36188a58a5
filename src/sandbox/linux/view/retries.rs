//! Opens that the host overtakes by replacing the file.
//!
//! Such an open gets ESTALE, and the kernel looks the name up and opens it again, but only once. So
//! the file that the second lookup finds is kept for the second open, whatever the host does next.

use foldhash::HashMap;
use parking_lot::Mutex;

use super::host::Located;
use super::stat::{Identity, Stat};
use crate::sandbox::linux::process::Thread;

/// A retry that never reaches its open leaves its entry behind.
const MOST_RETRIES: usize = 64;

#[derive(Default)]
pub struct Retries(Mutex<HashMap<u32, Option<Located>>>);

impl Retries {
    pub fn expect(&self, thread: Thread) {
        let mut retries = self.0.lock();
        if retries.len() == MOST_RETRIES {
            retries.clear();
        }
        retries.insert(thread.0, None);
    }

    /// Call this with what a lookup has let the thread see. The kernel may look twice.
    pub fn offer(&self, thread: Thread, found: Located) {
        if found.stat.is_file()
            && let Some(kept) = self.0.lock().get_mut(&thread.0)
        {
            *kept = Some(found);
        }
    }

    pub fn take(&self, thread: Thread, wanted: Identity) -> Option<Located> {
        let kept = self.0.lock().remove(&thread.0)??;
        (kept.stat.identity() == wanted).then_some(kept)
    }
}
