//! Editing git's settings. A key's value is the list of all its entries.

use std::ops::Range;

use super::{Key, Values, spliced, whole_lines};
use crate::guard::git_config::{Entry, parse_with_spans};
use crate::redact::document::Node;

pub fn values(text: &str) -> Option<Values> {
    let mut values = Values::new();
    for (entry, _) in entries(text)? {
        let value = entry.value.as_deref().map(String::from_utf8_lossy);
        let list = values.entry(key_of(&entry)).or_insert(Node::List(vec![]));
        if let Node::List(list) = list {
            list.push(value.map_or(Node::Null, |text| Node::Text(text.into())));
        }
    }
    Some(values)
}

pub fn set(text: &str, key: &Key, source: Option<&str>) -> Option<String> {
    let source = source.unwrap_or_default();
    let line = |(_, span): (Entry, Range<usize>)| format!("\t{}\n", &source[span]);
    let wanted = entries(source)?
        .into_iter()
        .filter(|it| key_of(&it.0) == *key);
    let mut lines: String = wanted.map(line).collect();
    let (_, section) = key.split_last()?;
    let mut present = entries(text)?;
    present.retain(|(entry, _)| key_of(entry).split_last().is_some_and(|it| it.1 == section));
    let mut edited = text.to_owned();
    // The new lines take the place of the last old one, so that they stay on their side of an include.
    for (_, span) in present.iter().rev().filter(|it| key_of(&it.0) == *key) {
        let span = with_header_if_left_bare(&edited, span.clone(), lines.is_empty());
        edited = spliced(&edited, span, &std::mem::take(&mut lines));
    }
    if lines.is_empty() {
        return Some(edited);
    }
    let (at, added) = match (present.last(), section) {
        (Some((_, span)), _) => (span.end, format!("\n{}", lines.strip_suffix('\n')?)),
        (None, [name]) => (text.len(), format!("[{name}]\n{lines}")),
        (None, [name, subsection]) => {
            let subsection = subsection.replace('\\', r"\\").replace('"', "\\\"");
            (text.len(), format!("[{name} \"{subsection}\"]\n{lines}"))
        }
        _ => return None,
    };
    let is_in_line = present.is_empty() && !text.is_empty() && !text.ends_with('\n');
    Some(spliced(
        text,
        at..at,
        &(if is_in_line { "\n" } else { "" }.to_owned() + &added),
    ))
}

/// The lines of an entry. Like git, this takes the header along with a section's only entry.
fn with_header_if_left_bare(text: &str, span: Range<usize>, is_removed: bool) -> Range<usize> {
    let lines = whole_lines(text, span);
    let (before, after) = (&text[..lines.start], &text[lines.end..]);
    let previous = before.split_inclusive('\n').next_back().unwrap_or_default();
    let is_header =
        previous.starts_with('[') && previous.ends_with("]\n") && !previous.contains('=');
    match is_removed && is_header && (after.is_empty() || after.starts_with('[')) {
        true => lines.start - previous.len()..lines.end,
        false => lines,
    }
}

fn entries(text: &str) -> Option<Vec<(Entry, Range<usize>)>> {
    parse_with_spans(text.as_bytes()).ok()
}

fn key_of(entry: &Entry) -> Key {
    let mut key = vec![entry.header.section.clone()];
    key.extend(entry.subsection().map(String::from));
    key.push(entry.name.clone());
    key
}
