//! A throwaway ledger, and ways to fill it and read it back.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use aixgate_ledger::*;
use ed25519_dalek::SigningKey;
use tempfile::TempDir;

pub struct Host {
    pub dir: TempDir,
    pub ledger: Ledger,
    pub key: PublicKey,
}

impl Host {
    pub fn new() -> Self {
        Self::at(tempfile::tempdir().unwrap())
    }

    fn at(dir: TempDir) -> Self {
        let ledger = Ledger::open(dir.path()).unwrap();
        let key = Ledger::stored_key(dir.path()).unwrap().unwrap();
        Self { dir, ledger, key }
    }

    pub fn folder(&self) -> PathBuf {
        self.dir.path().join("ledger")
    }

    pub fn begin(&self) -> (SessionId, SessionWriter) {
        self.begin_with(WriterOptions::default())
    }

    pub fn begin_with(&self, options: WriterOptions) -> (SessionId, SessionWriter) {
        let id = SessionId::generate();
        let writer = self.ledger.begin(id, header(), options).unwrap();
        // Tests copy and edit files, so the writer must be at rest.
        commit(&writer);
        (id, writer)
    }

    /// A sealed session of `count` reads.
    pub fn sealed(&self, count: usize) -> SessionId {
        let (id, writer) = self.begin();
        reads(&writer, count);
        writer.seal(Outcome::default()).unwrap();
        id
    }

    pub fn options(&self) -> VerifyOptions {
        VerifyOptions {
            key: Some(self.key),
            ..VerifyOptions::default()
        }
    }

    pub fn verify(&self) -> Report {
        verify(&self.folder(), &self.options()).unwrap()
    }

    pub fn open(&self, id: SessionId) -> Session {
        let reader = Reader::open(&self.folder()).unwrap();
        reader.select(&id.to_string()).unwrap().open().unwrap()
    }

    pub fn session_file(&self, id: SessionId) -> PathBuf {
        self.folder().join(format!("sessions/{id}.redb"))
    }

    /// A bundle of these sessions, or of all if none is named.
    pub fn bundle(&self, only: &[SessionId]) -> PathBuf {
        let reader = Reader::open(&self.folder()).unwrap();
        let mut sessions = reader.sessions(&Filter::default());
        sessions.retain(|info| only.is_empty() || only.contains(&info.id));
        let path = self.dir.path().join("evidence.bundle");
        reader
            .bundle(&sessions, fs::File::create(&path).unwrap(), &path)
            .unwrap();
        path
    }

    /// The whole config folder as it is now, keys and all.
    pub fn copy(&self) -> Self {
        Self::copy_of(self.dir.path())
    }

    pub fn copy_of(config_dir: &Path) -> Self {
        let dir = tempfile::tempdir().unwrap();
        for (name, content) in files(config_dir) {
            let path = dir.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Self::at(dir)
    }

    /// What a thief would find in `keys/` today.
    pub fn current_key(&self) -> SigningKey {
        let slots = fs::read(self.dir.path().join("keys/host.key")).unwrap();
        let secrets: Vec<_> = slots
            .as_chunks::<32>()
            .0
            .iter()
            .filter(|slot| **slot != [0; 32])
            .collect();
        assert_eq!(secrets.len(), 1, "an old key was not erased");
        SigningKey::from_bytes(secrets[0])
    }
}

pub fn header() -> Header {
    Header {
        command: vec!["claude".into(), "--print".into()],
        agent_cmd: "claude".into(),
        profile: "claude-code".into(),
        user: "dev".into(),
        host: "laptop".into(),
        policy: serde_json::json!({"default": "deny"}),
        ..Header::default()
    }
}

pub fn reads(writer: &SessionWriter, count: usize) {
    for n in 0..count {
        let path = format!("/project/src/file-{n}.rs");
        let event = Event {
            rule: "allow_read:/project/**",
            ..Event::new(7, Op::Read, Decision::Allow, path.as_bytes())
        };
        writer.record(&event).unwrap();
    }
}

pub fn commit(writer: &SessionWriter) {
    drop(writer.pause().unwrap());
}

pub fn states(report: &Report) -> Vec<State> {
    report
        .sessions
        .iter()
        .map(|session| session.state)
        .collect()
}

/// The events that match, as JSON, the way a query gets them.
pub fn events(path: &Path, filter: &Filter) -> Result<Vec<serde_json::Value>> {
    let mut rows = Vec::new();
    for info in Reader::open(path)?.sessions(filter) {
        if info.state == State::Pruned {
            continue;
        }
        let session = info.open()?;
        if filter.matches_header(session.header()) {
            rows.extend(events_from(&session, 0, filter)?.0);
        }
    }
    Ok(rows)
}

/// A session's events from a cursor, and the next cursor.
pub fn events_from(
    session: &Session,
    cursor: u64,
    filter: &Filter,
) -> Result<(Vec<serde_json::Value>, u64)> {
    let mut rows = Vec::new();
    let mut blocks = session.blocks(cursor, filter)?;
    for block in &mut blocks {
        let block = block?.load()?;
        for (record, hash) in block.records().zip(block.hashes()) {
            if let Body::Event(event) = &record.body
                && filter.matches(record.micros, event)
            {
                let json = EventJson {
                    session_id: session.id(),
                    header: session.header(),
                    record: &record,
                    event,
                    hash,
                };
                rows.push(serde_json::to_value(json).unwrap());
            }
        }
    }
    Ok((rows, blocks.next_seq()))
}

/// Every file below `top`, by its relative path.
pub fn files(top: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(top).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(
                files(&entry.path())
                    .into_iter()
                    .map(|(below, content)| (name.join(below), content)),
            );
        } else {
            found.insert(name, fs::read(entry.path()).unwrap());
        }
    }
    found
}
