//! One portable file with the host chain and some of its sessions.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::source::{Slot, Snapshot, Stored};
use super::{HostChain, Reader, SessionInfo, State};
use crate::error::Context;
use crate::format::MAX_BLOCK;
use crate::{Error, Filter, Result, SessionId};

const MAGIC: &[u8] = b"aixgate bundle 1\n";
const ENTRY: u8 = b'E';
const TIP: u8 = b'T';
const SESSION: u8 = b'S';
const HEAD: u8 = b'H';
const BODY: u8 = b'B';
const END: u8 = b'Z';
/// No entry or head is shorter than its signature, which bounds what an index can cost.
const SIGNED_AT_LEAST: usize = 64;

/// Where things are in a bundle.
pub struct Bundle {
    file: File,
    path: PathBuf,
    entries: Vec<Extent>,
    tip: Option<Extent>,
    pub sessions: HashMap<SessionId, Vec<[Extent; 2]>>,
    /// Why the file could not be read to its end. What came before is still usable.
    damage: Option<String>,
}

#[derive(Clone, Copy)]
pub struct Extent {
    offset: u64,
    length: usize,
}

/// Walks the frames: a kind, a length in four bytes, and that many bytes.
struct Frames {
    input: BufReader<File>,
    offset: u64,
    size: u64,
}

fn malformed(reason: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, reason)
}

impl Frames {
    fn next(&mut self) -> io::Result<(u8, Extent)> {
        let mut prefix = [0; 5];
        self.input.read_exact(&mut prefix)?;
        let [kind, length @ ..] = prefix;
        let extent = Extent {
            offset: self.offset + 5,
            length: u32::from_le_bytes(length) as usize,
        };
        if extent.length > MAX_BLOCK {
            return Err(malformed("a frame is over the size limit"));
        }
        if extent.offset + extent.length as u64 > self.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.input.seek_relative(extent.length as i64)?;
        self.offset = extent.offset + extent.length as u64;
        Ok((kind, extent))
    }
}

impl Bundle {
    pub fn open(path: &Path) -> Result<Self> {
        let not_one = || {
            Error::Invalid(format!(
                "{} is neither a ledger folder nor a bundle",
                path.display()
            ))
        };
        if !path.is_file() {
            return Err(not_one());
        }
        let file = File::open(path).cannot("read", path)?;
        let size = file.metadata().cannot("read", path)?.len();
        let mut input = BufReader::new(file.try_clone().cannot("read", path)?);
        let mut magic = [0; MAGIC.len()];
        if input.read_exact(&mut magic).is_err() || magic != MAGIC {
            return Err(not_one());
        }
        let mut frames = Frames {
            input,
            offset: MAGIC.len() as u64,
            size,
        };
        let mut bundle = Self {
            file,
            path: path.to_owned(),
            entries: Vec::new(),
            tip: None,
            sessions: HashMap::new(),
            damage: None,
        };
        let (path, indexed) = (path.to_owned(), bundle.index(&mut frames));
        let near = format!("{} is damaged near byte {}", path.display(), frames.offset);
        bundle.damage = match indexed {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => {
                Some(format!("{near}: it is cut short"))
            }
            Err(error) if error.kind() == ErrorKind::InvalidData => {
                Some(format!("{near}: {error}"))
            }
            indexed => indexed.cannot("read", &path).map(|()| None)?,
        };
        Ok(bundle)
    }

    fn index(&mut self, frames: &mut Frames) -> io::Result<()> {
        let mut current = None;
        loop {
            let (kind, extent) = frames.next()?;
            match (kind, current) {
                (ENTRY, None) if self.tip.is_none() && extent.length >= SIGNED_AT_LEAST => {
                    self.entries.push(extent)
                }
                (TIP, None) if self.tip.is_none() => self.tip = Some(extent),
                (SESSION, _) if extent.length == 16 => {
                    let mut id = SessionId([0; 16]);
                    self.file.read_exact_at(&mut id.0, extent.offset)?;
                    if self.sessions.contains_key(&id) {
                        return Err(malformed("a session comes twice"));
                    }
                    self.sessions.insert(id, Vec::new());
                    current = Some(id);
                }
                (HEAD, Some(id)) if extent.length >= 8 + SIGNED_AT_LEAST => match frames.next()? {
                    (BODY, body) => self.sessions.entry(id).or_default().push([extent, body]),
                    _ => return Err(malformed("a head has no body")),
                },
                (END, _) if extent.length == 0 && frames.offset == frames.size => return Ok(()),
                _ => return Err(malformed("a frame is out of place")),
            }
        }
    }

    fn read(&self, extent: Extent) -> Result<Vec<u8>> {
        let mut bytes = vec![0; extent.length];
        self.file
            .read_exact_at(&mut bytes, extent.offset)
            .cannot("read", &self.path)?;
        Ok(bytes)
    }

    pub fn extend(&self, chain: &mut HostChain) -> Result<()> {
        for (index, &extent) in self.entries.iter().enumerate().skip(chain.links.len()) {
            chain.push(index as u64, self.read(extent)?)?;
        }
        if let Some(damage) = &self.damage {
            return Err(Error::tampered(damage));
        }
        chain.end(self.tip.map_or(Ok(Vec::new()), |tip| self.read(tip))?)
    }

    pub fn session(self: &Arc<Self>, id: SessionId) -> Arc<dyn Stored> {
        Arc::new(Bundled(self.clone(), id))
    }
}

struct Bundled(Arc<Bundle>, SessionId);

impl Bundled {
    fn slot(&self, place: usize) -> Result<Option<Slot>> {
        let Some(&[head, _]) = self
            .0
            .sessions
            .get(&self.1)
            .and_then(|blocks| blocks.get(place))
        else {
            return Ok(None);
        };
        let frame = self.0.read(head)?;
        let slot = |(label, head): (&[u8; 8], &[u8])| Slot {
            label: u64::from_le_bytes(*label),
            head: head.to_vec(),
            place,
        };
        Ok(frame.split_first_chunk().map(slot))
    }
}

impl Stored for Bundled {
    fn snapshot(self: Arc<Self>) -> Result<Arc<dyn Snapshot>> {
        Ok(self)
    }
}

impl Snapshot for Bundled {
    fn seek(&self, _seq: u64) -> Result<Option<Slot>> {
        self.slot(0)
    }

    fn after(&self, slot: &Slot) -> Result<Option<Slot>> {
        self.slot(slot.place + 1)
    }

    fn body(&self, slot: &Slot, _end_seq: u64) -> Result<Vec<u8>> {
        self.0.read(self.0.sessions[&self.1][slot.place][1])
    }
}

impl Reader {
    /// Writes a bundle of the whole host chain and these sessions, each of which must be intact.
    /// `name` is what errors call `out`.
    pub fn bundle(&self, sessions: &[SessionInfo], mut out: impl Write, name: &Path) -> Result<()> {
        if let Some(finding) = self.finding() {
            return Err(Error::Tampered(finding.clone()));
        }
        out.write_all(MAGIC).cannot("write", name)?;
        let mut frame = |kind: u8, bytes: &[u8]| {
            let length = (bytes.len() as u32).to_le_bytes();
            [&[kind][..], &length, bytes]
                .iter()
                .try_for_each(|part| out.write_all(part))
                .cannot("write", name)
        };
        for link in &self.chain.links {
            frame(ENTRY, self.chain.signed(link))?;
        }
        frame(TIP, &self.chain.tip)?;
        for info in sessions {
            frame(SESSION, &info.id.0)?;
            if info.state == State::Pruned {
                continue;
            }
            for block in info.open()?.blocks(0, &Filter::default())? {
                let block = block?;
                frame(
                    HEAD,
                    &[&block.slot.label.to_le_bytes()[..], &block.slot.head].concat(),
                )?;
                frame(BODY, &block.body()?)?;
            }
        }
        frame(END, &[])?;
        out.flush().cannot("write", name)
    }
}
