//! What the owner of a ledger does between sessions: taking anchors, and pruning.

use std::fs;
use std::io::ErrorKind;

use ed25519_dalek::SigningKey;
use jiff::Timestamp;

use super::Ledger;
use super::host::Host;
use crate::error::Context;
use crate::format::entry::Fact;
use crate::store::folder;
use crate::{Anchor, Error, Filter, PublicKey, Reader, Result, SessionId, SessionInfo};

impl Ledger {
    /// Signs the present head of the host chain, and of each session that has not ended.
    pub fn head(&self) -> Result<Anchor> {
        let reader = self.whole_chain()?;
        let chain = &reader.chain;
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
        let (Some(key), Some((first_key, note_key)), Some(tip)) =
            (key, chain.keys(), chain.links.last())
        else {
            return Err(lost("is not a key"));
        };
        if PublicKey::of(&key) != note_key {
            return Err(lost("belongs to another ledger"));
        }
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
        let tip = (chain.links.len() as u64, tip.hash);
        Ok(Anchor::sign(
            &key,
            first_key.name(),
            tip,
            sessions.collect(),
        ))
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
        let mut host = Host::lock(self)?;
        host.settle()?;
        let chain = self.whole_chain()?.chain;
        let mut due = sessions.to_vec();
        due.sort();
        due.dedup();
        due.retain(|&id| {
            chain
                .listed(id)
                .is_some_and(|listed| listed.end.is_some() && listed.pruned.is_none())
        });
        host.append(&due.iter().copied().map(Fact::Pruned).collect::<Vec<_>>())?;
        host.close()?;

        // An earlier prune may have been killed between its entries and its deletions.
        let earlier = chain
            .sessions
            .iter()
            .filter(|listed| listed.pruned.is_some());
        for id in earlier.map(|listed| listed.id).chain(due.iter().copied()) {
            folder::remove(&self.folder.session(id))?;
        }
        Ok(due)
    }

    fn whole_chain(&self) -> Result<Reader> {
        let reader = Reader::open(&self.folder.0)?;
        match reader.finding() {
            Some(finding) => Err(Error::Tampered(finding.clone())),
            None => Ok(reader),
        }
    }
}
