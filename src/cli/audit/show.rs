//! `aixgate audit show`

use std::io::{Write, stdout};
use std::path::PathBuf;

use aixgate_ledger::SessionId;
use anyhow::{Context, Result};
use clap::Args;

use super::chosen::{Chosen, ensure_sound, project};
use super::filters::{all_read, only};
use super::output::Output;
use crate::config::ConfigDir;
use crate::kept::Contents;
use crate::kept::patch::{Binary, Patch};
use crate::report::screen_width;
use crate::report::story::diffs::Diffs;
use crate::report::story::{Story, page, text};

#[derive(Args)]
pub struct Show {
    #[command(flatten)]
    chosen: Chosen,
    /// Write one self-contained page to this file, or to standard output for `-`
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// List every step, command, change and refusal, where the story would sum up the routine ones
    #[arg(long, conflicts_with = "html")]
    all: bool,
    /// Show the changed lines of each source file, from the contents that this machine kept
    #[arg(long)]
    contents: bool,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let ledgers = self.chosen.ledger.open()?;
        let info = self.chosen.select(&ledgers)?;
        let (id, checked) = (info.id, self.chosen.verify(&ledgers, info.id)?);
        let selection = only(ledgers, id);
        let story = Story::read(&selection, info, checked, self.html.is_some())?;
        let diffs = self.contents.then(|| diffs(&story, id)).transpose()?;
        match &self.html {
            None => {
                let story = text::tell(&story, screen_width(), self.all, diffs.as_ref());
                stdout().write_all(story.as_bytes())?;
            }
            Some(path) => {
                let output = Output(path);
                output.write(&self.chosen.ledger, |out| {
                    let page = page::page(&story, diffs.as_ref())?;
                    let written = out.write_all(page.as_bytes());
                    written.with_context(|| output.cannot())?;
                    Ok("the page".into())
                })?;
            }
        }
        all_read(&selection)?;
        ensure_sound(&story.checked.report)
    }
}

fn diffs(story: &Story, id: SessionId) -> Result<Diffs> {
    let contents = Contents::open(&ConfigDir::locate()?, id)?;
    let project = project(&story.header).to_owned();
    Ok(Diffs::new(move |net| {
        Ok(Patch::of(&contents, net, &project, Binary::Named)?.text)
    }))
}
