//! Copilot CLI reads the instruction files in each folder that a variable lists.

use std::io;

use super::{NOTICE, Start};
use crate::session::set_variable;

const VARIABLE: &str = "COPILOT_CUSTOM_INSTRUCTIONS_DIRS";

pub fn brief(start: &mut Start) -> io::Result<()> {
    let file = (start.support).file("copilot/aixgate.instructions.md", NOTICE)?;
    let mut folders = start.variable(VARIABLE).unwrap_or_default().to_owned();
    if !folders.is_empty() {
        folders.push(",");
    }
    folders.push(file.parent().unwrap_or(&file));
    set_variable(&mut start.job.env, VARIABLE, folders);
    Ok(())
}
