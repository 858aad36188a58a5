//! Where one project's held changes are kept.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use aixgate_ledger::SessionId;

use super::log::Log;
use crate::config::ConfigDir;
use crate::{nofollow, store};

/// Runs that have no project share the place of this one.
const NO_PROJECT: &str = "/";

#[derive(Debug, Clone)]
pub struct Project {
    pub(super) config: ConfigDir,
    root: PathBuf,
    /// Canonical. It does not exist until something is held.
    pub(super) folder: PathBuf,
}

/// A run that ended without settling its copies. No other process takes it up while this exists.
pub struct KilledRun {
    pub session: SessionId,
    _lock: File,
}

impl Project {
    pub fn new(config: &ConfigDir, root: Option<&Path>) -> Self {
        let real = config.path().canonicalize();
        let config = real.map_or_else(|_| config.clone(), ConfigDir::at);
        let root = root.unwrap_or(NO_PROJECT.as_ref()).to_owned();
        let folder = store::place_for(&config, "projects", &root);
        Self {
            config,
            root,
            folder,
        }
    }

    /// The projects at, above and below any of `places` in which something was ever held.
    pub fn near(config: &ConfigDir, places: &[PathBuf]) -> io::Result<Vec<Self>> {
        let any = Self::new(config, None);
        let all = any.folder.parent().unwrap_or(&any.folder);
        let mut roots = Vec::new();
        for name in nofollow::or_empty(nofollow::list(all, usize::MAX))? {
            let root = fs::read(all.join(name).join("project"));
            roots.extend(root.map(|bytes| PathBuf::from(OsString::from_vec(bytes))));
        }
        roots.retain(|root| {
            places
                .iter()
                .any(|it| it.starts_with(root) || root.starts_with(it))
        });
        roots.sort();
        Ok(roots.iter().map(|it| Self::new(config, Some(it))).collect())
    }

    pub fn root(&self) -> Option<&Path> {
        Some(self.root.as_path()).filter(|root| *root != NO_PROJECT)
    }

    /// Whether anything was ever held in it.
    pub fn is_in_use(&self) -> bool {
        self.folder.exists()
    }

    /// Lets [`Self::near`] find the project.
    pub(super) fn register(&self) -> io::Result<()> {
        let file = self.folder.join("project");
        match file.exists() {
            true => Ok(()),
            false => store::replace(&file, self.root.as_os_str().as_bytes()),
        }
    }

    pub(super) fn run_folder(&self, session: SessionId) -> PathBuf {
        self.folder.join("runs").join(session.to_string())
    }

    /// The oldest first.
    pub fn killed_runs(&self) -> Vec<KilledRun> {
        let names = nofollow::list(&self.folder.join("runs"), usize::MAX).unwrap_or_default();
        let killed = |name: OsString| {
            let session = name.to_str()?.parse().ok()?;
            let _lock = Log::lock_if_abandoned(&self.run_folder(session))?;
            Some(KilledRun { session, _lock })
        };
        names.into_iter().filter_map(killed).collect()
    }
}
