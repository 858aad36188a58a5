//! The bytes of open files, and of stubs.

use std::io;
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, copy_file_range, fallocate};
use nix::unistd::{Whence, lseek};

use super::View;
use super::open::Handle;
use super::stat::Stat;
use crate::gate::HostPath;
use crate::policy::Kind;
use crate::redact;
use crate::sandbox::linux::sys;

/// The size of the stub for something that has no content to go by.
const BARE_STUB: u64 = 64;

impl View {
    pub(super) fn read(&self, handle: u64, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        let handle = self.handles.get(handle)?;
        let (mut data, mut filled) = (vec![0; size], 0);
        // The kernel takes a short answer for the end of the file.
        while let count @ 1.. = handle
            .file
            .read_at(&mut data[filled..], offset + filled as u64)?
        {
            filled += count;
            if filled == size {
                break;
            }
        }
        data.truncate(filled);
        Ok(data)
    }

    /// With no offset, it goes at the end as the host has it, which the kernel may not know yet.
    pub(super) fn write(&self, handle: u64, offset: Option<u64>, data: &[u8]) -> io::Result<usize> {
        let handle = self.handles.get(handle)?;
        let written = match (&handle.checked_for, offset) {
            (Some(by), _) => self.write_checked(by, &handle, offset, data)?,
            (None, Some(offset)) => handle.file.write_at(data, offset)?,
            (None, None) => sys::append(&handle.file, data)?,
        };
        self.note_own_change(handle.node, &handle.file)?;
        Ok(written)
    }

    pub(super) fn sync(&self, handle: u64, data_only: bool) -> io::Result<()> {
        let file = &self.handles.get(handle)?.file;
        if data_only {
            file.sync_data()
        } else {
            file.sync_all()
        }
    }

    pub(super) fn allocate(
        &self,
        handle: u64,
        mode: i32,
        offset: i64,
        length: i64,
    ) -> io::Result<()> {
        let handle = self.handles.get(handle)?;
        fallocate(
            unchecked(&handle)?,
            FallocateFlags::from_bits_retain(mode),
            offset,
            length,
        )?;
        self.note_own_change(handle.node, &handle.file).map(drop)
    }

    /// Finds data or a hole. Nothing else uses the descriptor's own position.
    pub(super) fn seek(&self, handle: u64, offset: i64, whence: Whence) -> io::Result<i64> {
        Ok(lseek(&self.handles.get(handle)?.file, offset, whence)?)
    }

    pub(super) fn copy(
        &self,
        mut from: (u64, i64),
        mut to: (u64, i64),
        length: usize,
    ) -> io::Result<usize> {
        let (source, target) = (self.handles.get(from.0)?, self.handles.get(to.0)?);
        let copied = copy_file_range(
            &source.file,
            Some(&mut from.1),
            unchecked(&target)?,
            Some(&mut to.1),
            length,
        )?;
        self.note_own_change(target.node, &target.file)?;
        Ok(copied)
    }

    /// What a redacted name reads as.
    pub(super) fn stub(&self, path: &HostPath, kind: Kind) -> Vec<u8> {
        let file = match kind {
            Kind::Symlink => self.resolve(path).map(|found| (found.path, found.stat)),
            _ => self
                .host
                .locate(path)
                .ok()
                .map(|found| (path.clone(), found.stat)),
        };
        let Some((file, stat)) = file.filter(|(_, stat)| stat.is_file()) else {
            return redact::opaque(BARE_STUB);
        };
        let permit = self.gate.inspect(&file, Kind::File);
        match permit.and_then(|permit| self.host.content(&permit, redact::MAX_INPUT)) {
            Ok(content) => {
                let is_set = |name: &str| self.variables.contains(name);
                redact::stub(path.file_name().unwrap_or_default(), &content, &is_set)
            }
            Err(_) => redact::opaque(stat.st_size as u64),
        }
    }
}

/// The file, unless its content may change only by writes that are checked.
fn unchecked(handle: &Handle) -> io::Result<&std::fs::File> {
    handle
        .checked_for
        .is_none()
        .then_some(&handle.file)
        .ok_or(Errno::EOPNOTSUPP.into())
}
