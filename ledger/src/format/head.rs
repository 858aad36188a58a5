//! The signed head that each block of records is stored with.

use ed25519_dalek::SigningKey;

use super::record::{EVENT, SKIPPED};
use super::wire::{Put, Take};
use crate::{Decision, Hash, PublicKey, SessionId, key};

const CONTEXT: &[u8] = b"aixgate block head 1\0";

/// What a run of records holds. It is signed, so a reader may skip the records on its word.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tally {
    /// Records of every kind.
    pub records: u64,
    pub events: u64,
    /// Events whose decision is `deny` or `redact`.
    pub refused: u64,
    /// Allowed events that `on_allow: none` left out.
    pub skipped: u64,
    /// The lowest time, in microseconds since 1970.
    pub earliest: i64,
    /// The highest time.
    pub latest: i64,
}

impl Tally {
    /// Needs no more than the first three fields, so it holds for records of later releases too.
    pub(crate) fn of(record: &[u8]) -> Self {
        let mut fields = Take(record);
        let micros = fields.number(1).unwrap_or_default();
        let kind = fields.number(2).unwrap_or(0);
        let third = fields.number(3).unwrap_or(0);
        let refusal = Decision::from_code(third).is_some_and(Decision::is_refusal);
        Self {
            records: 1,
            events: (kind == EVENT).into(),
            refused: (kind == EVENT && refusal).into(),
            skipped: if kind == SKIPPED { third } else { 0 },
            earliest: micros,
            latest: micros,
        }
    }

    pub(crate) fn add(&mut self, other: &Self) {
        if self.records == 0 {
            *self = *other;
            return;
        }
        self.records = self.records.saturating_add(other.records);
        self.events = self.events.saturating_add(other.events);
        self.refused = self.refused.saturating_add(other.refused);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.earliest = self.earliest.min(other.earliest);
        self.latest = self.latest.max(other.latest);
    }
}

#[derive(Debug, Clone)]
pub struct Head {
    pub session: SessionId,
    pub first_seq: u64,
    /// The hash of the record before the block.
    pub previous: Hash,
    /// The hash of the block's last record.
    pub last: Hash,
    /// The hash of the compressed body, which spares a reader from hashing each record.
    pub body: Hash,
    /// The length of the body once it is decompressed.
    pub size: usize,
    pub tally: Tally,
}

impl Head {
    /// The sequence number that follows the block.
    pub fn end_seq(&self) -> u64 {
        self.first_seq + self.tally.records
    }

    pub fn sign(&self, key: &SigningKey) -> Vec<u8> {
        let mut payload = Vec::new();
        Put(&mut payload)
            .bytes(1, &self.session.0)
            .number(2, self.first_seq)
            .bytes(3, &self.previous.0)
            .bytes(4, &self.last.0)
            .bytes(5, &self.body.0)
            .number(6, self.size as u64)
            .number(7, self.tally.records)
            .number(8, self.tally.events)
            .number(9, self.tally.refused)
            .number(10, self.tally.skipped)
            .number(11, self.tally.earliest as u64)
            .number(12, self.tally.latest as u64);
        key::sign(key, CONTEXT, payload)
    }

    /// The head in `signed`, if `key` signed it.
    pub fn open(signed: &[u8], key: &PublicKey) -> Option<Self> {
        if !key.signed(CONTEXT, signed) {
            return None;
        }
        let mut fields = Take(key::split(signed).0);
        let head = Self {
            session: SessionId(fields.array(1)?),
            first_seq: fields.number(2)?,
            previous: Hash(fields.array(3)?),
            last: Hash(fields.array(4)?),
            body: Hash(fields.array(5)?),
            size: fields.number(6)?,
            tally: Tally {
                records: fields.number(7)?,
                events: fields.number(8)?,
                refused: fields.number(9)?,
                skipped: fields.number(10)?,
                earliest: fields.number(11)?,
                latest: fields.number(12)?,
            },
        };
        head.first_seq.checked_add(head.tally.records)?;
        (head.tally.records > 0).then_some(head)
    }
}
