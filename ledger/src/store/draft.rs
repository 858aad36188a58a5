//! A new database that is flushed once, when it is complete.
//!
//! redb flushes six times on its way to a first commit, so that a crash at any point leaves a valid
//! file. Nothing names a draft yet, and after a crash it is thrown away.

use std::fs::File;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use redb::backends::FileBackend;
use redb::{BackendError, Database, StorageBackend};

use super::{builder, contained, folder};
use crate::Result;
use crate::error::Context;

#[must_use]
pub struct Draft {
    path: PathBuf,
    file: File,
    finished: Arc<AtomicBool>,
}

impl Draft {
    /// Makes an empty database that only the user can read.
    pub fn create(path: &Path) -> Result<(Self, Database)> {
        let draft = Self {
            path: path.to_owned(),
            file: folder::write_private(path, b"")?,
            finished: Arc::default(),
        };
        let database = contained("create", path, || {
            Ok(builder().create_with_backend(Backend {
                file: FileBackend::new(draft.file.try_clone()?),
                flushes: draft.finished.clone(),
            })?)
        })?;
        Ok((draft, database))
    }

    /// Makes the file's content durable, and from now on each commit too.
    pub fn finish(self) -> Result<()> {
        self.finished.store(true, Ordering::SeqCst);
        self.file.sync_data().cannot("write", &self.path)
    }
}

#[derive(Debug)]
struct Backend {
    file: FileBackend,
    flushes: Arc<AtomicBool>,
}

macro_rules! pass_on {
    ($($method:ident($($name:ident: $kind:ty),*) -> $value:ty;)*) => {$(
        fn $method(&self, $($name: $kind),*) -> Result<$value, BackendError> {
            self.file.$method($($name),*)
        }
    )*};
}

impl StorageBackend for Backend {
    fn sync_data(&self) -> Result<(), BackendError> {
        if self.flushes.load(Ordering::SeqCst) {
            self.file.sync_data()?;
        }
        Ok(())
    }

    pass_on! {
        len() -> u64;
        read(offset: u64, out: &mut [u8]) -> ();
        write(offset: u64, data: &[u8]) -> ();
        set_len(len: u64) -> ();
        close() -> ();
        try_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        try_lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> bool;
        lock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        lock_shared_range(start: Bound<u64>, end: Bound<u64>) -> ();
        unlock_range(start: Bound<u64>, end: Bound<u64>) -> ();
        query_lock_range(start: Bound<u64>, end: Bound<u64>) -> bool;
    }
}
