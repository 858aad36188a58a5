//! dotenv files. Their loaders disagree on where a value ends, so a line gives a key only when both
//! the dotenv libraries and a shell would take it for the start of an assignment.

use std::collections::HashSet;

use super::agent_settings::mask_would_harm;
use super::template::{BARE, Template};
use crate::redact::shapes::{is_base64_tail, looks_secret};

struct Assignment<'a> {
    exported: bool,
    key: &'a str,
    value: &'a str,
}

pub fn stub(text: &str, len: usize, is_set: &dyn Fn(&str) -> bool) -> Option<String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut template = Template::default();
    let mut above = "";
    for Assignment {
        exported,
        key,
        value,
    } in assignments(&text)?
    {
        let is_tail = is_base64_tail(key, value, std::mem::replace(&mut above, value));
        if is_tail || looks_secret(key.as_bytes()) {
            continue;
        }
        let export = if exported { "export " } else { "" };
        if mask_would_harm(key, is_set) {
            // The `#` takes the room of the `=` where there is no other.
            template
                .line()
                .text("#")
                .text(export)
                .text(key)
                .layout("=***", 1);
        } else {
            template.line().text(export).text(key).text("=").mask();
        }
    }
    template.fit(BARE, len)
}

fn assignments(text: &str) -> Option<Vec<Assignment<'_>>> {
    let inside_value = lines_a_shell_joins(text);
    let mut found = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        let joined = inside_value.contains(&(text.len() - rest.len()));
        let line = first_line(rest).trim_start();
        let mut end = first_line(rest).len();
        if let Some(mut assignment) = assignment(line) {
            let value = &rest[end - assignment.value.len()..];
            end += value_length(value)? - assignment.value.len();
            assignment.value = assignment.value.split(" #").next()?.trim_end();
            found.extend((!joined).then_some(assignment));
        } else if !(joined || line.is_empty() || line.starts_with('#') || is_passed_through(line)) {
            return None;
        }
        rest = rest.get(end + 1..).unwrap_or_default();
    }
    Some(found)
}

fn first_line(text: &str) -> &str {
    text.split_once('\n').map_or(text, |(line, _)| line)
}

fn without_export(line: &str) -> Option<&str> {
    Some(
        line.strip_prefix("export")?
            .strip_prefix([' ', '\t'])?
            .trim_start(),
    )
}

/// A name alone, with which Docker and shells pass a variable on.
fn is_passed_through(line: &str) -> bool {
    let name = without_export(line).unwrap_or(line).trim_end();
    name.chars()
        .all(|c| matches!(c, 'A'..='Z' | '0'..='9' | '_'))
}

fn assignment(line: &str) -> Option<Assignment<'_>> {
    let after_export = without_export(line);
    let line = after_export.unwrap_or(line);
    let (key, rest) =
        line.split_at(line.find(|c: char| !c.is_alphanumeric() && !"_.-".contains(c))?);
    let value = rest
        .trim_start()
        .strip_prefix('=')
        .or_else(|| rest.strip_prefix(": "))?;
    (!key.is_empty()).then(|| Assignment {
        exported: after_export.is_some(),
        key,
        value: value.trim_start(),
    })
}

/// How far the value at the start of `text` reaches, to the end of its last line.
fn value_length(text: &str) -> Option<usize> {
    let mut quotes = ["\"\"\"", "'''", "\"", "'", "`"].into_iter();
    let Some(quote) = quotes.find(|quote| text.starts_with(quote)) else {
        return Some(first_line(text).len());
    };
    let mut end = quote.len();
    while !text.as_bytes().get(end..)?.starts_with(quote.as_bytes()) {
        end += if text.as_bytes().get(end)? == &b'\\' {
            2
        } else {
            1
        };
    }
    end += quote.len();
    let after = first_line(&text[end..]);
    // Otherwise the closing quote is more likely the opening one of a later value.
    let ends_cleanly = after.trim().is_empty() || after.trim_start().starts_with('#');
    (ends_cleanly || !text[..end].contains('\n')).then_some(end + after.len())
}

/// The offsets of the lines that start after a backslash or inside a shell's quotes, which may open
/// in the middle of a value. Where quotes do not pair up, the file is not meant for a shell.
fn lines_a_shell_joins(text: &str) -> HashSet<usize> {
    let (mut continued, mut quoted) = (HashSet::new(), HashSet::new());
    let (mut quote, mut in_comment, mut escaped, mut previous) = (None, false, false, b'\n');
    for (at, byte) in text.bytes().enumerate() {
        let is_escaped = std::mem::take(&mut escaped);
        match byte {
            b'\n' if in_comment => in_comment = false,
            b'\n' if previous == b'\\' => continued.extend([at + 1]),
            b'\n' if quote.is_some() => quoted.extend([at + 1]),
            _ if in_comment || is_escaped => {}
            b'\\' if quote != Some(b'\'') => escaped = true,
            _ if quote == Some(byte) => quote = None,
            _ if quote.is_some() => {}
            b'"' | b'\'' | b'`' => quote = Some(byte),
            b'#' => in_comment = previous.is_ascii_whitespace(),
            _ => {}
        }
        previous = byte;
    }
    if quote.is_none() {
        continued.extend(quoted);
    }
    continued
}
