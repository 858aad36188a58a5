//! The supervisor's connection to the tracer, and the messages that pass over it.
//!
//! The tracer (`inside::tracer`) holds a thread at each trapped system call and after each exec. It
//! reports the stop here, and carries out the verdict that comes back.

use std::io;
use std::os::fd::OwnedFd;

use nix::errno::Errno;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::channel::Channel;
use super::process::Thread;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Syscall {
    /// The calling convention, as an `AUDIT_ARCH_*` value.
    pub arch: u32,
    pub number: i64,
    pub args: [u64; 6],
    /// The stack pointer.
    pub stack: u64,
}

/// One stop of one thread. A held thread can be killed and its id given to another, so the serial
/// number keeps a late verdict from applying to a later stop.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Stop {
    pub thread: Thread,
    pub serial: u64,
}

#[derive(Serialize, Deserialize)]
pub enum Event {
    /// The thread is about to make a call that the seccomp filter traps.
    Call(Stop, Syscall),
    /// The process has loaded a program, and has not run its first instruction. The thread that
    /// called exec has taken over the id of the process, and was `caller` before.
    Loaded { stop: Stop, caller: Thread },
    /// A thread of which there was an earlier event has ended, with this status as a shell shows it.
    Ended(Thread, i32),
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Verdict {
    Continue,
    /// The call is made with these arguments. The thread has its own back afterwards.
    Redirect([u64; 6]),
    /// The call is skipped, and returns this errno.
    Fail(i32),
    Kill,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Attach(Thread),
    CurrentCall(Thread),
}

/// The answer to a [`Request`]. The error is an errno.
pub type Response = Result<Option<Syscall>, i32>;

pub struct Tracing {
    events: Channel,
    requests: Mutex<Channel>,
}

impl Tracing {
    /// Also gives the tracer's ends of the channels for events and for requests.
    pub fn new() -> io::Result<(Self, OwnedFd, OwnedFd)> {
        let ((events, far_events), (requests, far_requests)) = (Channel::pair()?, Channel::pair()?);
        let requests = Mutex::new(requests);
        Ok((Self { events, requests }, far_events, far_requests))
    }

    /// Starts to trace a process, and with it every thread and process that it will start.
    pub fn attach(&self, process: Thread) -> io::Result<()> {
        self.request(&Request::Attach(process)).map(drop)
    }

    /// The call that a thread is in, for one that waits for a refusal from the view and that /proc
    /// will not show. The first time this gives `None`, and the tracer has the thread repeat the call
    /// once it has failed. During the repetition it gives the call.
    pub fn current_call(&self, thread: Thread) -> Option<Syscall> {
        self.request(&Request::CurrentCall(thread)).ok()?
    }

    /// `None` once the tracer has ended. Several threads can wait here, and each event goes to one.
    pub fn next_event(&self) -> Option<Event> {
        Some(self.events.receive().ok()??.message)
    }

    pub fn resume(&self, stop: Stop, verdict: Verdict) {
        // This fails only if the tracer has ended, and then the kernel has killed the thread.
        let _ = self.events.send(&(stop, verdict), &[]);
    }

    fn request(&self, request: &Request) -> io::Result<Option<Syscall>> {
        let channel = self.requests.lock();
        channel.send(request, &[])?;
        let response: Response = channel.receive()?.ok_or(Errno::EPIPE)?.message;
        response.map_err(io::Error::from_raw_os_error)
    }
}
