//! Databases that are written, each with a reserve to draw on when the disk fills.

use std::fs::File;
use std::ops::Bound;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use redb::backends::FileBackend;
use redb::{BackendError, Database, StorageBackend};

use super::{Reserve, builder, contained, folder};
use crate::error::Context;
use crate::{Error, Result};

/// Opens a database for writing, and repairs it if its last writer was killed.
pub fn open(path: &Path, reserve: Arc<Reserve>) -> Result<Database> {
    let file = File::options().read(true).write(true).open(path);
    let file = file.cannot("open", path)?;
    // redb would make a new database in an empty file, and so cover up the loss of the old one.
    if file.metadata().cannot("open", path)?.len() == 0 {
        let reason = format!("{} is damaged (it is empty)", path.display());
        return Err(Error::tampered(reason));
    }
    let flushes = Arc::new(AtomicBool::new(true));
    contained("open", path, || Backend::open(file, reserve, flushes))
}

/// A new database that is flushed once, when it is complete.
///
/// redb flushes six times on its way to a first commit, so that a crash at any point leaves a valid
/// file. Nothing names a draft yet, and after a crash it is thrown away.
#[must_use]
pub struct Draft {
    path: PathBuf,
    file: File,
    finished: Arc<AtomicBool>,
}

impl Draft {
    /// Makes an empty database that only the user can read.
    pub fn create(path: &Path, reserve: Arc<Reserve>) -> Result<(Self, Database)> {
        let draft = Self {
            path: path.to_owned(),
            file: folder::write_private(path, b"")?,
            finished: Arc::default(),
        };
        let database = contained("create", path, || {
            Backend::open(draft.file.try_clone()?, reserve, draft.finished.clone())
        })?;
        Ok((draft, database))
    }

    /// Makes the file's content durable, and from now on each commit too.
    pub fn finish(self) -> Result<()> {
        self.finished.store(true, Ordering::SeqCst);
        self.file.sync_data().cannot("write", &self.path)
    }
}

/// After one failed write, redb refuses all others. So a full disk is dealt with below it.
#[derive(Debug)]
struct Backend {
    plain: FileBackend,
    /// The same file, for writes whose errors must be told apart.
    file: File,
    reserve: Arc<Reserve>,
    flushes: Arc<AtomicBool>,
}

impl Backend {
    fn open(
        file: File,
        reserve: Arc<Reserve>,
        flushes: Arc<AtomicBool>,
    ) -> Result<Database, redb::Error> {
        Ok(builder().create_with_backend(Self {
            plain: FileBackend::new(file.try_clone()?),
            file,
            reserve,
            flushes,
        })?)
    }
}

macro_rules! pass_on {
    ($($method:ident($($name:ident: $kind:ty),*) -> $value:ty;)*) => {$(
        fn $method(&self, $($name: $kind),*) -> Result<$value, BackendError> {
            self.plain.$method($($name),*)
        }
    )*};
}

impl StorageBackend for Backend {
    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let write = || self.file.write_all_at(data, offset);
        self.reserve.make_room_for(write).map_err(BackendError::Io)
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let resize = || self.file.set_len(len);
        self.reserve.make_room_for(resize).map_err(BackendError::Io)
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        if self.flushes.load(Ordering::SeqCst) {
            self.plain.sync_data()?;
        }
        Ok(())
    }

    pass_on! {
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}
