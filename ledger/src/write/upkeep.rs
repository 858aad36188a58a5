//! What the owner of a ledger does between sessions: signing heads and statements, and pruning.

use std::fs;
use std::io::ErrorKind;

use ed25519_dalek::SigningKey;
use jiff::Timestamp;

use super::Ledger;
use super::host::{self, Host};
use crate::error::Context;
use crate::format::entry::{Deletion, Fact};
use crate::read::HostChain;
use crate::store::folder;
use crate::{Anchor, Error, Filter, PublicKey, Reader, Result, SessionId, SessionInfo, Statement};

impl Ledger {
    /// Signs the present head of the host chain, and of each session that has not ended.
    pub fn head(&self) -> Result<Anchor> {
        let reader = self.whole_chain()?;
        let chain = &reader.chain;
        let (key, first_key) = self.note_key(chain)?;
        let unended = chain.sessions.iter().filter(|listed| listed.end.is_none());
        // A damaged session has no head to vouch for, and must not keep the rest from being anchored.
        let sessions = unended.filter_map(|listed| {
            let only = Filter {
                session: Some(listed.id),
                ..Filter::default()
            };
            let session = reader.sessions(&only).pop()?.open().ok()?;
            let mut last = session.blocks(u64::MAX, &Filter::default()).ok()?;
            last.next()
                .is_none()
                .then(|| (listed.id, last.seen().records, last.seen().hash))
        });
        let tip = reader.position();
        Ok(Anchor::sign(
            &key,
            first_key.name(),
            tip,
            sessions.collect(),
        ))
    }

    /// Signs `text` so that the ledger's first public key is enough to check it.
    pub fn attest(&self, reader: &Reader, text: &str) -> Result<String> {
        let chain = &reader.chain;
        let (key, _) = self.note_key(chain)?;
        Ok(Statement::sign(chain.signed(&chain.links[0]), &key, text))
    }

    /// The secret of the note key that `chain` names, and the chain's first key.
    fn note_key(&self, chain: &HostChain) -> Result<(SigningKey, PublicKey)> {
        let path = self.keys.note();
        let lost = |fault: &str| {
            Error::Invalid(format!(
                "{} {fault}, so no head can be signed. Sessions are still recorded. \
                 Restore the file, or start a new ledger with a new key by moving {} and {} elsewhere",
                path.display(),
                self.folder.0.display(),
                self.keys.0.display(),
            ))
        };
        let seed = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(lost("is missing")),
            seed => seed.cannot("read", &path)?,
        };
        let key = seed.as_slice().try_into().ok().map(SigningKey::from_bytes);
        let (Some(key), Some((first_key, note_key))) = (key, chain.keys()) else {
            return Err(lost("is not a key"));
        };
        if PublicKey::of(&key) != note_key {
            return Err(lost("belongs to another ledger"));
        }
        Ok((key, first_key))
    }

    /// The sessions that ended before `time` and are not pruned yet.
    pub fn ended_before(&self, time: Timestamp) -> Result<Vec<SessionInfo>> {
        let mut sessions = self.whole_chain()?.sessions(&Filter::default());
        sessions.retain(|info| {
            info.listed.pruned.is_none()
                && info.listed.last_moment().is_some_and(|ended| ended < time)
        });
        Ok(sessions)
    }

    /// Records the pruning of these sessions in the host chain, then deletes their files.
    /// Gives those that it pruned, which leaves out any that are running or pruned already.
    pub fn prune(&self, sessions: &[SessionId]) -> Result<Vec<SessionId>> {
        self.delete(sessions, Deletion::Retention)
    }

    /// As [`Self::prune`], but records that these very sessions were to go, whatever their age.
    pub fn erase(&self, sessions: &[SessionId]) -> Result<Vec<SessionId>> {
        self.delete(sessions, Deletion::Erasure)
    }

    fn delete(&self, sessions: &[SessionId], why: Deletion) -> Result<Vec<SessionId>> {
        let mut host = Host::lock(self)?;
        host.settle()?;
        let chain = self.whole_chain()?.chain;
        // An earlier prune may have been killed between its entries and its deletions.
        for listed in chain.sessions.iter().filter(|it| it.pruned.is_some()) {
            folder::remove(&self.folder.session(listed.id))?;
        }
        let mut due = sessions.to_vec();
        due.sort();
        due.dedup();
        due.retain(|&id| {
            chain
                .listed(id)
                .is_some_and(|listed| listed.end.is_some() && listed.pruned.is_none())
        });
        // On a full disk, the files of each group make room for the entries of the next.
        for group in due.chunks(host::AT_ONCE) {
            let facts: Vec<_> = group.iter().map(|&id| Fact::Pruned(id, why)).collect();
            host.append(&facts)?;
            for &id in group {
                folder::remove(&self.folder.session(id))?;
            }
        }
        // If the disk is still full, the next session finds that out and says so.
        let _ = host.refill_reserve();
        host.close().map(|()| due)
    }

    fn whole_chain(&self) -> Result<Reader> {
        let reader = Reader::open(&self.folder.0)?;
        match reader.finding() {
            Some(finding) => Err(Error::Tampered(finding.clone())),
            None => Ok(reader),
        }
    }
}
