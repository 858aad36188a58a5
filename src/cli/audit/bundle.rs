//! `aixgate audit bundle`

use std::collections::HashSet;
use std::io::BufWriter;
use std::path::PathBuf;

use aixgate_ledger::{Filter, Reader, SessionInfo, State};
use anyhow::{Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;

use super::output::Output;
use super::{LedgerArgs, count, filters, when};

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
    /// Take sessions whose project is this folder, is in it, or has it in it
    #[arg(long, value_name = "DIR")]
    project: Option<PathBuf>,
    #[command(flatten)]
    ledger: LedgerArgs,
}

impl Bundle {
    pub fn run(self) -> Result<()> {
        let reader = Reader::open(&self.ledger.path()?)?;
        let sessions = self.choose(&reader)?;
        let output = Output(&self.output);
        ensure!(
            !output.is_screen(),
            "a bundle is not text; name a file after -o"
        );
        output.write(&self.ledger, |out| {
            match reader.bundle(&sessions, BufWriter::new(out), output.name()) {
                Err(aixgate_ledger::Error::Tampered(finding)) => bail!(
                    "{finding}\nA bundle holds only intact records. Choose other sessions with \
                     --session-id, or copy the ledger folder to hand over the damage too."
                ),
                written => written?,
            };
            Ok(count(sessions.len() as u64, "session"))
        })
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
        if let Some(folder) = &self.project {
            let of_project = filters::of_project(&self.ledger.open()?, folder)?;
            let of_project: HashSet<_> = of_project.map(|info| info.id).collect();
            // A session that cannot be opened may be the project's, so it is not passed over.
            let is_damaged =
                |info: &SessionInfo| info.state != State::Pruned && info.open().is_err();
            sessions.retain(|info| of_project.contains(&info.id) || is_damaged(info));
            ensure!(
                !sessions.is_empty(),
                "no session of the project {} is among those chosen; `aixgate audit sessions` lists them",
                folder.display()
            );
        }
        Ok(sessions)
    }
}
