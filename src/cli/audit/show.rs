//! `aixgate audit show`

use std::io::{Write, stdout};
use std::path::PathBuf;

use aixgate_ledger::{Ledger, Report, SessionId, Verdict, VerifyOptions};
use aixgate_query::Ledgers;
use anyhow::{Context, Result, ensure};
use clap::Args;

use super::LedgerArgs;
use super::filters::{all_read, only};
use super::output::Output;
use crate::config::ConfigDir;
use crate::report::screen_width;
use crate::report::story::{Story, html, text};

#[derive(Args)]
pub struct Show {
    /// An id, a unique prefix or `last`
    #[arg(default_value = "last")]
    session: String,
    /// Write one self-contained page to this file, or to standard output for `-`
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// List every command, change and refusal, where the story would sum up the routine ones
    #[arg(long, conflicts_with = "html")]
    all: bool,
    #[command(flatten)]
    ledger: LedgerArgs,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let ledgers = self.ledger.open()?;
        let info = ledgers.select(&self.session)?;
        let report = self.verify(&ledgers, info.id)?;
        let selection = only(ledgers, info.id);
        let story = Story::read(&selection, info, report)?;
        match &self.html {
            None => stdout().write_all(text::tell(&story, screen_width(), self.all).as_bytes())?,
            Some(path) => {
                let output = Output(path);
                output.write(&self.ledger, |out| {
                    let written = out.write_all(html::page(&story).as_bytes());
                    written.with_context(|| output.cannot())?;
                    Ok("the page".into())
                })?;
            }
        }
        all_read(&selection)?;
        ensure!(
            story.report.verdict != Verdict::Tampered,
            "the record was tampered with; `aixgate audit verify` tells more"
        );
        Ok(())
    }

    fn verify(&self, ledgers: &Ledgers, id: SessionId) -> Result<Report> {
        let mut options = match self.ledger.named.is_empty() {
            true => Ledger::local_trust(ConfigDir::locate()?.path())?,
            false => VerifyOptions::default(),
        };
        options.session = Some(id);
        let path = &self.ledger.paths()?[ledgers.holder(id).unwrap_or(0)];
        Ok(aixgate_ledger::verify(path, &options)?)
    }
}
