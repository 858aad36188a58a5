//! `connections` and `requests`: each decision on the network, joined with how it ended.

use std::collections::{HashMap, VecDeque};

use aixgate_ledger::{Body, Decision, Op, Record, StoredEvent, Traffic, text};
use jiff::Timestamp;

use super::Opened;
use crate::Selection;

/// One connection to a host and port.
pub struct ConnectionRow(Exchange);

/// One request that a credential was put into, or kept from.
pub struct RequestRow(Exchange);

struct Exchange {
    session_id: String,
    time: Timestamp,
    ended: Option<Timestamp>,
    seq: u64,
    pid: u32,
    exe: String,
    tool_call: String,
    decision: Decision,
    rule: String,
    target: String,
    /// The credential, the method and the path.
    request: Option<[String; 3]>,
    address: String,
    status: Option<u32>,
    traffic: Option<Traffic>,
    error: String,
}

impl Exchange {
    fn of(opened: &Opened, record: &Record, event: &StoredEvent) -> Self {
        let request = event.request();
        let field = |key| event.connection_field(key).unwrap_or_default().to_owned();
        let traffic = request.map_or(event.traffic(), |it| it.traffic);
        Self {
            session_id: opened.id.clone(),
            time: record.time(),
            ended: traffic.map(|_| record.time()),
            seq: record.seq,
            pid: event.pid,
            exe: text(event.exe).into(),
            tool_call: event.tool_call.into(),
            decision: event.decision,
            rule: event.rule.into(),
            target: text(event.target).into(),
            request: request.map(|it| [it.credential, it.method, it.path].map(String::from)),
            address: field("address"),
            status: request.and_then(|it| it.status).map(u32::from),
            traffic,
            error: field("error"),
        }
    }

    /// An end does not name its decision. It goes with the oldest open one that is like it.
    fn read(selection: &Selection, opened: &Opened, requests: bool) -> Vec<Self> {
        let mut rows: Vec<Self> = Vec::new();
        let mut open: HashMap<_, VecDeque<usize>> = HashMap::new();
        opened.walk(selection, |record| {
            let Body::Event(event) = &record.body else {
                return;
            };
            let is_socket = !event.path.is_empty() || event.target.starts_with(b"@");
            if event.op != Op::Connect || is_socket || event.request().is_some() != requests {
                return;
            }
            let row = Self::of(opened, record, event);
            let likeness = (
                row.pid,
                row.rule.clone(),
                row.target.clone(),
                row.request.clone(),
            );
            let alike = open.entry(likeness).or_default();
            match row.traffic.and_then(|_| alike.pop_front()) {
                Some(place) => {
                    let first = &mut rows[place];
                    (first.ended, first.traffic, first.status) =
                        (row.ended, row.traffic, row.status);
                    (first.address, first.error) = (row.address, row.error);
                }
                None => {
                    alike.extend(row.traffic.is_none().then_some(rows.len()));
                    rows.push(row);
                }
            }
        });
        let filter = selection.filter();
        rows.retain(|row| {
            super::overlaps(filter, row.time, row.ended.or(Some(row.time)))
                && (!filter.denied_only || row.decision.is_refusal())
        });
        rows
    }

    /// An IPv6 address is without its brackets.
    fn host(&self) -> &str {
        let host = self
            .target
            .rsplit_once(':')
            .map_or(&*self.target, |it| it.0);
        host.trim_matches(['[', ']'])
    }

    fn port(&self) -> Option<u32> {
        self.target.rsplit_once(':')?.1.parse().ok()
    }

    fn of_request(&self, part: usize) -> Option<&str> {
        Some(&self.request.as_ref()?[part])
    }
}

impl ConnectionRow {
    pub fn read(selection: &Selection, opened: &Opened) -> Vec<Self> {
        let rows = Exchange::read(selection, opened, false);
        rows.into_iter().map(Self).collect()
    }
}

impl RequestRow {
    pub fn read(selection: &Selection, opened: &Opened) -> Vec<Self> {
        let rows = Exchange::read(selection, opened, true);
        rows.into_iter().map(Self).collect()
    }
}

columns! { ConnectionRow, |row|
    ts: Time = row.0.time,
    ended: Time = row.0.ended,
    session_id: Text = row.0.session_id.as_str(),
    seq: Int = row.0.seq,
    host: Text = row.0.host(),
    port: Int = row.0.port(),
    decision: Text = row.0.decision.as_str(),
    rule: Text = row.0.rule.as_str(),
    address: Text = row.0.address.as_str(),
    sent: Int = row.0.traffic.map(|it| it.sent),
    received: Int = row.0.traffic.map(|it| it.received),
    error: Text = row.0.error.as_str(),
    pid: Int = row.0.pid,
    exe: Text = row.0.exe.as_str(),
    tool_call: Text = row.0.tool_call.as_str(),
}

columns! { RequestRow, |row|
    ts: Time = row.0.time,
    ended: Time = row.0.ended,
    session_id: Text = row.0.session_id.as_str(),
    seq: Int = row.0.seq,
    credential: Text = row.0.of_request(0),
    method: Text = row.0.of_request(1),
    host: Text = row.0.host(),
    port: Int = row.0.port(),
    path: Text = row.0.of_request(2),
    decision: Text = row.0.decision.as_str(),
    rule: Text = row.0.rule.as_str(),
    status: Int = row.0.status,
    sent: Int = row.0.traffic.map(|it| it.sent),
    received: Int = row.0.traffic.map(|it| it.received),
    error: Text = row.0.error.as_str(),
    pid: Int = row.0.pid,
    exe: Text = row.0.exe.as_str(),
    tool_call: Text = row.0.tool_call.as_str(),
}
