//! Where a bundle, an export or a page is written.

use std::fs::OpenOptions;
use std::io::{IsTerminal, Write, stdout};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use super::LedgerArgs;
use crate::cli::say;
use crate::config::ConfigDir;

/// The file that the user named, or standard output for `-`.
pub(super) struct Output<'a>(pub &'a Path);

impl Output<'_> {
    fn is_stdout(&self) -> bool {
        self.0 == "-"
    }

    pub fn is_screen(&self) -> bool {
        self.is_stdout() && stdout().is_terminal()
    }

    pub fn name(&self) -> &Path {
        match self.is_stdout() {
            true => "standard output".as_ref(),
            false => self.0,
        }
    }

    pub fn cannot(&self) -> String {
        format!("cannot write {}", self.name().display())
    }

    /// `fill` writes the content, and says in a few words what that was.
    pub fn write(
        &self,
        source: &LedgerArgs,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<String>,
    ) -> Result<()> {
        let written = if self.is_stdout() {
            return fill(&mut stdout()).map(drop);
        } else if self.0.exists() && !self.0.is_file() {
            let device = OpenOptions::new().write(true).open(self.0);
            fill(&mut device.with_context(|| self.cannot())?)?
        } else {
            self.replace(source, fill)?
        };
        say(&format!("wrote {written} to {}", self.0.display()));
        Ok(())
    }

    /// The file appears whole or not at all, and is as private as the ledger that it is made from.
    fn replace(
        &self,
        source: &LedgerArgs,
        fill: impl FnOnce(&mut (dyn Write + Send)) -> Result<String>,
    ) -> Result<String> {
        let cannot = || self.cannot();
        let path = (self.0.canonicalize()).or_else(|_| std::path::absolute(self.0));
        let path = path.with_context(cannot)?;
        ensure!(
            !(path.exists() && is_evidence(&path, source)),
            "{}: it is part of the ledger",
            cannot()
        );
        let draft = NamedTempFile::new_in(path.parent().unwrap_or(&path)).with_context(cannot)?;
        let written = fill(&mut draft.as_file())?;
        draft.as_file().sync_all().with_context(cannot)?;
        draft.persist(path).with_context(cannot)?;
        Ok(written)
    }
}

/// A slip in an output's name must not destroy the record or the keys.
fn is_evidence(path: &Path, source: &LedgerArgs) -> bool {
    let config = ConfigDir::locate().ok();
    let own = (config.iter()).flat_map(|it| ["keys", "ledger"].map(|name| it.path().join(name)));
    own.chain(source.named.iter().cloned())
        .any(|kept| kept.canonicalize().is_ok_and(|kept| path.starts_with(kept)))
}
