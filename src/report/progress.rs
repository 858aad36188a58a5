//! One line on the terminal that shows how far long work has come.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

pub const TICK: Duration = Duration::from_millis(100);
/// Work that ends sooner than this shows nothing.
const GRACE: Duration = Duration::from_millis(500);
const READING: &str = "read {human_pos} of {human_len} records {wide_bar}";
const WORKING: &str = "read {human_pos} records, working";

/// It draws only where standard error is a terminal, and clears its line when it is dropped.
pub struct Meter {
    due: Instant,
    bar: Option<ProgressBar>,
}

impl Meter {
    pub fn start() -> Self {
        Self {
            due: Instant::now() + GRACE,
            bar: None,
        }
    }

    pub fn show(&mut self, read: u64, of: u64) {
        if Instant::now() < self.due {
            return;
        }
        self.due = Instant::now() + TICK;
        let new = || ProgressBar::new(of).with_finish(ProgressFinish::AndClear);
        let bar = self.bar.get_or_insert_with(new);
        let template = if read < of { READING } else { WORKING };
        bar.set_style(ProgressStyle::with_template(template).expect("the template is a constant"));
        bar.update(|state| {
            state.set_len(of);
            state.set_pos(read);
        });
    }

    /// Makes way for other output.
    #[cfg(feature = "query")]
    pub fn clear(&mut self) {
        self.bar = None;
    }
}
