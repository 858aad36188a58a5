//! `aixgate audit bundle`

use std::io::{BufWriter, IsTerminal};
use std::path::{Path, PathBuf};

use aixgate_ledger::{Filter, Reader, SessionInfo};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;

use super::{LedgerArgs, when};
use crate::cli::say;
use crate::config::ConfigDir;

#[derive(Args)]
pub struct Bundle {
    /// The file to write, or `-` for standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Take this session: an id, a unique prefix or `last`. May be repeated [default: all]
    #[arg(long, value_name = "ID")]
    session_id: Vec<String>,
    /// Take sessions that were active at or after this time (24h, 7d, a date or RFC 3339)
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    since: Option<Timestamp>,
    /// Take sessions that were active before this time
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    until: Option<Timestamp>,
    #[command(flatten)]
    ledger: LedgerArgs,
}

impl Bundle {
    pub fn run(self) -> Result<()> {
        let reader = Reader::open(&self.ledger.path()?)?;
        let sessions = self.choose(&reader)?;
        if self.output == Path::new("-") {
            let stdout = std::io::stdout().lock();
            ensure!(
                !stdout.is_terminal(),
                "a bundle is not text; name a file after -o"
            );
            return write(&reader, &sessions, stdout, Path::new("standard output"));
        }
        self.write_file(&reader, &sessions)?;
        say(&format!(
            "wrote {} to {}",
            super::count(sessions.len() as u64, "session"),
            self.output.display()
        ));
        Ok(())
    }

    fn choose(&self, reader: &Reader) -> Result<Vec<SessionInfo>> {
        let named = self
            .session_id
            .iter()
            .map(|name| Ok(reader.select(name)?.id));
        let named = named.collect::<Result<Vec<_>>>()?;
        let mut sessions = reader.sessions(&Filter {
            since: self.since,
            until: self.until,
            ..Filter::default()
        });
        sessions.retain(|info| {
            (named.is_empty() || named.contains(&info.id))
                && self.until.is_none_or(|until| info.started < until)
        });
        Ok(sessions)
    }

    /// The file appears whole or not at all, and only the user can read it.
    fn write_file(&self, reader: &Reader, sessions: &[SessionInfo]) -> Result<()> {
        let cannot = || format!("cannot write {}", self.output.display());
        let path = self
            .output
            .canonicalize()
            .or_else(|_| std::path::absolute(&self.output))?;
        let (Some(folder), true) = (path.parent(), path.is_file() || !self.output.exists()) else {
            bail!(
                "{}: it is not a regular file; `-o -` writes to standard output",
                cannot()
            );
        };
        for kept in [
            ConfigDir::locate()
                .ok()
                .map(|config| config.path().join("keys")),
            self.ledger.path().ok(),
        ] {
            let kept = kept.and_then(|kept| kept.canonicalize().ok());
            ensure!(
                !(path.exists() && kept.is_some_and(|kept| path.starts_with(kept))),
                "{}: it is part of the ledger",
                cannot()
            );
        }
        let draft = tempfile::NamedTempFile::new_in(folder).with_context(cannot)?;
        write(reader, sessions, draft.as_file(), &self.output)?;
        draft.as_file().sync_all().with_context(cannot)?;
        draft.persist(&path).with_context(cannot)?;
        Ok(())
    }
}

fn write(
    reader: &Reader,
    sessions: &[SessionInfo],
    out: impl std::io::Write,
    name: &Path,
) -> Result<()> {
    match reader.bundle(sessions, BufWriter::new(out), name) {
        Err(aixgate_ledger::Error::Tampered(finding)) => bail!(
            "{finding}\nA bundle holds only intact records. Choose other sessions with --session-id, \
             or copy the ledger folder to hand over the damage too."
        ),
        written => Ok(written?),
    }
}
