//! Confining a command. Each operating system has its own way, behind one trait.

pub mod inquiry;
#[cfg(target_os = "linux")]
mod linux;
#[cfg(any(target_os = "macos", test))]
mod macos;
pub mod notes;
pub mod search_path;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use aixgate_ledger::Layer;
use anyhow::Result;

#[cfg(target_os = "linux")]
pub use linux::{LinuxSandbox as Native, end_if_interrupted, enter_if_inside};
#[cfg(target_os = "macos")]
pub use macos::{MacSandbox as Native, end_if_interrupted, enter_if_inside};

use crate::gate::{Gate, HostPath};
use crate::policy::{Backend, Direct, ExecNames};

/// A command, and what the kernel has to be told ahead of it. All else is asked of the gate.
pub struct Job {
    /// `None` leaves the choice to the machine.
    pub backend: Option<Backend>,
    pub program: PathBuf,
    pub argv: Vec<OsString>,
    pub env: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    /// The session's own folder, which the command sees as `/tmp`.
    pub scratch: HostPath,
    pub direct: Vec<Direct>,
    /// The paths that allow rules start from.
    pub grants: Vec<PathBuf>,
    pub sockets: Vec<PathBuf>,
    /// The host's devices that the policy grants.
    #[cfg_attr(
        not(target_os = "linux"),
        expect(dead_code, reason = "its rules cover them")
    )]
    pub devices: Vec<PathBuf>,
    pub exec_names: ExecNames,
    pub exec_is_allow_list: bool,
    /// `Some` if the policy has `network` or `credentials`. The backend starts it.
    pub proxy: Option<crate::network::Setup>,
}

/// What is really in force.
pub struct Coverage {
    pub layers: Vec<Layer>,
    /// What can happen without an event.
    pub unrecorded: Vec<String>,
    /// Where this machine gives less than the design asks for.
    pub warnings: Vec<String>,
}

pub enum Exit {
    Code(u8),
    Signal(u8),
    /// The command could not be started.
    NotRun(io::Error),
}

pub trait Sandbox: Sized {
    /// What it needs in order to serve files.
    type Files;
    /// What it can set going before the policy is known.
    type HeadStart;

    /// Call this from the main thread.
    fn head_start() -> Self::HeadStart;

    /// Sets up every layer, and holds the command back. Dropping the result takes it all down.
    ///
    /// Call this from the main thread before any other is started: it takes over signals.
    fn prepare(
        head_start: Self::HeadStart,
        job: Job,
        gate: Arc<Gate>,
        files: Self::Files,
    ) -> Result<(Self, Coverage)>;

    /// A way for any thread to end the command and all that it started.
    fn terminator(&self) -> Box<dyn Fn() + Send + Sync>;

    /// Starts the command, and returns when no process of the sandbox is left.
    fn run(self) -> Result<Exit>;
}
