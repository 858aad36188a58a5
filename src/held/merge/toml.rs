//! Editing TOML.

use std::ops::Range;

use toml::de::{DeTable, DeValue};

use super::{Key, spliced, whole_lines};

/// Texts that may have `key` as `source` has it. Which is valid depends on how `text` spells its tables.
pub fn set(text: &str, key: &Key, source: Option<&str>) -> Option<Vec<String>> {
    let present = spans(text, key)?;
    let whole = (present.len() == key.len())
        .then(|| present.last())
        .flatten();
    let Some(source) = source else {
        let (name, value) = whole?;
        let line_start = text[..name.start].rfind('\n').map_or(0, |end| end + 1);
        let range = whole_lines(text, line_start..value.end.max(name.end));
        return Some(vec![spliced(text, range, "")]);
    };
    let value = source.get(spans(source, key)?.pop()?.1)?;
    if let Some((_, span)) = whole {
        return Some(vec![spliced(text, span.clone(), value)]);
    }
    // Either a dotted key at the top of a table that is there, or a new table at the end.
    let mut tops = vec![(0, 0)];
    for (depth, (_, span)) in (1..).zip(&present) {
        let line_end = text[span.end..].find('\n').map(|end| span.end + end + 1);
        tops.extend(
            line_end
                .filter(|_| text[span.start..].starts_with('['))
                .map(|at| (depth, at)),
        );
    }
    let (depth, at) = tops.pop()?;
    let in_place = spliced(
        text,
        at..at,
        &format!("{} = {value}\n", dotted(&key[depth..])),
    );
    let (table, name) = key.split_at(key.len() - 1);
    let at_end = format!("{text}\n[{}]\n{} = {value}\n", dotted(table), dotted(name));
    Some(match depth == table.len() {
        true => vec![in_place],
        false => vec![at_end, in_place],
    })
}

/// Where each name of `key` and its value are, as far as `text` has them.
fn spans(text: &str, key: &Key) -> Option<Vec<(Range<usize>, Range<usize>)>> {
    let root = DeTable::parse(text).ok()?;
    let (mut table, mut spans) = (root.get_ref(), Vec::new());
    for name in key {
        let Some((name, value)) = table.iter().find(|(it, _)| it.get_ref() == name) else {
            break;
        };
        spans.push((name.span(), value.span()));
        match value.get_ref() {
            DeValue::Table(inner) => table = inner,
            _ => break,
        }
    }
    Some(spans)
}

fn dotted(names: &[String]) -> String {
    let is_bare = |name: &str| {
        !name.is_empty()
            && (name.bytes()).all(|it| it.is_ascii_alphanumeric() || b"_-".contains(&it))
    };
    let spell = |name: &String| match is_bare(name) {
        true => name.clone(),
        false => serde_json::Value::from(name.as_str()).to_string(),
    };
    names.iter().map(spell).collect::<Vec<_>>().join(".")
}
