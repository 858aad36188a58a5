//! Reading the YAML files that users write. Values come from serde_yaml. A marked parser goes
//! first, to enforce the limits and to note the line of each entry.

pub mod edit;

use std::collections::HashMap;
use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use saphyr_parser::{Event, Parser};
use serde::Deserialize;
use serde::de::DeserializeOwned;

const MAX_BYTES: usize = 1 << 20;
const MAX_DEPTH: usize = 16;
const MAX_KEY_BYTES: usize = 256;
/// Counted with every alias written out, and with `NODE_BYTES` for each node.
const MAX_EXPANDED_BYTES: usize = 4 << 20;
const NODE_BYTES: usize = 32;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    pub line: usize,
    pub message: String,
}

/// The line of each entry, by its place, such as `/filesystem/deny/0`.
#[derive(Debug, Default)]
pub struct Lines(HashMap<String, usize>);

impl Lines {
    /// What an alias brought in has the line of the alias.
    pub fn of(&self, mut place: &str) -> usize {
        loop {
            if let Some(line) = self.0.get(place) {
                return *line;
            }
            match place.rsplit_once('/') {
                Some((outer, _)) => place = outer,
                None => return 1,
            }
        }
    }
}

/// A regular file's bytes, though no more than `parse` needs to refuse it for its size.
pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    // Opening a FIFO would otherwise wait for a writer.
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    let mut bytes = Vec::new();
    file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// An empty document gives `T::default()`.
pub fn parse<T: DeserializeOwned + Default>(bytes: &[u8]) -> Result<(T, Lines), Error> {
    if bytes.len() > MAX_BYTES {
        return Err(error(1, "the file is larger than the limit of 1 MiB"));
    }
    let text = std::str::from_utf8(bytes).map_err(|cause| {
        let line = bytes[..cause.valid_up_to()]
            .split(|byte| *byte == b'\n')
            .count();
        error(line, "this is not UTF-8 text; save the file as UTF-8")
    })?;
    let text = text.trim_start_matches('\u{feff}');
    let lines = survey(text)?;
    // A stray `---` makes a further, empty document.
    let mut value = None;
    for document in serde_yaml::Deserializer::from_str(text) {
        value = value.or(Option::<T>::deserialize(document).map_err(|cause| reword(&cause))?);
    }
    Ok((value.unwrap_or_default(), lines))
}

/// The candidate that `word` is most likely a slip for.
pub fn closest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = word.to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            (
                strsim::jaro_winkler(&word, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(likeness, _)| *likeness > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

fn error(line: usize, message: impl Into<String>) -> Error {
    Error {
        line,
        message: message.into(),
    }
}

/// A list or mapping that has begun and not yet ended.
struct Open {
    place: String,
    is_mapping: bool,
    children: usize,
    key: String,
    anchor: usize,
    size_before: usize,
}

#[derive(Default)]
struct Survey {
    lines: Lines,
    open: Vec<Open>,
    anchor_sizes: HashMap<usize, usize>,
    size: usize,
    has_content: bool,
}

fn survey(text: &str) -> Result<Lines, Error> {
    let mut survey = Survey::default();
    for step in Parser::new_from_str(text) {
        let (event, span) =
            step.map_err(|cause| unreadable(text, cause.marker().line(), cause.info()))?;
        let line = span.start.line();
        survey
            .take(&event, line)
            .map_err(|message| error(line, message))?;
    }
    Ok(survey.lines)
}

impl Survey {
    fn take(&mut self, event: &Event, line: usize) -> Result<(), String> {
        match event {
            Event::Scalar(_, _, _, Some(tag)) if !tag.is_yaml_core_schema() => {
                return Err("YAML reads a leading `!` as a tag; put the value in quotes".into());
            }
            Event::Scalar(text, _, anchor, _) => {
                self.place(text, line)?;
                self.size += NODE_BYTES + text.len();
                self.anchor_sizes.insert(*anchor, NODE_BYTES + text.len());
            }
            Event::Alias(anchor) => {
                self.place("", line)?;
                self.size += self
                    .anchor_sizes
                    .get(anchor)
                    .ok_or("an alias refers to itself")?;
            }
            Event::SequenceStart(anchor, _) | Event::MappingStart(anchor, _) => {
                if std::mem::replace(&mut self.has_content, true) && self.open.is_empty() {
                    return Err("a second document starts here; remove the `---` above it".into());
                }
                let place = self.place("", line)?;
                self.open.push(Open {
                    place,
                    is_mapping: matches!(event, Event::MappingStart(..)),
                    children: 0,
                    key: String::new(),
                    anchor: *anchor,
                    size_before: self.size,
                });
                self.size += NODE_BYTES;
            }
            Event::SequenceEnd | Event::MappingEnd => {
                if let Some(ended) = self.open.pop() {
                    self.anchor_sizes
                        .insert(ended.anchor, self.size - ended.size_before);
                }
            }
            _ => {}
        }
        if self.open.len() > MAX_DEPTH {
            return Err(format!(
                "nested deeper than the limit of {MAX_DEPTH} levels"
            ));
        }
        if self.size > MAX_EXPANDED_BYTES {
            return Err("with its aliases written out, the file is past the limit of 4 MiB".into());
        }
        Ok(())
    }

    /// Notes a node that begins here, and gives its place.
    fn place(&mut self, text: &str, line: usize) -> Result<String, String> {
        let Some(parent) = self.open.last_mut() else {
            return Ok(String::new());
        };
        let is_value = parent.is_mapping && parent.children % 2 == 1;
        if !parent.is_mapping {
            parent.key = parent.children.to_string();
        } else if !is_value {
            if text.len() > MAX_KEY_BYTES {
                return Err(format!(
                    "a key is longer than the limit of {MAX_KEY_BYTES} bytes"
                ));
            }
            text.clone_into(&mut parent.key);
        }
        parent.children += 1;
        let place = format!("{}/{}", parent.place, parent.key);
        if !is_value && let Some(first) = self.lines.0.insert(place.clone(), line) {
            return Err(format!(
                "`{text}` is already set on line {first}; join the two"
            ));
        }
        Ok(place)
    }
}

/// Names the usual causes of a syntax error, which the parser's own words do not.
fn unreadable(text: &str, line: usize, cause: &str) -> Error {
    let source = text.lines().nth(line.saturating_sub(1)).unwrap_or_default();
    let indent = &source[..source.len() - source.trim_start().len()];
    let hint = if cause.contains("anchor") || cause.contains("alias") {
        "YAML reads a leading `*` as an alias; put the pattern in quotes, as in '**/.env'"
    } else if source.starts_with("```") {
        "remove the Markdown fence"
    } else if text.lines().take(line).any(|line| line.contains('\u{a0}')) {
        "there is a no-break space on or above this line; type a plain one"
    } else if indent.contains(|c| c != ' ') {
        "indent with plain spaces, not tabs"
    } else if source.contains('{') || source.contains('[') {
        "put a pattern that has `{`, `[` or `${` in quotes, and check that each bracket is closed"
    } else {
        "check the indentation and the quotes"
    };
    error(line, format!("not valid YAML ({cause}): {hint}"))
}

fn reword(cause: &serde_yaml::Error) -> Error {
    let mut message = cause.to_string();
    let line = cause.location().map_or(1, |at| {
        message = message.replace(
            &format!(" at line {} column {}", at.line(), at.column()),
            "",
        );
        at.line()
    });
    message = message
        .replace("unknown field", "unknown key")
        .replace("unknown variant", "unknown value");
    // serde quotes the unknown word, then each word that it expected.
    let mut quoted = message.split('`').skip(1).step_by(2);
    if message.contains("unknown ")
        && let Some(meant) = quoted.next().and_then(|word| closest(word, quoted))
    {
        message = format!("{message}; did you mean `{meant}`?");
    } else if message.contains("expected a sequence") {
        message.push_str("; write a list, with `- ` before each entry");
    }
    error(line, message)
}
