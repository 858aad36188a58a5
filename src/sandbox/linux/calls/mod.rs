//! The supervisor's decisions on the system calls that the seccomp filter traps.

mod exec;
mod listener;
mod socket_owner;
mod sockets;
pub mod unix_sockets;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use nix::errno::Errno;
use parking_lot::Mutex;

use super::inside::seccomp::{Handling, classify};
use super::origins::Origins;
use super::process::{Callers, Running, Thread};
use super::tracing::{Event, Syscall, Tracing, Verdict};
use super::view::View;
use crate::gate::{Caller, Gate};

/// A decision can take a while, as when it hashes a program, and others must not wait for it.
const THREADS: usize = 4;

struct Calls {
    view: Arc<View>,
    gate: Arc<Gate>,
    callers: Arc<Callers>,
    origins: Origins,
    running: Running,
    /// Who each thread that has asked for an exec was, and its parent. /proc forgets the old program.
    before_exec: Mutex<HashMap<Thread, (Arc<Caller>, u32)>>,
}

/// The threads that answer the tracer.
pub struct Workers(Vec<JoinHandle<()>>);

impl Workers {
    pub fn start(
        tracing: &Arc<Tracing>,
        view: Arc<View>,
        gate: Arc<Gate>,
        callers: Arc<Callers>,
        origins: Origins,
    ) -> io::Result<Self> {
        let calls = Arc::new(Calls {
            view,
            gate,
            callers,
            origins,
            running: Running::default(),
            before_exec: Mutex::default(),
        });
        let start = |_| {
            let (calls, tracing) = (calls.clone(), tracing.clone());
            let thread = std::thread::Builder::new().name("calls".into());
            thread.spawn(move || calls.serve(&tracing))
        };
        (0..THREADS).map(start).collect::<Result<_, _>>().map(Self)
    }

    /// Call this when the tracer has ended. It returns once the end of every process is recorded.
    pub fn finish(self) {
        for thread in self.0 {
            let _ = thread.join();
        }
    }
}

impl Calls {
    fn serve(&self, tracing: &Tracing) {
        while let Some(event) = tracing.next_event() {
            match event {
                Event::Call(stop, call) => tracing.resume(stop, self.decide(stop.thread, &call)),
                Event::Loaded { stop, caller } => match self.confirm_exec(stop.thread, caller) {
                    Ok(()) => tracing.resume(stop, Verdict::Continue),
                    Err(_) => tracing.resume(stop, Verdict::Kill),
                },
                Event::Ended(thread, status) => {
                    self.before_exec.lock().remove(&thread);
                    if self.running.remove(thread) {
                        self.gate.process_ended(thread.0, Some(status));
                    }
                }
            }
        }
    }

    fn decide(&self, thread: Thread, call: &Syscall) -> Verdict {
        let refuse = |name, errno: Errno| {
            let (by, is_probe) = (self.callers.of(thread), errno == Errno::ENOSYS);
            (self.gate.refuse_syscall(&by, name, is_probe)).and(Err(errno.into()))
        };
        let outcome = match classify(call) {
            Some(Handling::Exec) => self.screen_exec(thread, call),
            Some(Handling::Connect) => self.connect(thread, call),
            Some(Handling::Watch) => {
                self.view.start_replaying();
                Ok(())
            }
            Some(Handling::Refuse(name)) => refuse(name, Errno::EPERM),
            Some(Handling::Absent(name)) => refuse(name, Errno::ENOSYS),
            // A program whose every call is refused could not even exit.
            Some(Handling::Foreign) => {
                let _ = refuse("foreign-abi", Errno::EPERM);
                return Verdict::Kill;
            }
            // A filter of the program's own asked for a tracer. It gets the answer for having none.
            None => Err(Errno::ENOSYS.into()),
        };
        match outcome {
            Ok(()) => Verdict::Continue,
            Err(error) => Verdict::Fail(error.raw_os_error().unwrap_or(libc::EIO)),
        }
    }
}
