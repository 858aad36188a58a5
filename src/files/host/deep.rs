//! Reaching files in very deep trees without walking the whole way each time.
//!
//! A walk from the root costs as much as the path is deep, so work on a deep tree would cost the
//! square of its depth. Folders along such a path are therefore kept open for a moment. Ordinary
//! paths are always walked whole.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use nix::sys::stat::fstat;
use parking_lot::Mutex;

use super::{AS_FOLDER, open_beneath};

/// A shorter path is walked from the root.
const DEEP: usize = 512;
/// One folder is kept for each stretch of this many bytes of a path. A stretch and a name are far
/// below what one system call can take.
const STRETCH: usize = 256;
/// A folder that the host moves away is still reached by its old path for this long.
const LIFETIME: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct DeepFolders(Mutex<Option<Trail>>);

/// The folders along the latest deep path.
struct Trail {
    since: Instant,
    path: Vec<u8>,
    /// Each with the index of the slash that follows it in `path`.
    folders: Vec<(usize, Arc<OwnedFd>)>,
}

pub fn is_deep(path: &Path) -> bool {
    path.as_os_str().len() >= DEEP
}

impl DeepFolders {
    /// A folder near the end of a deep path, and the rest of the path from there.
    pub fn on_the_way<'a>(
        &self,
        root: &OwnedFd,
        path: &'a Path,
    ) -> io::Result<Option<(Arc<OwnedFd>, &'a Path)>> {
        if !is_deep(path) {
            return Ok(None);
        }
        let bytes = path.as_os_str().as_bytes();
        let part = |from: usize, to: usize| Path::new(OsStr::from_bytes(&bytes[from..to]));
        // Taken out, so that a slow volume holds up no other thread.
        let recent = self.0.lock().take();
        let mut trail = recent
            .filter(|it| it.since.elapsed() < LIFETIME)
            .unwrap_or_else(|| Trail {
                since: Instant::now(),
                path: Vec::new(),
                folders: Vec::new(),
            });
        let is_of_no_use = |(end, folder): &mut (usize, Arc<OwnedFd>)| {
            !bytes.starts_with(&trail.path[..=*end])
                || fstat(&**folder).is_ok_and(|it| it.st_nlink == 0)
        };
        while trail.folders.pop_if(is_of_no_use).is_some() {}
        bytes.clone_into(&mut trail.path);

        let mut start = trail.folders.last().map_or(0, |it| it.0);
        while let Some(slash) =
            (bytes.get(start + STRETCH..)).and_then(|it| memchr::memchr(b'/', it))
        {
            let end = start + STRETCH + slash;
            let above = trail.folders.last().map_or(root, |it| &it.1);
            let folder = open_beneath(above, part(start, end), AS_FOLDER, 0)?;
            trail.folders.push((end, Arc::new(folder)));
            start = end;
        }
        let nearest = trail.folders.last().map(|it| it.1.clone());
        *self.0.lock() = Some(trail);
        Ok(nearest.map(|folder| (folder, part(start, bytes.len()))))
    }

    /// Call this when a folder has moved.
    pub fn forget(&self) {
        *self.0.lock() = None;
    }
}
