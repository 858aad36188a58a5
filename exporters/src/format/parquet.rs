//! Parquet files, and the columns that the `events` table has in one.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Int64Builder, ListBuilder, StringBuilder,
    TimestampMicrosecondBuilder,
};
use arrow_array::{ArrayRef, RecordBatch};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;

use super::Event;

/// A row group is held in memory until it is complete.
const GROUP_ROWS: usize = 1 << 17;
const GROUP_BYTES: usize = 32 << 20;

/// A compressed file of any table.
pub struct ParquetFile<W: Write + Send>(ArrowWriter<W>);

impl<W: Write + Send> ParquetFile<W> {
    /// The file gets the columns of `like`, and none of its rows.
    pub fn new(out: W, like: &RecordBatch) -> io::Result<Self> {
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_max_row_group_bytes(Some(GROUP_BYTES))
            // This names a list's child `element`, as Parquet specifies.
            .set_coerce_types(true)
            // These never repeat.
            .set_column_dictionary_enabled("ts".into(), false)
            .set_column_dictionary_enabled("seq".into(), false)
            .set_column_dictionary_enabled("hash".into(), false);
        let file = ArrowWriter::try_new(out, like.schema(), Some(properties.build()));
        file.map(Self).map_err(io_error)
    }

    pub fn write(&mut self, rows: &RecordBatch) -> io::Result<()> {
        self.0.write(rows).map_err(io_error)
    }

    pub fn finish(self) -> io::Result<()> {
        self.0.into_inner().map_err(io_error)?.flush()
    }
}

pub struct Writer<W: Write + Send> {
    file: ParquetFile<W>,
    columns: Box<Columns>,
}

impl<W: Write + Send> Writer<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut columns = Box::<Columns>::default();
        let file = ParquetFile::new(out, &columns.take()?)?;
        Ok(Self { file, columns })
    }

    pub fn add(&mut self, event: &Event) {
        self.columns.add(event);
    }

    /// Encodes the rows that were added.
    pub fn flush(&mut self) -> io::Result<()> {
        self.file.write(&self.columns.take()?)
    }

    pub fn finish(self) -> io::Result<()> {
        self.file.finish()
    }
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn io_error(error: ParquetError) -> io::Error {
    match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |it| *it),
        other => io::Error::other(other),
    }
}

macro_rules! columns {
    (|$event:ident| $($name:ident: $builder:ty = $value:expr,)*) => {
        #[derive(Default)]
        struct Columns {
            ts: TimestampMicrosecondBuilder,
            $($name: $builder,)*
        }

        impl Columns {
            fn add(&mut self, $event: &Event) {
                self.ts.append_value($event.time().as_microsecond());
                $(self.$name.append_option($value);)*
            }

            fn take(&mut self) -> io::Result<RecordBatch> {
                let ts: ArrayRef = Arc::new(self.ts.finish().with_timezone("UTC"));
                RecordBatch::try_from_iter_with_nullable([
                    ("ts", ts, false),
                    $((stringify!($name), ArrayBuilder::finish(&mut self.$name), true),)*
                ])
                .map_err(io::Error::other)
            }
        }
    };
}

// Numbers are signed, because Spark and Trino have no others.
columns! {
    |event|
    profile: StringBuilder = Some(&event.header.profile),
    pid: Int64Builder = Some(event.raw.pid.into()),
    session_id: StringBuilder = Some(event.session_id),
    op: StringBuilder = Some(event.raw.op.as_str()),
    path: StringBuilder = present(&event.path),
    decision: StringBuilder = Some(event.raw.decision.as_str()),
    rule: StringBuilder = present(event.raw.rule),
    agent_cmd: StringBuilder = Some(&event.header.agent_cmd),
    seq: Int64Builder = event.seq().try_into().ok(),
    hash: StringBuilder = Some(event.hash),
    exe: StringBuilder = present(&event.exe),
    argv: ListBuilder<StringBuilder> = (!event.raw.argv.is_empty()).then(|| event.args().map(Some)),
    target: StringBuilder = present(&event.target),
    detail: StringBuilder = present(event.raw.detail),
    existed: BooleanBuilder = event.raw.existed,
    rule_source: StringBuilder = present(event.raw.rule_source),
    tool_call: StringBuilder = present(event.raw.tool_call),
    ppid: Int64Builder = event.raw.ppid.map(i64::from),
    cwd: StringBuilder = present(&event.cwd),
    host: StringBuilder = Some(&event.header.host),
    user: StringBuilder = Some(&event.header.user),
}

fn present(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}
