//! Writing events to a file or a pipe, one block of the ledger at a time.

use std::io::{self, Write};

use aixgate_ledger::{Block, Filter, Session};

use crate::format::json::put;
#[cfg(feature = "parquet")]
use crate::format::parquet;
use crate::format::{Event, Format, for_each_event, otlp};

/// Text is written in pieces of about this size, and an OTLP request is one of them.
const PIECE: usize = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// The ledger's own JSON form, an event a line.
    Jsonl,
    Ocsf,
    Ecs,
    Cef,
    /// An `ExportLogsServiceRequest` a line, as the OpenTelemetry Collector reads from files.
    Otlp,
    #[cfg(feature = "parquet")]
    Parquet,
}

pub struct Exporter<W: Write + Send> {
    sink: Sink<W>,
    events: u64,
}

enum Sink<W: Write + Send> {
    Text(Text<W>),
    #[cfg(feature = "parquet")]
    Parquet(Box<parquet::Writer<W>>),
}

struct Text<W> {
    out: W,
    format: Format,
    piece: Vec<u8>,
}

impl<W: Write + Send> Exporter<W> {
    /// `out` needs no buffer.
    pub fn new(format: ExportFormat, out: W) -> io::Result<Self> {
        let text = |format, out| {
            let piece = Vec::new();
            Sink::Text(Text { out, format, piece })
        };
        let sink = match format {
            ExportFormat::Jsonl => text(Format::Json, out),
            ExportFormat::Ocsf => text(Format::Ocsf, out),
            ExportFormat::Ecs => text(Format::Ecs, out),
            ExportFormat::Cef => text(Format::Cef, out),
            ExportFormat::Otlp => text(Format::Otlp, out),
            #[cfg(feature = "parquet")]
            ExportFormat::Parquet => Sink::Parquet(parquet::Writer::new(out)?.into()),
        };
        Ok(Self { sink, events: 0 })
    }

    /// Writes those events of a session's block that pass the filter.
    pub fn write(&mut self, session: &Session, block: &Block, filter: &Filter) -> io::Result<()> {
        for_each_event(session, block, filter, |event| {
            self.events += 1;
            match &mut self.sink {
                Sink::Text(text) => text.add(event),
                #[cfg(feature = "parquet")]
                Sink::Parquet(table) => {
                    table.add(event);
                    Ok(())
                }
            }
        })?;
        match &mut self.sink {
            Sink::Text(text) => text.flush([&session.header().host, &session.id().to_string()]),
            #[cfg(feature = "parquet")]
            Sink::Parquet(table) => table.flush(),
        }
    }

    /// Completes the output, and gives the number of events in it.
    pub fn finish(self) -> io::Result<u64> {
        match self.sink {
            Sink::Text(mut text) => text.out.flush()?,
            #[cfg(feature = "parquet")]
            Sink::Parquet(table) => table.finish()?,
        }
        Ok(self.events)
    }
}

impl<W: Write> Text<W> {
    fn add(&mut self, event: &Event) -> io::Result<()> {
        match self.format {
            Format::Json => put(&mut self.piece, event.stored),
            format => format.event(event, &mut self.piece),
        }
        self.piece.push(b'\n');
        if self.piece.len() >= PIECE {
            self.flush([&event.header.host, event.session_id])?;
        }
        Ok(())
    }

    fn flush(&mut self, source: [&str; 2]) -> io::Result<()> {
        if let Some(lines) = self.piece.strip_suffix(b"\n")
            && self.format == Format::Otlp
        {
            let records = lines.split(|&byte| byte == b'\n');
            self.piece = otlp::request(&Vec::from_iter(records.map(|it| (source, it))));
            self.piece.push(b'\n');
        }
        self.out.write_all(&self.piece)?;
        self.piece.clear();
        Ok(())
    }
}
