//! `changes`: one row each time a file, folder or link was made, changed, removed or renamed.

use std::collections::HashMap;

use aixgate_ledger::{Body, ChangeKind, Content, Hash, Op, Record, text};
use jiff::Timestamp;

use super::Opened;
use crate::Selection;

#[derive(Debug, Clone)]
pub struct ChangeRow {
    session_id: String,
    pub time: Timestamp,
    pub seq: u64,
    pub pid: u32,
    pub kind: ChangeKind,
    pub path: String,
    pub target: String,
    pub before: Option<Content>,
    pub after: Option<Content>,
    pub mode_before: Option<u32>,
    pub mode_after: Option<u32>,
    pub link_before: String,
    pub link_after: String,
    pub exe: String,
    pub tool_call: String,
}

/// A change names only a pid. Its program and label are those of that pid's latest request to
/// change something.
pub struct Authors {
    session_id: String,
    latest: HashMap<u32, (String, String)>,
}

impl Authors {
    pub fn new(opened: &Opened) -> Self {
        Self {
            session_id: opened.id.clone(),
            latest: HashMap::new(),
        }
    }

    /// Takes each record in turn, and gives the row of one that is a change.
    pub fn add(&mut self, record: &Record) -> Option<ChangeRow> {
        match &record.body {
            Body::Event(event) if matches!(event.op, Op::Write | Op::Unlink | Op::Rename) => {
                let author = (text(event.exe).into(), event.tool_call.into());
                self.latest.insert(event.pid, author);
                None
            }
            Body::Change(change) => {
                let (exe, tool_call) = self.latest.get(&change.pid).cloned().unwrap_or_default();
                Some(ChangeRow {
                    session_id: self.session_id.clone(),
                    time: record.time(),
                    seq: record.seq,
                    pid: change.pid,
                    kind: change.kind,
                    path: text(change.path).into(),
                    target: text(change.target).into(),
                    before: change.before,
                    after: change.after,
                    mode_before: change.mode_before,
                    mode_after: change.mode_after,
                    link_before: text(change.link_before).into(),
                    link_after: text(change.link_after).into(),
                    exe,
                    tool_call,
                })
            }
            _ => None,
        }
    }
}

impl ChangeRow {
    /// Those of a session that fall within the selection's times and path.
    pub fn read(selection: &Selection, opened: &Opened) -> Vec<Self> {
        let filter = selection.filter();
        let mut authors = Authors::new(opened);
        let mut rows = Vec::new();
        opened.walk(selection, |record| {
            if let (Some(row), Body::Change(change)) = (authors.add(record), &record.body)
                && super::overlaps(filter, row.time, Some(row.time))
                && filter.path.as_ref().is_none_or(|glob| {
                    glob.matches(change.path)
                        || !change.target.is_empty() && glob.matches(change.target)
                })
            {
                rows.push(row);
            }
        });
        rows
    }
}

columns! { ChangeRow, |row|
    ts: Time = row.time,
    session_id: Text = row.session_id.as_str(),
    seq: Int = row.seq,
    kind: Text = row.kind.as_str(),
    path: Text = row.path.as_str(),
    target: Text = row.target.as_str(),
    size_before: Int = row.before.map(|content| content.size),
    size_after: Int = row.after.map(|content| content.size),
    blake3_before: Text = row.before.and_then(|content| Some(Hash(content.blake3?).to_string())),
    blake3_after: Text = row.after.and_then(|content| Some(Hash(content.blake3?).to_string())),
    pid: Int = row.pid,
    exe: Text = row.exe.as_str(),
    tool_call: Text = row.tool_call.as_str(),
    mode_before: Text = row.mode_before.map(|mode| format!("{mode:06o}")),
    mode_after: Text = row.mode_after.map(|mode| format!("{mode:06o}")),
    link_before: Text = row.link_before.as_str(),
    link_after: Text = row.link_after.as_str(),
}
