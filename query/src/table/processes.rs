//! `processes`: one row for each program that was started.

use std::collections::HashMap;

use aixgate_ledger::{Body, Decision, Op, Record, StoredEvent, text};
use jiff::Timestamp;

use super::Opened;
use crate::Selection;

#[derive(Debug, Clone)]
pub struct Process {
    session_id: String,
    /// Of its exec event. Unlike a pid, it is never used twice in a session.
    pub seq: u64,
    pub pid: u32,
    pub ppid: Option<u32>,
    /// The program that started it, or that it replaced.
    pub parent_seq: Option<u64>,
    pub program: String,
    pub argv: Vec<String>,
    pub cwd: String,
    pub tool_call: String,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    pub status: Option<i32>,
}

/// Puts a session's execs and exits together.
pub struct Processes {
    session_id: String,
    all: Vec<Process>,
    /// The place in `all` of what each living pid runs.
    living: HashMap<u32, usize>,
}

impl Processes {
    pub fn new(opened: &Opened) -> Self {
        Self {
            session_id: opened.id.clone(),
            all: Vec::new(),
            living: HashMap::new(),
        }
    }

    /// Those of a session that may have been running within the selection's times.
    pub fn read(selection: &Selection, opened: &Opened) -> Vec<Process> {
        let mut processes = Self::new(opened);
        opened.walk(selection, |record| processes.add(record));
        let mut all = processes.finish();
        all.retain(|process| super::overlaps(selection.filter(), process.started, process.ended));
        all
    }

    pub fn add(&mut self, record: &Record) {
        match &record.body {
            Body::Event(event)
                if (event.op, event.decision) == (Op::Exec, Decision::Allow)
                    && event.existed != Some(false) =>
            {
                self.start(record, event)
            }
            Body::Exit { pid, status } => {
                if let Some(place) = self.living.remove(pid) {
                    self.all[place].ended = Some(record.time());
                    self.all[place].status = *status;
                }
            }
            _ => {}
        }
    }

    /// What `pid` runs, as of the records added so far.
    pub fn of(&self, pid: u32) -> Option<&Process> {
        self.living.get(&pid).map(|&place| &self.all[place])
    }

    /// In the order they started, so a parent comes before its children.
    pub fn finish(self) -> Vec<Process> {
        self.all
    }

    fn start(&mut self, record: &Record, event: &StoredEvent) {
        let place = self.all.len();
        // Under another parent, the pid is a new process's, and the old one's end went unseen.
        let replaced = self.living.insert(event.pid, place);
        let replaced = replaced.filter(|&old| self.all[old].ppid == event.ppid);
        if let Some(old) = replaced {
            self.all[old].ended = Some(record.time());
        }
        let by_pid = event.ppid.filter(|&ppid| ppid != event.pid);
        let parent = replaced.or_else(|| self.living.get(&by_pid?).copied());
        self.all.push(Process {
            session_id: self.session_id.clone(),
            seq: record.seq,
            pid: event.pid,
            ppid: event.ppid,
            parent_seq: parent.map(|parent| self.all[parent].seq),
            program: text(event.path).into(),
            argv: event.argv.iter().map(|arg| text(arg).into()).collect(),
            cwd: text(event.cwd).into(),
            tool_call: event.tool_call.into(),
            started: record.time(),
            ended: None,
            status: None,
        });
    }
}

columns! { Process, |row|
    session_id: Text = row.session_id.as_str(),
    seq: Int = row.seq,
    pid: Int = row.pid,
    ppid: Int = row.ppid,
    parent_seq: Int = row.parent_seq,
    program: Text = row.program.as_str(),
    argv: Words = row.argv.as_slice(),
    cwd: Text = row.cwd.as_str(),
    started: Time = row.started,
    ended: Time = row.ended,
    status: Int = row.status,
    tool_call: Text = row.tool_call.as_str(),
}
