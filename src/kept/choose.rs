//! Finding the sessions and the paths that `diff`, `undo` and `blame` are about.

use std::path::{Component, Path, PathBuf};

use aixgate_ledger::{Error, Filter, Header, Reader, Session, SessionId, SessionInfo, State};
use anyhow::{Context, Result, bail, ensure};

use super::{Changes, ends, project_of};
use crate::config::ConfigDir;
use crate::nofollow;
use crate::text::printable;

/// The user's own ledger.
pub fn ledger(config: &ConfigDir) -> Result<Reader> {
    ensure!(
        std::env::var_os("AIXGATE_ACTIVE").is_none(),
        "no sandbox can read the ledger or the kept contents; run this outside"
    );
    let reader = match Reader::open(&config.path().join("ledger")) {
        Err(Error::NoLedger(_)) => {
            bail!("no session is recorded yet; start one with `aixgate run`")
        }
        reader => reader?,
    };
    match reader.finding() {
        Some(finding) => Err(Error::Tampered(finding.clone()).into()),
        None => Ok(reader),
    }
}

/// The named session, or else the latest of the project that the working folder lies in.
pub fn session(reader: &Reader, name: Option<&str>) -> Result<SessionInfo> {
    if let Some(name) = name {
        return Ok(reader.select(name)?);
    }
    let here = std::env::current_dir().context("cannot find the working folder")?;
    let sessions = reader.sessions(&Filter::default()).into_iter().rev();
    for info in sessions.filter(|info| info.state != State::Pruned) {
        let session = info.open().context(
            "cannot tell which session is this project's latest; name one with --session",
        )?;
        let project = project_of(session.header());
        // A review only finishes what a run began.
        if crate::session::is_outside(session.header()) && undone_by(session.header()).is_none() {
            continue;
        }
        // A session without a project was started in a folder such as the home, which holds many.
        if project == here || session.header().project.is_some() && here.starts_with(project) {
            return Ok(info);
        }
    }
    bail!(
        "no session is recorded for the project in {}; `aixgate audit sessions` lists all, and --session names one",
        printable(here)
    )
}

/// The session that a session of `undo` was about.
pub fn undone_by(header: &Header) -> Option<SessionId> {
    match &header.command[..] {
        [_, command, _, id, ..] if command == "undo" && crate::session::is_outside(header) => {
            id.parse().ok()
        }
        _ => None,
    }
}

/// How far a session of `undo` got with the session that it was about.
#[derive(PartialEq)]
pub enum Undone {
    Wholly,
    /// It was given paths or a step.
    InPart,
    Failed,
}

impl Undone {
    pub fn by(undo: &Session) -> Result<Self> {
        let plain = ["aixgate", "undo", "--session", "ID"];
        Ok(match undo.outcome()?.map(|it| it.status) {
            Some(0) if undo.header().command.len() > plain.len() => Self::InPart,
            Some(0) => Self::Wholly,
            _ => Self::Failed,
        })
    }
}

/// The same as [`session`], but an `undo` that left work over stands for the session that it was about.
pub fn session_to_show(reader: &Reader, name: Option<&str>) -> Result<SessionInfo> {
    let info = session(reader, name)?;
    if name.is_some() {
        return Ok(info);
    }
    let opened = info.open()?;
    match undone_by(opened.header()) {
        Some(id) if Undone::by(&opened)? != Undone::Wholly => Ok(reader.select(&id.to_string())?),
        _ => Ok(info),
    }
}

/// For when the default session has nothing to show or undo.
pub const EARLIER: &str =
    "`aixgate audit sessions --project .` lists earlier sessions, and --session names one";

/// Fails if the session changed files of which it kept nothing.
pub fn ensure_kept(changes: &Changes) -> Result<()> {
    let id = changes.id;
    if changes.was_kept {
        return Ok(());
    }
    ensure!(
        cfg!(target_os = "linux"),
        "on macOS aixgate cannot see a change before it happens, so it keeps no contents, and cannot show or undo what session {id} changed"
    );
    let is_off = changes.header.policy.pointer("/audit/keep_contents") == Some(&false.into());
    ensure!(
        changes
            .history
            .net()
            .iter()
            .all(|row| ends(row).all(|it| !it.starts_with(&changes.project))),
        "session {id} has no kept contents: {}\n`aixgate audit show {id}` still lists what it changed",
        match is_off {
            true => "its policy has `audit.keep_contents: false`",
            false =>
                "they have expired or made way for newer ones, could not be written, or the session is older than the store",
        }
    );
    Ok(())
}

/// A path that the user typed, as the ledger would have it. It need not exist.
///
/// Symlinks are followed only on the way to the project, since one inside it may be the agent's.
pub fn absolute(typed: &Path, project: &Path) -> Result<PathBuf> {
    let here = std::env::current_dir().context("cannot find the working folder")?;
    let mut path = PathBuf::new();
    let typed = here.join(typed);
    let mut parts = typed.components().peekable();
    while let Some(part) = parts.next() {
        let next = nofollow::join(&path, part.as_ref());
        let follows = matches!(part, Component::Normal(_)) && !path.starts_with(project);
        path = match next.canonicalize() {
            Ok(real) if follows && (parts.peek().is_some() || real == project) => real,
            _ => next,
        };
    }
    Ok(path)
}
