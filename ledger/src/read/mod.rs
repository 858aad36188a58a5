//! Reading a ledger folder or a bundle. Nothing is handed out before its signature is checked.

mod block;
mod blocks;
mod bundle;
mod chain;
mod session;
mod source;

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

pub use block::{Block, BlockRef};
pub use blocks::Blocks;
pub(crate) use chain::{HostChain, Link, later_format};
pub(crate) use session::found_head;
pub use session::{Session, SessionInfo, State};
pub(crate) use source::Source;

use crate::{Error, Filter, Finding, Hash, PublicKey, Result, SessionId};
use chain::Listed;

/// A ledger as it was when it was opened or last refreshed.
///
/// A reader checks every hash link of the host chain, but its signatures only from the oldest
/// session asked for, so old sessions cost next to nothing. It takes the ledger's word for the
/// first key. Whether the ledger as a whole is the enrolled one is for [`crate::verify`] to say.
pub struct Reader {
    pub(crate) source: Arc<Source>,
    pub(crate) chain: HostChain,
    /// Sessions that have no end in the chain, and no process.
    dead: HashSet<SessionId>,
}

impl Reader {
    /// Opens a ledger folder, a config folder with a ledger in it, or a bundle.
    pub fn open(path: &Path) -> Result<Self> {
        Self::load(Source::open(path)?, HostChain::default())
    }

    pub(crate) fn load(source: Source, chain: HostChain) -> Result<Self> {
        let mut reader = Self {
            source: Arc::new(source),
            chain,
            dead: HashSet::new(),
        };
        reader.refresh()?;
        Ok(reader)
    }

    /// Takes in the sessions that began or ended since the last look.
    pub fn refresh(&mut self) -> Result<()> {
        self.source.extend(&mut self.chain)?;
        let unended = self
            .chain
            .sessions
            .iter()
            .filter(|listed| listed.end.is_none());
        self.dead = unended
            .map(|listed| listed.id)
            .filter(|&id| self.source.is_dead(id))
            .collect();
        if !self.dead.is_empty() {
            // A session writes its end before it lets go of its lock.
            self.source.extend(&mut self.chain)?;
        }
        Ok(())
    }

    /// Where the host chain breaks, if it does. Sessions that began after that are not listed.
    pub fn finding(&self) -> Option<&Finding> {
        self.chain.broken.as_ref()
    }

    /// The first key, as the ledger states it.
    pub fn key(&self) -> Option<PublicKey> {
        self.chain.keys().map(|(first_key, _)| first_key)
    }

    /// How many host entries there are, and the hash of the last.
    pub fn position(&self) -> (u64, Hash) {
        let entries = self.chain.links.len() as u64;
        (entries, self.hash_at(entries).unwrap_or_default())
    }

    /// The hash of the last host entry when there were so many.
    pub fn hash_at(&self, entries: u64) -> Option<Hash> {
        let index = usize::try_from(entries.checked_sub(1)?).ok()?;
        self.chain.links.get(index).map(|link| link.hash)
    }

    /// The sessions that were pruned by their ids, in the order they began.
    pub fn erased(&self) -> impl Iterator<Item = SessionId> {
        let sessions = self.chain.sessions.iter();
        sessions.filter(|it| it.is_erased).map(|it| it.id)
    }

    /// How many sessions were pruned, and when the oldest of the others began.
    pub fn retention(&self) -> (u64, Option<jiff::Timestamp>) {
        let sessions = || self.chain.sessions.iter();
        let oldest = sessions().find(|it| it.pruned.is_none());
        (
            sessions().filter(|it| it.pruned.is_some()).count() as u64,
            oldest.map(|it| crate::format::timestamp(it.opened)),
        )
    }

    /// The sessions that the filter's times and session leave in question, in the order they began.
    /// Pruned ones are among them. No session's file is opened.
    pub fn sessions(&self, filter: &Filter) -> Vec<SessionInfo> {
        let wanted = |listed: &&Listed| {
            filter.session.is_none_or(|id| id == listed.id)
                && listed
                    .pin()
                    .is_none_or(|pin| filter.overlaps(pin.earliest, pin.latest))
        };
        self.describe(self.chain.sessions.iter().filter(wanted).collect())
    }

    /// The sessions that began after this one, in order, or `None` if the ledger does not have it.
    pub fn sessions_after(&self, id: SessionId) -> Option<Vec<SessionInfo>> {
        let sessions = &self.chain.sessions;
        let place = sessions.iter().rposition(|listed| listed.id == id)?;
        Some(self.describe(sessions[place + 1..].iter().collect()))
    }

    /// The session with this id or unique prefix of one, or the `last` to begin.
    pub fn select(&self, name: &str) -> Result<SessionInfo> {
        let sessions = self.chain.sessions.iter();
        let prefix = name.trim().to_ascii_uppercase();
        let found: Vec<_> = match &*prefix {
            "LAST" => sessions
                .rev()
                .find(|listed| self.source.offers(listed.id))
                .into_iter()
                .collect(),
            "" => Vec::new(),
            _ => sessions
                .filter(|listed| {
                    self.source.offers(listed.id) && listed.id.to_string().starts_with(&prefix)
                })
                .collect(),
        };
        if let [first, second, ..] = found[..] {
            let (count, first, second) = (found.len(), first.id, second.id);
            return Err(Error::Invalid(format!(
                "`{name}` is the start of {count} session ids, such as {first} and {second}; give more of it"
            )));
        }
        self.describe(found)
            .pop()
            .ok_or_else(|| match self.finding() {
                Some(finding) => Error::Tampered(finding.clone()),
                None if prefix == "LAST" => Error::Invalid("the ledger has no sessions".into()),
                None => Error::Invalid(format!(
                    "there is no session `{name}`; `aixgate audit sessions` lists them"
                )),
            })
    }

    fn describe(&self, mut chosen: Vec<&Listed>) -> Vec<SessionInfo> {
        chosen.retain(|listed| self.source.offers(listed.id));
        let forged = chosen
            .first()
            .and_then(|oldest| self.chain.first_forged(oldest.first_entry));
        let describe = |listed: &Listed| {
            let mut info =
                SessionInfo::new(listed, self.source.clone(), self.dead.contains(&listed.id));
            if let Some(index) = forged.filter(|&index| index <= listed.last_entry) {
                info.condemn(format!(
                    "it rests on host entry {index}, whose signature is wrong"
                ));
            }
            info
        };
        chosen.into_iter().map(describe).collect()
    }
}
