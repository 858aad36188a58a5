//! The changes that were under way when a session was killed.
//!
//! Whether each was made shows on the disk, but only until something else changes it. So the first
//! answer is written down, before any `undo` can act on it.

use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;

use aixgate_ledger::{ChangeKind, SessionInfo, State};
use foldhash::HashSet;
use tempfile::NamedTempFile;

use super::contents::Log;
use super::pack::{self, Logged};
use super::{Store, is_move, path};

/// Takes the intents that came to nothing out of the log.
pub(super) fn settle(store: &Store, info: &SessionInfo, log: &mut Log) {
    let intent = |(kind, body): &(u8, Vec<u8>)| {
        let logged = Logged::take(body).filter(|_| *kind == pack::INTENT)?;
        Some(logged.id)
    };
    if !log.frames.iter().any(|frame| intent(frame).is_some()) {
        return;
    }
    let file = store.settled(info.id);
    let noted = std::fs::read(&file).ok();
    let made: HashSet<u64> = (noted.and_then(|it| serde_json::from_slice(&it).ok()))
        .unwrap_or_else(|| {
            let intents = log.frames.iter().filter(|(kind, _)| *kind == pack::INTENT);
            let made = (intents.filter_map(|(_, body)| Logged::take(body)))
                .filter(|it| log.begun.contains(&it.id) || was_made(it, log.last_write));
            let made: HashSet<_> = made.map(|it| it.id).collect();
            if info.state != State::Open {
                let _ = NamedTempFile::with_prefix_in(format!("{}.draft", info.id), store.folder())
                    .and_then(|mut draft| {
                        draft.write_all(&serde_json::to_vec(&made)?)?;
                        Ok(draft.persist(&file)?)
                    });
            }
            made
        });
    log.frames
        .retain(|frame| intent(frame).is_none_or(|id| made.contains(&id)));
}

fn was_made(Logged { change, inode, .. }: &Logged, killed: i64) -> bool {
    use ChangeKind::{Created, FolderCreated, ModeChanged, Modified, SpecialCreated};
    let is_creation = matches!(change.kind, Created | FolderCreated | SpecialCreated);
    let found = match path(change.path).symlink_metadata() {
        Ok(found) => found,
        Err(error) => return !is_creation || error.kind() == ErrorKind::PermissionDenied,
    };
    // A new file can get the number of one that was removed.
    let is_newer = found.ctime().saturating_mul(1_000_000) + found.ctime_nsec() / 1000 > killed;
    match change.kind {
        _ if is_creation => true,
        ModeChanged => Some(found.mode()) != change.mode_before,
        // An edit in place has no known outcome, and that covers one that wrote nothing.
        Modified if change.after.is_none() && change.link_after.is_empty() => true,
        _ => found.ino() != *inode || is_newer && !is_move(change) && !found.is_dir(),
    }
}
