//! Bringing together what digests list and what was received, in bounded memory.

use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use crate::Result;
use crate::digest::Fingerprint;
use crate::error::Context;

/// Rows are spread over this many files, and one file at a time is sorted in memory.
const FILES: usize = 128;
const ROW_SIZE: usize = SESSION_SIZE + 8 + 12 + 1 + 4 + 8;
const SESSION_SIZE: usize = 26;
/// Set in the number of a message that is no event.
const NOTICE: u64 = 1 << 63;

/// The text of a session's id, or zeros for a message that belongs to no session.
pub type Session = [u8; SESSION_SIZE];

/// A message's id, in a fixed size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub session: Session,
    /// An event's `seq`, or a hash of any other id.
    number: u64,
}

impl Key {
    /// From the parts of an id before and after its colon.
    pub fn new(start: &str, rest: &str) -> Self {
        let session = Session::try_from(start.as_bytes());
        let seq = rest.parse().ok();
        let seq = seq.filter(|seq: &u64| session.is_ok() && seq & NOTICE == 0);
        let hashed = || {
            let hash = blake3::hash(format!("{start}:{rest}").as_bytes());
            u64::from_le_bytes(hash.as_bytes().as_chunks().0[0]) | NOTICE
        };
        Self {
            session: session.unwrap_or_default(),
            number: seq.unwrap_or_else(hashed),
        }
    }

    pub fn has_session(&self) -> bool {
        self.session != Session::default()
    }

    pub fn seq(&self) -> Option<u64> {
        (self.number & NOTICE == 0).then_some(self.number)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let session = String::from_utf8_lossy(&self.session);
        match self.seq() {
            Some(seq) => write!(f, "{session}:{seq}"),
            None if self.has_session() => write!(f, "a notice of session {session}"),
            None => f.write_str("a head, or another message of no session"),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Listed,
    /// Listed by a digest that reaches back before the export, so it need not be there.
    ListedBefore,
    Received,
    /// A head is also sent to try a receiver out, so it need not be listed.
    ReceivedHead,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub key: Key,
    pub role: Role,
    /// The number of the signer that lists it, or of the sender that it names.
    pub owner: u32,
    pub fingerprint: Fingerprint,
    /// In seconds since 1970.
    pub time: i64,
}

impl Row {
    fn write(&self, out: &mut impl Write) -> io::Result<()> {
        out.write_all(&self.key.session)?;
        out.write_all(&self.key.number.to_le_bytes())?;
        out.write_all(&[self.role as u8])?;
        out.write_all(&self.owner.to_le_bytes())?;
        out.write_all(&self.fingerprint.0)?;
        out.write_all(&self.time.to_le_bytes())
    }

    fn read(mut bytes: &[u8]) -> io::Result<Self> {
        fn take<const N: usize>(bytes: &mut &[u8]) -> io::Result<[u8; N]> {
            let mut field = [0; N];
            bytes.read_exact(&mut field).map(|()| field)
        }
        let bytes = &mut bytes;
        Ok(Self {
            key: Key {
                session: take(bytes)?,
                number: u64::from_le_bytes(take(bytes)?),
            },
            role: match take(bytes)? {
                [0] => Role::Listed,
                [1] => Role::ListedBefore,
                [2] => Role::Received,
                _ => Role::ReceivedHead,
            },
            owner: u32::from_le_bytes(take(bytes)?),
            fingerprint: Fingerprint(take(bytes)?),
            time: i64::from_le_bytes(take(bytes)?),
        })
    }
}

pub struct Matching(Vec<BufWriter<File>>);

fn in_temporary_folder<T>(result: io::Result<T>) -> Result<T> {
    result.or_else(|error| Err(error).cannot("keep working files in", &std::env::temp_dir()))
}

impl Matching {
    pub fn new() -> Result<Self> {
        let files = (0..FILES).map(|_| tempfile::tempfile().map(BufWriter::new));
        in_temporary_folder(files.collect()).map(Self)
    }

    pub fn add(&mut self, row: &Row) -> Result<()> {
        let session: u64 = row.key.session.iter().copied().map(u64::from).sum();
        let place = row.key.number.wrapping_add(session) as usize % FILES;
        in_temporary_folder(row.write(&mut self.0[place]))
    }

    /// Gives `each` the rows of one id at a time: those that list it, and those that are it.
    pub fn for_each(self, mut each: impl FnMut(&[Row], &[Row])) -> Result<()> {
        for writer in self.0 {
            let mut rows = in_temporary_folder(read_back(writer))?;
            rows.sort_unstable();
            for of_key in rows.chunk_by(|a, b| a.key == b.key) {
                let listed = of_key.partition_point(|row| row.role < Role::Received);
                each(&of_key[..listed], &of_key[listed..]);
            }
        }
        Ok(())
    }
}

fn read_back(writer: BufWriter<File>) -> io::Result<Vec<Row>> {
    let (mut file, mut bytes) = (writer.into_inner()?, Vec::new());
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    bytes.chunks(ROW_SIZE).map(Row::read).collect()
}
