//! `aixgate profile`

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::Subcommand;

use crate::config::ConfigDir;
use crate::resolve::{self, profiles};
use crate::text::printable;

#[derive(Subcommand)]
pub enum Command {
    /// List the built-in profiles and your own
    List,
    /// Show a profile's effective rules, each with its source
    Show { name: String },
}

impl Command {
    pub fn run(self) -> ExitCode {
        let done = ConfigDir::locate().and_then(|config| match self {
            Self::List => list(&config),
            Self::Show { name } => show(&config, &name),
        });
        done.map_or_else(|error| super::failed(&error, 1), |()| ExitCode::SUCCESS)
    }
}

fn list(config: &ConfigDir) -> Result<()> {
    let mut out = std::io::stdout().lock();
    let users = profiles::user_names(config);
    for profile in profiles::BUILT_IN {
        let name = match users.iter().any(|name| name == profile.name) {
            true => format!("defaults/{}", profile.name),
            false => profile.name.to_owned(),
        };
        let claims = match profile.commands {
            [] => String::new(),
            commands => format!(" (for `{}`)", commands.join("`, `")),
        };
        writeln!(out, "{name:<20} {}{claims}", profile.summary)?;
    }
    for name in users {
        let file = profiles::user_file(config, &name).unwrap_or_default();
        writeln!(out, "{:<20} {}", printable(&name), printable(file))?;
    }
    Ok(())
}

fn show(config: &ConfigDir, name: &str) -> Result<()> {
    let described = resolve::profile(config, name)?.describe();
    let mut out = std::io::stdout().lock();
    writeln!(
        out,
        "profile: {}",
        printable(described["profile"].as_str().unwrap_or(name))
    )?;
    for rule in described["rules"].as_array().into_iter().flatten() {
        let text = |key: &str| printable(rule[key].as_str().unwrap_or_default());
        writeln!(out, "{:<56}  {}", text("rule"), text("source"))?;
        let options = rule.as_object().into_iter().flatten();
        for (key, value) in options.filter(|(key, _)| !["rule", "source"].contains(&key.as_str())) {
            writeln!(out, "    {key}: {}", printable(value.to_string()))?;
        }
    }
    for (key, value) in described["audit"].as_object().into_iter().flatten() {
        if let Some(value) = value.as_str() {
            writeln!(out, "audit.{key}:{}", printable(value))?;
        }
    }
    Ok(())
}
