//! Reading a database that may be live, left by a killed writer, or forged, without changing it.

use std::fs::{self, File};
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use redb::{
    AccessGuard, ConcurrencyMode, DatabaseError, ReadOnlyTable, ReadableDatabase, ReadableTable,
};

use super::overlay::Overlay;
use super::{Table, builder, contained};
use crate::error::Context;
use crate::format::MAX_BLOCK;
use crate::{Error, Result};

pub struct Readable {
    path: PathBuf,
    /// Only absent while it is dropped.
    database: Option<Box<dyn ReadableDatabase + Send + Sync>>,
}

impl Readable {
    /// Reads only the pages that are asked for, so damage in one leaves the others readable.
    pub fn open(path: &Path) -> Result<Arc<Self>> {
        Self::open_with(path, false)
    }

    /// Compares every page with its checksum. That shows damage which no signature covers.
    pub fn check(path: &Path) -> Result<()> {
        Self::open_with(path, true).map(drop)
    }

    /// Opens it as a writer would, which is stricter about the file's length. Nothing is written.
    pub fn check_writable(path: &Path) -> Result<()> {
        contained("open", path, || {
            let mut builder = builder();
            builder.set_concurrency_mode(ConcurrencyMode::ExclusiveWriter);
            drop(builder.create_with_backend(Overlay::new(File::open(path)?)?)?);
            Ok(())
        })
    }

    fn open_with(path: &Path, check_pages: bool) -> Result<Arc<Self>> {
        // Opening a FIFO would wait for ever.
        if !fs::metadata(path).cannot("read", path)?.is_file() {
            return Err(Error::tampered(format!("{} is not a file", path.display())));
        }
        let database = contained("read", path, || {
            let mut builder = builder();
            builder.set_check_integrity_on_open(check_pages);
            Ok(match builder.open_read_only(path) {
                Err(DatabaseError::RepairAborted) => {
                    builder.set_concurrency_mode(ConcurrencyMode::ExclusiveWriter);
                    let repaired = builder.create_with_backend(Overlay::new(File::open(path)?)?)?;
                    Box::new(repaired) as Box<dyn ReadableDatabase + Send + Sync>
                }
                opened => Box::new(opened?),
            })
        })?;
        Ok(Arc::new(Self {
            path: path.to_owned(),
            database: Some(database),
        }))
    }

    /// The tables as they are in the latest commit.
    pub fn rows(self: &Arc<Self>, tables: &[Table]) -> Result<Rows> {
        let tables = contained("read", &self.path, || {
            let database = self.database.as_ref().ok_or(redb::Error::DatabaseClosed)?;
            let transaction = database.begin_read()?;
            tables
                .iter()
                .map(|&table| Ok(transaction.open_table(table)?))
                .collect()
        })?;
        Ok(Rows {
            tables,
            file: self.clone(),
        })
    }
}

impl Drop for Readable {
    /// Closing a repaired database commits to its overlay, which walks the file once more.
    fn drop(&mut self) {
        let _ = contained("close", &self.path, || {
            self.database = None;
            Ok(())
        });
    }
}

/// One commit of some tables, which are named by their place in the list given to `rows`.
pub struct Rows {
    tables: Vec<ReadOnlyTable<u64, &'static [u8]>>,
    file: Arc<Readable>,
}

impl Rows {
    pub fn get(&self, table: usize, key: u64) -> Result<Option<Vec<u8>>> {
        contained("read", &self.file.path, || {
            self.tables[table].get(key)?.map(copy).transpose()
        })
    }

    /// The highest key that is at most `key`.
    pub fn floor(&self, table: usize, key: u64) -> Result<Option<u64>> {
        contained("read", &self.file.path, || {
            let row = self.tables[table].range(..=key)?.next_back().transpose()?;
            Ok(row.map(|(key, _)| key.value()))
        })
    }

    /// Gives rows to `each`, in order, for as long as it returns true.
    pub fn scan(
        &self,
        table: usize,
        from: Bound<u64>,
        mut each: impl FnMut(u64, Vec<u8>) -> bool,
    ) -> Result<()> {
        contained("read", &self.file.path, || {
            for row in self.tables[table].range((from, Bound::Unbounded))? {
                let (key, value) = row?;
                if !each(key.value(), copy(value)?) {
                    break;
                }
            }
            Ok(())
        })
    }
}

fn copy(value: AccessGuard<&[u8]>) -> Result<Vec<u8>, redb::Error> {
    match value.value() {
        bytes if bytes.len() > MAX_BLOCK => Err(redb::Error::ValueTooLarge(bytes.len())),
        bytes => Ok(bytes.to_vec()),
    }
}
