//! `events`: one row for each decision.

use std::cell::OnceCell;

use aixgate_ledger::{Block, Filter, Hash, Header, StoredEvent};

use super::Opened;
use crate::Value;

/// The events of one block.
pub struct Events<'a> {
    opened: &'a Opened,
    block: Block,
    /// Worked out only if a row is asked for its hash.
    hashes: OnceCell<Vec<Hash>>,
}

pub struct EventRow<'a> {
    pub micros: i64,
    pub seq: u64,
    pub event: StoredEvent<'a>,
    of: &'a Events<'a>,
}

impl<'a> Events<'a> {
    pub fn new(opened: &'a Opened, block: Block) -> Self {
        Self {
            opened,
            block,
            hashes: OnceCell::new(),
        }
    }

    pub fn rows(&'a self, filter: &'a Filter) -> impl Iterator<Item = EventRow<'a>> {
        let events = self.block.events();
        let wanted = events.filter(|(_, micros, event)| filter.matches(*micros, event));
        wanted.map(move |(seq, micros, event)| EventRow {
            micros,
            seq,
            event,
            of: self,
        })
    }
}

impl EventRow<'_> {
    fn header(&self) -> &Header {
        self.of.opened.session.header()
    }

    fn hash(&self) -> Option<String> {
        let hashes = self
            .of
            .hashes
            .get_or_init(|| self.of.block.hashes().collect());
        let place = self.seq - self.of.block.first_seq();
        hashes.get(place as usize).map(Hash::to_string)
    }
}

columns! { EventRow<'_>, |row|
    ts: Time = Value::Time(row.micros),
    profile: Text = row.header().profile.as_str(),
    pid: Int = row.event.pid,
    session_id: Text = row.of.opened.id.as_str(),
    op: Text = row.event.op.as_str(),
    path: Text = row.event.path,
    decision: Text = row.event.decision.as_str(),
    rule: Text = row.event.rule,
    agent_cmd: Text = row.header().agent_cmd.as_str(),
    seq: Int = row.seq,
    hash: Text = row.hash(),
    exe: Text = row.event.exe,
    argv: Words = row.event.argv,
    target: Text = row.event.target,
    detail: Text = row.event.detail,
    existed: Bool = row.event.existed,
    rule_source: Text = row.event.rule_source,
    tool_call: Text = row.event.tool_call,
    ppid: Int = row.event.ppid,
    cwd: Text = row.event.cwd,
    host: Text = row.header().host.as_str(),
    user: Text = row.header().user.as_str(),
}
