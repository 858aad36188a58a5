//! What is at one path at one moment, on the host or in a private copy.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{AtFlags, readlinkat};
use nix::sys::stat::fstatat;
use serde::{Deserialize, Serialize};

use crate::nofollow;

/// A larger file cannot be held or reviewed.
pub const MAX_BYTES: u64 = 64 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Shape {
    Absent,
    File,
    Executable,
    Symlink,
    Folder,
    /// A special file, or one that is too large or cannot be read.
    Unreadable,
}

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub shape: Shape,
    /// A file's bytes or a symlink's text.
    pub content: Vec<u8>,
    pub mode: u32,
}

/// Stands for a snapshot in records. As in git, no permission counts but that to execute.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Digest {
    pub shape: Shape,
    pub blake3: String,
}

impl Snapshot {
    pub const ABSENT: Self = Self::bare(Shape::Absent);

    const fn bare(shape: Shape) -> Self {
        Self {
            shape,
            content: Vec::new(),
            mode: 0,
        }
    }

    /// Follows no symlink, so whatever lies behind one is absent.
    pub fn of(path: &Path) -> Self {
        Self::read(path).unwrap_or_else(|error| match error.raw_os_error().map(Errno::from_raw) {
            Some(Errno::ENOENT | Errno::ENOTDIR | Errno::ELOOP) => Self::ABSENT,
            _ => Self::bare(Shape::Unreadable),
        })
    }

    fn read(path: &Path) -> io::Result<Self> {
        let folder = nofollow::open_folder(path.parent().unwrap_or(path))?;
        let name = path.file_name().unwrap_or(".".as_ref());
        let mode = fstatat(&folder, name, AtFlags::AT_SYMLINK_NOFOLLOW)?.st_mode;
        let (shape, content) = match mode & libc::S_IFMT {
            libc::S_IFDIR => (Shape::Folder, Vec::new()),
            libc::S_IFLNK => (Shape::Symlink, readlinkat(&folder, name)?.into_vec()),
            libc::S_IFREG if mode & 0o100 == 0 => (Shape::File, nofollow::read(path, MAX_BYTES)?),
            libc::S_IFREG => (Shape::Executable, nofollow::read(path, MAX_BYTES)?),
            _ => (Shape::Unreadable, Vec::new()),
        };
        #[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
        let mode = u32::from(mode) & 0o777;
        Ok(Self {
            shape,
            content,
            mode,
        })
    }

    pub fn digest(&self) -> Digest {
        Digest {
            shape: self.shape,
            blake3: blake3::hash(&self.content).to_string(),
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.shape, Shape::File | Shape::Executable)
    }

    pub fn link_text(&self) -> &Path {
        OsStr::from_bytes(&self.content).as_ref()
    }

    /// Makes it at an unused name in a private folder.
    pub fn make_at(&self, place: &Path) -> io::Result<()> {
        match self.shape {
            Shape::File | Shape::Executable => fs::write(place, &self.content)?,
            Shape::Folder => fs::create_dir(place)?,
            Shape::Symlink => return symlink(self.link_text(), place),
            Shape::Absent | Shape::Unreadable => return Err(io::ErrorKind::InvalidInput.into()),
        }
        fs::set_permissions(place, Permissions::from_mode(self.mode))
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.content == other.content
    }
}
