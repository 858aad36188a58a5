//! From a policy's patterns to filters on the paths that Seatbelt sees.
//!
//! Its regular expressions have no flags and no documented escapes, so these use only groups,
//! alternatives, plain classes, `*`, `+`, anchors, and `\` before punctuation.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::Path;

use globset::Glob;
use unicode_normalization::UnicodeNormalization;

use super::language::Filter;
use crate::policy::{Pattern, Segment};

/// The folders at the top that are symlinks into `/private`. Seatbelt sees only where they lead.
const PRIVATE: [&str; 3] = ["etc", "tmp", "var"];

/// Characters that a Mac's volumes take for ASCII letters, as in `conﬁg`. A path with one of them
/// is refused outright, which keeps every other expression small. `ß` is too common for that.
pub const LOOK_ALIKES: &str = "(\u{17f}|\u{1e9e}|\u{212a}|ﬀ|ﬁ|ﬂ|ﬃ|ﬄ|ﬅ|ﬆ)";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Spelling {
    /// For what gives access.
    Exact,
    /// For what takes it away: any letter case, with accents composed or not.
    Any,
}

pub fn filter(pattern: &Pattern, spelling: Spelling) -> Result<Filter, String> {
    let mut pattern = pattern.clone();
    if matches!(pattern.segments.first(), Some(Segment::Literal(top)) if PRIVATE.iter().any(|it| top.eq_ignore_ascii_case(it)))
    {
        let private = Segment::Literal("private".into());
        pattern.segments.insert(0, private);
    }
    if pattern.is_literal() && (spelling == Spelling::Exact || pattern.segments.is_empty()) {
        return path(&pattern.prefix(), pattern.below);
    }
    let mut regex = String::from(if pattern.floats() { "" } else { "^" });
    for segment in &pattern.segments[usize::from(pattern.floats())..] {
        regex += &match segment {
            Segment::Literal(name) => format!("/{}", literal(utf8(name)?, spelling)),
            Segment::Wild(glob) => format!("/{}", wild(glob.glob(), spelling)?),
            Segment::AnyDepth => "(/[^/]+)*".into(),
        };
    }
    Ok(Filter::Regex(
        regex + if pattern.below { "(/|$)" } else { "$" },
    ))
}

/// `path` is canonical.
pub fn path(path: &Path, below: bool) -> Result<Filter, String> {
    let path = utf8(path.as_os_str())?.to_owned();
    Ok(match below {
        true => Filter::Subpath(path),
        false => Filter::Literal(path),
    })
}

fn utf8(name: &OsStr) -> Result<&str, String> {
    let invalid = || format!("{} is not UTF-8, as names on a Mac must be", name.display());
    name.to_str().ok_or_else(invalid)
}

fn literal(text: &str, spelling: Spelling) -> String {
    if spelling == Spelling::Exact {
        return text.chars().map(escaped).collect();
    }
    let composed = String::from_iter(text.nfc().flat_map(char::to_lowercase));
    let parts = composed.replace('ß', "ss");
    let parts = parts.split("ss").map(|it| it.chars().map(any_spelling));
    Vec::from_iter(parts.map(String::from_iter)).join("([sS][sS]|ß)")
}

fn any_spelling(c: char) -> String {
    if c.is_ascii_alphabetic() {
        return format!("[{c}{}]", c.to_ascii_uppercase());
    }
    let cases = [c.to_string(), c.to_uppercase().to_string()];
    let forms = cases.iter().flat_map(|it| [it.clone(), it.nfd().collect()]);
    let forms = BTreeSet::from_iter(forms.map(|it| literal(&it, Spelling::Exact)));
    match Vec::from_iter(forms).as_slice() {
        [only] => only.clone(),
        several => format!("({})", several.join("|")),
    }
}

fn escaped(c: char) -> String {
    match r"\.+*?()|[]{}^$".contains(c) {
        true => format!("\\{c}"),
        false => c.into(),
    }
}

/// `glob` is valid, is for one name, and has its braces written out.
fn wild(glob: &str, spelling: Spelling) -> Result<String, String> {
    if glob == "*" {
        return Ok("[^/]+".into());
    }
    let (mut regex, mut plain) = (String::new(), String::new());
    let mut rest = glob.chars();
    while let Some(c) = rest.next() {
        let wildcard = match c {
            '*' => "[^/]*".into(),
            '?' => "[^/]".into(),
            '[' => class(&mut rest, spelling)?,
            _ => {
                plain.extend(if c == '\\' { rest.next() } else { Some(c) });
                continue;
            }
        };
        regex += &(literal(&std::mem::take(&mut plain), spelling) + &wildcard);
    }
    Ok(regex + &literal(&plain, spelling))
}

/// Takes a class from `rest`, which follows its `[`, and lists the members one by one.
fn class(rest: &mut std::str::Chars, spelling: Spelling) -> Result<String, String> {
    let negated = rest.as_str().starts_with(['!', '^']);
    // The first member may be a `]`.
    let mut source = String::from_iter(rest.take(1 + usize::from(negated)));
    source.extend(rest.take_while(|c| *c != ']'));
    let glob = Glob::new(&format!("[{source}]")).map_err(|error| error.to_string())?;
    let matcher = glob.compile_matcher();
    let listed = |c: char| c != '/' && matcher.is_match(c.to_string()) != negated;
    let mut members = BTreeSet::from_iter((' '..='~').filter(|c| listed(*c)));
    if spelling == Spelling::Any && !negated {
        let cases = |c: char| [c.to_ascii_lowercase(), c.to_ascii_uppercase()];
        members = members.into_iter().flat_map(cases).collect();
    }
    if members.is_empty() || members.iter().any(|c| r"[\]^".contains(*c)) {
        return Err(format!(
            r"Seatbelt cannot take `[{source}]`: a class may not have `[`, `\`, `]` or `^`; use `{{a,b}}`"
        ));
    }
    let dash = if members.remove(&'-') { "-" } else { "" };
    let start = if negated { "^/" } else { "" };
    Ok(format!("[{start}{}{dash}]", String::from_iter(members)))
}
