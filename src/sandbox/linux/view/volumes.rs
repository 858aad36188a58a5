//! What differs between the host's file systems.

use std::io;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::stat::FileStat;
use nix::sys::statfs::fstatfs;
use parking_lot::RwLock;

use super::View;
use crate::files::is_reserved;
use crate::gate::HostPath;

const PROC: u32 = 0x9fa0;
/// Changed by other machines, of which inotify hears nothing: NFS, Ceph, AFS, Lustre.
const REMOTE: [u32; 4] = [0x6969, 0x00c3_6400, 0x6b41_4653, 0x0bd0_0bd0];
/// Those too, and they may ignore letter case: SMB twice, 9p, FUSE and virtiofs, vboxsf.
const REMOTE_OR_FOLDING: [u32; 5] = [
    0xff53_4d42,
    0xfe53_4d42,
    0x0102_1997,
    0x6573_5546,
    0x786f_4256,
];
/// FAT, exFAT, NTFS twice, HFS+.
const FOLDING: [u32; 5] = [0x4d44, 0x2011_bab0, 0x5346_544e, 0x7366_746e, 0x482b];

/// How long the kernel may answer from its cache.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lifetime {
    None,
    /// As network file systems themselves do.
    Brief,
    /// Until it is told otherwise.
    Long,
}

impl From<Lifetime> for Duration {
    fn from(lifetime: Lifetime) -> Self {
        match lifetime {
            Lifetime::None => Self::ZERO,
            Lifetime::Brief => Self::from_secs(1),
            Lifetime::Long => Self::from_secs(24 * 60 * 60),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Volume {
    device: u64,
    /// In the order that they were met, the root's first.
    index: u64,
    kind: u32,
}

impl Volume {
    /// The inode number to show, since the view is one device and the host has many.
    pub fn number(self, stat: &FileStat) -> u64 {
        stat.st_ino ^ (self.index << 48)
    }

    pub fn folds_case(self) -> bool {
        FOLDING.contains(&self.kind) || REMOTE_OR_FOLDING.contains(&self.kind)
    }

    pub fn is_remote(self) -> bool {
        REMOTE.contains(&self.kind) || REMOTE_OR_FOLDING.contains(&self.kind)
    }
}

#[derive(Default)]
pub struct Volumes(RwLock<Vec<Volume>>);

impl View {
    /// Fails for a procfs, wherever it is mounted: `self` in it would be the supervisor.
    pub(super) fn volume(&self, path: &HostPath, stat: &FileStat) -> io::Result<Volume> {
        let find = |all: &[Volume]| all.iter().find(|it| it.device == stat.st_dev).copied();
        let known = find(&self.volumes.0.read());
        let volume = match known {
            Some(volume) => volume,
            None => {
                let kind = fstatfs(self.files.locate(path)?.fd)?.filesystem_type().0 as u32;
                let mut all = self.volumes.0.write();
                find(&all).unwrap_or_else(|| {
                    let volume = Volume {
                        device: stat.st_dev,
                        index: all.len() as u64,
                        kind,
                    };
                    all.push(volume);
                    volume
                })
            }
        };
        if volume.kind == PROC && !is_reserved(path) {
            return Err(Errno::ENOENT.into());
        }
        Ok(volume)
    }
}
