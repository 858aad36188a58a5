//! One event or notice as text. `docs/export.md` lists the fields of each format.

mod cef;
mod ecs;
mod event;
mod json;
mod notice;
mod ocsf;
pub mod otlp;
#[cfg(feature = "parquet")]
pub mod parquet;
pub mod shorten;

use serde::Deserialize;

pub use event::{Event, for_each_event};
pub use json::{Object, close, put};
pub use notice::{About, Ending, Notice};

const PRODUCT: &str = "aixgate";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[serde(alias = "jsonl")]
    Json,
    Ocsf,
    Ecs,
    Cef,
    /// One log record, which means nothing outside [`otlp::request`].
    Otlp,
}

impl Format {
    pub fn name(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Ocsf => "ocsf",
            Self::Ecs => "ecs",
            Self::Cef => "cef",
            Self::Otlp => "otlp",
        }
    }

    /// Appends the event, with no line break in it or after it.
    pub fn event(self, event: &Event, out: &mut Vec<u8>) {
        match self {
            Self::Json => Object::write(out, |json| {
                json.shown("id", event.id()).word("kind", "event");
                json.members_of(event.stored);
            }),
            Self::Ocsf => ocsf::event(event, out),
            Self::Ecs => ecs::event(event, out),
            Self::Cef => cef::event(event, usize::MAX, out),
            Self::Otlp => otlp::event(event, out),
        }
    }

    pub fn notice(self, notice: &Notice, out: &mut Vec<u8>) {
        match self {
            Self::Json => Object::write(out, |json| {
                json.text("id", &notice.id)
                    .time("ts", notice.time)
                    .text("host", &notice.host)
                    .text("user", &notice.user);
                notice.fields(json);
            }),
            Self::Ocsf => ocsf::notice(notice, out),
            Self::Ecs => ecs::notice(notice, out),
            Self::Cef => cef::notice(notice, out),
            Self::Otlp => otlp::notice(notice, out),
        }
    }
}

/// Whether a terminal or a reader of lines would act on the character, and not just show it.
fn is_active(c: char) -> bool {
    let breaks_or_reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || breaks_or_reorders
}

/// Whether it is all printable ASCII, with no backslash and no `special`. Never stopping early lets
/// the compiler test many bytes at once.
#[inline]
fn is_plain(text: &[u8], special: u8) -> bool {
    let is_odd = |byte: u8| !matches!(byte, b' '..=b'~') | (byte == b'\\') | (byte == special);
    !text.iter().fold(false, |any, &byte| any | is_odd(byte))
}

/// What a message is. All but events are notices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageKind {
    Event,
    Head,
    Session,
    Digest,
}

impl MessageKind {
    pub const ALL: [Self; 4] = [Self::Event, Self::Head, Self::Session, Self::Digest];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Head => "head",
            Self::Session => "session",
            Self::Digest => "digest",
        }
    }
}

/// How much attention a message deserves. Each format has a scale of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Info,
    Warning,
    Error,
}

/// Where the fields go that a standard has no name for.
trait Fields {
    /// An empty value is left out.
    fn text(&mut self, key: &'static str, value: &str) -> &mut Self;
    fn number(&mut self, key: &'static str, value: Option<i64>) -> &mut Self;
    fn flag(&mut self, key: &'static str, value: Option<bool>) -> &mut Self;
}
