//! The `keys/` folder. Secrets stay out of redb, whose old pages linger.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use ed25519_dalek::SigningKey;

use crate::error::Context;
use crate::store::folder;
use crate::{Error, PublicKey, Result};

const SLOT: usize = 32;

#[derive(Debug, Clone)]
pub struct Keys(pub PathBuf);

impl Keys {
    /// The first public key. It is written last, so it also marks a first use as complete.
    pub fn public(&self) -> PathBuf {
        self.0.join("host.pub")
    }

    fn ratchet(&self) -> PathBuf {
        self.0.join("host.key")
    }

    /// The lasting key that signs anchors, and nothing in the ledger.
    pub fn note(&self) -> PathBuf {
        self.0.join("note.key")
    }

    pub fn create(&self, host: &SigningKey, note: &SigningKey) -> Result<()> {
        folder::install(&self.ratchet(), &[host.to_bytes(), [0; SLOT]].concat())?;
        folder::install(&self.note(), note.as_bytes())
    }

    pub fn read_public(&self) -> Result<Option<PublicKey>> {
        let path = self.public();
        match fs::read_to_string(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            text => match text.cannot("read", &path)?.parse() {
                Ok(key) => Ok(Some(key)),
                Err(error) => Err(Error::Invalid(format!("{}: {error}", path.display()))),
            },
        }
    }

    /// The public keys for what the ratchet's slots hold, or none if it cannot be read.
    pub fn held(&self) -> Vec<PublicKey> {
        let seeds = fs::read(self.ratchet()).unwrap_or_default();
        let seeds = seeds.as_chunks::<SLOT>().0.iter().take(2);
        seeds
            .map(|seed| PublicKey::of(&SigningKey::from_bytes(seed)))
            .collect()
    }

    /// The ratchet, at the secret for `expected`.
    pub fn ratchet_at(&self, expected: PublicKey) -> Result<Ratchet> {
        let path = self.ratchet();
        let lost = || {
            Error::tampered(format!(
                "{} does not hold the key that the host chain names next",
                path.display()
            ))
        };
        let file = match File::options().read(true).write(true).open(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Err(lost()),
            file => file.cannot("open", &path)?,
        };
        for slot in 0..2 {
            let mut seed = [0; SLOT];
            file.read_at(&mut seed, slot * SLOT as u64)
                .cannot("read", &path)?;
            let current = SigningKey::from_bytes(&seed);
            if PublicKey::of(&current) == expected {
                return Ok(Ratchet {
                    file,
                    path,
                    slot,
                    current,
                });
            }
        }
        Err(lost())
    }
}

/// The host's signing key, in a file with two slots.
///
/// The next secret is saved in the spare slot before an entry names it, and the old one is erased
/// after. Whenever a crash comes, one slot holds the key that the chain names. Writing in place
/// leaves no old copy in a freed block, and works on a full disk.
pub struct Ratchet {
    file: File,
    path: PathBuf,
    slot: u64,
    pub current: SigningKey,
}

impl Ratchet {
    /// The old secret is gone from the file on return, and from the disk after the next flush.
    pub fn advance(&mut self, next: SigningKey, append: impl FnOnce() -> Result<()>) -> Result<()> {
        self.store(1 - self.slot, next.as_bytes())?;
        self.flush()?;
        append()?;
        self.store(self.slot, &[0; SLOT])?;
        self.slot = 1 - self.slot;
        self.current = next;
        Ok(())
    }

    fn store(&self, slot: u64, seed: &[u8; SLOT]) -> Result<()> {
        let written = self.file.write_all_at(seed, slot * SLOT as u64);
        written.cannot("write", &self.path)
    }

    pub fn flush(&self) -> Result<()> {
        self.file.sync_data().cannot("write", &self.path)
    }
}
