//! Adding to a ledger.

mod blocks;
mod committer;
mod host;
mod keys;
mod mirror;
mod queue;
mod session;
mod upkeep;

use std::path::Path;
use std::sync::Arc;

pub use mirror::Mirror;
pub use session::{Paused, SessionWriter, WriterOptions};

use crate::error::Context;
use crate::format::entry::Fact;
use crate::store::Reserve;
use crate::store::folder::{self, Folder};
use crate::store::lock::Lock;
use crate::{Error, Header, PublicKey, Result, SessionId, VerifyOptions};
use blocks::SessionFile;
use committer::Committer;
use host::Host;
use keys::Keys;

/// The ledger of one config folder. Any number of processes may use it at once.
#[derive(Debug, Clone)]
pub struct Ledger {
    folder: Folder,
    keys: Keys,
}

impl Ledger {
    /// Opens the ledger in `config_dir`, and makes `keys/` and `ledger/` there on first use.
    pub fn open(config_dir: &Path) -> Result<Self> {
        let config_dir = std::path::absolute(config_dir).cannot("open", config_dir)?;
        let ledger = Self {
            folder: Folder(config_dir.join("ledger")),
            keys: Keys(config_dir.join("keys")),
        };
        let Self { folder, keys } = &ledger;
        for needed in [&keys.0, &folder.0, &folder.sessions(), &folder.running()] {
            folder::make(needed)?;
        }
        if !keys.public().exists() {
            host::create(&ledger)?;
        }
        Ok(ledger)
    }

    /// The first public key, as this machine remembers it. `None` before the first use.
    pub fn stored_key(config_dir: &Path) -> Result<Option<PublicKey>> {
        Keys(config_dir.join("keys")).read_public()
    }

    /// What this machine's `keys/` folder says about its ledger, as options for checking it.
    pub fn local_trust(config_dir: &Path) -> Result<VerifyOptions> {
        let keys = Keys(config_dir.join("keys"));
        let key = keys.read_public()?;
        let held_keys = if key.is_some() {
            keys.held()
        } else {
            Vec::new()
        };
        Ok(VerifyOptions {
            key,
            held_keys,
            ..VerifyOptions::default()
        })
    }

    /// Starts a session. Its header and its host entry are durable on return.
    pub fn begin(
        &self,
        id: SessionId,
        header: Header,
        options: WriterOptions,
    ) -> Result<SessionWriter> {
        if let Some(mirror) = &options.mirror {
            mirror.prepare()?;
        }
        let mut host = Host::lock(self)?;
        host.refill_reserve()?;
        host.settle()?;
        let (staged, path) = (self.folder.staged(id), self.folder.session(id));
        if path.exists() {
            return Err(Error::Invalid(format!("session {id} exists already")));
        }
        let alive = Lock::take(&self.folder.session_lock(id))?;
        let reserve = Arc::new(Reserve::temporary(&self.folder.session_reserve(id))?);
        let mut file = SessionFile::create(&staged, id, &header, reserve.clone())?;
        reserve.grow_to(queue::ROOM_TO_END).cannot("write", &path)?;
        host.append(&[Fact::Opened(id, file.public_key())])?;
        file.move_to(&path)?;

        let mirror = options.mirror.map(|mirror| mirror.of(id, header));
        let committer = Committer {
            ledger: self.clone(),
            file,
            mirror,
            reserve,
            alive,
        };
        SessionWriter::start(committer, host, options.on_failure)
    }
}
