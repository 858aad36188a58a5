//! The ptrace loop that follows every thread of the command, for as long as it lives.
//!
//! The seccomp filter hands calls to a tracer, and not to a notification listener, because a signal
//! interrupts the wait for a listener. `execve` would then fail with EINTR, which no program expects.
//! Nothing but SIGKILL ends a ptrace stop. The broker does need a listener, and there the tracer
//! restarts each call that a signal has interrupted.
//!
//! Every fork, exit and signal in the sandbox passes through this loop, so it never waits for the
//! supervisor, and decides nothing itself.

use std::collections::{HashMap, HashSet, VecDeque};
use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::ptrace::{self, Options, Request as Resume};
use nix::sys::signal::{Signal, kill};

use super::registers;
use crate::policy::Backend;
use crate::sandbox::linux::broker;
use crate::sandbox::linux::channel::Channel;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::sys;
use crate::sandbox::linux::tracing::{Event, Request, Response, Stop, Syscall, Verdict};

/// With EXITKILL, the kernel kills every traced thread if the tracer dies.
const OPTIONS: Options = Options::PTRACE_O_TRACESECCOMP
    .union(Options::PTRACE_O_TRACEEXEC)
    .union(Options::PTRACE_O_TRACEFORK)
    .union(Options::PTRACE_O_TRACEVFORK)
    .union(Options::PTRACE_O_TRACECLONE)
    .union(Options::PTRACE_O_TRACESYSGOOD)
    .union(Options::PTRACE_O_EXITKILL);

/// The signal number that marks a stop at the entry to a system call, or at the exit from it.
const SYSCALL_STOP: c_int = libc::SIGTRAP | 0x80;

pub struct Tracer {
    events: Channel,
    requests: Channel,
    supervisor_is_gone: bool,
    /// Events for which the channel had no room.
    backlog: VecDeque<Event>,
    last_serial: u64,
    /// The threads that the supervisor has heard of, each with the stop that it is held in, if any.
    reported: HashMap<Thread, Option<u64>>,
    repeats: HashMap<Thread, Repeat>,
    /// The arguments that redirected calls had.
    redirected: HashMap<Thread, [u64; 6]>,
    /// Every thread that has stopped at least once, as each does when it starts.
    alive: HashSet<Thread>,
    backend: Backend,
}

/// How far a thread has got in repeating a failed call, so that its arguments can be seen.
#[derive(Clone, Copy)]
enum Repeat {
    /// It will stop when the first attempt returns.
    Interrupted,
    Rewound,
    Entered(Syscall),
}

impl Tracer {
    pub fn new(events: Channel, requests: Channel, backend: Backend) -> Self {
        Self {
            events,
            requests,
            supervisor_is_gone: false,
            backlog: VecDeque::new(),
            last_serial: 0,
            reported: HashMap::new(),
            repeats: HashMap::new(),
            redirected: HashMap::new(),
            alive: HashSet::new(),
            backend,
        }
    }

    /// Serves the supervisor until `signals` can be read.
    pub fn serve_until(&mut self, signals: BorrowedFd) -> io::Result<()> {
        loop {
            while let Some(event) = self.backlog.front()
                && self.events.try_send(event).is_ok()
            {
                self.backlog.pop_front();
            }
            let mut on_events = PollFlags::POLLIN;
            on_events.set(PollFlags::POLLOUT, !self.backlog.is_empty());
            let mut fds = [
                PollFd::new(signals, PollFlags::POLLIN),
                PollFd::new(self.events.as_fd(), on_events),
                PollFd::new(self.requests.as_fd(), PollFlags::POLLIN),
            ];
            let watched = if self.supervisor_is_gone { 1 } else { 3 };
            match poll(&mut fds[..watched], PollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                ready => ready?,
            };
            let [signal, verdict, request] = fds.map(|fd| {
                fd.revents()
                    .is_none_or(|it| !(it - PollFlags::POLLOUT).is_empty())
            });
            let served = (!verdict || self.take_verdict()) && (!request || self.answer_request());
            self.supervisor_is_gone |= !served;
            if signal {
                return Ok(());
            }
        }
    }

    /// Kills what is left, which without a PID namespace nothing else does, and delivers the last events.
    pub fn finish(mut self) {
        for thread in &self.alive {
            let _ = kill(thread.pid(), Signal::SIGKILL);
        }
        while let Ok((pid, status)) = sys::wait_any(libc::__WALL) {
            match libc::WIFSTOPPED(status) {
                true => drop(kill(pid, Signal::SIGKILL)),
                false => self.ended(Thread(pid.as_raw() as u32), status),
            }
        }
        for event in &self.backlog {
            let _ = self.events.send(event, &[]);
        }
    }

    /// Deals with a status that `waitpid` gave for a traced thread.
    pub fn changed(&mut self, thread: Thread, status: c_int) {
        if !libc::WIFSTOPPED(status) {
            return self.ended(thread, status);
        }
        self.alive.insert(thread);
        // A ptrace request fails only if the thread was killed meanwhile, and then its end comes next.
        let _ = match (status >> 16, libc::WSTOPSIG(status)) {
            (libc::PTRACE_EVENT_SECCOMP, _) => self.hold_at_call(thread),
            (libc::PTRACE_EVENT_EXEC, _) => self.hold_after_exec(thread),
            (libc::PTRACE_EVENT_STOP, libc::SIGTRAP) => self.interrupted(thread),
            // Job control has stopped the process. It stays stopped until it gets SIGCONT.
            (libc::PTRACE_EVENT_STOP, _) => {
                sys::resume_tracee(Resume::PTRACE_LISTEN, thread.pid(), 0)
            }
            (0, SYSCALL_STOP) if let Some(args) = self.redirected.remove(&thread) => {
                registers::restore_arguments(thread.pid(), args)
                    .and_then(|()| self.resume(thread, 0))
            }
            (0, SYSCALL_STOP) => self.follow_repeat(thread),
            (0, signal) => {
                let is_broker = self.backend == Backend::Broker;
                let is_served = |call, args: &_| is_broker && broker::filter::is_served(call, args);
                let _ = registers::hide_interruption(thread.pid(), is_served);
                self.resume(thread, signal)
            }
            // It has started a thread or a process, which the kernel has attached already.
            _ => self.resume(thread, 0),
        };
    }

    fn ended(&mut self, thread: Thread, status: c_int) {
        self.forget(thread);
        if self.reported.remove(&thread).is_some() {
            let status = match libc::WIFSIGNALED(status) {
                true => 128 + libc::WTERMSIG(status),
                false => libc::WEXITSTATUS(status),
            };
            self.backlog.push_back(Event::Ended(thread, status));
        }
    }

    fn forget(&mut self, thread: Thread) {
        self.repeats.remove(&thread);
        self.redirected.remove(&thread);
        self.alive.remove(&thread);
    }

    fn hold_at_call(&mut self, thread: Thread) -> nix::Result<()> {
        let call = sys::syscall_at_stop(thread.pid())?.ok_or(Errno::ESRCH)?;
        let stop = self.hold(thread);
        self.backlog.push_back(Event::Call(stop, call));
        Ok(())
    }

    fn hold_after_exec(&mut self, process: Thread) -> nix::Result<()> {
        let caller = Thread(ptrace::getevent(process.pid())? as u32);
        self.reported.remove(&caller);
        self.forget(caller);
        self.forget(process);
        self.alive.insert(process);
        let stop = self.hold(process);
        self.backlog.push_back(Event::Loaded { stop, caller });
        Ok(())
    }

    fn hold(&mut self, thread: Thread) -> Stop {
        self.last_serial += 1;
        let serial = self.last_serial;
        self.reported.insert(thread, Some(serial));
        Stop { thread, serial }
    }

    /// False if the supervisor has hung up.
    fn take_verdict(&mut self) -> bool {
        let Ok(Some(received)) = self.events.receive() else {
            return false;
        };
        let (Stop { thread, serial }, verdict) = received.message;
        let held = self.reported.get_mut(&thread);
        if held.and_then(|it| it.take_if(|it| *it == serial)).is_some() {
            let goes_on = match verdict {
                Verdict::Continue => true,
                Verdict::Redirect(args) => registers::replace_arguments(thread.pid(), args)
                    .map(|earlier| self.redirected.insert(thread, earlier))
                    .is_ok(),
                Verdict::Fail(errno) => registers::skip_call(thread.pid(), errno).is_ok(),
                Verdict::Kill => false,
            };
            let _ = match goes_on {
                true => self.resume(thread, 0),
                false => kill(thread.pid(), Signal::SIGKILL),
            };
        }
        true
    }

    /// False if the supervisor has hung up.
    fn answer_request(&mut self) -> bool {
        let Ok(Some(received)) = self.requests.receive() else {
            return false;
        };
        let outcome = match received.message {
            Request::Attach(process) => ptrace::seize(process.pid(), OPTIONS).map(|()| None),
            Request::CurrentCall(thread) => self.current_call(thread),
        };
        let response: Response = outcome.map_err(|errno| errno as i32);
        self.requests.send(&response, &[]).is_ok()
    }

    /// Registers can be read only at a stop, and a thread that waits for the view cannot stop.
    fn current_call(&mut self, thread: Thread) -> nix::Result<Option<Syscall>> {
        if let Some(Repeat::Entered(call)) = self.repeats.get(&thread) {
            return Ok(Some(*call));
        }
        ptrace::interrupt(thread.pid())?;
        self.repeats.insert(thread, Repeat::Interrupted);
        Ok(None)
    }

    /// The stop that `ptrace::interrupt` causes. A new thread and a continued one stop like this too.
    fn interrupted(&mut self, thread: Thread) -> nix::Result<()> {
        if let Some(Repeat::Interrupted) = self.repeats.get(&thread) {
            match registers::repeat_if_refused(thread.pid())? {
                true => self.repeats.insert(thread, Repeat::Rewound),
                false => self.repeats.remove(&thread),
            };
        }
        self.resume(thread, 0)
    }

    fn follow_repeat(&mut self, thread: Thread) -> nix::Result<()> {
        match sys::syscall_at_stop(thread.pid())? {
            Some(call) => self.repeats.insert(thread, Repeat::Entered(call)),
            None => self.repeats.remove(&thread),
        };
        self.resume(thread, 0)
    }

    fn resume(&self, thread: Thread, signal: c_int) -> nix::Result<()> {
        let how = match self.repeats.contains_key(&thread) || self.redirected.contains_key(&thread)
        {
            true => Resume::PTRACE_SYSCALL,
            false => Resume::PTRACE_CONT,
        };
        sys::resume_tracee(how, thread.pid(), signal)
    }
}
