//! A file with changes kept in memory, so that redb can repair evidence without touching it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use redb::{BackendError, StorageBackend};

const PAGE: usize = 4096;

#[derive(Debug)]
pub struct Overlay(Mutex<Layers>);

#[derive(Debug)]
struct Layers {
    file: File,
    /// How much of the file still shows. What was cut off reads as zeros if it grows back.
    visible: u64,
    len: u64,
    /// Changed pages by their offset.
    pages: BTreeMap<u64, Vec<u8>>,
}

impl Overlay {
    pub fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self(Mutex::new(Layers {
            file,
            visible: len,
            len,
            pages: BTreeMap::new(),
        })))
    }

    fn layers(&self) -> MutexGuard<'_, Layers> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Layers {
    fn read_file(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        let shown = self.visible.saturating_sub(offset).min(out.len() as u64);
        let (shown, beyond) = out.split_at_mut(shown as usize);
        beyond.fill(0);
        self.file.read_exact_at(shown, offset)
    }

    /// For each page that a range touches: its offset, the part of it, and the part of the range.
    fn pieces(
        &self,
        offset: u64,
        length: usize,
    ) -> io::Result<impl Iterator<Item = (u64, Range<usize>, Range<usize>)> + use<>> {
        let end = offset
            .checked_add(length as u64)
            .filter(|&end| end <= self.len);
        let end = end.ok_or(io::ErrorKind::UnexpectedEof)?;
        Ok((offset - offset % PAGE as u64..end)
            .step_by(PAGE)
            .map(move |page| {
                let (from, to) = (offset.max(page), end.min(page + PAGE as u64));
                let relative = |base| (from - base) as usize..(to - base) as usize;
                (page, relative(page), relative(offset))
            }))
    }
}

impl StorageBackend for Overlay {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.layers().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let layers = self.layers();
        let pieces = layers.pieces(offset, out.len())?;
        layers.read_file(offset, out)?;
        for (page, in_page, in_out) in pieces {
            if let Some(changed) = layers.pages.get(&page) {
                out[in_out].copy_from_slice(&changed[in_page]);
            }
        }
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut layers = self.layers();
        for (page, in_page, in_data) in layers.pieces(offset, data.len())? {
            let mut changed = layers.pages.remove(&page).unwrap_or_default();
            if changed.is_empty() {
                changed.resize(PAGE, 0);
                layers.read_file(page, &mut changed)?;
            }
            changed[in_page].copy_from_slice(&data[in_data]);
            layers.pages.insert(page, changed);
        }
        Ok(())
    }

    /// redb only sets lengths that are whole pages.
    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut layers = self.layers();
        layers.len = len;
        layers.visible = layers.visible.min(len);
        layers.pages.split_off(&len);
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }
}
