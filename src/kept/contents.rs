//! Reading kept contents back. Nothing is handed out as whole unless it has the ledger's hash.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};

use aixgate_ledger::{Content, SessionId, SessionInfo, State};
use anyhow::{Context, Result, bail};
use foldhash::{HashMap, HashSet};

use super::pack::{self, Logged};
use super::store::{LARGEST_PACKED, Store};
use super::writer::TOUCH_INTERVAL;
use crate::config::ConfigDir;

/// How far past the pack's time a killed session's last write can be, in microseconds. Files are
/// stamped by a clock that moves in steps of up to 10 ms.
const KILL_MARGIN: i64 = TOUCH_INTERVAL.as_micros() as i64 + 20_000;

/// What one or more sessions kept.
pub struct Contents {
    store: Store,
    sessions: Vec<SessionId>,
    packs: Vec<File>,
    /// The pack and the offset of each small content.
    index: HashMap<[u8; 32], (usize, u64)>,
}

/// What a pack holds besides contents.
#[derive(Default)]
pub(super) struct Log {
    /// `None` if the session has no pack.
    pub left_out: Option<Vec<String>>,
    /// The kind and the body of each [`Logged`] frame that matters, in order.
    pub frames: Vec<(u8, Vec<u8>)>,
    pub begun: HashSet<u64>,
    /// No change of the session's is later than this, in microseconds since 1970.
    pub last_write: i64,
}

impl Contents {
    pub fn none(config: &ConfigDir) -> Self {
        Self {
            store: Store::of(config),
            sessions: Vec::new(),
            packs: Vec::new(),
            index: HashMap::default(),
        }
    }

    /// A session that kept nothing, or whose contents have expired, gives no error here.
    pub fn open(config: &ConfigDir, id: SessionId) -> Result<Self> {
        let mut contents = Self::none(config);
        contents.add(id, true).map(|_| contents)
    }

    /// Takes in a session, and gives what its pack tells beyond the ledger.
    pub(super) fn add_with_log(&mut self, info: &SessionInfo) -> Result<Log> {
        let mut log = self.add(info.id, info.state == State::Sealed)?;
        super::unfinished::settle(&self.store, info, &mut log);
        Ok(log)
    }

    /// The ledger has all the changes of a sealed session, so their copies are not read.
    pub(super) fn add(&mut self, id: SessionId, is_sealed: bool) -> Result<Log> {
        let path = self.store.pack(id);
        match File::open(&path).and_then(|pack| self.add_pack(pack, is_sealed)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Log::default()),
            added => {
                self.sessions.push(id);
                added.with_context(|| format!("cannot read {}", path.display()))
            }
        }
    }

    fn add_pack(&mut self, pack: File, is_sealed: bool) -> io::Result<Log> {
        let stat = pack.metadata()?;
        let mut log = Log {
            last_write: stat.mtime() * 1_000_000 + stat.mtime_nsec() / 1000 + KILL_MARGIN,
            ..Log::default()
        };
        let mut finished = HashSet::default();
        pack::read_frames(&pack, |kind, offset, body| {
            match kind {
                pack::LEFT_OUT => {
                    if let Ok::<Vec<String>, _>(entries) = serde_json::from_reader(body) {
                        log.left_out.get_or_insert_default().extend(entries);
                    }
                }
                pack::CONTENT if body.limit() >= 32 => {
                    let mut hash = [0; 32];
                    body.read_exact(&mut hash)?;
                    self.index.insert(hash, (self.packs.len(), offset + 32));
                }
                pack::BEGUN | pack::FINISHED if !is_sealed && body.limit() == 8 => {
                    let mut id = [0; 8];
                    body.read_exact(&mut id)?;
                    let ids = if kind == pack::BEGUN {
                        &mut log.begun
                    } else {
                        &mut finished
                    };
                    ids.insert(u64::from_le_bytes(id));
                }
                pack::INTENT | pack::RECORDED if is_sealed => {}
                pack::INTENT | pack::RECORDED | pack::SEEN => {
                    let mut bytes = Vec::new();
                    body.read_to_end(&mut bytes)?;
                    log.frames.push((kind, bytes));
                }
                _ => {}
            }
            Ok(())
        })?;
        log.frames.retain(|(kind, body)| {
            *kind != pack::INTENT || Logged::take(body).is_some_and(|it| !finished.contains(&it.id))
        });
        self.packs.push(pack);
        Ok(log)
    }

    pub fn has(&self, content: Content) -> bool {
        content.size == 0
            || content.blake3.is_some_and(|hash| {
                self.index.contains_key(&hash) || self.open_large(&hash).is_some()
            })
    }

    /// For content that fits in memory.
    pub fn read(&self, content: Content) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.reader(content)?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// Fails in place of its end if what it gave does not have the hash.
    pub fn reader(&self, content: Content) -> Result<impl Read + use<>> {
        let Some(hash) = content.blake3 else {
            bail!("it was too large to keep, or could not be read")
        };
        let source: Box<dyn Read> = match self.index.get(&hash) {
            _ if content.size == 0 => Box::new(io::empty()),
            Some(&(pack, offset)) if content.size <= LARGEST_PACKED => {
                let mut bytes = vec![0; content.size as usize];
                let read = self.packs[pack].read_exact_at(&mut bytes, offset);
                read.context("the kept content is damaged")?;
                Box::new(io::Cursor::new(bytes))
            }
            _ => Box::new(self.open_large(&hash).context("its content was not kept")?),
        };
        Ok(Checked {
            source,
            hasher: blake3::Hasher::new(),
            hash,
        })
    }

    fn open_large(&self, hash: &[u8; 32]) -> Option<File> {
        (self.sessions.iter()).find_map(|&id| File::open(self.store.large(id, hash)).ok())
    }
}

struct Checked {
    source: Box<dyn Read>,
    hasher: blake3::Hasher,
    hash: [u8; 32],
}

impl Read for Checked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        if count == 0 && !buffer.is_empty() && self.hasher.finalize() != self.hash {
            let damage = "the kept content is damaged: it does not have the hash in the ledger";
            return Err(io::Error::new(io::ErrorKind::InvalidData, damage));
        }
        Ok(count)
    }
}
