//! What is at one path at one moment, on the host or in a private copy.

use std::ffi::OsStr;
use std::fs::{self, Permissions};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::{fmt, io};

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
    Absent = 0,
    File = 1,
    Executable = 2,
    Symlink = 3,
    Folder = 4,
    /// A special file, or one that is too large or cannot be read.
    Unreadable = 5,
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

    pub const FOLDER: Self = Self {
        shape: Shape::Folder,
        content: Vec::new(),
        mode: 0o755,
    };

    pub const fn bare(shape: Shape) -> Self {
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

    pub fn with_content(&self, content: Vec<u8>) -> Self {
        Self { content, ..*self }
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

impl Shape {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Absent => "absent",
            Self::File => "file",
            Self::Executable => "executable file",
            Self::Symlink => "symlink",
            Self::Folder => "folder",
            Self::Unreadable => "unreadable or special file",
        }
    }
}

impl Digest {
    /// The snapshot, from a folder that keeps each content but the empty one under its hash.
    pub fn load(&self, folder: &Path, mode: u32) -> io::Result<Snapshot> {
        let mut snapshot = Snapshot {
            mode,
            ..Snapshot::bare(self.shape)
        };
        if snapshot.digest() != *self {
            snapshot.content = nofollow::or_empty(fs::read(folder.join(&self.blake3)))?;
        }
        // A content that was lost or damaged is never put anywhere, and stands for nothing.
        match snapshot.digest() == *self {
            true => Ok(snapshot),
            false => Ok(Snapshot::bare(Shape::Unreadable)),
        }
    }
}

/// Approvals are stored as hashes of this text, so it must not change.
impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:", self.shape as u8, self.blake3)
    }
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.content == other.content
    }
}
