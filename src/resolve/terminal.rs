//! The questions that a run may put to the user before it starts.

use std::io::{BufRead, IsTerminal, Write};

use anyhow::Result;

use super::{Place, Selection};
use crate::config::ConfigDir;
use crate::text::printable;

pub fn has_user() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> Result<bool> {
    // What was typed before the question is no answer to it.
    nix::sys::termios::tcflush(std::io::stdin(), nix::sys::termios::FlushArg::TCIFLUSH)?;
    write!(std::io::stderr(), "aixgate: {question} [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().lock().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// For a run that starts below a repository's root, asks whether the root is to be the project.
/// The answer is kept, so each repository is asked about once.
pub fn offer_root(config: &ConfigDir, selection: &Selection) -> Result<()> {
    if selection.project.is_some() || !has_user() {
        return Ok(());
    }
    let place = Place::find(config, selection, None)?;
    let (Some(root), Some(project), None) =
        (place.repository, place.vars.project, place.policy_file)
    else {
        return Ok(());
    };
    if root == project || config.wants_root(&root).is_some() {
        return Ok(());
    }
    let question = format!(
        "this folder is part of the repository {}, and git needs all of it. Make the whole repository the project, now and from now on?",
        printable(&root)
    );
    config.note_wants_root(&root, confirm(&question)?)
}
