//! Signals and job control.
//!
//! The command has a process group of its own, or `kill(0)` would reach the supervisor. So the
//! supervisor stands in for it towards the shell: it passes signals on, lends the command the
//! terminal, and stops when the command stops.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::Signal::{self, *};
use nix::sys::signal::{SigSet, killpg, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd, siginfo};
use nix::sys::stat::fstat;
use nix::unistd::{Pid, getpgrp, getpid, tcgetpgrp, tcsetpgrp};

use super::channel::{Channel, Order};
use super::sys;
use crate::gate::Gate;

/// Signals that terminals and shells send to a whole job.
const FOR_THE_JOB: [Signal; 8] = [
    SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT, SIGWINCH,
];
const FOR_THE_COMMAND: [Signal; 4] = [SIGTERM, SIGUSR1, SIGUSR2, SIGALRM];

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// For the last line of `run`. If Ctrl-C ended the command of a script, dies of it too.
pub fn end_if_interrupted() {
    if INTERRUPTED.load(Ordering::Relaxed) {
        let _ = SigSet::from(SIGINT).thread_unblock();
    }
}

/// The signals meant for the command, held for the supervisor to read.
pub struct Signals(SignalFd);

impl Signals {
    /// Blocks them, and leaves their dispositions as they are for the command to inherit.
    pub fn take_over() -> io::Result<Self> {
        let set = block()?;
        Ok(Self(SignalFd::with_flags(
            &set,
            SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK,
        )?))
    }

    /// Runs `spawn` with them blocked, for the new process to inherit. They still end this one afterwards.
    pub fn blocked_in<T>(spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let before = SigSet::thread_get_mask()?;
        let spawned = block().and_then(|_| spawn());
        before.thread_set_mask()?;
        spawned
    }

    /// The next signal, or `None` when `other` can be read.
    pub fn wait_beside(&self, other: BorrowedFd) -> io::Result<Option<siginfo>> {
        loop {
            if let Some(info) = self.0.read_signal()? {
                return Ok(Some(info));
            }
            let mut both = [other, self.0.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
            match poll(&mut both, PollTimeout::NONE) {
                Ok(_) if both[0].any() != Some(false) => return Ok(None),
                Ok(_) | Err(Errno::EINTR) => {}
                Err(errno) => return Err(errno.into()),
            }
        }
    }
}

/// Gives the signals that are to be passed on.
fn block() -> io::Result<SigSet> {
    // If this were ignored, the kernel would discard the monitor's end unseen.
    sys::restore_default(SIGCHLD)?;
    let set: SigSet = FOR_THE_JOB.into_iter().chain(FOR_THE_COMMAND).collect();
    // A file size limit is then an error from `write`, and not the end of the supervisor.
    (set | SIGXFSZ).thread_block()?;
    Ok(set)
}

pub struct JobControl<'a> {
    command: Pid,
    control: &'a Channel,
    gate: &'a Gate,
    terminal: Option<File>,
    /// The command gets the terminal without asking. In a pipeline, where a pager may want it too,
    /// each side gets it when the kernel stops that side for using it.
    lend_at_once: bool,
    lent: bool,
    asked_to_stop: bool,
    /// Of the last SIGINT that came to the supervisor, and not straight to the command.
    interrupt_was_typed: Option<bool>,
}

impl<'a> JobControl<'a> {
    pub fn start(command: Pid, control: &'a Channel, gate: &'a Gate) -> Self {
        let piped = fstat(io::stdout()).is_ok_and(|it| it.st_mode & libc::S_IFMT == libc::S_IFIFO);
        let mut job = Self {
            command,
            control,
            gate,
            terminal: File::open("/dev/tty").ok(),
            lend_at_once: io::stdin().is_terminal() && !piped,
            lent: false,
            asked_to_stop: false,
            interrupt_was_typed: None,
        };
        if job.lend_at_once {
            job.lend_terminal();
        }
        job
    }

    pub fn pass_on(&mut self, info: &siginfo) {
        let Ok(signal) = Signal::try_from(info.ssi_signo as i32) else {
            return;
        };
        if signal == SIGINT {
            self.interrupt_was_typed = Some(info.ssi_code == libc::SI_KERNEL);
        }
        match signal {
            SIGTTIN | SIGTTOU if self.lent => {
                self.reclaim_terminal();
                let _ = killpg(getpgrp(), SIGCONT);
            }
            SIGTSTP | SIGTTIN | SIGTTOU => {
                self.asked_to_stop = true;
                self.send(signal);
            }
            SIGCONT => self.resume(),
            _ => self.send(signal),
        }
    }

    pub fn command_stopped(&mut self, signal: i32) {
        let wants_terminal = signal == libc::SIGTTIN || signal == libc::SIGTTOU;
        if wants_terminal && self.lend_terminal() {
            return self.send(SIGCONT);
        }
        // With no terminal and no request from outside, nobody would wake the supervisor again.
        if self.terminal.is_none() && !self.asked_to_stop {
            return;
        }
        self.asked_to_stop = false;
        // Ctrl-Z reached only the command, but the shell waits for all of its job to stop.
        let whole_job = self.lent;
        self.reclaim_terminal();
        let stop = Signal::try_from(signal)
            .ok()
            .filter(|_| wants_terminal)
            .unwrap_or(SIGTSTP);
        if self.gate.at_rest(|| stop_until_woken(stop, whole_job)) {
            // SIGCONT is passed on in its turn, after a SIGTERM that came with it.
            return;
        } else if wants_terminal {
            // No shell is left to give it the terminal. The kernel ends such jobs the same way.
            self.send(SIGHUP);
        }
        self.resume();
    }

    /// A script stops at Ctrl-C only if it gets the signal itself and its command dies of it. Call
    /// this when the command has: it leaves SIGINT pending, for [`end_if_interrupted`].
    pub fn command_interrupted(&self) {
        if self.interrupt_was_typed.unwrap_or(self.lent) && getpgrp() != getpid() {
            let _ = killpg(getpgrp(), SIGINT);
            INTERRUPTED.store(true, Ordering::Relaxed);
        }
    }

    fn resume(&mut self) {
        if self.lend_at_once {
            self.lend_terminal();
        }
        self.send(SIGCONT);
    }

    fn send(&self, signal: Signal) {
        let order = Order::Signal {
            number: signal as i32,
            whole_group: FOR_THE_JOB.contains(&signal),
        };
        // If the sandbox is gone, its report of that is on the way.
        let _ = self.control.send(&order, &[]);
    }

    /// Whether the terminal was this job's to lend.
    fn lend_terminal(&mut self) -> bool {
        let ours = self
            .terminal
            .as_ref()
            .filter(|tty| tcgetpgrp(tty) == Ok(getpgrp()));
        let lent = ours.is_some_and(|tty| tcsetpgrp(tty, self.command).is_ok());
        self.lent |= lent;
        lent
    }

    fn reclaim_terminal(&mut self) {
        if let (true, Some(tty)) = (std::mem::take(&mut self.lent), &self.terminal) {
            let _ = tcsetpgrp(tty, getpgrp());
        }
    }
}

impl Drop for JobControl<'_> {
    fn drop(&mut self) {
        self.reclaim_terminal();
    }
}

/// False if the kernel discarded the signal, as it does in an orphaned process group.
fn stop_until_woken(stop: Signal, whole_job: bool) -> bool {
    let _ = if whole_job {
        killpg(getpgrp(), stop)
    } else {
        raise(stop)
    };
    let _ = SigSet::from(stop).thread_unblock();
    let _ = SigSet::from(stop).thread_block();
    let pending = SignalFd::with_flags(&SIGCONT.into(), SfdFlags::SFD_NONBLOCK);
    let is_ready = |fd: SignalFd| {
        poll(
            &mut [PollFd::new(fd.as_fd(), PollFlags::POLLIN)],
            PollTimeout::ZERO,
        )
    };
    pending.and_then(is_ready) == Ok(1)
}
