//! Telling people what a session did.

pub mod progress;
pub mod recorded_policy;
pub mod rows;
pub mod story;
pub mod suggest;
pub mod summary;
pub mod tally;
pub mod why;
pub mod words;

use aixgate_analysis::{changes, findings, secrets};
pub use aixgate_analysis::{places, steps};

/// The width that output for people must fit: `COLUMNS`, or else that of the terminal it goes to.
pub fn screen_width() -> Option<usize> {
    let named = std::env::var("COLUMNS").ok().and_then(|it| it.parse().ok());
    let measured = || terminal_size::terminal_size_of(std::io::stdout()).map(|it| it.0.0.into());
    named.filter(|&width| width > 0).or_else(measured)
}
