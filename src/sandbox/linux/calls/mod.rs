//! The supervisor's side of seccomp: the system calls that it is asked about.

mod exec;
mod holders;
mod listener;
mod sockets;
mod tracing;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};

pub use self::tracing::probe as probe_tracing;

use self::listener::{Call, Listener};
use super::channel::Errands;
use super::inside::seccomp::{Handling, classify};
use super::origins::Origins;
use super::process::{Callers, Ends};
use super::view::View;
use crate::gate::Gate;

/// Each is busy for as long as a program takes to load.
const THREADS: usize = 4;

struct Calls {
    listener: Listener,
    view: Arc<View>,
    gate: Arc<Gate>,
    callers: Arc<Callers>,
    ends: Arc<Ends>,
    errands: Errands,
    origins: Origins,
}

/// Answers calls until no process is left to make any.
pub fn serve(
    listener: OwnedFd,
    view: Arc<View>,
    gate: Arc<Gate>,
    callers: Arc<Callers>,
    ends: Arc<Ends>,
    errands: Errands,
    origins: Origins,
) -> io::Result<()> {
    let calls = Arc::new(Calls {
        listener: Listener::new(listener),
        view,
        gate,
        callers,
        ends,
        errands,
        origins,
    });
    for _ in 0..THREADS {
        let calls = calls.clone();
        std::thread::Builder::new()
            .name("calls".into())
            .spawn(move || {
                while let Some(call) = calls.listener.next() {
                    if let Err(error) = calls.answer(&call) {
                        call.fail(error);
                    }
                }
            })?;
    }
    Ok(())
}

impl Calls {
    /// An error is the call's answer.
    fn answer(&self, call: &Call) -> io::Result<()> {
        let refuse = |name, errno: Errno| {
            self.gate.refuse_syscall(
                &self.callers.of(call.thread),
                name,
                errno == Errno::ENOSYS,
            )?;
            Err(errno.into())
        };
        match classify(&call.data) {
            Handling::Exec => self.exec(call),
            Handling::Connect => self.connect(call),
            Handling::UnixSocket => self.make_unix_socket(call),
            Handling::Watch => {
                self.view.start_echoing();
                call.proceed();
                Ok(())
            }
            Handling::Refuse(name) => refuse(name, Errno::EPERM),
            Handling::Absent(name) => refuse(name, Errno::ENOSYS),
            Handling::Foreign => {
                let refusal = refuse("foreign-abi", Errno::EPERM);
                // Such a program could not even exit.
                if call.is_waiting() {
                    kill(call.thread.pid(), Signal::SIGKILL)?;
                }
                refusal
            }
        }
    }
}
