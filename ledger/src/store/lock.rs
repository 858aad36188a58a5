//! File locks, which the kernel drops when their process dies.

use std::fs::{File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::folder::private;
use crate::Result;
use crate::error::Context;

/// Locks are held for milliseconds, so a holder that takes this long has been stopped.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Lock(pub File);

impl Lock {
    pub fn take(path: &Path) -> Result<Self> {
        Self::on(private().open(path).cannot("open", path)?).cannot("lock", path)
    }

    pub fn on(file: File) -> io::Result<Self> {
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Self(file)),
                Err(TryLockError::Error(error)) => return Err(error),
                Err(TryLockError::WouldBlock) if start.elapsed() > PATIENCE => {
                    let advice = "another aixgate process holds it; resume or end that process";
                    return Err(io::Error::new(io::ErrorKind::TimedOut, advice));
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
            }
        }
    }

    pub fn is_held(path: &Path) -> bool {
        let held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        path.is_file() && File::open(path).is_ok_and(held)
    }
}

impl Drop for Lock {
    /// Closing is not enough: a child between fork and exec shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
