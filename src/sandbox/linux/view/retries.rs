//! Opens that the host overtakes by replacing the file.
//!
//! Such an open gets ESTALE, and the kernel looks the name up and opens it again, but only once. So
//! the file that the second lookup finds is kept for the second open, whatever the host does next.

use foldhash::HashMap;
use parking_lot::Mutex;

use super::nodes::Id;
use crate::files::Located;
use crate::files::Stat;
use crate::sandbox::linux::process::Thread;

/// A retry that never reaches its open leaves its entry behind.
const MOST_RETRIES: usize = 256;

#[derive(Default)]
pub struct Retries(Mutex<HashMap<u32, Retry>>);

pub struct Retry {
    /// The node that the first open was for.
    pub stale: Id,
    pub found: Option<Located>,
}

impl Retries {
    pub fn expect(&self, thread: Thread, stale: Id) {
        let mut retries = self.0.lock();
        if retries.len() >= MOST_RETRIES {
            retries.retain(|thread, _| Thread(*thread).proc("").exists());
        }
        if retries.len() >= MOST_RETRIES {
            retries.clear();
        }
        retries.insert(thread.0, Retry { stale, found: None });
    }

    /// Call this with what a lookup has let the thread see. The kernel may look twice.
    pub fn offer(&self, thread: Thread, found: Located) {
        if found.stat.is_file()
            && let Some(retry) = self.0.lock().get_mut(&thread.0)
        {
            retry.found = Some(found);
        }
    }

    pub fn take(&self, thread: Thread) -> Option<Retry> {
        self.0.lock().remove(&thread.0)
    }
}
