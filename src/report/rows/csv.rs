//! CSV that is safe to open in a spreadsheet or to print.

use std::borrow::Cow;
use std::fmt::Write as _;
use std::io::{self, Write};

use aixgate_query::Value;

use super::{Rows, json};
use crate::text::unprintable;

pub struct Csv<W: Write> {
    out: csv::Writer<W>,
    /// The header, until it is written.
    columns: Option<Vec<String>>,
}

impl<W: Write> Csv<W> {
    pub fn new(columns: Vec<String>, out: W) -> Self {
        Self {
            out: csv::Writer::from_writer(out),
            columns: Some(columns),
        }
    }

    fn begin(&mut self) -> io::Result<()> {
        match self.columns.take() {
            Some(names) => self.record(names.iter().map(|name| inert(name))),
            None => Ok(()),
        }
    }

    fn record<'a>(&mut self, mut cells: impl Iterator<Item = Cow<'a, str>>) -> io::Result<()> {
        cells
            .try_for_each(|cell| self.out.write_field(&*cell))
            .and_then(|()| self.out.write_record(None::<&[u8]>))
            .map_err(|error| match error.kind() {
                csv::ErrorKind::Io(cause) => io::Error::new(cause.kind(), error),
                _ => error.into(),
            })
    }
}

impl<W: Write> Rows for Csv<W> {
    fn write(&mut self, row: &[Value]) -> io::Result<()> {
        self.begin()?;
        self.record(row.iter().map(|cell| match cell {
            Value::Null => "".into(),
            Value::Time(micros) => super::time(*micros, 6).into(),
            Value::Text(text) => inert(text),
            other => json::to_string(other).into(),
        }))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.begin()?;
        self.out.flush()
    }
}

/// Both changes can be undone. An apostrophe goes before what could start a formula, and before
/// another apostrophe. CSV has no escapes, so controls are spelled as bytes that are not UTF-8 are.
fn inert(text: &str) -> Cow<'_, str> {
    let acts = |c: char| unprintable(c) && !matches!(c, '\n' | '\t');
    let formula = text.starts_with(['\'', '\t', '\n'])
        || text
            .trim_start()
            .starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if !formula && !text.contains(acts) {
        return text.into();
    }
    let mut safe = String::from(if formula { "'" } else { "" });
    for c in text.chars() {
        if !acts(c) {
            safe.push(c);
            continue;
        }
        for byte in c.encode_utf8(&mut [0; 4]).bytes() {
            let _ = write!(safe, "{}{byte:02x}", char::REPLACEMENT_CHARACTER);
        }
    }
    safe.into()
}
