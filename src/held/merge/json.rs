//! Editing JSON, with or without comments.

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

use super::{Key, spliced, whole_lines};

pub fn set(text: &str, key: &Key, source: Option<&str>) -> Option<String> {
    let text = if text.trim_ascii().is_empty() {
        "{}\n"
    } else {
        text
    };
    let root = parse(text)?;
    let (object, rest) = descend(&root, key);
    let Some(source) = source else {
        return remove(text, object, rest);
    };
    let source_root = parse(source)?;
    let (holder, last) = descend(&source_root, key);
    let range = holder.get(last.first()?)?.value.range();
    let (name, below) = rest.split_first()?;
    let wrap = |value, name: &String| format!("{{{}: {value}}}", quoted(name));
    let value = (below.iter().rev()).fold(source[range.start..range.end].to_owned(), wrap);
    if let Some(present) = object.get(name).map(|it| it.value.range()) {
        return (below.is_empty()).then(|| spliced(text, present.start..present.end, &value));
    }
    let property = format!("{}: {value}", quoted(name));
    let Some(last) = object.properties.last() else {
        let at = object.range.start + 1;
        return Some(spliced(text, at..at, &property));
    };
    let before = &text[..last.range.start];
    let indentation = &before[before.trim_ascii_end().len()..];
    let at = last.range.end;
    Some(spliced(text, at..at, &format!(",{indentation}{property}")))
}

fn remove(text: &str, object: &Object, rest: &[String]) -> Option<String> {
    let [name] = rest else { return None };
    let index = (object.properties.iter()).position(|it| it.name.as_str() == name)?;
    let range = object.properties[index].range;
    if let Some(after) = text[range.end..].trim_ascii_start().strip_prefix(',') {
        let with_comma = range.start..text.len() - after.len();
        return Some(spliced(text, whole_lines(text, with_comma), ""));
    }
    let text = spliced(text, whole_lines(text, range.start..range.end), "");
    let Some(previous) = index.checked_sub(1) else {
        return Some(text);
    };
    let end = object.properties[previous].range.end;
    let comma = end + text[end..].find(',')?;
    Some(spliced(&text, comma..comma + 1, ""))
}

/// The innermost object on the way to `key`, and the names that are left from there.
fn descend<'a, 'k>(
    mut object: &'a Object<'a>,
    mut key: &'k [String],
) -> (&'a Object<'a>, &'k [String]) {
    while let [name, rest @ ..] = key
        && let Some(inner) = object.get_object(name).filter(|_| !rest.is_empty())
    {
        (object, key) = (inner, rest);
    }
    (object, key)
}

fn parse(text: &str) -> Option<Object<'_>> {
    let parsed = parse_to_ast(text, &CollectOptions::default(), &ParseOptions::default());
    match parsed.ok()?.value? {
        Value::Object(object) => Some(object),
        _ => None,
    }
}

fn quoted(name: &str) -> String {
    serde_json::Value::from(name).to_string()
}
