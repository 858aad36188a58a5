//! The records of a session, and the hash chain through them.

use jiff::Timestamp;

use super::wire::{Put, Take, put_item, take_item};
use crate::{
    Change, ChangeKind, Content, Decision, Event, EventWith, Hash, Header, Op, Outcome, SessionId,
};

const HEADER: u64 = 1;
pub(super) const EVENT: u64 = 2;
const EXIT: u64 = 3;
const CHANGE: u64 = 4;
pub(super) const SKIPPED: u64 = 5;
const END: u64 = 6;

/// An event as it is read back.
pub type StoredEvent<'a> = EventWith<'a, Args<'a>>;

/// A stored command line.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Args<'a>(&'a [u8]);

impl<'a> Args<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(mut self) -> impl Iterator<Item = &'a [u8]> {
        std::iter::from_fn(move || take_item(&mut self.0))
    }
}

/// One link of a session's chain.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Counts the records of every kind, from 0 for the header.
    pub seq: u64,
    /// Microseconds since 1970, by the host's clock.
    pub micros: i64,
    pub body: Body<'a>,
}

#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub enum Body<'a> {
    Header(Box<Header>),
    Event(StoredEvent<'a>),
    /// A process ended. The status is absent where the kernel did not give it.
    Exit {
        pid: u32,
        status: Option<i32>,
    },
    Change(Change<'a>),
    /// This many allowed events were left out by `on_allow: none`.
    Skipped(u64),
    End(Outcome),
    /// Something that only a later release can read.
    Unknown,
}

impl<'a> Record<'a> {
    pub fn time(&self) -> Timestamp {
        super::timestamp(self.micros)
    }
}

/// Reads records. It remembers the latest text of each field, which the next event mostly repeats.
#[derive(Default)]
pub struct Decoder<'a> {
    tool_call: &'a str,
    rule: &'a str,
    rule_source: &'a str,
    detail: &'a str,
}

impl<'a> Decoder<'a> {
    pub fn record(&mut self, seq: u64, bytes: &'a [u8]) -> Record<'a> {
        let mut fields = Take(bytes);
        let micros = fields.number(1).unwrap_or_default();
        let body = match fields.number(2) {
            Some(EVENT) => self.event_fields(fields).map(Body::Event),
            kind => kind.and_then(|kind| decode_other(kind, fields)),
        };
        let body = body.unwrap_or(Body::Unknown);
        Record { seq, micros, body }
    }

    /// The time and the event, if the record is one.
    #[inline(always)]
    pub fn event(&mut self, bytes: &'a [u8]) -> Option<(i64, StoredEvent<'a>)> {
        let mut fields = Take(bytes);
        let micros = fields.number(1).unwrap_or_default();
        fields.number(2).filter(|kind: &u64| *kind == EVENT)?;
        Some((micros, self.event_fields(fields)?))
    }

    #[inline(always)]
    fn event_fields(&mut self, mut fields: Take<'a>) -> Option<StoredEvent<'a>> {
        Some(StoredEvent {
            decision: Decision::from_code(fields.number(3)?)?,
            op: Op::from_code(fields.number(4)?)?,
            pid: fields.number(5)?,
            exe: fields.bytes(6),
            tool_call: fields.text(7, &mut self.tool_call)?,
            rule: fields.text(8, &mut self.rule)?,
            rule_source: fields.text(9, &mut self.rule_source)?,
            existed: fields.number(10).map(|flag: u64| flag != 0),
            detail: fields.text(11, &mut self.detail)?,
            path: fields.bytes(12),
            target: fields.bytes(13),
            ppid: fields.number(14),
            cwd: fields.bytes(15),
            argv: Args(fields.bytes(16)),
        })
    }
}

fn start(out: &mut Vec<u8>, micros: i64, kind: u64) -> Put<'_> {
    let mut fields = Put(out);
    fields.number(1, micros as u64).number(2, kind);
    fields
}

pub fn put_header(out: &mut Vec<u8>, micros: i64, header: &Header) {
    let json = serde_json::to_vec(header).expect("a header has only string keys");
    start(out, micros, HEADER).bytes(3, &json);
}

/// The fields that seldom differ between neighbours are side by side, which compresses best.
pub fn put_event(out: &mut Vec<u8>, micros: i64, event: &Event) {
    let mut argv = Vec::new();
    for arg in event.argv {
        put_item(&mut argv, arg);
    }
    start(out, micros, EVENT)
        .number(3, event.decision as u64)
        .number(4, event.op as u64)
        .number(5, event.pid.into())
        .bytes(6, event.exe)
        .bytes(7, event.tool_call.as_bytes())
        .bytes(8, event.rule.as_bytes())
        .bytes(9, event.rule_source.as_bytes())
        .optional(10, event.existed)
        .bytes(11, event.detail.as_bytes())
        .bytes(12, event.path)
        .bytes(13, event.target)
        .optional(14, event.ppid)
        .bytes(15, event.cwd)
        .bytes(16, &argv);
}

pub fn put_exit(out: &mut Vec<u8>, micros: i64, pid: u32, status: Option<i32>) {
    start(out, micros, EXIT)
        .number(3, pid.into())
        .optional(4, status.map(i32::cast_unsigned));
}

pub fn put_change(out: &mut Vec<u8>, micros: i64, change: &Change) {
    let mut fields = start(out, micros, CHANGE);
    fields
        .number(3, change.kind as u64)
        .number(4, change.pid.into())
        .bytes(5, change.path)
        .bytes(6, change.target);
    for (field, content) in [(7, change.before), (9, change.after)] {
        if let Some(content) = content {
            let hash = content.blake3.as_slice().as_flattened();
            fields.bytes(field, hash).number(field + 1, content.size);
        }
    }
    fields
        .optional(11, change.mode_before)
        .optional(12, change.mode_after)
        .bytes(13, change.link_before)
        .bytes(14, change.link_after);
}

pub fn put_skipped(out: &mut Vec<u8>, micros: i64, count: u64) {
    start(out, micros, SKIPPED).number(3, count);
}

pub fn put_end(out: &mut Vec<u8>, micros: i64, outcome: &Outcome) {
    start(out, micros, END)
        .number(3, outcome.status.cast_unsigned().into())
        .bytes(4, outcome.error.as_deref().unwrap_or_default().as_bytes());
}

/// Whether it is an event with [`Event::GAP_RULE`], at less cost than decoding it.
pub fn is_gap(record: &[u8]) -> bool {
    let mut fields = Take(record);
    fields.number(2) == Some(EVENT) && fields.bytes(8) == Event::GAP_RULE.as_bytes()
}

fn decode_other(kind: u64, mut fields: Take<'_>) -> Option<Body<'_>> {
    Some(match kind {
        HEADER => Body::Header(serde_json::from_slice(fields.bytes(3)).ok()?),
        EXIT => Body::Exit {
            pid: fields.number(3)?,
            status: fields.number(4).map(u32::cast_signed),
        },
        CHANGE => Body::Change(Change {
            kind: ChangeKind::from_code(fields.number(3)?)?,
            pid: fields.number(4)?,
            path: fields.bytes(5),
            target: fields.bytes(6),
            before: decode_content(&mut fields, 7),
            after: decode_content(&mut fields, 9),
            mode_before: fields.number(11),
            mode_after: fields.number(12),
            link_before: fields.bytes(13),
            link_after: fields.bytes(14),
        }),
        SKIPPED => Body::Skipped(fields.number(3)?),
        END => Body::End(Outcome {
            status: fields.number(3).map(u32::cast_signed)?,
            error: Some(fields.text(4, &mut "")?)
                .filter(|error| !error.is_empty())
                .map(Into::into),
        }),
        _ => return None,
    })
}

fn decode_content(fields: &mut Take, field: u64) -> Option<Content> {
    Some(Content {
        blake3: fields.array(field),
        size: fields.number(field + 1)?,
    })
}

/// The canonical bytes of each record in an uncompressed block.
pub fn split(mut block: &[u8]) -> impl Iterator<Item = &[u8]> {
    std::iter::from_fn(move || take_item(&mut block))
}

/// A position in a session's hash chain.
pub struct Chain {
    pub session: SessionId,
    pub next_seq: u64,
    /// The hash of the record before `next_seq`, or zeros at the start.
    pub hash: Hash,
    /// Hashing one slice is faster than feeding a hasher four.
    input: Vec<u8>,
}

impl Chain {
    pub fn at(session: SessionId, next_seq: u64, hash: Hash) -> Self {
        Self {
            session,
            next_seq,
            hash,
            input: Vec::new(),
        }
    }

    pub fn add(&mut self, record: &[u8]) -> Hash {
        self.input.clear();
        self.input.extend_from_slice(&self.hash.0);
        self.input.extend_from_slice(&self.session.0);
        self.input.extend_from_slice(&self.next_seq.to_le_bytes());
        self.input.extend_from_slice(record);
        self.hash = Hash::of(&self.input);
        self.next_seq += 1;
        self.hash
    }
}
