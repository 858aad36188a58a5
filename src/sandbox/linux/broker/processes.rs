//! Keeping the command from the processes outside, which no PID namespace hides here.
//!
//! A process group never has members on both sides, since no process inside may join one of the
//! outside's. So a signal to the caller's own group needs no check.

use std::ffi::c_int;
use std::fs::File;

use nix::errno::Errno;
use nix::unistd::{Pid, getpgid, tcsetpgrp};

use super::request::{Client, DONE, Outcome, Reply, Request};
use super::system::TTY;
use super::{Broker, require};
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::sys;

impl Broker {
    pub(super) fn processes_inside(&self) -> impl Iterator<Item = Thread> {
        Thread::all().filter(|it| self.callers.is_inside(*it))
    }

    fn has_group(&self, group: c_int) -> bool {
        let is_member = |it: &Thread| getpgid(Some(it.pid())).is_ok_and(|it| it.as_raw() == group);
        let mut members = [Thread(group as u32)]
            .into_iter()
            .chain(Thread::all())
            .filter(is_member);
        members.next().is_some_and(|it| self.callers.is_inside(it))
    }
}

impl Client<'_> {
    pub fn sees(&self, other: Thread) -> bool {
        other == self.thread || other.0 == self.by.pid || self.broker.callers.is_inside(other)
    }
}

impl Request<'_> {
    /// Lets a call go on if the process that it names is inside. 0 is the caller.
    pub fn if_inside(&self, call: &str, process: c_int) -> Outcome {
        match process {
            ..0 => Err(Errno::EINVAL.into()),
            _ if process == 0 || self.sees(Thread(process as u32)) => Ok(Reply::Continue),
            _ => self.no_such_process(call, process),
        }
    }

    pub fn if_group_inside(&self, call: &str, group: c_int) -> Outcome {
        match group == 0 || group > 0 && self.broker.has_group(group) {
            true => Ok(Reply::Continue),
            false => self.no_such_process(call, group.wrapping_neg()),
        }
    }

    pub fn kill(&self, target: c_int, signal: c_int) -> Outcome {
        match target {
            -1 => {
                let others = self
                    .broker
                    .processes_inside()
                    .filter(|it| it.0 != self.by.pid);
                let sent = others.map(|it| sys::send_signal(it.pid().as_raw(), signal));
                sent.reduce(Result::or).unwrap_or(Err(Errno::ESRCH))?;
                DONE
            }
            // Programs ask so whether the owner of a lock file lives, which is no attempt on it.
            1.. if signal == 0 && !self.sees(Thread(target as u32)) => Err(Errno::ESRCH.into()),
            _ => self.set_signal_owner(target),
        }
    }

    /// `target` is a process, or a group if it is negative.
    pub fn set_signal_owner(&self, target: c_int) -> Outcome {
        match target {
            ..0 => self.if_group_inside("kill", target.wrapping_neg()),
            0.. => self.if_inside("kill", target),
        }
    }

    /// The kernel lets a process move only itself and its children.
    pub fn join_group(&self, process: c_int, group: c_int) -> Outcome {
        let process = if process == 0 {
            self.by.pid as c_int
        } else {
            process
        };
        match group == process || group < 0 || self.broker.has_group(group) {
            true => Ok(Reply::Continue),
            false => Err(Errno::EPERM.into()),
        }
    }

    /// A terminal signals its foreground group, which this call names in memory. A terminal that
    /// was made inside can have no group of the outside's, and on the user's the supervisor acts.
    pub fn set_foreground(&self, fd: c_int, group: u64) -> Outcome {
        let Some(users) = users_terminal().filter(|it| self.thread.terminal() == Some(*it)) else {
            return Ok(Reply::Continue);
        };
        let is_that = [users, TTY].contains(&self.stat_of(fd)?.st_rdev);
        require(is_that, Errno::ENOTTY)?;
        let group = c_int::from_ne_bytes(self.read(group, 4)?.as_chunks().0[0]);
        self.if_group_inside("TIOCSPGRP", group)?;
        tcsetpgrp(File::open("/dev/tty")?, Pid::from_raw(group))?;
        DONE
    }

    /// On the user's terminal, `O_ASYNC` signals whichever group is in front. Which descriptor is
    /// meant cannot be relied on, so only Landlock's scopes make it safe.
    pub fn signal_on_input(&self) -> Outcome {
        if self.broker.has_scopes
            || self.broker.devices.terminal.is_none() && users_terminal().is_none()
        {
            return Ok(Reply::Continue);
        }
        self.broker
            .gate
            .refuse_syscall(&self.by, "O_ASYNC", false)?;
        Err(Errno::EPERM.into())
    }

    /// The answer that a PID namespace would give. It is recorded if the target is really there.
    fn no_such_process(&self, call: &str, target: c_int) -> Outcome {
        if sys::send_signal(target, 0) != Err(Errno::ESRCH) {
            self.broker.gate.refuse_syscall(&self.by, call, false)?;
        }
        Err(Errno::ESRCH.into())
    }
}

fn users_terminal() -> Option<u64> {
    Thread(std::process::id()).terminal()
}
