//! Records on their way from the threads that decide to the thread that commits.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::blocks::{FULL_BLOCK, check_size};
use crate::format::record::Chain;
use crate::format::wire::put_item;
use crate::format::{now, record};
use crate::{Error, Hash, Outcome, Result};

/// How long records gather before a commit. That leaves 60 ms of the promised 100 for the disk.
const GATHER: Duration = Duration::from_millis(40);
/// Recording waits while this many bytes are queued.
const CAPACITY: usize = 4 * FULL_BLOCK;

pub struct Queue {
    state: Mutex<State>,
    /// Wakes the committer.
    work: Condvar,
    /// Wakes those who wait for the committer.
    progress: Condvar,
}

/// Records, and the hash of each.
#[derive(Default)]
pub struct Batch {
    records: Vec<u8>,
    hashes: Vec<Hash>,
}

struct State {
    batch: Batch,
    /// Those who record also hash, so that this goes on while the committer waits for the disk.
    chain: Chain,
    scratch: Vec<u8>,
    skipped: u64,
    /// Why nothing more is accepted.
    refusal: Option<String>,
    ending: Option<Ending>,
    /// How many callers want the committer to hold still.
    pauses: usize,
    /// Whether the committer holds still, with everything from before the pause committed.
    paused: bool,
    /// Whether the committer has gone.
    finished: bool,
}

pub enum Ending {
    Seal(Outcome),
    Abandon,
}

impl Batch {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Hash)> {
        record::split(&self.records).zip(self.hashes.iter().copied())
    }

    fn add(&mut self, record: &[u8], chain: &mut Chain) {
        put_item(&mut self.records, record);
        self.hashes.push(chain.add(record));
    }

    fn clear(&mut self) {
        self.records.clear();
        self.records.shrink_to(2 * CAPACITY);
        self.hashes.clear();
    }
}

impl State {
    fn is_empty(&self) -> bool {
        self.batch.is_empty() && self.skipped == 0
    }

    fn is_urgent(&self) -> bool {
        self.batch.records.len() >= FULL_BLOCK || self.ending.is_some() || self.pauses > 0
    }
}

type Guard<'a> = MutexGuard<'a, State>;

fn wait<'a>(
    signal: &Condvar,
    state: Guard<'a>,
    blocked: impl FnMut(&mut State) -> bool,
) -> Guard<'a> {
    signal
        .wait_while(state, blocked)
        .unwrap_or_else(PoisonError::into_inner)
}

impl Queue {
    /// A queue whose first record continues `chain`.
    pub fn new(chain: Chain) -> Self {
        let state = State {
            batch: Batch::default(),
            chain,
            scratch: Vec::new(),
            skipped: 0,
            refusal: None,
            ending: None,
            pauses: 0,
            paused: false,
            finished: false,
        };
        Self {
            state: Mutex::new(state),
            work: Condvar::new(),
            progress: Condvar::new(),
        }
    }

    fn state(&self) -> Guard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Queues the record that `encode` writes. The clock is read under the lock, so that times
    /// follow sequence numbers.
    pub fn push(&self, encode: impl FnOnce(&mut Vec<u8>, i64)) -> Result<()> {
        let full =
            |state: &mut State| state.batch.records.len() >= CAPACITY && state.refusal.is_none();
        let mut guard = wait(&self.progress, self.state(), full);
        let state = &mut *guard;
        if let Some(reason) = &state.refusal {
            return Err(Error::Stopped(reason.clone()));
        }
        let before = state.batch.records.len();
        state.scratch.clear();
        state.scratch.shrink_to(FULL_BLOCK);
        encode(&mut state.scratch, now());
        check_size(&state.scratch)?;
        state.batch.add(&state.scratch, &mut state.chain);
        if before == 0 || (before < FULL_BLOCK && state.batch.records.len() >= FULL_BLOCK) {
            self.work.notify_one();
        }
        Ok(())
    }

    pub fn skip(&self) {
        let mut state = self.state();
        if state.is_empty() {
            self.work.notify_one();
        }
        state.skipped += 1;
    }

    /// Waits for records and swaps them into `batch`. Also tells whether they are the last.
    pub fn take(&self, batch: &mut Batch) -> Option<Ending> {
        let state = wait(&self.work, self.state(), |state| {
            state.is_empty() && !state.is_urgent()
        });
        let gathered = self
            .work
            .wait_timeout_while(state, GATHER, |state| !state.is_urgent());
        let state = &mut *gathered.unwrap_or_else(PoisonError::into_inner).0;
        if state.skipped > 0 {
            let mut count = Vec::new();
            record::put_skipped(&mut count, now(), std::mem::take(&mut state.skipped));
            state.batch.add(&count, &mut state.chain);
        }
        batch.clear();
        std::mem::swap(batch, &mut state.batch);
        self.progress.notify_all();
        state.ending.take()
    }

    pub fn is_pause_wanted(&self) -> bool {
        self.state().pauses > 0
    }

    /// Keeps the committer here for as long as a pause lasts.
    pub fn hold_still(&self) {
        let mut state = self.state();
        state.paused = true;
        self.progress.notify_all();
        wait(&self.work, state, |state| state.pauses > 0).paused = false;
    }

    /// Returns once the committer holds still or has gone. `resume` must follow.
    pub fn pause(&self) {
        let leaving = |state: &mut State| state.paused && state.pauses == 0;
        let mut state = self.state();
        while leaving(&mut state) {
            // The committer has yet to wake from the last pause, and may have records to commit.
            drop(state);
            std::thread::yield_now();
            state = self.state();
        }
        state.pauses += 1;
        self.work.notify_one();
        drop(wait(&self.progress, state, |state| {
            !state.paused && !state.finished
        }));
    }

    pub fn resume(&self) {
        self.state().pauses -= 1;
        self.work.notify_one();
    }

    /// Accepts no more records. The first reason given is the one that callers see.
    pub fn refuse(&self, reason: String) {
        self.state().refusal.get_or_insert(reason);
        self.progress.notify_all();
    }

    pub fn end(&self, ending: Ending) {
        self.refuse("the session has ended".into());
        self.state().ending = Some(ending);
        self.work.notify_one();
    }

    pub fn finish(&self) {
        self.state().finished = true;
        self.progress.notify_all();
    }
}
