//! Room on the disk that is taken ahead of need, and given up when the disk fills.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use super::folder;
use crate::Result;
use crate::error::Context;

/// A reserve grows by this many bytes at a time.
const GROWTH: usize = 32 << 10;
/// It shrinks by less, so that a program that is filling the disk can take little of what is freed.
const RELEASE: u64 = 16 << 10;

/// A file that is there only for the blocks that it takes up.
#[derive(Debug)]
pub struct Reserve {
    filler: Mutex<Filler>,
    /// What the system said when the disk was first found full.
    shortage: OnceLock<String>,
}

#[derive(Debug)]
struct Filler {
    file: File,
    size: u64,
}

impl Reserve {
    /// The reserve that is kept at `path`. It is empty if the file is new.
    pub fn open(path: &Path) -> Result<Self> {
        let file = folder::private().open(path).cannot("open", path)?;
        let size = file.metadata().cannot("open", path)?.len();
        Ok(Self {
            filler: Mutex::new(Filler { file, size }),
            shortage: OnceLock::new(),
        })
    }

    /// A reserve with no name, whose room comes back however its process ends.
    pub fn temporary(path: &Path) -> Result<Self> {
        let reserve = Self::open(path)?;
        folder::remove(path).map(|()| reserve)
    }

    fn filler(&self) -> MutexGuard<'_, Filler> {
        self.filler.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Makes the reserve at least `size` bytes large, and gives the size that it then has.
    pub fn grow_to(&self, size: u64) -> io::Result<u64> {
        let mut filler = self.filler();
        while filler.size < size {
            // Zeros would take no room on a file system that compresses.
            let mut noise = vec![0; GROWTH];
            let mut seed = blake3::Hasher::new();
            seed.update(&filler.size.to_le_bytes());
            seed.finalize_xof().fill(&mut noise);
            let written = filler.file.write_all_at(&noise, filler.size);
            written.inspect_err(|error| self.note(error))?;
            filler.size += GROWTH as u64;
        }
        Ok(filler.size)
    }

    /// Runs `write` until it finds room, and gives up a little more of the reserve each time.
    pub fn make_room_for(&self, mut write: impl FnMut() -> io::Result<()>) -> io::Result<()> {
        loop {
            match write() {
                Err(error) if is_full(&error) => {
                    self.note(&error);
                    let mut filler = self.filler();
                    if filler.size == 0 {
                        return Err(error);
                    }
                    filler.size = filler.size.saturating_sub(RELEASE);
                    filler.file.set_len(filler.size)?;
                }
                done => return done,
            }
        }
    }

    /// Gives up all of the reserve.
    pub fn release(&self) {
        let mut filler = self.filler();
        if filler.file.set_len(0).is_ok() {
            filler.size = 0;
        }
    }

    /// The system's error, once the reserve could not grow or had to be drawn on. It takes no lock.
    pub fn shortage(&self) -> Option<&str> {
        self.shortage.get().map(String::as_str)
    }

    fn note(&self, error: &io::Error) {
        self.shortage.get_or_init(|| error.to_string());
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_full_disk_draws_on_the_reserve_and_only_as_far_as_it_must() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("reserve");
        let reserve = Reserve::open(&path).unwrap();
        let (whole, size) = (8 * RELEASE, || path.metadata().unwrap().len());
        assert_eq!(reserve.grow_to(whole).unwrap(), whole);

        let broken = reserve.make_room_for(|| Err(ErrorKind::PermissionDenied.into()));
        assert!(broken.is_err() && reserve.shortage().is_none() && size() == whole);

        let needing = |bytes| match whole - size() >= bytes {
            true => Ok(()),
            false => Err(ErrorKind::StorageFull.into()),
        };
        reserve.make_room_for(|| needing(RELEASE + 1)).unwrap();
        assert!(reserve.shortage().is_some() && size() == whole - 2 * RELEASE);
        assert!(reserve.make_room_for(|| needing(whole + 1)).is_err());
    }
}
