//! Moving names.

use std::io;
use std::os::unix::ffi::OsStrExt;

use aixgate_ledger::ChangeKind;
use nix::errno::Errno;
use nix::fcntl::{RenameFlags, renameat2};
use nix::unistd::{UnlinkatFlags, unlinkat};

use super::keep::UnderWay;
use super::put::Draft;
use super::state::{State, describe};
use super::{Journal, Version};
use crate::files::layout::draft_name;
use crate::files::{Located, Stat};
use crate::gate::{Caller, Writable};
use crate::kept::Age;

impl Journal {
    /// `moved` and `replaced` are what the two paths name.
    pub(in crate::files) fn rename(
        &self,
        by: &Caller,
        (from, to): (&Writable, &Writable),
        (moved, replaced): (&Located, Option<&Located>),
        flags: RenameFlags,
    ) -> io::Result<()> {
        let ((old_folder, old), (new_folder, new)) = (self.split(from)?, self.split(to)?);
        let (old_path, new_path) = (&**from.path(), &**to.path());
        self.between_edits(&Vec::from_iter([moved].into_iter().chain(replaced)), || {
            let is_exchange = flags.contains(RenameFlags::RENAME_EXCHANGE);
            let replaces = replaced.is_some() && !is_exchange;
            let state = self.keep_moved(by, moved, (from.path(), to.path()), replaces)?;
            let other = replaced.map(|it| match is_exchange {
                true => self.keep_moved(by, it, (to.path(), from.path()), false),
                false => self.keep(by, &it.fd, new_path, Age::Old),
            });
            let other = other.transpose()?;
            let _under_way =
                self.intend_rename(by, (from, to), (&state, other.as_ref()), is_exchange);
            let _order = self.order.write();
            renameat2(old_folder, old, new_folder, new, flags)?;
            if moved.stat.is_dir() || replaced.is_some_and(|it| it.stat.is_dir()) {
                self.host.deep_folders.forget();
            }
            match &other {
                // Between two links to one file, a rename does nothing.
                Some(other) if other.stat.identity() == state.stat.identity() => {}
                Some(other) if is_exchange => {
                    (self.names.lock()).follow(&[(old_path, new_path), (new_path, old_path)]);
                    let paths = (old_path, new_path.as_os_str().as_bytes());
                    self.record_as(by, ChangeKind::Exchanged, paths, Some(&state), Some(other));
                }
                _ => self.record_rename(by, (from, to), &state, other.as_ref()),
            }
            Ok(())
        })
    }

    /// Renames a file by putting `content` in the new place, as an inode that nothing has open, so
    /// that what was checked is what stays there. Gives that new file.
    pub(in crate::files) fn rename_as_copy(
        &self,
        by: &Caller,
        (from, to): (&Writable, &Writable),
        (moved, replaced): (&Located, Option<&Located>),
        mut content: &[u8],
    ) -> io::Result<Located> {
        let ((old_folder, old), (new_folder, new)) = (self.split(from)?, self.split(to)?);
        if replaced.is_some_and(|it| it.stat.is_dir()) {
            return Err(Errno::EISDIR.into());
        }
        let version = Version::File {
            content: &mut content,
            mode: moved.stat.st_mode & 0o777,
        };
        let draft = Draft::new(&new_folder, version)?.synced()?;
        self.between_edits(&Vec::from_iter([moved].into_iter().chain(replaced)), || {
            let before = self.keep(by, &moved.fd, from.path(), Age::Old)?;
            let after = self.keep(by, &draft.file.fd, to.path(), Age::New)?;
            let other = replaced.map(|it| self.keep(by, &it.fd, to.path(), Age::Old));
            let other = other.transpose()?;
            let _under_way = (self.intend_swap(by, from.path(), Some(&before), None))
                .and(self.intend_swap(by, to.path(), other.as_ref(), Some(&after)));
            let _order = self.order.write();
            // Moving the old name aside can be taken back, and shows that it can be removed.
            let (aside, plain) = (draft_name(), RenameFlags::empty());
            renameat2(&old_folder, old, &old_folder, &*aside, plain)?;
            let arrived = draft
                .put_in_place(new, replaced.is_some())
                .inspect_err(|_| {
                    let _ = renameat2(&old_folder, &*aside, &old_folder, old, plain);
                })?;
            let _ = unlinkat(&old_folder, &*aside, UnlinkatFlags::NoRemoveDir);
            // These differ where a masked value was put back, or the file was written meanwhile.
            self.record(by, from.path(), Some(&before), Some(&after));
            self.names.lock().remove(from.path());
            self.record_rename(by, (from, to), &after, other.as_ref());
            Ok(arrived)
        })
    }

    fn intend_rename(
        &self,
        by: &Caller,
        (from, to): (&Writable, &Writable),
        (moved, other): (&State, Option<&State>),
        is_exchange: bool,
    ) -> UnderWay {
        let replacement = match other {
            Some(other) if other.stat.identity() == moved.stat.identity() => {
                return UnderWay::default();
            }
            Some(_) if !is_exchange => self.intend_swap(by, to.path(), other, Some(moved)),
            _ => UnderWay::default(),
        };
        let (kind, after) = match is_exchange {
            true => (ChangeKind::Exchanged, other),
            false => (ChangeKind::Renamed, Some(moved)),
        };
        let paths = (&**from.path(), to.path().as_os_str().as_bytes());
        let change = describe(by, kind, paths, Some(moved), after);
        replacement.and(self.intend(&change, moved.stat.st_ino))
    }

    fn record_rename(
        &self,
        by: &Caller,
        (from, to): (&Writable, &Writable),
        moved: &State,
        replaced: Option<&State>,
    ) {
        let (from, to) = (&**from.path(), &**to.path());
        let mut names = self.names.lock();
        names.remove(to);
        names.follow(&[(from, to)]);
        drop(names);
        if let Some(replaced) = replaced {
            self.record_replacement(by, to, replaced, moved);
        }
        let paths = (from, to.as_os_str().as_bytes());
        self.record_as(by, ChangeKind::Renamed, paths, Some(moved), Some(moved));
    }
}
