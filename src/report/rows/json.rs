//! JSON and JSON Lines.

use std::io::{self, Write};

use aixgate_query::Value;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::Rows;
use crate::text::unprintable;

pub struct Json<W> {
    out: W,
    columns: Vec<String>,
    in_array: bool,
    begun: bool,
}

impl<W: Write> Json<W> {
    pub fn array(columns: &[String], out: W) -> Self {
        Self {
            in_array: true,
            ..Self::lines(columns, out)
        }
    }

    pub fn lines(columns: &[String], out: W) -> Self {
        Self {
            out,
            columns: columns.into(),
            in_array: false,
            begun: false,
        }
    }
}

impl<W: Write> Rows for Json<W> {
    fn write(&mut self, row: &[Value]) -> io::Result<()> {
        let out = &mut self.out;
        if self.in_array {
            out.write_all(if self.begun { b",\n" } else { b"[\n" })?;
        }
        self.begun = true;
        serializer(&mut *out).collect_map(self.columns.iter().zip(row.iter().map(Cell)))?;
        out.write_all(if self.in_array { b"" } else { b"\n" })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn finish(&mut self) -> io::Result<Option<String>> {
        if self.in_array {
            self.out
                .write_all(if self.begun { b"\n]\n" } else { b"[]\n" })?;
        }
        self.flush().map(|()| None)
    }
}

pub fn to_string(value: &Value) -> String {
    let mut json = Vec::new();
    (Cell(value).serialize(&mut serializer(&mut json))).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&json).into_owned()
}

/// Writes compact JSON that is safe on a terminal.
fn serializer<W: Write>(out: W) -> serde_json::Serializer<W, impl Formatter> {
    serde_json::Serializer::with_formatter(out, Inert)
}

struct Cell<'a>(&'a Value<'a>);

impl Serialize for Cell<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::Null => to.serialize_none(),
            Value::Bool(flag) => to.serialize_bool(*flag),
            Value::Int(number) => to.serialize_i64(*number),
            // serde has no number of any length. `Inert` writes bytes as they are.
            Value::Number(digits) => to.serialize_bytes(digits.as_bytes()),
            Value::Time(micros) => to.serialize_str(&super::time(*micros, 6)),
            Value::Text(text) => to.serialize_str(text),
            Value::List(items) => to.collect_seq(items.iter().map(Cell)),
            Value::Struct(fields) => to.collect_map(fields.iter().map(|it| (&it.0, Cell(&it.1)))),
        }
    }
}

/// JSON itself asks for only the first 32 controls to be escaped. Terminals act on more.
struct Inert;

impl Formatter for Inert {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        let mut done = 0;
        for (at, c) in text.char_indices().filter(|&(_, c)| unprintable(c)) {
            write!(out, "{}\\u{:04x}", &text[done..at], u32::from(c))?;
            done = at + c.len_utf8();
        }
        out.write_all(&text.as_bytes()[done..])
    }

    fn write_byte_array<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        digits: &[u8],
    ) -> io::Result<()> {
        out.write_all(digits)
    }
}
