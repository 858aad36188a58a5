//! `aixgate audit policy`

use std::io::{BufWriter, Write, stdout};

use aixgate_ledger::{Filter, Session, SessionInfo};
use aixgate_query::Ledgers;
use anyhow::Result;
use clap::Args;
use serde_json::json;

use super::chosen::{Chosen, ensure_sound, project};
use crate::report::recorded_policy::{Line, lines, only_in};
use crate::text::printable;

#[derive(Args)]
pub struct Policy {
    #[command(flatten)]
    chosen: Chosen,
    /// Print the policy as it was recorded, and its differences, as JSON
    #[arg(long)]
    json: bool,
}

impl Policy {
    pub fn run(self) -> Result<()> {
        let ledgers = self.chosen.ledger.open()?;
        let info = self.chosen.select(&ledgers)?;
        let checked = self.chosen.verify(&ledgers, info.id)?;
        ensure_sound(&checked.report)?;
        let session = info.open()?;
        let header = session.header();
        let rules = lines(header, info.id);
        let before = session_before(&ledgers, &info, &session).map(|before| {
            let old = lines(before.header(), before.id());
            (before, only_in(&rules, &old), only_in(&old, &rules))
        });

        let mut out = BufWriter::new(stdout().lock());
        if self.json {
            let before = before.map(|(before, added, removed)| {
                json!({"session_id": before.id(), "added": added, "removed": removed})
            });
            let all = json!({
                "session_id": info.id,
                "policy": header.policy,
                "layers": header.layers,
                "compared_with": before,
            });
            writeln!(out, "{all:#}")?;
            return Ok(out.flush()?);
        }
        let mut text = vec![
            format!("The policy of session {}", info.id),
            format!(
                "  ran      {:.0} in {}",
                info.started,
                project(header).display()
            ),
            format!("  key      {}", checked.whose_key()),
            String::new(),
        ];
        text.extend(listed(' ', &rules));
        text.push(String::new());
        // The differences come last, where a terminal leaves them in view.
        match &before {
            None => text.push("There is no earlier session here to compare it with.".into()),
            Some((before, added, removed)) => {
                let folder = project(before.header()).display();
                let which = format!("the session before, {} in {folder}", before.id());
                text.push(match added.len() + removed.len() {
                    0 => format!("No differences from {which}."),
                    _ => format!("Differences from {which}:"),
                });
                text.extend(listed('-', removed).chain(listed('+', added)));
            }
        }
        for line in text {
            writeln!(out, "{}", printable(line))?;
        }
        Ok(out.flush()?)
    }
}

fn listed(sign: char, lines: &[Line]) -> impl Iterator<Item = String> {
    lines
        .iter()
        .map(move |Line { rule, source }| match source.is_empty() {
            true => format!("{sign} {rule}"),
            false => format!("{sign} {rule}  ({source})"),
        })
}

/// The latest earlier session on the same machine: of the same project if there is one, since the
/// rules of two projects differ in every path.
fn session_before(ledgers: &Ledgers, info: &SessionInfo, session: &Session) -> Option<Session> {
    let all = ledgers.sessions(&Filter::default());
    let earlier = &all[..all.iter().position(|it| it.id == info.id)?];
    let header = session.header();
    let earlier = || {
        let readable = earlier.iter().rev().filter_map(|it| it.open().ok());
        readable.filter(|it| it.header().host == header.host)
    };
    let same = earlier().find(|it| project(it.header()) == project(header));
    same.or_else(|| earlier().next())
}
