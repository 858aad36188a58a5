use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use aixgate_ledger::{
    Block, Body, Decision, Filter, Op, PublicKey, Reader, Record, SessionId, Verdict, VerifyOptions,
};

use super::Error;
use crate::config::ConfigDir;

/// A ledger to read. Each call sees it as it is then, and none changes it.
#[derive(Debug, Clone)]
pub struct Ledger(PathBuf);

/// One decision. A field that does not apply is empty.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Event {
    /// Its place in the session.
    pub seq: u64,
    /// By the host's clock.
    pub time: SystemTime,
    /// The process that asked, as the host numbers it.
    pub pid: u32,
    /// The program that it was running.
    pub exe: PathBuf,
    /// What it asked for.
    pub op: Op,
    /// Canonical and absolute.
    pub path: PathBuf,
    /// The other end of a rename, link or connection.
    pub target: OsString,
    /// The arguments of an exec, with secrets masked.
    pub argv: Vec<OsString>,
    /// What kind of write it was, the name of a system call, or a note's text.
    pub detail: String,
    /// What it was told.
    pub decision: Decision,
    /// Such as `redact:**/.env`.
    pub rule: String,
    /// The file and line that the rule comes from.
    pub rule_source: String,
}

impl Ledger {
    /// The user's own, in the config folder.
    pub fn own() -> Result<Self, Error> {
        let config = ConfigDir::locate().map_err(|error| Error::Ledger(format!("{error:#}")))?;
        Ok(Self(config.path().join("ledger")))
    }

    /// A ledger folder or a bundle.
    pub fn at(path: impl AsRef<Path>) -> Self {
        Self(path.as_ref().into())
    }

    /// Its sessions, in the order in which they began.
    pub fn sessions(&self) -> Result<Vec<SessionId>, Error> {
        let reader = Reader::open(&self.0)?;
        if let Some(finding) = reader.finding() {
            return Err(Error::Tampered(finding.to_string()));
        }
        let sessions = reader.sessions(&Filter::default());
        Ok(sessions.iter().map(|info| info.id).collect())
    }

    /// A session's events in order, each checked against its signature. A long session is never
    /// in memory as a whole.
    pub fn events(
        &self,
        session: SessionId,
    ) -> Result<impl Iterator<Item = Result<Event, Error>> + use<>, Error> {
        let session = Reader::open(&self.0)?
            .select(&session.to_string())?
            .open()?;
        let events = |block: Block| block.records().filter_map(event).map(Ok).collect();
        let blocks = session.blocks(0, &Filter::default())?;
        Ok(blocks.flat_map(move |block| {
            let block = block.and_then(|it| it.load());
            block.map_or_else(|error| vec![Err(error.into())], events)
        }))
    }

    /// The first public key, by the ledger's own word. Take it at enrolment and keep it elsewhere:
    /// one that comes with the evidence proves nothing about it.
    pub fn key(&self) -> Result<PublicKey, Error> {
        let key = Reader::open(&self.0)?.key();
        key.ok_or_else(|| Error::Tampered("the ledger has lost its first entry".into()))
    }

    /// Checks all of it against its first public key, as `aixgate audit verify --key` does. That
    /// command also says what is wrong, and where.
    pub fn verify(&self, key: PublicKey) -> Result<Verdict, Error> {
        let options = VerifyOptions {
            key: Some(key),
            ..VerifyOptions::default()
        };
        Ok(aixgate_ledger::verify(&self.0, &options)?.verdict)
    }
}

fn event(record: Record) -> Option<Event> {
    let Body::Event(event) = &record.body else {
        return None;
    };
    let name = |bytes: &[u8]| OsString::from_vec(bytes.into());
    Some(Event {
        seq: record.seq,
        time: SystemTime::UNIX_EPOCH + Duration::from_micros(record.micros.max(0) as u64),
        pid: event.pid,
        exe: name(event.exe).into(),
        op: event.op,
        path: name(event.path).into(),
        target: name(event.target),
        argv: event.argv.iter().map(name).collect(),
        detail: event.detail.into(),
        decision: event.decision,
        rule: event.rule.into(),
        rule_source: event.rule_source.into(),
    })
}

impl From<aixgate_ledger::Error> for Error {
    fn from(error: aixgate_ledger::Error) -> Self {
        match error {
            aixgate_ledger::Error::Tampered(_) => Self::Tampered(error.to_string()),
            _ => Self::Ledger(error.to_string()),
        }
    }
}
