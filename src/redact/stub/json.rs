//! JSON files. The stub is strict JSON even where the file has comments.

use super::template::{QUOTED, Template};
use crate::redact::document::{Node, json};

/// JSON has no comments, so this takes the place of the first mask.
const NOTICE: &str = "\"Redacted by aixgate.\"";

pub fn stub(text: &str, len: usize) -> Option<String> {
    let tree = json::parse_with_comments(text).ok()?;
    [Some(NOTICE), None].into_iter().find_map(|mut notice| {
        let mut template = Template::default();
        write(&mut template, &tree, 0, &mut notice);
        template.fit(QUOTED, len)
    })
}

fn write(out: &mut Template, node: &Node, depth: usize, notice: &mut Option<&str>) {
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
            match notice.take() {
                Some(notice) => out.text(notice),
                None => out.mask(),
            };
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
        write(out, value, depth + 1, notice);
    }
    if !children.is_empty() {
        out.layout("\n", 1).layout("  ", depth);
    }
    out.text(close);
}
