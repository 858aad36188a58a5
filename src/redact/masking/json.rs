//! Where the values of a JSON file lie. A parser gives no offsets, and gives up on a file that is
//! cut short, whose secrets must be masked all the same.

use memchr::memmem;

use super::fields::{Field, Keys, closing_quote, end_of_line};

const MAX_DEPTH: usize = 512;

/// `None` if a string is never closed, or the nesting is past the limit.
pub fn fields(text: &[u8], visit: &mut dyn FnMut(Field)) -> Option<()> {
    let mut keys = Keys::default();
    // For each open object or list, how many keys lead to it.
    let mut open = Vec::new();
    let mut at = if text.starts_with(b"\xef\xbb\xbf") {
        3
    } else {
        0
    };
    while at < text.len() {
        let start = at;
        at += 1;
        match &text[start..] {
            [b'{' | b'[', ..] if open.len() == MAX_DEPTH => return None,
            [b'{' | b'[', ..] => open.push(keys.depth()),
            [b'}' | b']', ..] => keys.truncate(open.pop().unwrap_or(0)),
            [b',' | b':' | b' ' | b'\t' | b'\r' | b'\n', ..] => {}
            [b'"', ..] => {
                let end = closing_quote(text, at, b"\"")?;
                at = end + 1;
                if text[at..].trim_ascii_start().starts_with(b":") {
                    let name = serde_json::from_slice::<String>(&text[start..at]);
                    keys.truncate(open.last().copied().unwrap_or(0));
                    keys.push(name.as_ref().map_or(&text[start..at], |it| it.as_bytes()))?;
                } else {
                    visit(keys.named(start + 1..end));
                }
            }
            [b'/', b'/', ..] => {
                at = end_of_line(text, start);
                visit(Keys::default().unnamed(start + 2..at));
            }
            [b'/', b'*', rest @ ..] => {
                let end = start + 2 + memmem::find(rest, b"*/")?;
                visit(Keys::default().unnamed(start + 2..end));
                at = end + 2;
            }
            _ => {
                let is_bare = |byte: &&u8| !b"{}[],:\" \t\r\n".contains(byte);
                at += text[at..].iter().take_while(is_bare).count();
                visit(Field {
                    is_text: false,
                    ..keys.named(start..at)
                });
            }
        }
    }
    Some(())
}
