//! Where a secret starts and ends in a command line whose arguments are joined by NUL.

use std::ops::Range;

use memchr::{memchr, memmem, memrchr};

use crate::redact::shapes::{is_base64, looks_random};

/// The offset of the first byte from `start` on that `accept` refuses.
pub fn skip(line: &[u8], start: usize, accept: impl Fn(u8) -> bool) -> usize {
    start
        + line[start..]
            .iter()
            .take_while(|&&byte| accept(byte))
            .count()
}

pub fn skip_blanks(line: &[u8], start: usize) -> usize {
    skip(line, start, |byte| matches!(byte, b' ' | b'\t'))
}

pub fn rest_of_argument(line: &[u8], start: usize) -> Range<usize> {
    start..skip(line, start, |byte| byte != 0)
}

/// The quote that `text` starts with. In a script inside a script, it is escaped.
pub fn quote(text: &[u8]) -> Option<&[u8]> {
    match text {
        [b'"' | b'\'', ..] => Some(&text[..1]),
        [b'\\', b'"' | b'\'', ..] => Some(&text[..2]),
        _ => None,
    }
}

fn ends_word(byte: u8) -> bool {
    byte.is_ascii_whitespace() || b"\0\"'`;&|<>)".contains(&byte)
}

/// A variable or a command that yields the secret, which belongs in the record.
fn is_reference(text: &[u8]) -> bool {
    matches!(
        text,
        [b'`', ..] | [b'$', b'(' | b'{', ..] | [b'$', b'A'..=b'Z', b'A'..=b'Z' | b'_', ..]
    )
}

/// The value at `start`: a whole argument, the inside of quotes, or a word.
pub fn at(line: &[u8], start: usize) -> Option<Range<usize>> {
    let range = match quote(&line[start..]) {
        _ if line[..start].ends_with(b"\0") => rest_of_argument(line, start),
        Some(b"\"") if is_reference(&line[start + 1..]) => return None,
        Some(quote) => quoted(line, start + quote.len(), quote),
        None if is_reference(&line[start..]) => return None,
        None => word(line, start),
    };
    (!range.is_empty()).then_some(range)
}

fn word(line: &[u8], start: usize) -> Range<usize> {
    let mut end = start;
    loop {
        match &line[end..] {
            [b'\\', b' ' | b';' | b'&' | b'|' | b')', ..] => end += 2,
            [b'\\', b'"' | b'\'', ..] | [b'$', b'(', ..] | [] => return start..end,
            [byte, ..] if ends_word(*byte) => return start..end,
            _ => end += 1,
        }
    }
}

fn quoted(line: &[u8], start: usize, quote: &[u8]) -> Range<usize> {
    // The quote closes something, as in `grep "token=" file`.
    if matches!(
        line[start..],
        [b' ' | b'\n', ..] | [b';' | b',' | b')', b' ' | b'\n', ..]
    ) {
        return start..start;
    }
    let mut end = start;
    loop {
        match &line[end..] {
            rest if rest.starts_with(quote) => return start..end,
            [b'$', b'(', ..] if quote != b"'" => return start..end,
            [] | [0, ..] => return word(line, start),
            [b'\\', 1..=255, ..] if quote == b"\"" => end += 2,
            _ => end += 1,
        }
    }
}

/// The rest of an HTTP header, which may hold spaces and semicolons.
pub fn rest_of_header(line: &[u8], start: usize) -> Option<Range<usize>> {
    let end = skip(line, start, |byte| !b"\0\r\n\"'`\\$".contains(&byte));
    (end > start).then_some(start..end)
}

/// The secret part of `user:password@`, given the offset after a URL's `://`.
pub fn user_info(line: &[u8], start: usize) -> Option<Range<usize>> {
    let end = skip(line, start, |byte| {
        !byte.is_ascii_whitespace() && !b"\0/\"'".contains(&byte)
    });
    let info = &line[start..][..memrchr(b'@', &line[start..end])?];
    password(line, start..start + info.len())
}

/// The secret part of `user:password`. Some services take a token as the user.
pub fn password(line: &[u8], pair: Range<usize>) -> Option<Range<usize>> {
    let colon = memchr(b':', &line[pair.clone()]).map(|colon| pair.start + colon);
    if looks_random(&line[pair.start..colon.unwrap_or(pair.end)]) {
        return Some(pair);
    }
    Some(colon? + 1..pair.end).filter(|range| !is_reference(&line[range.clone()]))
}

/// The body of a PEM block, given the offset after its `-----BEGIN`.
pub fn pem_body(line: &[u8], label: usize) -> Option<Range<usize>> {
    let near = &line[label..line.len().min(label + 64)];
    let start = label + memmem::find(near, b"-----")? + 5;
    let is_body =
        |byte: &u8| is_base64(byte) || byte.is_ascii_whitespace() || b"=\\:,".contains(byte);
    let length = (start..line.len())
        .take_while(|&at| is_body(&line[at]) && !line[at..].starts_with(b"-----"))
        .count();
    (length >= 16).then_some(start..start + length)
}
