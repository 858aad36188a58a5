//! INI files.

use super::template::{BARE, Template};
use crate::redact::document::ini::{self, Dialect, Line};
use crate::redact::shapes::{is_base64_tail, looks_secret};

pub fn stub(text: &str, len: usize, dialect: Dialect) -> Option<String> {
    let mut template = Template::default();
    let (mut in_section, mut above) = (false, "");
    for line in ini::parse(text, dialect).ok()? {
        match line {
            Line::Section(name) => {
                let name = template.shown(name);
                template.line().text("[").text(&name).text("]");
                (in_section, above) = (true, "");
            }
            // Such files are of another format, in which a space ends the key: `requirepass a=b`.
            Line::Word(words) if words.contains(' ') => return None,
            Line::Entry(key, _) if key.contains(' ') && !in_section => return None,
            Line::Entry(key, value) => {
                if !is_base64_tail(key, value, above) && !looks_secret(key.as_bytes()) {
                    let spaces = usize::from(in_section);
                    template
                        .line()
                        .text(key)
                        .layout(" ", spaces)
                        .text("=")
                        .layout(" ", spaces)
                        .mask();
                }
                above = value;
            }
            // A lone word may as well be a pasted secret as a switch.
            Line::Word(text) | Line::Continuation(text) => above = text,
        }
    }
    template.fit(BARE, len)
}
