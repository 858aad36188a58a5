//! The host chain as far as it holds, and what it says about each session.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::OnceLock;

use jiff::Timestamp;

use crate::format::entry::{Deletion, Entry, Fact, Pin, is_tip};
use crate::format::{VERSION, timestamp};
use crate::{Error, Finding, Hash, PublicKey, Result, SessionId};

#[derive(Default)]
pub struct HostChain {
    pub links: Vec<Link>,
    /// The links' bytes, end to end.
    signed: Vec<u8>,
    pub sessions: Vec<Listed>,
    /// The signed statement that the last link is the last.
    pub tip: Vec<u8>,
    places: HashMap<SessionId, usize>,
    /// Why the chain was not read to its end.
    pub broken: Option<Finding>,
    /// Whether each signature is checked as it is read, or only on demand.
    strict: bool,
    trusted: Option<PublicKey>,
    /// The first key that the ledger states, if that is not the trusted one.
    pub other_key: Option<PublicKey>,
}

/// Every reader holds them all, so the rest of an entry is decoded again for the few who want it.
pub struct Link {
    bytes: Range<usize>,
    pub hash: Hash,
    pub next_key: PublicKey,
    genuine: OnceLock<bool>,
}

/// A session as the host chain knows it.
#[derive(Clone)]
pub struct Listed {
    pub id: SessionId,
    pub key: PublicKey,
    pub opened: i64,
    pub end: Option<End>,
    pub pruned: Option<i64>,
    pub is_erased: bool,
    pub first_entry: usize,
    pub last_entry: usize,
}

#[derive(Clone, Copy)]
pub struct End {
    pub sealed: bool,
    pub micros: i64,
    pub pin: Option<Pin>,
}

impl Listed {
    pub fn pin(&self) -> Option<Pin> {
        self.end?.pin
    }

    /// The latest time that the chain gives for the session, if it has ended. Pruning goes by this.
    pub fn last_moment(&self) -> Option<Timestamp> {
        let end = self.end?;
        let last_record = end.pin.map_or(0, |pin| pin.latest);
        Some(timestamp(self.opened.max(end.micros).max(last_record)))
    }
}

pub fn later_format(version: u64) -> Error {
    Error::Invalid(format!(
        "the ledger has format version {version}, and this release knows only {VERSION}; upgrade aixgate"
    ))
}

impl HostChain {
    /// A chain that accepts no entry without its signature, starting from `trusted` if given.
    pub fn strict(trusted: Option<PublicKey>) -> Self {
        Self {
            strict: true,
            trusted,
            ..Self::default()
        }
    }

    /// The first key, and the key that signs anchors.
    pub fn keys(&self) -> Option<(PublicKey, PublicKey)> {
        match self.entries().next()?.fact {
            Fact::Created {
                first_key,
                note_key,
                ..
            } => Some((first_key, note_key)),
            _ => None,
        }
    }

    pub fn signed(&self, link: &Link) -> &[u8] {
        &self.signed[link.bytes.clone()]
    }

    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        (self.links.iter()).filter_map(|link| Entry::decode(self.signed(link)))
    }

    pub fn listed(&self, id: SessionId) -> Option<&Listed> {
        self.places.get(&id).map(|&place| &self.sessions[place])
    }

    /// The first entry from `index` on that its rightful key did not sign.
    pub fn first_forged(&self, index: usize) -> Option<usize> {
        // The first entry is checked as it is read.
        (index.max(1)..self.links.len()).find(|&index| {
            let (link, signer) = (&self.links[index], &self.links[index - 1].next_key);
            !link
                .genuine
                .get_or_init(|| Entry::is_signed_by(self.signed(link), signer))
        })
    }

    /// Adds the entry that is stored under `label`, if it is the rightful next one.
    pub fn push(&mut self, label: u64, signed: Vec<u8>) -> Result<()> {
        let index = self.links.len();
        let entry = Entry::decode(&signed);
        let broken = |reason: &str| {
            let about = entry.and_then(|entry| entry.fact.session());
            let about = about.map(|id| format!(" (the entry found there names session {id})"));
            Error::tampered(format!(
                "host entry {index} {reason}{}",
                about.unwrap_or_default()
            ))
        };
        let entry = entry.ok_or_else(|| broken("is unreadable"))?;
        if label != index as u64 || entry.index != label {
            return Err(broken("is missing or out of place"));
        }
        let (previous, signer) = match (self.links.last(), entry.fact) {
            (Some(last), _) => (last.hash, last.next_key),
            (None, Fact::Created { first_key, .. })
                if self.trusted.is_some_and(|key| key != first_key) =>
            {
                self.other_key = Some(first_key);
                return Err(Error::tampered(format!(
                    "the ledger belongs to the key {}, not to the trusted one, {}. \
                     Either that is another machine's key, or the whole ledger was replaced",
                    first_key.name(),
                    self.trusted.unwrap_or(first_key).name()
                )));
            }
            (None, Fact::Created { first_key, .. }) => (Hash::default(), first_key),
            (None, _) => return Err(broken("is not the start of a ledger")),
        };
        if entry.previous != previous {
            return Err(broken("does not follow from the one before"));
        }
        let genuine = OnceLock::new();
        let is_signed = || Entry::is_signed_by(&signed, &signer);
        if (self.strict || index == 0) && !genuine.get_or_init(is_signed) {
            return Err(broken("is not signed by the key that was named for it"));
        }
        match entry.fact {
            Fact::Created { version, .. } if index == 0 && version != VERSION => {
                return Err(later_format(version));
            }
            _ => self
                .apply(index, &entry)
                .ok_or_else(|| broken("contradicts an earlier entry"))?,
        }
        self.links.push(Link {
            bytes: self.signed.len()..self.signed.len() + signed.len(),
            hash: Hash::of(&signed),
            next_key: entry.next_key,
            genuine,
        });
        self.signed.extend(signed);
        Ok(())
    }

    /// Checks that nothing was cut from the end of the chain.
    pub fn end(&mut self, tip: Vec<u8>) -> Result<()> {
        let last = self
            .links
            .last()
            .ok_or_else(|| Error::tampered("the host chain is empty"))?;
        if !is_tip(&tip, &last.next_key, last.hash) {
            let index = self.links.len() - 1;
            return Err(Error::tampered(format!(
                "the host chain was cut: entry {index} is not its signed end"
            )));
        }
        self.tip = tip;
        Ok(())
    }

    /// A session is opened once, ended once and pruned once, in that order. So whoever holds the
    /// current key cannot give an old session a new ending.
    fn apply(&mut self, index: usize, entry: &Entry) -> Option<()> {
        let micros = entry.micros;
        let (id, end) = match entry.fact {
            Fact::Unknown => return Some(()),
            Fact::Created { .. } => return (index == 0).then_some(()),
            Fact::Opened(id, _) if self.places.contains_key(&id) => return None,
            Fact::Opened(id, key) => {
                self.places.insert(id, self.sessions.len());
                self.sessions.push(Listed {
                    id,
                    key,
                    opened: micros,
                    end: None,
                    pruned: None,
                    is_erased: false,
                    first_entry: index,
                    last_entry: index,
                });
                return Some(());
            }
            Fact::Closed(id, pin) => (
                id,
                Some(End {
                    sealed: true,
                    micros,
                    pin: Some(pin),
                }),
            ),
            Fact::Abandoned(id, pin) => (
                id,
                Some(End {
                    sealed: false,
                    micros,
                    pin,
                }),
            ),
            Fact::Pruned(id, _) => (id, None),
        };
        let listed = &mut self.sessions[*self.places.get(&id)?];
        match (end, listed.end, listed.pruned) {
            (Some(_), None, _) => listed.end = end,
            (None, Some(_), None) => listed.pruned = Some(micros),
            _ => return None,
        }
        listed.is_erased = matches!(entry.fact, Fact::Pruned(_, Deletion::Erasure));
        listed.last_entry = index;
        Some(())
    }
}
