//! Setting a session up for `on_deny: prompt`.

use std::path::{Path, PathBuf};

use aixgate_ledger::{Header, SessionId};
use anyhow::Result;

use crate::config::{ConfigDir, Settings};
use crate::policy::{Access, Kind, OnDeny, Policy};
use crate::prompt::Asker;
use crate::resolve::Resolved;
use crate::sandbox::search_path;

const NOBODY: &str = "`on_deny: prompt` has no desktop to ask on (that takes notify-send), \
    so the answer is no unless `aixgate approve` runs in another terminal";

/// `None` unless the policy prompts. Seatbelt cannot wait for an answer, and its backend says so.
pub fn asker(
    config: &ConfigDir,
    settings: &Settings,
    resolved: &Resolved,
    (id, header): (SessionId, &mut Header),
) -> Result<Option<Asker>> {
    if resolved.policy.audit().on_deny != OnDeny::Prompt || cfg!(target_os = "macos") {
        return Ok(None);
    }
    let asker = Asker::new(
        config,
        notifier(&resolved.policy),
        settings.prompt_timeout(),
        (id, &header.agent_cmd),
        resolved.project.clone(),
    )?;
    header
        .warnings
        .extend(asker.has_nobody().then(|| NOBODY.into()));
    Ok(Some(asker))
}

/// It runs outside the sandbox and gives the answers, so it must be none of the agent's making.
fn notifier(policy: &Policy) -> Option<PathBuf> {
    let session = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"];
    session.into_iter().find_map(std::env::var_os)?;
    let is_fixed = |path: &Path| policy.judge(path, Kind::File).access < Access::Checked;
    let folders = search_path::folders(std::env::var_os("PATH").as_deref());
    folders.iter().find_map(|folder| {
        let named = folder.canonicalize().ok()?.join("notify-send");
        let program = named.canonicalize().ok()?;
        (is_fixed(&folder.join("notify-send")) && is_fixed(&named) && is_fixed(&program))
            .then_some(program)
    })
}
