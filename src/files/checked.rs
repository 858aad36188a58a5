//! Files that may change only in ways that the policy accepts, such as `.git/config`.
//!
//! The gate is shown the content before and after. These gather it, and see that what was shown is
//! what gets written.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use aixgate_ledger::Op;
use nix::errno::Errno;

use super::private::LARGEST_WHOLE;
use super::{Files, by_descriptor, if_present};
use crate::gate::{Caller, HostPath, Permit, Request, Revision};
use crate::guard::is_git_config;
use crate::policy::{Access, Kind};

/// A file that is checked at each write holds one path, or a new repository's settings.
pub const LARGEST_IN_PLACE: usize = 64 << 10;

/// The real content of a checked file, or `None` if there is no file.
pub type Content = Option<Vec<u8>>;

/// Where the old content could not be read, the gate is not told what would change, and so refuses.
pub fn revision<'a>(old: &'a Option<Content>, new: Option<&'a [u8]>) -> Revision<'a> {
    match old {
        Some(old) => Revision::Whole {
            old: old.as_deref(),
            new,
        },
        None => Revision::Unknown,
    }
}

impl Files {
    /// `None` if it cannot be read. It is for the gate to judge, and not for showing.
    pub(super) fn real_content(&self, path: &HostPath) -> Option<Content> {
        if_present(self.locate(path).and_then(|it| it.content(LARGEST_WHOLE))).ok()
    }

    /// `None` too for a file that is not checked.
    pub(super) fn content_if_checked(&self, path: &HostPath, kind: Kind) -> Option<Content> {
        (self.gate.access(path, kind) == Access::Checked).then(|| self.real_content(path))?
    }

    /// Asks to open a file for writing, and says whether each write will have to be checked.
    pub(super) fn permit_writing<'a>(
        &self,
        request: Request<'a>,
        empties: bool,
    ) -> io::Result<(Permit<'a>, bool)> {
        let path = request.path;
        // libgit2, `cp` and `tar` make a repository's settings under their final name.
        let starts_settings =
            || !request.existed && !request.private && path.file_name().is_some_and(is_git_config);
        if self.gate.access(path, request.kind) != Access::Checked
            || !(starts_settings() || self.gate.checked_in_place(path))
        {
            return Ok((self.gate.write(request)?, false));
        }
        let old = self.real_content(path);
        let revision = match empties {
            true => revision(&old, Some(b"")),
            false => Revision::Unchanged,
        };
        Ok((self.gate.write_revising(request, revision)?, true))
    }

    /// `path` is where the file is now, and `is_private` whether it is a private copy.
    pub(super) fn write_checked(
        &self,
        by: &Caller,
        (path, is_private): (&HostPath, bool),
        file: &File,
        (offset, data): (Option<u64>, &[u8]),
    ) -> io::Result<usize> {
        let old = std::fs::read(by_descriptor(file))?;
        let start = offset.map_or(old.len(), |offset| offset as usize);
        let end = start.checked_add(data.len());
        let end = end
            .filter(|end| *end <= LARGEST_IN_PLACE)
            .ok_or(Errno::EFBIG)?;
        let mut new = old.clone();
        new.resize(end.max(old.len()), 0);
        new[start..end].copy_from_slice(data);
        self.permit_revision(by, (path, is_private), &old, &new)?;
        file.write_all_at(data, start as u64).map(|()| data.len())
    }

    /// Asks whether a checked file that is open may go from one content to another.
    pub(super) fn permit_revision(
        &self,
        by: &Caller,
        (path, is_private): (&HostPath, bool),
        old: &[u8],
        new: &[u8],
    ) -> io::Result<()> {
        let revision = Revision::Whole {
            old: Some(old),
            new: Some(new),
        };
        let request = Request::new(by, Op::Write, path, Kind::File).revising(revision);
        match is_private {
            true => self.gate.write(request.private(true)).map(drop),
            // The open file is the host's, and cannot become a private copy any more.
            false => self.gate.write_on_host(request).map(drop),
        }
    }
}
