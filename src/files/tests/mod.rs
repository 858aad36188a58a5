//! The file layer on a throwaway folder, with a real gate and ledger and no mount.

mod cases;
mod model;
mod operations;
#[path = "../../../tests/oracle/replay.rs"]
mod replay;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use aixgate_ledger::{
    Change, Content, Decision, Event, Hash, Header, Ledger, Outcome, SessionId, SessionWriter,
    WriterOptions,
};
use nix::unistd::{Uid, geteuid, setfsuid};
use parking_lot::Mutex;
use tempfile::TempDir;

use self::replay::{Entry, Row};
use super::{Files, Journal, OpenFile, Setup};
use crate::config::ConfigDir;
use crate::gate::{Caller, Gate, HostPath, Observer};
use crate::held::Copies;
use crate::policy::{Document, Layer, Policy, Spec, Vars};
use crate::repository::Committed;

pub struct Bench {
    pub files: Files,
    pub project: HostPath,
    pub record: Arc<Record>,
    pub by: Arc<Caller>,
    /// The files that the imagined program has open.
    pub open: [Option<OpenFile>; 3],
    ledger: &'static SessionWriter,
    _folder: TempDir,
}

/// What the gate was told, with paths relative to the project.
pub struct Record {
    project: PathBuf,
    pub rows: Mutex<Vec<Row>>,
    pub refused: Mutex<Vec<PathBuf>>,
}

impl Record {
    fn relative(&self, path: &[u8]) -> PathBuf {
        let path = Path::new(OsStr::from_bytes(path));
        path.strip_prefix(&self.project).unwrap_or(path).into()
    }
}

impl Observer for Record {
    fn decided(&self, event: &Event) {
        if event.decision == Decision::Deny && event.existed == Some(true) {
            self.refused.lock().push(self.relative(event.path));
        }
    }

    fn changed(&self, change: &Change) {
        let entry = |mode: Option<u32>, content: Option<Content>, link: &[u8]| {
            let hash = content.map(|it| Hash(it.blake3.unwrap()).to_string());
            let content = hash.unwrap_or(String::from_utf8_lossy(link).into());
            mode.map(|mode| Entry { mode, content })
        };
        self.rows.lock().push(Row {
            kind: change.kind.to_string(),
            path: self.relative(change.path),
            target: self.relative(change.target),
            before: entry(change.mode_before, change.before, change.link_before),
            after: entry(change.mode_after, change.after, change.link_after),
        });
    }
}

impl Bench {
    /// `rules` are the lines of a policy's `filesystem`, beside a grant of the project.
    pub fn new(rules: &str) -> Self {
        // Permissions would refuse root nothing. This holds for the test's own thread only.
        if geteuid().is_root() {
            setfsuid(Uid::from_raw(1));
        }
        let folder = tempfile::tempdir().unwrap();
        let place = |name| {
            std::fs::create_dir(folder.path().join(name)).unwrap();
            HostPath::canonicalize(&folder.path().join(name)).unwrap()
        };
        let (project, config) = (place("project"), place("config").to_path_buf());
        let vars = Vars {
            project: Some(project.to_path_buf()),
            ..Vars::default()
        };
        let text = format!("profile: t\nfilesystem:\n  allow_write: ['${{PROJECT}}/**']\n{rules}");
        let (mut spec, document) = (Spec::new("t"), Document::parse("t", text.as_bytes()));
        spec.add(&document.unwrap(), Layer::Own, &vars).unwrap();
        let record = Arc::new(Record {
            project: project.to_path_buf(),
            rows: Mutex::default(),
            refused: Mutex::default(),
        });
        let gate = Arc::new(Gate::new(
            Policy::new(spec).unwrap(),
            Vec::new(),
            record.clone(),
        ));
        let ledger = Ledger::open(&config).unwrap();
        let ledger = ledger.begin(
            SessionId::generate(),
            Header::default(),
            WriterOptions::default(),
        );
        let setup = Setup {
            journal: Journal::new(gate.clone(), vars.project.clone())
                .unwrap()
                .into(),
            copies: Copies::in_folder_of_its_own(config.join("copies")).into(),
            committed: Committed::new(&ConfigDir::at(config), Some(&project)),
            scratch: place("scratch"),
            variables: Default::default(),
        };
        Self {
            ledger: Box::leak(Box::new(gate.clone())).record_to(ledger.unwrap()),
            files: Files::new(gate, setup).unwrap(),
            project,
            record,
            by: Arc::default(),
            open: Default::default(),
            _folder: folder,
        }
    }

    /// From now on the ledger takes no event, as when its disk is full.
    pub fn stop_recording(&self) {
        let _ = self.ledger.seal(Outcome {
            status: 0,
            error: None,
        });
    }
}

impl Drop for Bench {
    fn drop(&mut self) {
        self.stop_recording();
        // A folder that was left read-only could not be emptied.
        let top = self._folder.path();
        let _ = std::process::Command::new("chmod")
            .args(["-R", "u+rwX"])
            .arg(top)
            .status();
    }
}
