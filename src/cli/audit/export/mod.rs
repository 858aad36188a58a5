//! `aixgate audit export`

#[cfg(feature = "query")]
mod tables;

use std::io::Write;
use std::path::PathBuf;
use std::sync::Arc;

use aixgate_exporters::{ExportFormat, Exporter};
use aixgate_query::Selection;
use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use super::count;
use super::filters::{Filters, all_read};
use super::output::Output;
use crate::report::progress::Meter;

#[derive(Args)]
pub struct Export {
    /// Without it, the format that the file's extension names, or else jsonl
    #[arg(long, ignore_case = true)]
    format: Option<Format>,
    /// The file to write, or `-` for standard output
    #[arg(short, long, value_name = "FILE", default_value = "-")]
    output: PathBuf,
    /// A table of `audit query` to write in place of the events, as jsonl or Parquet
    #[cfg(feature = "query")]
    #[arg(long, value_parser = tables::parser(), ignore_case = true)]
    table: Option<aixgate_query::Table>,
    #[command(flatten)]
    filters: Filters,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// aixgate's own fields, an event a line
    Jsonl,
    /// Open Cybersecurity Schema Framework, an event a line
    Ocsf,
    /// Elastic Common Schema, an event a line
    Ecs,
    /// Common Event Format, an event a line
    Cef,
    /// OpenTelemetry logs as JSON, a request a line
    Otlp,
    /// For DuckDB, Spark or Trino
    #[cfg(feature = "query")]
    Parquet,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let format = self.format()?;
        let selection = Arc::new(self.filters.select()?);
        let output = Output(&self.output);
        #[cfg(feature = "query")]
        anyhow::ensure!(
            !(matches!(format, Format::Parquet) && output.is_screen()),
            "Parquet is not text; name a file after -o"
        );
        // Events that stream to the screen show progress by themselves.
        let meter = (!output.is_screen()).then(Meter::start);
        output.write(&self.filters.scope.ledger, |out| {
            #[cfg(feature = "query")]
            if let Some(table) = self.table.filter(|it| *it != aixgate_query::Table::Events) {
                let rows = tables::write(table, format, selection.clone(), out, meter);
                return Ok(count(rows.with_context(|| output.cannot())?, "row"));
            }
            let events = Self::write(format, &selection, out, meter);
            Ok(count(events.with_context(|| output.cannot())?, "event"))
        })?;
        all_read(&selection)
    }

    fn format(&self) -> Result<Format> {
        let extension = self
            .output
            .extension()
            .unwrap_or_default()
            .to_string_lossy();
        let format = self.format.or(Format::from_str(&extension, true).ok());
        anyhow::ensure!(
            format.is_some() || !extension.eq_ignore_ascii_case("parquet"),
            "this build cannot write Parquet, as it lacks the `query` feature"
        );
        Ok(format.unwrap_or(Format::Jsonl))
    }

    fn write(
        format: Format,
        selection: &Selection,
        out: impl Write + Send,
        mut meter: Option<Meter>,
    ) -> Result<u64> {
        let format = match format {
            Format::Jsonl => ExportFormat::Jsonl,
            Format::Ocsf => ExportFormat::Ocsf,
            Format::Ecs => ExportFormat::Ecs,
            Format::Cef => ExportFormat::Cef,
            Format::Otlp => ExportFormat::Otlp,
            #[cfg(feature = "query")]
            Format::Parquet => ExportFormat::Parquet,
        };
        let mut exporter = Exporter::new(format, out)?;
        let (filter, sessions) = (selection.filter(), selection.sessions());
        let records = sessions.iter().filter_map(|it| it.records);
        let (mut read, records) = (0, records.fold(0, u64::saturating_add));
        for opened in sessions.iter().filter_map(|it| selection.open(it)) {
            let blocks = selection.tolerate(opened.session.blocks(0, filter));
            for block in blocks
                .into_iter()
                .flatten()
                .filter_map(|it| selection.tolerate(it))
            {
                if let Some(loaded) = selection.tolerate(block.load()) {
                    exporter.write(&opened.session, &loaded, filter)?;
                    read += block.tally().records;
                }
                if let Some(meter) = &mut meter {
                    meter.show(read, records);
                }
            }
        }
        Ok(exporter.finish()?)
    }
}
