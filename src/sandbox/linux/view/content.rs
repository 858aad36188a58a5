//! The bytes of open files, and of stubs.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, copy_file_range, fallocate};
use nix::sys::stat::{FileStat, fstat};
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
        match offset {
            _ if handle.checked => {
                // Exclusive, or two writes that each pass could add up to something that would not.
                let _paths = self.paths.write();
                self.overwrite(&handle, |_| self.write_checked(&handle, offset, data))
            }
            Some(offset) => self.overwrite(&handle, |file| file.write_at(data, offset)),
            None => return self.append(&handle, data),
        }
        .map(|(written, _)| written)
    }

    fn append(&self, handle: &Handle, data: &[u8]) -> io::Result<usize> {
        let _editing = self.editing(handle);
        let before = fstat(&handle.file)?;
        let written = sys::append(&handle.file, data)?;
        let after = self.note_own_change(handle.node, &handle.file)?;
        self.digests.extend(&before, &data[..written], &after);
        Ok(written)
    }

    /// Any other change of content through a handle. Gives the state that it left the file in too.
    pub(super) fn overwrite<T>(
        &self,
        handle: &Handle,
        change: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<(T, FileStat)> {
        let _editing = self.editing(handle);
        let outcome = change(&handle.file);
        self.digests.forget(handle.identity);
        Ok((outcome?, self.note_own_change(handle.node, &handle.file)?))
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
        let mode = FallocateFlags::from_bits_retain(mode);
        let allocate = |file: &File| Ok(fallocate(file, mode, offset, length)?);
        self.overwrite(unchecked(&handle)?, allocate).map(drop)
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
        let (from, to) = (Some(&mut from.1), Some(&mut to.1));
        let copy = |file: &File| Ok(copy_file_range(&source.file, from, file, to, length)?);
        Ok(self.overwrite(unchecked(&target)?, copy)?.0)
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

/// The handle, unless its content may change only by writes that are checked.
fn unchecked(handle: &Handle) -> io::Result<&Handle> {
    (!handle.checked)
        .then_some(handle)
        .ok_or(Errno::EOPNOTSUPP.into())
}
