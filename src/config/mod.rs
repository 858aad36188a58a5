//! The config folder: settings, user profiles, trust records, keys and the ledger.

mod approved;
mod settings;
mod trust;

use std::fs::DirBuilder;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

pub use approved::{APPROVED, Approval, Leave};
pub use settings::{KeptContents, Settings};
pub use trust::{Mark, Pin, Trust};

/// `${AIXGATE_CONFIG_DIR}`, by default `~/.aixgate`. It need not exist yet.
#[derive(Debug, Clone)]
pub struct ConfigDir(PathBuf);

impl ConfigDir {
    /// The names in it that aixgate reads or keeps.
    pub const STATE: [&str; 13] = [
        "config.yaml",
        APPROVED,
        "profiles",
        "trust",
        "writable",
        "unguarded",
        "roots",
        "shims",
        "keys",
        "ledger",
        "kept",
        "prompts",
        "shipping",
    ];

    pub fn locate() -> Result<Self> {
        let path = match std::env::var_os("AIXGATE_CONFIG_DIR").filter(|dir| !dir.is_empty()) {
            Some(dir) => PathBuf::from(dir),
            None => std::env::home_dir()
                .context("there is no home folder: set HOME or AIXGATE_CONFIG_DIR")?
                .join(".aixgate"),
        };
        Ok(Self(std::path::absolute(path)?))
    }

    /// `path` is absolute.
    pub fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// Makes the folder, private to the user, if it is missing.
    pub fn create(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)
            .with_context(|| {
                format!(
                    "cannot create {}; set AIXGATE_CONFIG_DIR to a folder that you can write",
                    self.0.display()
                )
            })
    }

    pub fn path(&self) -> &Path {
        &self.0
    }
}
