//! Which session and command made a commit, by the change that stored its object.

use std::io::Read;
use std::path::{Path, PathBuf};

use aixgate_ledger::{ChangeKind, Content, Filter, Header, Reader, State};
use anyhow::Result;
use flate2::read::ZlibDecoder;

use super::authors::{self, Author};
use super::{Contents, bytes, path};
use crate::config::ConfigDir;
use crate::report::steps::Step;

/// A loose object that a session stored.
pub struct Stored {
    /// In full, in hexadecimal.
    pub id: String,
    pub file: PathBuf,
    pub author: Author,
    pub step: Option<Step>,
    pub header: Header,
    /// Its type and, of a commit, the first line of the message, if the object can still be read.
    pub described: Option<(String, String)>,
}

impl Stored {
    /// Whether it was copied from elsewhere. git stores the objects of a small fetch, or of a local
    /// clone, one by one as it does new ones.
    pub fn was_received(&self) -> bool {
        let mut words = self.author.process.argv.iter().take(3);
        let program = crate::report::steps::commands::file_name(&self.author.process.program);
        words.any(|it| {
            it.ends_with("unpack-objects") || it.ends_with("receive-pack") || it == "clone"
        }) || ["cp", "mv", "ln", "tar", "unzip", "rsync"].contains(&program)
    }
}

/// Each time that an object whose id starts with `prefix` was stored, oldest first.
pub fn find(config: &ConfigDir, reader: &Reader, prefix: &str) -> Result<Vec<Stored>> {
    let mut stored = Vec::new();
    for info in reader
        .sessions(&Filter::default())
        .iter()
        .filter(|it| it.state != State::Pruned)
    {
        let session = info.open()?;
        if crate::session::is_outside(session.header()) {
            continue;
        }
        let mut found = Vec::new();
        let steps = authors::read(&session, |change, author| {
            let file = match change.kind {
                ChangeKind::Created => path(change.path),
                ChangeKind::Renamed => path(change.target),
                _ => return,
            };
            if let Some(id) = object_id(file).filter(|id| id.starts_with(prefix)) {
                found.push((id, file.to_owned(), change.after, author));
            }
        })?;
        for (id, file, content, author) in found {
            let read = |content: Content| Contents::open(config, info.id).ok()?.read(content).ok();
            let object = content
                .and_then(read)
                .or_else(|| crate::nofollow::read(&file, 1 << 20).ok());
            stored.push(Stored {
                id,
                file,
                step: steps
                    .iter()
                    .find(|it| Some(it.number) == author.step)
                    .cloned(),
                author,
                header: session.header().clone(),
                described: object.as_deref().and_then(describe),
            });
        }
    }
    Ok(stored)
}

fn object_id(file: &Path) -> Option<String> {
    let mut names = bytes(file).rsplit(|&byte| byte == b'/');
    let (rest, start) = (names.next()?, names.next()?);
    let is_object = start.len() == 2
        && matches!(rest.len(), 38 | 62)
        && names.take(2).any(|it| it == b"objects");
    let id = is_object.then(|| String::from_utf8([start, rest].concat()).ok())??;
    id.bytes().all(|it| it.is_ascii_hexdigit()).then_some(id)
}

fn describe(object: &[u8]) -> Option<(String, String)> {
    let mut start = Vec::new();
    ZlibDecoder::new(object)
        .take(64 << 10)
        .read_to_end(&mut start)
        .ok()?;
    let start = String::from_utf8_lossy(&start);
    let message = start
        .split_once("\n\n")
        .and_then(|(_, message)| message.lines().next());
    Some((
        start.split_once(' ')?.0.into(),
        message.unwrap_or_default().into(),
    ))
}
