//! The live processes that have run a program, and so have a row in the record.

use std::collections::HashSet;

use parking_lot::Mutex;

use super::Thread;

/// How many subshells may lie between a program and the one that started it.
const DEEPEST_SUBSHELL: usize = 16;

#[derive(Default)]
pub struct Running(Mutex<HashSet<Thread>>);

impl Running {
    pub fn insert(&self, process: Thread) {
        self.0.lock().insert(process);
    }

    /// Whether the process was among them.
    pub fn remove(&self, process: Thread) -> bool {
        self.0.lock().remove(&process)
    }

    /// From a parent up, the nearest ancestor that ran a program. A subshell has no row, so the
    /// record could not name it as a parent.
    pub fn nearest_ancestor(&self, parent: u32) -> u32 {
        let (mut ancestor, supervisor) = (Thread(parent), std::process::id());
        // A loop, since `successors` would read /proc one step ahead.
        for _ in 0..DEEPEST_SUBSHELL {
            if self.0.lock().contains(&ancestor) {
                return ancestor.0;
            }
            match ancestor.family() {
                Some((_, above)) if ancestor.0 != supervisor => ancestor = Thread(above),
                _ => break,
            }
        }
        parent
    }
}
