//! Shipping beside other work, which it never holds up.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use super::pace::Pace;
use super::{POLL, Report, Shipper};
use crate::Error;

/// A thread for each destination, so that a slow one does not keep the others waiting.
pub struct Background {
    workers: Vec<Worker>,
    /// Nothing is sent on it. It closes when the last thread ends.
    ended: Receiver<()>,
}

struct Worker {
    name: String,
    running: Sender<()>,
    progress: Arc<Mutex<Progress>>,
}

#[derive(Default)]
struct Progress {
    report: Report,
    has_ended: bool,
}

impl Background {
    pub fn start(shippers: impl IntoIterator<Item = Shipper>) -> Self {
        let (alive, ended) = mpsc::channel();
        let workers = shippers
            .into_iter()
            .map(|it| Worker::start(it, alive.clone()));
        Self {
            workers: workers.collect(),
            ended,
        }
    }

    /// Sends what is left, for no longer than `limit`, and gives each destination's name and
    /// report. A thread that takes longer is left behind: being ended at any moment loses nothing.
    pub fn finish(self, limit: Duration) -> Vec<(String, Report)> {
        let dismiss = |worker: Worker| {
            drop(worker.running);
            (worker.name, worker.progress)
        };
        let workers: Vec<_> = self.workers.into_iter().map(dismiss).collect();
        let _ = self.ended.recv_timeout(limit);
        let conclude = |(name, progress): (_, Arc<_>)| {
            let Progress {
                mut report,
                has_ended,
            } = std::mem::take(&mut *lock(&progress));
            if !has_ended {
                report.error.get_or_insert(Error::OutOfTime);
            }
            (name, report)
        };
        workers.into_iter().map(conclude).collect()
    }
}

impl Worker {
    fn start(mut shipper: Shipper, alive: Sender<()>) -> Self {
        let (running, receiver) = mpsc::channel();
        let name = shipper.destination.name.clone();
        let progress = Arc::new(Mutex::new(Progress::default()));
        let shared = progress.clone();
        let work = move || {
            let mut pace = Pace::until_dropped(receiver);
            // The other work gets its start to itself, and a short one needs a single request.
            pace.wait(POLL);
            shipper.follow_at(&mut pace, |_, latest| {
                let total = &mut lock(&shared).report;
                total.delivered += latest.delivered;
                total.rejected += latest.rejected;
                (total.faults, total.error) = (latest.faults, latest.error);
            });
            lock(&shared).has_ended = true;
            drop(alive);
        };
        if let Err(error) = thread::Builder::new().name("ship".into()).spawn(work) {
            let error = Error::Invalid(format!("cannot start a thread: {error}"));
            lock(&progress).report.error = Some(error);
        }
        Self {
            name,
            running,
            progress,
        }
    }
}

fn lock(progress: &Mutex<Progress>) -> MutexGuard<'_, Progress> {
    progress.lock().unwrap_or_else(PoisonError::into_inner)
}
