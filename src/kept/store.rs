//! The folder of kept contents, and its limits.
//!
//! A session has `<id>.pack`, and `<id>.<hash>` for each large content. Sessions share nothing, so
//! one's files can be removed without a look at any other's.

use std::collections::BTreeMap;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aixgate_ledger::{Hash, SessionId};

use crate::config::{ConfigDir, KeptContents};

/// Larger content has a file of its own, which some file systems can clone instead of copying.
pub const LARGEST_PACKED: u64 = 1 << 20;
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// No session is evicted to make room for this long, which covers a weekend.
const RECENT: Duration = DAY.saturating_mul(3);
/// Keeping never takes the last tenth of a disk or, of a large disk, the last so many bytes.
const DISK_RESERVE: u64 = 1 << 30;

pub struct Store(PathBuf);

/// One session's files.
#[derive(Default)]
struct Share {
    files: Vec<PathBuf>,
    bytes: u64,
    /// Since it was last added to.
    age: Option<Duration>,
}

/// What one session may use, in bytes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Room {
    /// In all: the store's size, less what other recent sessions have.
    pub share: u64,
    /// Of what is free on the disk now.
    pub disk: u64,
}

impl Store {
    pub fn of(config: &ConfigDir) -> Self {
        Self(config.path().join("kept"))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    pub fn pack(&self, id: SessionId) -> PathBuf {
        self.0.join(format!("{id}.pack"))
    }

    pub fn large(&self, id: SessionId, hash: &[u8; 32]) -> PathBuf {
        self.0.join(format!("{id}.{}", Hash(*hash)))
    }

    /// Which of a killed session's last changes were made.
    pub fn settled(&self, id: SessionId) -> PathBuf {
        self.0.join(format!("{id}.settled"))
    }

    /// The lock on the pack tells others that its session is running.
    pub fn create_pack(&self, id: SessionId) -> io::Result<File> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&self.0)?;
        let mut options = File::options();
        let pack = options.write(true).create_new(true).mode(0o600);
        let pack = pack.open(self.pack(id))?;
        pack.lock_shared().map(|()| pack)
    }

    pub fn remove(&self, sessions: &[SessionId]) -> io::Result<()> {
        let mut shares = self.shares()?;
        let doomed = sessions
            .iter()
            .filter_map(|id| shares.remove(&id.to_string()));
        doomed.flat_map(|it| it.files).try_for_each(fs::remove_file)
    }

    /// Removes what has expired. Then, if `own` is to have `wanted` bytes in all and they do not
    /// fit, it removes the oldest sessions that are not recent.
    pub fn make_room(
        &self,
        limits: &KeptContents,
        own: SessionId,
        wanted: u64,
    ) -> io::Result<Room> {
        let mut others = self.shares()?;
        others.remove(&own.to_string());
        let mut others: Vec<_> = others.into_iter().collect();
        others.sort_by_key(|(_, share)| std::cmp::Reverse(share.age));
        let max_age = DAY * limits.max_age_days.get();
        let is_older = |share: &Share, limit| share.age.is_some_and(|age| age > limit);
        let recent = others
            .iter()
            .filter(|(_, it)| !is_older(it, RECENT.min(max_age)));
        let recent: u64 = recent.map(|(_, it)| it.bytes).sum();
        // Nothing is evicted for the sake of what could not fit anyway.
        let fits = recent.saturating_add(wanted) <= limits.max_size;
        let wanted = if fits { wanted + step(limits) } else { 0 };
        let mut used: u64 = others.iter().map(|(_, it)| it.bytes).sum();
        let mut staying = recent;
        for (id, share) in &others {
            let is_in_the_way = used.saturating_add(wanted) > limits.max_size;
            if is_older(share, max_age) || is_in_the_way && is_older(share, RECENT) {
                if self.is_running(id) {
                    staying += share.bytes;
                } else {
                    // Another session may be removing the same files.
                    share.files.iter().for_each(|it| drop(fs::remove_file(it)));
                    used -= share.bytes;
                }
            }
        }
        Ok(Room {
            share: limits.max_size.saturating_sub(staying),
            disk: self.free_on_disk()?,
        })
    }

    #[allow(clippy::useless_conversion, reason = "the types differ on macOS")]
    fn free_on_disk(&self) -> io::Result<u64> {
        let disk = nix::sys::statvfs::statvfs(&self.0)?;
        let bytes = |blocks| u64::from(blocks).saturating_mul(disk.fragment_size());
        let reserve = (bytes(disk.blocks()) / 10).min(DISK_RESERVE);
        Ok(bytes(disk.blocks_available()).saturating_sub(reserve))
    }

    fn is_running(&self, id: &str) -> bool {
        File::open(self.0.join(format!("{id}.pack"))).is_ok_and(|pack| pack.try_lock().is_err())
    }

    fn shares(&self) -> io::Result<BTreeMap<String, Share>> {
        let mut shares = BTreeMap::<_, Share>::new();
        let entries = match fs::read_dir(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(shares),
            entries => entries?,
        };
        let now = SystemTime::now();
        for entry in entries {
            let entry = entry?;
            let name = entry.file_name();
            let id = name.to_str().and_then(|it| Some(it.split_once('.')?.0));
            let id = id.filter(|id| id.parse::<SessionId>().is_ok());
            if let (Some(id), Ok(stat)) = (id, entry.metadata()) {
                let share = shares.entry(id.to_owned()).or_default();
                let age = now.duration_since(stat.modified()?).unwrap_or_default();
                share.files.push(entry.path());
                share.bytes += stat.len();
                share.age = Some(share.age.map_or(age, |known| known.min(age)));
            }
        }
        Ok(shares)
    }
}

/// How much a session may add before it looks again at what the others have added.
pub fn step(limits: &KeptContents) -> u64 {
    (limits.max_size / 64).min(64 << 20)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_sessions_make_way_and_recent_or_running_ones_never_do() {
        let dir = tempfile::tempdir().unwrap();
        let store = Store::of(&ConfigDir::at(dir.path().into()));
        let session = |days: u32| {
            let id = SessionId::generate();
            let pack = store.create_pack(id).unwrap();
            pack.set_len(100).unwrap();
            pack.set_modified(SystemTime::now() - DAY * days).unwrap();
            (id, pack)
        };
        let (running, _lock) = session(40);
        let [expired, older, old, recent] = [31, 20, 10, 2].map(|days| session(days).0);
        let limits = KeptContents {
            max_size: 500,
            ..KeptContents::default()
        };
        let left_after = |wanted| {
            let room = store.make_room(&limits, SessionId::generate(), wanted);
            assert_eq!(room.unwrap().share, 300);
            [running, expired, older, old, recent].map(|id| store.pack(id).exists())
        };
        assert_eq!(left_after(90), [true, false, true, true, true]);
        assert_eq!(left_after(9000), [true, false, true, true, true]);
        assert_eq!(left_after(150), [true, false, false, true, true]);
        assert_eq!(left_after(400), [true, false, false, false, true]);
    }
}
