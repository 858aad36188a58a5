//! One pass over the words of a command line whose arguments are joined by NUL.

use std::ops::Range;

use super::value::{self, quote, skip, skip_blanks};
use crate::redact::names::{ends_with, is_among, names_secret};
use crate::redact::shapes::token_length;

const SCHEMES: &[&str] = &["basic", "bearer", "digest", "negotiate", "token"];
const QUERY_NAMES: &[&str] = &[
    "key",
    "sig",
    "signature",
    "x-amz-signature",
    "x-goog-signature",
];

/// A program whose short flag takes a password, though it means something else elsewhere.
#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Curl,
    Mysql,
    Redis,
    /// `sshpass`, `docker login` and others with `-p PASSWORD`.
    Login,
}

#[derive(Default)]
struct Scanner<'a> {
    line: &'a [u8],
    tool: Option<Tool>,
    previous_word: &'a [u8],
}

pub fn secrets(line: &[u8], hide: &mut dyn FnMut(Range<usize>)) {
    let mut scanner = Scanner {
        line,
        ..Scanner::default()
    };
    let mut at = 0;
    while at < line.len() {
        let end = skip(line, at, is_word);
        if end == at {
            at += scanner.pass_punctuation(at);
            continue;
        }
        tokens(line, at..end, hide);
        let secret = scanner.secret_after(at..end);
        scanner.pass_word(&line[at..end]);
        at = secret.as_ref().map_or(end, |secret| secret.end.max(end));
        secret.map(&mut *hide);
    }
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
}

fn tokens(line: &[u8], word: Range<usize>, hide: &mut dyn FnMut(Range<usize>)) {
    let mut at = word.start;
    while at < word.end {
        match token_length(&line[at..word.end]) {
            Some(length) => {
                hide(at..at + length);
                at += length;
            }
            None => at = skip(line, at, |byte| byte.is_ascii_alphanumeric()) + 1,
        }
    }
}

impl<'a> Scanner<'a> {
    /// How many bytes to step over. An escape is not part of the word after it.
    fn pass_punctuation(&mut self, at: usize) -> usize {
        match &self.line[at..] {
            [b'\\', b'\n', ..] => return 2,
            [b'\\', b'n' | b't', ..] => return 2,
            [b'%', b'2' | b'3', digit, ..] if digit.is_ascii_hexdigit() => return 3,
            // curl's own arguments are full of these, and a later `-u a:b` is seldom harmless.
            [b'\n' | b';' | b'|' | b'&', ..] if self.tool != Some(Tool::Curl) => self.tool = None,
            _ => {}
        }
        1
    }

    fn pass_word(&mut self, word: &'a [u8]) {
        self.tool = match word {
            b"curl" => Some(Tool::Curl),
            b"mysql" | b"mysqldump" | b"mysqladmin" | b"mariadb" => Some(Tool::Mysql),
            b"redis-cli" => Some(Tool::Redis),
            b"sshpass" | b"mongosh" => Some(Tool::Login),
            b"login" if self.tool.is_none() => Some(Tool::Login),
            b"docker" | b"podman" | b"rsync" | b"date" | b"ssh" | b"scp" | b"mkdir" => None,
            _ => self.tool,
        };
        self.previous_word = word;
    }

    fn secret_after(&self, word: Range<usize>) -> Option<Range<usize>> {
        let (line, name) = (self.line, &self.line[word.clone()]);
        if line[word.end..].starts_with(b"://") {
            return value::user_info(line, word.end + 3);
        }
        if name.ends_with(b"-----BEGIN") {
            return value::pem_body(line, word.end);
        }
        self.after_short_flag(word.clone())
            .or_else(|| self.after_separator(word.clone()))
            .or_else(|| self.after_space(word))
    }

    /// The word or argument that follows the one that ends at `end`, unless it is a flag.
    fn next_value(&self, end: usize) -> Option<Range<usize>> {
        let mut start = if self.line.get(end)? == &0 {
            end + 1
        } else {
            skip_blanks(self.line, end)
        };
        if self.line[start..].starts_with(b"\\\n") {
            start = skip_blanks(self.line, start + 2);
        }
        (start > end && self.line.get(start)? != &b'-').then(|| value::at(self.line, start))?
    }

    fn after_short_flag(&self, word: Range<usize>) -> Option<Range<usize>> {
        let (line, tool) = (self.line, self.tool?);
        let before = &line[..word.start];
        if !matches!(before, [.., 0 | b' ' | b'\t']) || before.ends_with(b"\\ ") {
            return None;
        }
        let attached = |length| value::at(line, word.start + length);
        match (tool, &line[word.clone()]) {
            (Tool::Curl, b"--user" | b"--proxy-user") if line.get(word.end) == Some(&b'=') => {
                value::password(line, attached(word.len() + 1)?)
            }
            (
                Tool::Curl,
                b"--user"
                | b"--proxy-user"
                | b"-U"
                | [b'-', b'u']
                | [b'-', b's' | b'f' | b'k' | b'L', .., b'u'],
            ) => value::password(
                line,
                self.next_value(word.end).or_else(|| attached(word.len()))?,
            ),
            (Tool::Curl, [b'-', b'u', ..]) => value::password(line, attached(2)?),
            (Tool::Mysql | Tool::Login, [b'-', b'p', ..]) if attached(2).is_some() => attached(2),
            (Tool::Login, b"-p") | (Tool::Redis, b"-a") => self.next_value(word.end),
            _ => None,
        }
    }

    /// `--token X`, `config set api_key X` and `Bearer X`.
    fn after_space(&self, word: Range<usize>) -> Option<Range<usize>> {
        let name = &self.line[word.clone()];
        if name == b"Bearer" {
            return self.next_value(word.end).filter(|value| value.len() >= 16);
        }
        let is_flag = name.starts_with(b"-");
        let is_setting =
            matches!(self.previous_word, b"set") && !name.iter().all(u8::is_ascii_alphabetic);
        ((is_flag || is_setting) && names_secret(name)).then(|| self.next_value(word.end))?
    }

    /// `name=X` and `name: X`, with or without quotes.
    fn after_separator(&self, word: Range<usize>) -> Option<Range<usize>> {
        let (line, name) = (self.line, &self.line[word.clone()]);
        let mut end = word.end + quote(&line[word.end..]).map_or(0, <[u8]>::len);
        let is_quoted = end > word.end;
        end += usize::from(is_quoted && line.get(end) == Some(&b']'));
        let separator = skip_blanks(line, end);
        let after = match line[separator..] {
            [b'=', b'=', ..] | [b':', b':', ..] => return None,
            [b'=', b'>', ..] | [b':', b'=', ..] => separator + 2,
            [b'=' | b':', ..] => separator + 1,
            _ => return None,
        };
        let in_query = matches!(line[..word.start], [.., b'?' | b'&']);
        if !(names_secret(name) || (in_query && is_among(name, QUERY_NAMES))) {
            return None;
        }
        if line[word.end] == b'=' {
            return self.assigned(word);
        }
        let start = skip_blanks(line, after);
        if quote(&line[start..]).is_some() {
            return value::at(line, start);
        }
        if is_quoted {
            let end = skip(line, start, |byte| byte.is_ascii_digit());
            return (end > start).then_some(start..end);
        }
        self.unquoted_field(name, start, start > after)
    }

    fn assigned(&self, word: Range<usize>) -> Option<Range<usize>> {
        let (line, start) = (self.line, word.end + 1);
        let value = value::at(line, start);
        let is_script =
            matches!(self.previous_word, [b'-', .., b'c' | b'm'] if self.previous_word.len() <= 4);
        if is_script || !line[..word.start].ends_with(b"\0") {
            return value;
        }
        // No shell will split this argument, so the value is all the rest, unless it is a form or code.
        let rest = value::rest_of_argument(line, start);
        let is_field = line[word.start].is_ascii_lowercase()
            && line[rest.clone()].iter().any(|b| b"& ".contains(b));
        if is_field || rest.is_empty() {
            value
        } else {
            Some(rest)
        }
    }

    /// A header or a line of YAML, but not prose such as `token: handle expiry`.
    fn unquoted_field(&self, name: &[u8], start: usize, spaced: bool) -> Option<Range<usize>> {
        let line = self.line;
        if ends_with(name, "authorization") || ends_with(name, "cookie") {
            let scheme = skip(line, start, is_word);
            let has_scheme = is_among(&line[start..scheme], SCHEMES);
            return value::rest_of_header(
                line,
                if has_scheme {
                    skip_blanks(line, scheme)
                } else {
                    start
                },
            );
        }
        if !spaced {
            return name.contains(&b'-').then(|| value::at(line, start))?;
        }
        let is_last = |value: &Range<usize>| !matches!(line.get(value.end), Some(b' '));
        value::at(line, start)
            .filter(|value| name != b"auth" && (is_last(value) || value.len() >= 16))
    }
}
