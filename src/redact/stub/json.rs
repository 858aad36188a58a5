//! JSON files. The stub is strict JSON even where the file has comments.

use super::template::{QUOTED, Template};
use crate::redact::document::{Node, json};

pub fn stub(text: &str, len: usize) -> Option<String> {
    let mut template = Template::default();
    write(&mut template, &json::parse_with_comments(text).ok()?, 0);
    template.fit(QUOTED, len)
}

fn write(out: &mut Template, node: &Node, depth: usize) {
    let (open, close, children): (_, _, Vec<_>) = match node {
        Node::List(items) => ("[", "]", items.iter().map(|item| (None, item)).collect()),
        Node::Map(entries) => (
            "{",
            "}",
            entries
                .iter()
                .map(|(key, value)| (Some(key), value))
                .collect(),
        ),
        _ => {
            out.mask();
            return;
        }
    };
    out.text(open);
    for (index, (key, value)) in children.iter().enumerate() {
        out.text(if index > 0 { "," } else { "" })
            .layout("\n", 1)
            .layout("  ", depth + 1);
        if let Some(key) = key {
            let key = serde_json::Value::from(out.shown(key)).to_string();
            out.text(&key).text(":").layout(" ", 1);
        }
        write(out, value, depth + 1);
    }
    if !children.is_empty() {
        out.layout("\n", 1).layout("  ", depth);
    }
    out.text(close);
}
