//! How long to wait before the next attempt, and when to stop.

use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::error::Failure;

/// How long a shipper goes on with a batch, or waits for another shipper, while nothing moves.
pub const PATIENCE: Duration = Duration::from_secs(20);
const ATTEMPTS: u32 = 6;
const FIRST_DELAY: Duration = Duration::from_millis(250);
const LONGEST_DELAY: Duration = Duration::from_secs(60);

/// Sleep that can be ended from outside. The default never is.
#[derive(Default)]
pub struct Pace {
    /// Its sender is dropped when it is time to finish.
    running: Option<Receiver<()>>,
    pub is_finishing: bool,
}

impl Pace {
    pub fn until_dropped(running: Receiver<()>) -> Self {
        Self {
            running: Some(running),
            is_finishing: false,
        }
    }

    /// Waits, and tells whether to try again. The call to finish allows one last attempt at once,
    /// unless it was the receiver that asked for the wait.
    pub fn wait(&mut self, delay: Delay) -> bool {
        match &self.running {
            _ if self.is_finishing => return false,
            None => std::thread::sleep(delay.length),
            Some(running) => {
                self.is_finishing =
                    running.recv_timeout(delay.length) != Err(RecvTimeoutError::Timeout);
            }
        }
        !(self.is_finishing && delay.is_asked)
    }
}

#[derive(Clone, Copy)]
pub struct Delay {
    pub length: Duration,
    pub is_asked: bool,
}

/// A run of failures.
pub struct Backoff {
    failures: u32,
    since: Instant,
}

impl Backoff {
    pub fn new() -> Self {
        Self {
            failures: 0,
            since: Instant::now(),
        }
    }

    /// Doubles each time. Chance spreads it, so that a fleet does not come back all at once.
    fn next(&mut self, asked: Option<Duration>) -> Delay {
        let full = FIRST_DELAY.saturating_mul(2u32.saturating_pow(self.failures));
        self.failures = self.failures.saturating_add(1);
        let own = full.min(LONGEST_DELAY).mul_f64(0.5 + fastrand::f64() / 2.0);
        Delay {
            length: own.max(asked.unwrap_or_default()),
            is_asked: asked.is_some(),
        }
    }

    /// The delay after a batch was given up on. It starts where those within a batch end.
    pub fn between_passes(&mut self, asked: Option<Duration>) -> Delay {
        self.failures = self.failures.max(ATTEMPTS - 2);
        self.next(asked)
    }

    /// The delay before the same batch is sent again, if it is worth waiting for.
    pub fn retry(&mut self, failure: &Failure) -> Option<Delay> {
        let delay = self.next(failure.wait);
        let in_time = self.since.elapsed() + delay.length <= PATIENCE;
        (failure.is_passing && self.failures < ATTEMPTS && in_time).then_some(delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_minute_and_are_never_shorter_than_asked() {
        let mut backoff = Backoff::new();
        for step in 0..100 {
            let full = (0.25 * 2f64.powi(step)).min(60.0);
            let length = backoff.next(None).length.as_secs_f64();
            assert!((full / 2.0..=full).contains(&length), "{step}: {length}");
        }
        let asked = Duration::from_secs(90);
        assert_eq!(backoff.next(Some(asked)).length, asked);
    }
}
