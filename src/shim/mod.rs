//! Shims: small scripts, first on PATH, that make an agent's plain name start it in the sandbox.
//!
//! They lie in the config folder, which no sandbox can see or change.
#![forbid(unsafe_code)]

pub mod management;
pub mod shell;

use std::ffi::{OsStr, OsString};
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::config::ConfigDir;
use crate::resolve::profiles;
use crate::sandbox::search_path;

const FOLDER: &str = "shims";
/// By this file a run knows a folder of shims on PATH, whichever config folder it belongs to.
const MARKER: &str = ".aixgate-shims";

pub struct Shims(PathBuf);

impl Shims {
    pub fn of(config: &ConfigDir) -> Self {
        Self(config.path().join(FOLDER))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn installed(&self) -> Vec<OsString> {
        let entries = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let mut names: Vec<_> = entries.map(|entry| entry.file_name()).collect();
        names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        names
    }

    pub fn install(&self, command: &str) -> Result<PathBuf> {
        let binary = lasting_name_of_own_binary()?;
        let binary = binary.to_str().context("aixgate's own path is not UTF-8")?;
        let start = shlex::try_join([binary, "shim", "exec", command])?;
        let path = self.0.join(command);
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.0)?;
            fs::write(self.0.join(MARKER), "")?;
            let mut draft = tempfile::NamedTempFile::new_in(&self.0)?;
            writeln!(draft, "#!/bin/sh\n# Made by `aixgate shim install`.")?;
            writeln!(draft, "exec {start} -- \"$@\"")?;
            fs::set_permissions(&draft, fs::Permissions::from_mode(0o755))?;
            Ok(draft.persist(&path).map(drop)?)
        };
        write().with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    pub fn remove(&self, command: &str) -> Result<()> {
        if !self.installed().iter().any(|name| name == command) {
            bail!("there is no shim for `{command}`; `aixgate shim list` names them");
        }
        let path = self.0.join(command);
        fs::remove_file(&path).with_context(|| format!("cannot remove {}", path.display()))
    }
}

/// The command that `agent` stands for, which may also be the name of a built-in profile.
pub fn command_of(agent: &str) -> &str {
    let commands = profiles::built_in(agent).map_or(&[][..], |profile| profile.commands);
    commands.first().copied().unwrap_or(agent)
}

pub fn is_shim_folder(folder: &Path) -> bool {
    folder.ends_with(FOLDER) && folder.join(MARKER).exists()
}

/// A PATH value without the folders of shims.
pub fn path_without_shims(path: &OsStr) -> OsString {
    let folders = std::env::split_paths(path).filter(|folder| !is_shim_folder(folder));
    std::env::join_paths(folders).unwrap_or_else(|_| path.to_owned())
}

/// The program that `name` would start if there were no shims.
pub fn find_real(name: &OsStr) -> Option<PathBuf> {
    let mut folders = search_path::folders(std::env::var_os("PATH").as_deref());
    folders.retain(|folder| !is_shim_folder(folder));
    let path = Path::new(name);
    let name = match path.parent().is_some_and(is_shim_folder) {
        true => path.file_name()?,
        false => name,
    };
    search_path::find(name, &folders)
}

/// A package manager's link on PATH outlasts the versioned file that it points to.
fn lasting_name_of_own_binary() -> io::Result<PathBuf> {
    let own = std::env::current_exe()?.canonicalize()?;
    let on_path = find_real("aixgate".as_ref());
    let on_path = on_path.filter(|path| path.canonicalize().is_ok_and(|real| real == own));
    Ok(on_path.unwrap_or(own))
}
