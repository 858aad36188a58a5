//! The handle that a running session records through.

use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};

use super::Mirror;
use super::committer::Committer;
use super::host::Host;
use super::queue::{Ending, Queue, Tense};
use crate::format::record;
use crate::{Change, Error, Event, Outcome, Result};

type OnFailure = Box<dyn Fn() + Send + Sync>;

#[derive(Default)]
pub struct WriterOptions {
    pub mirror: Option<Mirror>,
    /// Called once, from the writer's thread, when events can no longer be written.
    /// It must not wait for the writer.
    pub on_failure: Option<OnFailure>,
}

/// Records one session, from any number of threads. Records are durable within 100 ms.
/// Dropping it unsealed commits what was recorded and leaves the session abandoned.
pub struct SessionWriter {
    queue: Arc<Queue>,
    committer: Mutex<Option<JoinHandle<Result<()>>>>,
}

/// While this lives, the writer holds no lock that another process needs, and starts no commit.
#[must_use]
pub struct Paused<'a>(&'a Queue);

/// Releases all who wait for the committer, however it ends.
struct Finish(Arc<Queue>);

impl SessionWriter {
    pub(super) fn start(
        committer: Committer,
        host: Host,
        mut on_failure: Option<OnFailure>,
    ) -> Result<Self> {
        let Committer { file, reserve, .. } = &committer;
        let queue = Arc::new(Queue::new(
            file.chain(),
            file.path().into(),
            reserve.clone(),
        ));
        let finish = Finish(queue.clone());
        let run = move || {
            let queue = &finish.0;
            committer.run(host, queue, || {
                if let Some(notify) = on_failure.take() {
                    notify();
                }
            })
        };
        let thread = thread::Builder::new().name("ledger".into()).spawn(run);
        let thread = thread.map_err(|error| {
            Error::Stopped(format!("cannot start the ledger's thread: {error}"))
        })?;
        Ok(Self {
            queue,
            committer: Mutex::new(Some(thread)),
        })
    }

    /// Whether [`Self::record`] would accept an event. It is cheap enough to ask before each write.
    pub fn is_recording(&self) -> bool {
        self.queue.is_recording()
    }

    /// Waits if the disk is behind. An event that is accepted has room kept for it on the disk, and
    /// so have the changes that follow from it. Once one is refused for want of room, all are.
    pub fn record(&self, event: &Event) -> Result<()> {
        self.queue.push(Tense::Future, |out, micros| {
            record::put_event(out, micros, event)
        })
    }

    /// Counts an allowed event that is not recorded.
    pub fn skip_allowed(&self) {
        self.queue.skip();
    }

    /// This is accepted after events are refused, as a change is.
    pub fn record_exit(&self, pid: u32, status: Option<i32>) -> Result<()> {
        self.queue.push(Tense::Past, |out, micros| {
            record::put_exit(out, micros, pid, status)
        })
    }

    /// This is accepted after events are refused, for as long as anything can be committed.
    pub fn record_change(&self, change: &Change) -> Result<()> {
        self.queue.push(Tense::Past, |out, micros| {
            record::put_change(out, micros, change)
        })
    }

    /// Commits everything and holds still, so that the process can be stopped without blocking
    /// others. A failure to commit is reported as always: by `on_failure`, `record` and `seal`.
    pub fn pause(&self) -> Result<Paused<'_>> {
        self.queue.pause();
        Ok(Paused(&self.queue))
    }

    /// Commits everything, and closes the session in the host chain. If events were being refused,
    /// the session is sealed with that as its outcome, and it is the error here too.
    pub fn seal(&self, outcome: Outcome) -> Result<()> {
        let Some(cause) = self.queue.failure() else {
            return self.end(Ending::Seal(outcome));
        };
        self.end(Ending::Seal(Outcome {
            status: Outcome::FAILED,
            error: Some(cause.clone()),
        }))?;
        Err(Error::Stopped(cause))
    }

    fn end(&self, ending: Ending) -> Result<()> {
        let committer = self
            .committer
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take();
        let committer = committer.ok_or_else(|| Error::Stopped("the session has ended".into()))?;
        self.queue.end(ending);
        committer
            .join()
            .unwrap_or_else(|_| Err(Error::Stopped("the ledger's thread failed".into())))
    }
}

impl Drop for SessionWriter {
    fn drop(&mut self) {
        let _ = self.end(Ending::Abandon);
    }
}

impl Drop for Paused<'_> {
    fn drop(&mut self) {
        self.0.resume();
    }
}

impl Drop for Finish {
    fn drop(&mut self) {
        self.0.close("the ledger's thread failed".into());
        self.0.finish();
    }
}
