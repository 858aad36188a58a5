//! Changes that aixgate makes itself, by name, besides [`Journal::put`]. No symlink is followed.

use std::io;

use nix::errno::Errno;
use nix::fcntl::RenameFlags;

use super::{Journal, Mode, New};
use crate::files::{Stat, if_present};
use crate::gate::{Caller, Writable};

impl Journal {
    /// The new name must be free.
    pub fn put_elsewhere(&self, by: &Caller, (from, to): (&Writable, &Writable)) -> io::Result<()> {
        let moved = self.host.locate(from.path())?;
        let rename = |flags| self.rename(by, (from, to), (&moved, None), flags);
        match rename(RenameFlags::RENAME_NOREPLACE) {
            // Network volumes do not take the flag.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {
                match if_present(self.host.locate(to.path()))? {
                    Some(_) => Err(Errno::EEXIST.into()),
                    None => rename(RenameFlags::empty()),
                }
            }
            outcome => outcome,
        }
    }

    pub fn put_link(&self, by: &Caller, (from, to): (&Writable, &Writable)) -> io::Result<()> {
        self.link(by, (from, to), &self.host.locate(from.path())?)
    }

    /// Makes a FIFO or a socket with this whole mode.
    pub fn put_node(&self, by: &Caller, permit: &Writable, st_mode: u32) -> io::Result<()> {
        match st_mode & libc::S_IFMT {
            libc::S_IFIFO | libc::S_IFSOCK => self
                .make(by, permit, New::Node(Mode::exactly(st_mode)))
                .map(drop),
            _ => Err(Errno::EPERM.into()),
        }
    }

    pub fn put_mode(&self, by: &Caller, permit: &Writable, mode: u32) -> io::Result<()> {
        match self.host.locate(permit.path())? {
            link if link.stat.format() == libc::S_IFLNK => Err(Errno::ELOOP.into()),
            file => self.set_mode(
                by,
                permit,
                &file,
                super::without_set_id(mode, file.stat.is_dir()),
            ),
        }
    }
}
