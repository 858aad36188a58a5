//! `aixgate policy`

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use super::say;
use crate::config::ConfigDir;
use crate::resolve::{self, Checked, Selection};
use crate::sandbox::inquiry::Enclosing;
use crate::text::printable;

#[derive(Subcommand)]
pub enum Command {
    /// Report a policy file's errors, and warn of over-broad, shadowed and unenforceable rules
    Check {
        /// By default, the .aixgate.yaml that a run would find
        file: Option<PathBuf>,
    },
    /// Say what a run could do with a path, and by which rule
    Explain {
        path: PathBuf,
        /// Print one JSON object
        #[arg(long)]
        json: bool,
        /// The profile to ask, as for `run`
        #[arg(long, value_name = "NAME")]
        profile: Option<String>,
        /// The policy file to ask, as for `run`
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },
    /// Print the narrowest rules that would allow what a session was refused, or apply them
    Suggest(super::audit::suggest::Suggest),
    /// Let a repository's policy grant access, until it or a file that it extends changes
    Trust {
        /// By default, the .aixgate.yaml that a run would find
        file: Option<PathBuf>,
    },
}

impl Command {
    pub fn run(self) -> ExitCode {
        let done = ConfigDir::locate().and_then(|config| match self {
            Self::Check { file } => check(&config, file.as_deref()),
            Self::Suggest(suggest) => suggest.run(&config),
            Self::Trust { file } => trust(&config, file.as_deref()),
            Self::Explain {
                path,
                json,
                profile,
                policy,
            } => explain(
                &config,
                &Selection {
                    profile,
                    policy,
                    ..Selection::default()
                },
                &path,
                json,
            ),
        });
        done.map_or_else(|error| super::failed(&error, 1), |()| ExitCode::SUCCESS)
    }
}

fn checked(config: &ConfigDir, file: Option<&Path>) -> Result<Checked> {
    let checked = resolve::check(config, file)?;
    checked
        .warnings
        .iter()
        .for_each(|warning| say(&format!("warning: {warning}")));
    Ok(checked)
}

fn check(config: &ConfigDir, file: Option<&Path>) -> Result<()> {
    let checked = checked(config, file)?;
    if checked.lacks_trust {
        say("it does more than restrict, so `run` needs `aixgate policy trust` first");
    }
    let warnings = match checked.warnings.len() {
        0 => String::new(),
        1 => ", with 1 warning".into(),
        count => format!(", with {count} warnings"),
    };
    Ok(writeln!(
        std::io::stdout(),
        "ok: {} is valid{warnings}",
        printable(&checked.file)
    )?)
}

fn trust(config: &ConfigDir, file: Option<&Path>) -> Result<()> {
    let checked = checked(config, file)?;
    config.trust(&checked.pin)?;
    Ok(writeln!(
        std::io::stdout(),
        "trusted {}",
        printable(&checked.file)
    )?)
}

/// A path copied from a policy, in quotes, still has its `~`.
pub fn full_path(path: &Path) -> std::io::Result<PathBuf> {
    match (path.strip_prefix("~"), std::env::home_dir()) {
        (Ok(rest), Some(home)) => Ok(home.join(rest)),
        _ => std::path::absolute(path),
    }
}

fn explain(config: &ConfigDir, selection: &Selection, path: &Path, json: bool) -> Result<()> {
    let path = full_path(path)?;
    let names_another = selection.profile.is_some() || selection.policy.is_some();
    let explained = match Enclosing::find().filter(|_| !names_another) {
        Some(session) => session.explain(&path)?,
        None => {
            let resolved = resolve::resolve(config, selection, None)?;
            for warning in &resolved.warnings {
                say(&format!("warning: {warning}"));
            }
            resolve::explain(&resolved.policy, &path)
        }
    };
    let mut out = std::io::stdout().lock();
    if json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&explained)?)?);
    }
    writeln!(
        out,
        "{} {}",
        <&str>::from(explained.decision),
        printable(&explained.path)
    )?;
    for (label, verdict) in [("read:", &explained.read), ("write:", &explained.write)] {
        let (decision, rule) = (<&str>::from(verdict.decision), printable(&verdict.rule));
        writeln!(
            out,
            "  {label:<6} {decision:<7} {rule} ({})",
            printable(&verdict.source)
        )?;
    }
    for note in &explained.notes {
        writeln!(out, "  note:  {}", printable(note))?;
    }
    Ok(())
}
