//! Showing text that a user, a file or an agent chose.

use std::ffi::OsStr;
use std::fmt::Write;
use std::os::unix::ffi::OsStrExt;

/// `text` as one line that is safe on a terminal. Controls, direction overrides and bytes that are
/// not UTF-8 are written as escapes.
pub fn printable(text: impl AsRef<OsStr>) -> String {
    let mut line = String::new();
    for chunk in text.as_ref().as_bytes().utf8_chunks() {
        for c in chunk.valid().chars() {
            if unprintable(c) {
                line.extend(c.escape_default());
            } else {
                line.push(c);
            }
        }
        for byte in chunk.invalid() {
            let _ = write!(line, "\\x{byte:02x}");
        }
    }
    line
}

/// Whether a terminal would act on `c`, or reorder the line for it.
pub fn unprintable(c: char) -> bool {
    let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || reorders
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_raw_bytes_are_spelled_out() {
        let name = OsStr::from_bytes(b"caf\xc3\xa9\x1b[2J\n\xff\xe2\x80\xae");
        assert_eq!(printable(name), r"café\u{1b}[2J\n\xff\u{202e}");
    }
}
