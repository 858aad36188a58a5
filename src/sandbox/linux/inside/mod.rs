//! The code that runs within the sandbox's namespaces, before the command and beside it.
//! It reads in this order: `monitor`, `init`, `mounts`, `command`, `landlock`, `seccomp`, `tracer`.

mod command;
mod helper;
mod init;
pub mod landlock;
mod monitor;
mod mounts;
mod read_ahead;
mod registers;
pub mod seccomp;
mod tracer;

use super::channel::{Channel, Report};
use super::error::SetupError;

/// The `argv[0]` that the supervisor gives the monitor.
pub const NAME: &str = "aixgate-sandbox";

/// In a process that was started as a monitor, runs it and never returns.
pub fn enter_if_inside() {
    if std::env::args_os().next().is_some_and(|name| name == NAME) {
        monitor::main();
    }
}

/// Ends one of the sandbox's own processes, telling the supervisor if it failed.
fn finish(control: &Channel, outcome: Result<(), SetupError>) -> ! {
    let failed = outcome.is_err();
    if let Err(error) = outcome {
        let _ = control.send(&Report::Failed(error), &[]);
    }
    std::process::exit(failed.into())
}
