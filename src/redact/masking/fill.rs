//! What stands in place of a secret. Test suites check their settings before they start, so a mask
//! is of the secret's kind where that tells nothing: digits, hexadecimal, a token of its issuer.

use std::ops::Range;

use crate::redact::names::ends_with;
use crate::redact::shapes::prefix_length;

const WORD: &[u8] = b"REDACTED";
const SHORTEST_HEXADECIMAL: usize = 16;
/// A server refuses a false `Authorization`, even for a public repository, and ignores this.
const HARMLESS_HEADER: &[u8] = b"X-Redacted: ";

/// Masks `parts` of the `value` of the key `name`.
pub fn hide(value: &mut [u8], mut parts: Vec<Range<usize>>, name: &str) {
    parts.retain(|part| !part.is_empty());
    if !parts.is_empty()
        && ends_with(name.as_bytes(), "extraheader")
        && value.len() > HARMLESS_HEADER.len()
    {
        let (header, rest) = value.split_at_mut(HARMLESS_HEADER.len());
        header.copy_from_slice(HARMLESS_HEADER);
        return rest.fill(b'x');
    }
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        if overlaps {
            earlier.end = earlier.end.max(later.end);
        }
        overlaps
    });
    for Range { start, end } in parts {
        // Half of an escape such as `\"` would end a string early.
        let splits_escape = |at: usize| {
            value[..at]
                .iter()
                .rev()
                .take_while(|it| **it == b'\\')
                .count()
                % 2
        };
        let part = start - splits_escape(start)..value.len().min(end + splits_escape(end));
        fill(&mut value[part]);
    }
}

fn fill(secret: &mut [u8]) {
    let is_hexadecimal = secret.len() >= SHORTEST_HEXADECIMAL
        && secret
            .iter()
            .all(|it| it.is_ascii_hexdigit() || *it == b'-');
    if is_hexadecimal {
        return secret
            .iter_mut()
            .filter(|it| **it != b'-')
            .for_each(|it| *it = b'0');
    }
    if secret.iter().all(u8::is_ascii_digit) {
        // JSON and TOML allow no leading zero.
        return secret.fill(b'1');
    }
    let prefix = prefix_length(secret).unwrap_or(0);
    let padding = secret[prefix..]
        .iter()
        .rev()
        .take(2)
        .take_while(|it| **it == b'=')
        .count();
    let end = secret.len() - padding;
    let body = &mut secret[prefix..end];
    let word = if body.len() >= WORD.len() { WORD } else { &[] };
    let mut letters = word.iter().copied().chain(std::iter::repeat(b'x'));
    // Line breaks stay, with the backslash before them and the indentation after them.
    let mut in_margin = false;
    for at in 0..body.len() {
        let is_break = |byte: &u8| b"\r\n".contains(byte);
        in_margin = is_break(&body[at]) || in_margin && body[at] == b' ';
        let continues = body[at] == b'\\' && body.get(at + 1).is_some_and(is_break);
        if !in_margin && !continues {
            body[at] = letters.next().unwrap_or(b'x');
        }
    }
}
