//! Questions from `aixgate why`, which share the socket for notes. A connection that starts with a
//! NUL byte holds one question in JSON, and gets one answer.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::notes;
use crate::gate::{Gate, Latest};
use crate::policy::{Explanation, Kind};

pub const OPENING: u8 = 0;
/// Room for the longest path, whose bytes JSON spells as numbers.
const LONGEST_QUESTION: u64 = 20_000;

#[derive(Serialize, Deserialize)]
enum Question {
    Latest,
    Path { path: OsString, is_folder: bool },
}

/// `input` is what follows the opening byte.
pub fn answer(input: impl Read, mut output: impl Write, gate: &Gate) -> io::Result<()> {
    let answer = match serde_json::from_reader(input.take(LONGEST_QUESTION))? {
        Question::Latest => serde_json::to_vec(&gate.latest_refusals()),
        Question::Path { path, is_folder } => {
            let kind = if is_folder { Kind::Dir } else { Kind::File };
            serde_json::to_vec(&gate.explain(path.as_ref(), kind))
        }
    };
    output.write_all(&answer?)
}

/// The session that this process runs in.
pub struct Enclosing(PathBuf);

impl Enclosing {
    pub fn find() -> Option<Self> {
        // A command may have cleared its environment.
        let usual = || Some(PathBuf::from(notes::USUAL_SOCKET)).filter(|path| path.exists());
        let named = std::env::var_os(notes::VARIABLE).filter(|path| !path.is_empty());
        named.map(PathBuf::from).or_else(usual).map(Self)
    }

    /// `None` if the policy keeps refusals quiet.
    pub fn latest_refusals(&self) -> Result<Option<Latest>> {
        self.ask(&Question::Latest)
    }

    /// Symlinks are followed here, where only those that the command may see can be.
    pub fn explain(&self, path: &Path) -> Result<Explanation> {
        anyhow::ensure!(
            path.as_os_str().len() <= libc::PATH_MAX as usize,
            "the path is longer than any file's can be"
        );
        let is_folder = path.is_dir() || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        let path = crate::resolve::real_path(path).into();
        self.ask(&Question::Path { path, is_folder })
    }

    fn ask<T: DeserializeOwned>(&self, question: &Question) -> Result<T> {
        let converse = || -> io::Result<T> {
            let mut stream = UnixStream::connect(&self.0)?;
            stream.write_all(&[&[OPENING], &*serde_json::to_vec(question)?].concat())?;
            stream.shutdown(std::net::Shutdown::Write)?;
            Ok(serde_json::from_reader(io::BufReader::new(stream))?)
        };
        converse().with_context(|| format!("the session at {} gave no answer", self.0.display()))
    }
}
