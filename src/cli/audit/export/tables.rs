//! `aixgate audit export --table`: the tables that are worked out from the records.

use std::io::Write;
use std::sync::Arc;

use aixgate_exporters::ParquetFile;
use aixgate_query::{Answer, Batch, Engine, Selection, Step, Table};
use anyhow::{Result, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Format;
use crate::report::progress::{Meter, TICK};
use crate::report::rows;

pub fn parser() -> impl TypedValueParser<Value = Table> {
    PossibleValuesParser::new(Table::ALL.map(Table::name)).try_map(|name| {
        let is_named = |table: &Table| table.name().eq_ignore_ascii_case(&name);
        Table::ALL.into_iter().find(is_named).ok_or("no such table")
    })
}

/// Gives the number of rows.
pub fn write(
    table: Table,
    format: Format,
    selection: Arc<Selection>,
    out: impl Write + Send,
    meter: Option<Meter>,
) -> Result<u64> {
    match format {
        Format::Jsonl => {
            let mut lines = rows::Format::Jsonl.writer(table.column_names(), out);
            let write = |batch: &Batch| batch.rows().try_for_each(|row| lines.write(&row));
            let count = read(table, selection, meter, write)?;
            lines.finish()?;
            Ok(count)
        }
        Format::Parquet => {
            let mut file = ParquetFile::new(out, &Batch::empty(table))?;
            let count = read(table, selection, meter, |it| file.write(it.as_arrow()))?;
            file.finish()?;
            Ok(count)
        }
        _ => bail!(
            "that format is for events; export `{}` as jsonl or parquet",
            table.name()
        ),
    }
}

fn read(
    table: Table,
    selection: Arc<Selection>,
    mut meter: Option<Meter>,
    mut each: impl FnMut(&Batch) -> std::io::Result<()>,
) -> Result<u64> {
    let sql = format!("SELECT * FROM {}", table.name());
    let answer = Answer::start(Engine::start()?, &sql, selection)?;
    let mut count = 0;
    loop {
        match answer.next(TICK)? {
            Step::Done => return Ok(count),
            Step::Rows(batch) => {
                each(&batch)?;
                count += batch.as_arrow().num_rows() as u64;
            }
            _ => {}
        }
        if let Some(meter) = &mut meter {
            let (read, of) = answer.progress();
            meter.show(read, of);
        }
    }
}
