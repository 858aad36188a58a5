//! `aixgate audit query`

mod limits;

use std::io::{IsTerminal, stdout};
use std::sync::Arc;

use aixgate_query::{Answer, Engine, Step};
use anyhow::Result;
use clap::Args;

use self::limits::Limits;
use super::filters::{Filters, all_read};
use crate::cli::say;
use crate::report::progress::{Meter, TICK};
use crate::report::rows::{Format, Rows};

const EXAMPLES: &str = "\
Tables: events, sessions, processes, changes, findings, connections, requests.
`DESCRIBE events` lists a table's columns.

Examples:
  aixgate audit query --since 24h --denied-only
  aixgate audit query \"SELECT * WHERE decision='deny'\"
  aixgate audit query \"SELECT path, count(*) WHERE glob(path, '**/.env*') GROUP BY path\"
  aixgate audit query \"SELECT kind, path FROM changes\" --session-id last";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Query {
    /// A SELECT. Without FROM it reads `events` [default: every event that the filters let through]
    sql: Option<String>,
    /// How to print the rows
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

impl Query {
    pub fn run(self) -> Result<()> {
        let engine = Engine::start()?;
        let selection = Arc::new(self.filters.select()?);
        let sql = self.sql.as_deref().unwrap_or_default();
        let mut limits = Limits::impose()?;
        let answer = Answer::start(engine, sql, selection.clone())?;
        let shares_screen = stdout().is_terminal();
        let mut meter = Meter::start();
        let mut out: Option<Box<dyn Rows>> = None;
        let (mut any, mut hints) = (false, Vec::new());
        loop {
            match (answer.next(TICK)?, &mut out) {
                (Step::Done, _) => break,
                (Step::Hints(found), _) => hints = found,
                (Step::Columns(names), _) => out = Some(self.format.writer(names, stdout().lock())),
                (Step::Rows(batch), Some(out)) => {
                    if shares_screen {
                        meter.clear();
                    }
                    for row in batch.rows() {
                        out.write(&row)?;
                        any = true;
                    }
                }
                _ => {}
            }
            limits.check(answer.is_planning())?;
            // Rows that stream to the screen show progress by themselves, and may end mid-line.
            if !(any && shares_screen && self.format != Format::Table) {
                let (read, of) = answer.progress();
                meter.show(read, of);
            }
        }
        drop(meter);
        if let Some(remark) = out.map_or(Ok(None), |mut out| out.finish())? {
            say(&remark);
        }
        if !any && self.format == Format::Table {
            say("no rows");
        }
        for hint in hints {
            say(&format!("hint: {hint}"));
        }
        all_read(&selection)
    }
}
