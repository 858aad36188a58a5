//! The kinds of file system that need care.

use std::os::fd::AsFd;

use nix::sys::statfs::fstatfs;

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

#[derive(Clone, Copy)]
pub struct VolumeKind(u32);

impl VolumeKind {
    pub fn of(file: &impl AsFd) -> nix::Result<Self> {
        Ok(Self(fstatfs(file)?.filesystem_type().0 as u32))
    }

    pub fn is_proc(self) -> bool {
        self.0 == PROC
    }

    pub fn folds_case(self) -> bool {
        FOLDING.contains(&self.0) || REMOTE_OR_FOLDING.contains(&self.0)
    }

    pub fn is_remote(self) -> bool {
        REMOTE.contains(&self.0) || REMOTE_OR_FOLDING.contains(&self.0)
    }
}
