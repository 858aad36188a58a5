//! `aixgate audit sessions`

use aixgate_query::{Row, SessionRow, Table};
use anyhow::Result;
use clap::Args;

use super::filters::{Scope, all_read};
use crate::cli::say;
use crate::report::rows::Format;

#[derive(Args)]
pub struct Sessions {
    /// How to print the list
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    scope: Scope,
}

impl Sessions {
    pub fn run(self) -> Result<()> {
        let selection = self.scope.select()?;
        let mut out = self
            .format
            .writer(Table::Sessions.column_names(), std::io::stdout().lock());
        let mut any = false;
        for info in selection.sessions() {
            if let Some(row) = SessionRow::read(&selection, &info) {
                out.write(&row.values())?;
                any = true;
            }
        }
        out.finish()?;
        if !any && self.format == Format::Table {
            say("no sessions");
        }
        all_read(&selection)
    }
}
