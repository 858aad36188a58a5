//! Qwen Code takes one addition to its system prompt as an argument.

use std::io;

use super::{NOTICE, Start};

const SUBCOMMANDS: &[&str] = &[
    "auth",
    "board",
    "channel",
    "extensions",
    "hooks",
    "mcp",
    "review",
    "sandbox",
    "serve",
    "sessions",
    "update",
    "--version",
    "-v",
];
const FLAG: &str = "--append-system-prompt";

pub fn brief(start: &mut Start) -> io::Result<()> {
    if !start.starts_with_one_of(SUBCOMMANDS) && !start.has_flag(&[FLAG]) {
        start.add_args([FLAG, NOTICE]);
    }
    Ok(())
}
