//! `aixgate audit export`

use std::fs::OpenOptions;
use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use aixgate_exporters::{ExportFormat, Exporter};
use aixgate_query::Selection;
use anyhow::{Context, Result, ensure};
use clap::{Args, ValueEnum};

use super::count;
use super::filters::{Filters, all_read};
use crate::cli::say;

#[derive(Args)]
pub struct Export {
    #[arg(long, default_value = "jsonl", ignore_case = true)]
    format: Format,
    /// Write to this file [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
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
        let selection = self.filters.select()?;
        match self.output.as_deref().filter(|&path| path != "-") {
            None => self.write_stdout(&selection)?,
            Some(path) => {
                let written = self.write_file(&selection, path);
                let events = written.with_context(|| format!("cannot write {}", path.display()))?;
                say(&format!(
                    "wrote {} to {}",
                    count(events, "event"),
                    path.display()
                ));
            }
        }
        all_read(&selection)
    }

    fn write_stdout(&self, selection: &Selection) -> Result<()> {
        #[cfg(feature = "query")]
        ensure!(
            !(matches!(self.format, Format::Parquet)
                && std::io::IsTerminal::is_terminal(&stdout())),
            "Parquet is not text; name a file after -o"
        );
        let written = self.write(selection, stdout());
        written.map(drop).context("cannot write to standard output")
    }

    /// A regular file appears whole or not at all, and only the user can read it.
    fn write_file(&self, selection: &Selection, path: &Path) -> Result<u64> {
        if path.exists() && !path.is_file() {
            return self.write(selection, OpenOptions::new().write(true).open(path)?);
        }
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        for ledger in self.filters.scope.ledger.paths()? {
            let is_inside = ledger.canonicalize().is_ok_and(|it| path.starts_with(it));
            ensure!(!is_inside, "it belongs to the ledger that is being read");
        }
        let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
        let events = self.write(selection, draft.as_file())?;
        draft.as_file().sync_all()?;
        draft.persist(path)?;
        Ok(events)
    }

    fn write(&self, selection: &Selection, out: impl Write + Send) -> Result<u64> {
        let format = match self.format {
            Format::Jsonl => ExportFormat::Jsonl,
            Format::Ocsf => ExportFormat::Ocsf,
            Format::Ecs => ExportFormat::Ecs,
            Format::Cef => ExportFormat::Cef,
            Format::Otlp => ExportFormat::Otlp,
            #[cfg(feature = "query")]
            Format::Parquet => ExportFormat::Parquet,
        };
        let mut exporter = Exporter::new(format, out)?;
        let filter = selection.filter();
        for opened in selection
            .sessions()
            .iter()
            .filter_map(|it| selection.open(it))
        {
            let blocks = selection.tolerate(opened.session.blocks(0, filter));
            for block in blocks.into_iter().flatten() {
                if let Some(block) = selection.tolerate(block.and_then(|it| it.load())) {
                    exporter.write(&opened.session, &block, filter)?;
                }
            }
        }
        Ok(exporter.finish()?)
    }
}
