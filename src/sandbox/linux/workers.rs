//! Sparing requests the cost of waking a thread.
//!
//! The kernel wakes a waiting thread for every request, and the switch costs more than most answers.
//! A thread that goes from one request straight to the next is much faster. So only as many threads
//! are on duty as there are threads that make requests. The others stand by, in case those are held up.

use std::cell::Cell;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;

use super::process::Thread;

/// Enough that a few slow `fsync`s do not hold up all else.
pub const FEWEST_THREADS: usize = 4;
const MOST_CORES: usize = 16;
/// A request that takes longer than this, such as an `fsync`, holds up the others no further.
const STANDING_BY: Duration = Duration::from_millis(2);
/// Enough for a program to wake and make its next call.
const LINGERING: Duration = Duration::from_micros(100);
/// After lingering in vain so many times in a row, a thread lets ever more turns pass without.
const PATIENCE: u32 = 4;
const MOST_MISSES: u32 = PATIENCE + 6;

pub struct Workers {
    /// How many threads to start.
    pub threads: usize,
    /// The most that are ever wanted on duty.
    most: usize,
    /// How many more are wanted than there are askers.
    spare: usize,
    wanted: AtomicUsize,
    on_duty: AtomicUsize,
    /// Those on duty that have no request.
    waiting: AtomicUsize,
    /// A bit for each thread that has made a request lately. Threads can share one.
    askers: AtomicU64,
    answered: AtomicUsize,
    /// Of the threads that stand by, one keeps watch, and the others sleep in the queue for this.
    watch: Mutex<()>,
    /// Where to linger.
    device: Option<OwnedFd>,
}

/// Drop it after the answer has been sent, with no lock held.
pub struct Turn<'a>(&'a Workers);

impl Workers {
    /// The other half of the cores is for the programs that ask. Of two cores, a second thread can
    /// still use the one whose program waits. On one, lingering would keep the program from running.
    pub fn new(device: OwnedFd) -> Self {
        let cores = cores();
        Self::with(
            (cores / 2).max(cores.min(2)),
            0,
            (cores > 1).then_some(device),
        )
    }

    /// For a kernel that runs the answering thread on the asking one's core, which is free meanwhile.
    /// An answer gives the core straight back, so the next request needs a spare thread.
    pub fn on_the_askers_cores() -> Self {
        Self::with(cores(), 1, None)
    }

    fn with(most: usize, spare: usize, device: Option<OwnedFd>) -> Self {
        let threads = (cores() + 1).max(FEWEST_THREADS);
        Self {
            threads,
            most,
            spare,
            wanted: 1.into(),
            on_duty: threads.into(),
            waiting: threads.into(),
            askers: 0.into(),
            answered: 0.into(),
            watch: Mutex::default(),
            device,
        }
    }

    /// Take one turn for each request that may take a while. The kernel's own come from thread 0.
    pub fn turn(&self, asker: Thread) -> Turn<'_> {
        (self.askers).fetch_or(u64::from(asker.0 != 0) << (asker.0 % u64::BITS), Relaxed);
        self.waiting.fetch_sub(1, Relaxed);
        Turn(self)
    }

    /// Returns when the others are held up or too few, or when there is nothing to do.
    fn stand_by(&self) {
        self.on_duty.fetch_sub(1, Relaxed);
        let _watch = self.watch.lock();
        loop {
            let before = self.answered.load(Relaxed);
            std::thread::sleep(STANDING_BY);
            let askers = self.askers.swap(0, Relaxed).count_ones() as usize;
            let wanted = (askers + self.spare).clamp(1, self.most);
            self.wanted.store(wanted, Relaxed);
            if self.on_duty.load(Relaxed) < wanted || self.answered.load(Relaxed) == before {
                break;
            }
        }
        self.on_duty.fetch_add(1, Relaxed);
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let workers = self.0;
        workers.answered.fetch_add(1, Relaxed);
        let [wanted, on_duty, waiting] =
            [&workers.wanted, &workers.on_duty, &workers.waiting].map(|it| it.load(Relaxed));
        // Unless another is free, those that seem too many may only be held up.
        if on_duty > wanted && waiting > 0 {
            workers.stand_by();
        }
        workers.waiting.fetch_add(1, Relaxed);
        if let Some(device) = workers.device.as_ref().filter(|_| on_duty == 1) {
            linger(device);
        }
    }
}

fn cores() -> usize {
    static CORES: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
    *CORES.get_or_init(|| {
        std::thread::available_parallelism().map_or(1, |it| it.get().min(MOST_CORES))
    })
}

/// Stays awake for a moment, since the next request tends to follow at once. That is in vain if none
/// comes, and also if one was there already.
fn linger(device: &OwnedFd) {
    thread_local!(static MISSES: Cell<u32> = const { Cell::new(0) });
    thread_local!(static TURNS_TO_SKIP: Cell<u32> = const { Cell::new(0) });
    if let Some(fewer) = TURNS_TO_SKIP.get().checked_sub(1) {
        return TURNS_TO_SKIP.set(fewer);
    }
    let mut device = [PollFd::new(device.as_fd(), PollFlags::POLLIN)];
    let mut has_request = || poll(&mut device, PollTimeout::ZERO) != Ok(0);
    let end = Instant::now() + LINGERING;
    let mut moments = std::iter::repeat_with(Instant::now).take_while(|now| *now < end);
    if !has_request() && moments.any(|_| has_request()) {
        MISSES.set(0);
    } else {
        TURNS_TO_SKIP.set((1 << MISSES.get().saturating_sub(PATIENCE)) - 1);
        MISSES.set(MOST_MISSES.min(MISSES.get() + 1));
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, mpsc};

    use super::*;

    /// Each of the last requests ends only once all of them are under way, so a fault is a hang.
    #[test]
    fn threads_that_stand_by_take_over_from_those_that_are_held_up() {
        let workers = Workers::with(1, 0, None);
        let (all_under_way, answered) = (Barrier::new(workers.threads), AtomicUsize::new(0));
        let (sender, requests) = mpsc::channel();
        for is_slow in [vec![false; 1000], vec![true; workers.threads]].concat() {
            sender.send(is_slow).unwrap();
        }
        let requests = Mutex::new(requests);
        let next = || requests.lock().try_recv().ok();
        std::thread::scope(|scope| {
            for _ in 0..workers.threads {
                scope.spawn(|| {
                    while let Some(is_slow) = next() {
                        let _turn = workers.turn(Thread(7));
                        is_slow.then(|| all_under_way.wait());
                        answered.fetch_add(1, Relaxed);
                    }
                });
            }
        });
        assert_eq!(answered.into_inner(), 1000 + workers.threads);
        assert_eq!(workers.waiting.into_inner(), workers.threads);
    }
}
