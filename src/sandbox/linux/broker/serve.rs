//! The threads that take calls from the listener and answer them.

use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use nix::errno::Errno;

use super::Broker;
use super::request::{Client, Outcome, Reply, Request};
use super::table::{Action, action_for};
use crate::gate::Ask;
use crate::sandbox::linux::listener::{Call, Listener};
use crate::sandbox::linux::spawn;
use crate::sandbox::linux::workers::Workers;

/// How often a call is started over because the host replaced a file while it was under way.
const MOST_ATTEMPTS: usize = 16;
/// How often a call that waits for another process looks whether a signal has come.
const PAUSE: Duration = Duration::from_millis(20);

impl Broker {
    /// Answers calls until no process is left to make any.
    pub fn serve(self: &Arc<Self>, listener: OwnedFd) -> io::Result<()> {
        let listener = Listener::new(listener);
        listener.wake_on_same_core();
        let workers = Arc::new(Workers::on_the_askers_cores());
        for _ in 0..workers.threads {
            let (broker, listener, workers) = (self.clone(), listener.clone(), workers.clone());
            spawn("broker", move || {
                while let Some(call) = listener.next() {
                    let _turn = workers.turn(call.thread);
                    broker.answer(call);
                }
            })?;
        }
        self.follow_writers()?;
        self.sweep_sockets()
    }

    fn answer(self: &Arc<Self>, call: Call) {
        let outcome = self.request(&call).attempt();
        let waits = match &outcome {
            Ok(reply) => matches!(reply, Reply::Later(_)),
            Err(error) => error.get_ref().is_some_and(|it| it.is::<Ask>()),
        };
        if !waits {
            return self.request(&call).finish(outcome);
        }
        let (broker, moved) = (self.clone(), call.clone());
        if let Err(error) = spawn("waiting", move || broker.request(&moved).finish(outcome)) {
            call.fail(error);
        }
    }

    fn request<'a>(self: &'a Arc<Self>, call: &'a Call) -> Request<'a> {
        let client = Client::new(self, call.thread);
        Request { client, call }
    }
}

impl Request<'_> {
    fn attempt(&self) -> Outcome {
        let data = &self.call.data;
        let Some(Action::Serve(serve)) = action_for(data.nr.into(), &data.args) else {
            return Err(Errno::ENOSYS.into());
        };
        self.broker.settle_drafts();
        let is_stale = |it: &io::Error| it.raw_os_error() == Some(libc::ESTALE);
        (0..MOST_ATTEMPTS)
            .map(|_| serve(self))
            .find(|outcome| !outcome.as_ref().is_err_and(is_stale))
            .unwrap_or(Err(Errno::ESTALE.into()))
    }

    fn finish(&self, mut outcome: Outcome) {
        loop {
            outcome = match outcome.map_err(io::Error::downcast::<Ask>) {
                Ok(Reply::Value(value)) => return self.call.give_value(value),
                Ok(Reply::Continue) => return self.call.go_on(),
                Ok(Reply::Sent) => return,
                Ok(Reply::Descriptor(file, close_on_exec)) => self.hand_in(file, close_on_exec),
                Ok(Reply::Later(rest)) => rest(self),
                Err(Ok(question)) => self.ask(question).and_then(|()| self.attempt()),
                Err(Err(error)) => return self.call.fail(error),
            }
        }
    }

    /// Calls `is_ready`, which may wait for as long as it is told, until it is. Fails with EINTR if
    /// the caller has a signal to take. The tracer then restarts the call if the handler wants that.
    pub(super) fn wait_until<T>(
        &self,
        mut is_ready: impl FnMut(Duration) -> io::Result<Option<T>>,
    ) -> io::Result<T> {
        let (mut pause, mut had_signal) = (PAUSE / 32, false);
        loop {
            if let Some(ready) = is_ready(pause)? {
                return Ok(ready);
            }
            // A signal for the whole process that is still there after a pause is for this thread.
            let has_signal = self.thread.has_signal();
            if has_signal && had_signal || !self.call.is_waiting() {
                return Err(Errno::EINTR.into());
            }
            (pause, had_signal) = (PAUSE.min(pause * 2), has_signal);
        }
    }
}

impl Client<'_> {
    pub(super) fn ask(&self, question: Ask) -> io::Result<()> {
        (self.broker.gate).ask(question, || self.thread.is_told_to_end())
    }
}
