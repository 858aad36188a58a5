//! Adding to a YAML file in place, so that its comments and its layout stay.

use anyhow::{Context, Result, ensure};
use saphyr_parser::{Event, Parser};
use serde_yaml::{Mapping, Value};

/// A value in the text, with the byte at which it starts.
enum Node {
    /// Each entry is a key, the byte at which it starts, and its value.
    Mapping(usize, Vec<(String, usize, Node)>),
    List(usize, Vec<Node>),
    Other(usize),
}

/// Adds a key that the top mapping lacks.
pub fn set(text: &str, key: &str, value: &str) -> Result<String> {
    let mut wanted = parse(text)?;
    mapping(&mut wanted)?.insert(key.into(), serde_yaml::from_str(value)?);
    checked(insert(text, &[key], value, false), &wanted)
}

/// Puts `entry` first in the list at `keys`, unless it is there.
pub fn add_to_list(text: &str, keys: [&str; 2], entry: &str) -> Result<String> {
    let (mut wanted, value) = (parse(text)?, serde_yaml::from_str::<Value>(entry)?);
    let mut place = &mut wanted;
    for key in keys {
        place = mapping(place)?.entry(key.into()).or_insert(Value::Null);
    }
    if place.is_null() {
        *place = Value::Sequence(Vec::new());
    }
    let list = place.as_sequence_mut().context("a list was expected")?;
    if list.contains(&value) {
        return Ok(text.into());
    }
    list.insert(0, value);
    checked(insert(text, &keys, entry, true), &wanted)
}

fn parse(text: &str) -> Result<Value> {
    Ok(super::parse(text.as_bytes())?.0)
}

fn mapping(value: &mut Value) -> Result<&mut Mapping> {
    if value.is_null() {
        *value = Mapping::new().into();
    }
    value.as_mapping_mut().context("a mapping was expected")
}

/// An anchor, or an unusual layout, can make an insertion mean something else.
fn checked(new: Option<String>, wanted: &Value) -> Result<String> {
    let new = new.filter(|new| parse(new).is_ok_and(|found| found == *wanted));
    ensure!(new.is_some(), "its layout cannot be added to safely");
    Ok(new.unwrap_or_default())
}

fn insert(text: &str, mut keys: &[&str], value: &str, in_list: bool) -> Option<String> {
    let body = text.trim_start_matches('\u{feff}');
    let end_of_line = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let line_start = |at: usize| body[..at].rfind('\n').map_or(0, |at| at + 1);
    let top = tree(body);
    // The last node on the way that exists, and where its key starts.
    let (mut node, mut key_at) = (top.as_ref(), None);
    while let (Some(Node::Mapping(_, entries)), [key, rest @ ..]) = (node, keys)
        && let Some((_, at, value)) = entries.iter().find(|(name, ..)| name == key)
    {
        (node, key_at, keys) = (Some(value), Some(*at), rest);
    }
    let as_block = |indent: usize| {
        let mut lines: Vec<_> = keys.iter().map(|key| format!("{key}:")).collect();
        match in_list {
            true => lines.push(format!("- {value}")),
            false => lines = vec![format!("{} {value}", lines.concat())],
        }
        let indented =
            |(depth, line)| format!("{}{line}{end_of_line}", " ".repeat(indent + 2 * depth));
        lines
            .into_iter()
            .enumerate()
            .map(indented)
            .collect::<String>()
    };
    let as_flow = || match keys {
        [] => value.to_owned(),
        [key] if !in_list => format!("{key}: {value}"),
        [key] => format!("{key}: [{value}]"),
        _ => format!("{}: [{value}]}}", keys.join(": {")),
    };
    let (at, added) = match node {
        Some(Node::Mapping(at, _) | Node::List(at, _)) if body[*at..].starts_with(['{', '[']) => {
            let is_empty = body[at + 1..].trim_start().starts_with(['}', ']']);
            (at + 1, as_flow() + if is_empty { "" } else { ", " })
        }
        // A new section reads best at the end, and `profile` and `extends` at the start.
        Some(Node::Mapping(_, entries))
            if key_at.is_none() && in_list && !body.contains("\n...") =>
        {
            let first = entries.first()?.1;
            (body.len(), as_block(first - line_start(first)))
        }
        Some(Node::Mapping(_, entries)) => {
            let first = entries.first()?.1;
            (line_start(first), as_block(first - line_start(first)))
        }
        Some(Node::List(_, entries)) => {
            let (Node::Mapping(first, _) | Node::List(first, _) | Node::Other(first)) =
                entries.first()?;
            let dash = body[..*first].rfind('-')?;
            (line_start(dash), as_block(dash - line_start(dash)))
        }
        // A key with nothing after it, or a file with nothing in it.
        Some(Node::Other(_)) | None => match key_at {
            Some(key) => {
                let next_line = body[key..].find('\n').map_or(body.len(), |at| key + at + 1);
                (next_line, as_block(key - line_start(key) + 2))
            }
            None => (body.len(), as_block(0)),
        },
    };
    let is_unended = at == body.len() && !body.is_empty() && !body.ends_with('\n');
    let added = if is_unended {
        end_of_line.to_owned() + &added
    } else {
        added
    };
    let (before, after) = text.split_at(text.len() - body.len() + at);
    Some(format!("{before}{added}{after}"))
}

/// The text has been parsed before, so its nesting is within the limit.
fn tree(text: &str) -> Option<Node> {
    let lines: Vec<_> = text.split_inclusive('\n').collect();
    let starts: Vec<_> = (lines.iter())
        .scan(0, |next, line| {
            Some(std::mem::replace(next, *next + line.len()))
        })
        .collect();
    // The parser counts characters.
    let byte = |line: usize, column: usize| {
        let index = line.checked_sub(1)?;
        Some(starts.get(index)? + lines[index].char_indices().nth(column)?.0)
    };
    let mut events = Parser::new_from_str(text)
        .map_while(Result::ok)
        .map(|(event, span)| {
            (
                event,
                byte(span.start.line(), span.start.col()).unwrap_or(text.len()),
            )
        });
    events.find(|(event, _)| matches!(event, Event::DocumentStart(_)))?;
    node(&mut events)
}

/// `None` at the end of the list that is open.
fn node<'a>(events: &mut impl Iterator<Item = (Event<'a>, usize)>) -> Option<Node> {
    Some(match events.next()? {
        (Event::MappingStart(..), at) => {
            let mut entries = Vec::new();
            while let (Event::Scalar(key, ..), key_at) = events.next()? {
                entries.push((key.into_owned(), key_at, node(events)?));
            }
            Node::Mapping(at, entries)
        }
        (Event::SequenceStart(..), at) => {
            Node::List(at, std::iter::from_fn(|| node(events)).collect())
        }
        (Event::Scalar(..) | Event::Alias(_), at) => Node::Other(at),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_joins_a_list_in_the_files_own_style() {
        for (before, after) in [
            ("", "a:\n  b:\n    - x\n"),
            ("# é\nk: 1", "# é\nk: 1\na:\n  b:\n    - x\n"),
            ("a: # none\nk: 1\n", "a: # none\n  b:\n    - x\nk: 1\n"),
            ("a:\n    c: [é]\n", "a:\n    b:\n      - x\n    c: [é]\n"),
            ("a:\n  b:\n  c: 1\n", "a:\n  b:\n    - x\n  c: 1\n"),
            (
                "a:\n  b:\n  - y-z # why\n",
                "a:\n  b:\n  - x\n  - y-z # why\n",
            ),
            ("a:\n  b:\n    - p: 1\n", "a:\n  b:\n    - x\n    - p: 1\n"),
            (
                "\u{feff}a:\r\n  b:\r\n    - y\r\n",
                "\u{feff}a:\r\n  b:\r\n    - x\r\n    - y\r\n",
            ),
            ("a: {é: 1, b: [y]}\n", "a: {é: 1, b: [x, y]}\n"),
            ("a: {c: 1}\n", "a: {b: [x], c: 1}\n"),
            ("a:\n  b: []\n", "a:\n  b: [x]\n"),
            ("{k: 1}", "{a: {b: [x]}, k: 1}"),
            ("a: {b: [x]}", "a: {b: [x]}"),
        ] {
            assert_eq!(add_to_list(before, ["a", "b"], "x").unwrap(), after);
        }
        assert_eq!(
            set("# top\na: 1\n", "k", "v").unwrap(),
            "# top\nk: v\na: 1\n"
        );
    }

    #[test]
    fn a_list_that_an_alias_shares_is_left_alone() {
        let shared = "a:\n  b: &both [y]\n  c: *both\n";
        assert!(add_to_list(shared, ["a", "b"], "x").is_err());
    }
}
