//! Which recorded change wrote each line of a file.
//!
//! The file's changes are traced back through renames and sessions. Then each version is compared
//! with the one before it, newest first, until every line has been seen to appear.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use aixgate_ledger::{Change, ChangeKind, Content, Filter, Reader, Session, State};
use anyhow::Result;
use similar::DiffOp;

use super::authors::{self, Author};
use super::patch::{LARGEST_COMPARED, compare, lines};
use super::{Contents, path, project_of};
use crate::config::ConfigDir;

#[derive(Debug, Clone)]
pub enum Origin {
    Written(Author),
    /// It was there before any recorded change, or came between two.
    Unrecorded,
    /// A version that would tell was not kept.
    Unknown,
}

/// A change, as far as blame cares.
enum Event {
    Version(PathBuf, Version),
    Renamed(PathBuf, PathBuf),
    Exchanged(PathBuf, PathBuf),
}

struct Version {
    /// `None` is no file.
    before: Option<Content>,
    after: Option<Content>,
    author: Author,
}

/// One origin for each line of `current`, which is what `file` holds now.
pub fn blame(
    config: &ConfigDir,
    reader: &Reader,
    file: &Path,
    current: &[u8],
) -> Result<Vec<Origin>> {
    let sessions = sessions_of(reader, file)?;
    let mut versions = trace(&sessions, file, None)?;
    if versions.is_empty() && !current.is_empty() {
        // It may have been moved outside any session.
        versions = trace(&sessions, file, Some(blake3::hash(current).into()))?;
    }
    let mut contents = Contents::none(config);
    for id in versions
        .iter()
        .map(|it| it.author.session)
        .collect::<HashSet<_>>()
    {
        contents.add(id, true)?;
    }
    let read = |content: Content| {
        (content.size <= LARGEST_COMPARED).then(|| contents.read(content).ok())?
    };
    Ok(attribute(current, &versions, read))
}

/// Those whose project holds the file, or else all, as a policy may grant any folder.
fn sessions_of(reader: &Reader, file: &Path) -> Result<Vec<aixgate_ledger::SessionInfo>> {
    let mut all = reader.sessions(&Filter::default());
    all.retain(|info| info.state != State::Pruned);
    let mut own = Vec::new();
    for info in &all {
        if file.starts_with(project_of(info.open()?.header())) {
            own.push(info.clone());
        }
    }
    Ok(if own.is_empty() { all } else { own })
}

/// The versions of the file, newest first. Sessions that ran side by side are read together.
/// With `content`, the file is the last that was given content of that hash, and has gone since.
fn trace(
    sessions: &[aixgate_ledger::SessionInfo],
    file: &Path,
    content: Option<[u8; 32]>,
) -> Result<Vec<Version>> {
    let (mut groups, mut end) = (Vec::<Vec<_>>::new(), None);
    for info in sessions {
        match groups
            .last_mut()
            .filter(|_| end.is_some_and(|end| info.started < end))
        {
            Some(group) => group.push(info),
            None => groups.push(vec![info]),
        }
        end = end.max(Some(info.ended.unwrap_or(jiff::Timestamp::MAX)));
    }
    let (mut name, mut versions) = (file.to_owned(), Vec::new());
    for group in groups.into_iter().rev() {
        let mut events = Vec::new();
        for info in group {
            events.extend(events_of(&info.open()?)?);
        }
        events.sort_by_key(|(time, _)| *time);
        for (_, event) in events.into_iter().rev() {
            let moved = |from: &Path, to: &Path| {
                Some(from.iter().chain(name.strip_prefix(to).ok()?).collect())
            };
            let earlier_name = match event {
                Event::Version(path, version) => {
                    let is_found = versions.is_empty()
                        && content
                            .is_some_and(|it| version.after.and_then(|it| it.blake3) == Some(it))
                        && !path.exists();
                    versions.extend((is_found || path == name).then_some(version));
                    is_found.then_some(path)
                }
                Event::Renamed(from, to) => moved(&from, &to),
                Event::Exchanged(a, b) => moved(&a, &b).or_else(|| moved(&b, &a)),
            };
            name = earlier_name.unwrap_or(name);
        }
    }
    Ok(versions)
}

fn events_of(session: &Session) -> Result<Vec<(jiff::Timestamp, Event)>> {
    let mut events = Vec::new();
    // The last writer of each file that the session made. One that is renamed over another file
    // was a draft of that file, and the program that wrote the draft is the author.
    let mut made = HashMap::<Vec<u8>, Author>::new();
    authors::read(session, |change: &Change, author| {
        let (name, target, time) = (path(change.path), path(change.target), author.time);
        let version = |after, author| {
            let before = change.before;
            Event::Version(
                name.into(),
                Version {
                    before,
                    after,
                    author,
                },
            )
        };
        match change.kind {
            ChangeKind::Created | ChangeKind::Modified | ChangeKind::Deleted => {
                if change.kind == ChangeKind::Created || made.contains_key(change.path) {
                    made.insert(change.path.into(), author.clone());
                }
                events.push((time, version(change.after, author)));
            }
            ChangeKind::Renamed => {
                let writer = made.remove(change.path);
                if let Some((_, Event::Version(last, saved))) = events.last_mut()
                    && (last.as_path(), saved.after) == (target, change.after)
                    && saved.after.is_some()
                {
                    if let Some(writer) = writer {
                        return saved.author = writer;
                    }
                    events.pop();
                }
                made.extend(writer.map(|writer| (change.target.into(), writer)));
                // Some editors move a file aside and write a new one in its place.
                events.push((time, version(None, author)));
                events.push((time, Event::Renamed(name.into(), target.into())));
            }
            ChangeKind::Exchanged => {
                events.push((time, Event::Exchanged(name.into(), target.into())))
            }
            // The lines of a new hard link are those of the file that it names.
            ChangeKind::Linked => {
                events.pop_if(|(_, last)| matches!(last, Event::Version(last, _) if last == name));
                events.push((time, Event::Renamed(target.into(), name.into())));
            }
            _ => {}
        }
    })?;
    Ok(events)
}

/// The lines that still have no origin, as they stand in one version.
struct Pending {
    text: Vec<u8>,
    /// For each line of `text`, the line of the present file that it is, if any.
    lines: Vec<Option<usize>>,
    origins: Vec<Origin>,
}

impl Pending {
    /// Goes back to an earlier version. The lines that it lacks have this origin.
    fn go_back(&mut self, earlier: Vec<u8>, origin: &Origin) {
        let (old, new) = (lines(&earlier), lines(&self.text));
        let mut carried = vec![None; old.len()];
        for op in compare(&old, &new) {
            if let DiffOp::Equal { .. } = op {
                carried[op.old_range()].swap_with_slice(&mut self.lines[op.new_range()]);
            }
        }
        for line in std::mem::replace(&mut self.lines, carried)
            .into_iter()
            .flatten()
        {
            self.origins[line] = origin.clone();
        }
        self.text = earlier;
    }
}

fn attribute(
    current: &[u8],
    versions: &[Version],
    read: impl Fn(Content) -> Option<Vec<u8>>,
) -> Vec<Origin> {
    let count = lines(current).len();
    let mut pending = Pending {
        text: current.into(),
        lines: (0..count).map(Some).collect(),
        origins: vec![Origin::Unrecorded; count],
    };
    let hash = |content: Option<Content>| content?.blake3;
    let first_replaced: HashMap<_, _> = (versions.iter().enumerate())
        .filter_map(|(place, it)| Some((hash(it.before)?, place)))
        .collect();
    let mut next = 0;
    while let Some(version) = versions
        .get(next)
        .filter(|_| pending.lines.iter().any(Option::is_some))
    {
        next += 1;
        let Some(after) = version.after else { continue };
        // A file that was removed and made again was rewritten.
        let removed = versions
            .get(next)
            .filter(|it| it.after.is_none() && it.author.session == version.author.session);
        let mut before = version.before.or(removed.and_then(|it| it.before));
        // Bringing back an earlier version, as `undo` and `git stash pop` do, writes no line.
        if let Some(&place) = hash(Some(after))
            .and_then(|it| first_replaced.get(&it))
            .filter(|&&it| it >= next)
        {
            (next, before) = (place + 1, Some(after));
        }
        let written = Origin::Written(version.author.clone());
        for (content, origin) in [(Some(after), &Origin::Unrecorded), (before, &written)] {
            if hash(content) == Some(blake3::hash(&pending.text).into()) {
                continue;
            }
            match content.map_or(Some(Vec::new()), &read) {
                Some(text) => pending.go_back(text, origin),
                None => pending.go_back(Vec::new(), &Origin::Unknown),
            }
        }
    }
    pending.origins
}
