//! `aixgate audit fleet`

mod page;

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use aixgate_exporters::{FleetOptions, FleetReport, Standing};
use aixgate_ledger::PublicKey;
use anyhow::{Context, Result, ensure};
use clap::Args;
use jiff::{SignedDuration, Timestamp};

use super::output::Output;
use super::verify::parse_file;
use super::{LedgerArgs, count, when};
use crate::cli::say;
use crate::text::printable;

/// More notes than this on one machine are left to `--json` and `--html`.
const MOST_NOTES: usize = 5;

#[derive(Args)]
pub struct Fleet {
    /// Messages as the SIEM exports them, one a line in json, OCSF or ECS. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The folder with a file for each machine, as `audit key` printed it at enrolment
    #[arg(long, value_name = "DIR")]
    keys: PathBuf,
    /// Call a machine silent when its last digest is older than this
    #[arg(long, value_name = "AGE", default_value = "3d", value_parser = age)]
    silent_after: SignedDuration,
    /// Where the export begins. Nothing older is missed
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    since: Option<Timestamp>,
    /// Where the period ends. Later messages need no digest yet, and silence is counted up to then
    #[arg(long, value_name = "TIME", value_parser = when::parse)]
    until: Option<Timestamp>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report for an auditor, as one page, to this file
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

fn age(text: &str) -> Result<SignedDuration> {
    let age = text.trim().parse();
    let (age, now) = (
        age.context("expected an age such as 12h or 7d")?,
        Timestamp::now(),
    );
    Ok(now.duration_since(when::ago(age, now)?))
}

impl Fleet {
    pub fn run(self) -> ExitCode {
        let failed = |error: anyhow::Error| say(&format!("{error:#}"));
        let Ok(report) = self.check().map_err(failed) else {
            return ExitCode::from(2);
        };
        let is_told = self.tell(&report).map_err(failed).is_ok();
        ExitCode::from(match report.status {
            status if status.is_tampering() => 1,
            Standing::Intact if is_told => 0,
            _ => 2,
        })
    }

    fn check(&self) -> Result<FleetReport> {
        let period = self.since.zip(self.until);
        ensure!(
            period.is_none_or(|(since, until)| since < until),
            "--since must be before --until"
        );
        let mut fleet = aixgate_exporters::Fleet::new(FleetOptions {
            keys: enrolled(&self.keys)?,
            silent_after: self.silent_after,
            since: self.since,
            until: self.until,
        })?;
        for path in &self.files {
            if path == "-" {
                fleet.read(io::stdin().lock(), "standard input".as_ref())?;
                continue;
            }
            let file =
                File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
            fleet.read(BufReader::with_capacity(1 << 20, file), path)?;
        }
        Ok(fleet.finish()?)
    }

    fn tell(&self, report: &FleetReport) -> Result<()> {
        if let Some(path) = &self.html {
            // The exports are evidence, which a slip in the page's name must not replace.
            let (output, named) = (Output(path), self.files.clone());
            output.write(&LedgerArgs { named }, |out| {
                let written = out.write_all(page::page(report, self).as_bytes());
                written.with_context(|| output.cannot())?;
                Ok("the report".into())
            })?;
            if path == "-" {
                return Ok(());
            }
        }
        let text = match self.json {
            true => serde_json::to_string_pretty(report)?,
            false => Vec::from_iter(lines(report).iter().map(printable)).join("\n"),
        };
        // The status is the answer, so output that nobody reads does not change it.
        match writeln!(io::stdout(), "{text}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
            printed => printed.context("cannot print the report"),
        }
    }
}

/// Each key in the folder, after its file's name. A file that is no key must not be named as one.
fn enrolled(folder: &Path) -> Result<Vec<(String, PublicKey)>> {
    let cannot = || format!("cannot list the keys in {}", folder.display());
    let entries = fs::read_dir(folder).with_context(cannot)?;
    let paths: io::Result<Vec<_>> = entries.map(|entry| Ok(entry?.path())).collect();
    let mut paths = paths.with_context(cannot)?;
    paths.sort();
    let mut keys = Vec::new();
    for path in paths.iter().filter(|it| it.is_file()) {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        match (parse_file(path, str::parse), name.strip_suffix(".pub")) {
            _ if name.starts_with('.') => {}
            (Ok(key), stem) => keys.push((stem.unwrap_or(&name).into(), key)),
            (Err(error), Some(_)) => return Err(error),
            (Err(error), None) => say(&format!("warning: passed over {error:#}")),
        }
    }
    ensure!(
        !keys.is_empty(),
        "{} holds no key; it needs a file for each machine, as `aixgate audit key` prints it",
        folder.display()
    );
    Ok(keys)
}

fn since(time: Option<Timestamp>) -> String {
    time.map(|it| format!(" since {it:.0}")).unwrap_or_default()
}

fn lines(report: &FleetReport) -> Vec<String> {
    let mut lines = Vec::new();
    for machine in &report.machines {
        let (name, status) = (&machine.name, machine.status);
        let (when, messages) = (since(machine.since), count(machine.messages, "message"));
        lines.push(format!("{name}: {status}{when}; {messages} as signed"));
        lines.extend(machine.problems.iter().map(|it| format!("  {}", it.detail)));
        lines.extend(
            machine
                .notes
                .iter()
                .take(MOST_NOTES)
                .map(|it| format!("  note: {it}")),
        );
        if let more @ 1.. = machine.notes.len().saturating_sub(MOST_NOTES) {
            lines.push(format!("  and {more} more notes, which --json gives"));
        }
    }
    lines.extend([String::new(), summary(report)]);
    lines
}

fn summary(report: &FleetReport) -> String {
    let groups = report.machines.chunk_by(|a, b| a.status == b.status);
    let groups = Vec::from_iter(groups.map(|it| format!("{} {}", it.len(), it[0].status)));
    let machines = count(report.machines.len() as u64, "machine");
    let mut summary = format!("{machines}: {}.", groups.join(", "));
    if report.other_lines > 0 {
        let lines = count(report.other_lines, "line");
        summary += &format!(" Passed over {lines} with no message of aixgate's.");
    }
    summary
}
