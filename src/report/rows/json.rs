//! JSON and JSON Lines.

use std::io::{self, Write};

use aixgate_query::Value;
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};

use super::Rows;
use crate::text::unprintable;

pub struct Json<W> {
    out: W,
    /// Each column's name, already in JSON.
    keys: Vec<String>,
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
        let key = |name: &String| to_string(&Value::Text(name.into()));
        Self {
            out,
            keys: columns.iter().map(key).collect(),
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
        enclose(
            out,
            *b"{}",
            self.keys.iter().zip(row),
            |out, (key, cell)| {
                out.write_all(key.as_bytes())?;
                out.write_all(b":")?;
                write(out, cell)
            },
        )?;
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
    write(&mut json, value).expect("writing to memory cannot fail");
    String::from_utf8_lossy(&json).into_owned()
}

fn write<W: Write>(out: &mut W, value: &Value) -> io::Result<()> {
    match value {
        Value::Null => out.write_all(b"null"),
        Value::Bool(flag) => write!(out, "{flag}"),
        Value::Int(number) => write!(out, "{number}"),
        Value::Number(digits) => out.write_all(digits.as_bytes()),
        Value::Time(micros) => string(out, &super::time(*micros, 6)),
        Value::Text(text) => string(out, text),
        Value::List(items) => enclose(out, *b"[]", items, write),
        Value::Struct(fields) => enclose(out, *b"{}", fields, |out, (name, value)| {
            string(out, name)?;
            out.write_all(b":")?;
            write(out, value)
        }),
    }
}

fn enclose<W: Write, T>(
    out: &mut W,
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    each: impl Fn(&mut W, T) -> io::Result<()>,
) -> io::Result<()> {
    out.write_all(&[open])?;
    for (place, item) in items.into_iter().enumerate() {
        out.write_all(if place == 0 { b"" } else { b"," })?;
        each(out, item)?;
    }
    out.write_all(&[close])
}

fn string(out: &mut impl Write, text: &str) -> io::Result<()> {
    Ok(text.serialize(&mut Serializer::with_formatter(out, Inert))?)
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
}
