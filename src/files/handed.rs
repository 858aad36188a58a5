//! Open files whose descriptors go to the command, which then reads and writes past this layer.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::fs::FileExt;
use std::sync::atomic::Ordering;

use nix::errno::Errno;
use nix::fcntl::OFlag;

use super::open::Backing;
use super::{Files, OpenFile, Stat, by_descriptor, open_again};
use crate::gate::HostPath;

impl Files {
    /// Says that the backend calls [`Files::hand_over`].
    pub fn hand_over_descriptors(&self) {
        self.hands_over.store(true, Ordering::Relaxed);
    }

    /// Whoever makes a file may read it, which saves opening it again for its hash. But a descriptor
    /// that is handed over must be just what was asked for.
    pub(super) fn access_for_creating(&self, asked: OFlag) -> OFlag {
        match self.hands_over.load(Ordering::Relaxed) {
            true => asked,
            false => asked & !OFlag::O_ACCMODE | OFlag::O_RDWR,
        }
    }

    /// Gives the only descriptor through which an unchecked file can be written. Its old content is
    /// kept now, and [`Files::close`] records what became of it.
    pub fn hand_over(&self, open: &mut OpenFile, access: OFlag) -> io::Result<OwnedFd> {
        let locator = open_again(&*open.file()?, OFlag::O_PATH)?;
        let (locator, file) = (self.descriptors.keep(locator)?, open.file()?.try_clone()?);
        match &mut open.backing {
            Backing::Host(writer) if !open.checked => {
                self.journal.hand_over(writer, locator)?;
                Ok(file.into())
            }
            Backing::Private(own, _) if !open.checked => {
                // A new copy is open for reading too, and its mode may not let it be opened again.
                let handed = open_again(&file, access).unwrap_or(file);
                *own = locator;
                Ok(handed.into())
            }
            _ => Err(Errno::EBADF.into()),
        }
    }

    /// Gives a checked file this content, if the policy accepts the change. Call it with the paths unlocked.
    pub fn write_whole(&self, open: &OpenFile, new: &[u8]) -> io::Result<()> {
        let _paths = self.change_paths();
        let path = self.present_path(open)?;
        let place = (&path, matches!(open.backing, Backing::Private(..)));
        let old = std::fs::read(by_descriptor(&*open.file()?))?;
        if old != new {
            self.permit_revision(&open.opener, place, &old, new)?;
            self.change_content(open, |file| {
                file.write_all_at(new, 0)?;
                file.set_len(new.len() as u64)
            })?;
        }
        Ok(())
    }

    /// An open file can have been moved.
    fn present_path(&self, open: &OpenFile) -> io::Result<HostPath> {
        let place = std::fs::read_link(by_descriptor(&*open.file()?))?;
        let path = self.path_of_copy(&place).unwrap_or(place);
        let path = HostPath::root().descendant(path.iter().skip(1));
        if self.locate(&path)?.stat.identity() != open.stat.identity() {
            return Err(Errno::ESTALE.into());
        }
        Ok(path)
    }
}
