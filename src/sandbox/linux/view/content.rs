//! Reading and writing through handles.

use std::io;

use nix::sys::stat::FileStat;
use nix::unistd::{Whence, lseek};

use super::View;
use super::handles::Handle;

impl View {
    pub(super) fn read(&self, handle: u64, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        self.handles.get(handle)?.open.read(offset, size)
    }

    /// With no offset, it goes at the end as the host has it, which the kernel may not know yet.
    pub(super) fn write(&self, handle: u64, offset: Option<u64>, data: &[u8]) -> io::Result<usize> {
        let handle = self.handles.get(handle)?;
        let path = || self.nodes.lock().host_path(handle.node);
        self.written(&handle, self.files.write(&handle.open, offset, data, path)?)
    }

    pub(super) fn allocate(
        &self,
        handle: u64,
        mode: i32,
        offset: i64,
        length: i64,
    ) -> io::Result<()> {
        let handle = self.handles.get(handle)?;
        self.written(
            &handle,
            self.files.allocate(&handle.open, mode, (offset, length))?,
        )
    }

    pub(super) fn copy(
        &self,
        from: (u64, i64),
        to: (u64, i64),
        length: usize,
    ) -> io::Result<usize> {
        let (source, target) = (self.handles.get(from.0)?, self.handles.get(to.0)?);
        let copied = (self.files).copy((&source.open, from.1), (&target.open, to.1), length)?;
        self.written(&target, copied)
    }

    pub(super) fn sync(&self, handle: u64, data_only: bool) -> io::Result<()> {
        let handle = self.handles.get(handle)?;
        match data_only {
            true => handle.open.file()?.sync_data(),
            false => handle.open.file()?.sync_all(),
        }
    }

    /// Finds data or a hole. Nothing else uses the descriptor's own position.
    pub(super) fn seek(&self, handle: u64, offset: i64, whence: Whence) -> io::Result<i64> {
        Ok(lseek(
            &*self.handles.get(handle)?.open.file()?,
            offset,
            whence,
        )?)
    }

    fn written<T>(&self, handle: &Handle, (outcome, stat): (T, FileStat)) -> io::Result<T> {
        self.note_own_change(handle.node, &stat).map(|()| outcome)
    }
}
