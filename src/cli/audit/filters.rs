//! The flags that choose what a command reads.

use std::path::{Path, PathBuf};

use aixgate_ledger::{Filter, Op, SessionId, SessionInfo};
use aixgate_query::{Ledgers, Selection, folder_names, path_glob};
use anyhow::{Context, Result, bail, ensure};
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
    /// Only sessions whose project is this folder, is in it, or has it in it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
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
    #[arg(long, value_name = "GLOB", value_parser = check_glob)]
    path: Option<String>,
    /// Only these operations, with commas between: read, write, stat, exec, unlink, rename, list, connect, syscall or note
    #[arg(long, value_name = "OP", value_delimiter = ',')]
    op: Vec<Op>,
    /// With `true`, leave out the events that found nothing at their path. With `false`, all others
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    existed: Option<bool>,
    #[command(flatten)]
    pub scope: Scope,
}

impl Scope {
    pub fn select(&self) -> Result<Selection> {
        self.narrow(|_| Ok(Filter::default()))
    }

    fn narrow(&self, filter: impl FnOnce(&Ledgers) -> Result<Filter>) -> Result<Selection> {
        if let (Some(since), Some(until)) = (self.since, self.until) {
            ensure!(
                since <= until,
                "--since ({since:.0}) is later than --until ({until:.0})"
            );
        }
        let ledgers = self.ledger.open()?;
        let session = self.session_id.as_deref().map(|name| ledgers.select(name));
        let projects = self.project.as_deref().map(|it| project(&ledgers, it));
        let filter = Filter {
            since: self.since,
            until: self.until,
            session: session.transpose()?.map(|info| info.id),
            profile: self.profile.clone(),
            projects: projects.transpose()?.unwrap_or_default(),
            ..filter(&ledgers)?
        };
        Ok(Selection::new(ledgers, filter))
    }
}

impl Filters {
    /// Opens the ledgers. End with [`all_read`], so that damage is not passed over in silence.
    pub fn select(&self) -> Result<Selection> {
        self.scope.narrow(|ledgers| {
            let path = (self.path.as_deref()).map(|it| path_glob(it, || ledgers.homes()));
            Ok(Filter {
                denied_only: self.denied_only,
                path: path.transpose()?,
                ops: self.op.clone(),
                existed: self.existed,
                ..Filter::default()
            })
        })
    }
}

/// Finds a bad glob while the flags are read. Whose home `~` is can wait for the ledgers.
fn check_glob(pattern: &str) -> Result<String> {
    let homes = [PathBuf::from("/")];
    path_glob(pattern, || &homes)?;
    Ok(pattern.into())
}

fn project(ledgers: &Ledgers, folder: &Path) -> Result<Vec<String>> {
    let names = Some(folder_names(folder, || ledgers.homes())).filter(|it| !it.is_empty());
    names.with_context(|| {
        let folder = folder.display();
        format!("--project {folder} names a folder that is not known here; write the path out")
    })
}

/// The sessions that `--project FOLDER` keeps, oldest first. A session is opened only when the
/// iterator reaches it, so `.next_back()` is a quick way to the latest. Pruned and damaged ones
/// are left out.
pub(super) fn of_project(
    ledgers: &Ledgers,
    folder: &Path,
) -> Result<impl DoubleEndedIterator<Item = SessionInfo> + use<>> {
    let filter = Filter {
        projects: project(ledgers, folder)?,
        ..Filter::default()
    };
    let sessions = ledgers.sessions(&filter).into_iter();
    Ok(sessions
        .filter(move |info| (info.open()).is_ok_and(|it| filter.matches_header(it.header()))))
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
