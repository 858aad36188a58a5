//! What is on the disk now. No symlink is followed anywhere in a path.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use aixgate_ledger::Content;
use nix::fcntl::{AtFlags, readlinkat};
use nix::sys::stat::{FileStat, fstatat};

use crate::history::State;
use crate::kept::When;
use crate::nofollow;

pub struct Found {
    path: PathBuf,
    pub stat: FileStat,
    /// With a file's size, and no hash.
    pub state: State,
}

pub fn look(path: &Path) -> io::Result<Option<Found>> {
    let find = || {
        let (folder, name) = path
            .parent()
            .zip(path.file_name())
            .ok_or(ErrorKind::InvalidInput)?;
        let folder = nofollow::open_folder(folder)?;
        let stat = fstatat(&folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?;
        let link = match stat.st_mode & libc::S_IFMT {
            libc::S_IFLNK => readlinkat(&folder, name)?.into_encoded_bytes(),
            _ => Vec::new(),
        };
        let content = Content {
            blake3: None,
            size: stat.st_size as u64,
        };
        #[allow(clippy::useless_conversion, reason = "the type differs on macOS")]
        let state = State::of(stat.st_mode.into(), Some(content), &link);
        let path = path.into();
        Ok(Some(Found { path, stat, state }))
    };
    nofollow::or_empty(find())
}

impl Found {
    /// Whether this is `state`. Where no hash can be compared, it is if it was last written `when`.
    pub fn is(&self, state: &State, when: Option<When>) -> bool {
        let has_mode =
            state.mode().is_none() || state.is_folder() || state.mode() == self.state.mode();
        if self.state.contradicts(state) || !has_mode {
            return false;
        } else if !matches!(state, State::File { .. }) {
            return true;
        }
        match state
            .hash()
            .map(|hash| Ok::<_, io::Error>(self.hash()? == hash))
        {
            Some(Ok(is_same)) => is_same,
            _ => when.is_some_and(|it| {
                self.written() <= it.changed && self.changed() <= it.session_ended
            }),
        }
    }

    fn hash(&self) -> io::Result<blake3::Hash> {
        Ok(blake3::Hasher::new()
            .update_reader(nofollow::open(&self.path)?)?
            .finalize())
    }

    fn written(&self) -> i64 {
        micros(self.stat.st_mtime, self.stat.st_mtime_nsec)
    }

    /// No program can set this time back.
    pub fn changed(&self) -> i64 {
        micros(self.stat.st_ctime, self.stat.st_ctime_nsec)
    }
}

fn micros(seconds: i64, nanoseconds: i64) -> i64 {
    seconds
        .saturating_mul(1_000_000)
        .saturating_add(nanoseconds / 1000)
}

pub fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let names = nofollow::list(folder, usize::MAX)?;
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

/// Whether `test` holds for anything below `top`. The folders that `enters` refuses are passed over.
pub fn any_below(
    top: &Path,
    enters: impl Fn(&Path) -> bool,
    mut test: impl FnMut(&Path, &Found) -> bool,
) -> io::Result<bool> {
    let mut folders = vec![top.to_owned()];
    while let Some(folder) = folders.pop() {
        for path in list(&folder)? {
            match look(&path)? {
                Some(found) if test(&path, &found) => return Ok(true),
                Some(found) if found.state.is_folder() && enters(&path) => folders.push(path),
                _ => {}
            }
        }
    }
    Ok(false)
}

/// The cause of a failure, in words that fit after a path.
pub fn cause(error: &io::Error) -> String {
    match error.raw_os_error().map(nix::errno::Errno::from_raw) {
        Some(nix::errno::Errno::ELOOP | nix::errno::Errno::ENOTDIR | nix::errno::Errno::ESTALE) => {
            "a folder above it has been replaced".into()
        }
        Some(errno) => errno.desc().to_lowercase(),
        None => error.to_string(),
    }
}
