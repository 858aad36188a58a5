//! The entries of the host chain.

use ed25519_dalek::SigningKey;

use super::wire::{Put, Take};
use crate::{Hash, PublicKey, SessionId, key};

const CONTEXT: &[u8] = b"aixgate host entry 1\0";
const TIP_CONTEXT: &[u8] = b"aixgate host tip 1\0";

#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub index: u64,
    /// The hash of the entry before, signature included, or zeros for the first.
    pub previous: Hash,
    pub micros: i64,
    /// The only key that may sign the entry after this one.
    pub next_key: PublicKey,
    pub fact: Fact,
}

#[derive(Debug, Clone, Copy)]
pub enum Fact {
    Created {
        version: u64,
        first_key: PublicKey,
        note_key: PublicKey,
    },
    Opened(SessionId, PublicKey),
    Closed(SessionId, Pin),
    /// There is no pin if the session's file could not be read.
    Abandoned(SessionId, Option<Pin>),
    Pruned(SessionId, Deletion),
    /// Something that only a later release can read.
    Unknown,
}

/// Why a session was pruned.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deletion {
    /// It was old.
    Retention,
    /// It was asked for by its id.
    Erasure,
}

/// The whole of a session, fixed so that nothing can be cut from it or added to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pin {
    pub records: u64,
    /// The hash of the last record.
    pub hash: Hash,
    pub earliest: i64,
    pub latest: i64,
}

impl Fact {
    pub fn session(&self) -> Option<SessionId> {
        match *self {
            Self::Opened(id, _)
            | Self::Closed(id, _)
            | Self::Abandoned(id, _)
            | Self::Pruned(id, _) => Some(id),
            Self::Created { .. } | Self::Unknown => None,
        }
    }
}

impl Entry {
    pub fn sign(&self, key: &SigningKey) -> Vec<u8> {
        let mut payload = Vec::new();
        let mut fields = Put(&mut payload);
        fields
            .number(1, self.index)
            .bytes(2, &self.previous.0)
            .number(3, self.micros as u64)
            .bytes(4, &self.next_key.0);
        match self.fact {
            Fact::Created {
                version,
                first_key,
                note_key,
            } => fields
                .number(5, 1)
                .number(6, version)
                .bytes(7, &first_key.0)
                .bytes(8, &note_key.0),
            Fact::Opened(id, key) => fields.number(5, 2).bytes(6, &id.0).bytes(7, &key.0),
            Fact::Closed(id, _) => fields.number(5, 3).bytes(6, &id.0),
            Fact::Abandoned(id, _) => fields.number(5, 4).bytes(6, &id.0),
            Fact::Pruned(id, why) => fields
                .number(5, 5)
                .bytes(6, &id.0)
                .optional(7, (why == Deletion::Erasure).then_some(1u8)),
            Fact::Unknown => fields.number(5, 0),
        };
        if let Fact::Closed(_, pin) | Fact::Abandoned(_, Some(pin)) = self.fact {
            fields
                .number(7, pin.records)
                .bytes(8, &pin.hash.0)
                .number(9, pin.earliest as u64)
                .number(10, pin.latest as u64);
        }
        key::sign(key, CONTEXT, payload)
    }

    pub fn is_signed_by(signed: &[u8], key: &PublicKey) -> bool {
        key.signed(CONTEXT, signed)
    }

    /// Reads an entry without looking at its signature.
    pub fn decode(signed: &[u8]) -> Option<Self> {
        let mut fields = Take(key::split(signed).0);
        Some(Self {
            index: fields.number(1)?,
            previous: Hash(fields.array(2)?),
            micros: fields.number(3)?,
            next_key: PublicKey(fields.array(4)?),
            fact: match fields.number::<u64>(5)? {
                1 => Fact::Created {
                    version: fields.number(6)?,
                    first_key: PublicKey(fields.array(7)?),
                    note_key: PublicKey(fields.array(8)?),
                },
                2 => Fact::Opened(SessionId(fields.array(6)?), PublicKey(fields.array(7)?)),
                3 => Fact::Closed(SessionId(fields.array(6)?), decode_pin(&mut fields)?),
                4 => Fact::Abandoned(SessionId(fields.array(6)?), decode_pin(&mut fields)),
                5 => Fact::Pruned(
                    SessionId(fields.array(6)?),
                    match fields.number::<u64>(7) {
                        Some(1) => Deletion::Erasure,
                        _ => Deletion::Retention,
                    },
                ),
                _ => Fact::Unknown,
            },
        })
    }
}

/// Vouches that the entry with this hash is the last. `key` is the one that the entry names, and is
/// erased when another entry follows, so a chain that was cut cannot be given a new tip.
pub fn sign_tip(key: &SigningKey, last: Hash) -> Vec<u8> {
    key::sign(key, TIP_CONTEXT, last.0.to_vec())
}

pub fn is_tip(signed: &[u8], key: &PublicKey, last: Hash) -> bool {
    key::split(signed).0 == last.0 && key.signed(TIP_CONTEXT, signed)
}

fn decode_pin(fields: &mut Take) -> Option<Pin> {
    Some(Pin {
        records: fields.number(7)?,
        hash: Hash(fields.array(8)?),
        earliest: fields.number(9)?,
        latest: fields.number(10)?,
    })
}
