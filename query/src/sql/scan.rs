//! Reading a table: on every core, in the ledger's order, and a few blocks at a time.

use std::fmt;
use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use aixgate_ledger::{BlockRef, SessionInfo};
use async_trait::async_trait;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::record_batch::RecordBatch;
use datafusion::catalog::{Session, TableProvider};
use datafusion::common::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableProviderFilterPushDown, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::{Stream, StreamExt, TryStreamExt, stream};

use super::arrays;
use super::shape::Shape;
use super::skip::Bounds;
use crate::{
    ChangeRow, ConnectionRow, Events, FindingRow, Opened, Processes, RequestRow, Selection,
    SessionRow, Table,
};

/// More threads than this add memory, and little speed.
const MAX_THREADS: usize = 16;

#[derive(Default)]
pub struct Progress {
    read: AtomicU64,
    expected: AtomicU64,
    /// Whether planning is waiting for the list of sessions, which takes longer the more there are.
    pub is_listing: AtomicBool,
    pub is_planned: AtomicBool,
}

impl Progress {
    /// Running sessions have no count beforehand.
    pub fn records(&self) -> (u64, u64) {
        let read = self.read.load(Relaxed);
        (read, self.expected.load(Relaxed).max(read))
    }
}

#[derive(Clone)]
pub struct Provider {
    table: Table,
    schema: SchemaRef,
    selection: Arc<Selection>,
    progress: Arc<Progress>,
}

impl Provider {
    pub fn new(table: Table, selection: Arc<Selection>, progress: Arc<Progress>) -> Self {
        Self {
            table,
            schema: Arc::new(arrays::schema(table)),
            selection,
            progress,
        }
    }
}

#[async_trait]
impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn supports_filters_pushdown(
        &self,
        filters: &[&Expr],
    ) -> Result<Vec<TableProviderFilterPushDown>> {
        let support = |filter: &&Expr| match Shape::can_test(filter) {
            true => TableProviderFilterPushDown::Exact,
            false => TableProviderFilterPushDown::Unsupported,
        };
        Ok(filters.iter().map(support).collect())
    }

    async fn scan(
        &self,
        state: &dyn Session,
        projection: Option<&[usize]>,
        filters: &[Expr],
        limit: Option<usize>,
    ) -> Result<Arc<dyn ExecutionPlan>> {
        let bounds = Bounds::new(self.selection.filter(), filters);
        self.progress.is_listing.store(true, Relaxed);
        let mut sessions = self.selection.sessions_within(&bounds.filter);
        self.progress.is_listing.store(false, Relaxed);
        if let Some(ids) = &bounds.sessions {
            sessions.retain(|info| ids.contains(&info.id));
        }
        let shape = Shape::new(state, &self.schema, projection, filters)?;
        let schema = shape.schema().clone();
        let scan = Partition(Arc::new(Scan {
            source: self.clone(),
            sessions,
            bounds,
            shape,
        }));
        let exec =
            StreamingTableExec::try_new(schema, vec![Arc::new(scan)], None, [], false, limit)?;
        Ok(Arc::new(exec))
    }
}

struct Scan {
    source: Provider,
    sessions: Vec<SessionInfo>,
    bounds: Bounds,
    shape: Shape,
}

/// What one thread turns into batches.
enum Piece {
    Block(Arc<Opened>, Box<BlockRef>),
    /// A row of the other tables depends on records from all over its session.
    Session(Box<SessionInfo>),
}

impl Scan {
    fn pieces(&self, info: SessionInfo) -> Vec<Piece> {
        let Provider {
            table,
            selection,
            progress,
            ..
        } = &self.source;
        if *table != Table::Events {
            return vec![Piece::Session(info.into())];
        }
        let mut pieces = Vec::new();
        let mut skipped = info.records.unwrap_or(0);
        if let Some(opened) = selection.open(&info).map(Arc::new) {
            let blocks = selection.tolerate(opened.session.blocks(0, &self.bounds.filter));
            for block in blocks
                .into_iter()
                .flatten()
                .filter_map(|block| selection.tolerate(block))
            {
                skipped = skipped.saturating_sub(block.tally().records);
                pieces.push(Piece::Block(opened.clone(), block.into()));
            }
        }
        progress.read.fetch_add(skipped, Relaxed);
        pieces
    }

    fn batches(&self, piece: Piece) -> Result<Vec<RecordBatch>> {
        let Provider {
            selection,
            progress,
            ..
        } = &self.source;
        let (batches, records) = match piece {
            Piece::Block(opened, block) => {
                let batches = selection.tolerate(block.load()).map(|block| {
                    let events = Events::new(&opened, block);
                    self.shape.batches(events.rows(&self.bounds.filter))
                });
                (batches, block.tally().records)
            }
            Piece::Session(info) => (self.session_batches(&info), info.records.unwrap_or(0)),
        };
        progress.read.fetch_add(records, Relaxed);
        batches.unwrap_or(Ok(Vec::new()))
    }

    fn session_batches(&self, info: &SessionInfo) -> Option<Result<Vec<RecordBatch>>> {
        let selection = &*self.source.selection;
        Some(match self.source.table {
            Table::Processes => self
                .shape
                .batches(Processes::read(selection, &selection.open(info)?)),
            Table::Changes => self
                .shape
                .batches(ChangeRow::read(selection, &selection.open(info)?)),
            Table::Findings => self
                .shape
                .batches(FindingRow::read(selection, &selection.open(info)?)),
            Table::Connections => self
                .shape
                .batches(ConnectionRow::read(selection, &selection.open(info)?)),
            Table::Requests => self
                .shape
                .batches(RequestRow::read(selection, &selection.open(info)?)),
            _ => self.shape.batches([SessionRow::read(selection, info)?]),
        })
    }
}

struct Partition(Arc<Scan>);

impl PartitionStream for Partition {
    fn schema(&self) -> &SchemaRef {
        self.0.shape.schema()
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let (lister, reader) = (self.0.clone(), self.0.clone());
        let records = self.0.sessions.iter().filter_map(|info| info.records);
        self.0
            .source
            .progress
            .expected
            .fetch_add(records.fold(0, u64::saturating_add), Relaxed);

        let sessions = stream::iter(self.0.sessions.clone()).map(Ok);
        let pieces = in_parallel(sessions, move |info| Ok(lister.pieces(info)))
            .map_ok(|pieces| stream::iter(pieces).map(Ok))
            .try_flatten();
        let batches = in_parallel(pieces, move |piece| reader.batches(piece))
            .map_ok(|batches| stream::iter(batches).map(Ok))
            .try_flatten();
        Box::pin(RecordBatchStreamAdapter::new(
            self.schema().clone(),
            batches,
        ))
    }
}

/// Maps on many threads, and keeps the order.
fn in_parallel<T: Send + 'static, U: Send + 'static>(
    items: impl Stream<Item = Result<T>>,
    work: impl Fn(T) -> Result<U> + Clone + Send + 'static,
) -> impl Stream<Item = Result<U>> {
    let threads = std::thread::available_parallelism().map_or(1, NonZero::get);
    let start = move |item: Result<T>| {
        let work = work.clone();
        let task = tokio::task::spawn_blocking(move || work(item?));
        async {
            task.await
                .map_err(|error| DataFusionError::ExecutionJoin(error.into()))?
        }
    };
    items.map(start).buffered((threads + 2).min(MAX_THREADS))
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.table.name())
    }
}

impl fmt::Debug for Partition {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.source.fmt(f)
    }
}
