//! The bytes of open files.
//!
//! Each change gives the state that it left the file in, by which a backend knows its own changes.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, copy_file_range, fallocate};
use nix::sys::stat::{FileStat, fstat};

use super::open::Backing;
use super::{Files, OpenFile, sys};
use crate::gate::HostPath;

impl OpenFile {
    /// Fewer than `size` bytes come only at the end of the file.
    pub fn read(&self, offset: u64, size: usize) -> io::Result<Vec<u8>> {
        let (file, mut data, mut filled) = (self.file()?, vec![0; size], 0);
        while filled < size
            && let count @ 1.. = file.read_at(&mut data[filled..], offset + filled as u64)?
        {
            filled += count;
        }
        data.truncate(filled);
        Ok(data)
    }

    /// Itself, unless its content may change only by writes that are checked.
    fn unchecked(&self) -> io::Result<&Self> {
        (!self.checked)
            .then_some(self)
            .ok_or(Errno::EOPNOTSUPP.into())
    }
}

impl Files {
    /// With no offset, the data goes at the end of the file. `path` gives where the file is now, and
    /// is called only for a checked file, with the paths locked.
    pub fn write(
        &self,
        open: &OpenFile,
        offset: Option<u64>,
        data: &[u8],
        path: impl FnOnce() -> io::Result<HostPath>,
    ) -> io::Result<(usize, FileStat)> {
        match (offset, &open.backing) {
            (_, backing) if open.checked => {
                // Exclusive, or two writes that each pass could add up to something that would not.
                let _paths = self.change_paths();
                let place = (&path()?, matches!(backing, Backing::Private(..)));
                self.change_content(open, |file| {
                    self.write_checked(&open.opener, place, file, (offset, data))
                })
            }
            (Some(offset), _) => self.change_content(open, |file| file.write_at(data, offset)),
            (None, Backing::Host(writer)) => self.journal.append(writer, data),
            (None, _) => self.change_content(open, |file| Ok(sys::append(file, data)?)),
        }
    }

    pub fn allocate(
        &self,
        open: &OpenFile,
        mode: i32,
        (offset, length): (i64, i64),
    ) -> io::Result<((), FileStat)> {
        let mode = FallocateFlags::from_bits_retain(mode);
        self.change_content(open.unchecked()?, |file| {
            Ok(fallocate(file, mode, offset, length)?)
        })
    }

    pub fn copy(
        &self,
        (source, mut from): (&OpenFile, i64),
        (target, mut to): (&OpenFile, i64),
        length: usize,
    ) -> io::Result<(usize, FileStat)> {
        let (source, from, to) = (source.file()?, Some(&mut from), Some(&mut to));
        self.change_content(target.unchecked()?, |file| {
            Ok(copy_file_range(&*source, from, file, to, length)?)
        })
    }

    pub(super) fn change_content<T>(
        &self,
        open: &OpenFile,
        change: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<(T, FileStat)> {
        match &open.backing {
            Backing::Host(writer) => self.journal.overwrite(writer, change),
            Backing::Private(file, _) => {
                let file = file.get()?;
                Ok((change(&file)?, fstat(&*file)?))
            }
            Backing::ReadOnly(_) => Err(Errno::EBADF.into()),
        }
    }
}
