//! The two places that stored bytes come from: a ledger folder and a bundle.

use std::io::ErrorKind;
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::HostChain;
use super::bundle::Bundle;
use crate::error::Context;
use crate::format::MAX_BLOCK;
use crate::store::folder::{self, Folder};
use crate::store::lock::Lock;
use crate::store::{BODIES, ENTRIES, HEADS, Readable, Rows, TIP};
use crate::{Error, Result, SessionId};

pub enum Source {
    Folder(Folder),
    Bundle(Arc<Bundle>),
}

/// A session's blocks, which may still be growing.
pub trait Stored: Send + Sync {
    fn snapshot(self: Arc<Self>) -> Result<Arc<dyn Snapshot>>;
}

/// A session's blocks at one moment. Nothing here is checked yet.
pub trait Snapshot: Send + Sync {
    /// The block that claims to hold `seq`, or one before it.
    fn seek(&self, seq: u64) -> Result<Option<Slot>>;
    fn after(&self, slot: &Slot) -> Result<Option<Slot>>;
    /// The body of the block whose records end before `end_seq`.
    fn body(&self, slot: &Slot, end_seq: u64) -> Result<Vec<u8>>;
}

pub struct Slot {
    /// The first sequence number that the block is filed under.
    pub label: u64,
    pub head: Vec<u8>,
    /// Where a bundle has the block.
    pub place: usize,
}

impl Source {
    pub fn open(path: &Path) -> Result<Self> {
        if !path.try_exists().cannot("read", path)? {
            return Err(Error::NoLedger(path.to_owned()));
        }
        if !path.is_dir() {
            return Ok(Self::Bundle(Arc::new(Bundle::open(path)?)));
        }
        for folder in [Folder(path.to_owned()), Folder(path.join("ledger"))] {
            let host = folder.host();
            if host.try_exists().cannot("read", &host)?
                || !folder::names(&folder.sessions())?.is_empty()
            {
                return Ok(Self::Folder(folder));
            }
        }
        Err(Error::NoLedger(path.to_owned()))
    }

    /// Adds the entries that `chain` does not have yet, and notes where they break off.
    pub fn extend(&self, chain: &mut HostChain) -> Result<()> {
        let read = match self {
            Self::Folder(folder) => patiently(|| read_entries(folder, chain)),
            Self::Bundle(bundle) => bundle.extend(chain),
        };
        chain.broken = match read {
            Ok(()) => None,
            Err(Error::Tampered(finding)) => Some(finding),
            Err(error) => return Err(error),
        };
        Ok(())
    }

    /// Whether the session should be here. A bundle has only those that were chosen for it.
    pub fn offers(&self, id: SessionId) -> bool {
        match self {
            Self::Folder(_) => true,
            Self::Bundle(bundle) => bundle.sessions.contains_key(&id),
        }
    }

    /// The sessions that are here, whatever the host chain says.
    pub fn present(&self) -> Result<Vec<SessionId>> {
        let mut ids: Vec<_> = match self {
            Self::Folder(folder) => folder::names(&folder.sessions())?
                .iter()
                .filter_map(folder::session_of)
                .collect(),
            Self::Bundle(bundle) => bundle.sessions.keys().copied().collect(),
        };
        ids.sort();
        ids.dedup();
        Ok(ids)
    }

    /// Whether it is known that no process writes the session.
    pub fn is_dead(&self, id: SessionId) -> bool {
        matches!(self, Self::Folder(folder) if !Lock::is_held(&folder.session_lock(id)))
    }

    pub fn session(&self, id: SessionId, ended: bool) -> Result<Arc<dyn Stored>> {
        match self {
            Self::Folder(folder) => Ok(at_session(folder, id, ended, open_file)?),
            Self::Bundle(bundle) => Ok(bundle.session(id)),
        }
    }

    /// Checks the parts of a session's database that are redb's own.
    pub fn check_session_pages(&self, id: SessionId, ended: bool) -> Result<()> {
        match self {
            Self::Folder(folder) => at_session(folder, id, ended, check_file),
            Self::Bundle(_) => Ok(()),
        }
    }

    pub fn check_host_pages(&self) -> Result<()> {
        match self {
            Self::Folder(folder) => patiently(|| check_file(&folder.host())),
            Self::Bundle(_) => Ok(()),
        }
    }

    pub fn check_host_writable(&self) -> Result<()> {
        match self {
            Self::Folder(folder) => patiently(|| Readable::check_writable(&folder.host())),
            Self::Bundle(_) => Ok(()),
        }
    }
}

fn at_session<T>(
    folder: &Folder,
    id: SessionId,
    ended: bool,
    read: fn(&Path) -> Result<T>,
) -> Result<T> {
    let (path, staged) = (folder.session(id), folder.staged(id));
    if ended {
        return read(&path);
    }
    patiently(|| {
        let is_staged = !path.exists() && staged.exists();
        read(if is_staged { &staged } else { &path })
    })
}

/// A file can look damaged for a moment while its writer moves, repairs or closes it.
fn patiently<T>(mut read: impl FnMut() -> Result<T>) -> Result<T> {
    for millis in [1, 10, 50, 200] {
        match read() {
            Err(Error::Tampered(_)) => std::thread::sleep(Duration::from_millis(millis)),
            settled => return settled,
        }
    }
    read()
}

pub fn open_file(path: &Path) -> Result<Arc<Readable>> {
    Readable::open(path).map_err(missing_is_tampered)
}

fn check_file(path: &Path) -> Result<()> {
    Readable::check(path).map_err(missing_is_tampered)
}

fn missing_is_tampered(error: Error) -> Error {
    match error {
        Error::Io { path, cause, .. } if cause.kind() == ErrorKind::NotFound => {
            Error::tampered(format!("{} is missing", path.display()))
        }
        error => error,
    }
}

fn read_entries(folder: &Folder, chain: &mut HostChain) -> Result<()> {
    let rows = open_file(&folder.host())?.rows(&[ENTRIES, TIP])?;
    let mut pushed = Ok(());
    rows.scan(
        0,
        Bound::Included(chain.links.len() as u64),
        |label, signed| {
            pushed = chain.push(label, signed);
            pushed.is_ok()
        },
    )?;
    pushed?;
    chain.end(rows.get(1, 0)?.unwrap_or_default())
}

impl Stored for Readable {
    fn snapshot(self: Arc<Self>) -> Result<Arc<dyn Snapshot>> {
        Ok(Arc::new(self.rows(&[HEADS, BODIES])?))
    }
}

fn first_slot(rows: &Rows, from: Bound<u64>) -> Result<Option<Slot>> {
    let mut slot = None;
    rows.scan(0, from, |label, head| {
        slot = Some(Slot {
            label,
            head,
            place: 0,
        });
        false
    })?;
    Ok(slot)
}

impl Snapshot for Rows {
    fn seek(&self, seq: u64) -> Result<Option<Slot>> {
        first_slot(self, Bound::Included(self.floor(0, seq)?.unwrap_or(0)))
    }

    fn after(&self, slot: &Slot) -> Result<Option<Slot>> {
        first_slot(self, Bound::Excluded(slot.label))
    }

    fn body(&self, slot: &Slot, end_seq: u64) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        for key in slot.label..end_seq {
            match self.get(1, key)? {
                Some(piece) if !piece.is_empty() && body.len() <= MAX_BLOCK => body.extend(piece),
                _ => break,
            }
        }
        if body.is_empty() {
            return Err(Error::tampered("the block's content is missing"));
        }
        Ok(body)
    }
}
