//! The only ways by which text from the ledger reaches the page.

use std::fmt::{self, Display, Formatter, Write};

use crate::text::printable;

/// A longer name is found by its start.
const LONGEST_QUERY: usize = 200;

/// One line of text, or an attribute's value.
pub struct Text<'a>(pub &'a str);

/// The address of a search for these words.
pub struct Search<'a>(pub &'a str);

impl Display for Text<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        printable(self.0).chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

impl Display for Search<'_> {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        // The index has the printable form of each name, and nothing of what was cut from one.
        let words = printable(self.0).replace('…', " ");
        f.write_str("#q=")?;
        let start = &words[..words.floor_char_boundary(LONGEST_QUERY)];
        start.bytes().try_for_each(|byte| match byte {
            b'/' | b'.' | b'-' | b'_' | b':' | b'~' => f.write_char(byte.into()),
            _ if byte.is_ascii_alphanumeric() => f.write_char(byte.into()),
            _ => write!(f, "%{byte:02X}"),
        })
    }
}
