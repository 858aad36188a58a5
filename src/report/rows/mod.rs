//! Writing rows out. The agent chose much of their text, so in every format it stays text.

mod brief;
mod csv;
mod json;
mod layout;
mod table;

use std::io::{self, Write};

use aixgate_query::Value;
use jiff::Timestamp;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// For people: fitted to the terminal
    #[default]
    Table,
    /// One array of objects
    Json,
    /// One object on each line
    Jsonl,
    /// With a header line
    Csv,
}

pub trait Rows {
    fn write(&mut self, row: &[Value]) -> io::Result<()>;

    /// Hands on all rows so far.
    fn flush(&mut self) -> io::Result<()>;

    /// Ends the output. What a reader should be told about it is returned.
    fn finish(&mut self) -> io::Result<Option<String>> {
        self.flush().map(|()| None)
    }
}

impl Format {
    /// For events that come a few at a time. A table keeps its layout whatever they hold.
    pub fn live_writer(self, out: impl Write + 'static) -> Box<dyn Rows> {
        match self {
            Self::Table => Box::new(table::Table::live(
                super::screen_width(),
                io::BufWriter::new(out),
            )),
            _ => self.writer(aixgate_query::Table::Events.column_names(), out),
        }
    }

    pub fn writer<'a>(self, columns: Vec<String>, out: impl Write + 'a) -> Box<dyn Rows + 'a> {
        let out = io::BufWriter::with_capacity(64 << 10, out);
        match self {
            Self::Table => Box::new(table::Table::new(columns, super::screen_width(), out)),
            Self::Json => Box::new(json::Json::array(&columns, out)),
            Self::Jsonl => Box::new(json::Json::lines(&columns, out)),
            Self::Csv => Box::new(csv::Csv::new(columns, out)),
        }
    }
}

/// RFC 3339, with so many digits after the seconds. SQL can reach years that it cannot spell.
fn time(micros: i64, digits: usize) -> String {
    match Timestamp::from_microsecond(micros) {
        Ok(time) => format!("{time:.digits$}"),
        Err(_) => format!("{micros} microseconds from 1970"),
    }
}
