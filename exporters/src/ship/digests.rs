//! Signing digests of what a destination was sent.

use std::collections::{BTreeMap, VecDeque};

use aixgate_analysis::recorded_policy;
use aixgate_ledger::{self as ledger, Header, Ledger, PublicKey, Reader};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Origin;
use crate::digest::{self, Digest, Fields};
use crate::transport::Message;

/// So many messages get their digests at once, which bounds the size of the cursor.
const MOST_UNLISTED: usize = 2000;
/// While a shipper follows, how many seconds a message waits for its digest at most.
const BUSY_INTERVAL: i64 = 60;
/// While a shipper follows, how many seconds pass between digests that list nothing.
const IDLE_INTERVAL: i64 = 15 * 60;
/// Below the length at which log systems begin to cut a field, or cease to index it.
const LARGEST: usize = 8000;
/// The most that a digest's message takes apart from its lists.
const OVERHEAD: usize = 2800;
/// A chain's first digest gives this many positions, to be compared with those of earlier chains.
const FIRST_POSITIONS: u64 = 16;

/// The part of a cursor that digests need.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Digests {
    /// The name of the ledger that the chain belongs to.
    ledger: String,
    chain: String,
    next: u64,
    previous: Option<(String, i64)>,
    /// How many host entries the last digest saw.
    entries: u64,
    has_history: bool,
    /// The id, fingerprint and time of each message that was sent and is in no digest yet.
    unlisted: VecDeque<(String, String, i64)>,
    policies: BTreeMap<String, u64>,
    /// A digest is saved here before it is sent. If it were signed anew after a lost answer, the
    /// receiver would hold two of one number, as it does after a rollback.
    pub unsent: Vec<Signed>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Signed {
    pub id: String,
    pub time: i64,
    pub statement: String,
}

/// What signing takes.
pub struct Signer<'a> {
    pub ledger: &'a Ledger,
    pub reader: &'a Reader,
    pub origin: &'a Origin,
    pub successor: Option<PublicKey>,
    pub max_message_size: usize,
}

impl Digests {
    /// Begins a new chain, unless the present one is this ledger's.
    pub fn follow(&mut self, ledger: String, has_history: bool) {
        if self.ledger != ledger {
            *self = Self {
                has_history: has_history && self.ledger.is_empty(),
                ledger,
                chain: format!("{:016x}", fastrand::u64(..)),
                ..Self::default()
            };
        }
    }

    pub fn add(&mut self, message: &Message) {
        let json = serde_json::from_slice(&message.body).unwrap_or_default();
        if let Some(fields) = Fields::of(&json) {
            let (id, time) = (message.id.clone(), message.time.as_second());
            let fingerprint = fields.fingerprint().to_string();
            self.unlisted.push_back((id, fingerprint, time));
        }
    }

    pub fn add_policy(&mut self, policy: String) {
        *self.policies.entry(policy).or_default() += 1;
    }

    pub fn is_full(&self) -> bool {
        self.unlisted.len() + self.policies.len() >= MOST_UNLISTED
    }

    /// Whether a shipper that goes on running should send a digest now.
    pub fn is_due(&self, now: i64) -> bool {
        let interval = match self.unlisted.is_empty() {
            true => IDLE_INTERVAL,
            false => BUSY_INTERVAL,
        };
        (self.previous.as_ref()).is_none_or(|(_, last)| (now - last).abs() >= interval)
    }

    /// Signs one digest, or as many as it takes to list all that was sent, and keeps them as unsent.
    pub fn sign(&mut self, signer: &Signer, caught_up: Option<i64>) -> ledger::Result<()> {
        // A statement is sent in base 64.
        let room = (signer.max_message_size.min(LARGEST) - OVERHEAD) / 4 * 3;
        loop {
            let mut digest = self.heading(signer);
            let (mut used, mut listed) = (0, 0);
            for (policy, &sessions) in &self.policies {
                if used < room {
                    used += policy.len() + 8;
                    digest.policies.insert(policy.clone(), sessions);
                }
            }
            for (id, fingerprint, time) in &self.unlisted {
                if used >= room {
                    break;
                }
                used += digest.list(id, fingerprint, *time);
                listed += 1;
            }
            let is_last = listed == self.unlisted.len() && digest.policies == self.policies;
            digest.caught_up = caught_up.filter(|_| is_last);
            let text = serde_json::to_string(&digest).expect("a digest has only plain keys");
            let statement = signer.ledger.attest(signer.reader, &text)?;

            let name = digest::name(&text);
            self.unsent.push(Signed {
                id: format!("digest:{name}"),
                time: digest.time,
                statement,
            });
            self.unlisted.drain(..listed);
            self.policies
                .retain(|it, _| !digest.policies.contains_key(it));
            self.previous = Some((name, digest.time));
            self.entries = signer.reader.position().0;
            self.next += 1;
            if is_last {
                return Ok(());
            }
        }
    }

    fn heading(&self, signer: &Signer) -> Digest {
        let reader = signer.reader;
        let entries = reader.position().0;
        // The place that the last digest saw is stated again. If the ledger was put back and has
        // grown since, the two statements differ.
        let places = match self.next {
            0 => Vec::from_iter(entries.saturating_sub(FIRST_POSITIONS)..=entries),
            _ => vec![self.entries, entries],
        };
        let position = |at| Some((at, format!("{:.16}", reader.hash_at(at)?.to_string())));
        let (pruned, oldest_kept) = reader.retention();
        Digest {
            version: digest::VERSION,
            chain: self.chain.clone(),
            number: self.next,
            previous: self.previous.clone(),
            time: Timestamp::now().as_second(),
            host: signer.origin.host.clone(),
            user: signer.origin.user.clone(),
            positions: places.into_iter().filter_map(position).collect(),
            has_history: self.has_history && self.next == 0,
            pruned,
            oldest_kept: oldest_kept.map(|time| time.as_second()),
            successor: signer.successor.map(|key| key.to_string()),
            ..Digest::default()
        }
    }
}

/// A session's profile, and the start of a hash of its effective policy.
pub fn policy_of(header: &Header) -> String {
    format!("{:.64} {}", header.profile, recorded_policy::hash(header))
}
