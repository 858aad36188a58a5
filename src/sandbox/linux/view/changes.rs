//! What becomes of files' content, for the `changes` table.
//!
//! An edit lasts from the first write through a handle until the handle is closed, or until
//! something else is about to happen to the file. Only what the gate let be changed is ever hashed.

use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::{Change, ChangeKind, Content};
use parking_lot::MutexGuard;

use super::View;
use super::host::Located;
use super::nodes::Id;
use super::open::Handle;
use crate::gate::{Caller, Writable};

/// Writes that are not yet recorded.
pub struct Edit {
    /// `None` for a file that the handle made.
    before: Option<Content>,
}

impl Edit {
    pub const OF_NEW_FILE: Self = Self { before: None };
}

impl View {
    /// Hold this while writing through the handle.
    pub(super) fn editing<'a>(&self, handle: &'a Handle) -> MutexGuard<'a, Option<Edit>> {
        let mut edit = handle.edit.lock();
        edit.get_or_insert_with(|| Edit {
            before: self.digests.of(&handle.file),
        });
        edit
    }

    pub(super) fn end_edit(&self, handle: &Handle) {
        // Held until the change is recorded, which the end of the session waits for.
        let mut edit = handle.edit.lock();
        let Some(Edit { before }) = edit.take() else {
            return;
        };
        let Some(path) = self.nodes.lock().path_if_linked(handle.node) else {
            return;
        };
        self.record_edit(&handle.opener, &path, before, self.digests.of(&handle.file));
    }

    /// Call this before a node's file is moved, removed or opened for another edit.
    pub(super) fn end_edits(&self, id: Id) {
        let handles = self.nodes.lock().get(id).map(|node| node.handles.clone());
        for handle in handles.iter().flatten() {
            self.end_edit(handle);
        }
    }

    pub(super) fn end_edits_at(&self, (folder, name): (Id, &std::ffi::OsStr)) {
        let id = self.nodes.lock().child(folder, name);
        id.into_iter().for_each(|id| self.end_edits(id));
    }

    /// For the end of the session, when the kernel no longer reports closes.
    pub(super) fn end_all_edits(&self) {
        for handle in self.handles.all() {
            self.end_edit(&handle);
        }
    }

    /// An edit that is made by name, with no handle.
    pub(super) fn edit_at_once(
        &self,
        by: &Caller,
        permit: &Writable,
        file: &Located,
        edit: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        let before = self.digests.of(&file.fd);
        edit()?;
        self.record_edit(by, permit.path(), before, self.digests.of(&file.fd));
        Ok(())
    }

    pub(super) fn record_creation(&self, by: &Caller, permit: &Writable, file: &Located) {
        self.record_edit(by, permit.path(), None, self.digests.of(&file.fd));
    }

    /// `file` keeps the content that has lost its name.
    pub(super) fn record_removal(&self, by: &Caller, permit: &Writable, file: &Located) {
        self.gate.changed(&Change {
            before: self.digests.of(&file.fd),
            ..change(by, ChangeKind::Deleted, permit.path())
        });
    }

    /// A file that is renamed over another is how editors save, so that one counts as modified.
    pub(super) fn record_move(
        &self,
        by: &Caller,
        (from, to): (&Writable, &Writable),
        moved: &Located,
        replaced: Option<&Located>,
    ) {
        let content = self.digests.of(&moved.fd);
        if let Some(before @ Some(_)) = replaced.map(|file| self.digests.of(&file.fd)) {
            self.gate.changed(&Change {
                before,
                after: content,
                ..change(by, ChangeKind::Modified, to.path())
            });
        }
        self.gate.changed(&Change {
            target: to.path().as_os_str().as_bytes(),
            before: content,
            after: content,
            ..change(by, ChangeKind::Renamed, from.path())
        });
    }

    fn record_edit(
        &self,
        by: &Caller,
        path: &Path,
        before: Option<Content>,
        after: Option<Content>,
    ) {
        let kind = match before {
            None => ChangeKind::Created,
            Some(old) if old.blake3.is_some() && before == after => return,
            Some(_) => ChangeKind::Modified,
        };
        self.gate.changed(&Change {
            before,
            after,
            ..change(by, kind, path)
        });
    }
}

fn change<'a>(by: &Caller, kind: ChangeKind, path: &'a Path) -> Change<'a> {
    Change::new(by.pid, kind, path.as_os_str().as_bytes())
}
