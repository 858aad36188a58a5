//! What differs between the host's file systems.

use std::io;
use std::time::Duration;

use nix::errno::Errno;
use nix::sys::stat::FileStat;
use parking_lot::RwLock;

use super::View;
use crate::files::is_reserved;
use crate::gate::HostPath;
use crate::sandbox::linux::volume::VolumeKind;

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
    pub kind: VolumeKind,
}

impl Volume {
    /// The inode number to show, since the view is one device and the host has many.
    pub fn number(self, stat: &FileStat) -> u64 {
        stat.st_ino ^ (self.index << 48)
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
                let kind = VolumeKind::of(&self.files.locate(path)?.fd)?;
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
        if volume.kind.is_proc() && !is_reserved(path) {
            return Err(Errno::ENOENT.into());
        }
        Ok(volume)
    }
}
