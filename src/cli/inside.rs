//! Commands that are typed inside a sandbox.
//!
//! There the config folder is hidden. Most commands would take that for a new user's empty folder,
//! and answer that there are no sessions, no trust and no profiles.

use std::process::ExitCode;

use clap::ArgMatches;

use super::say;
use crate::sandbox::inquiry::Enclosing;

/// The status to end with, if the command cannot give a true answer here.
pub fn refuse(matches: &ArgMatches) -> Option<ExitCode> {
    Enclosing::find()?;
    let (command, matches) = matches.subcommand()?;
    let (subcommand, matches) = matches.subcommand().unwrap_or(("", matches));
    let has = |id: &str| matches.try_contains_id(id).unwrap_or(false);
    // A ledger, a bundle or a config folder that is named and in view can be read as anywhere.
    let own_folder = std::env::var_os("AIXGATE_CONFIG_DIR").map(std::path::PathBuf::from);
    if has("named") || own_folder.is_some_and(|folder| folder.is_dir()) {
        return None;
    }
    match (command, subcommand) {
        ("why" | "run" | "completions", _) | ("audit", "note") => None,
        ("policy", "explain") if !has("profile") && !has("policy") => None,
        ("policy", "check" | "explain") | ("profile", _) => {
            say(
                "warning: inside a sandbox, the user's own profiles, trust and hidden files are out of sight, so the answer outside may differ",
            );
            None
        }
        _ => {
            say(&format!(
                "`aixgate {}` cannot work inside a sandbox, where the ledger and the user's settings are out of reach\n\
                 Run `aixgate why` for this session's refusals, or ask the user to run the command outside.",
                [command, subcommand].join(" ").trim_end()
            ));
            // For `audit verify`, 1 would mean that the ledger was tampered with.
            Some(ExitCode::from(if subcommand == "verify" { 2 } else { 1 }))
        }
    }
}
