//! One line on the terminal that shows how far long work has come.

use std::io::{IsTerminal, Write, stderr};
use std::time::{Duration, Instant};

use super::words::grouped;

pub const TICK: Duration = Duration::from_millis(100);
/// Work that ends sooner than this shows nothing.
const GRACE: Duration = Duration::from_millis(500);

pub struct Meter {
    /// `None` if there is no terminal to draw on.
    due: Option<Instant>,
    drawn: bool,
}

impl Meter {
    pub fn start() -> Self {
        Self {
            due: stderr().is_terminal().then(|| Instant::now() + GRACE),
            drawn: false,
        }
    }

    pub fn show(&mut self, read: u64, of: u64) {
        if self.due.is_none_or(|due| Instant::now() < due) {
            return;
        }
        let line = match read < of {
            true => format!("read {} of {} records", grouped(read), grouped(of)),
            false => format!("read {} records, working", grouped(read)),
        };
        let _ = write!(stderr(), "\r{line}\x1b[K");
        self.due = Some(Instant::now() + TICK);
        self.drawn = true;
    }

    /// Makes way for other output.
    pub fn clear(&mut self) {
        if std::mem::take(&mut self.drawn) {
            let _ = write!(stderr(), "\r\x1b[K");
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.clear();
    }
}
