//! An event with its names as text, and what several formats work out from it.

use std::borrow::Cow;
use std::fmt::{self, Display};
use std::net::IpAddr;

use aixgate_analysis::words::command_line;
use aixgate_ledger::{
    Block, Body, ChangeKind, EventJson, Filter, Hash, Header, Op, Record, Session, StoredEvent,
    text,
};
use jiff::Timestamp;

use super::Severity;
use super::own::OwnFields;

pub struct Event<'a> {
    pub stored: EventJson<'a>,
    pub header: &'a Header,
    pub raw: &'a StoredEvent<'a>,
    pub session_id: &'a str,
    pub hash: &'a str,
    pub path: Cow<'a, str>,
    pub target: Cow<'a, str>,
    pub exe: Cow<'a, str>,
    pub cwd: Cow<'a, str>,
}

/// What an operation does to a file, in the terms that OCSF and ECS share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileAction {
    Create,
    Read,
    Update,
    Delete,
    Rename,
    SetTimes,
    SetAccess,
    Inspect,
}

impl FileAction {
    /// `None` stands for several changes.
    pub fn of_change(kind: Option<ChangeKind>) -> Self {
        use ChangeKind::*;
        match kind {
            Some(Created | FolderCreated | SpecialCreated | Linked | Symlinked) => Self::Create,
            Some(Deleted | FolderDeleted | SpecialDeleted) => Self::Delete,
            Some(Renamed | Exchanged) => Self::Rename,
            Some(ModeChanged) => Self::SetAccess,
            Some(Modified) | None => Self::Update,
        }
    }
}

/// The other end of a connection.
pub struct Peer<'a> {
    /// An IP address, a host's name or a unix socket's.
    pub address: &'a str,
    pub ip: Option<IpAddr>,
    pub port: Option<u16>,
}

impl Peer<'_> {
    /// The host's name, if it was reached by one.
    pub fn domain(&self) -> Option<&str> {
        (self.ip.is_none() && self.port.is_some()).then_some(self.address)
    }
}

/// Gives `each` the events of a block that pass the filter.
pub fn for_each_event<E>(
    session: &Session,
    block: &Block,
    filter: &Filter,
    mut each: impl FnMut(&Event) -> Result<(), E>,
) -> Result<(), E> {
    let session_id = session.id().to_string();
    for (record, hash) in block.records().zip(block.hashes()) {
        if let Body::Event(raw) = &record.body
            && filter.matches(record.micros, raw)
        {
            Event::with((session, &session_id), &record, raw, hash, &mut each)?;
        }
    }
    Ok(())
}

impl Event<'_> {
    /// Shows `each` the event that `record` holds. The session comes with its id spelled out.
    pub fn with<T>(
        (session, session_id): (&Session, &str),
        record: &Record,
        raw: &StoredEvent,
        hash: Hash,
        each: impl FnOnce(&Event) -> T,
    ) -> T {
        each(&Event {
            stored: EventJson {
                session_id: session.id(),
                header: session.header(),
                record,
                event: raw,
                hash,
            },
            header: session.header(),
            raw,
            session_id,
            hash: &blake3::Hash::from_bytes(hash.0).to_hex(),
            path: text(raw.path),
            target: text(raw.target),
            exe: text(raw.exe),
            cwd: text(raw.cwd),
        })
    }

    pub fn seq(&self) -> u64 {
        self.stored.record.seq
    }

    pub fn time(&self) -> Timestamp {
        self.stored.record.time()
    }

    /// `session:seq`, the same wherever and however often the event is sent.
    pub fn id(&self) -> impl Display {
        fmt::from_fn(|f| write!(f, "{}:{}", self.session_id, self.seq()))
    }

    pub fn is_refused(&self) -> bool {
        self.raw.decision.is_refusal()
    }

    /// Why a connection that was allowed then failed, if this is the end of one that did.
    pub fn connection_error(&self) -> Option<&str> {
        self.raw.traffic()?;
        Some(self.raw.detail.split_once(" error=")?.1)
    }

    pub fn severity(&self) -> Severity {
        match self.is_refused() {
            true => Severity::Warning,
            false => Severity::Info,
        }
    }

    /// For a list of events, as in `deny read /home/dev/.ssh/id_rsa`.
    pub fn message(&self) -> impl Display {
        let subject = [&*self.path, &*self.target, self.raw.detail]
            .into_iter()
            .find(|text| !text.is_empty())
            .unwrap_or_default();
        fmt::from_fn(move |f| write!(f, "{} {} {subject}", self.raw.decision, self.raw.op))
    }

    pub fn args(&self) -> impl Iterator<Item = Cow<'_, str>> {
        self.raw.argv.iter().map(text)
    }

    /// The arguments as a shell would need them, so that their boundaries survive.
    pub fn command_line(&self) -> String {
        command_line(self.args())
    }

    pub fn file_action(&self) -> Option<FileAction> {
        Some(match (self.raw.op, self.raw.detail) {
            (Op::Read | Op::List, _) => FileAction::Read,
            (Op::Stat, _) => FileAction::Inspect,
            (Op::Unlink, _) => FileAction::Delete,
            (Op::Rename, _) => FileAction::Rename,
            (Op::Write, "chmod" | "chown") => FileAction::SetAccess,
            (Op::Write, "utimes") => FileAction::SetTimes,
            (Op::Write, _) if self.raw.existed == Some(false) => FileAction::Create,
            (Op::Write, _) => FileAction::Update,
            (Op::Exec | Op::Connect | Op::Syscall | Op::Note, _) => return None,
        })
    }

    pub fn peer(&self) -> Peer<'_> {
        let whole = match &*self.target {
            "" => &*self.path,
            target => target,
        };
        let (address, port) = whole
            .rsplit_once(':')
            .filter(|_| !whole.starts_with(['/', '@']))
            .and_then(|(host, port)| Some((host.trim_matches(['[', ']']), port.parse().ok()?)))
            .map_or((whole, None), |(host, port)| (host, Some(port)));
        Peer {
            address,
            ip: address.parse().ok(),
            port,
        }
    }

    /// The fields that no standard has a place for.
    pub(super) fn own_fields(&self) -> OwnFields<'_> {
        OwnFields::default()
            .text("kind", "event")
            .text("op", self.raw.op.as_str())
            .text("decision", self.raw.decision.as_str())
            .text("profile", &self.header.profile)
            .text("agent_cmd", &self.header.agent_cmd)
            .text("target", &*self.target)
            .text("detail", self.raw.detail)
            .flag("existed", self.raw.existed)
            .text("rule_source", self.raw.rule_source)
            .text("tool_call", self.raw.tool_call)
    }
}

pub fn file_name(path: &str) -> &str {
    match path.rsplit_once('/') {
        Some((_, name)) if !name.is_empty() => name,
        _ => path,
    }
}
