//! File locks, which exclude across the boundary.
//!
//! Each lock owner inside gets a descriptor of its own on the host file, so the host's kernel does
//! the judging. One thread holds all the state, and retries for those who wait, so that waiting
//! takes up none of the threads that answer other requests.

mod sqlite;
mod table;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use nix::errno::Errno;

pub use table::{Lock, Range};

use self::table::Table;
use super::handles::Handle;
use super::{View, spawn};
use crate::sandbox::linux::sys;

/// How often a lock that the host holds is tried again.
const RETRY: Duration = Duration::from_millis(10);

pub type Answer<T> = Box<dyn FnOnce(io::Result<T>) + Send>;

#[derive(Default)]
pub struct Locks {
    tasks: OnceLock<Sender<Task>>,
    /// Requests that an interrupt could be meant for.
    unanswered: AtomicUsize,
}

pub struct Claim {
    /// The id by which the kernel would interrupt it.
    pub request: u64,
    pub handle: Arc<Handle>,
    pub lock: Lock,
    /// `flock`, as opposed to `fcntl`.
    pub whole_file: bool,
    pub waits: bool,
    pub answer: Answer<()>,
}

enum Task {
    Claim(Claim),
    Test(Arc<Handle>, Lock, Answer<Option<Lock>>),
    Close(Arc<Handle>, u64, Answer<()>),
    Release(Arc<Handle>),
    Interrupt(u64),
}

impl Locks {
    /// Finds a lock that stands in the way of this one.
    pub fn test(&self, handle: Arc<Handle>, lock: Lock, answer: Answer<Option<Lock>>) {
        self.submit(Task::Test(handle, lock, answer));
    }

    pub fn release(&self, handle: Arc<Handle>) {
        self.submit(Task::Release(handle));
    }

    pub fn interrupt(&self, request: u64) {
        if self.unanswered.load(Ordering::Acquire) > 0 {
            self.submit(Task::Interrupt(request));
        }
    }

    /// If the thread is gone the answer is dropped, which the kernel sees as EIO.
    fn submit(&self, task: Task) {
        let _ = self.tasks.get().map(|tasks| tasks.send(task));
    }
}

impl View {
    pub(super) fn serve_locks(self: &Arc<Self>) -> io::Result<()> {
        let (sender, tasks) = channel();
        self.locks.tasks.get_or_init(|| sender);
        let view = Arc::downgrade(self);
        spawn("locks", move || serve(&view, &tasks))
    }

    pub(super) fn claim_lock(&self, claim: Claim) {
        if let Ok(node) = self.nodes.lock().get(claim.handle.node) {
            node.has_had_locks = true;
        }
        self.locks.unanswered.fetch_add(1, Ordering::AcqRel);
        self.locks.submit(Task::Claim(claim));
    }

    /// Closing any descriptor of a file drops all of the process's `fcntl` locks on it.
    pub(super) fn close(&self, handle: u64, owner: u64, answer: Answer<()>) {
        let locked = |handle: &Arc<Handle>| {
            self.nodes
                .lock()
                .get(handle.node)
                .is_ok_and(|it| it.has_had_locks)
        };
        match self.handles.get(handle).ok().filter(locked) {
            Some(handle) => self.locks.submit(Task::Close(handle, owner, answer)),
            None => answer(Ok(())),
        }
    }
}

fn serve(view: &Weak<View>, tasks: &Receiver<Task>) {
    let (mut table, mut waiting) = (Table::default(), Vec::<Claim>::new());
    loop {
        let task = match tasks.recv_timeout(if waiting.is_empty() {
            Duration::MAX
        } else {
            RETRY
        }) {
            Err(RecvTimeoutError::Disconnected) => return,
            task => task.ok(),
        };
        let Some(view) = view.upgrade() else { return };
        let finish = |claim: Claim, outcome| {
            view.locks.unanswered.fetch_sub(1, Ordering::AcqRel);
            (claim.answer)(outcome);
        };
        match task {
            Some(Task::Claim(claim)) => match attempt(&view, &mut table, &claim) {
                Err(error) if claim.waits && error.kind() == io::ErrorKind::WouldBlock => {
                    waiting.push(claim);
                    continue;
                }
                outcome => finish(claim, outcome),
            },
            Some(Task::Test(handle, lock, answer)) => answer(table.test(&handle, lock)),
            Some(Task::Close(handle, owner, answer)) => {
                table.drop_owners(&handle, |id, _| id == owner);
                answer(Ok(()));
            }
            // The end of a lock that belongs to the open file, or whose close was not reported.
            Some(Task::Release(handle)) => {
                table.drop_owners(&handle, |_, taken_through| {
                    std::ptr::eq(taken_through, &*handle)
                });
            }
            Some(Task::Interrupt(request)) => {
                for claim in waiting.extract_if(.., |claim| claim.request == request) {
                    finish(claim, Err(Errno::EINTR.into()));
                }
            }
            None => {}
        }
        for claim in std::mem::take(&mut waiting) {
            match attempt(&view, &mut table, &claim) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => waiting.push(claim),
                outcome => finish(claim, outcome),
            }
        }
    }
}

fn attempt(view: &View, table: &mut Table, claim: &Claim) -> io::Result<()> {
    if claim.whole_file {
        let operation = match claim.lock.kind {
            libc::F_RDLCK => libc::LOCK_SH,
            libc::F_WRLCK => libc::LOCK_EX,
            _ => libc::LOCK_UN,
        };
        sys::flock(&*claim.handle.open.file()?, operation | libc::LOCK_NB)?;
    } else {
        table.set(&claim.handle, claim.lock, || {
            view.refresh_database(claim.handle.node)
        })?;
    }
    // Whoever takes a lock must see what its last holder wrote.
    if claim.lock.kind != libc::F_UNLCK {
        view.catch_up();
    }
    Ok(())
}
