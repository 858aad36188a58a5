//! What the user has vouched for, and where an agent has had a free hand.
//!
//! Each record is a file named by a hash, so that sessions never contend for one.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::ConfigDir;

/// A policy file's path and content, with those of the files it extends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pin {
    file: PathBuf,
    digest: blake3::Hash,
}

impl Pin {
    pub fn new<'a>(file: &Path, contents: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for content in contents {
            hasher.update(blake3::hash(content).as_bytes());
        }
        Self {
            file: file.to_owned(),
            digest: hasher.finalize(),
        }
    }

    pub fn file(&self) -> &Path {
        &self.file
    }

    /// The same content in another place.
    pub fn moved_to(&self, file: PathBuf) -> Self {
        Self { file, ..*self }
    }
}

/// What some session could do in a folder.
#[derive(Debug, Clone, Copy)]
pub enum Mark {
    Writable,
    /// It could also change git's hooks or settings there.
    Unguarded,
}

impl Mark {
    fn folder(self) -> &'static str {
        match self {
            Self::Writable => "writable",
            Self::Unguarded => "unguarded",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Trust {
    Trusted,
    /// It was trusted with another content.
    Changed,
    Unknown,
}

impl ConfigDir {
    pub fn trust_in(&self, pin: &Pin) -> Trust {
        match fs::read(self.record("trust", &pin.file)) {
            Ok(record) if record.starts_with(pin.digest.to_hex().as_bytes()) => Trust::Trusted,
            Ok(_) => Trust::Changed,
            Err(_) => Trust::Unknown,
        }
    }

    pub fn trust(&self, pin: &Pin) -> Result<()> {
        let content = [
            pin.digest.to_hex().as_bytes(),
            b" ",
            pin.file.as_os_str().as_bytes(),
            b"\n",
        ]
        .concat();
        self.save(&self.record("trust", &pin.file), &content)
    }

    /// Whether some session could write in `folder`, and so leave a symlink there.
    pub fn was_writable(&self, folder: &Path) -> bool {
        self.marked(Mark::Writable, folder).is_some()
    }

    /// When `folder` first got this mark, in seconds and nanoseconds.
    pub fn marked(&self, mark: Mark, folder: &Path) -> Option<(i64, i64)> {
        let record = self.record(mark.folder(), folder).metadata().ok()?;
        Some((record.mtime(), record.mtime_nsec()))
    }

    pub fn mark(&self, mark: Mark, folder: &Path) -> Result<()> {
        if self.marked(mark, folder).is_some() {
            return Ok(());
        }
        let content = [folder.as_os_str().as_bytes(), b"\n"].concat();
        self.save(&self.record(mark.folder(), folder), &content)
    }

    /// Whether runs that start below a repository's `root` get all of it, if the user has been asked.
    pub fn wants_root(&self, root: &Path) -> Option<bool> {
        let record = fs::read(self.record("roots", root)).ok()?;
        Some(record.starts_with(b"yes "))
    }

    pub fn note_wants_root(&self, root: &Path, wants: bool) -> Result<()> {
        let answer = if wants { "yes " } else { "no " };
        let content = [answer.as_bytes(), root.as_os_str().as_bytes(), b"\n"].concat();
        self.save(&self.record("roots", root), &content)
    }

    fn record(&self, kind: &str, path: &Path) -> PathBuf {
        self.0
            .join(kind)
            .join(&blake3::hash(path.as_os_str().as_bytes()).to_hex()[..32])
    }

    fn save(&self, record: &Path, content: &[u8]) -> Result<()> {
        self.create()?;
        fs::create_dir_all(record.parent().unwrap_or(record))
            .and_then(|()| fs::write(record, content))
            .with_context(|| format!("cannot write {}", record.display()))
    }
}
