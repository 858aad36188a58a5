//! The agents' own commands for logging in, updating and changing settings. They write what no
//! sandbox may, so a shim runs them outside.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::config::ConfigDir;
use crate::resolve::profiles;
use crate::sandbox::search_path;

/// By profile, the words that such a command starts with. Nothing that starts a conversation or the
/// project's code may be here. That rules out `mcp list`, which starts each server, and any word
/// that is no subcommand, which an agent would take for a prompt.
const COMMANDS: &[(&str, &[&str])] = &[
    (
        "claude-code",
        &[
            "auth|setup-token|update|upgrade|install",
            "mcp add|add-json|add-from-claude-desktop|remove|login|logout|reset-project-choices",
            "plugin|plugins install|i|uninstall|remove|enable|disable|update|configure|prune|marketplace",
        ],
    ),
    (
        "codex",
        &[
            "login|logout|update|plugin",
            "mcp add|remove|login|logout",
            "features enable|disable",
        ],
    ),
    (
        "gemini",
        &[
            "mcp add|remove|enable|disable",
            "extensions|skills install|uninstall|update|link|enable|disable|config",
        ],
    ),
    (
        "opencode",
        &["auth|providers|upgrade|uninstall", "mcp add|auth|logout"],
    ),
    (
        "copilot",
        &[
            "login|update",
            "mcp add|remove",
            "plugin install|uninstall|update|marketplace",
        ],
    ),
    (
        "qwen",
        &[
            "update",
            "mcp add|remove",
            "extensions install|uninstall|update|link|enable|disable",
        ],
    ),
    ("pi", &["update"]),
    ("goose", &["configure|update"]),
    ("amp", &["login|logout|update"]),
    ("aider", &["--upgrade|--update"]),
    ("cursor", &["login|logout|update|upgrade"]),
];

pub fn is_management(command: &OsStr, args: &[OsString]) -> bool {
    let profile = profiles::agent(command).map(|profile| profile.name);
    let starts_with = |pattern: &&str| {
        let mut args = args.iter();
        let mut words = pattern.split(' ');
        words.all(|word| (args.next()).is_some_and(|arg| word.split('|').any(|it| arg == it)))
    };
    (COMMANDS.iter()).any(|(name, all)| Some(*name) == profile && all.iter().any(starts_with))
}

/// The real agent, to be run outside the sandbox. Neither it nor anything on its PATH may lie where
/// an agent could have written it.
pub fn outside(config: &ConfigDir, command: &OsStr) -> Result<Command> {
    let is_untouched = |path: &Path| {
        let names = [path.to_owned(), path.canonicalize().unwrap_or_default()];
        let mut folders = names.iter().flat_map(|name| name.ancestors());
        !folders.any(|folder| config.was_writable(folder))
    };
    let name = command.display();
    let program: PathBuf =
        super::find_real(command).with_context(|| format!("{name}: command not found"))?;
    anyhow::ensure!(
        is_untouched(&program),
        "{} lies where an agent could have changed it, so it is not run outside the sandbox; if you trust it, run it by that path",
        program.display()
    );
    let mut folders = search_path::folders(std::env::var_os("PATH").as_deref());
    folders.retain(|folder| !super::is_shim_folder(folder) && is_untouched(folder));
    let mut outside = Command::new(program);
    outside.env("PATH", std::env::join_paths(folders)?);
    Ok(outside)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manages(line: &str) -> bool {
        let words: Vec<OsString> = line.split(' ').map(Into::into).collect();
        is_management(&words[0], &words[1..])
    }

    #[test]
    fn only_a_listed_subcommand_in_first_place_runs_outside() {
        for line in [
            "claude update",
            "claude mcp add x -- y",
            "codex login",
            "aider --upgrade",
        ] {
            assert!(manages(line), "{line}");
        }
        for line in [
            "claude",
            "claude mcp",
            "claude mcp serve",
            "claude mcp list",
            "claude plugin eval",
            "claude login",
            "claude -p update",
            "claude --resume auth",
            "gemini update",
            "make install",
        ] {
            assert!(!manages(line), "{line}");
        }
    }
}
