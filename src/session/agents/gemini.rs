//! Gemini CLI reads the `GEMINI.md` of each folder that is added to its workspace.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use super::Start;

const SUBCOMMANDS: &[&str] = &[
    "extension",
    "extensions",
    "gemma",
    "hook",
    "hooks",
    "mcp",
    "models",
    "skill",
    "skills",
];

pub fn brief(start: &mut Start) -> io::Result<()> {
    // In an interactive session it would stop to ask whether the added folder is trusted.
    let is_headless = start.has_flag(&["--prompt", "-p"]) || !io::stdin().is_terminal();
    if is_headless && !start.starts_with_one_of(SUBCOMMANDS) {
        let mut flag = OsString::from("--include-directories=");
        flag.extend(start.notice_file()?.parent().map(|it| it.as_os_str()));
        start.add_args([flag]);
    }
    Ok(())
}
