//! `aixgate audit prune`

use std::collections::HashSet;
use std::io::Write;

use aixgate_ledger::SessionId;
use anyhow::{Result, ensure};
use clap::Args;
use jiff::{SignedDuration, Timestamp};

use super::{count, when};
use crate::cli::say;
use crate::config::{ConfigDir, Settings};

#[derive(Args)]
pub struct Prune {
    /// Delete sessions that ended longer ago than this (90d, 1y), or before this date
    #[arg(long, value_name = "AGE", value_parser = when::parse)]
    older_than: Timestamp,
    /// List the sessions, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete sessions that a destination does not have yet
    #[arg(long)]
    force: bool,
}

impl Prune {
    pub fn run(self) -> Result<()> {
        let config = ConfigDir::locate()?;
        let ledger = super::own_ledger(&config)?;
        let old = ledger.ended_before(self.older_than)?;
        let mut sessions: Vec<_> = old.iter().map(|info| info.id).collect();
        let refusals = match self.force {
            true => Vec::new(),
            false => keep_unshipped(&config, &mut sessions)?,
        };
        let due: HashSet<_> = sessions.iter().copied().collect();
        for info in old.iter().filter(|info| due.contains(&info.id)) {
            if let Err(error) = info.open() {
                say(&format!(
                    "warning: {error}; once it is pruned, `aixgate audit verify` no longer shows that"
                ));
            }
        }
        if !self.dry_run {
            sessions = ledger.prune(&sessions)?;
        }
        let how_many = count(sessions.len() as u64, "session");
        if self.dry_run {
            say(&format!("would prune {how_many}"));
        } else if sessions.is_empty() {
            if refusals.is_empty() {
                say(&format!("no session ended before {:.0}", self.older_than));
            }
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
        let listed = sessions.iter().try_for_each(|id| writeln!(out, "{id}"));
        ensure!(
            refusals.is_empty(),
            "{}\nRun `aixgate audit ship` first, or pass --force to lose what is undelivered.",
            refusals.join("\n")
        );
        Ok(listed?)
    }
}

/// Takes out the sessions that some destination lacks, and says so for each such destination.
fn keep_unshipped(config: &ConfigDir, sessions: &mut Vec<SessionId>) -> Result<Vec<String>> {
    let old = sessions.clone();
    let mut refusals = Vec::new();
    for destination in Settings::load(config)?.destinations() {
        let unshipped = aixgate_exporters::unshipped(config.path(), destination)?;
        sessions.retain(|id| !unshipped.contains(id));
        if let kept @ 1.. = old.iter().filter(|id| unshipped.contains(id)).count() {
            let (kept, name) = (count(kept as u64, "session"), destination.name());
            refusals.push(format!("refused to prune {kept} not yet shipped to {name}"));
        }
    }
    Ok(refusals)
}
