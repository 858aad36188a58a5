//! Aider runs a file of its own commands as it starts, and one of those adds a file to the chat.
//!
//! `--read` would be shorter, but it replaces the `read` list in the user's settings.

use std::io;

use super::{Start, sets};
use crate::session::set_variable;

const SETTINGS: &str = ".aider.conf.yml";
const VARIABLE: &str = "AIDER_LOAD";

pub fn brief(start: &mut Start) -> io::Result<()> {
    let has_own = start.variable(VARIABLE).is_some()
        || start.has_flag(&["--config", "-c"])
        || (start.files_upward(SETTINGS))
            .chain([start.home.join(SETTINGS)])
            .any(|file| sets(&file, "load:"));
    if !has_own {
        let command = format!("/read-only \"{}\"\n", start.notice_file()?.display());
        let file = start.support.file("aider-commands", &command)?;
        set_variable(&mut start.job.env, VARIABLE, file);
    }
    Ok(())
}
