//! What a session's records mean: its steps, its net changes and its findings.
//!
//! `audit show`, SQL and the SIEM all get these from here, so they agree. Everything is worked out
//! from the records alone, with no I/O, and so comes out the same on any machine and at any time.
#![forbid(unsafe_code)]

pub mod changes;
pub mod findings;
pub mod history;
#[cfg(test)]
mod made_up;
pub mod notable;
pub mod places;
pub mod recorded_policy;
pub mod routine;
pub mod secret_names;
pub mod secrets;
mod session;
pub mod steps;
pub mod words;

pub use session::{Analysis, Origin};
