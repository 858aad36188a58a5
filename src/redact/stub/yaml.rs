//! YAML files.

use std::collections::{HashMap, HashSet};

use super::template::{QUOTED, Template};
use crate::redact::document::{Node, yaml};

const AFTER_COLON: &[&str] = &[" REDACTED", " \"***\"", " 0"];

pub fn stub(text: &str, len: usize) -> Option<String> {
    let mut tree = yaml::parse(text).ok()?;
    if !has_children(&tree) {
        return None;
    }
    let mut block = Template::default();
    spell_keys(&mut tree, &written_keys(text), &mut block);
    write_block(&mut block, &tree, 0, 0);
    // Written out in block style, a file that uses aliases or flow style may outgrow itself.
    block
        .fit(AFTER_COLON, len)
        .or_else(|| flow(&tree).fit(QUOTED, len))
        .or_else(|| block.fit(&[""], len))
}

fn children(node: &Node) -> Vec<(Option<&str>, &Node)> {
    match node {
        Node::List(items) => items.iter().map(|item| (None, item)).collect(),
        Node::Map(entries) => entries
            .iter()
            .map(|(key, value)| (Some(key.as_str()), value))
            .collect(),
        _ => Vec::new(),
    }
}

fn has_children(node: &Node) -> bool {
    !children(node).is_empty()
}

/// The last word of each key that stands before a colon. Any other key of the tree is a value in
/// disguise: it came from an alias (`*password : x`), or from braces (`password: {hunter2}`).
fn written_keys(text: &str) -> HashSet<&str> {
    let pieces = text.split(':').zip(text.split(':').skip(1));
    let keys = pieces.filter(|(before, after)| {
        after.is_empty() || after.starts_with(char::is_whitespace) || before.ends_with(['"', '\''])
    });
    keys.map(|(before, _)| last_word(before)).collect()
}

fn last_word(text: &str) -> &str {
    let is_gap = |c: char| c.is_whitespace() || "\"'{[,:".contains(c);
    text.trim_end_matches(is_gap)
        .rsplit(is_gap)
        .next()
        .unwrap_or_default()
}

/// Replaces each key by the text to write for it.
fn spell_keys(node: &mut Node, written: &HashSet<&str>, out: &mut Template) {
    match node {
        Node::List(items) => items
            .iter_mut()
            .for_each(|item| spell_keys(item, written, out)),
        Node::Map(entries) => {
            for (key, value) in entries {
                let shown = if written.contains(last_word(key)) {
                    out.shown(key)
                } else {
                    out.alias(key)
                };
                let is_plain = shown
                    .chars()
                    .all(|c| c.is_alphanumeric() || "_-./<".contains(c));
                *key = if is_plain && !shown.is_empty() {
                    shown
                } else {
                    serde_json::Value::from(shown).to_string()
                };
                spell_keys(value, written, out);
            }
        }
        _ => {}
    }
}

/// Writes from the current column on. Later lines get `indent` spaces, and `extra` if there is room.
fn write_block(out: &mut Template, node: &Node, indent: usize, extra: usize) {
    let new_line = |out: &mut Template, indent, extra| {
        out.text("\n").text(&" ".repeat(indent)).layout(" ", extra);
    };
    for (index, (key, child)) in children(node).into_iter().enumerate() {
        if index > 0 {
            new_line(out, indent, extra);
        }
        match key {
            Some(key) => out.text(key).text(":"),
            None => out.text("-"),
        };
        match child {
            Node::List(items) if items.is_empty() => _ = out.text(" []"),
            Node::Map(entries) if entries.is_empty() => _ = out.text(" {}"),
            Node::List(_) | Node::Map(_) if key.is_none() => {
                write_block(out.text(" "), child, indent + 2, extra)
            }
            Node::List(_) | Node::Map(_) => {
                let indent = indent + usize::from(matches!(child, Node::Map(_)));
                new_line(out, indent, extra + 1);
                write_block(out, child, indent, extra + 1);
            }
            _ => _ = out.mask(),
        }
    }
}

/// What a node looks like without its values, and so all that an alias in a stub tells.
fn shape(node: &Node) -> String {
    let child =
        |(key, child): (Option<&str>, _)| format!("{}:{},", key.unwrap_or_default(), shape(child));
    match node {
        Node::List(_) | Node::Map(_) => format!(
            "({})",
            String::from_iter(children(node).into_iter().map(child))
        ),
        _ => String::new(),
    }
}

#[derive(Default)]
struct Repeat {
    count: usize,
    anchor: Option<usize>,
}

fn flow(tree: &Node) -> Template {
    let mut repeats = HashMap::new();
    count_repeats(tree, &mut repeats);
    let mut out = Template::default();
    write_flow(&mut out, tree, &mut repeats, &mut 0);
    out
}

fn count_repeats(node: &Node, repeats: &mut HashMap<String, Repeat>) {
    let shape = shape(node);
    // A shorter one is no longer than its alias.
    if shape.len() > 8 {
        let repeat = repeats.entry(shape).or_default();
        repeat.count += 1;
        if repeat.count == 1 {
            children(node)
                .into_iter()
                .for_each(|(_, child)| count_repeats(child, repeats));
        }
    }
}

fn write_flow(
    out: &mut Template,
    node: &Node,
    repeats: &mut HashMap<String, Repeat>,
    anchors: &mut usize,
) {
    let (open, close) = match node {
        Node::List(_) => ("[", "]"),
        Node::Map(_) => ("{", "}"),
        _ => {
            out.mask();
            return;
        }
    };
    if let Some(repeat) = repeats
        .get_mut(&shape(node))
        .filter(|repeat| repeat.count > 1)
    {
        if let Some(anchor) = repeat.anchor {
            out.text(&format!("*{anchor}"));
            return;
        }
        *anchors += 1;
        repeat.anchor = Some(*anchors);
        out.text(&format!("&{anchors} "));
    }
    out.text(open);
    for (index, (key, child)) in children(node).into_iter().enumerate() {
        if index > 0 {
            out.text(",").layout(" ", 1);
        }
        if let Some(key) = key {
            out.text(key).text(": ");
        }
        write_flow(out, child, repeats, anchors);
    }
    out.text(close);
}
