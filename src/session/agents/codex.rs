//! Codex takes any setting as an argument, and has one for the developer's instructions.

use std::io;

use serde_json::Value;

use super::{NOTICE, Start, sets};

const KEY: &str = "developer_instructions";
const SETTINGS: &str = ".codex/config.toml";

pub fn brief(start: &mut Start) -> io::Result<()> {
    let (users, usual) = (start.state.path(SETTINGS), start.home.join(SETTINGS));
    // The argument would replace instructions from a project's settings or from a profile.
    let is_set_elsewhere = start.has_flag(&["--profile", "-p"])
        || (start.files_upward(SETTINGS))
            .any(|file| file != users && file != usual && sets(&file, KEY));
    if is_set_elsewhere {
        return Ok(());
    }
    let bytes = crate::yaml::read(&users).unwrap_or_default();
    let settings: Value = toml::from_slice(&bytes).unwrap_or_default();
    let text = match settings[KEY].as_str() {
        Some(own) => format!("{own}\n\n{NOTICE}"),
        None if sets(&users, KEY) => return Ok(()),
        None => NOTICE.into(),
    };
    // A JSON string is a TOML string too.
    start.add_args(["-c", &format!("{KEY}={}", Value::from(text))]);
    Ok(())
}
