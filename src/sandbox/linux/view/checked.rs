//! Files that may change only in ways that the policy accepts, such as `.git/config`.
//!
//! The gate is shown the content before and after. These gather it, and see that what was shown is
//! what gets written.

use std::io;
use std::os::unix::fs::FileExt;

use aixgate_ledger::Op;
use nix::errno::Errno;

use super::View;
use super::host::if_present;
use super::open::Handle;
use crate::gate::{HostPath, Request, Revision, Writable};
use crate::guard::is_git_config;
use crate::policy::{Access, Kind};

/// Far above any real configuration file.
const LARGEST_CHECKED: u64 = 64 << 20;
/// A file that is checked at each write holds one path, or a new repository's settings.
const LARGEST_IN_PLACE: usize = 64 << 10;

/// The content of a checked file, or of what is to replace one.
pub struct Content(Option<Vec<u8>>);

impl Content {
    pub const NONE: Self = Self(None);

    pub fn bytes(&self) -> Option<&[u8]> {
        self.0.as_deref()
    }
}

/// Where either side could not be read, the gate is not told what would change, and so refuses.
pub fn revision<'a>(old: &'a Option<Content>, new: Option<&'a Content>) -> Revision<'a> {
    match (old, new) {
        (Some(old), Some(new)) => Revision::Whole {
            old: old.bytes(),
            new: new.bytes(),
        },
        _ => Revision::Unknown,
    }
}

impl View {
    pub(super) fn content_of(&self, path: &HostPath) -> Option<Content> {
        let permit = self
            .gate
            .inspect(path, Kind::File)
            .ok()
            .filter(|it| !it.redacted())?;
        if_present(self.host.content(&permit, LARGEST_CHECKED))
            .ok()
            .map(Content)
    }

    /// `None` too for a file that is not checked.
    pub(super) fn content_if_checked(&self, path: &HostPath, kind: Kind) -> Option<Content> {
        match (self.gate.access(path, kind), kind) {
            (Access::Checked, Kind::Symlink) => {
                let text = self.host.locate(path).ok()?.link_text().ok()?;
                Some(Content(Some(text.into_encoded_bytes())))
            }
            (Access::Checked, _) => self.content_of(path),
            _ => None,
        }
    }

    /// Asks to open a file for writing, and says whether each write will have to be checked.
    pub(super) fn permit_writing<'a>(
        &self,
        request: Request<'a>,
        empties: bool,
    ) -> io::Result<(Writable<'a>, bool)> {
        let path = request.path;
        // libgit2, `cp` and `tar` make a repository's settings under their final name.
        let starts_settings = || !request.existed && path.file_name().is_some_and(is_git_config);
        if self.gate.access(path, request.kind) != Access::Checked
            || !(starts_settings() || self.gate.checked_in_place(path))
        {
            return Ok((self.gate.write(request)?, false));
        }
        let (old, empty) = (self.content_of(path), Content(Some(Vec::new())));
        let revision = if empties {
            revision(&old, Some(&empty))
        } else {
            Revision::Unchanged
        };
        Ok((self.gate.write_revising(request, revision)?, true))
    }

    pub(super) fn write_checked(
        &self,
        handle: &Handle,
        offset: Option<u64>,
        data: &[u8],
    ) -> io::Result<usize> {
        let path = self.nodes.lock().host_path(handle.node)?;
        let old = std::fs::read(crate::sandbox::linux::process::by_descriptor(&handle.file))?;
        let start = offset.map_or(old.len(), |offset| offset as usize);
        let end = start
            .checked_add(data.len())
            .filter(|end| *end <= LARGEST_IN_PLACE)
            .ok_or(Errno::EFBIG)?;
        let mut new = old.clone();
        new.resize(end.max(old.len()), 0);
        new[start..end].copy_from_slice(data);
        let revision = Revision::Whole {
            old: Some(&old),
            new: Some(&new),
        };
        self.gate.write_revising(
            Request::new(&handle.opener, Op::Write, &path, Kind::File),
            revision,
        )?;
        handle
            .file
            .write_all_at(data, start as u64)
            .map(|()| data.len())
    }
}
