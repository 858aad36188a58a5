//! Making and removing names.

use std::ffi::OsStr;
use std::io;

use aixgate_ledger::Op;
use nix::errno::Errno;

use super::View;
use super::attributes::harmless;
use super::checked::{Content, revision};
use super::host::{Located, New};
use super::lookup::Entry;
use super::nodes::Id;
use super::open::SMALL;
use super::stat::{Stat, kind_of};
use super::volumes::Lifetime;
use crate::gate::{Caller, Patience, Request, Revision};

impl View {
    pub(super) fn make(
        &self,
        by: &Caller,
        (folder, name): (Id, &OsStr),
        new: New,
    ) -> io::Result<Entry> {
        let (format, detail, new) = match new {
            New::Folder { mode } => (
                libc::S_IFDIR,
                "mkdir",
                New::Folder {
                    mode: harmless(mode, true),
                },
            ),
            New::Symlink { .. } => (libc::S_IFLNK, "symlink", new),
            New::Special { mode } => match mode & libc::S_IFMT {
                libc::S_IFCHR | libc::S_IFBLK => return Err(Errno::EPERM.into()),
                format => (
                    format,
                    "mknod",
                    New::Special {
                        mode: format | harmless(mode, false),
                    },
                ),
            },
        };
        let _paths = self.paths.read();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        let ours = self.callers.is_keeper(by);
        let mut permit = None;
        if !ours {
            let request = Request::new(by, Op::Write, &child.path, kind_of(format));
            let request = request.detail(detail).existed(false);
            let revision = match new {
                New::Symlink { text } => Revision::Whole {
                    old: None,
                    new: Some(text.as_os_str().as_encoded_bytes()),
                },
                _ => Revision::Unknown,
            };
            let permit = permit.insert(self.gate.write_revising(request, revision)?);
            self.as_own(&[(folder, name)], || self.host.make(permit, new))?;
        }
        let made = self.host.locate(&child.path)?;
        let stat = made.stat;
        if stat.format() != format || self.is_hidden(&child.path, stat.kind()) {
            return Err(Errno::EEXIST.into());
        }
        if let Some(permit) = permit.filter(|_| is_recorded(format)) {
            self.record_creation(by, &permit, &made);
        }
        if format == libc::S_IFSOCK && !ours {
            self.own_sockets.lock().insert(stat.identity());
        }
        let entry = self.adopt(&child, stat)?;
        if !ours {
            // A new folder has nothing to read ahead.
            self.nodes.lock().mark_listed(entry.id);
        }
        Ok(entry)
    }

    /// May give the removed file, which is freed when that is dropped. No caller need wait for it.
    pub(super) fn remove(
        &self,
        by: &Caller,
        (folder, name): (Id, &OsStr),
        is_folder: bool,
    ) -> io::Result<Option<Located>> {
        if self.callers.is_keeper(by) {
            return self.staged_removal().map(|()| None);
        }
        let _paths = self.paths.read();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        self.ensure_movable(&child.path)?;
        let removed = self.host.locate(&child.path)?;
        let stat = removed.stat;
        let old = self.content_if_checked(&child.path, stat.kind());
        let detail = if is_folder { "rmdir" } else { "" };
        let request = Request::new(by, Op::Unlink, &child.path, stat.kind()).detail(detail);
        let request = request.patience(Patience::WaitsToUse);
        let permit = self
            .gate
            .write_revising(request, revision(&old, Some(&Content::NONE)))?;
        self.end_edits_at((folder, name));
        self.as_own(&[(folder, name)], || self.host.remove(&permit, is_folder))?;
        self.nodes.lock().detach(folder, name);
        if is_recorded(stat.format()) {
            self.record_removal(by, &permit, &removed);
        }
        if stat.format() == libc::S_IFSOCK {
            self.own_sockets.lock().remove(&stat.identity());
        }
        // A network volume keeps a name for a file that is open, and a large one's room may be needed.
        let can_linger = parent.lifetime == Lifetime::Long && stat.st_size <= SMALL;
        Ok(can_linger.then_some(removed))
    }

    /// `/tmp` is no mount point inside, but must stay put like one.
    pub(super) fn ensure_movable(&self, path: &std::path::Path) -> io::Result<()> {
        if self.scratch.starts_with(path) {
            Err(Errno::EBUSY.into())
        } else {
            Ok(())
        }
    }
}

/// Whether the coming and going of such a file is a change. For the others the event says it all.
fn is_recorded(format: u32) -> bool {
    matches!(format, libc::S_IFREG | libc::S_IFLNK)
}
