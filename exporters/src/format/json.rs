//! Describing JSON objects for serde_json, which writes them.
//!
//! The formats nest many small objects whose members come and go. [`object`] lists those members
//! where a derived type would need a struct for each object, and builds no tree in memory.

use std::fmt::{self, Display};
use std::io::{self, Write};

use jiff::Timestamp;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::ser::Formatter;

use super::is_active;

/// Some of an object's members, in order.
pub trait Members {
    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

pub struct Object<M>(M);

/// A member that is left out if it has no value.
pub struct Member<V>(&'static str, Option<V>);

pub fn object() -> Object<()> {
    Object(())
}

impl<M> Object<M> {
    pub fn with<V>(self, key: &'static str, value: V) -> Object<(M, Member<V>)> {
        self.optional(key, Some(value))
    }

    pub fn optional<V>(self, key: &'static str, value: Option<V>) -> Object<(M, Member<V>)> {
        self.and(Member(key, value))
    }

    /// An empty one is left out.
    pub fn text<'a>(self, key: &'static str, text: &'a str) -> Object<(M, Member<&'a str>)> {
        self.optional(key, Some(text).filter(|it| !it.is_empty()))
    }

    pub fn and<N>(self, more: N) -> Object<(M, N)> {
        Object((self.0, more))
    }
}

impl<M: Members> Serialize for Object<M> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.write(&mut map)?;
        map.end()
    }
}

impl Members for () {
    fn write<M: SerializeMap>(&self, _: &mut M) -> Result<(), M::Error> {
        Ok(())
    }
}

impl<A: Members, B: Members> Members for (A, B) {
    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.0.write(map)?;
        self.1.write(map)
    }
}

impl<V: Serialize> Members for Member<V> {
    fn write<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        (self.1.as_ref()).map_or(Ok(()), |value| map.serialize_entry(self.0, value))
    }
}

/// A value as the string that it displays.
pub struct Shown<D>(pub D);

impl<D: Display> Serialize for Shown<D> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

/// RFC 3339, in microseconds.
pub fn time(time: Timestamp) -> Shown<impl Display> {
    Shown(fmt::from_fn(move |f| write!(f, "{time:.6}")))
}

/// What [`put`] wrote earlier, to go into an envelope as it is.
pub struct Encoded<'a>(pub &'a [u8]);

impl Serialize for Encoded<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(self.0)
    }
}

pub fn put(out: &mut Vec<u8>, value: impl Serialize) {
    let mut json = serde_json::Serializer::with_formatter(out, Inert);
    (value.serialize(&mut json)).expect("only strings and numbers, into memory");
}

pub fn to_bytes(value: impl Serialize) -> Vec<u8> {
    let mut out = Vec::new();
    put(&mut out, value);
    out
}

/// Escapes more characters than JSON asks for, and passes [`Encoded`] bytes through.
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

    fn write_byte_array<W: Write + ?Sized>(&mut self, out: &mut W, json: &[u8]) -> io::Result<()> {
        out.write_all(json)
    }
}
