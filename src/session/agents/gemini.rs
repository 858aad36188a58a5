//! Gemini CLI reads the `GEMINI.md` of each folder that is added to its workspace.

use std::ffi::OsString;
use std::io::{self, IsTerminal};
use std::path::Path;

use serde_json::{Map, Value};

use super::Start;
use crate::session::set_variable;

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

const TRUST_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";

pub fn brief(start: &mut Start) -> io::Result<()> {
    if start.starts_with_one_of(SUBCOMMANDS) {
        return Ok(());
    }
    let mut folder = start.notice_file()?;
    folder.pop();
    let is_headless = start.has_flag(&["--prompt", "-p"]) || !io::stdin().is_terminal();
    if is_headless || vouch_for(&folder, start)? {
        let mut flag = OsString::from("--include-directories=");
        flag.push(folder);
        start.add_args([flag]);
    }
    Ok(())
}

/// An interactive session stops to ask about an added folder that is not in its list of trusted
/// ones. So it gets a list of its own: the user's entries for this workspace, and `folder`.
///
/// False if the user has yet to answer for this workspace, since that answer must be saved.
fn vouch_for(folder: &Path, start: &mut Start) -> io::Result<bool> {
    let users = crate::yaml::read(&start.state.path(".gemini/trustedFolders.json"));
    let mut list: Map<String, Value> =
        serde_json::from_slice(&users.unwrap_or_default()).unwrap_or_default();
    list.retain(|path, level| {
        let mut above = Path::new(path).ancestors();
        let covered = above.nth(usize::from(level == "TRUST_PARENT"));
        covered.is_some_and(|covered| start.job.cwd.starts_with(covered))
    });
    let is_settled = !list.is_empty() || start.variable("GEMINI_CLI_TRUST_WORKSPACE").is_some();
    if !is_settled || start.variable(TRUST_VARIABLE).is_some() {
        return Ok(false);
    }
    list.insert(folder.to_string_lossy().into(), "TRUST_FOLDER".into());
    let text = Value::from(list).to_string();
    let name = format!("gemini-{:.16}.json", blake3::hash(text.as_bytes()).to_hex());
    let file = start.support.file(&name, &text)?;
    set_variable(&mut start.job.env, TRUST_VARIABLE, file);
    Ok(true)
}
