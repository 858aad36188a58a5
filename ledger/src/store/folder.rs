//! Where things are in a ledger folder, and how files get there durably.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use crate::error::Context;
use crate::{Result, SessionId};

#[derive(Debug, Clone)]
pub struct Folder(pub PathBuf);

impl Folder {
    pub fn host(&self) -> PathBuf {
        self.0.join("host.redb")
    }

    /// Held by whoever adds to the host chain.
    pub fn host_lock(&self) -> PathBuf {
        self.0.join("host.lock")
    }

    /// Room for host entries on a full disk, so that a session can be sealed or pruned there.
    pub fn host_reserve(&self) -> PathBuf {
        self.0.join("host.reserve")
    }

    pub fn sessions(&self) -> PathBuf {
        self.0.join("sessions")
    }

    pub fn session(&self, id: SessionId) -> PathBuf {
        self.sessions().join(format!("{id}.redb"))
    }

    pub fn running(&self) -> PathBuf {
        self.0.join("running")
    }

    /// Where a session's file is until the host chain names it. A crash therefore leaves neither a
    /// file in `sessions/` without an entry, nor an entry without a file.
    pub fn staged(&self, id: SessionId) -> PathBuf {
        self.running().join(format!("{id}.redb"))
    }

    /// The name that a session's reserve has for a moment.
    pub fn session_reserve(&self, id: SessionId) -> PathBuf {
        self.running().join(format!("{id}.reserve"))
    }

    /// Held for as long as the session's writer lives.
    pub fn session_lock(&self, id: SessionId) -> PathBuf {
        self.running().join(format!("{id}.lock"))
    }
}

/// The session that a file is named for.
pub fn session_of(name: &OsString) -> Option<SessionId> {
    Path::new(name).file_stem()?.to_str()?.parse().ok()
}

/// The names in a folder, which may be missing.
pub fn names(folder: &Path) -> Result<Vec<OsString>> {
    match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        entries => entries
            .and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect())
            .cannot("list", folder),
    }
}

pub fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.read(true).write(true).create(true).mode(0o600);
    options
}

pub fn write_private(path: &Path, content: &[u8]) -> Result<File> {
    let mut file = private().truncate(true).open(path).cannot("create", path)?;
    file.write_all(content).cannot("write", path)?;
    Ok(file)
}

/// Makes `path` hold all of `content` or, after a crash, what it held before.
pub fn install(path: &Path, content: &[u8]) -> Result<()> {
    let draft = path.with_added_extension("new");
    write_private(&draft, content)?
        .sync_all()
        .cannot("write", &draft)?;
    rename(&draft, path)?;
    sync_parent(path)
}

pub fn rename(from: &Path, to: &Path) -> Result<()> {
    fs::rename(from, to).cannot("create", to)
}

pub fn remove(path: &Path) -> Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed.cannot("remove", path),
    }
}

pub fn make(folder: &Path) -> Result<()> {
    if folder.is_dir() {
        return Ok(());
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
        .cannot("create", folder)?;
    sync_parent(folder)
}

pub fn sync_parent(path: &Path) -> Result<()> {
    let parent = path.parent().unwrap_or(path);
    File::open(parent)
        .and_then(|folder| folder.sync_all())
        .cannot("write", parent)
}
