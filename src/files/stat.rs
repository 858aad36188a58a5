//! What aixgate reads from a `stat`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::num::NonZeroU64;

use nix::sys::stat::FileStat;

use crate::policy::Kind;

/// Which file this is. Once a file is deleted, its identity can pass to a new one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Identity {
    pub device: u64,
    pub inode: u64,
    /// The file type bits of its mode.
    pub format: u32,
}

/// A digest that changes when a file's content or attributes do.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Stamp(NonZeroU64);

pub trait Stat {
    fn format(&self) -> u32;
    fn identity(&self) -> Identity;
    fn stamp(&self) -> Stamp;

    fn is_dir(&self) -> bool {
        self.format() == libc::S_IFDIR
    }

    fn is_file(&self) -> bool {
        self.format() == libc::S_IFREG
    }

    fn kind(&self) -> Kind {
        kind_of(self.format())
    }
}

impl Stat for FileStat {
    fn format(&self) -> u32 {
        self.st_mode & libc::S_IFMT
    }

    fn identity(&self) -> Identity {
        Identity {
            device: self.st_dev,
            inode: self.st_ino,
            format: self.format(),
        }
    }

    fn stamp(&self) -> Stamp {
        let mut hasher = DefaultHasher::new();
        let times = [
            self.st_mtime,
            self.st_mtime_nsec,
            self.st_ctime,
            self.st_ctime_nsec,
        ];
        (times, self.st_size, self.st_mode).hash(&mut hasher);
        Stamp(NonZeroU64::MIN | hasher.finish())
    }
}

pub fn kind_of(format: u32) -> Kind {
    match format {
        libc::S_IFDIR => Kind::Dir,
        libc::S_IFLNK => Kind::Symlink,
        _ => Kind::File,
    }
}
