//! Finding out whether aixgate works on this machine, and what to do if not.
//!
//! Only a real session can prove that it does, so one is run. The other checks explain a failure,
//! or find what would make a later session fail.
#![forbid(unsafe_code)]

#[cfg(target_os = "linux")]
mod linux;
mod programs;
mod state;
mod trial;

use std::path::Path;

use crate::config::ConfigDir;
use crate::report::words::command_line;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Health {
    Ok,
    Warning,
    Failed,
}

#[derive(Debug)]
pub struct Check {
    pub health: Health,
    pub subject: String,
    pub finding: String,
    /// Lines for a shell. What no command can mend is a comment, on a line of its own.
    pub remedy: String,
}

impl Check {
    fn new(health: Health, subject: &str, finding: impl ToString) -> Self {
        Self {
            health,
            subject: subject.into(),
            finding: finding.to_string(),
            remedy: String::new(),
        }
    }

    fn ok(subject: &str, finding: impl ToString) -> Self {
        Self::new(Health::Ok, subject, finding)
    }

    fn warning(subject: &str, finding: impl ToString) -> Self {
        Self::new(Health::Warning, subject, finding)
    }

    fn failed(subject: &str, finding: impl ToString) -> Self {
        Self::new(Health::Failed, subject, finding)
    }

    fn error(subject: &str, error: &anyhow::Error) -> Self {
        Self::failed(subject, format!("{error:#}"))
    }

    fn remedy(self, remedy: impl Into<String>) -> Self {
        Self {
            remedy: remedy.into(),
            ..self
        }
    }
}

pub fn examine() -> Vec<Check> {
    if std::env::var_os("AIXGATE_ACTIVE").is_some() {
        let finding = "this is already a sandbox of aixgate's, and one cannot run inside another";
        return vec![Check::failed("sandbox", finding).remedy("exit")];
    }
    let config = match ConfigDir::locate() {
        Ok(config) => config,
        Err(error) => return vec![Check::error("config", &error)],
    };
    let mut checks = trial::run(&config).unwrap_or_else(|error| {
        let failure = Check::error("sandbox", &error);
        #[cfg(target_os = "linux")]
        let causes = linux::Machine::this().obstacles(&failure.finding);
        #[cfg(not(target_os = "linux"))]
        let causes = [];
        std::iter::once(failure).chain(causes).collect()
    });
    #[cfg(target_os = "linux")]
    checks.extend(linux::Machine::this().drawbacks());
    checks.extend(state::check(&config));
    checks
}

/// A path as one word for a shell.
fn quoted(path: &Path) -> String {
    command_line([path.to_string_lossy()])
}
