//! Changes to a file's content and mode.
//!
//! Writes are gathered into edits, and each edit is one record. An edit lasts from the first write
//! until a writer closes the file, another writer starts, or something else happens to the file.
//! Where the command has the descriptor itself, no write is seen. An edit is then under way from
//! the open on, and whenever one ends the next begins, until the last writer is closed.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::fcntl::{AT_FDCWD, OFlag};
use nix::sys::stat::{self, FchmodatFlags, FileStat, fchmodat, fstat};
use nix::sys::time::TimeSpec;
use nix::unistd::truncate;
use parking_lot::Mutex;

use super::keep::UnderWay;
use super::state::State;
use super::{Journal, Mode};
use crate::files::descriptors::{Descriptor, Descriptors};
use crate::files::host::HARMLESS;
use crate::files::{Identity, Located, Stat, by_descriptor, sys};
use crate::gate::{Caller, Writable};
use crate::kept::Age;

/// A file that is open for writing.
#[derive(Default)]
pub struct Written {
    writers: usize,
    /// Locked during each write, and until the edit is recorded.
    edit: Arc<Mutex<Option<Edit>>>,
}

/// Writes that are not yet recorded.
struct Edit {
    by: Arc<Caller>,
    file: Arc<Descriptor>,
    /// `None` for a file that the writer made.
    before: Option<State>,
    under_way: UnderWay,
    /// The command has the descriptor.
    is_handed_over: bool,
}

/// One open of a host file for writing. Give it to [`Journal::close`] in the end.
pub struct Writer {
    pub file: Arc<Descriptor>,
    by: Arc<Caller>,
    identity: Identity,
    edit: Arc<Mutex<Option<Edit>>>,
    has_written: AtomicBool,
}

impl Writer {
    fn new_edit(&self, before: Option<State>, under_way: UnderWay) -> Edit {
        Edit {
            by: self.by.clone(),
            file: self.file.clone(),
            before,
            under_way,
            is_handed_over: false,
        }
    }
}

impl Journal {
    /// Makes a new regular file.
    pub(in crate::files) fn create(
        &self,
        by: &Arc<Caller>,
        permit: &Writable,
        (flags, mode): (OFlag, Mode),
        descriptors: &Descriptors,
    ) -> io::Result<(Writer, FileStat)> {
        let flags = flags | OFlag::O_CREAT | OFlag::O_EXCL;
        let open = |mode: stat::Mode| self.host.open(permit.path(), flags | HARMLESS, mode.bits());
        let under_way = self.intend_new(by, permit.path(), libc::S_IFREG, b"");
        let file = File::from(mode.apply(false, open)?);
        under_way.begun();
        let opened = || Ok::<_, io::Error>((fstat(&file)?, descriptors.keep(file)?));
        let (stat, file) = opened().inspect_err(|_| self.take_back(permit))?;
        let writer = self.start_writer(by, permit, file, stat.identity());
        writer.has_written.store(true, Ordering::Relaxed);
        *writer.edit.lock() = Some(writer.new_edit(None, under_way));
        Ok((writer, stat))
    }

    /// Takes charge of a file that was opened for writing, and is as yet unchanged.
    pub(in crate::files) fn start_writer(
        &self,
        by: &Arc<Caller>,
        permit: &Writable,
        file: Descriptor,
        identity: Identity,
    ) -> Writer {
        let mut written = self.written.lock();
        let written = written.entry(identity).or_default();
        written.writers += 1;
        self.names.lock().add(permit.path(), identity);
        Writer {
            file: Arc::new(file),
            by: by.clone(),
            identity,
            edit: written.edit.clone(),
            has_written: AtomicBool::new(false),
        }
    }

    /// Starts the edit of a writer whose descriptor goes to the command. The journal goes on with
    /// `locator`, since the file does not count as closed while any writable descriptor is left.
    pub(in crate::files) fn hand_over(
        &self,
        writer: &mut Writer,
        locator: Descriptor,
    ) -> io::Result<()> {
        writer.file = Arc::new(locator);
        loop {
            self.edit(writer, |_| Ok(()))?;
            // Another thread can have ended the edit in between.
            if let Some(edit) = &mut *writer.edit.lock() {
                (edit.file, edit.is_handed_over) = (writer.file.clone(), true);
                return Ok(());
            }
        }
    }

    /// Changes a file's content in any way. Gives the state that it left the file in too.
    pub(in crate::files) fn overwrite<T>(
        &self,
        writer: &Writer,
        change: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<(T, FileStat)> {
        self.edit(writer, |file| {
            let outcome = change(file);
            self.digests.forget(writer.identity);
            Ok((outcome?, fstat(file)?))
        })
    }

    pub(in crate::files) fn append(
        &self,
        writer: &Writer,
        data: &[u8],
    ) -> io::Result<(usize, FileStat)> {
        self.edit(writer, |file| {
            let before = fstat(file)?;
            let written = sys::append(file, data)?;
            let after = fstat(file)?;
            self.digests.extend(&before, &data[..written], &after);
            Ok((written, after))
        })
    }

    fn edit<T>(
        &self,
        writer: &Writer,
        write: impl FnOnce(&File) -> io::Result<T>,
    ) -> io::Result<T> {
        let (file, mut edit) = (writer.file.get()?, writer.edit.lock());
        self.gate.ensure_recording()?;
        // Each writer gets a record of its own, but writers that take turns do not get one a turn.
        if !writer.has_written.swap(true, Ordering::Relaxed) {
            let next = self.end_edit(&mut edit);
            *edit = next.map(|next| {
                self.resume(Edit {
                    by: writer.by.clone(),
                    ..next
                })
            });
        }
        let edit = match &mut *edit {
            Some(edit) => edit,
            None => {
                let (before, names) = self.keep_open(&writer.by, &file, Age::Old)?;
                let under_way = self.intend_edit(&writer.by, &names, &before, None);
                edit.insert(writer.new_edit(Some(before), under_way))
            }
        };
        edit.under_way.note_time();
        write(&file).inspect(|_| edit.under_way.note_time())
    }

    pub(in crate::files) fn close(&self, writer: &Writer) {
        if writer.has_written.load(Ordering::Relaxed) {
            let is_last =
                || (self.written.lock().get(&writer.identity)).is_none_or(|it| it.writers == 1);
            let mut edit = writer.edit.lock();
            let next = self.end_edit(&mut edit).filter(|_| !is_last());
            *edit = next.map(|next| self.resume(next));
        }
        let mut written = self.written.lock();
        if let Some(file) = written.get_mut(&writer.identity) {
            file.writers -= 1;
            if file.writers == 0 {
                written.remove(&writer.identity);
                self.names.lock().forget_if_single(writer.identity);
            }
        }
    }

    pub(in crate::files) fn truncate(
        &self,
        by: &Caller,
        permit: &Writable,
        file: &Located<impl AsFd>,
        size: u64,
    ) -> io::Result<()> {
        self.change_at_once(by, permit, (file, None), || {
            truncate(&by_descriptor(&file.fd), size as i64)?;
            self.digests.forget(file.stat.identity());
            Ok(())
        })
    }

    pub(in crate::files) fn set_mode(
        &self,
        by: &Caller,
        permit: &Writable,
        file: &Located<impl AsFd>,
        mode: u32,
    ) -> io::Result<()> {
        let (name, mode) = (
            by_descriptor(&file.fd),
            stat::Mode::from_bits_truncate(mode),
        );
        let change = || {
            Ok(fchmodat(
                AT_FDCWD,
                &name,
                mode,
                FchmodatFlags::FollowSymlink,
            )?)
        };
        if let Some(edit) = self.edit_of(file.stat.identity())
            && let Some(edit) = &*edit.lock()
            && edit.before.is_none()
            && edit.by.pid == by.pid
        {
            // The record of the file's creation is still to come, and will have the mode.
            return change();
        }
        self.change_at_once(by, permit, (file, Some(mode.bits())), change)
    }

    /// Times are no part of the record of changes. The event says that they were set.
    pub(in crate::files) fn set_times(
        &self,
        _: &Writable,
        file: &Located<impl AsFd>,
        times: [TimeSpec; 2],
    ) -> io::Result<()> {
        Ok(sys::set_times(&file.fd, times)?)
    }

    /// `change` sets `new_mode` or, if there is none, changes the content.
    fn change_at_once(
        &self,
        by: &Caller,
        permit: &Writable,
        (file, new_mode): (&Located<impl AsFd>, Option<u32>),
        change: impl FnOnce() -> io::Result<()>,
    ) -> io::Result<()> {
        self.between_edits(&[file], || {
            let state = |age, is_kept| match is_kept {
                true => self.keep(by, &file.fd, permit.path(), age),
                false => self.state_of(&file.fd),
            };
            // A file that its owner may not read could not be kept when it is removed.
            let before = state(
                Age::Old,
                new_mode.is_none_or(|mode| mode & libc::S_IRUSR == 0),
            )?;
            // A folder's new mode can put its own path, or the file's other names, out of reach.
            let names = self.names_of(&file.fd, &before.stat, Some(permit.path()));
            let _under_way = self.intend_edit(by, &names, &before, new_mode);
            change()?;
            let after = state(Age::New, new_mode.is_none())?.or_content_of(&before);
            for name in names {
                self.record(by, &name, Some(&before), Some(&after));
            }
            Ok(())
        })
    }

    /// Runs `change` with the edits of these files recorded, and with no write to them meanwhile.
    /// Only a rename passes two files, and renames come one at a time, so the locks cannot deadlock.
    pub(super) fn between_edits<T>(
        &self,
        files: &[&Located<impl AsFd>],
        change: impl FnOnce() -> T,
    ) -> T {
        let mut files: Vec<_> = files.iter().map(|file| file.stat.identity()).collect();
        files.dedup();
        let edits: Vec<_> = files.into_iter().flat_map(|it| self.edit_of(it)).collect();
        let mut locked: Vec<_> = edits.iter().map(|edit| edit.lock()).collect();
        let next: Vec<_> = locked.iter_mut().map(|edit| self.end_edit(edit)).collect();
        let outcome = change();
        for (edit, next) in locked.iter_mut().zip(next) {
            **edit = next.map(|next| self.resume(next));
        }
        outcome
    }

    /// For the end of the session, when the kernel no longer reports closes.
    pub fn end_all_edits(&self) {
        let edits: Vec<_> = (self.written.lock().values().map(|it| it.edit.clone())).collect();
        edits
            .iter()
            .for_each(|it| drop(self.end_edit(&mut it.lock())));
    }

    fn edit_of(&self, file: Identity) -> Option<Arc<Mutex<Option<Edit>>>> {
        Some(self.written.lock().get(&file)?.edit.clone())
    }

    /// Records an edit. If the command may still be writing, gives the edit that goes on from there.
    fn end_edit(&self, edit: &mut Option<Edit>) -> Option<Edit> {
        let edit = edit.take()?;
        let record = || -> io::Result<State> {
            let file = edit.file.get()?;
            if edit.is_handed_over {
                self.digests.forget(fstat(&*file)?.identity());
            }
            let (after, _) = self.keep_open(&edit.by, &file, Age::New)?;
            let _order = self.order.read();
            for name in self.names_of(&*file, &after.stat, None) {
                self.record(&edit.by, &name, edit.before.as_ref(), Some(&after));
            }
            Ok(after)
        };
        let after = record().inspect_err(|error| {
            tracing::warn!(%error, "an edit could not be looked at, and has only its event");
        });
        let before = Some(after.ok().filter(|_| edit.is_handed_over)?);
        let under_way = UnderWay::default();
        Some(Edit {
            before,
            under_way,
            ..edit
        })
    }

    /// Starts such an edit. The file may have got another mode or name since, but its content is
    /// taken as it was recorded, so that no write falls between two records.
    fn resume(&self, mut edit: Edit) -> Edit {
        if let (Ok(file), Some(before)) = (edit.file.get(), &mut edit.before)
            && let Ok(now) = fstat(&*file)
        {
            before.stat.st_mode = now.st_mode;
            let names = self.names.lock().of(now.identity());
            edit.under_way = self.intend_edit(&edit.by, &names, before, None);
        }
        edit
    }
}
