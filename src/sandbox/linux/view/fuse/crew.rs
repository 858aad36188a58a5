//! Keeping most of the view's threads out of the way until they are needed.
//!
//! The kernel wakes a waiting thread for every request, and the switch costs more than most answers.
//! A thread that goes from one request straight to the next is much faster. So the threads form
//! teams, and all but one of a team stand by for as long as that one keeps answering.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// A request that takes longer than this, such as an `fsync`, holds up the others no further.
const STANDING_BY: Duration = Duration::from_millis(2);

pub struct Crew(Vec<Team>);

#[derive(Default)]
struct Team {
    leader: AtomicUsize,
    answered: AtomicUsize,
}

/// Drop it after the answer has been sent, with no lock held.
pub struct Turn<'a>(&'a Crew);

impl Crew {
    /// The other half of the cores is for the programs that ask.
    pub fn for_cores(cores: usize) -> Self {
        Self((0..(cores / 2).max(1)).map(|_| Team::default()).collect())
    }

    pub fn turn(&self) -> Turn<'_> {
        Turn(self)
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        static THREADS: AtomicUsize = AtomicUsize::new(0);
        thread_local!(static NUMBER: usize = THREADS.fetch_add(1, Relaxed));
        let (teams, me) = (&self.0.0, NUMBER.with(|it| *it));
        let team = &teams[me % teams.len()];
        if team.leader.load(Relaxed) == me {
            team.answered.fetch_add(1, Relaxed);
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
