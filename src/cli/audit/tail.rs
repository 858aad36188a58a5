//! `aixgate audit tail`

use std::io::stdout;
use std::os::fd::AsFd;

use anyhow::{Result, ensure};
use clap::Args;
use nix::poll::{PollFd, PollFlags, poll};

use super::filters::{Filters, all_read};
use crate::cli::say;
use crate::report::rows::Format;

const DEFAULT_LINES: u32 = 20;
/// With the writer's own delay of at most 100 ms, an event shows well within half a second.
const POLL_MILLIS: u8 = 100;

#[derive(Args)]
pub struct Tail {
    /// Go on to print the events of all running and new sessions as they come
    #[arg(short, long)]
    follow: bool,
    /// Start with this many past events [default: 20, or with --since all of them]
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100_000))]
    lines: Option<u32>,
    /// How to print the events
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    filters: Filters,
}

impl Tail {
    pub fn run(self) -> Result<()> {
        ensure!(
            !(self.follow && self.format == Format::Json),
            "a JSON array needs an end, which --follow never reaches; use --format jsonl"
        );
        let mut selection = self.filters.select()?;
        let mut out = match self.follow {
            true => self.format.live_writer(stdout().lock()),
            false => self
                .format
                .writer(aixgate_query::Table::Events.column_names(), stdout().lock()),
        };
        let mut tail = aixgate_query::Tail::default();
        if self.lines.is_none() && self.filters.scope.since.is_some() {
            tail.read(&selection, |row| out.write(row))?;
        } else {
            let rows;
            (rows, tail) =
                aixgate_query::Tail::last(&selection, self.lines.unwrap_or(DEFAULT_LINES) as usize);
            rows.iter().try_for_each(|row| out.write(row))?;
        }
        if !self.follow {
            out.finish()?;
            return all_read(&selection);
        }
        loop {
            out.flush()?;
            if let Err(faults) = all_read(&selection) {
                say(&faults.to_string());
            }
            if reader_leaves() {
                return Ok(());
            }
            selection.refresh()?;
            tail.read(&selection, |row| out.write(row))?;
        }
    }
}

/// Waits for the next look. Without this, `| head` would hang until there is an event to write.
fn reader_leaves() -> bool {
    let out = stdout();
    poll(
        &mut [PollFd::new(out.as_fd(), PollFlags::empty())],
        POLL_MILLIS,
    )
    .is_ok_and(|ready| ready > 0)
}
