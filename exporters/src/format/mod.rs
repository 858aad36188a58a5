//! One event or notice as text. `docs/export.md` lists the fields of each format.

mod cef;
mod ecs;
mod event;
pub mod json;
mod notice;
mod ocsf;
pub mod otlp;
mod own;
#[cfg(feature = "parquet")]
pub mod parquet;
pub mod shorten;
mod summary;

use aixgate_ledger::EventJson;
use serde::{Deserialize, Serialize};

pub use event::{Event, for_each_event};
use json::{Shown, object, put};
pub use notice::{About, Ending, Notice};
pub use summary::Summary;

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
            Self::Json => {
                let (id, kind, stored) = (Shown(event.id()), "event", event.stored);
                put(out, ShippedEvent { id, kind, stored });
            }
            Self::Ocsf => ocsf::event(event, out),
            Self::Ecs => ecs::event(event, out),
            Self::Cef => cef::event(event, usize::MAX, out),
            Self::Otlp => otlp::event(event, out),
        }
    }

    pub fn notice(self, notice: &Notice, out: &mut Vec<u8>) {
        match self {
            Self::Json => {
                let heading = object()
                    .text("id", &notice.id)
                    .with("ts", json::time(notice.time))
                    .text("host", &notice.host)
                    .text("user", &notice.user);
                put(out, heading.and(notice.fields()));
            }
            Self::Ocsf => ocsf::notice(notice, out),
            Self::Ecs => ecs::notice(notice, out),
            Self::Cef => cef::notice(notice, usize::MAX, out),
            Self::Otlp => otlp::notice(notice, out),
        }
    }
}

#[derive(Serialize)]
struct ShippedEvent<'a, I> {
    id: I,
    kind: &'static str,
    #[serde(flatten)]
    stored: EventJson<'a>,
}

/// Whether a terminal or a reader of lines would act on the character, and not just show it.
fn is_active(c: char) -> bool {
    let breaks_or_reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || breaks_or_reorders
}

/// What a message is. All but events are notices.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MessageKind {
    Event,
    Head,
    Session,
    Digest,
    Start,
    Step,
    Finding,
    Change,
    Traffic,
}

impl MessageKind {
    pub const ALL: [Self; 9] = [
        Self::Event,
        Self::Head,
        Self::Session,
        Self::Digest,
        Self::Start,
        Self::Step,
        Self::Finding,
        Self::Change,
        Self::Traffic,
    ];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Event => "event",
            Self::Head => "head",
            Self::Session => "session",
            Self::Digest => "digest",
            Self::Start => "start",
            Self::Step => "step",
            Self::Finding => "finding",
            Self::Change => "change",
            Self::Traffic => "traffic",
        }
    }

    /// Whether `audit ship` counts it among the events: it is one, or stands for some.
    pub fn counts_as_event(self) -> bool {
        !matches!(
            self,
            Self::Head | Self::Session | Self::Digest | Self::Finding
        )
    }
}

/// How much attention a message deserves. Each format has a scale of its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Severity {
    Info,
    Warning,
    Error,
}
