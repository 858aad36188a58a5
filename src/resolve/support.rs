//! Small files that aixgate itself provides to the command, in a folder that it may only read.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::{Path, PathBuf};

use crate::policy::Vars;

/// Sessions share the folder, so each file is put in place at once, and only if it differs.
#[derive(Debug)]
pub struct Support(PathBuf);

impl Support {
    /// Beside the projects' caches, with one folder for each place that aixgate is installed in.
    pub fn locate(vars: &Vars) -> Option<Self> {
        let hash = blake3::hash(std::env::current_exe().ok()?.as_os_str().as_encoded_bytes());
        let all = vars.project_cache.as_ref()?.with_file_name("launch");
        Some(Self(all.join(&hash.to_hex()[..16])))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn file(&self, name: &str, content: &str) -> io::Result<PathBuf> {
        let path = self.0.join(name);
        let folder = make_folder_of(&path)?;
        if !crate::yaml::read(&path).is_ok_and(|present| present == content.as_bytes()) {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(content.as_bytes())?;
            draft.persist(&path)?;
        }
        Ok(path)
    }

    /// A link to aixgate's binary that is named `command`, alone in a folder that can go on PATH.
    pub fn command(&self, command: &str) -> io::Result<PathBuf> {
        let (path, binary) = (self.0.join(command).join(command), std::env::current_exe()?);
        let folder = make_folder_of(&path)?;
        if !fs::read_link(&path).is_ok_and(|target| target == binary) {
            let draft = tempfile::Builder::new().make_in(folder, |at| symlink(&binary, at))?;
            draft.persist(&path).map_err(|failed| failed.error)?;
        }
        Ok(path)
    }
}

fn make_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    // Under a policy that opens the whole cache folder, an agent could have made such a link.
    if let Some(link) = folder.ancestors().find(|part| part.is_symlink()) {
        return Err(io::Error::other(format!("{} is a symlink", link.display())));
    }
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)?;
    Ok(folder)
}
