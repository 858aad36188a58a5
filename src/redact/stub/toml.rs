//! TOML files. The stub follows the file's own tables, dotted keys and inline tables, since any
//! other spelling of them may be longer than the file.

use toml_parser::Source;
use toml_parser::parser::{Event, EventKind, parse_document};

use super::template::{QUOTED, Template};
use crate::redact::document::toml;

pub fn stub(text: &str, len: usize) -> Option<String> {
    // This also bounds the nesting, which the event parser does not.
    toml::parse(text).ok()?;
    let source = Source::new(text);
    let mut events = Vec::<Event>::new();
    parse_document(&source.lex().into_vec(), &mut events, &mut ());

    let mut out = Template::default();
    let (mut depth, mut line_ended) = (0_usize, false);
    for event in events {
        let raw = source.get(event)?;
        match event.kind() {
            EventKind::Whitespace | EventKind::Comment => continue,
            EventKind::Newline => {
                line_ended = depth == 0;
                continue;
            }
            EventKind::ArrayOpen | EventKind::InlineTableOpen => depth += 1,
            EventKind::ArrayClose | EventKind::InlineTableClose => depth = depth.checked_sub(1)?,
            _ => {}
        }
        if std::mem::take(&mut line_ended) {
            out.line();
        }
        match event.kind() {
            EventKind::Error => return None,
            EventKind::Scalar => out.mask(),
            EventKind::KeyValSep => out.layout(" ", 1).text("=").layout(" ", 1),
            EventKind::ValueSep => out.text(",").layout(" ", 1),
            EventKind::SimpleKey => {
                let mut key = String::new();
                raw.decode_key(&mut key, &mut ());
                let shown = out.shown(&key);
                out.text(if shown == key { raw.as_str() } else { &shown })
            }
            _ => out.text(raw.as_str()),
        };
    }
    out.fit(QUOTED, len)
}
