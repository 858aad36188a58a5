//! Making and removing names.

use std::io;
use std::os::unix::ffi::OsStrExt;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::sys::stat::FileStat;

use super::checked::revision;
use super::{Files, Located, New, OwnChanges, Stat, announced, kind_of};
use crate::gate::{Caller, HostPath, Permit, Request, Revision, Waiting};

impl Files {
    pub fn make(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        path: &HostPath,
        new: New,
    ) -> io::Result<FileStat> {
        let (detail, revision) = match new {
            New::Folder(_) => ("mkdir", Revision::Unknown),
            New::Symlink(text) => {
                let new = Some(text.as_os_str().as_bytes());
                ("symlink", Revision::Whole { old: None, new })
            }
            New::Node(_) if matches!(new.format(), libc::S_IFCHR | libc::S_IFBLK) => {
                return Err(Errno::EPERM.into());
            }
            New::Node(_) => ("mknod", Revision::Unknown),
        };
        let request = Request::new(by, Op::Write, path, kind_of(new.format())).detail(detail);
        let request = self.routed(request.existed(false)).revising(revision);
        let made = match self.gate.write(request)? {
            Permit::Host(permit) => announced(own, &[path], || self.journal.make(by, &permit, new)),
            Permit::Private(permit) => self.make_private(by, &permit, new),
        }?;
        self.surveys.note_arrival(path);
        if new.format() == libc::S_IFSOCK {
            self.own_sockets.lock().insert(made.stat.identity());
        }
        Ok(made.stat)
    }

    /// Gives the removed file, which is freed when that is dropped.
    pub fn remove(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        path: &HostPath,
        is_folder: bool,
    ) -> io::Result<Located> {
        self.ensure_movable(path)?;
        let removed = self.locate(path)?;
        let kind = removed.stat.kind();
        let request = Request::new(by, Op::Unlink, path, kind)
            .detail(if is_folder { "rmdir" } else { "" })
            .waiting(Waiting::ToUse);
        let request = self.routed_keeping_masks(request);
        // The host's folder may look empty only because its files were removed in private.
        let has_private_entries = is_folder && self.copies.any_below(path);
        let old = self.content_if_checked(path, kind);
        let request = request.private(request.private || has_private_entries);
        let permit = self.gate.write_revising(request, revision(&old, None))?;
        match (is_folder, removed.stat.is_dir(), permit) {
            (true, false, _) => return Err(Errno::ENOTDIR.into()),
            (false, true, _) => return Err(Errno::EISDIR.into()),
            (.., Permit::Host(permit)) => {
                announced(own, &[path], || self.journal.remove(by, &permit, &removed))?;
            }
            (.., Permit::Private(permit)) => self.remove_private(by, &permit, kind)?,
        }
        self.copies.note_removal(path);
        if removed.stat.format() == libc::S_IFSOCK {
            self.own_sockets.lock().remove(&removed.stat.identity());
        }
        Ok(removed)
    }
}
