//! Holding a process between the loading of a program and its first instruction.

use std::io;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::sys::ptrace::{self, Options};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::listener::Call;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::sys;

/// How long another thread of the supervisor may take to let go of a process's previous exec.
const HANDOVER: Duration = Duration::from_secs(5);

/// Whether a trapped call sleeps through an interrupt. The filter asks for that wherever it exists.
static WAITS_KILLABLY: LazyLock<bool> =
    LazyLock::new(|| sys::seccomp_knows_flag(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV));

/// A process that has loaded a program. Unless it is released, it is killed.
pub struct Loaded(pub Thread);

impl Loaded {
    pub fn release(self) {
        if sys::detach(self.0.pid(), 0).is_ok() {
            std::mem::forget(self);
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        let _ = kill(self.0.pid(), Signal::SIGKILL);
        // Its parent hears of its end only after its tracer has.
        while wait_for_tracee().is_ok_and(|(_, status)| libc::WIFSTOPPED(status)) {}
    }
}

/// Tries on a waiting process what every exec will need.
pub fn probe(process: Pid) -> io::Result<()> {
    ptrace::seize(process, Options::empty())?;
    ptrace::interrupt(process)?;
    next_stop().map(drop)
}

/// Lets an exec go ahead. `None` if it failed in the kernel, or the process died.
pub fn follow_exec(call: &Call) -> io::Result<Option<Loaded>> {
    let thread = call.thread.pid();
    let deadline = Instant::now() + HANDOVER;
    loop {
        // If the supervisor dies now, the process must not go on unconfirmed.
        match ptrace::seize(
            thread,
            Options::PTRACE_O_TRACEEXEC | Options::PTRACE_O_EXITKILL,
        ) {
            Err(Errno::EPERM) if call.is_waiting() && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_micros(100));
            }
            seized => break seized?,
        }
    }
    // A failed exec would never stop by itself. Where the interrupt would restart the trapped call,
    // it has to come second.
    if *WAITS_KILLABLY {
        let _ = ptrace::interrupt(thread);
        call.proceed();
    } else {
        call.proceed();
        let _ = ptrace::interrupt(thread);
    }
    next_stop()
}

/// Waits for this thread's one tracee, and lets it go unless it has loaded a program.
fn next_stop() -> io::Result<Option<Loaded>> {
    loop {
        // Any pid: a thread that execs takes over the pid of its process.
        let (pid, status) = wait_for_tracee()?;
        if !libc::WIFSTOPPED(status) {
            return Ok(None);
        }
        let signal = match status >> 16 {
            libc::PTRACE_EVENT_EXEC => return Ok(Some(Loaded(Thread(pid.as_raw() as u32)))),
            0 => libc::WSTOPSIG(status),
            _ => 0,
        };
        // This fails if the tracee was killed meanwhile, and then its end is still to be collected.
        if sys::detach(pid, signal).is_ok() {
            return Ok(None);
        }
    }
}

fn wait_for_tracee() -> nix::Result<(Pid, i32)> {
    loop {
        match sys::wait_any(libc::__WALL | libc::__WNOTHREAD) {
            Err(Errno::EINTR) => {}
            outcome => return outcome,
        }
    }
}
