//! Reading both versions of a guarded file as trees.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsStr;

use super::{shown, unreadable};
use crate::redact::document::ini::{self, Dialect, Line};
use crate::redact::document::{self, Format, Node, json, toml, yaml};

/// `~/.claude.json` grows to tens of megabytes.
const MAX_JSON: usize = 64 << 20;
const MAX_OTHER: usize = 4 << 20;

pub fn versions(file_name: &OsStr, old: &[u8], new: &[u8]) -> Result<(Node, Node), String> {
    let format = Format::of(file_name);
    let before = read(format, old, true).map_err(unreadable("present"))?;
    // A strict reader ignores a file with a comment in it, guarded keys and all. So a first comment
    // is accepted only where it is known to do no harm.
    let after = read(format, new, false)
        .or_else(|cause| {
            let harmless =
                allows_comments(file_name) || old.is_empty() || read(format, old, false).is_err();
            if harmless {
                read(format, new, true)
            } else {
                Err(cause)
            }
        })
        .and_then(|tree| has_one_reading(&tree).map(|()| tree))
        .map_err(unreadable("new"))?;
    Ok((before, after))
}

fn allows_comments(file_name: &OsStr) -> bool {
    let name = file_name.to_string_lossy();
    [".jsonc", ".code-workspace", "devcontainer.json"]
        .iter()
        .any(|end| name.ends_with(end))
        || [
            "tasks.json",
            "launch.json",
            "tsconfig.json",
            "opencode.json",
        ]
        .contains(&&*name)
}

fn read(format: Option<Format>, content: &[u8], json_comments: bool) -> Result<Node, String> {
    let limit = if format == Some(Format::Json) {
        MAX_JSON
    } else {
        MAX_OTHER
    };
    if content.len() > limit {
        return Err(format!("it is larger than {} MiB", limit >> 20));
    }
    let text = document::text(content)?;
    let tree = match format {
        _ if text.trim_ascii().is_empty() => Node::Null,
        Some(Format::Json) if json_comments => json::parse_with_comments(text)?,
        Some(Format::Json) => json::parse_strict(text)?,
        Some(Format::Toml) => toml::parse(text)?,
        Some(Format::Ini(dialect)) => ini_tree(text, dialect)?,
        Some(Format::Yaml) => yaml::parse(text)?,
        Some(Format::Dotenv) | None => {
            return Err(
                "its name is not that of a git config, JSON, TOML, YAML or INI file".into(),
            );
        }
    };
    Ok(if tree == Node::Null {
        Node::Map(Vec::new())
    } else {
        tree
    })
}

/// Each key holds the list of its values. A line that continues a value to one reader and sets a
/// key to another counts as both.
fn ini_tree(text: &str, dialect: Dialect) -> Result<Node, String> {
    let mut sections = vec![("", BTreeMap::<&str, Vec<Node>>::new())];
    let mut last_key = "";
    for line in ini::parse(text, dialect)? {
        let index = sections.len() - 1;
        let mut add = |key, value| {
            let values = sections[index]
                .1
                .entry(str::trim_end_matches(key, "[]"))
                .or_default();
            values.push(value);
        };
        match line {
            Line::Section(name) => sections.push((name, BTreeMap::new())),
            Line::Word(key) => add(key, Node::Null),
            Line::Entry(key, value) => {
                last_key = key;
                add(key, Node::Text(value.into()));
            }
            Line::Continuation(more) => {
                add(last_key, Node::List(vec![Node::Text(more.into())]));
                match ini::classify(more, dialect) {
                    Some(Line::Entry(key, value)) => add(key, Node::Text(value.into())),
                    Some(Line::Word(key)) if dialect == Dialect::Npm => add(key, Node::Null),
                    _ if dialect == Dialect::Npm || more.starts_with('[') => {
                        return Err(format!("it is unclear where `{}` ends", shown(last_key)));
                    }
                    _ => {}
                }
            }
        }
    }
    let mut root = Vec::new();
    for (name, keys) in sections {
        let entries = keys
            .into_iter()
            .map(|(key, values)| (key.to_owned(), Node::List(values)));
        match name {
            "" => root.extend(entries),
            _ => root.push((name.to_owned(), Node::Map(entries.collect()))),
        }
    }
    Ok(Node::Map(root))
}

/// Refuses what could set a guarded key from anywhere: a repeated key, of which readers keep the
/// first, the last or both, and the keys through which JavaScript objects inherit.
fn has_one_reading(node: &Node) -> Result<(), String> {
    match node {
        Node::List(items) => items.iter().try_for_each(has_one_reading),
        Node::Map(entries) => {
            let mut seen = HashSet::new();
            entries.iter().try_for_each(|(key, value)| {
                if !seen.insert(key) {
                    return Err(format!("`{}` is there twice", shown(key)));
                }
                if reaches_prototype(key, value) {
                    return Err(format!("`{}` could set any other key", shown(key)));
                }
                has_one_reading(value)
            })
        }
        _ => Ok(()),
    }
}

fn reaches_prototype(key: &str, value: &Node) -> bool {
    let has_prototype =
        || matches!(value, Node::Map(below) if below.iter().any(|(key, _)| key == "prototype"));
    key.split('.').any(|part| part == "__proto__")
        || key.contains("constructor.prototype")
        || (key == "constructor" && has_prototype())
}
