//! `aixgate policy suggest`, which reads the ledger as the `audit` commands do.

use std::io::{Write, stdout};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::Args;

use super::LedgerArgs;
use super::filters::{all_read, only};
use crate::cli::say;
use crate::config::ConfigDir;
use crate::report::suggest::Suggestions;
use crate::resolve::{Addition, POLICY_FILE, amend, profiles, real_path};
use crate::text::printable;

#[derive(Args)]
pub struct Suggest {
    /// An id, a unique prefix or `last`
    #[arg(default_value = "last")]
    session: String,
    /// Add the rules to the project's .aixgate.yaml and trust it, or to the session's --policy file
    #[arg(long, conflicts_with = "named")]
    apply: bool,
    #[command(flatten)]
    ledger: LedgerArgs,
}

impl Suggest {
    pub fn run(self, config: &ConfigDir) -> Result<()> {
        let ledgers = self.ledger.open()?;
        let info = ledgers.select(&self.session)?;
        let selection = only(ledgers, info.id);
        let session = info.open()?;
        let suggestions = Suggestions::read(&selection, &session, config)?;
        if !self.apply {
            stdout().write_all(suggestions.to_string().as_bytes())?;
            return all_read(&selection);
        }
        all_read(&selection)?;
        let additions = suggestions.additions();
        if additions.is_empty() {
            say(&format!(
                "there is nothing to apply for session {}; without --apply, this lists what is not suggested",
                info.id
            ));
            return Ok(());
        }
        let file = file_to_amend(config, &suggestions, session.header().project.as_deref())?;
        amend(config, &file, &additions)?;
        let mut out = stdout().lock();
        writeln!(
            out,
            "added to {}, for session {}:",
            printable(&file),
            info.id
        )?;
        for Addition {
            section,
            list,
            entry,
        } in additions
        {
            writeln!(out, "  {section}.{list}: {entry}")?;
        }
        Ok(())
    }
}

/// A profile is never the one, since it holds in other projects too.
fn file_to_amend(
    config: &ConfigDir,
    suggestions: &Suggestions,
    project: Option<&str>,
) -> Result<PathBuf> {
    let projects = project.map(|folder| Path::new(folder).join(POLICY_FILE));
    let profiles = profiles::user_names(config).into_iter();
    let profiles: Vec<_> = profiles
        .filter_map(|name| Some(real_path(&profiles::user_file(config, &name)?)))
        .collect();
    let mut named: Vec<_> = suggestions.policy_files().map(PathBuf::from).collect();
    named.retain(|file| !profiles.contains(file));
    match (projects, &named[..]) {
        (Some(file), _) if named.is_empty() || named.contains(&file) => Ok(file),
        (_, [only]) => Ok(only.clone()),
        _ => {
            bail!("the session had no one policy file of its own to add to; add the rules by hand")
        }
    }
}
