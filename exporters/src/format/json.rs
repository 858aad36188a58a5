//! Writing a JSON object straight into a buffer. serde_json writes every value that is not ours.

use std::fmt::Display;
use std::io::{self, Write};

use jiff::Timestamp;
use jiff::fmt::temporal::DateTimePrinter;
use serde::Serialize;
use serde_json::ser::Formatter;

use super::{Fields, is_active, is_plain};

/// Each member is written with a comma after it, and the closing brace replaces the last comma.
pub struct Object<'a>(&'a mut Vec<u8>);

impl Object<'_> {
    pub fn write(out: &mut Vec<u8>, members: impl FnOnce(&mut Object)) {
        out.push(b'{');
        members(&mut Object(out));
        close(out, b'}');
    }

    /// Begins a member whose value `value` writes as JSON.
    #[inline]
    pub fn member(&mut self, key: &'static str, value: impl FnOnce(&mut Vec<u8>)) -> &mut Self {
        self.0.push(b'"');
        self.0.extend_from_slice(key.as_bytes());
        self.0.extend_from_slice(b"\":");
        value(self.0);
        self.0.push(b',');
        self
    }

    #[inline]
    pub fn value(&mut self, key: &'static str, value: impl Serialize) -> &mut Self {
        self.member(key, |out| put(out, value))
    }

    /// A string of our own, which needs no escapes.
    #[inline]
    pub fn word(&mut self, key: &'static str, word: &'static str) -> &mut Self {
        self.member(key, |out| {
            out.push(b'"');
            out.extend_from_slice(word.as_bytes());
            out.push(b'"');
        })
    }

    #[inline]
    pub fn string(&mut self, key: &'static str, text: &str) -> &mut Self {
        self.member(key, |out| {
            quoted(out, |out| out.extend_from_slice(text.as_bytes()))
        })
    }

    /// An empty one is left out.
    #[inline]
    pub fn text(&mut self, key: &'static str, text: &str) -> &mut Self {
        match text {
            "" => self,
            _ => self.string(key, text),
        }
    }

    pub fn shown(&mut self, key: &'static str, value: impl Display) -> &mut Self {
        self.member(key, |out| quoted(out, |out| drop(write!(out, "{value}"))))
    }

    pub fn time(&mut self, key: &'static str, time: Timestamp) -> &mut Self {
        const PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(6));
        self.member(key, |out| {
            out.push(b'"');
            let _ = PRINTER.print_timestamp(&time, &mut *out);
            out.push(b'"');
        })
    }

    pub fn optional(&mut self, key: &'static str, value: Option<impl Serialize>) -> &mut Self {
        match value {
            Some(value) => self.value(key, value),
            None => self,
        }
    }

    #[inline]
    pub fn object(&mut self, key: &'static str, members: impl FnOnce(&mut Object)) -> &mut Self {
        self.member(key, |out| Object::write(out, members))
    }

    /// `value` must serialize as an object that has members.
    pub fn members_of(&mut self, value: impl Serialize) {
        let brace = self.0.len();
        put(&mut *self.0, value);
        self.0.remove(brace);
        self.0.pop();
        self.0.push(b',');
    }
}

impl Fields for Object<'_> {
    fn text(&mut self, key: &'static str, value: &str) -> &mut Self {
        self.text(key, value)
    }

    fn number(&mut self, key: &'static str, value: Option<i64>) -> &mut Self {
        self.optional(key, value)
    }

    fn flag(&mut self, key: &'static str, value: Option<bool>) -> &mut Self {
        self.optional(key, value)
    }
}

/// Makes a string of the text that `write` appends. Nearly all need no escape, and finding that out
/// takes a fraction of the time that escaping does.
#[inline]
fn quoted(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len();
    out.push(b'"');
    write(out);
    if is_plain(&out[start + 1..], b'"') {
        return out.push(b'"');
    }
    let text = out.split_off(start);
    put(out, String::from_utf8_lossy(&text[1..]));
}

/// Ends a list or object whose items each have a comma after them.
pub fn close(out: &mut Vec<u8>, bracket: u8) {
    out.pop_if(|last| *last == b',');
    out.push(bracket);
}

#[inline]
pub fn put(out: impl Write, value: impl Serialize) {
    let mut json = serde_json::Serializer::with_formatter(out, Inert);
    (value.serialize(&mut json)).expect("only strings and numbers, into memory");
}

/// Escapes more characters than JSON asks for.
struct Inert;

impl Formatter for Inert {
    #[inline]
    fn write_string_fragment<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().fold(0, u8::max) <= b'~' {
            return out.write_all(text.as_bytes());
        }
        text.chars().try_for_each(|c| match is_active(c) {
            true => write!(out, "\\u{:04x}", u32::from(c)),
            false => write!(out, "{c}"),
        })
    }
}
