//! The hash and size of a file's content.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

use aixgate_ledger::Content;
use blake3::Hasher;
use foldhash::HashMap;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::sys::stat::FileStat;
use nix::sys::uio::pread;
use parking_lot::Mutex;

use crate::files::{Identity, Stamp, Stat, open_again};

/// A larger file is recorded by its size alone, or each small edit of it would cost a long read.
const LARGEST_HASHED: u64 = 64 << 20;
/// A smaller one is read again rather than remembered.
const SMALLEST_REMEMBERED: u64 = 32 << 10;
const PIECE: i64 = 64 << 10;
const MOST_REMEMBERED: usize = 256;

/// Remembers how far the hashing of recent files got, so that a log is not read again at each line.
#[derive(Default)]
pub struct Digests(Mutex<HashMap<Identity, (Stamp, Box<Hasher>)>>);

impl Digests {
    /// `None` for anything but a regular file. The descriptor need not be open for reading.
    /// If all the content was read in one piece, it is left in `whole`.
    pub fn of(
        &self,
        file: &impl AsFd,
        stat: &FileStat,
        whole: &mut Option<Vec<u8>>,
    ) -> Option<Content> {
        stat.is_file().then_some(())?;
        let unhashed = Content {
            blake3: None,
            size: stat.st_size as u64,
        };
        Some(match unhashed.size {
            0 => content(&Hasher::new()),
            1..=LARGEST_HASHED => self.hash(file, stat, whole).unwrap_or(unhashed),
            _ => unhashed,
        })
    }

    fn hash(
        &self,
        file: &impl AsFd,
        stat: &FileStat,
        whole: &mut Option<Vec<u8>>,
    ) -> io::Result<Content> {
        if let Some((stamp, hasher)) = self.0.lock().get(&stat.identity())
            && *stamp == stat.stamp()
        {
            return Ok(content(hasher));
        }
        let flags = OFlag::from_bits_retain(fcntl(file, FcntlArg::F_GETFL)?);
        // Only a file's owner may leave its access time alone.
        let reopened = if flags.contains(OFlag::O_RDWR) {
            let _ = fcntl(file, FcntlArg::F_SETFL(flags | OFlag::O_NOATIME));
            None
        } else {
            let unnoticed = open_again(file, OFlag::O_RDONLY | OFlag::O_NOATIME);
            Some(unnoticed.or_else(|_| open_again(file, OFlag::O_RDONLY))?)
        };
        let readable = reopened.as_ref().map_or(file.as_fd(), File::as_fd);
        let mut hasher = Hasher::new();
        let mut piece = vec![0; stat.st_size.min(PIECE) as usize];
        let mut is_one_piece = false;
        while hasher.count() < stat.st_size as u64
            && let count @ 1.. = pread(readable, &mut piece, hasher.count() as i64)?
        {
            is_one_piece = count as i64 == stat.st_size;
            hasher.update(&piece[..count]);
        }
        *whole = is_one_piece.then_some(piece);
        let content = content(&hasher);
        if content.size >= SMALLEST_REMEMBERED {
            let mut known = self.0.lock();
            if known.len() == MOST_REMEMBERED {
                known.clear();
            }
            known.insert(stat.identity(), (stat.stamp(), hasher.into()));
        }
        Ok(content)
    }

    /// Takes in bytes that were appended, between two states of their file.
    pub fn extend(&self, before: &FileStat, appended: &[u8], after: &FileStat) {
        let mut known = self.0.lock();
        if let Some((stamp, mut hasher)) = known.remove(&before.identity())
            && stamp == before.stamp()
            && hasher.update(appended).count() == after.st_size as u64
            && hasher.count() <= LARGEST_HASHED
        {
            known.insert(after.identity(), (after.stamp(), hasher));
        }
    }

    /// Call this on any other write: times advance in steps, so the stamp may not show it.
    pub fn forget(&self, file: Identity) {
        self.0.lock().remove(&file);
    }
}

fn content(hasher: &Hasher) -> Content {
    Content {
        blake3: Some(hasher.finalize().into()),
        size: hasher.count(),
    }
}
