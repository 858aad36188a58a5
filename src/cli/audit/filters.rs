//! The flags that choose what a command reads.

use aixgate_ledger::{Filter, Op, PathGlob, SessionId};
use aixgate_query::{Ledgers, Selection, path_glob};
use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;

use super::{LedgerArgs, when};

/// Those that apply to sessions and events alike.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Scope {
    /// Only at or after this time: 30m, 24h, 7d, a date (UTC) or RFC 3339
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    pub since: Option<Timestamp>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    pub until: Option<Timestamp>,
    /// Only this session: an id, a unique prefix or `last`
    #[arg(long, value_name = "ID")]
    session_id: Option<String>,
    /// Only sessions that ran under this profile
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    #[command(flatten)]
    pub ledger: LedgerArgs,
}

/// All of them.
#[derive(Args)]
#[command(next_help_heading = "Filters")]
pub(super) struct Filters {
    /// Only refusals: events whose decision is deny or redact
    #[arg(long)]
    denied_only: bool,
    /// Only where the path or target matches this glob. One without a leading / matches at any depth
    #[arg(long, value_name = "GLOB", value_parser = path_glob)]
    path: Option<PathGlob>,
    /// Only this operation: read, write, stat, exec, unlink, rename, list, connect, syscall or note
    #[arg(long, value_name = "OP")]
    op: Option<Op>,
    #[command(flatten)]
    pub scope: Scope,
}

impl Scope {
    pub fn select(&self) -> Result<Selection> {
        self.narrow(Filter::default())
    }

    fn narrow(&self, filter: Filter) -> Result<Selection> {
        if let (Some(since), Some(until)) = (self.since, self.until) {
            ensure!(
                since <= until,
                "--since ({since:.0}) is later than --until ({until:.0})"
            );
        }
        let ledgers = self.ledger.open()?;
        let session = self.session_id.as_deref().map(|name| ledgers.select(name));
        let filter = Filter {
            since: self.since,
            until: self.until,
            session: session.transpose()?.map(|info| info.id),
            profile: self.profile.clone(),
            ..filter
        };
        Ok(Selection::new(ledgers, filter))
    }
}

impl Filters {
    /// Opens the ledgers. End with [`all_read`], so that damage is not passed over in silence.
    pub fn select(&self) -> Result<Selection> {
        self.scope.narrow(Filter {
            denied_only: self.denied_only,
            path: self.path.clone(),
            op: self.op,
            ..Filter::default()
        })
    }
}

/// All of one session.
pub(super) fn only(ledgers: Ledgers, id: SessionId) -> Selection {
    let filter = Filter {
        session: Some(id),
        ..Filter::default()
    };
    Selection::new(ledgers, filter)
}

/// Fails if any part of the selection could not be read.
pub(super) fn all_read(selection: &Selection) -> Result<()> {
    const MOST_NAMED: usize = 5;
    let mut faults = selection.take_faults();
    if let more @ 1.. = faults.len().saturating_sub(MOST_NAMED) {
        faults.splice(MOST_NAMED.., [format!("and {more} more")]);
    }
    if !faults.is_empty() {
        bail!(
            "the answer leaves out what could not be read; `aixgate audit verify` tells more\n{}",
            faults.join("\n")
        );
    }
    Ok(())
}
