//! Adding to the host chain. The cost does not depend on how long the chain is.

use std::path::Path;
use std::sync::Arc;

use ed25519_dalek::SigningKey;
use redb::{Database, ReadableDatabase, ReadableTable};

use super::Ledger;
use super::keys::Ratchet;
use crate::error::Context;
use crate::format::entry::{Entry, Fact, sign_tip};
use crate::format::{VERSION, now};
use crate::store::lock::Lock;
use crate::store::{self, Draft, ENTRIES, Readable, Reserve, TIP, UNENDED, contained, folder};
use crate::{Error, Hash, PublicKey, Result, SessionId, key, read};

/// The room that is kept for host entries. It is enough for [`AT_ONCE`] of them.
const RESERVE: u64 = 128 << 10;
/// How many entries to add at most before their sessions' files are deleted.
pub const AT_ONCE: usize = 32;

/// The host chain, locked against other writers.
pub struct Host {
    ledger: Ledger,
    database: Database,
    reserve: Arc<Reserve>,
    ratchet: Ratchet,
    tip: Tip,
    /// Last, so that the database is closed first.
    _lock: Lock,
}

#[derive(Clone, Copy, Default)]
struct Tip {
    entries: u64,
    hash: Hash,
}

impl Tip {
    fn extend(&mut self, fact: Fact, key: &SigningKey, next: &SigningKey) -> (Entry, Vec<u8>) {
        let entry = Entry {
            index: self.entries,
            previous: self.hash,
            micros: now(),
            next_key: PublicKey::of(next),
            fact,
        };
        let signed = entry.sign(key);
        *self = Self {
            entries: self.entries.saturating_add(1),
            hash: Hash::of(&signed),
        };
        (entry, signed)
    }
}

/// Makes the keys and the first entry, or finishes the job for a process that was killed at it.
pub fn create(ledger: &Ledger) -> Result<()> {
    let Ledger { folder, keys } = ledger;
    let _lock = Lock::take(&folder.host_lock())?;
    if keys.public().exists() {
        return Ok(());
    }
    let path = folder.host();
    if !path.exists() {
        let (first, next, note) = (key::generate()?, key::generate()?, key::generate()?);
        keys.create(&next, &note)?;
        let fact = Fact::Created {
            version: VERSION,
            first_key: PublicKey::of(&first),
            note_key: PublicKey::of(&note),
        };
        let staged = path.with_added_extension("new");
        let reserve = Reserve::open(&folder.host_reserve())?;
        let mut tip = Tip::default();
        let entry = tip.extend(fact, &first, &next);
        let (draft, database) = Draft::create(&staged, reserve.into())?;
        commit(&database, &staged, &[entry], &sign_tip(&next, tip.hash))?;
        drop(database);
        draft.finish()?;
        folder::rename(&staged, &path)?;
    }
    folder::sync_parent(&path)?;
    let first = Readable::open(&path).and_then(|file| file.rows(&[ENTRIES])?.get(0, 0));
    let first_key = first
        .and_then(|signed| first_key(signed.as_deref()))
        .map_err(|error| with_remedy(ledger, error))?;
    folder::install(&keys.public(), format!("{first_key}\n").as_bytes())
}

fn first_key(signed: Option<&[u8]>) -> Result<PublicKey> {
    match signed.and_then(Entry::decode).map(|entry| entry.fact) {
        Some(Fact::Created {
            version: VERSION,
            first_key,
            ..
        }) => Ok(first_key),
        Some(Fact::Created { version, .. }) => Err(read::later_format(version)),
        _ => Err(Error::tampered("the host chain has lost its first entry")),
    }
}

/// A chain that cannot be continued is evidence, so it is never replaced unasked.
fn with_remedy(ledger: &Ledger, error: Error) -> Error {
    let Error::Tampered(finding) = error else {
        return error;
    };
    Error::Stopped(format!(
        "the ledger cannot be continued: {finding}\n\
         `aixgate audit verify` shows what is left. To start a new ledger with a new key, move {} and {} elsewhere.",
        ledger.folder.0.display(),
        ledger.keys.0.display(),
    ))
}

impl Host {
    pub fn lock(ledger: &Ledger) -> Result<Self> {
        Self::open(ledger, Lock::take(&ledger.folder.host_lock())?)
            .map_err(|error| with_remedy(ledger, error))
    }

    fn open(ledger: &Ledger, lock: Lock) -> Result<Self> {
        let path = ledger.folder.host();
        if !path.is_file() {
            return Err(Error::tampered(format!("{} is missing", path.display())));
        }
        let reserve = Arc::new(Reserve::open(&ledger.folder.host_reserve())?);
        let database = store::open(&path, reserve.clone())?;
        let (first, last) = contained("read", &path, || {
            let entries = database.begin_read()?.open_table(ENTRIES)?;
            let first = entries.get(0)?.map(|signed| signed.value().to_vec());
            let last = entries.last()?.map(|(_, signed)| signed.value().to_vec());
            Ok((first, last.unwrap_or_default()))
        })?;
        first_key(first.as_deref())?;
        let entry = Entry::decode(&last)
            .ok_or_else(|| Error::tampered("the last host entry is unreadable"))?;
        Ok(Self {
            ledger: ledger.clone(),
            database,
            reserve,
            ratchet: ledger.keys.ratchet_at(entry.next_key)?,
            tip: Tip {
                entries: entry.index.saturating_add(1),
                hash: Hash::of(&last),
            },
            _lock: lock,
        })
    }

    /// Adds an entry for each fact, all or none. Each has a key of its own.
    pub fn append(&mut self, facts: &[Fact]) -> Result<()> {
        if facts.is_empty() {
            return Ok(());
        }
        let (mut tip, mut key) = (self.tip, self.ratchet.current.clone());
        let mut entries = Vec::new();
        for &fact in facts {
            let next = key::generate()?;
            entries.push(tip.extend(fact, &key, &next));
            key = next;
        }
        let (path, signed_tip) = (self.ledger.folder.host(), sign_tip(&key, tip.hash));
        self.ratchet
            .advance(key, || commit(&self.database, &path, &entries, &signed_tip))
            .map_err(|error| with_remedy(&self.ledger, error))?;
        self.tip = tip;
        Ok(())
    }

    /// Takes back the room that a full disk was given. A session must not start without it, or
    /// nothing would be left to prune with.
    pub fn refill_reserve(&self) -> Result<()> {
        let grown = self.reserve.grow_to(RESERVE).map(drop);
        grown.cannot("write", &self.ledger.folder.host())
    }

    /// Makes the erasure of old keys durable, and lets other writers in.
    pub fn close(self) -> Result<()> {
        self.ratchet.flush()
    }

    /// Pins what each dead session left, and clears away the files of runs that never began.
    pub fn settle(&mut self) -> Result<()> {
        let folder = &self.ledger.folder.clone();
        let is_dead = |id| !Lock::is_held(&folder.session_lock(id));
        let (dead, alive): (Vec<_>, Vec<_>) = self
            .unended()?
            .into_iter()
            .partition(|&(id, _)| is_dead(id));
        let mut facts = Vec::new();
        for (id, key) in dead {
            if folder.staged(id).exists() && !folder.session(id).exists() {
                folder::rename(&folder.staged(id), &folder.session(id))?;
            }
            // Readers look for an ended session in `sessions/` only.
            folder::sync_parent(&folder.session(id))?;
            facts.push(Fact::Abandoned(id, read::found_head(folder, id, key).ok()));
        }
        self.append(&facts)?;
        for name in folder::names(&folder.running())? {
            if folder::session_of(&name).is_some_and(|id| alive.iter().all(|&(live, _)| live != id))
            {
                folder::remove(&folder.running().join(name))?;
            }
        }
        Ok(())
    }

    fn unended(&self) -> Result<Vec<(SessionId, PublicKey)>> {
        let sessions = contained("read", &self.ledger.folder.host(), || {
            let mut sessions = Vec::new();
            for row in self.database.begin_read()?.open_table(UNENDED)?.iter()? {
                if let Some(Fact::Opened(id, key)) =
                    Entry::decode(row?.1.value()).map(|entry| entry.fact)
                {
                    sessions.push((id, key));
                }
            }
            Ok(sessions)
        });
        sessions.map_err(|error| with_remedy(&self.ledger, error))
    }

    pub fn is_unended(&self, id: SessionId) -> Result<bool> {
        Ok(self.unended()?.iter().any(|&(unended, _)| unended == id))
    }
}

fn commit(
    database: &Database,
    path: &Path,
    entries: &[(Entry, Vec<u8>)],
    tip: &[u8],
) -> Result<()> {
    contained("write", path, || {
        let mut transaction = database.begin_write()?;
        transaction.set_quick_repair(true);
        transaction.open_table(TIP)?.insert(0, tip)?;
        {
            let mut chain = transaction.open_table(ENTRIES)?;
            let mut unended = transaction.open_table(UNENDED)?;
            for (entry, signed) in entries {
                chain.insert(entry.index, &signed[..])?;
                match entry.fact {
                    Fact::Opened(id, _) => unended.insert(&id.0[..], &signed[..])?,
                    Fact::Closed(id, _) | Fact::Abandoned(id, _) => unended.remove(&id.0[..])?,
                    _ => None,
                };
            }
        }
        Ok(transaction.commit()?)
    })
}
