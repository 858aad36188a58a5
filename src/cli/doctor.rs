//! `aixgate doctor`

use std::io::Write;
use std::process::ExitCode;

use crate::doctor::{self, Check, Health};
use crate::text::printable;

pub fn run() -> ExitCode {
    let checks = doctor::examine();
    let width = checks.iter().map(|it| it.subject.len()).max().unwrap_or(0);
    let report: String = checks.iter().map(|it| describe(it, width)).collect();
    // The status is the answer, whether or not anyone reads the rest.
    let _ = std::io::stdout().write_all(report.as_bytes());
    ExitCode::from(u8::from(
        checks.iter().any(|it| it.health == Health::Failed),
    ))
}

/// A remedy's lines carry no prefix but spaces, so that they can be pasted.
fn describe(check: &Check, width: usize) -> String {
    let health = match check.health {
        Health::Ok => "ok",
        Health::Warning => "warn",
        Health::Failed => "FAIL",
    };
    let finding: Vec<_> = check.finding.lines().map(printable).collect();
    let mut text = format!(
        "{health:<4}  {:<width$}  {}\n",
        printable(&check.subject),
        finding.join("\n      ")
    );
    for line in check.remedy.lines() {
        text += &format!("          {}\n", printable(line));
    }
    text
}
