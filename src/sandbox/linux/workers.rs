//! Sparing requests the cost of waking a thread.
//!
//! The kernel wakes a waiting thread for every request, and the switch costs more than most answers.
//! A thread that goes from one request straight to the next is much faster. So the threads form
//! teams, and all but one of a team stand by for as long as that one keeps answering. That one
//! stays awake for a moment after each answer, since the next request tends to follow at once.

use std::cell::Cell;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

/// At least enough that a few slow `fsync`s do not hold up all else.
pub const THREADS: std::ops::RangeInclusive<usize> = 4..=16;
/// A request that takes longer than this, such as an `fsync`, holds up the others no further.
const STANDING_BY: Duration = Duration::from_millis(2);
/// Enough for a program to wake and make its next call.
const LINGERING: Duration = Duration::from_micros(30);
/// After this many vain waits a leader lingers only once in 2 to the power of this.
const MOST_MISSES: u32 = 6;

pub struct Workers {
    teams: Vec<Team>,
    /// Missing on a single core, where lingering would only keep the program from running.
    device: Option<OwnedFd>,
}

#[derive(Default)]
struct Team {
    leader: AtomicUsize,
    answered: AtomicUsize,
}

/// Drop it after the answer has been sent, with no lock held.
pub struct Turn<'a>(&'a Workers);

impl Workers {
    /// The other half of the cores is for the programs that ask. Of two cores, a second team can
    /// still use the one whose program waits.
    pub fn new(device: OwnedFd, cores: usize) -> Self {
        Self {
            teams: (0..(cores / 2).max(cores.min(2)))
                .map(|_| Team::default())
                .collect(),
            device: (cores > 1).then_some(device),
        }
    }

    /// For a kernel that runs the answering thread on the asking one's core, which is free meanwhile.
    pub fn on_the_askers_cores(cores: usize) -> Self {
        Self {
            teams: (0..cores).map(|_| Team::default()).collect(),
            device: None,
        }
    }

    pub fn turn(&self) -> Turn<'_> {
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        static STARTED: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = STARTED.fetch_add(1, Relaxed));
        let (Workers { teams, device }, me) = (self.0, NUMBER.with(|it| *it));
        let team = &teams[me % teams.len()];
        if team.leader.load(Relaxed) == me {
            team.answered.fetch_add(1, Relaxed);
            // One thread that stays awake is enough, however many cores there are.
            if let Some(device) = device.as_ref().filter(|_| me % teams.len() == 0) {
                linger(device);
            }
            return;
        }
        loop {
            let before = team.answered.load(Relaxed);
            std::thread::sleep(STANDING_BY);
            // The leader is held up, or there is nothing to do.
            if team.answered.load(Relaxed) == before {
                return team.leader.store(me, Relaxed);
            }
        }
    }
}

/// Returns when a request is waiting, or none has come soon.
fn linger(device: &OwnedFd) {
    thread_local!(static MISSES: Cell<u32> = const { Cell::new(0) });
    thread_local!(static TURNS_TO_SKIP: Cell<u32> = const { Cell::new(0) });
    if let Some(fewer) = TURNS_TO_SKIP.get().checked_sub(1) {
        return TURNS_TO_SKIP.set(fewer);
    }
    let (mut device, end) = (
        [PollFd::new(device.as_fd(), PollFlags::POLLIN)],
        Instant::now() + LINGERING,
    );
    while poll(&mut device, PollTimeout::ZERO) == Ok(0) {
        if Instant::now() > end {
            TURNS_TO_SKIP.set((1 << MISSES.get()) - 1);
            return MISSES.set(MOST_MISSES.min(MISSES.get() + 1));
        }
    }
    MISSES.set(MISSES.get().saturating_sub(1));
}
