//! `aixgate audit head`

use std::io::Write;

use anyhow::Result;

use crate::config::ConfigDir;

pub fn run() -> Result<()> {
    let anchor = super::own_ledger(&ConfigDir::locate()?)?.head()?;
    Ok(write!(std::io::stdout(), "{anchor}")?)
}
