//! INI, line by line. It has no standard, so the lines on which its readers disagree are handed to
//! the caller as such, which a library that picks one reading cannot do.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Dialect {
    /// `=` or `:` ends a key.
    Python,
    /// Keys hold colons, as in `//registry.example/:_authToken`.
    Npm,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Line<'a> {
    Section(&'a str),
    Entry(&'a str, &'a str),
    /// A key without a value, such as MySQL's `skip-ssl`, or a stray word.
    Word(&'a str),
    /// More of the value above, to some readers: indented, inside its quotes or after a backslash.
    Continuation(&'a str),
}

pub fn parse(text: &str, dialect: Dialect) -> Result<Vec<Line<'_>>, String> {
    let mut lines = Vec::new();
    let mut key_indent = None;
    let mut open_quote = None;
    let mut after_backslash = false;
    let raw_lines = text.lines().flat_map(|line| line.split('\r'));
    for (index, raw) in raw_lines.enumerate() {
        let content = raw.trim();
        let indent = raw.len() - raw.trim_start().len();
        let joined = std::mem::take(&mut after_backslash) || open_quote.is_some();
        if content.is_empty() || (!joined && content.starts_with(['#', ';'])) {
            continue;
        }
        after_backslash = content.ends_with('\\');
        if joined || key_indent.is_some_and(|key_indent| indent > key_indent) {
            open_quote = open_quote.filter(|&quote| !content.contains(quote));
            lines.push(Line::Continuation(content));
            continue;
        }
        let line = classify(content, dialect)
            .ok_or_else(|| format!("line {} is not valid INI", index + 1))?;
        key_indent = matches!(line, Line::Entry(..)).then_some(indent);
        if let Line::Entry(_, value) = line {
            let mut quotes = ["\"\"\"", "'''", "\"", "'"].into_iter();
            open_quote = quotes
                .find(|quote| value.starts_with(quote))
                .filter(|quote| !value[quote.len()..].contains(quote));
        }
        lines.push(line);
    }
    match open_quote {
        Some(_) => Err("a quote is never closed".into()),
        None => Ok(lines),
    }
}

/// What a trimmed line is, taken alone.
pub fn classify(line: &str, dialect: Dialect) -> Option<Line<'_>> {
    if let Some(header) = line.strip_prefix('[') {
        let (name, rest) = header.split_once(']')?;
        let ends = rest.is_empty() || rest.trim_start().starts_with(['#', ';']);
        return (ends && !name.is_empty()).then_some(Line::Section(name));
    }
    let separators: &[char] = match dialect {
        Dialect::Python => &['=', ':'],
        Dialect::Npm => &['='],
    };
    match line.split_once(separators) {
        Some((key, value)) => is_key(key.trim()).then(|| Line::Entry(key.trim(), value.trim())),
        None => is_key(line).then_some(Line::Word(line)),
    }
}

/// Quotes, escapes, variables and comment signs are left out: npm would read another key from them.
fn is_key(key: &str) -> bool {
    let key = key.strip_suffix("[]").unwrap_or(key);
    !key.is_empty()
        && key
            .chars()
            .all(|c| c.is_alphanumeric() || "_-./:@%~ ".contains(c))
}
