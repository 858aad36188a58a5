//! The built-in profiles, and the user's own in the config folder.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::config::ConfigDir;

pub struct BuiltIn {
    pub name: &'static str,
    /// The commands that it is chosen for.
    pub commands: &'static [&'static str],
    pub summary: &'static str,
    pub text: &'static str,
}

macro_rules! built_in {
    ($name:literal, $summary:literal $(, $command:literal)*) => {
        BuiltIn { name: $name, summary: $summary, commands: &[$($command),*], text: include_str!(concat!("../../../profiles/", $name, ".yaml")) }
    };
}

pub const BUILT_IN: &[BuiltIn] = &[
    built_in!(
        "generic",
        "The project, the system and toolchains; .env files read as stubs"
    ),
    built_in!(
        "default",
        "As generic, with .env files hidden; for any other command"
    ),
    built_in!("claude-code", "Claude Code", "claude"),
    built_in!("codex", "OpenAI's Codex CLI", "codex"),
    built_in!("aider", "Aider", "aider"),
    built_in!("gemini", "Google's Gemini CLI", "gemini"),
    built_in!("opencode", "opencode", "opencode"),
    built_in!("copilot", "GitHub Copilot CLI", "copilot"),
    built_in!("qwen", "Qwen Code", "qwen"),
    built_in!("pi", "The coding agent pi", "pi"),
    built_in!("goose", "Goose, untested", "goose"),
    built_in!("amp", "Amp, untested", "amp"),
    built_in!(
        "cursor",
        "Cursor's command-line agent, untested",
        "cursor-agent",
        "cursor"
    ),
];

pub fn built_in(name: &str) -> Option<&'static BuiltIn> {
    BUILT_IN.iter().find(|profile| profile.name == name)
}

/// The built-in profile of the agent that `command` starts.
pub fn agent(command: &OsStr) -> Option<&'static BuiltIn> {
    let name = Path::new(command).file_name()?.to_str()?;
    BUILT_IN
        .iter()
        .find(|profile| profile.commands.contains(&name))
}

/// The name of the profile for `command`. A user's profile claims the command that it is named for.
pub fn claiming(config: &ConfigDir, command: &OsStr) -> Option<String> {
    let name = Path::new(command).file_name()?.to_str()?;
    match user_file(config, name) {
        Some(_) => Some(name.to_owned()),
        None => agent(command).map(|profile| profile.name.to_owned()),
    }
}

pub fn user_file(config: &ConfigDir, name: &str) -> Option<PathBuf> {
    let files = ["yaml", "yml"].map(|ending| {
        config
            .path()
            .join("profiles")
            .join(format!("{name}.{ending}"))
    });
    files
        .into_iter()
        .find(|file| !name.contains('/') && file.symlink_metadata().is_ok())
}

pub fn user_names(config: &ConfigDir) -> Vec<String> {
    let entries = std::fs::read_dir(config.path().join("profiles"))
        .into_iter()
        .flatten()
        .flatten();
    let stems = entries.filter_map(|entry| Some(entry.path().file_stem()?.to_str()?.to_owned()));
    let mut names: Vec<_> = stems
        .filter(|name| user_file(config, name).is_some())
        .collect();
    names.sort();
    names.dedup();
    names
}
