//! SQL over the tables, on DataFusion.

mod arrays;
mod error;
mod glob;
mod hints;
mod limits;
mod plan;
mod scan;
mod shape;
mod shorthand;
mod skip;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use datafusion::arrow::record_batch::RecordBatch;
use datafusion::prelude::SessionContext;
use futures::StreamExt;
use futures::future::{AbortHandle, abortable};

pub use error::SqlError;

use crate::{Selection, Table, Value};
use scan::Progress;

/// Planning recurses over the query. Only the pages that are touched take memory.
const STACK: usize = 256 << 20;
/// For the threads that read the ledger. They recurse only over a condition.
const SCAN_STACK: usize = 32 << 20;

/// DataFusion, setting itself up in the background. A long history takes as long to open.
pub struct Engine(JoinHandle<Result<SessionContext, SqlError>>);

impl Engine {
    pub fn start() -> Result<Self, SqlError> {
        Ok(Self(thread::Builder::new().spawn(plan::context)?))
    }
}

/// A query that runs in the background, a few batches ahead of its reader.
pub struct Answer {
    steps: Receiver<Result<Step, SqlError>>,
    /// After `steps`, so that a worker that is waiting to send is let go before it is joined.
    worker: Worker,
}

/// Ends the query when dropped, and waits until it has removed its temporary files.
struct Worker {
    abort: AbortHandle,
    thread: Option<JoinHandle<()>>,
    progress: Arc<Progress>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.abort.abort();
        // Planning cannot be interrupted, and makes no files.
        if self.progress.is_planned.load(Relaxed) {
            let _ = self.thread.take().map(JoinHandle::join);
        }
    }
}

pub enum Step {
    /// Why a condition is unlikely to find what was meant. This comes first, if at all.
    Hints(Vec<String>),
    /// The names of the result's columns, all different. This comes before any rows.
    Columns(Vec<String>),
    Rows(Batch),
    /// Nothing came in time.
    Working,
    Done,
}

pub struct Batch(RecordBatch, arrays::Zoneless);

impl Batch {
    pub fn as_arrow(&self) -> &RecordBatch {
        &self.0
    }

    /// No rows, with the columns of `table`.
    pub fn empty(table: Table) -> RecordBatch {
        RecordBatch::new_empty(Arc::new(arrays::schema(table)))
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<Value<'_>>> {
        (0..self.0.num_rows()).map(|row| {
            let columns = self.0.columns().iter();
            columns
                .map(|column| arrays::value(column, row, self.1))
                .collect()
        })
    }
}

impl Answer {
    pub fn start(engine: Engine, sql: &str, selection: Arc<Selection>) -> Result<Self, SqlError> {
        let (sender, steps) = sync_channel(2);
        let progress = Arc::new(Progress::default());
        let (sql, shared) = (sql.to_owned(), progress.clone());
        let runtime = tokio::runtime::Builder::new_current_thread()
            .thread_stack_size(SCAN_STACK)
            .build()?;
        let (work, abort) = abortable(async move {
            let end = run(engine, &sql, selection, shared, &sender).await;
            let _ = sender.send(end.map(|()| Step::Done));
        });
        let thread = thread::Builder::new().stack_size(STACK).spawn(move || {
            let _ = runtime.block_on(work);
        })?;
        Ok(Self {
            steps,
            worker: Worker {
                abort,
                thread: Some(thread),
                progress,
            },
        })
    }

    /// So many records have been read, of about so many.
    pub fn progress(&self) -> (u64, u64) {
        self.worker.progress.records()
    }

    /// Whether it is at work that depends on the SQL alone, and not on the size of the ledger.
    /// For some SQL that never ends, so the caller should set a limit on it.
    pub fn is_planning(&self) -> bool {
        let progress = &self.worker.progress;
        !progress.is_planned.load(Relaxed) && !progress.is_listing.load(Relaxed)
    }

    /// Waits for the next step, but no longer than `patience`.
    pub fn next(&self, patience: Duration) -> Result<Step, SqlError> {
        match self.steps.recv_timeout(patience) {
            Ok(step) => step,
            Err(RecvTimeoutError::Timeout) => Ok(Step::Working),
            Err(RecvTimeoutError::Disconnected) => Err(engine_failed()),
        }
    }
}

fn engine_failed() -> SqlError {
    SqlError::new("the SQL engine failed on this query")
}

async fn run(
    engine: Engine,
    sql: &str,
    selection: Arc<Selection>,
    progress: Arc<Progress>,
    sender: &SyncSender<Result<Step, SqlError>>,
) -> Result<(), SqlError> {
    let context = engine.0.join().map_err(|_| engine_failed())??;
    let plan::Planned {
        frame,
        hints,
        zoneless,
    } = plan::plan(context, sql, selection, progress.clone()).await?;
    if !hints.is_empty() {
        let _ = sender.send(Ok(Step::Hints(hints)));
    }
    let names = plan::column_names(frame.schema());
    let mut batches = frame.execute_stream().await?;
    progress.is_planned.store(true, Relaxed);
    let mut step = Step::Columns(names);
    while sender.send(Ok(step)).is_ok() {
        match batches.next().await {
            Some(batch) => step = Step::Rows(Batch(batch?, zoneless)),
            None => break,
        }
    }
    Ok(())
}
