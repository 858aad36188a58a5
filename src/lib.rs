//! aixgate runs a command behind a policy and records every decision in a signed ledger.
//!
//! Load a [`Policy`], run a [`Command`] under it, and read the [`Ledger`]:
//!
//! ```no_run
//! let policy = aixgate::Policy::for_project("shop").profile("generic").load()?;
//! let finished = policy.command("make").args(["test"]).run()?;
//! for event in aixgate::Ledger::own()?.events(finished.session)? {
//!     println!("{:?}", event?);
//! }
//! # Ok::<(), aixgate::Error>(())
//! ```
//!
//! Each session is supervised by a child process, the installed `aixgate` binary. So any thread may
//! start one, and the calling program keeps its signals, its limits and its `main` to itself.
//! Profiles, trust and the ledger are those of the command line, in the user's config folder.
#![cfg_attr(
    not(target_os = "linux"),
    allow(
        dead_code,
        unused_imports,
        reason = "only Linux asks the gate before an access"
    )
)]

mod api;
#[doc(hidden)]
pub mod cli;
mod config;
mod doctor;
#[cfg(target_os = "linux")]
mod files;
#[cfg(any(fuzzing, test))]
#[doc(hidden)]
pub mod fuzzing;
mod gate;
mod guard;
mod held;
mod kept;
mod network;
mod nofollow;
mod policy;
mod prompt;
mod redact;
mod report;
mod repository;
mod resolve;
mod sandbox;
mod session;
mod shim;
mod store;
mod system;
mod text;
mod undo;
mod yaml;

use aixgate_analysis::history;
pub use aixgate_ledger::{Decision, Op, PublicKey, SessionId, Verdict};
pub use api::{Command, Error, Event, Finished, Ledger, Policy, PolicyOptions, Ruling, Running};
