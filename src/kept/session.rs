//! What one session changed, read back for `diff` and `undo`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use aixgate_ledger::{
    Body, Change, ChangeKind, Header, Session, SessionId, SessionInfo, State as Ending,
};
use anyhow::{Context, Result};

use super::contents::Log;
use super::pack::Logged;
use super::replay::{Replayed, replay};
use super::{Contents, LeftOut, bytes, is_move, path, project_of};
use crate::config::ConfigDir;
use crate::history::{History, Net, State};
use crate::report::steps::{Step, Steps};

/// For so many microseconds into a step, a close can still belong to the step before.
const LATE_CLOSE: i64 = 1_000_000;

/// When a path was last changed, in microseconds since 1970. Without a hash, a file's times are
/// all that can show a later change.
#[derive(Debug, Clone, Copy)]
pub struct When {
    pub changed: i64,
    /// A program may set a file's times after it has written it, but not after this.
    pub session_ended: i64,
}

pub type Row = Net<When>;

pub struct Changes {
    pub id: SessionId,
    pub header: Header,
    pub project: PathBuf,
    /// The start of the session, or of the step that the changes are read from.
    pub since: i64,
    pub first_step: Option<Step>,
    pub history: History<When>,
    pub contents: Contents,
    pub left_out: LeftOut,
    /// Whether the session has a pack.
    pub was_kept: bool,
    /// What the session wrote before the step that the changes are read from.
    pub earlier_versions: HashSet<[u8; 32]>,
    /// The other hard links of files that were changed.
    pub links: HashMap<PathBuf, Vec<PathBuf>>,
    /// Folders that were renamed with no note of what was in them.
    pub unlisted: Vec<PathBuf>,
    /// The folders whose listings are complete, until their renames follow.
    listed: HashSet<PathBuf>,
}

impl Changes {
    /// Adds what a later session of `undo` did about these changes.
    pub fn add_undo(&mut self, info: &SessionInfo) -> Result<()> {
        let log = self.contents.add_with_log(info)?;
        self.add(info, &info.open()?, &log, true)
    }

    /// All that the session changed, or what it changed from one of its steps on.
    pub fn read(config: &ConfigDir, info: &SessionInfo, from: Option<u32>) -> Result<Self> {
        let session = info.open()?;
        let mut contents = Contents::none(config);
        let log = contents.add_with_log(info)?;
        let project = project_of(session.header());
        let first_step = from.map(|number| find_step(&session, number)).transpose()?;
        let mut changes = Self {
            id: info.id,
            header: session.header().clone(),
            since: (first_step.as_ref()).map_or(info.started.as_microsecond(), |it| it.started),
            first_step,
            history: History::default(),
            contents,
            left_out: LeftOut::new(log.left_out.as_deref().unwrap_or_default(), Some(&project))?,
            was_kept: log.left_out.is_some(),
            project,
            earlier_versions: HashSet::new(),
            links: HashMap::new(),
            unlisted: Vec::new(),
            listed: HashSet::new(),
        };
        changes.add(info, &session, &log, false).map(|()| changes)
    }

    fn add(
        &mut self,
        info: &SessionInfo,
        session: &Session,
        log: &Log,
        is_undo: bool,
    ) -> Result<()> {
        let killed = log.last_write;
        let ended = info.ended.map_or(0, |it| it.as_microsecond());
        let session_ended = if info.state == Ending::Sealed {
            ended
        } else {
            ended.max(killed)
        };
        let at = |changed| When {
            changed,
            session_ended,
        };
        let first = self
            .first_step
            .as_ref()
            .filter(|_| !is_undo)
            .map(|it| (it.number, it.first_seq));
        let mut steps = Steps::new(session.header());
        let mut has_begun = first.is_none();
        replay(session, log, |replayed| match replayed {
            Replayed::Record(record) => {
                let step = first.and_then(|_| steps.add(record));
                has_begun |= first.is_some_and(|(_, seq)| record.seq >= seq);
                if let Body::Change(change) = &record.body {
                    // A file's close can be recorded just after the next step has begun. Later
                    // changes to the same file build on it, so once there is one, all count.
                    let is_late = step.zip(first).is_some_and(|(step, first)| step < first.0)
                        && matches!(change.kind, ChangeKind::Created | ChangeKind::Modified)
                        && record.micros - self.since < LATE_CLOSE
                        && self.history.after(change.path).is_none();
                    match has_begun && !is_late {
                        true => self.take(change, at(record.micros)),
                        false => self.earlier_versions.extend(version(&State::after(change))),
                    }
                }
            }
            Replayed::Unsigned(logged) => self.take(&logged.change, at(logged.micros)),
            Replayed::Unfinished(Logged { change, .. }) => match State::after(&change) {
                State::File { content: None, .. }
                    if matches!(change.kind, ChangeKind::Created | ChangeKind::Modified) =>
                {
                    self.history.add_unknown_write(
                        change.path,
                        &State::before(&change),
                        at(killed),
                    );
                }
                _ => self.take(&change, at(killed)),
            },
            Replayed::Seen(fact) if has_begun => self.take_fact(&fact, at(session_ended)),
            Replayed::Seen(_) => {}
        })
    }

    fn take(&mut self, change: &Change, when: When) {
        if is_move(change) {
            let ends = [
                (change.path, State::before(change)),
                (change.target, State::after(change)),
            ];
            let moved = ends.iter().take(if change.kind == ChangeKind::Exchanged {
                2
            } else {
                1
            });
            for (folder, _) in moved.filter(|(_, state)| state.is_folder()) {
                let is_covered = ends.iter().any(|(end, _)| !self.left_out.has(path(end)));
                if !self.listed.remove(path(folder)) && is_covered {
                    self.unlisted.push(path(folder).into());
                }
            }
        }
        if !super::is_draft(path(change.path)) {
            self.history.add(change, when);
        }
    }

    fn take_fact(&mut self, fact: &Change, when: When) {
        let (name, other) = (path(fact.path), path(fact.target));
        match fact.kind {
            ChangeKind::Linked => {
                self.links
                    .entry(name.into())
                    .or_default()
                    .push(other.into());
                self.links
                    .entry(other.into())
                    .or_default()
                    .push(name.into());
            }
            ChangeKind::Renamed => drop(self.listed.insert(name.into())),
            _ => self.history.know(fact.path, &State::before(fact), when),
        }
    }

    /// Whether some end of the row is not left out.
    pub fn is_covered(&self, row: &Row) -> bool {
        ends(row).any(|path| !self.left_out.has(path))
    }

    /// What the last record about a path left there.
    pub fn after(&self, path: &Path) -> Option<(&State, When)> {
        self.history.after(bytes(path))
    }
}

/// Where it was, and where it is.
pub fn ends<T>(row: &Net<T>) -> impl Iterator<Item = &Path> {
    [&row.old_path, &row.new_path]
        .into_iter()
        .filter_map(Option::as_deref)
}

/// Names a file's content or a symlink's text.
pub fn version(state: &State) -> Option<[u8; 32]> {
    match state {
        State::Symlink(text) => Some(blake3::hash(text).into()),
        state => state.hash(),
    }
}

fn find_step(session: &Session, number: u32) -> Result<Step> {
    let mut steps = Steps::new(session.header());
    replay(session, &Log::default(), |replayed| {
        if let Replayed::Record(record) = replayed {
            steps.add(record);
        }
    })?;
    let (steps, id) = (steps.finish(), session.id());
    let count = steps.len();
    steps.into_iter().find(|it| it.number == number).with_context(|| {
        format!("there is no step {number}: session {id} has {count}, which `aixgate audit show {id}` lists")
    })
}
