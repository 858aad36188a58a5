//! What a destination has yet to get.

use std::collections::BTreeSet;
use std::path::Path;

use aixgate_ledger::{Filter, Reader, SessionId, SessionInfo, State};
use jiff::Timestamp;

use super::Rejected;
use super::contents::{Contents, Part};
use super::store::{Cursor, Store};
use crate::destination::Wanted;
use crate::{Destination, Result};

pub struct Due {
    pub info: SessionInfo,
    pub from_seq: u64,
    /// Whether the cursor has yet to reach it.
    pub is_new: bool,
}

/// `reader` must be no older than `cursor`, or the ledger would look rolled back.
pub fn due(reader: &Reader, cursor: &mut Cursor) -> Vec<Due> {
    let last = cursor.last_session.as_ref().and_then(|id| id.parse().ok());
    let newer = match last.and_then(|id| reader.sessions_after(id)) {
        Some(newer) => newer,
        None if last.is_some() && reader.finding().is_some() => Vec::new(),
        // The ledger is new to the cursor: its first, a replacement, or an older copy.
        None => {
            cursor.last_session = None;
            cursor.unfinished.clear();
            reader.sessions(&Filter::default())
        }
    };
    let begun = cursor.unfinished.iter().filter_map(|(id, &from_seq)| {
        Some(Due {
            info: find(reader, id.parse().ok()?)?,
            from_seq,
            is_new: false,
        })
    });
    let new = |info| Due {
        info,
        from_seq: 0,
        is_new: true,
    };
    begun.chain(newer.into_iter().map(new)).collect()
}

pub fn find(reader: &Reader, id: SessionId) -> Option<SessionInfo> {
    let only = Filter {
        session: Some(id),
        ..Filter::default()
    };
    reader.sessions(&only).pop()
}

/// How far behind a destination is, and how its last attempt went.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Lag {
    /// Events that pass its filter and are not sent yet.
    pub events: u64,
    /// The time of the oldest of them.
    pub oldest: Option<Timestamp>,
    pub rejected: Rejected,
    /// Why parts of the ledger cannot be sent.
    pub faults: Vec<String>,
    pub last_delivery: Option<Timestamp>,
    /// Why the last attempt failed, or why the next one would: a missing token, say.
    pub error: Option<String>,
}

impl Lag {
    /// Whether every event so far is delivered.
    pub fn is_caught_up(&self) -> bool {
        self.events == 0 && self.rejected.count == 0 && self.faults.is_empty()
    }
}

/// Reads the ledger and the cursor. It sends nothing and changes nothing.
pub fn lag(config_dir: &Path, destination: &Destination) -> Result<Lag> {
    let store = Store::new(config_dir, destination);
    let mut cursor = store.cursor()?;
    let unusable = crate::transport::open(destination).err();
    let mut lag = Lag {
        events: 0,
        oldest: None,
        rejected: store.rejected()?,
        faults: Vec::new(),
        last_delivery: (cursor.delivered_at).and_then(|it| Timestamp::from_second(it).ok()),
        error: unusable.map(|it| it.to_string()).or(cursor.error.take()),
    };
    let Some(reader) = read(config_dir)? else {
        return Ok(lag);
    };
    lag.faults.extend(reader.finding().map(ToString::to_string));
    for due in due(&reader, &mut cursor) {
        if due.info.state != State::Pruned
            && !destination.wanted.starts_after(&due.info)
            && let Err(error) = count(&due, &destination.wanted, &mut lag)
        {
            lag.faults.push(error.to_string());
        }
    }
    Ok(lag)
}

fn count(due: &Due, wanted: &Wanted, lag: &mut Lag) -> Result<()> {
    let session = due.info.open()?;
    if !wanted.filter.matches_header(session.header()) {
        return Ok(());
    }
    let wanted = Wanted {
        has_findings: false,
        ..wanted.clone()
    };
    let mut add = |part: Part| {
        let time = match part {
            Part::Event(event) => event.time(),
            Part::Summary(.., time) => time,
        };
        lag.events += 1;
        lag.oldest = Some(lag.oldest.unwrap_or(time).min(time));
        Ok(())
    };
    let mut contents = Contents::default();
    contents.advance(&session, &wanted, due.from_seq, &mut add)?;
    contents
        .conclude((&due.info, &session), &wanted, add)
        .map(drop)
}

/// The sessions that the destination does not have whole.
pub fn unshipped(config_dir: &Path, destination: &Destination) -> Result<BTreeSet<SessionId>> {
    let store = Store::new(config_dir, destination);
    let mut cursor = store.cursor()?;
    let rejections = store.rejections()?;
    let mut sessions: BTreeSet<_> = rejections.iter().flat_map(|it| it.sessions()).collect();
    if let Some(reader) = read(config_dir)? {
        let mut due = due(&reader, &mut cursor);
        due.retain(|due| !destination.wanted.starts_after(&due.info));
        sessions.extend(due.iter().map(|due| due.info.id));
    }
    Ok(sessions)
}

fn read(config_dir: &Path) -> Result<Option<Reader>> {
    match Reader::open(&config_dir.join("ledger")) {
        Err(aixgate_ledger::Error::NoLedger(_)) => Ok(None),
        reader => Ok(Some(reader?)),
    }
}
