//! Records on their way from the threads that decide to the thread that commits.
//!
//! An event is accepted only while the session's reserve has room for it. So when the disk fills,
//! all that was accepted can still be written, and the session can be sealed.

use std::path::PathBuf;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use super::blocks::{FULL_BLOCK, check_size};
use crate::format::record::Chain;
use crate::format::wire::put_item;
use crate::format::{now, record};
use crate::store::Reserve;
use crate::{Error, Hash, Outcome, Result};

/// How long records gather before a commit. That leaves 60 ms of the promised 100 for the disk.
const GATHER: Duration = Duration::from_millis(40);
/// Recording waits while this many bytes are queued.
const CAPACITY: usize = 4 * FULL_BLOCK;
/// The room on the disk that a session's last commits take, apart from their records.
pub const ROOM_TO_END: u64 = 64 << 10;
/// The most bytes of records that room is kept for beyond those that are queued.
const MOST_TO_FOLLOW: u64 = 2 * FULL_BLOCK as u64;
/// What an event that is only counted is taken to be worth, for the change that may follow it.
const SKIPPED_SIZE: u64 = 256;

pub struct Queue {
    /// The session's file, for messages.
    path: PathBuf,
    reserve: Arc<Reserve>,
    /// Why no more events are accepted, unless it is that the disk is full.
    failure: OnceLock<String>,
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
    /// The bytes of all records so far.
    accepted: u64,
    /// The bytes of the records that the committer has in hand.
    committing: u64,
    /// The size of the reserve when it last grew.
    reserved: u64,
    /// Whether the committer should look at once at why events are refused.
    has_refused: bool,
    /// Whether it was woken for that. Once is enough, and lets later changes gather.
    has_told: bool,
    /// Whether nothing at all is accepted, since nothing more will be committed.
    is_closed: bool,
    ending: Option<Ending>,
    /// How many callers want the committer to hold still.
    pauses: usize,
    /// Whether the committer holds still, with everything from before the pause committed.
    paused: bool,
    /// Whether the committer has gone.
    finished: bool,
}

/// Whether a record can still be turned down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Tense {
    /// It is about to happen, and will not if it cannot be recorded.
    Future,
    /// It has happened, as a result of an event that was accepted.
    Past,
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
        self.batch.records.len() >= FULL_BLOCK
            || self.ending.is_some()
            || self.pauses > 0
            || self.has_refused
    }

    /// The room that the session needs if it takes `more` bytes and then has to end.
    ///
    /// Each event so far may yet be followed by a change of about its size, and small blocks are
    /// written again when they are merged. redb may take twice a value's size for it.
    fn room_needed(&self, more: u64) -> u64 {
        let unwritten = self.committing + self.batch.records.len() as u64 + more;
        ROOM_TO_END + 2 * (unwritten + (self.accepted + more).min(MOST_TO_FOLLOW))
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
    pub fn new(chain: Chain, path: PathBuf, reserve: Arc<Reserve>) -> Self {
        let state = State {
            batch: Batch::default(),
            chain,
            scratch: Vec::new(),
            skipped: 0,
            accepted: 0,
            committing: 0,
            reserved: 0,
            has_refused: false,
            has_told: false,
            is_closed: false,
            ending: None,
            pauses: 0,
            paused: false,
            finished: false,
        };
        Self {
            path,
            reserve,
            failure: OnceLock::new(),
            state: Mutex::new(state),
            work: Condvar::new(),
            progress: Condvar::new(),
        }
    }

    fn state(&self) -> Guard<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether an event would be accepted. It takes no lock.
    pub fn is_recording(&self) -> bool {
        self.failure.get().is_none() && self.reserve.shortage().is_none()
    }

    /// Why events are refused, if they are.
    pub fn failure(&self) -> Option<String> {
        if let Some(cause) = self.reserve.shortage() {
            self.failure.get_or_init(|| {
                format!(
                    "cannot write {}: {cause}; free some room, as with `aixgate audit prune`",
                    self.path.display()
                )
            });
        }
        self.failure.get().cloned()
    }

    fn stopped(&self) -> Error {
        Error::Stopped(self.failure().unwrap_or_default())
    }

    /// Takes the room for `size` more bytes, and tells whether an event may go ahead.
    fn make_room(&self, state: &mut State, size: u64) -> bool {
        let needed = state.room_needed(size);
        if needed > state.reserved && self.is_recording() {
            state.reserved = self.reserve.grow_to(needed).unwrap_or_default();
        }
        state.accepted += size;
        let has_room = self.is_recording();
        if !has_room && !std::mem::replace(&mut state.has_told, true) {
            state.has_refused = true;
            self.work.notify_one();
        }
        has_room
    }

    /// Queues the record that `encode` writes. The clock is read under the lock, so that times
    /// follow sequence numbers.
    pub fn push(&self, tense: Tense, encode: impl FnOnce(&mut Vec<u8>, i64)) -> Result<()> {
        let full = |state: &mut State| state.batch.records.len() >= CAPACITY && !state.is_closed;
        let mut guard = wait(&self.progress, self.state(), full);
        let state = &mut *guard;
        if state.is_closed {
            return Err(self.stopped());
        }
        let before = state.batch.records.len();
        state.scratch.clear();
        state.scratch.shrink_to(FULL_BLOCK);
        encode(&mut state.scratch, now());
        check_size(&state.scratch)?;
        let size = state.scratch.len() as u64;
        if !self.make_room(state, size) && tense == Tense::Future {
            return Err(self.stopped());
        }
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
        self.make_room(&mut state, SKIPPED_SIZE);
    }

    /// Waits for records and swaps them into `batch`. Also tells whether they are the last.
    pub fn take(&self, batch: &mut Batch) -> Option<Ending> {
        let mut state = self.state();
        state.committing = 0;
        let state = wait(&self.work, state, |state| {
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
        state.committing = batch.records.len() as u64;
        state.has_refused = false;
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

    /// Accepts no more events. The first reason given is the one that callers see.
    pub fn refuse(&self, reason: String) {
        if self.failure().is_none() {
            let _ = self.failure.set(reason);
        }
    }

    /// Accepts no more records of any kind.
    pub fn close(&self, reason: String) {
        self.refuse(reason);
        self.state().is_closed = true;
        self.progress.notify_all();
    }

    pub fn end(&self, ending: Ending) {
        self.close("the session has ended".into());
        self.state().ending = Some(ending);
        self.work.notify_one();
    }

    pub fn finish(&self) {
        self.state().finished = true;
        self.progress.notify_all();
    }
}
