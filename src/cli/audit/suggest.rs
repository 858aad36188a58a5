//! `aixgate policy suggest`, which reads the ledger as the `audit` commands do.

use std::io::{Write, stdout};

use anyhow::Result;
use clap::Args;

use super::LedgerArgs;
use super::filters::{all_read, only};
use crate::config::ConfigDir;
use crate::report::suggest::Suggestions;

#[derive(Args)]
pub struct Suggest {
    /// An id, a unique prefix or `last`
    #[arg(default_value = "last")]
    session: String,
    #[command(flatten)]
    ledger: LedgerArgs,
}

impl Suggest {
    pub fn run(self, config: &ConfigDir) -> Result<()> {
        let ledgers = self.ledger.open()?;
        let info = ledgers.select(&self.session)?;
        let selection = only(ledgers, info.id);
        let suggestions = Suggestions::read(&selection, &info.open()?, config)?;
        stdout().write_all(suggestions.to_string().as_bytes())?;
        all_read(&selection)
    }
}
