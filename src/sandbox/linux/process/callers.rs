//! From the thread id on a request to the process that made it.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::Mutex;

use super::{Intent, Thread};
use crate::gate::Caller;
use crate::sandbox::linux::tracing::Tracing;

/// How long an answer is cached. The kernel takes far longer to reuse a thread id.
const LIFETIME: Duration = Duration::from_millis(100);
const MOST_REMEMBERED: usize = 1024;

pub struct Callers {
    monitor: u32,
    supervisor: u32,
    tracing: Arc<Tracing>,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    callers: HashMap<u32, (Instant, Known)>,
    /// Counts execs, so that an answer that was read from /proc during one is not cached.
    execs: u64,
}

/// A process, and the id of its parent.
type Known = (Arc<Caller>, u32);

impl Callers {
    pub fn new(monitor: u32, tracing: Arc<Tracing>) -> Self {
        Self {
            monitor,
            supervisor: std::process::id(),
            tracing,
            recent: Mutex::default(),
        }
    }

    pub fn of(&self, thread: Thread) -> Arc<Caller> {
        self.with_parent(thread).0
    }

    pub fn with_parent(&self, thread: Thread) -> Known {
        let now = Instant::now();
        let execs = {
            let recent = self.recent.lock();
            match recent.callers.get(&thread.0) {
                Some((since, known)) if now < *since + LIFETIME => return known.clone(),
                _ => recent.execs,
            }
        };
        let (pid, parent) = thread.family().unwrap_or((thread.0, 0));
        let ours = pid == self.monitor || pid == self.supervisor;
        let caller = Arc::new(Caller {
            pid,
            exe: thread.link("exe").unwrap_or_default(),
            ours,
        });
        let mut recent = self.recent.lock();
        if recent.callers.len() >= MOST_REMEMBERED {
            recent.callers.clear();
        }
        if recent.execs == execs {
            recent
                .callers
                .insert(thread.0, (now, (caller.clone(), parent)));
        }
        (caller, parent)
    }

    /// What a thread is trying to do. Call this only while it waits for a lookup that may be refused.
    pub fn intent(&self, thread: Thread) -> Option<Intent> {
        Intent::of(thread, &self.tracing)
    }

    /// Whether a thread is the command's or a descendant's. One that cannot be looked at is not.
    pub fn is_inside(&self, thread: Thread) -> bool {
        // A process that has ended, and that its parent has not yet waited for, is traced no more.
        let parent_of = |it: &Thread| it.family().map(|(_, parent)| Thread(parent));
        let mut above_parent = std::iter::successors(Some(thread), parent_of).skip(2);
        thread.tracer() == Some(self.monitor) || above_parent.any(|it| it.0 == self.monitor)
    }

    pub fn is_monitor(&self, caller: &Caller) -> bool {
        caller.pid == self.monitor
    }

    /// Call this when a process has loaded another program, and has only one thread left.
    pub fn loaded(&self, pid: u32, parent: u32, exe: PathBuf) {
        let (mut recent, now, ours) = (self.recent.lock(), Instant::now(), false);
        let holds =
            |(since, (caller, _)): &(Instant, Known)| caller.pid != pid && now < *since + LIFETIME;
        recent.callers.retain(|_, it| holds(it));
        (recent.callers).insert(pid, (now, (Arc::new(Caller { pid, exe, ours }), parent)));
        recent.execs += 1;
    }
}
