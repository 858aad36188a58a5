//! One session: what the host chain says about it, and its own file.

use std::fmt;
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::blocks::{Blocks, Expected};
use super::chain::Listed;
use super::source::{Source, Stored, open_file};
use crate::format::entry::Pin;
use crate::format::timestamp;
use crate::store::Readable;
use crate::store::folder::Folder;
use crate::{Body, Error, Filter, Header, Outcome, PublicKey, Result, SessionId, Tally};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// Ended in good order, and pinned whole by the host chain.
    Sealed,
    /// Still running or, in a bundle, without an end when the bundle was made.
    Open,
    /// Its process went without sealing it, so its last moments may be missing.
    Abandoned,
    /// Deleted by `audit prune`.
    Pruned,
    Tampered,
}

impl State {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sealed => "sealed",
            Self::Open => "open",
            Self::Abandoned => "abandoned",
            Self::Pruned => "pruned",
            Self::Tampered => "tampered",
        }
    }
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl Serialize for State {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// What is known about a session without opening it.
#[derive(Clone)]
pub struct SessionInfo {
    pub id: SessionId,
    /// By the host chain alone. Damage to the session's own file shows when it is read.
    pub state: State,
    pub started: Timestamp,
    /// The time of its last record, once the host chain pins that.
    pub ended: Option<Timestamp>,
    /// How many records it has, once the host chain pins that.
    pub records: Option<u64>,
    /// When it was pruned, if that was by its id and not for its age.
    pub erased: Option<Timestamp>,
    pub(crate) listed: Listed,
    source: Arc<Source>,
    condemned: Option<String>,
}

impl fmt::Debug for SessionInfo {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} ({})", self.id, self.state)
    }
}

impl SessionInfo {
    pub(super) fn new(listed: &Listed, source: Arc<Source>, dead: bool) -> Self {
        let state = match listed.end {
            _ if listed.pruned.is_some() => State::Pruned,
            Some(end) if end.sealed => State::Sealed,
            None if !dead => State::Open,
            _ => State::Abandoned,
        };
        Self {
            id: listed.id,
            state,
            started: timestamp(listed.opened),
            ended: listed.pin().map(|pin| timestamp(pin.latest)),
            records: listed.pin().map(|pin| pin.records),
            erased: listed.pruned.filter(|_| listed.is_erased).map(timestamp),
            listed: listed.clone(),
            source,
            condemned: None,
        }
    }

    /// The latest time that the host chain gives for it, once it has ended. Pruning goes by this.
    pub fn last_moment(&self) -> Option<Timestamp> {
        self.listed.last_moment()
    }

    pub(super) fn condemn(&mut self, reason: String) {
        self.state = State::Tampered;
        self.condemned = Some(reason);
    }

    /// Opens the session's file and reads its header. Fails for a pruned session.
    pub fn open(&self) -> Result<Session> {
        self.read_header()
            .map_err(|error| error.in_session(self.id))
    }

    pub(crate) fn check_pages(&self) -> Result<()> {
        self.source
            .check_session_pages(self.id, self.listed.end.is_some())
    }

    fn read_header(&self) -> Result<Session> {
        if let Some(reason) = &self.condemned {
            return Err(Error::tampered(reason));
        }
        if let Some(pruned) = self.listed.pruned {
            return Err(Error::Invalid(format!(
                "session {} was pruned at {:.0}",
                self.id,
                timestamp(pruned)
            )));
        }
        let mut session = Session {
            stored: self.source.session(self.id, self.listed.end.is_some())?,
            expected: Expected {
                id: self.id,
                key: self.listed.key,
                pin: self.listed.pin(),
            },
            header: Arc::default(),
        };
        match session.first_body(0, |body| match body {
            Body::Header(header) => Some(header),
            _ => None,
        })? {
            Some(header) => session.header = header.into(),
            None => return Err(Error::tampered("the first record is not a header")),
        }
        Ok(session)
    }
}

/// An opened session. It holds the file open, and clones share it.
#[derive(Clone)]
pub struct Session {
    stored: Arc<dyn Stored>,
    expected: Expected,
    header: Arc<Header>,
}

impl Session {
    pub fn id(&self) -> SessionId {
        self.expected.id
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The blocks that hold records from `from_seq` on, less those in which `filter` can match
    /// nothing. Each call sees the latest commit of a running session, so calling again with
    /// [`Blocks::next_seq`] follows it.
    pub fn blocks(&self, from_seq: u64, filter: &Filter) -> Result<Blocks> {
        Blocks::new(self.stored.clone(), self.expected, from_seq, filter.clone())
    }

    /// The sum of all blocks' tallies. No block is decompressed.
    pub fn tally(&self) -> Result<Tally> {
        let mut tally = Tally::default();
        for block in self.blocks(0, &Filter::default())? {
            tally.add(block?.tally());
        }
        Ok(tally)
    }

    /// How the session ended, if the host chain pins an ending.
    pub fn outcome(&self) -> Result<Option<Outcome>> {
        let Some(pin) = self.expected.pin else {
            return Ok(None);
        };
        self.first_body(pin.records.saturating_sub(1), |body| match body {
            Body::End(outcome) => Some(outcome),
            _ => None,
        })
    }

    fn first_body<T>(&self, seq: u64, pick: impl FnOnce(Body) -> Option<T>) -> Result<Option<T>> {
        let Some(block) = self.blocks(seq, &Filter::default())?.next() else {
            return Ok(None);
        };
        let block = block?.load()?;
        Ok(block.records().next().and_then(|record| pick(record.body)))
    }
}

/// The pin for what a dead session left behind.
pub fn found_head(folder: &Folder, id: SessionId, key: PublicKey) -> Result<Pin> {
    let expected = Expected { id, key, pin: None };
    // Damage could hide the last blocks, and the pin would then vouch for their absence.
    Readable::check(&folder.session(id))?;
    let mut blocks = Blocks::new(
        open_file(&folder.session(id))?,
        expected,
        0,
        Filter::default(),
    )?;
    blocks.by_ref().try_for_each(|block| block.map(drop))?;
    Ok(blocks.seen())
}
