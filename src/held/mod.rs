//! Held changes: what a run does to files that run later stays in private copies until it is approved.
#![forbid(unsafe_code)]

mod copies;
mod log;
mod merge;
mod pointers;
mod snapshot;

pub use copies::{Copies, Origin, Slot};
