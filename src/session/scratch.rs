//! The session's own temporary folder, which the command sees as `/tmp`.

use std::fs::{self, DirBuilder};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use aixgate_ledger::SessionId;
use anyhow::{Context, Result};

use crate::gate::HostPath;

/// Removed when dropped, unless a file is left in it.
pub struct Scratch(HostPath);

impl Scratch {
    pub fn create(id: SessionId) -> Result<Self> {
        // On macOS the command sees the real path, and the usual TMPDIR would leave no room for a
        // socket's name within the 104 bytes of its address.
        let parent = std::env::var_os("TMPDIR")
            .filter(|it| !it.is_empty() && cfg!(target_os = "linux"))
            .unwrap_or("/tmp".into());
        let create = || {
            let path =
                HostPath::canonicalize(parent.as_ref())?.child(format!("aixgate-{id}").as_ref());
            DirBuilder::new()
                .mode(0o700)
                .create(&*path)
                .map(|()| Self(path))
        };
        create().with_context(|| {
            format!(
                "cannot make a folder in {}; set TMPDIR to one that you can write",
                parent.display()
            )
        })
    }

    pub fn path(&self) -> &HostPath {
        &self.0
    }

    pub fn leftovers(self) -> Option<PathBuf> {
        let path = self.0.to_path_buf();
        drop(self);
        path.exists().then_some(path)
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_if_no_files(&self.0);
    }
}

/// Stops at the first file, so that a large tree is not walked in vain.
fn remove_if_no_files(folder: &Path) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if !entry.file_type()?.is_dir() {
            return Err(io::ErrorKind::DirectoryNotEmpty.into());
        }
        remove_if_no_files(&entry.path())?;
    }
    fs::remove_dir(folder)
}
