//! Where the values lie in a file of `name = value` or `name: value` lines: dotenv, INI, git's
//! settings, TOML, YAML, XML with one element to a line, and PHP's constants.
//!
//! Text that fits no such line is handed on without a name, so every byte that could hold a secret
//! is looked at.

use std::ops::Range;

use memchr::{memchr, memmem};

use super::fields::{Field, Keys, closing_quote, end_of_line};
use crate::redact::shapes::looks_secret;

const QUOTES: [&[u8]; 5] = [b"\"\"\"", b"'''", b"\"", b"'", b"`"];
/// What may stand before a name: a comment's mark, an item of a list, a shell's keyword.
const LEADS: [&[u8]; 4] = [b"#", b";", b"- ", b"export "];

struct Reader<'a> {
    text: &'a [u8],
    is_yaml: bool,
    keys: Keys,
    /// How many of the keys the section's header gives.
    section: usize,
    /// In YAML, the indentation of each key after those.
    parents: Vec<usize>,
    visit: &'a mut dyn FnMut(Field),
}

/// `None` if the nesting is past the limit.
pub fn fields(text: &[u8], is_yaml: bool, visit: &mut dyn FnMut(Field)) -> Option<()> {
    let mut reader = Reader {
        text,
        is_yaml,
        keys: Keys::default(),
        section: 0,
        parents: Vec::new(),
        visit,
    };
    let mut at = if text.starts_with(b"\xef\xbb\xbf") {
        3
    } else {
        0
    };
    while at < text.len() {
        at = reader.line(at)? + 1;
    }
    Some(())
}

impl Reader<'_> {
    /// Reads from the start of a line, and gives the end of the last line that belongs to it.
    fn line(&mut self, start: usize) -> Option<usize> {
        let end = end_of_line(self.text, start);
        let mut line = self.trimmed(start..end);
        let indent = line.start - start;
        // git allows a setting on the line of its header.
        if !self.is_yaml
            && let Some(rest) = self.header(line.clone())
        {
            line = self.trimmed(rest..end);
        }
        let content = &self.text[line.clone()];
        let is_comment = content.starts_with(b"#") || content.starts_with(b";");
        if content.is_empty() {
            return Some(end);
        }
        if !is_comment {
            // A list's items may be indented no further than its key.
            let depth = indent + usize::from(content.starts_with(b"- "));
            while self.parents.pop_if(|parent| *parent >= depth).is_some() {}
        }
        self.keys.truncate(self.section + self.parents.len());
        let mut entry = line.clone();
        while let Some(lead) = LEADS
            .iter()
            .find(|it| self.text[entry.clone()].starts_with(it))
        {
            entry = self.trimmed(entry.start + lead.len()..entry.end);
        }
        if let Some((name, value)) =
            element(&self.text[entry.clone()]).or_else(|| constant(&self.text[entry.clone()]))
        {
            self.keys.push(name)?;
            (self.visit)(
                self.keys
                    .named(entry.start + value.start..entry.start + value.end),
            );
            (self.visit)(self.keys.unnamed(entry.start + value.end..entry.end));
            return Some(end);
        }
        let Some((name, offset)) = assignment(&self.text[entry.clone()], is_comment) else {
            match is_comment || self.parents.is_empty() {
                true => (self.visit)(self.keys.unnamed(entry)),
                false => _ = self.value(entry, None),
            }
            return Some(end);
        };
        self.keys.push(name)?;
        let value = self.trimmed(entry.start + offset..entry.end);
        if self.is_yaml && !is_comment && value.is_empty() {
            self.parents.push(entry.start - start);
            return Some(end);
        }
        let last = self.value(value, (!is_comment).then_some(entry.start - start));
        Some(end_of_line(self.text, last))
    }

    /// Enters the section that `line` starts, and gives the offset after its header.
    fn header(&mut self, line: Range<usize>) -> Option<usize> {
        let text = &self.text[..line.end];
        let start = line.start
            + text[line.start..]
                .iter()
                .take_while(|it| **it == b'[')
                .count();
        let stop = start + text[start..].iter().position(|it| b"]\"".contains(it))?;
        if start == line.start {
            return None;
        }
        let quoted = match text[stop] {
            b'"' => stop + 1..closing_quote(text, stop + 1, b"\"")?,
            _ => stop..stop,
        };
        let close = quoted.end + memchr(b']', &text[quoted.end..])?;
        self.keys.truncate(0);
        (self.visit)(self.keys.unnamed(start..close));
        let section = text[start..stop].trim_ascii();
        for name in section.splitn(16, |byte| *byte == b'.') {
            self.keys.push(name)?;
        }
        // A remote keeps its token when it is renamed.
        if !quoted.is_empty() && section != b"remote" {
            self.keys.push(&text[quoted])?;
        }
        self.section = self.keys.depth();
        Some(close + 1)
    }

    /// Hands on the value that starts as `first` does, and gives where it ends. It may go on over
    /// later lines if its key's `indent` is given.
    fn value(&mut self, first: Range<usize>, indent: Option<usize>) -> usize {
        let text = match indent {
            Some(_) => self.text,
            None => &self.text[..first.end],
        };
        let (value, after) = quoted(text, first.clone())
            .or_else(|| block(text, first.clone(), indent.filter(|_| self.is_yaml)?))
            .unwrap_or_else(|| bare(text, first));
        let end = end_of_line(text, after);
        (self.visit)(self.keys.named(value));
        let rest = self.trimmed(after..end);
        match text[rest.clone()] {
            [] => {}
            [b'#' | b';' | b',' | b'/', ..] => (self.visit)(self.keys.unnamed(rest)),
            // To a shell, and to git, this is more of the value.
            _ => (self.visit)(self.keys.named(rest)),
        }
        end
    }

    fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        let text = &self.text[range.clone()];
        let start = range.end - text.trim_ascii_start().len();
        start..start + text.trim_ascii().len()
    }
}

/// The name that `line` assigns to, and the offset after its `=` or `:`.
fn assignment(line: &[u8], is_comment: bool) -> Option<(&[u8], usize)> {
    // npm's keys name a registry or a scope: `//host/:_authToken`, `@scope:registry`.
    let punctuation: &[u8] = match line {
        [b'/', b'/', ..] | [b'@', ..] => b"_-./:@~%",
        _ => b"_-.",
    };
    let (name, end) = match line.first()? {
        b'"' | b'\'' => {
            let close = closing_quote(line, 1, &line[..1])?;
            (&line[1..close], close + 1)
        }
        _ => {
            let is_name = |it: &&u8| it.is_ascii_alphanumeric() || punctuation.contains(it);
            let length = line.iter().take_while(is_name).count();
            (&line[..length], length)
        }
    };
    let rest = line[end..].trim_ascii_start();
    let offset = line.len() - rest.len();
    let offset = match rest {
        [b'=', ..] => offset + 1,
        // In a comment, words after a colon are a sentence.
        [b':', b' ', value @ ..] if is_comment && value.trim_ascii().contains(&b' ') => {
            return None;
        }
        [b':'] | [b':', b' ' | b'\t', ..] => offset + 1,
        // Yarn 1 writes `name "value"`.
        [b'"', ..] if offset > end && !is_comment => offset,
        _ => return None,
    };
    // A pasted secret can end in `=`. A registry's address may look random, and is no secret.
    let is_pasted =
        !name.starts_with(b"//") && looks_secret(name) && rest.iter().all(|it| *it == b'=');
    (!name.is_empty() && !is_pasted).then_some((name, offset))
}

/// The name and the place of the value in `<name>value<` or `<add key="name" value="value"`.
fn element(line: &[u8]) -> Option<(&[u8], Range<usize>)> {
    let tag = line.strip_prefix(b"<")?;
    let attribute = |start: &[u8]| {
        let start = memmem::find(line, start)? + start.len();
        Some(start..start + memchr(b'"', &line[start..])?)
    };
    if let (Some(name), Some(value)) = (attribute(b" key=\""), attribute(b" value=\"")) {
        return Some((&line[name], value));
    }
    let name = &tag[..tag
        .iter()
        .take_while(|it| it.is_ascii_alphanumeric())
        .count()];
    let value = tag[name.len()..].strip_prefix(b">")?;
    let start = name.len() + 2;
    Some((name, start..start + memchr(b'<', value)?))
}

/// The same for PHP's `define('NAME', 'value');`.
fn constant(line: &[u8]) -> Option<(&[u8], Range<usize>)> {
    let string = |from: usize| {
        let open = from + line[from..].iter().position(|it| !b" (,".contains(it))?;
        let quote = Some(&line[open..=open]).filter(|it| QUOTES.contains(it))?;
        Some(open + 1..closing_quote(line, open + 1, quote)?)
    };
    let name = string(line.starts_with(b"define").then_some("define".len())?)?;
    Some((&line[name.clone()], string(name.end + 1)?))
}

/// Each of these gives a value's bytes, and the offset after what closes it.
fn quoted(text: &[u8], first: Range<usize>) -> Option<(Range<usize>, usize)> {
    let quote = QUOTES
        .iter()
        .find(|it| text[first.clone()].starts_with(it))?;
    let start = first.start + quote.len();
    let close = closing_quote(text, start, quote)?;
    let after = close + quote.len();
    // Otherwise the closing quote is more likely the opening one of a later value.
    let ends_cleanly = || {
        matches!(
            text[after..end_of_line(text, after)].trim_ascii(),
            [] | [b'#', ..]
        )
    };
    (close < first.end || ends_cleanly()).then_some((start..close, after))
}

/// YAML's `|` and `>`: the lines below that are indented further than the key.
fn block(text: &[u8], first: Range<usize>, indent: usize) -> Option<(Range<usize>, usize)> {
    if !matches!(
        text[first.clone()],
        [b'|' | b'>'] | [b'|' | b'>', b'-' | b'+']
    ) {
        return None;
    }
    let start = end_of_line(text, first.end);
    let mut end = start;
    while end < text.len() {
        let next = end_of_line(text, end + 1);
        let line = &text[end + 1..next];
        let content = line.trim_ascii_start();
        if !content.is_empty() && line.len() - content.len() <= indent {
            break;
        }
        end = next;
    }
    Some((start..end, end))
}

fn bare(text: &[u8], first: Range<usize>) -> (Range<usize>, usize) {
    let line = &text[first.clone()];
    let mut end = first.end;
    if memmem::find(line, b"-----BEGIN").is_some() && memmem::find(line, b"-----END").is_none() {
        let last_line = memmem::find(&text[end..], b"-----END").map_or(text.len(), |at| end + at);
        end = end_of_line(text, last_line);
    } else if let Some(comment) = memmem::find(line, b" #") {
        end = first.start + line[..comment].trim_ascii_end().len();
    } else if line.starts_with(b"# ") {
        end = first.start;
    }
    while text[first.start..end].ends_with(b"\\") && matches!(text.get(end), Some(b'\n' | b'\r')) {
        end = end_of_line(
            text,
            end + if text[end..].starts_with(b"\r\n") {
                2
            } else {
                1
            },
        );
    }
    (first.start..end, end)
}
