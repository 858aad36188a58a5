//! Claude Code takes an addition to its system prompt, and more settings, as arguments.

use std::io;

use serde_json::json;

use super::{NOTICE, Start};

/// These start no conversation, and some work only as the first argument.
const SUBCOMMANDS: &[&str] = &[
    "accept-program",
    "agents",
    "attach",
    "auth",
    "auto-mode",
    "doctor",
    "gateway",
    "import",
    "install",
    "kill",
    "logs",
    "mcp",
    "plugin",
    "plugins",
    "purge",
    "remote-control",
    "respawn",
    "rm",
    "setup-token",
    "stop",
    "ultrareview",
    "update",
    "upgrade",
    "--version",
    "-v",
];

pub fn brief(start: &mut Start) -> io::Result<()> {
    if start.starts_with_one_of(SUBCOMMANDS) {
        return Ok(());
    }
    // Of a flag that is given twice, Claude Code keeps only the last.
    let has_own_prompt = start.has_flag(&["--append-system-prompt", "--append-system-prompt-file"]);
    if !start.has_flag(&["--settings"]) {
        // A resumed conversation keeps the system prompt that it began with, so a hook tells it.
        let occasions = if has_own_prompt { "" } else { "resume" };
        let file = start.notice_file()?;
        let file = file.to_string_lossy();
        let print = shlex::try_join(["cat", &file]).map_err(io::Error::other)?;
        // Claude Code runs identical commands once, so a user's own copy of this hook does no harm.
        let label =
            json!([{"hooks": [{"type": "command", "command": "aixgate audit note --hook"}]}]);
        let hooks = json!({
            "PreToolUse": label,
            "PostToolUse": label,
            "PostToolUseFailure": label,
            "SessionStart": [{"matcher": occasions, "hooks": [{"type": "command", "command": print}]}],
        });
        start.add_args(["--settings", &json!({"hooks": hooks}).to_string()]);
    }
    if !has_own_prompt {
        start.add_args(["--append-system-prompt", NOTICE]);
    }
    Ok(())
}
