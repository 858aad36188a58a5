//! A state folder for Claude Code in the project's cache, for where `~/.claude.json` cannot change.
//!
//! Seatbelt cannot tell a harmless change to that file from one that adds a command, and Claude Code
//! saves it at every start. So it gets a copy, which it never reads outside the sandbox. Links lead
//! to the user's settings and transcripts, where the profile's rules go on holding.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::fcntl::{OFlag, openat, renameat};
use nix::sys::stat::Mode;
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};
use serde_json::Value;

use crate::nofollow;
use crate::policy::{Access, Kind, Policy, Spec, Vars};
use crate::resolve::{StateFolders, prepare, real_path};

const SOURCE: &str = "builtin:claude-code (macOS)";
const STATE_FILE: &str = ".claude.json";
const LARGEST_STATE: u64 = 64 << 20;
/// Holds a hash of what the copy last took from the user's file.
const STAMP: &str = ".copied-from";
const SHARED: &str = "settings.json keybindings.json CLAUDE.md rules agents commands skills hooks \
    output-styles plugins projects plans history.jsonl";

pub struct PrivateState {
    folder: PathBuf,
    users_folder: PathBuf,
    users_file: PathBuf,
}

impl PrivateState {
    /// Points Claude Code at the folder, which is still to be filled.
    pub fn plan(spec: &mut Spec, vars: &Vars, state: &StateFolders) -> Option<Self> {
        let folder = vars.project_cache.as_ref()?.join("claude-code");
        let users_folder = state.path(".claude");
        let is_usual = state.path(STATE_FILE) == vars.home.as_ref()?.join(STATE_FILE);
        // This one says where the login is kept, and is empty for the usual place.
        let login = if is_usual {
            "".as_ref()
        } else {
            users_folder.as_path()
        };
        for (name, value) in [
            ("CLAUDE_CONFIG_DIR", &*folder),
            ("CLAUDE_SECURESTORAGE_CONFIG_DIR", login),
        ] {
            spec.env.inject_unless_set(name, value.into(), SOURCE);
        }
        Some(Self {
            folder,
            users_file: real_path(&state.path(STATE_FILE)),
            users_folder,
        })
    }

    /// The agent can write the folder, also now from another session, so no link in it is followed.
    pub fn fill(&self, policy: &Policy) -> io::Result<()> {
        prepare::make(&self.folder)?;
        let folder = nofollow::open_folder(&self.folder)?;
        for name in SHARED.split_whitespace() {
            let target = self.users_folder.join(name);
            match target.exists().then(|| symlinkat(&target, &folder, name)) {
                None | Some(Ok(()) | Err(Errno::EEXIST)) => {}
                Some(Err(error)) => return Err(error.into()),
            }
        }
        if policy.judge(&self.users_file, Kind::File).access < Access::Read {
            return Ok(());
        }
        let content = nofollow::or_empty(nofollow::read(&self.users_file, LARGEST_STATE))?;
        let stamp = stamp(&content, &policy.spec().project_names);
        let copied = nofollow::read(&self.folder.join(STAMP), 100).unwrap_or_default();
        if !content.is_empty() && copied != stamp.as_bytes() {
            let masked = policy.mask(&self.users_file, &content);
            replace(&folder, STATE_FILE, masked.as_ref().unwrap_or(&content))?;
            replace(&folder, STAMP, stamp.as_bytes())?;
        }
        Ok(())
    }
}

/// The copy is renewed, and loses what was saved in it, only when the user's account or servers change.
fn stamp(content: &[u8], project_names: &[PathBuf]) -> String {
    let state: Value = serde_json::from_slice(content).unwrap_or_default();
    let servers = |project: &Path| &state["projects"][&*project.to_string_lossy()]["mcpServers"];
    let mut watched = vec![&state["oauthAccount"]["accountUuid"], &state["mcpServers"]];
    watched.extend(project_names.iter().map(|it| servers(it)));
    watched.retain(|it| !it.is_null() && it.as_object().is_none_or(|it| !it.is_empty()));
    watched.dedup();
    let text = Value::from_iter(watched.into_iter().cloned()).to_string();
    blake3::hash(text.as_bytes()).to_string()
}

fn replace(folder: &OwnedFd, name: &str, content: &[u8]) -> io::Result<()> {
    let draft = format!("{name}.draft-{}", std::process::id());
    let _ = unlinkat(folder, &*draft, UnlinkatFlags::NoRemoveDir);
    let flags = OFlag::O_WRONLY | OFlag::O_CREAT | OFlag::O_EXCL | OFlag::O_CLOEXEC;
    File::from(openat(
        folder,
        &*draft,
        flags,
        Mode::S_IRUSR | Mode::S_IWUSR,
    )?)
    .write_all(content)?;
    Ok(renameat(folder, &*draft, folder, name)?)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;
    use crate::policy::{Document, Layer};
    use crate::resolve::profiles;

    /// Gives the folder that Claude Code is pointed at.
    fn start(home: &Path) -> PathBuf {
        let vars = Vars {
            home: Some(home.into()),
            project_cache: Some(home.join("cache")),
            ..Vars::default()
        };
        let text = profiles::built_in("claude-code").unwrap().text;
        let document = Document::parse("builtin:claude-code", text.as_bytes()).unwrap();
        let mut spec = Spec::new("test");
        spec.add(&document, Layer::Own, &vars).unwrap();
        spec.project_names = vec!["/shop".into()];
        let private = PrivateState::plan(&mut spec, &vars, &StateFolders::given(home, &[]));
        let policy = Policy::new(spec).unwrap();
        private.unwrap().fill(&policy).unwrap();
        policy.spec().env.inject["CLAUDE_CONFIG_DIR"]
            .value
            .clone()
            .into()
    }

    #[test]
    fn the_copy_has_no_other_projects_tokens_and_lasts_until_the_users_servers_change() {
        let top = tempfile::tempdir().unwrap();
        let home = top.path().canonicalize().unwrap();
        let save = |starts: u32, token: &str| {
            let project = |token| json!({"mcpServers": {"a": {"env": {"T": token}}}});
            let projects = json!({"/shop": project(token), "/other": project("OTHERS-TOKEN")});
            let state = json!({"numStartups": starts, "projects": projects});
            fs::write(home.join(STATE_FILE), state.to_string()).unwrap();
        };
        fs::create_dir_all(home.join(".claude/skills")).unwrap();
        save(1, "FIRST-TOKEN");
        let folder = start(&home);
        let copy = || fs::read_to_string(folder.join(STATE_FILE)).unwrap();
        assert!(copy().contains("FIRST-TOKEN") && !copy().contains("OTHERS-TOKEN"));
        assert_eq!(
            fs::read_link(folder.join("skills")).unwrap(),
            home.join(".claude/skills")
        );

        fs::write(folder.join(STATE_FILE), "saved inside").unwrap();
        save(2, "FIRST-TOKEN");
        start(&home);
        assert_eq!(copy(), "saved inside");

        fs::write(home.join("notes"), "the user's").unwrap();
        fs::remove_file(folder.join(STATE_FILE)).unwrap();
        std::os::unix::fs::symlink(home.join("notes"), folder.join(STATE_FILE)).unwrap();
        save(3, "SECOND-TOKEN");
        start(&home);
        assert!(copy().contains("SECOND-TOKEN"));
        assert_eq!(
            fs::read_to_string(home.join("notes")).unwrap(),
            "the user's"
        );
    }
}
