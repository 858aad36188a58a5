//! git's configuration syntax. Any difference from git's own reading would be a way round the
//! guard, so this is a parser of its own, tested against git.

use std::ops::Range;
use std::rc::Rc;

const MAX_SIZE: usize = 4 << 20;
/// Every entry is compared and matched with its header, so headers are kept short.
const MAX_HEADER: usize = 1024;

#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Header {
    /// In lower case.
    pub section: String,
    pub subsection: Option<Vec<u8>>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Entry {
    pub header: Rc<Header>,
    /// In lower case.
    pub name: String,
    /// `None` for a name without `=`, which means true.
    pub value: Option<Vec<u8>>,
}

impl Entry {
    pub fn subsection(&self) -> Option<std::borrow::Cow<'_, str>> {
        self.header
            .subsection
            .as_deref()
            .map(String::from_utf8_lossy)
    }

    pub fn key(&self) -> String {
        let (section, name) = (&self.header.section, &self.name);
        match self.subsection() {
            Some(subsection) => format!("{section}.{subsection}.{name}"),
            None if section.is_empty() => name.clone(),
            None => format!("{section}.{name}"),
        }
    }
}

pub fn parse(content: &[u8]) -> Result<Vec<Entry>, String> {
    let entries = parse_with_spans(content)?.into_iter();
    Ok(entries.map(|(entry, _)| entry).collect())
}

/// Each entry with its place in `content`, from its name up to the end of its last line.
pub fn parse_with_spans(content: &[u8]) -> Result<Vec<(Entry, Range<usize>)>, String> {
    if content.len() > MAX_SIZE {
        return Err(format!("it is larger than {} MiB", MAX_SIZE >> 20));
    }
    // git cuts a key short at a NUL, so `[core "pager\0"] url` would set `core.pager`.
    if content.contains(&0) {
        return Err("it holds a NUL byte".into());
    }
    let mut reader = Reader(content.strip_prefix(b"\xef\xbb\xbf").unwrap_or(content));
    reader.entries(content).ok_or_else(|| {
        let read = &content[..content.len() - reader.0.len() - 1];
        let line = 1 + read.iter().filter(|&&b| b == b'\n').count();
        format!("line {line} is not valid git configuration, or its header is too long")
    })
}

fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

fn is_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-'
}

/// The bytes not yet read.
struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    /// The next byte. CRLF and the end of the file both read as a line feed.
    fn next(&mut self) -> u8 {
        let (byte, rest) = match self.0 {
            [b'\r', b'\n', rest @ ..] => (b'\n', rest),
            [byte, rest @ ..] => (*byte, rest),
            [] => (b'\n', self.0),
        };
        self.0 = rest;
        byte
    }

    fn next_in_line(&mut self) -> Option<u8> {
        Some(self.next()).filter(|&byte| byte != b'\n')
    }

    fn skip_line(&mut self) {
        while self.next_in_line().is_some() {}
    }

    fn entries(&mut self, content: &[u8]) -> Option<Vec<(Entry, Range<usize>)>> {
        let mut entries = Vec::new();
        let mut header = Rc::default();
        while !self.0.is_empty() {
            match self.next() {
                b'#' | b';' => self.skip_line(),
                b'[' => header = Rc::new(self.header()?),
                byte if is_space(byte) => {}
                byte if byte.is_ascii_alphabetic() => {
                    let start = content.len() - self.0.len() - 1;
                    let entry = self.entry(byte, &header)?;
                    let read = &content[..content.len() - self.0.len()];
                    let line = read.strip_suffix(b"\r\n").or(read.strip_suffix(b"\n"));
                    entries.push((entry, start..line.unwrap_or(read).len()));
                }
                _ => return None,
            }
        }
        Some(entries)
    }

    fn header(&mut self) -> Option<Header> {
        let mut full = Vec::new();
        loop {
            match self.next_in_line()? {
                b']' => break,
                byte if is_name(byte) || byte == b'.' => full.push(byte.to_ascii_lowercase()),
                byte if is_space(byte) => break self.quoted_subsection(&mut full)?,
                _ => return None,
            }
        }
        if full.is_empty() || full.len() > MAX_HEADER {
            return None;
        }
        let mut parts = full.splitn(2, |&byte| byte == b'.');
        Some(Header {
            section: String::from_utf8_lossy(parts.next()?).into_owned(),
            subsection: parts.next().map(Vec::from),
        })
    }

    fn quoted_subsection(&mut self, full: &mut Vec<u8>) -> Option<()> {
        loop {
            match self.next_in_line()? {
                b'"' => break full.push(b'.'),
                byte if is_space(byte) => {}
                _ => return None,
            }
        }
        loop {
            match self.next_in_line()? {
                b'"' => return (self.next() == b']').then_some(()),
                b'\\' => full.push(self.next_in_line()?),
                byte => full.push(byte),
            }
        }
    }

    fn entry(&mut self, mut byte: u8, header: &Rc<Header>) -> Option<Entry> {
        let mut name = String::new();
        while is_name(byte) {
            name.push(byte.to_ascii_lowercase().into());
            byte = self.next();
        }
        while matches!(byte, b' ' | b'\t') {
            byte = self.next();
        }
        let value = match byte {
            b'\n' => None,
            b'=' => Some(self.value()?),
            _ => return None,
        };
        Some(Entry {
            header: Rc::clone(header),
            name,
            value,
        })
    }

    fn value(&mut self) -> Option<Vec<u8>> {
        let mut value = Vec::new();
        let mut quoted = false;
        let mut without_trailing_space = 0;
        while let Some(byte) = self.next_in_line() {
            match byte {
                b'#' | b';' if !quoted => {
                    self.skip_line();
                    break;
                }
                _ if is_space(byte) && !quoted => {
                    value.extend((!value.is_empty()).then_some(byte));
                    continue;
                }
                b'"' => quoted = !quoted,
                b'\\' => match self.next() {
                    b'\n' => {}
                    b't' => value.push(b'\t'),
                    b'b' => value.push(0x08),
                    b'n' => value.push(b'\n'),
                    escaped @ (b'\\' | b'"') => value.push(escaped),
                    _ => return None,
                },
                _ => value.push(byte),
            }
            without_trailing_space = value.len();
        }
        value.truncate(without_trailing_space);
        (!quoted).then_some(value)
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const HEADERS: &[&str] = &[
        "[core]",
        "[CoRe]",
        "[a.B]",
        "[a.b \"C\"]",
        "[r \"O.x\"]",
        "[r\t \"a\\\"\\b]\"]",
        "[ \"s\"]",
        "[r \"\"]",
        "[.]",
        "[]",
        "[r \"x\" ]",
        "[r\r\"x\"]",
    ];
    const NAMES: &[&str] = &[
        "key", "Key-2", "k = ", "k=", "\tk\t=", "k\r=", "url = x", "2k=",
    ];
    const PIECES: &[&str] = &[
        "\n",
        "\n",
        "\r\n",
        "\r",
        " ",
        "\t",
        "\"",
        "\"\"",
        "\" a;b \"",
        "\\\n",
        "\\\r\n",
        "\\",
        "\\n",
        "\\b",
        "\\\"",
        "\\\\",
        "#",
        ";",
        "v",
        "é",
        "\x0b",
        "\x0c",
        "=",
        "\u{feff}",
    ];

    fn random_config(rng: &mut fastrand::Rng) -> String {
        let mut text = String::from(["", "", "", "\u{feff}"][rng.usize(..4)]);
        for _ in 0..rng.usize(1..3) {
            text += HEADERS[rng.usize(..HEADERS.len())];
            text += ["", " ", "\n"][rng.usize(..3)];
            text += NAMES[rng.usize(..NAMES.len())];
            (0..rng.usize(..6)).for_each(|_| text += PIECES[rng.usize(..PIECES.len())]);
            text += ["", "\n", "\n"][rng.usize(..3)];
        }
        text
    }

    /// As `git config --list --null` prints.
    fn listing(entries: Vec<Entry>) -> String {
        let line = |entry: &Entry| match &entry.value {
            Some(value) => format!("{}\n{}\0", entry.key(), String::from_utf8_lossy(value)),
            None => format!("{}\0", entry.key()),
        };
        entries.iter().map(line).collect()
    }

    #[test]
    fn random_files_read_as_real_git_reads_them() {
        let home = tempfile::tempdir().unwrap();
        let mut rng = fastrand::Rng::with_seed(7);
        let mut valid = 0;
        for _ in 0..800 {
            let text = random_config(&mut rng);
            std::fs::write(home.path().join("sample"), &text).unwrap();
            let git = Command::new("git")
                .args(["config", "--file", "sample", "--list", "--null"])
                .current_dir(home.path())
                .env("HOME", home.path())
                .output()
                .unwrap();
            // Before 2.45, git turned unquoted white space inside a value into spaces.
            let spaced = |listing: String| listing.replace(['\t', '\r'], " ");
            let expected = git
                .status
                .success()
                .then(|| String::from_utf8(git.stdout).unwrap());
            valid += usize::from(expected.is_some());
            let read = parse(text.as_bytes()).ok().map(listing);
            assert_eq!(read.map(spaced), expected.map(spaced), "{text:?}");
        }
        assert!((150..700).contains(&valid), "{valid} valid files");
    }
}
