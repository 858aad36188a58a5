//! The one JSON form of an event.

use std::borrow::Cow;
use std::fmt::Write;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use crate::{Hash, Header, Record, SessionId, StoredEvent};

/// A name as text, such that different names never give the same text.
///
/// Each byte that is not UTF-8 becomes U+FFFD and two hexadecimal digits. So does each byte of a
/// U+FFFD that is really in the name. Everything else is unchanged.
pub fn text(name: &[u8]) -> Cow<'_, str> {
    const MARK: char = char::REPLACEMENT_CHARACTER;
    match str::from_utf8(name) {
        Ok(text) if text.is_ascii() || !text.contains(MARK) => return Cow::Borrowed(text),
        _ => {}
    }
    let mut text = String::new();
    for chunk in name.utf8_chunks() {
        text += &chunk
            .valid()
            .replace(MARK, "\u{fffd}ef\u{fffd}bf\u{fffd}bd");
        for byte in chunk.invalid() {
            let _ = write!(text, "{MARK}{byte:02x}");
        }
    }
    Cow::Owned(text)
}

/// An event with what its session adds. Every field is always written; an absent one is `null`.
#[derive(Debug, Clone, Copy)]
pub struct EventJson<'a> {
    pub session_id: SessionId,
    pub header: &'a Header,
    pub record: &'a Record<'a>,
    pub event: &'a StoredEvent<'a>,
    pub hash: Hash,
}

impl Serialize for EventJson<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        fn name(bytes: &[u8]) -> Option<Cow<'_, str>> {
            (!bytes.is_empty()).then(|| text(bytes))
        }
        fn words(text: &str) -> Option<&str> {
            (!text.is_empty()).then_some(text)
        }
        let Self { event, header, .. } = self;
        let argv =
            (!event.argv.is_empty()).then(|| event.argv.iter().map(text).collect::<Vec<_>>());

        let mut json = serializer.serialize_struct("Event", 22)?;
        json.serialize_field("ts", &format_args!("{:.6}", self.record.time()))?;
        json.serialize_field("profile", &header.profile)?;
        json.serialize_field("pid", &event.pid)?;
        json.serialize_field("session_id", &self.session_id)?;
        json.serialize_field("op", &event.op)?;
        json.serialize_field("path", &name(event.path))?;
        json.serialize_field("decision", &event.decision)?;
        json.serialize_field("rule", &words(event.rule))?;
        json.serialize_field("agent_cmd", &header.agent_cmd)?;
        json.serialize_field("seq", &self.record.seq)?;
        json.serialize_field("hash", &self.hash)?;
        json.serialize_field("exe", &name(event.exe))?;
        json.serialize_field("argv", &argv)?;
        json.serialize_field("target", &name(event.target))?;
        json.serialize_field("detail", &words(event.detail))?;
        json.serialize_field("existed", &event.existed)?;
        json.serialize_field("rule_source", &words(event.rule_source))?;
        json.serialize_field("tool_call", &words(event.tool_call))?;
        json.serialize_field("ppid", &event.ppid)?;
        json.serialize_field("cwd", &name(event.cwd))?;
        json.serialize_field("host", &header.host)?;
        json.serialize_field("user", &header.user)?;
        json.end()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_stay_different() {
        assert_eq!(text("caf\u{e9} \\xff".as_bytes()), "caf\u{e9} \\xff");
        assert_eq!(text(b"a\xff\xfe"), "a\u{fffd}ff\u{fffd}fe");
        assert_ne!(text("a\u{fffd}ff".as_bytes()), text(b"a\xff"));
    }
}
