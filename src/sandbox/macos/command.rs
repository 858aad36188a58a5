//! The command's process, and the signals that are meant for it.
//!
//! It stays in the supervisor's process group, so a terminal's signals reach both. The profile
//! keeps the command's own signals from reaching the supervisor.

use std::fs::{self, File};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command};
use std::sync::Arc;
use std::time::Duration;

use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, kill, raise};
use nix::unistd::{Pid, getpgrp, tcgetpgrp};
use parking_lot::Mutex;

use crate::gate::Gate;
use crate::sandbox::Exit;

const FROM_THE_TERMINAL: [Signal; 3] = [SIGINT, SIGQUIT, SIGTSTP];
const FROM_ELSEWHERE: [Signal; 5] = [SIGHUP, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];
/// The command is polled under the lock, so that no signal goes to an id that was just freed.
const BETWEEN_LOOKS: Duration = Duration::from_millis(20);

/// Shared with each thread that may signal it. None can, once its id may be another's.
#[derive(Clone, Default)]
pub struct Process(Arc<Mutex<State>>);

#[derive(Default)]
enum State {
    #[default]
    Waiting,
    Running(Child),
    Over,
}

fn taken_over() -> SigSet {
    FROM_THE_TERMINAL
        .into_iter()
        .chain(FROM_ELSEWHERE)
        .collect()
}

/// Call it before any thread is started, so that all of them block these.
pub fn hold_signals() -> io::Result<()> {
    Ok(taken_over().thread_block()?)
}

impl Process {
    pub fn start(&self, mut command: Command, gate: Arc<Gate>) -> io::Result<u32> {
        keep_descriptors_back()?;
        // SAFETY: between fork and exec this makes one call, which is async-signal-safe.
        unsafe { command.pre_exec(|| Ok(SigSet::empty().thread_set_mask()?)) };
        let mut state = self.0.lock();
        if matches!(*state, State::Over) {
            return Err(io::Error::other("the session ended before it began"));
        }
        let process = self.clone();
        std::thread::Builder::new().spawn(move || process.pass_signals_on(&gate))?;
        let child = command.spawn()?;
        let pid = child.id();
        *state = State::Running(child);
        Ok(pid)
    }

    pub fn wait(&self) -> io::Result<Exit> {
        loop {
            let mut state = self.0.lock();
            let State::Running(child) = &mut *state else {
                return Err(io::Error::other("the command is not running"));
            };
            if let Some(status) = child.try_wait()? {
                *state = State::Over;
                return Ok(match status.signal() {
                    Some(signal) => Exit::Signal(signal as u8),
                    None => Exit::Code(status.code().unwrap_or_default() as u8),
                });
            }
            drop(state);
            std::thread::sleep(BETWEEN_LOOKS);
        }
    }

    /// Kills the command, or keeps it from starting.
    pub fn end(&self) {
        match &mut *self.0.lock() {
            State::Running(child) => drop(child.kill()),
            other => *other = State::Over,
        }
    }

    fn pass_signals_on(&self, gate: &Gate) {
        while let Ok(signal) = taken_over().wait() {
            let in_front = || File::open("/dev/tty").is_ok_and(|it| tcgetpgrp(it) == Ok(getpgrp()));
            if !(FROM_THE_TERMINAL.contains(&signal) && in_front()) {
                self.send(signal);
            }
            if signal == SIGTSTP {
                let _ = gate.at_rest(|| raise(SIGSTOP));
                self.send(SIGCONT);
            }
        }
    }

    fn send(&self, signal: Signal) {
        if let State::Running(child) = &*self.0.lock() {
            let _ = kill(Pid::from_raw(child.id() as i32), signal);
        }
    }
}

/// Whatever the user's shell left open would be a way past the profile.
fn keep_descriptors_back() -> io::Result<()> {
    for entry in fs::read_dir("/dev/fd")? {
        if let Some(fd @ 3..) = entry?.file_name().to_str().and_then(|it| it.parse().ok()) {
            // SAFETY: this sets a flag and touches no memory. If `fd` is closed by now, it fails.
            unsafe { libc::fcntl(fd, libc::F_SETFD, libc::FD_CLOEXEC) };
        }
    }
    Ok(())
}
