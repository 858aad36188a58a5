//! `aixgate audit verify`

use std::fs::File;
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use aixgate_ledger::{
    Anchor, Error, Finding, Ledger, Omitted, Report, SessionId, SessionReport, State, Verdict,
    VerifyOptions,
};
use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use super::{LedgerArgs, count, when};
use crate::cli::say;
use crate::config::ConfigDir;
use crate::text::printable;

/// Room for some 100,000 anchors.
const MAX_FILE: u64 = 32 << 20;

#[derive(Args)]
pub struct Verify {
    /// Trust only the public key in this file, which `audit key` printed at enrolment
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// Require the heads in this file, which `audit head` printed earlier. May be repeated
    #[arg(long, value_name = "FILE")]
    anchor: Vec<PathBuf>,
    /// Accept that sessions which ended before this date were pruned
    #[arg(long, value_name = "DATE", value_parser = when::parse)]
    allow_pruned_before: Option<Timestamp>,
    /// Accept that this session was erased with `prune --session-id`. May be repeated
    #[arg(long, value_name = "ID")]
    allow_erased: Vec<SessionId>,
    /// Exit 2 if a bundle leaves out any of the machine's sessions
    #[arg(long)]
    complete: bool,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    ledger: LedgerArgs,
}

/// Where the key that everything rests on came from.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum KeySource {
    Given,
    Machine,
    Ledger,
}

#[derive(Serialize)]
struct Checked {
    #[serde(flatten)]
    report: Report,
    key_source: KeySource,
}

impl Verify {
    pub fn run(self) -> ExitCode {
        let checked = match self.check() {
            Ok(checked) => checked,
            Err(error) => {
                say(&format!("{error:#}"));
                return ExitCode::from(2);
            }
        };
        // The status is the answer, so output that nobody reads does not change it.
        let unprinted = self
            .print(&checked)
            .err()
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe);
        if let Some(error) = &unprinted {
            say(&format!("cannot print the report: {error}"));
        }
        ExitCode::from(match checked.report.verdict {
            Verdict::Tampered => 1,
            Verdict::Intact if unprinted.is_none() => 0,
            _ => 2,
        })
    }

    fn check(&self) -> Result<Checked> {
        let (mut options, key_source) = trust(self.key.as_deref(), &self.ledger)?;
        options.allow_erased = self.allow_erased.clone();
        options.complete = self.complete;
        options.allow_pruned_before = self.allow_pruned_before;
        for path in &self.anchor {
            options.anchors.extend(parse_file(path, Anchor::parse_all)?);
        }
        let mut report = match (
            aixgate_ledger::verify(&self.ledger.path()?, &options),
            key_source,
        ) {
            (Err(Error::NoLedger(path)), KeySource::Machine) => Report::of_removed(&path),
            (report, _) => report?,
        };
        let origin = match key_source {
            KeySource::Given => return Ok(Checked { report, key_source }),
            KeySource::Machine => "the same machine as the ledger",
            KeySource::Ledger => "the ledger itself, and so from the same machine",
        };
        report.limits.insert(
            0,
            format!("The key came from {origin}. Whoever could replace one could replace both: give the enrolled key with --key."),
        );
        Ok(Checked { report, key_source })
    }

    fn print(&self, checked: &Checked) -> io::Result<()> {
        let mut out = BufWriter::new(io::stdout().lock());
        if self.json {
            serde_json::to_writer_pretty(&mut out, checked)?;
            writeln!(out)?;
        } else {
            for line in lines(&checked.report) {
                writeln!(out, "{}", printable(line))?;
            }
        }
        out.flush()
    }
}

/// What to check against: the key in the file `key`, or else the best that this machine knows.
pub(super) fn trust(key: Option<&Path>, ledger: &LedgerArgs) -> Result<(VerifyOptions, KeySource)> {
    let mut options = VerifyOptions::default();
    if let Some(path) = key {
        options.key = Some(parse_file(path, str::parse)?);
        return Ok((options, KeySource::Given));
    }
    if ledger.named.is_empty() {
        options = Ledger::local_trust(ConfigDir::locate()?.path())?;
    }
    let source = options
        .key
        .map_or(KeySource::Ledger, |_| KeySource::Machine);
    Ok((options, source))
}

pub(super) fn parse_file<T>(path: &Path, parse: impl Fn(&str) -> Result<T, Error>) -> Result<T> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE + 1).read_to_end(&mut bytes));
    let size = read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        size as u64 <= MAX_FILE,
        "{} is over {} MiB",
        path.display(),
        MAX_FILE >> 20
    );
    let Ok(text) = str::from_utf8(&bytes) else {
        bail!("{} is not UTF-8 text; save it as UTF-8", path.display());
    };
    parse(text).with_context(|| path.display().to_string())
}

fn lines(report: &Report) -> Vec<String> {
    if report.other_key.is_some() {
        let findings = report.findings.iter().map(Finding::to_string);
        let verdict = "WRONG KEY: nothing was checked. If this is the key that the machine was enrolled with, its ledger was replaced.";
        return findings.chain([verdict.into()]).collect();
    }
    let checked = report.sessions.iter();
    let checked = checked.map(|it| (it.started, session_line(it)));
    let omitted = report.omitted_sessions.iter();
    let omitted = omitted.map(|it| (it.started, omitted_line(it)));
    let mut sessions: Vec<_> = checked.chain(omitted).collect();
    if !report.omitted.is_empty() {
        sessions.sort_by_key(|(started, _)| *started);
    }
    let mut lines: Vec<_> = sessions.into_iter().map(|(_, line)| line).collect();
    if !lines.is_empty() {
        lines.push(String::new());
    }
    lines.extend(report.findings.iter().map(Finding::to_string));
    lines.push(summary(report));
    if report.verdict != Verdict::Tampered {
        let unchecked = || report.sessions.iter().filter(|it| it.unchecked.is_some());
        if unchecked().any(|it| it.state == State::Pruned && it.erased.is_none()) {
            lines.push(
                "If the pruning was expected, accept it with --allow-pruned-before DATE.".into(),
            );
        }
        if unchecked().any(|it| it.erased.is_some()) {
            lines.push("If an erasure was expected, accept it with --allow-erased ID.".into());
        }
        lines.extend(report.limits.iter().cloned());
    }
    lines
}

fn session_line(session: &SessionReport) -> String {
    let mut events = count(session.events, "event");
    if session.skipped > 0 {
        events += &format!(", and {} allowed ones only counted", session.skipped);
    }
    if session.gaps > 0 {
        events += &format!(
            ", and {} where the system log dropped some",
            count(session.gaps, "gap")
        );
    }
    let detail = match (&session.finding, &session.unchecked, session.state) {
        (Some(finding), ..) => finding.in_own_session(),
        (_, Some(reason), _) => format!("not checked: {reason}"),
        (.., State::Pruned) => "its events were deleted, as allowed".into(),
        (.., State::Sealed) => events,
        (.., State::Abandoned) if session.pinned => {
            format!("{events}; whether more followed is unproven")
        }
        _ => format!("{events}; no end is recorded, so its tail is unproven"),
    };
    row(session.id, session.started, session.state.as_str(), &detail)
}

fn omitted_line(session: &Omitted) -> String {
    let mut detail = match (session.records, session.ended) {
        (Some(records), Some(ended)) => {
            let records = count(records, "record");
            format!("not in this bundle: {records}, until {ended:.0}")
        }
        _ => "not in this bundle, and without a recorded end".into(),
    };
    if session.pruned {
        detail += "; it was pruned";
    }
    row(session.id, session.started, "left out", &detail)
}

fn row(id: SessionId, started: Option<Timestamp>, state: &str, detail: &str) -> String {
    let started = started.map(|time| format!("{time:.0}")).unwrap_or_default();
    format!("{id}  {started:20}  {state:9}  {detail}")
}

fn summary(report: &Report) -> String {
    let verdict = match report.verdict {
        Verdict::Intact if !report.omitted.is_empty() => "Intact, but not complete",
        Verdict::Intact => "Intact",
        Verdict::Tampered => "TAMPERED",
        Verdict::Incomplete => "Not fully checked",
    };
    let mut parts = vec![count(report.sessions.len() as u64, "session")];
    for state in [
        State::Open,
        State::Abandoned,
        State::Pruned,
        State::Tampered,
    ] {
        match report
            .sessions
            .iter()
            .filter(|session| session.state == state)
            .count()
        {
            0 => {}
            number => parts.push(format!("{number} {state}")),
        }
    }
    if let left_out @ 1.. = report.omitted.len() {
        parts.push(format!("{left_out} more left out"));
    }
    parts.push(
        count(
            report.sessions.iter().map(|session| session.events).sum(),
            "event",
        ) + " verified",
    );
    if let gaps @ 1.. = report.sessions.iter().map(|session| session.gaps).sum() {
        parts.push(count(gaps, "gap") + " recorded");
    }
    if report.anchors > 0 {
        parts.push(count(report.anchors, "anchor") + " matched");
    }
    parts.extend(report.key.map(|key| format!("key {}", key.name())));
    format!("{verdict}: {}.", parts.join(", "))
}
