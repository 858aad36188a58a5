//! pi takes any number of additions to its system prompt, but then no longer looks for its own file of them.

use std::io;

use super::{NOTICE, Start};

const SUBCOMMANDS: &[&str] = &[
    "auth",
    "config",
    "install",
    "list",
    "mcp",
    "remove",
    "uninstall",
    "update",
];
const FLAG: &str = "--append-system-prompt";

pub fn brief(start: &mut Start) -> io::Result<()> {
    let files = [
        start.state.path(".pi/agent/APPEND_SYSTEM.md"),
        start.job.cwd.join(".pi/APPEND_SYSTEM.md"),
    ];
    let would_replace = files.iter().any(|file| file.exists()) && !start.has_flag(&[FLAG]);
    if !would_replace && !start.starts_with_one_of(SUBCOMMANDS) {
        start.add_args([FLAG, NOTICE]);
    }
    Ok(())
}
