//! Writes one session's files in the store, within the room that the session has.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant, SystemTime};

use aixgate_ledger::SessionId;
use tempfile::NamedTempFile;

use super::pack;
use super::store::{self, Room, Store};
use crate::config::KeptContents;

/// While there is no room, the store is looked at again no more often than this.
const RETRY: Duration = Duration::from_secs(1);
/// The pack's time of change is at most this far behind the session's last write to a file.
pub const TOUCH_INTERVAL: Duration = Duration::from_millis(5);
const MOST_BUFFERED: usize = 1 << 20;

/// Why content was not kept.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Gap {
    #[error("the store is full")]
    StoreFull,
    #[error("the disk is nearly full")]
    DiskFull,
    #[error("it could not be read")]
    Unreadable,
    #[error("the store cannot be written")]
    Unwritable,
}

/// Each may fill so many sixteenths of the session's room. What matters less stops sooner, so a
/// session's churn leaves room for the user's own files, and for the sessions after it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Priority {
    /// Versions that the session wrote.
    Low = 8,
    /// Large files that it destroyed.
    Medium = 12,
    /// Small files that it destroyed.
    High = 15,
    Log = 16,
}

pub struct PackWriter {
    store: Store,
    id: SessionId,
    limits: KeptContents,
    /// Made at the first change. The inner `None` means that it could not be.
    file: Option<Option<File>>,
    length: u64,
    /// Whole frames that are not yet written. They stay here for as long as writing fails.
    buffer: Vec<u8>,
    is_failing: bool,
    /// The bytes in all of the session's files, and those about to be.
    used: u64,
    /// What `used` may grow to before the next look at the store.
    granted: u64,
    /// From the last look, with `used` added to the disk's figure.
    room: Option<(Room, Instant)>,
    touched: Instant,
}

impl PackWriter {
    pub fn new(store: Store, id: SessionId, limits: KeptContents, left_out: Vec<u8>) -> Self {
        let mut buffer = Vec::new();
        pack::put_frame(&mut buffer, pack::LEFT_OUT, |out| out.extend(left_out));
        Self {
            store,
            id,
            limits,
            file: None,
            length: 0,
            used: buffer.len() as u64,
            buffer,
            is_failing: false,
            granted: 0,
            room: None,
            touched: Instant::now(),
        }
    }

    pub fn open(&mut self) -> bool {
        if self.file.is_none() {
            self.file = Some(self.store.create_pack(self.id).ok());
            self.flush();
        }
        matches!(self.file, Some(Some(_)))
    }

    /// `put` adds a frame whose body has at most `size` bytes.
    pub fn add(
        &mut self,
        size: u64,
        priority: Priority,
        put: impl FnOnce(&mut Vec<u8>),
    ) -> Result<(), Gap> {
        if (self.is_failing || self.buffer.len() > MOST_BUFFERED) && !self.flush() {
            return Err(Gap::DiskFull);
        }
        self.find_room(pack::HEAD_BYTES + size, priority)?;
        let before = self.buffer.len();
        put(&mut self.buffer);
        self.used += (self.buffer.len() - before) as u64;
        Ok(())
    }

    /// Whether all that was added is now written.
    pub fn flush(&mut self) -> bool {
        if let Some(Some(file)) = &self.file {
            // A part that was written is written again, so no frame is left torn in the middle.
            self.is_failing = file.write_all_at(&self.buffer, self.length).is_err();
            if !self.is_failing {
                self.length += self.buffer.len() as u64;
                self.buffer.clear();
            }
        }
        !self.is_failing
    }

    pub fn touch(&mut self) {
        if let Some(Some(file)) = &self.file
            && self.touched.elapsed() >= TOUCH_INTERVAL
        {
            let _ = file.set_modified(SystemTime::now());
            self.touched = Instant::now();
        }
    }

    /// An empty file for large content. Give it to [`Self::place_large`].
    pub fn draft_large(&mut self, size: u64, priority: Priority) -> Result<NamedTempFile, Gap> {
        self.find_room(size, priority)?;
        let draft =
            NamedTempFile::with_prefix_in(format!("{}.draft", self.id), self.store.folder());
        draft.map_err(gap).inspect(|_| self.used += size)
    }

    pub fn place_large(
        &mut self,
        draft: io::Result<NamedTempFile>,
        size: u64,
        hash: &[u8; 32],
    ) -> Result<(), Gap> {
        let path = self.store.large(self.id, hash);
        let placed = draft.and_then(|it| Ok(it.persist_noclobber(path)?));
        match placed.inspect_err(|_| self.used -= size) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(gap(error)),
            _ => Ok(()),
        }
    }

    fn find_room(&mut self, size: u64, priority: Priority) -> Result<(), Gap> {
        if !self.open() {
            return Err(Gap::Unwritable);
        }
        let wanted = self.used.saturating_add(size);
        let part = |room: u64| room / 16 * priority as u64;
        let check = |room: Room| match (wanted > part(room.share), wanted > part(room.disk)) {
            (true, _) => Err(Gap::StoreFull),
            (_, true) => Err(Gap::DiskFull),
            _ => Ok(()),
        };
        match self.room.map(|(room, when)| (check(room), when)) {
            Some((Ok(()), _)) if wanted <= self.granted => return Ok(()),
            Some((Err(gap), when)) if when.elapsed() < RETRY => return Err(gap),
            _ => {}
        }
        let mut room = self
            .store
            .make_room(&self.limits, self.id, wanted)
            .map_err(gap)?;
        room.disk = room.disk.saturating_add(self.used);
        self.room = Some((room, Instant::now()));
        check(room).inspect(|()| self.granted = wanted + store::step(&self.limits))
    }
}

fn gap(error: io::Error) -> Gap {
    match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => Gap::DiskFull,
        _ => Gap::Unwritable,
    }
}
