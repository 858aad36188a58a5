//! Compiling a policy to a Seatbelt profile.

mod files;
mod language;
mod patterns;
mod programs;

use std::path::{Path, PathBuf};

use self::language::{Effect, Profile, string};
use crate::policy::{Access, Kind, Policy, Problem};

const SYSTEM: &str = include_str!("system.sb");
const KEYCHAIN: &str = include_str!("keychain.sb");

/// What a profile needs to know of one run. Paths are canonical.
#[derive(Default)]
pub struct Setting {
    pub cwd: PathBuf,
    pub scratch: PathBuf,
    pub home: Option<PathBuf>,
    pub terminal: Option<PathBuf>,
    pub search_path: Vec<PathBuf>,
    /// Whether a variable gives Claude Code a login, or a cloud to use in its place.
    pub has_claudes_key: bool,
}

impl Setting {
    /// Whether Claude Code is about to find itself logged out.
    pub fn needs_login(&self, policy: &Policy) -> bool {
        let Some(named) = policy
            .spec()
            .env
            .inject
            .get("CLAUDE_SECURESTORAGE_CONFIG_DIR")
        else {
            return false;
        };
        let folder = match named.value.is_empty() {
            true => self.home.clone().unwrap_or_default().join(".claude"),
            false => named.value.clone().into(),
        };
        !self.has_claudes_key && !folder.join(".credentials.json").exists()
    }

    /// Seatbelt opens the keychain as a whole or not at all, and its file is the switch.
    pub fn opens_keychain(&self, policy: &Policy) -> bool {
        self.home.as_ref().is_some_and(|home| {
            let file = home.join("Library/Keychains/login.keychain-db");
            policy.judge_folded(&file, Kind::File).access >= Access::Read
        })
    }
}

/// Every report of the profile ends with `tag`.
pub fn compile(policy: &Policy, setting: &Setting, tag: &str) -> Result<String, Problem> {
    let exactly = |path: &Path, below| {
        patterns::path(path, below).map_err(|message| Problem::new(policy.name(), message))
    };
    let mut profile = Profile::denying_all(tag);
    programs::add(&mut profile, policy.spec(), &setting.search_path)?;
    files::grant(&mut profile, policy, &setting.cwd)?;
    profile.include(SYSTEM);
    if setting.opens_keychain(policy) {
        profile.include(KEYCHAIN);
    }
    if let Some(terminal) = &setting.terminal {
        let terminal = exactly(terminal, false)?;
        profile.rule(Effect::Allow, "file-read* file-write*", &terminal);
    }
    // Seatbelt cannot tell who made a socket. Only in the session's own folder is that known.
    let mut sockets = vec![exactly(&setting.scratch, true)?];
    for socket in policy.sockets() {
        sockets.push(exactly(socket, false)?);
    }
    profile.connections(sockets);
    files::restrict(&mut profile, policy.spec())?;
    Ok(profile.into_text())
}

/// A profile that confines nothing, and reports the start of its program with `tag`.
pub fn marker(tag: &str) -> String {
    let message = string(tag);
    format!(
        "(version 1)(allow default)(allow process-exec* (with report) (with message {message}))"
    )
}
