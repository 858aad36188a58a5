//! The values of a file, each with its bytes and the keys that lead to it.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

const MAX_DEPTH: usize = 512;

/// It has a random key, so nobody can find two places that have the same hash.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// A hash of the keys that lead to a value. It stays the same when the file is laid out anew.
pub type Place = u64;

pub struct Field<'a> {
    /// From the outermost in. A list's items have the list's keys.
    pub keys: &'a [String],
    /// The innermost key. It is empty for a comment, and for other text that no key names.
    pub name: &'a str,
    pub place: Place,
    /// Without its quotes.
    pub value: Range<usize>,
    /// False for JSON's numbers and constants, which other text cannot take the place of.
    pub is_text: bool,
}

/// The keys that lead to where a reader is.
#[derive(Default)]
pub struct Keys {
    names: Vec<String>,
    places: Vec<Place>,
}

impl Keys {
    pub fn depth(&self) -> usize {
        self.names.len()
    }

    /// `None` past the limit of nesting.
    pub fn push(&mut self, name: &[u8]) -> Option<()> {
        self.places
            .push(HASHER.hash_one((self.places.last(), name)));
        self.names.push(String::from_utf8_lossy(name).into_owned());
        (self.depth() <= MAX_DEPTH).then_some(())
    }

    pub fn truncate(&mut self, depth: usize) {
        self.names.truncate(depth);
        self.places.truncate(depth);
    }

    /// The value of the innermost key.
    pub fn named(&self, value: Range<usize>) -> Field<'_> {
        Field {
            keys: &self.names,
            name: self.names.last().map_or("", String::as_str),
            place: self.places.last().copied().unwrap_or_default(),
            value,
            is_text: true,
        }
    }

    /// Text that stands among the keys, and belongs to none.
    pub fn unnamed(&self, value: Range<usize>) -> Field<'_> {
        let field = self.named(value);
        Field {
            name: "",
            place: !field.place,
            ..field
        }
    }
}

/// The offset of the first `quote` from `start` on that no backslash escapes.
pub fn closing_quote(text: &[u8], mut start: usize, quote: &[u8]) -> Option<usize> {
    while !text.get(start..)?.starts_with(quote) {
        start += if *text.get(start)? == b'\\' && quote[0] == b'"' {
            2
        } else {
            1
        };
    }
    Some(start)
}

/// The offset of the line break that ends the line at `start`, or of the text's end.
pub fn end_of_line(text: &[u8], start: usize) -> usize {
    memchr::memchr2(b'\n', b'\r', &text[start..]).map_or(text.len(), |at| start + at)
}
