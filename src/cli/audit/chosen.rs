//! Choosing one session, and checking it, for the commands that tell of one.

use std::path::{Path, PathBuf};

use aixgate_ledger::{Header, Report, SessionId, SessionInfo, Verdict};
use aixgate_query::Ledgers;
use anyhow::{Context, Result, ensure};
use clap::Args;

use super::LedgerArgs;
use super::filters::of_project;
use super::verify::{KeySource, trust};
use crate::cli::say;
use crate::report::story::{Checked, KeyOrigin};

#[derive(Args)]
pub(super) struct Chosen {
    /// An id, a unique prefix or `last`
    #[arg(default_value = "last")]
    session: String,
    /// Choose among the sessions of this project only
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    /// Check the record against the public key in this file, which `audit key` printed at enrolment
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    #[command(flatten)]
    pub ledger: LedgerArgs,
}

impl Chosen {
    pub fn select(&self, ledgers: &Ledgers) -> Result<SessionInfo> {
        let is_last = self.session.trim().eq_ignore_ascii_case("last");
        let Some(folder) = &self.project else {
            let info = ledgers.select(&self.session)?;
            if is_last && self.ledger.named.is_empty() {
                other_project(ledgers, &info).inspect(|words| say(words));
            }
            return Ok(info);
        };
        let (mut sessions, folder) = (of_project(ledgers, folder)?, folder.display());
        if is_last {
            return sessions.next_back().with_context(|| {
                format!("no session ran in {folder}; `aixgate audit sessions` lists each with its project")
            });
        }
        let id = ledgers.select(&self.session)?.id;
        let found = sessions.rfind(|it| it.id == id);
        found.with_context(|| format!("session {id} did not run in {folder}"))
    }

    pub fn verify(&self, ledgers: &Ledgers, id: SessionId) -> Result<Checked> {
        let (mut options, source) = trust(self.key.as_deref(), &self.ledger)?;
        options.session = Some(id);
        let path = &self.ledger.paths()?[ledgers.holder(id).unwrap_or(0)];
        let key = match (&self.key, source) {
            (Some(file), _) => KeyOrigin::Given(file.display().to_string()),
            (_, KeySource::Machine) => KeyOrigin::Machine,
            _ => KeyOrigin::Evidence,
        };
        let report = aixgate_ledger::verify(path, &options)?;
        Ok(Checked { report, key })
    }
}

pub(super) fn ensure_sound(report: &Report) -> Result<()> {
    ensure!(
        report.other_key.is_none(),
        "the record was not signed with that key; `aixgate audit verify` tells more"
    );
    ensure!(
        report.verdict != Verdict::Tampered,
        "the record was tampered with; `aixgate audit verify` tells more"
    );
    Ok(())
}

/// A session without a project goes by the folder that it ran in.
pub(super) fn project(header: &Header) -> &Path {
    header.project.as_ref().unwrap_or(&header.cwd).as_ref()
}

/// What to tell a user who stands in one project, and whose last session ran in another.
fn other_project(ledgers: &Ledgers, last: &SessionInfo) -> Option<String> {
    let (session, cwd) = (last.open().ok()?, std::env::current_dir().ok()?);
    let there = project(session.header());
    let repository = cwd.ancestors().find(|it| it.join(".git").exists());
    let here = repository.unwrap_or(&cwd);
    if cwd.starts_with(there) && repository.is_none_or(|it| there.starts_with(it)) {
        return None;
    }
    let own = match of_project(ledgers, here).ok()?.next_back() {
        Some(own) => format!("this project's last is {}, at {:.0}", own.id, own.started),
        None => format!("none ran in {}", here.display()),
    };
    Some(format!(
        "the last session ran in another project, {}; {own}",
        there.display()
    ))
}
