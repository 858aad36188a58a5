//! `aixgate audit key`

use std::io::Write;

use aixgate_ledger::Ledger;
use anyhow::{Context, Result};

use crate::config::ConfigDir;

/// Makes the ledger if need be, so that a machine can be enrolled before its first session.
pub fn run() -> Result<()> {
    let config = ConfigDir::locate()?;
    super::own_ledger(&config)?;
    let key = Ledger::stored_key(config.path())?.context("the public key was removed")?;
    Ok(writeln!(std::io::stdout(), "{key}")?)
}
