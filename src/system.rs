//! What this process asks of the operating system, for layers that must not depend on each other.

use std::io;
use std::os::fd::AsFd;
use std::path::PathBuf;

/// The terminal that a standard stream of this process is on, if any.
pub fn terminal() -> Option<PathBuf> {
    let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
    [stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]
        .into_iter()
        .find_map(|stream| nix::unistd::ttyname(stream).ok())
}

/// Prepares a program that the supervisor runs outside the sandbox. It gets the signals that the
/// supervisor blocks, stays out of the terminal's job, and gets SIGINT if the thread that started it ends.
#[cfg(target_os = "linux")]
pub fn run_in_background(command: &mut std::process::Command) {
    use std::os::unix::process::CommandExt;

    use nix::sys::prctl::set_pdeathsig;
    use nix::sys::signal::{SigSet, Signal};

    let prepare = || {
        SigSet::empty().thread_set_mask()?;
        Ok(set_pdeathsig(Signal::SIGINT)?)
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.process_group(0).pre_exec(prepare) };
}
