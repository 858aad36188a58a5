//! What other programs may use. The crate's front page says how the parts fit.
#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod command;
mod ledger;
mod policy;
pub(crate) mod supervisor;

pub use command::{Command, Finished, Running};
pub use ledger::{Event, Ledger};
pub use policy::{Policy, PolicyOptions, Ruling};

/// What went wrong, in words for the user: the cause, and the remedy if one is known.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A policy is missing or invalid.
    #[error("{0}")]
    Policy(String),
    /// The command was not found.
    #[error("{0}")]
    NotFound(String),
    /// aixgate failed or refused to run the command, where `aixgate run` exits with 125.
    #[error("{0}")]
    Sandbox(String),
    /// The ledger cannot be read.
    #[error("{0}")]
    Ledger(String),
    /// The ledger does not hold what was signed.
    #[error("{0}")]
    Tampered(String),
}
