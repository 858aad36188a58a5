//! Globs, taken apart into one segment for each path component.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use globset::Glob;

use super::Vars;

const MAX_BYTES: usize = 4096;
const MAX_ALTERNATIVES: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Segment {
    Literal(OsString),
    Wild(Glob),
    /// `**`
    AnyDepth,
}

/// One alternative of a glob, with its variables filled in.
#[derive(Debug, Clone)]
pub struct Pattern {
    pub segments: Vec<Segment>,
    /// Whether it also matches all that lies below a match, as with a final `/**`.
    pub below: bool,
    /// Which of its glob's [`alternatives`] it comes from.
    pub alternative: u16,
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.segments == other.segments && self.below == other.below
    }
}

/// A byte of a glob, and whether it is plain text whatever it looks like.
type Piece = (u8, bool);

impl Pattern {
    /// The alternatives of a path glob, less those that need a variable which has no value.
    pub fn parse(glob: &str, vars: &Vars) -> Result<Vec<Self>, String> {
        let mut patterns = Vec::new();
        for (alternative, text) in (0..).zip(alternatives(glob)?) {
            if let Some(pieces) = pieces(&anchored(&text)?, vars)? {
                patterns.push(Self::from_pieces(&pieces, alternative)?);
            }
        }
        Ok(patterns)
    }

    /// The alternatives of a glob for the name of a program or a variable.
    pub fn parse_name(glob: &str) -> Result<Vec<Self>, String> {
        if glob.contains(['/', '$', '=']) || glob.contains(char::is_whitespace) {
            return Err(
                "a name has no `/`, `$`, `=` or space; give each name an entry of its own".into(),
            );
        }
        let name = |(alternative, text): (u16, String)| {
            let pieces = pieces(&text, &Vars::default())?.unwrap_or_default();
            Ok(Self {
                segments: vec![segment(&pieces)?],
                below: false,
                alternative,
            })
        };
        (0..).zip(alternatives(glob)?).map(name).collect()
    }

    /// The glob that matches only this text.
    pub fn escape(text: &str) -> String {
        let escaped = |c| [r"\*?[]{},$ ".contains(c).then_some('\\'), Some(c)];
        text.chars().flat_map(escaped).flatten().collect()
    }

    pub fn literal(path: &Path, below: bool) -> Self {
        let names = path.iter().filter(|name| *name != "/");
        Self {
            segments: names.map(|name| Segment::Literal(name.into())).collect(),
            below,
            alternative: 0,
        }
    }

    fn from_pieces(pieces: &[Piece], alternative: u16) -> Result<Self, String> {
        let mut segments = Vec::new();
        for name in pieces
            .split(|piece| piece.0 == b'/')
            .filter(|name| !name.is_empty())
        {
            match segment(name)? {
                Segment::Literal(name) if name == "." => {}
                Segment::Literal(name) if name == ".." => {
                    if !matches!(segments.pop(), None | Some(Segment::Literal(_))) {
                        return Err("`..` cannot follow a wildcard".into());
                    }
                }
                Segment::AnyDepth if segments.last() == Some(&Segment::AnyDepth) => {}
                other => segments.push(other),
            }
        }
        let any_depth = segments.pop_if(|last| *last == Segment::AnyDepth).is_some();
        let below = any_depth || pieces.last().is_some_and(|piece| piece.0 == b'/');
        Ok(Self {
            segments,
            below,
            alternative,
        })
    }

    pub fn floats(&self) -> bool {
        self.segments.first() == Some(&Segment::AnyDepth)
    }

    pub fn is_literal(&self) -> bool {
        self.split().1.is_empty()
    }

    /// The path up to the first wildcard, and the segments from there on.
    pub fn split(&self) -> (PathBuf, &[Segment]) {
        let mut prefix = PathBuf::from("/");
        let mut rest = self.segments.as_slice();
        while let [Segment::Literal(name), after @ ..] = rest {
            prefix.push(name);
            rest = after;
        }
        (prefix, rest)
    }

    pub fn prefix(&self) -> PathBuf {
        self.split().0
    }

    /// This pattern's reach, for `rest` below another folder.
    pub fn moved(&self, prefix: &Path, rest: &[Segment]) -> Self {
        let mut segments = Self::literal(prefix, false).segments;
        segments.extend_from_slice(rest);
        Self { segments, ..*self }
    }

    /// Whether it could match `folder` or something in it. In doubt, it could.
    pub fn may_reach(&self, folder: &Path) -> bool {
        for (index, name) in folder.iter().skip(1).enumerate() {
            match self.segments.get(index) {
                None => return self.below,
                Some(Segment::AnyDepth) => return true,
                Some(Segment::Literal(literal)) if literal != name => return false,
                Some(Segment::Wild(glob)) if !glob.compile_matcher().is_match(name) => {
                    return false;
                }
                Some(_) => {}
            }
        }
        true
    }

    /// For matching against paths that went through `fold`.
    pub fn folded(&self) -> Self {
        let fold_segment = |segment: &Segment| match segment {
            Segment::Literal(name) => Segment::Literal(fold(name)),
            Segment::Wild(glob) => {
                // A class such as `[Z-a]` is no range once folded, and stays as it was.
                let folded = Glob::new(&fold(glob.glob().as_ref()).to_string_lossy());
                Segment::Wild(folded.unwrap_or_else(|_| glob.clone()))
            }
            Segment::AnyDepth => Segment::AnyDepth,
        };
        Self {
            segments: self.segments.iter().map(fold_segment).collect(),
            ..*self
        }
    }
}

/// One spelling for the names that a case-folding volume takes to be the same.
pub fn fold(name: &OsStr) -> OsString {
    let ignorable = |c: &char| matches!(c, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}');
    let mut folded = OsString::new();
    for chunk in name.as_bytes().utf8_chunks() {
        // By way of upper case, so that `ſ` and `ß` meet `s` and `ss`.
        let upper = chunk
            .valid()
            .chars()
            .filter(|c| !ignorable(c))
            .flat_map(char::to_lowercase)
            .flat_map(char::to_uppercase);
        folded.push(upper.flat_map(char::to_lowercase).collect::<String>());
        folded.push(OsStr::from_bytes(chunk.invalid()));
    }
    folded
}

/// Spells out where a glob starts.
fn anchored(glob: &str) -> Result<String, String> {
    match glob.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => Ok(format!("${{HOME}}{rest}")),
        Some(_) => Err("`~` stands only for your own home folder; write `~/`, or `./~` for a name that starts with it".into()),
        None if glob.is_empty() => Err("the pattern is empty".into()),
        None if glob.starts_with('!') => Err("a leading `!` does not negate; use `except`".into()),
        None if glob.starts_with('/') || glob.starts_with("${") => Ok(glob.into()),
        None if glob.starts_with("**/") => Ok(glob.into()),
        None => Ok(format!("${{PROJECT}}/{glob}")),
    }
}

/// Writes out each `{a,b}`, since an alternative may span several components.
pub fn alternatives(glob: &str) -> Result<Vec<String>, String> {
    if glob.len() > MAX_BYTES {
        return Err(format!(
            "the pattern is longer than the limit of {MAX_BYTES} bytes"
        ));
    }
    if glob.contains(char::is_control) {
        return Err("the pattern has a line break or another control character".into());
    }
    if glob.starts_with(['\u{2018}', '\u{201c}']) {
        return Err("the pattern is in curly quotes; write plain ones".into());
    }
    if glob.contains(" - ") && !glob.contains("\\ ") {
        return Err("this looks like two entries; indent them alike, or write `\\ ` for a space before a dash".into());
    }
    if !glob.contains(['{', '}']) {
        return Ok(vec![glob.to_owned()]);
    }
    let mut done = Vec::new();
    let mut pending = vec![glob.to_owned()];
    while let Some(glob) = pending.pop() {
        match first_group(&glob)?.as_slice() {
            cuts @ [open, .., close] => pending.extend(cuts.windows(2).rev().map(|cut| {
                [
                    &glob[..*open],
                    &glob[cut[0] + 1..cut[1]],
                    &glob[close + 1..],
                ]
                .concat()
            })),
            _ => done.push(glob),
        }
        if done.len() + pending.len() > MAX_ALTERNATIVES {
            return Err(format!(
                "the braces give more than the limit of {MAX_ALTERNATIVES} alternatives"
            ));
        }
    }
    Ok(done)
}

/// The offsets of the first group's `{`, commas and `}`.
fn first_group(glob: &str) -> Result<Vec<usize>, String> {
    let mut cuts = Vec::new();
    let mut depth = 0;
    let mut bytes = glob.bytes().enumerate().peekable();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => _ = bytes.next(),
            b'[' => _ = bytes.by_ref().skip(1).find(|(_, byte)| *byte == b']'),
            b'$' if bytes.next_if(|(_, byte)| *byte == b'{').is_some() => {
                bytes
                    .find(|(_, byte)| *byte == b'}')
                    .ok_or("`${` is never closed with `}`")?;
            }
            b'{' => {
                depth += 1;
                cuts.extend((depth == 1).then_some(at));
            }
            b',' if depth == 1 => cuts.push(at),
            b'}' if depth == 0 => {
                return Err("`}` has no `{` before it; write `\\}` for the character".into());
            }
            b'}' if depth == 1 => return Ok([cuts, vec![at]].concat()),
            b'}' => depth -= 1,
            _ => {}
        }
    }
    match depth {
        0 => Ok(cuts),
        _ => {
            Err("`{` is never closed with `}`; in a `[...]` list, put the pattern in quotes".into())
        }
    }
}

/// Resolves escapes and variables. `None` if a variable has no value.
fn pieces(glob: &str, vars: &Vars) -> Result<Option<Vec<Piece>>, String> {
    let mut pieces = Vec::new();
    let mut complete = true;
    let mut rest = glob.as_bytes();
    loop {
        rest = match rest {
            [] => return Ok(complete.then_some(pieces)),
            [b'\\', byte, after @ ..]
                if byte.is_ascii_punctuation() && *byte != b'.' || *byte == b' ' =>
            {
                pieces.push((*byte, true));
                after
            }
            [b'\\', ..] => {
                return Err("`\\` only escapes a glob character; separate folders with `/`".into());
            }
            [b'$', b'{', after @ ..] => {
                let mut parts = after.splitn(2, |byte| *byte == b'}');
                let name = String::from_utf8_lossy(parts.next().unwrap_or_default());
                match vars.in_pattern(&name)? {
                    Some(value) => pieces.extend(value.as_bytes().iter().map(|byte| (*byte, true))),
                    None => complete = false,
                }
                parts.next().unwrap_or_default()
            }
            [b'$', b'A'..=b'Z', b'A'..=b'Z', ..] => {
                return Err(
                    "a variable needs braces, as in `${HOME}`; write `\\$` for the character"
                        .into(),
                );
            }
            [byte, after @ ..] => {
                pieces.push((*byte, false));
                after
            }
        };
    }
}

fn segment(name: &[Piece]) -> Result<Segment, String> {
    const STARS: [Piece; 2] = [(b'*', false); 2];
    if name == STARS {
        return Ok(Segment::AnyDepth);
    }
    if name.windows(2).any(|pair| pair == STARS) {
        return Err("`**` must stand alone between slashes, as in `**/*.pem`".into());
    }
    if !name
        .iter()
        .any(|(byte, plain)| !plain && b"*?[".contains(byte))
    {
        return Ok(Segment::Literal(OsString::from_vec(
            name.iter().map(|piece| piece.0).collect(),
        )));
    }
    let mut glob = Vec::new();
    let mut in_class = false;
    for &(byte, plain) in name {
        if plain && byte.is_ascii_punctuation() && !in_class {
            glob.push(b'\\');
        }
        in_class = if in_class {
            byte != b']'
        } else {
            byte == b'[' && !plain
        };
        if in_class && !byte.is_ascii() {
            return Err("`[...]` takes only ASCII characters; use `{a,b}`".into());
        }
        glob.push(byte);
    }
    let glob = String::from_utf8(glob)
        .map_err(|_| "a wildcard shares a name with a variable that is not UTF-8")?;
    let glob = Glob::new(&glob)
        .map_err(|error| format!("{}; write `\\[` for the character", error.kind()))?;
    Ok(Segment::Wild(glob))
}
