//! Carrying a run's edits of a settings file over to the host's version, key by key.
//!
//! The host's text is edited in place, so its comments and layout stay. Nothing here decides what is
//! safe: the caller's check sees every version before it is used.

mod git;
mod json;
#[cfg(test)]
mod tests;
mod toml;

use std::collections::BTreeMap;
use std::ffi::OsStr;

use crate::redact::document::{self, Format, Node};

/// The text is read again for each key that is set. Past so many bytes, the keys that are left fail.
const MAX_WORK: usize = 128 << 20;

/// A key is the names that lead to its value. Lists are single values.
type Key = Vec<String>;
type Values = BTreeMap<Key, Node>;

#[derive(Clone, Copy)]
enum Syntax {
    Git,
    Json,
    Toml,
}

pub struct Merged {
    /// The host's version with those of the run's edits that pass the check.
    pub free: Vec<u8>,
    /// The host's version with all the run's edits. `None` if both changed one guarded key.
    pub whole: Option<Vec<u8>>,
}

/// `run` and `host` both began as `base`. Where both changed a free key, the host's value stays.
/// `None` if the file cannot be read key by key.
pub fn merge(
    file_name: &OsStr,
    [base, run, host]: [&[u8]; 3],
    is_free: &dyn Fn(&[u8], &[u8]) -> bool,
) -> Option<Merged> {
    let syntax = match Format::of(file_name) {
        _ if crate::guard::is_git_config(file_name) => Syntax::Git,
        Some(Format::Json) => Syntax::Json,
        Some(Format::Toml) => Syntax::Toml,
        _ => return None,
    };
    let [base_text, run_text, host_text] = [base, run, host].map(document::text);
    let (base_text, run_text, host_text) = (base_text.ok()?, run_text.ok()?, host_text.ok()?);
    let (old, hosts) = (syntax.values(base_text)?, syntax.values(host_text)?);
    let new = syntax.values(run_text)?;
    let mut editor = Editor {
        syntax,
        source: run_text,
        wanted: &new,
        work_left: MAX_WORK,
    };
    // Removals come first, to make room where a value takes the place of a table.
    let removed = old.keys().filter(|key| !new.contains_key(*key));
    let edited = removed.chain(new.keys().filter(|key| old.get(*key) != new.get(*key)));
    let (edits, conflicts): (Vec<_>, Vec<_>) = edited
        .filter(|key| hosts.get(*key) != new.get(*key))
        .partition(|key| hosts.get(*key) == old.get(*key));

    let (mut free, mut guarded) = (host_text.to_owned(), Vec::new());
    for key in edits {
        match editor.set(&free, key) {
            Some(text) if is_free(free.as_bytes(), text.as_bytes()) => free = text,
            _ => guarded.push(key),
        }
    }
    let agree = conflicts.iter().all(|key| {
        (editor.set(&free, key)).is_some_and(|text| is_free(free.as_bytes(), text.as_bytes()))
    });
    let whole = (guarded.iter()).try_fold(free.clone(), |text, key| editor.set(&text, key));
    let byte_order_mark = &host[..host.len() - host_text.len()];
    let bytes = |text: String| [byte_order_mark, text.as_bytes()].concat();
    Some(Merged {
        free: bytes(free),
        whole: match host == base {
            true => Some(run.to_owned()),
            false => whole.filter(|_| agree).map(bytes),
        },
    })
}

struct Editor<'a> {
    syntax: Syntax,
    source: &'a str,
    wanted: &'a Values,
    work_left: usize,
}

impl Editor<'_> {
    /// `text` with `key` as the source has it, or without it if the source lacks it.
    fn set(&mut self, text: &str, key: &Key) -> Option<String> {
        self.work_left = (self.work_left).checked_sub(4 * (text.len() + self.source.len()))?;
        let source = self.wanted.contains_key(key).then_some(self.source);
        let candidates = match self.syntax {
            Syntax::Git => Vec::from_iter(git::set(text, key, source)),
            Syntax::Json => Vec::from_iter(json::set(text, key, source)),
            Syntax::Toml => toml::set(text, key, source)?,
        };
        let is_right = |text: &String| {
            (self.syntax.values(text)).is_some_and(|it| it.get(key) == self.wanted.get(key))
        };
        candidates.into_iter().find(is_right)
    }
}

impl Syntax {
    fn values(self, text: &str) -> Option<Values> {
        let tree = match self {
            _ if text.trim_ascii().is_empty() => return Some(Values::new()),
            Self::Git => return git::values(text),
            Self::Json => document::json::parse_with_comments(text),
            Self::Toml => document::toml::parse(text),
        };
        let Ok(Node::Map(entries)) = tree else {
            return None;
        };
        let mut values = Values::new();
        flatten(entries, &[], &mut values).map(|()| values)
    }
}

/// Fails on a key that is there twice.
fn flatten(entries: Vec<(String, Node)>, above: &[String], values: &mut Values) -> Option<()> {
    for (name, node) in entries {
        let key = [above, &[name]].concat();
        match node {
            Node::Map(below) if !below.is_empty() => flatten(below, &key, values)?,
            _ if values.contains_key(&key) => return None,
            value => _ = values.insert(key, value),
        }
    }
    Some(())
}

/// `range`, with the white space around it and the line's end if it is alone on its lines.
fn whole_lines(text: &str, range: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let before = text[..range.start].trim_end_matches([' ', '\t']);
    let after = text[range.end..].trim_start_matches([' ', '\t', '\r']);
    match (
        before.is_empty() || before.ends_with('\n'),
        after.strip_prefix('\n'),
    ) {
        (true, Some(rest)) => before.len()..text.len() - rest.len(),
        _ => range,
    }
}

fn spliced(text: &str, range: std::ops::Range<usize>, with: &str) -> String {
    [&text[..range.start], with, &text[range.end..]].concat()
}
