//! `aixgate audit prune`

use std::io::{self, IsTerminal, Write};

use aixgate_ledger::{Ledger, Reader, SessionInfo, State};
use anyhow::{Result, bail, ensure};
use clap::{ArgGroup, Args};
use jiff::{SignedDuration, Timestamp};

use super::count;
use super::when::{self, CutOff};
use crate::cli::say;
use crate::config::{ConfigDir, Settings};

#[derive(Args)]
#[command(group = ArgGroup::new("which").required(true))]
pub struct Prune {
    /// Delete sessions that ended longer ago than this (90d, 3mo, 1y), or before this date
    #[arg(long, value_name = "AGE", value_parser = CutOff::parse, group = "which")]
    older_than: Option<CutOff>,
    /// Erase this session, whatever its age: an id, a unique prefix or `last`. May be repeated
    #[arg(long, value_name = "ID", group = "which")]
    session_id: Vec<String>,
    /// List the sessions, and delete nothing
    #[arg(long)]
    dry_run: bool,
    /// Also delete sessions that a destination does not have yet
    #[arg(long)]
    force: bool,
    /// Do not ask whether an age such as 3m is really meant as minutes
    #[arg(long, short)]
    yes: bool,
}

impl Prune {
    pub fn run(self) -> Result<()> {
        let config = ConfigDir::locate()?;
        let ledger = super::own_ledger(&config)?;
        let mut due = self.choose(&config, &ledger)?;
        let mut refusals = Vec::from_iter(keep_retained(&mut due)?);
        if !self.force {
            refusals.extend(keep_unshipped(&config, &mut due)?);
        }
        for error in due.iter().filter_map(|info| info.open().err()) {
            say(&format!(
                "warning: {error}; once it is pruned, `aixgate audit verify` no longer shows that"
            ));
        }
        let mut sessions: Vec<_> = due.iter().map(|info| info.id).collect();
        if !self.dry_run {
            self.confirm(sessions.len())?;
            sessions = match self.older_than {
                Some(_) => ledger.prune(&sessions)?,
                None => ledger.erase(&sessions)?,
            };
            let removed = crate::kept::Store::of(&config).remove(&sessions);
            anyhow::Context::context(
                removed,
                "the sessions are pruned, but not all of their kept contents",
            )?;
        }
        if self.dry_run || !sessions.is_empty() || refusals.is_empty() {
            say(&self.summary(sessions.len())?);
        }
        let mut out = io::stdout().lock();
        let listed = sessions.iter().try_for_each(|id| writeln!(out, "{id}"));
        ensure!(refusals.is_empty(), "{}", refusals.join("\n"));
        Ok(listed?)
    }

    fn choose(&self, config: &ConfigDir, ledger: &Ledger) -> Result<Vec<SessionInfo>> {
        if let Some(cut_off) = self.older_than {
            return Ok(ledger.ended_before(cut_off.time)?);
        }
        let reader = Reader::open(config.path())?;
        let mut chosen: Vec<SessionInfo> = Vec::new();
        for name in &self.session_id {
            let info = reader.select(name)?;
            match info.state {
                State::Open => bail!("session {} is still running; end it first", info.id),
                State::Pruned => say(&format!("session {} was pruned already", info.id)),
                _ if chosen.iter().any(|it| it.id == info.id) => {}
                _ => chosen.push(info),
            }
        }
        Ok(chosen)
    }

    /// Three months typed as `3m` would delete nearly everything. A script is taken at its word.
    fn confirm(&self, sessions: usize) -> Result<()> {
        let in_doubt = self.older_than.filter(|it| it.is_bare_minutes);
        let asks = !self.yes && sessions > 0 && io::stdin().is_terminal();
        let Some(cut_off) = in_doubt.filter(|_| asks) else {
            return Ok(());
        };
        let how_many = count(sessions as u64, "session");
        write!(
            io::stderr(),
            "aixgate: `m` means minutes; for months, write `mo`.\n\
             Delete {how_many} that ended {cut_off}? [y/N] "
        )?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        let agrees = ["y", "yes"].contains(&&*answer.trim().to_lowercase());
        ensure!(agrees, "nothing was pruned");
        Ok(())
    }

    fn summary(&self, sessions: usize) -> Result<String> {
        let how_many = count(sessions as u64, "session");
        let needs = "from now on, `aixgate audit verify` needs";
        Ok(match self.older_than {
            None if self.dry_run => format!("would erase {how_many}"),
            None if sessions == 0 => "nothing was erased".into(),
            None => format!("erased {how_many}; {needs} --allow-erased ID for each"),
            Some(cut_off) if self.dry_run => format!("would prune {how_many} that ended {cut_off}"),
            Some(cut_off) if sessions == 0 => format!("no session ended {cut_off}"),
            Some(cut_off) => {
                // Times are shown in whole seconds, so this one is rounded up.
                let limit =
                    (cut_off.time).saturating_add(SignedDuration::from_nanos(999_999_999))?;
                format!(
                    "pruned {how_many} that ended {cut_off}; {needs} --allow-pruned-before {limit:.0}"
                )
            }
        })
    }
}

/// Takes out the sessions that the managed settings say to keep. No flag overrides that.
fn keep_retained(due: &mut Vec<SessionInfo>) -> Result<Option<String>> {
    let Some(period) = Settings::managed()?.retention() else {
        return Ok(None);
    };
    let (limit, before) = (when::ago(period, Timestamp::now())?, due.len());
    due.retain(|info| info.last_moment().is_some_and(|ended| ended < limit));
    Ok((due.len() < before).then(|| {
        format!(
            "refused to prune {}: the managed settings keep each for {}",
            count((before - due.len()) as u64, "session"),
            when::in_words(&period)
        )
    }))
}

/// Takes out the sessions that some destination may lack, and says so for each such destination.
fn keep_unshipped(config: &ConfigDir, due: &mut Vec<SessionInfo>) -> Result<Vec<String>> {
    let chosen: Vec<_> = due.iter().map(|info| info.id).collect();
    let mut refusals = Vec::new();
    for destination in Settings::load(config)?.destinations() {
        let name = destination.name();
        if !destination.allows_pruning() && !chosen.is_empty() {
            due.clear();
            refusals.push(format!(
                "refused to prune {}: {name} is a syslog receiver, which never says what it has stored\n\
                 Check that it has them and pass --force, or set `assume_delivered: true` for it.",
                count(chosen.len() as u64, "session")
            ));
            continue;
        }
        let unshipped = aixgate_exporters::unshipped(config.path(), destination)?;
        due.retain(|info| !unshipped.contains(&info.id));
        if let kept @ 1.. = chosen.iter().filter(|id| unshipped.contains(id)).count() {
            refusals.push(format!(
                "refused to prune {} not yet shipped to {name}\n\
                 Run `aixgate audit ship` first, or pass --force to lose what is undelivered.",
                count(kept as u64, "session")
            ));
        }
    }
    Ok(refusals)
}
