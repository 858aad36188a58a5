//! Process 1 of the sandbox. When it ends, every process that is left is killed.
//! Under the broker it has another number, and only adopts orphans as process 1 does.

use std::io;
use std::os::fd::AsFd;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::{Pid, pipe2};

use super::{command, finish, mounts};
use crate::policy::Backend;
use crate::sandbox::linux::channel::{Channel, Order, Report};
use crate::sandbox::linux::error::{SetupError, Step};
use crate::sandbox::linux::plan::Plan;
use crate::sandbox::linux::sys;

pub fn run(plan: &Plan, control: &Channel) -> Result<(), SetupError> {
    let failed = |cause| Step::Start.failed(cause);
    prctl::set_pdeathsig(Signal::SIGKILL).map_err(failed)?;
    if plan.backend == Backend::View {
        let notes = mounts::build_root(plan)?;
        (control.send(&Report::Done, &[notes.as_fd()]))
            .map_err(|cause| Step::Start.failed(cause))?;
    }
    prctl::set_child_subreaper(true).map_err(failed)?;

    let (start_signal, start_command) = pipe2(nix::fcntl::OFlag::O_CLOEXEC).map_err(failed)?;
    let Some(command) = sys::fork_with(0).map_err(failed)? else {
        drop(start_command);
        finish(control, command::run(plan, control, start_signal.into()));
    };
    // Keeps the channel to the supervisor out of reach through /proc/1.
    prctl::set_dumpable(false).map_err(failed)?;
    serve(command, control, start_command.into()).map_err(|cause| Step::Start.failed(cause))
}

/// Carries out orders and reaps orphans, until the command ends or the supervisor hangs up.
fn serve(command: Pid, control: &Channel, mut start_command: io::PipeWriter) -> io::Result<()> {
    let children = SignalFd::with_flags(&Signal::SIGCHLD.into(), SfdFlags::SFD_NONBLOCK)?;
    loop {
        let mut both =
            [control.as_fd(), children.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        match poll(&mut both, PollTimeout::NONE) {
            Err(Errno::EINTR) => continue,
            ready => ready?,
        };
        if both[0].any() != Some(false) {
            match control.receive()?.map(|received| received.message) {
                Some(Order::Run) => io::Write::write_all(&mut start_command, b"go")?,
                Some(Order::Signal {
                    number,
                    whole_group,
                }) => {
                    let signal = Signal::try_from(number)?;
                    if !whole_group || killpg(command, signal).is_err() {
                        let _ = kill(command, signal);
                    }
                }
                Some(Order::Begin) | None => return Ok(()),
            }
        }
        if children.read_signal()?.is_some() && reap(command, control)? {
            return Ok(());
        }
    }
}

/// Whether the command has ended.
fn reap(command: Pid, control: &Channel) -> io::Result<bool> {
    loop {
        let (pid, status) = sys::wait_any(libc::WNOHANG | libc::WUNTRACED | libc::__WALL)?;
        if pid.as_raw() == 0 {
            return Ok(false);
        } else if pid != command {
            continue;
        } else if libc::WIFSTOPPED(status) {
            control.send(&Report::Stopped(libc::WSTOPSIG(status)), &[])?;
        } else if libc::WIFSIGNALED(status) {
            return control
                .send(&Report::Killed(libc::WTERMSIG(status) as u8), &[])
                .map(|()| true);
        } else {
            return control
                .send(&Report::Exited(libc::WEXITSTATUS(status) as u8), &[])
                .map(|()| true);
        }
    }
}
