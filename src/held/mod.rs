//! Held changes: what a run does to files that run later stays in private copies until it is approved.
//!
//! [`Copies`] are one run's. [`settle`] ends them: it puts what is approved on the [`Host`], and
//! adds the rest to the [`Project`]'s backlog, from which a review takes each [`Proposal`].
//! Locks are taken in this order: a run's log, the backlog, the approvals.
#![forbid(unsafe_code)]

mod approvals;
mod backlog;
mod copies;
mod history;
mod holdings;
mod host;
mod log;
mod merge;
mod origin;
mod pointers;
mod project;
mod review;
mod settle;
mod snapshot;
#[cfg(test)]
mod tests;
pub mod words;

pub use backlog::Change;
pub use copies::{Copies, Slot};
pub use holdings::Status;
pub use host::{Host, Reason};
pub use origin::Origin;
pub use project::Project;
pub use review::{Proposal, groups};
pub use settle::settle;
pub use snapshot::{Shape, Snapshot};
