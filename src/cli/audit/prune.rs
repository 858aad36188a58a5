//! `aixgate audit prune`

use std::io::Write;

use anyhow::Result;
use clap::Args;
use jiff::{SignedDuration, Timestamp};

use super::{count, when};
use crate::cli::say;
use crate::config::ConfigDir;

#[derive(Args)]
pub struct Prune {
    /// Delete sessions that ended longer ago than this (90d, 1y), or before this date
    #[arg(long, value_name = "AGE", value_parser = when::parse)]
    older_than: Timestamp,
    /// List the sessions, and delete nothing
    #[arg(long)]
    dry_run: bool,
}

impl Prune {
    pub fn run(self) -> Result<()> {
        let ledger = super::own_ledger(&ConfigDir::locate()?)?;
        let mut sessions: Vec<_> = ledger
            .ended_before(self.older_than)?
            .iter()
            .map(|info| info.id)
            .collect();
        if !self.dry_run {
            sessions = ledger.prune(&sessions)?;
        }
        let how_many = count(sessions.len() as u64, "session");
        if self.dry_run {
            say(&format!("would prune {how_many}"));
        } else if sessions.is_empty() {
            say(&format!("no session ended before {:.0}", self.older_than));
        } else {
            // Times are shown in whole seconds, so this one is rounded up.
            let limit = self
                .older_than
                .saturating_add(SignedDuration::from_nanos(999_999_999))?;
            say(&format!(
                "pruned {how_many}; from now on, `aixgate audit verify` needs --allow-pruned-before {limit:.0}"
            ));
        }
        let mut out = std::io::stdout().lock();
        Ok(sessions.iter().try_for_each(|id| writeln!(out, "{id}"))?)
    }
}
