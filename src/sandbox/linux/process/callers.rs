//! From the thread id on a request to the process that made it.

use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::Thread;
use crate::gate::Caller;

/// Far less than it takes for a thread id to come round again.
const LIFETIME: Duration = Duration::from_millis(100);
const MOST_REMEMBERED: usize = 1024;

pub struct Callers {
    keeper: u32,
    supervisor: u32,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    callers: HashMap<u32, (Instant, Arc<Caller>)>,
    execs: u64,
}

impl Callers {
    pub fn new(keeper: u32) -> Self {
        Self {
            keeper,
            supervisor: std::process::id(),
            recent: Mutex::default(),
        }
    }

    pub fn of(&self, thread: Thread) -> Arc<Caller> {
        let now = Instant::now();
        let execs = {
            let recent = self.recent.lock();
            match recent.callers.get(&thread.0) {
                Some((since, caller)) if now < *since + LIFETIME => return caller.clone(),
                _ => recent.execs,
            }
        };
        let pid = thread.family().map_or(thread.0, |(pid, _)| pid);
        let ours = pid == self.keeper || pid == self.supervisor;
        let caller = Arc::new(Caller {
            pid,
            exe: thread.link("exe").unwrap_or_default(),
            ours,
        });
        let mut recent = self.recent.lock();
        if recent.callers.len() == MOST_REMEMBERED {
            recent.callers.clear();
        }
        if recent.execs == execs {
            recent.callers.insert(thread.0, (now, caller.clone()));
        }
        caller
    }

    pub fn is_keeper(&self, caller: &Caller) -> bool {
        caller.pid == self.keeper
    }

    /// Call this when a process has loaded another program.
    pub fn forget(&self, pid: u32) {
        let mut recent = self.recent.lock();
        recent.callers.retain(|_, (_, caller)| caller.pid != pid);
        recent.execs += 1;
    }
}
