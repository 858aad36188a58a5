//! What is remembered about a destination: its cursor, and the messages that it rejected.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs::{self, DirBuilder, File, OpenOptions, TryLockError};
use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use aixgate_ledger::{PublicKey, SessionId};
use serde::{Deserialize, Serialize};

use super::digests::Digests;
use super::pace::PATIENCE;
use crate::error::Context;
use crate::{Destination, Error, Result};

const FOLDER: &str = "shipping";
const HANDOVER: &str = "shipping/handover";

/// How far a destination has come. It only ever errs towards sending again.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cursor {
    /// This session and all before it are done, but for those in `unfinished`.
    pub last_session: Option<String>,
    /// The `seq` to go on from.
    pub unfinished: BTreeMap<String, u64>,
    /// The sessions whose damage the destination knows of.
    pub damaged: BTreeSet<String>,
    /// The id of the last head.
    pub head: String,
    /// When it last took something, in seconds since 1970.
    pub delivered_at: Option<i64>,
    /// Why the last attempt failed.
    pub error: Option<String>,
    /// The sessions whose erasure the destination knows of.
    pub erased: BTreeSet<String>,
    /// Absent for a destination that gets none.
    pub digests: Option<Digests>,
}

/// A step of the cursor.
pub enum Mark {
    Begun(SessionId),
    At(SessionId, u64),
    Damaged(SessionId),
    Done(SessionId),
    Erased(SessionId),
    /// As `Done`, for a session that was read to its end, and ran under this policy.
    Ended(SessionId, String),
    Head(String),
    /// For a message that is sent out of turn.
    Nowhere,
}

impl Cursor {
    pub fn advance(&mut self, mark: Mark) {
        match mark {
            Mark::Begun(id) => {
                self.last_session = Some(id.to_string());
                self.unfinished.insert(id.to_string(), 0);
            }
            Mark::At(id, seq) => {
                self.unfinished.insert(id.to_string(), seq);
            }
            Mark::Damaged(id) => {
                self.damaged.insert(id.to_string());
            }
            Mark::Done(id) => {
                self.unfinished.remove(&id.to_string());
                self.damaged.remove(&id.to_string());
            }
            Mark::Erased(id) => {
                self.erased.insert(id.to_string());
            }
            Mark::Ended(id, policy) => {
                self.advance(Mark::Done(id));
                if let Some(digests) = &mut self.digests {
                    digests.add_policy(policy);
                }
            }
            Mark::Head(id) => self.head = id,
            Mark::Nowhere => {}
        }
    }
}

/// A receiver's refusal of messages for what they hold.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rejection {
    /// One id or, where the receiver did not say which it dropped, all that were sent together.
    pub ids: Vec<String>,
    pub count: u64,
    pub reason: String,
}

impl Rejection {
    pub(super) fn sessions(&self) -> impl Iterator<Item = SessionId> {
        let session = |id: &String| id.split_once(':')?.0.parse().ok();
        self.ids.iter().filter_map(session)
    }
}

/// What a destination rejected, and has not taken since.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Rejected {
    pub count: u64,
    /// The last few.
    pub latest: Vec<Rejection>,
    /// Lists them all.
    pub file: PathBuf,
}

pub struct Store {
    folder: PathBuf,
    cursor: PathBuf,
    rejected: PathBuf,
    lock: PathBuf,
}

/// Whoever holds this is the destination's one shipper. The kernel drops it with its process.
pub struct Turn(File);

impl Drop for Turn {
    /// Closing is not enough: a child between fork and exec shares the lock.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

impl Store {
    pub fn new(config_dir: &Path, destination: &Destination) -> Self {
        let folder = config_dir.join(FOLDER);
        let file = |kind| folder.join(format!("{}.{kind}", destination.name));
        Self {
            cursor: file("cursor"),
            rejected: file("rejected"),
            lock: file("lock"),
            folder,
        }
    }

    /// Waits for another shipper as long as that one gets anywhere.
    pub fn take_turn(&self) -> Result<Turn> {
        make_folder(&self.folder)?;
        let file = private().open(&self.lock).cannot("open", &self.lock)?;
        let (mut seen, mut since) = (None, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Turn(file)),
                Err(TryLockError::Error(error)) => return Err(error).cannot("lock", &self.lock),
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
            }
            let saved = self.cursor.metadata().and_then(|it| it.modified()).ok();
            if saved != seen {
                (seen, since) = (saved, Instant::now());
            } else if since.elapsed() > PATIENCE {
                return Err(Error::Busy);
            }
        }
    }

    /// A cursor that makes no sense is none, so all is sent again.
    pub fn cursor(&self) -> Result<Cursor> {
        match fs::read(&self.cursor) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Cursor::default()),
            read => {
                Ok(serde_json::from_slice(&read.cannot("read", &self.cursor)?).unwrap_or_default())
            }
        }
    }

    pub fn save(&self, cursor: &Cursor, _: &Turn) -> Result<()> {
        self.replace(&self.cursor, &lines([cursor]))
    }

    /// Each once, in the order of their rejection.
    pub fn rejections(&self) -> Result<Vec<Rejection>> {
        let file = match File::open(&self.rejected) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            file => file.cannot("read", &self.rejected)?,
        };
        let mut all: Vec<Rejection> = Vec::new();
        for line in BufReader::new(file).split(b'\n') {
            // The cursor never passed a line that a crash cut short, so that one comes again.
            all.extend(serde_json::from_slice(&line.cannot("read", &self.rejected)?).ok());
        }
        let mut seen = HashSet::new();
        all.retain(|rejection| seen.insert(rejection.ids.clone()));
        Ok(all)
    }

    pub fn rejected(&self) -> Result<Rejected> {
        const LATEST: usize = 5;
        let mut all = self.rejections()?;
        Ok(Rejected {
            count: all.iter().map(|it| it.count).fold(0, u64::saturating_add),
            latest: all.split_off(all.len().saturating_sub(LATEST)),
            file: self.rejected.clone(),
        })
    }

    pub fn add_rejections(&self, rejections: &[Rejection], _: &Turn) -> Result<()> {
        let append = |mut file: File| {
            // The line feed ends any line that was cut short.
            file.write_all(&[&b"\n"[..], &lines(rejections)].concat())?;
            file.sync_all()
        };
        let file = private().append(true).open(&self.rejected);
        file.and_then(append).cannot("write", &self.rejected)
    }

    pub fn set_rejections(&self, rejections: &[Rejection], _: &Turn) -> Result<()> {
        self.replace(&self.rejected, &lines(rejections))
    }

    /// After a crash, the file holds all of its new content or all of its old.
    fn replace(&self, path: &Path, content: &[u8]) -> Result<()> {
        let draft = path.with_added_extension("new");
        let install = |mut file: File| {
            file.write_all(content)?;
            file.sync_all()?;
            fs::rename(&draft, path)?;
            File::open(&self.folder)?.sync_all()
        };
        let file = private().truncate(true).open(&draft);
        file.and_then(install).cannot("write", path)
    }
}

/// Notes that the owner of the ledger `from` will go on under the key `to`. Its digests say so from now on.
pub fn hand_over(config_dir: &Path, from: PublicKey, to: PublicKey) -> Result<()> {
    let (folder, path) = (config_dir.join(FOLDER), config_dir.join(HANDOVER));
    make_folder(&folder)?;
    let file = private().truncate(true).open(&path);
    let written = file.and_then(|mut file| writeln!(file, "{from}\n{to}").and(file.sync_all()));
    written.cannot("write", &path)
}

/// The key that the ledger `from` was handed over to.
pub fn successor(config_dir: &Path, from: PublicKey) -> Option<PublicKey> {
    let text = fs::read_to_string(config_dir.join(HANDOVER)).ok()?;
    text.strip_prefix(&from.to_string())?.parse().ok()
}

fn make_folder(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.cannot("create", folder)
}

fn private() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.write(true).create(true).mode(0o600);
    options
}

fn lines(values: impl IntoIterator<Item = impl Serialize>) -> Vec<u8> {
    let mut out = Vec::new();
    for value in values {
        crate::format::json::put(&mut out, value);
        out.push(b'\n');
    }
    out
}
