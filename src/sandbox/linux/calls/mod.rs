//! The supervisor's decisions on the system calls that the seccomp filter traps.

mod backend;
mod exec;
mod socket_owner;
mod sockets;
pub mod unix_sockets;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::thread::JoinHandle;

use nix::errno::Errno;
use parking_lot::Mutex;

pub use backend::Serving;

use self::exec::BeforeExec;
use super::broker::Redirect;
use super::inside::seccomp::{Handling, classify};
use super::process::{Callers, Running, Thread};
use super::tracing::{Event, Syscall, Tracing, Verdict};
use crate::gate::Gate;

/// A decision can take a while, as when it hashes a program, and others must not wait for it.
const THREADS: usize = 4;

struct Calls {
    backend: Serving,
    gate: Arc<Gate>,
    callers: Arc<Callers>,
    running: Running,
    before_exec: Mutex<HashMap<Thread, BeforeExec>>,
}

/// The threads that answer the tracer.
pub struct Workers(Vec<JoinHandle<()>>);

impl Workers {
    pub fn start(
        tracing: &Arc<Tracing>,
        backend: Serving,
        gate: Arc<Gate>,
        callers: Arc<Callers>,
    ) -> io::Result<Self> {
        let calls = Arc::new(Calls {
            backend,
            gate,
            callers,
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
        let outcome = match (classify(call), &self.backend) {
            (Some(Handling::Exec), _) => self.screen_exec(thread, call),
            (Some(Handling::Connect), Serving::View(_, origins)) => {
                self.connect(thread, call, origins).map(|()| None)
            }
            (Some(Handling::Watch), Serving::View(view, _)) => {
                view.start_replaying();
                Ok(None)
            }
            (Some(Handling::Refuse(name)), _) => refuse(name, Errno::EPERM),
            (Some(Handling::Absent(name)), _) => refuse(name, Errno::ENOSYS),
            // A program whose every call is refused could not even exit.
            (Some(Handling::Foreign), _) => {
                let _ = refuse("foreign-abi", Errno::EPERM);
                return Verdict::Kill;
            }
            (_, Serving::Broker(broker)) => broker.decide_traced(thread, call),
            // A filter of the program's own asked for a tracer. It gets the answer for having none.
            (None, Serving::View(..)) => Err(Errno::ENOSYS.into()),
        };
        match outcome {
            Ok(None) => Verdict::Continue,
            Ok(Some(Redirect { args, .. })) => Verdict::Redirect(args),
            Err(error) => Verdict::Fail(error.raw_os_error().unwrap_or(libc::EIO)),
        }
    }
}
