//! Putting back what a session changed.
//!
//! [`Plan`] compares the session's net change with the disk, and decides for each path. Its
//! [`actions`] are then made through the journal, as a recorded session of their own.
#![forbid(unsafe_code)]

mod actions;
#[cfg(target_os = "linux")]
pub mod apply;
mod disk;
mod git;
mod guard;
mod plan;
mod select;
mod show;

use std::path::PathBuf;

use aixgate_ledger::{Reader, SessionInfo, State};
use anyhow::{Result, ensure};

pub use guard::Guard;
pub use plan::Plan;

use crate::config::ConfigDir;
use crate::kept::choose::{self, undone_by};
use crate::kept::{Changes, ends};

/// What the user asked to undo.
pub struct Request {
    pub session: Option<String>,
    pub from: Option<u32>,
    /// As typed.
    pub paths: Vec<PathBuf>,
}

pub struct Target {
    pub info: SessionInfo,
    /// From the state that is wanted to the last that is recorded.
    pub changes: Changes,
    pub paths: Vec<PathBuf>,
    /// An earlier `undo` of the same session was killed.
    pub is_resumed: bool,
    /// This undoes an `undo`, and so brings back what an agent wrote.
    pub is_redo: bool,
}

impl Target {
    pub fn find(config: &ConfigDir, request: &Request) -> Result<Self> {
        let reader = choose::ledger(config)?;
        let mut info = choose::session(&reader, request.session.as_deref())?;
        while request.session.is_none()
            && info.state != State::Open
            && let Some(undone) = undone(&reader, &info)?
            && goes_on_with(config, &info, request)?
        {
            info = undone;
        }
        let (mut family, mut undos) = (vec![info.id], Vec::new());
        for later in reader.sessions_after(info.id).unwrap_or_default() {
            let undone = later.open().ok().and_then(|it| undone_by(it.header()));
            if undone.is_some_and(|id| family.contains(&id)) {
                family.push(later.id);
                undos.push(later);
            }
        }
        for session in undos.iter().chain([&info]) {
            let id = session.id;
            ensure!(
                session.state != State::Open,
                "session {id} is still running; end it first"
            );
        }
        let mut changes = Changes::read(config, &info, request.from)?;
        choose::ensure_kept(&changes)?;
        undos.iter().try_for_each(|undo| changes.add_undo(undo))?;
        select::note_cleared_away(&mut changes);
        let (mut first, mut is_redo) = (info.clone(), false);
        while let Some(earlier) = undone(&reader, &first)? {
            (first, is_redo) = (earlier, !is_redo);
        }
        let is_resumed = undos
            .iter()
            .chain([&info])
            .any(|it| it.state != State::Sealed);
        Ok(Self {
            paths: paths(request, &changes)?,
            is_resumed,
            is_redo,
            info,
            changes,
        })
    }
}

/// The session that this one undid, if it is one of `undo`.
fn undone(reader: &Reader, info: &SessionInfo) -> Result<Option<SessionInfo>> {
    if info.state == State::Pruned {
        return Ok(None);
    }
    let id = undone_by(info.open()?.header());
    Ok(id.map(|id| reader.select(&id.to_string())).transpose()?)
}

/// Whether a request that names no session means the one that `undo` last worked on, and not that
/// `undo` itself. It does if that left work over, by failing or by design, or the request asks for something else.
fn goes_on_with(config: &ConfigDir, undo: &SessionInfo, request: &Request) -> Result<bool> {
    let undone = choose::Undone::by(&undo.open()?)?;
    if undone == choose::Undone::Failed || request.from.is_some() {
        return Ok(true);
    } else if request.paths.is_empty() {
        return Ok(undone == choose::Undone::InPart);
    }
    let changes = Changes::read(config, undo, None)?;
    let rows = changes.history.net();
    let is_changed = |path: &PathBuf| rows.iter().flat_map(ends).any(|it| it == path);
    Ok(!paths(request, &changes)?.iter().all(is_changed))
}

fn paths(request: &Request, changes: &Changes) -> Result<Vec<PathBuf>> {
    let absolute = |typed: &PathBuf| choose::absolute(typed, &changes.project);
    request.paths.iter().map(absolute).collect()
}
