//! Finding programs on PATH.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use nix::unistd::{AccessFlags, access};

/// What shells search when PATH is not set.
const FALLBACK: &str = "/usr/local/bin:/usr/bin:/bin";

/// The folders of a PATH value, made absolute.
pub fn folders(path: Option<&OsStr>) -> Vec<PathBuf> {
    std::env::split_paths(path.unwrap_or(FALLBACK.as_ref()))
        .filter_map(|folder| std::path::absolute(Path::new(".").join(folder)).ok())
        .collect()
}

/// The file that a shell would try to run for `name`. Symlinks are left as they are.
pub fn find(name: &OsStr, folders: &[PathBuf]) -> Option<PathBuf> {
    if name.as_bytes().contains(&b'/') {
        return std::path::absolute(name).ok().filter(|path| path.exists());
    }
    let files = || {
        folders
            .iter()
            .map(|folder| folder.join(name))
            .filter(|path| path.is_file())
    };
    files()
        .find(|path| access(path, AccessFlags::X_OK).is_ok())
        .or_else(|| files().next())
}

/// The program that this process stands in for: the next one of this name on PATH.
pub fn find_wrapped(name: &str) -> io::Result<PathBuf> {
    let own = std::env::current_exe()?.canonicalize()?;
    let mut folders = folders(std::env::var_os("PATH").as_deref());
    loop {
        let found = find(name.as_ref(), &folders).ok_or_else(|| {
            io::Error::other("the policy hides it, or it is not on PATH; see `aixgate why`")
        })?;
        if found.canonicalize()? != own {
            return Ok(found);
        }
        folders.retain(|folder| Some(folder.as_path()) != found.parent());
    }
}
