//! `aixgate audit commit`

use std::io::{Write, stdout};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use crate::config::ConfigDir;
use crate::kept::commits::{Stored, find};
use crate::kept::{choose, git_folder};
use crate::report::words::command_line;
use crate::repository::Repository;
use crate::text::printable;

#[derive(Args)]
pub struct Commit {
    /// A commit's id or at least four digits of it, `HEAD`, or a local branch
    #[arg(value_name = "SHA")]
    name: String,
}

impl Commit {
    pub fn run(self) -> Result<()> {
        ensure!(
            cfg!(target_os = "linux"),
            "on macOS aixgate records no changes, so it cannot tell which session made a commit"
        );
        let prefix = digits(self.name.trim())?;
        let config = ConfigDir::locate()?;
        let mut found = find(&config, &choose::ledger(&config)?, &prefix)?;
        let other_kind =
            |it: &Stored| Some(it.described.clone()?.0).filter(|kind| kind != "commit");
        if let Some(kind) = found
            .iter()
            .map(other_kind)
            .collect::<Option<Vec<_>>>()
            .and_then(|mut it| it.pop())
        {
            bail!("{prefix} is a {kind}, not a commit");
        }
        found.retain(|it| other_kind(it).is_none());
        let first = found
            .first()
            .with_context(|| format!("no recorded session made the commit {prefix}"))?;
        if let Some(other) = found.iter().find(|it| it.id != first.id) {
            bail!(
                "{prefix} is the start of both {} and {}; give more of it",
                first.id,
                other.id
            );
        }
        let Some(made) = found.iter().find(|it| !it.was_received()) else {
            bail!(
                "no recorded session made the commit {prefix}; session {} received it from elsewhere",
                first.author.session
            );
        };
        let Stored { author, header, .. } = made;
        let subject = made.described.as_ref().map_or("", |it| &it.1);
        let facts = [
            ("commit", format!("{} {subject}", made.id)),
            (
                "session",
                format!("{} ({})", author.session, command_line(&header.command)),
            ),
            ("time", format!("{:.0}", author.time)),
            ("user", format!("{} on {}", header.user, header.host)),
            (
                "step",
                made.step
                    .as_ref()
                    .map(|it| format!("{}: {}", it.number, it.title()))
                    .unwrap_or_default(),
            ),
            ("tool call", author.process.tool_call.clone()),
            ("command", command_line(&author.process.argv)),
            (
                "stored in",
                git_folder(&made.file).map(printable).unwrap_or_default(),
            ),
        ];
        for (what, value) in facts.iter().filter(|(_, value)| !value.is_empty()) {
            writeln!(stdout(), "{what:10} {}", printable(value.trim_end()))?;
        }
        Ok(())
    }
}

fn digits(name: &str) -> Result<String> {
    if name.bytes().all(|it| it.is_ascii_hexdigit()) {
        ensure!(
            (4..=64).contains(&name.len()),
            "give from 4 to 64 digits of the commit's id"
        );
        return Ok(name.to_ascii_lowercase());
    }
    let here = std::env::current_dir().context("cannot find the working folder")?;
    let id = here
        .ancestors()
        .find_map(Repository::at)
        .and_then(|repository| match name {
            "HEAD" => repository.head(),
            _ => repository
                .tips()
                .ok()?
                .remove(&format!("refs/heads/{name}")),
        });
    let id = id.with_context(|| {
        format!("`{name}` is not a commit's id, or HEAD or a local branch of a repository here")
    })?;
    Ok(id.to_string())
}
