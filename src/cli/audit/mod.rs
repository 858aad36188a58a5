//! `aixgate audit`: reading, checking and keeping the ledger.

mod blame;
mod bundle;
mod chosen;
mod commit;
mod export;
mod filters;
mod fleet;
mod handover;
mod head;
mod key;
mod note;
mod output;
mod policy;
mod prune;
#[cfg(feature = "query")]
mod query;
mod sessions;
mod ship;
mod show;
pub(super) mod suggest;
mod tail;
mod verify;
mod when;

use std::path::PathBuf;
use std::process::ExitCode;

use aixgate_ledger::Ledger;
use aixgate_query::Ledgers;
use anyhow::{Result, bail};
use clap::{Args, Subcommand};

use super::failed;
use crate::config::ConfigDir;
use crate::report::words::plain_count as count;

#[derive(Subcommand)]
pub enum Command {
    /// Search the ledger with filters, SQL or both
    #[cfg(feature = "query")]
    Query(query::Query),
    /// Print the latest events, and follow new ones
    Tail(tail::Tail),
    /// Tell what a session did: its findings, steps, changes and connections
    Show(show::Show),
    /// Print the policy that a session ran under, and its differences from the session before
    Policy(policy::Policy),
    /// Print each line of a file with the session and program that wrote it
    Blame(blame::Blame),
    /// Find the session and command that made a commit
    Commit(commit::Commit),
    /// List the sessions
    Sessions(sessions::Sessions),
    /// Check that the ledger has not been changed (exit 0 intact, 1 tampered, 2 could not check)
    Verify(verify::Verify),
    /// Print the public key that an auditor needs
    Key,
    /// Print the ledger's signed head, to be kept elsewhere as an anchor
    Head,
    /// Write sessions and their proofs to one portable file
    Bundle(bundle::Bundle),
    /// Inside a session, label what follows with the tool call that causes it
    Note(note::Note),
    /// Write events in the format of a log system or a data warehouse
    Export(export::Export),
    /// Send events to the destinations in the settings (exit 1 while any is undelivered)
    Ship(ship::Ship),
    /// Check machines by what a SIEM received from them (exit 0 intact, 1 tampered, 2 silent or unchecked)
    Fleet(fleet::Fleet),
    /// Tell the destinations, under this machine's key, which key succeeds it
    Handover(handover::Handover),
    /// Delete old sessions, and record that this was done
    Prune(prune::Prune),
}

impl Command {
    pub fn run(self) -> ExitCode {
        let done = match self {
            #[cfg(feature = "query")]
            Self::Query(query) => query.run(),
            Self::Tail(tail) => tail.run(),
            Self::Show(show) => show.run(),
            Self::Policy(policy) => policy.run(),
            Self::Blame(blame) => blame.run(),
            Self::Commit(commit) => commit.run(),
            Self::Sessions(sessions) => sessions.run(),
            Self::Verify(verify) => return verify.run(),
            Self::Key => key::run(),
            Self::Head => head::run(),
            Self::Bundle(bundle) => bundle.run(),
            Self::Note(note) => note.run(),
            Self::Export(export) => export.run(),
            Self::Ship(ship) => ship.run(),
            Self::Fleet(fleet) => return fleet.run(),
            Self::Handover(handover) => handover.run(),
            Self::Prune(prune) => prune.run(),
        };
        done.map_or_else(|error| failed(&error, 1), |()| ExitCode::SUCCESS)
    }
}

/// Which ledgers a command reads.
#[derive(Args)]
struct LedgerArgs {
    /// Read this ledger folder or bundle, in place of your own ledger
    #[arg(long = "ledger", value_name = "PATH")]
    named: Vec<PathBuf>,
}

impl LedgerArgs {
    /// The named ledgers, or else the user's own, which may not exist yet.
    fn paths(&self) -> Result<Vec<PathBuf>> {
        if self.named.is_empty() {
            return Ok(vec![ConfigDir::locate()?.path().join("ledger")]);
        }
        Ok(self.named.clone())
    }

    /// Opens them all. The user's own reads as empty before its first session.
    fn open(&self) -> Result<Ledgers> {
        if !self.named.is_empty() {
            return Ok(Ledgers::open(&self.named)?);
        }
        let path = self.path()?;
        // The key is stored only once the ledger stands.
        let key = Ledger::stored_key(ConfigDir::locate()?.path());
        if matches!(key, Ok(Some(_))) && matches!(path.join("host.redb").try_exists(), Ok(false)) {
            bail!(
                "the ledger at {} was removed, or its host.redb is missing; `aixgate audit verify` tells more",
                path.display()
            );
        }
        Ok(Ledgers::expect(path)?)
    }

    /// For commands that work on one ledger at a time.
    fn path(&self) -> Result<PathBuf> {
        match <[_; 1]>::try_from(self.paths()?) {
            Ok([path]) => Ok(path),
            Err(_) => bail!("this command takes one --ledger at a time"),
        }
    }
}

/// The user's own ledger, made if this is its first use.
fn own_ledger(config: &ConfigDir) -> Result<Ledger> {
    config.create()?;
    Ok(Ledger::open(config.path())?)
}
