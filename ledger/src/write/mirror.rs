//! The `audit.log` copy of events: JSON Lines in a rotating file that sessions share.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use crate::error::Context;
use crate::format::record::Decoder;
use crate::store::folder;
use crate::store::lock::Lock;
use crate::{Body, EventJson, Hash, Header, Result, SessionId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mirror {
    /// The current file. Older ones have `.1`, `.2` and so on added to its name.
    pub path: PathBuf,
    /// A file grows past this only if a single line is longer.
    pub max_bytes: u64,
    /// How many files there are at most, the current one included.
    pub keep: u32,
}

pub struct SessionMirror {
    mirror: Mirror,
    session_id: SessionId,
    header: Header,
    lines: Vec<u8>,
}

impl Mirror {
    /// Finds out before the session starts whether the file can be written.
    pub(super) fn prepare(&self) -> Result<()> {
        if let Some(parent) = std::path::absolute(&self.path)
            .cannot("open", &self.path)?
            .parent()
        {
            folder::make(parent)?;
        }
        self.open()
            .map(drop)
            .cannot("open the audit log", &self.path)
    }

    pub(super) fn of(self, session_id: SessionId, header: Header) -> SessionMirror {
        SessionMirror {
            mirror: self,
            session_id,
            header,
            lines: Vec::new(),
        }
    }

    fn open(&self) -> io::Result<File> {
        // Rotating would rename the link or the device, not what it stands for.
        if fs::symlink_metadata(&self.path).is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("it is not a regular file"));
        }
        folder::private().append(true).open(&self.path)
    }

    /// Locks the current file. Another session may rotate it while this one waits.
    fn lock(&self) -> io::Result<Lock> {
        loop {
            let lock = Lock::on(self.open()?)?;
            let held = lock.0.metadata()?.ino();
            if fs::metadata(&self.path).is_ok_and(|current| current.ino() == held) {
                return Ok(lock);
            }
        }
    }

    fn append(&self, mut lines: &[u8]) -> io::Result<()> {
        while !lines.is_empty() {
            let lock = self.lock()?;
            let size = end_last_line(&lock.0)?;
            let room = self.max_bytes.saturating_sub(size).min(lines.len() as u64) as usize;
            let is_newline = |&byte: &u8| byte == b'\n';
            let last = match lines[..room].iter().rposition(is_newline) {
                None if size == 0 => lines.iter().position(is_newline),
                last => last,
            };
            match last {
                Some(last) => {
                    (&lock.0).write_all(&lines[..=last])?;
                    lines = &lines[last + 1..];
                }
                None => self.rotate()?,
            }
        }
        Ok(())
    }

    /// The current file moves last, since that lets other sessions in.
    fn rotate(&self) -> io::Result<()> {
        if self.keep <= 1 {
            return fs::remove_file(&self.path);
        }
        let name = |age: u32| match age {
            0 => self.path.clone(),
            _ => self.path.with_added_extension(age.to_string()),
        };
        let oldest = (1..self.keep)
            .find(|&age| !name(age).exists())
            .unwrap_or(self.keep - 1);
        for age in (0..oldest).rev() {
            match fs::rename(name(age), name(age + 1)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}

/// Ends a line that a killed session left unfinished, and gives the file's size.
fn end_last_line(mut file: &File) -> io::Result<u64> {
    let size = file.metadata()?.len();
    let mut last = [b'\n'];
    file.read_at(&mut last, size.saturating_sub(1))?;
    if last == [b'\n'] {
        return Ok(size);
    }
    file.write_all(b"\n")?;
    Ok(size + 1)
}

impl SessionMirror {
    pub fn add(&mut self, seq: u64, hash: Hash, record: &[u8]) {
        let record = &Decoder::default().record(seq, record);
        if let Body::Event(event) = &record.body {
            let json = EventJson {
                session_id: self.session_id,
                header: &self.header,
                record,
                event,
                hash,
            };
            serde_json::to_writer(&mut self.lines, &json).expect("an event has only string keys");
            self.lines.push(b'\n');
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        let lines = std::mem::take(&mut self.lines);
        self.mirror
            .append(&lines)
            .cannot("write the audit log", &self.mirror.path)
    }
}
