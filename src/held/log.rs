//! The log of a run's private copies. It is all that settling needs, so a killed run loses nothing.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Origin;
use super::backlog::Place;
use super::snapshot::Digest;
use crate::store;

/// The state of one held path. A later line for the same path replaces an earlier one.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Line {
    pub place: Place,
    pub now: Now,
    pub origin: Origin,
    /// What the host had when the path was first held.
    pub base: Digest,
    pub inherited: Option<Inherited>,
}

/// The held change of an earlier run, which this run found in place of the host's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Inherited {
    pub content: Digest,
    pub session: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Now {
    Removed,
    /// By its name in the run's folder.
    Copy(String),
    /// The host's shows again.
    Released,
}

/// It is locked for as long as the run lives.
pub struct Log(File);

impl Log {
    pub fn create(folder: &Path) -> io::Result<Self> {
        // Recovery takes a folder with an unlocked log for a dead run's, so the lock comes first.
        let draft = folder.join("log.new");
        let file = store::open_or_create(&draft)?;
        file.lock()?;
        fs::rename(draft, folder.join("log"))?;
        Ok(Self(file))
    }

    pub fn lock_if_abandoned(folder: &Path) -> Option<File> {
        let file = File::open(folder.join("log")).ok()?;
        // A run that has just ended removes its log before it lets go of the lock.
        (file.try_lock().is_ok() && folder.join("log").exists()).then_some(file)
    }

    pub fn append(&mut self, line: &Line) -> io::Result<()> {
        // The line feed comes first, so that a line that a full disk cut short spoils no other.
        self.0
            .write_all(&[b"\n", &serde_json::to_vec(line)?[..]].concat())
    }

    /// The last line for each path, in the order of the paths.
    pub fn read(folder: &Path) -> io::Result<Vec<Line>> {
        let mut lines = BTreeMap::new();
        for text in io::BufRead::split(io::BufReader::new(File::open(folder.join("log"))?), b'\n') {
            if let Ok(line) = serde_json::from_slice::<Line>(&text?) {
                lines.insert(line.place.path.clone(), line);
            }
        }
        Ok(lines.into_values().collect())
    }
}
