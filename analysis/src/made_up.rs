//! Made-up sessions for unit tests. They pass through a real ledger, as only it can make a `Record`.

use aixgate_ledger::{
    Change, ChangeKind, Decision, Event, Filter, Header, Ledger, Op, Outcome, Reader, Record,
    SessionId, SessionWriter, WriterOptions,
};
use tempfile::TempDir;

pub struct MadeUp {
    pub header: Header,
    writer: SessionWriter,
    folder: TempDir,
}

impl MadeUp {
    /// A session in the project `/p`, in which `command` has started with the pid 2.
    pub fn running(command: &[&str]) -> Self {
        let header = Header {
            command: command.iter().map(ToString::to_string).collect(),
            project: Some("/p".into()),
            ..Header::default()
        };
        let folder = tempfile::tempdir().unwrap();
        let ledger = Ledger::open(folder.path()).unwrap();
        let writer = ledger.begin(
            SessionId::generate(),
            header.clone(),
            WriterOptions::default(),
        );
        let session = Self {
            header,
            writer: writer.unwrap(),
            folder,
        };
        session.exec(2, 1, command);
        session
    }

    pub fn event(&self, event: Event) {
        self.writer.record(&event).unwrap();
    }

    pub fn exec(&self, pid: u32, ppid: u32, command: &[&str]) {
        let argv: Vec<Vec<u8>> = command.iter().map(|&word| word.into()).collect();
        let program = format!("/bin/{}", command[0]);
        self.event(Event {
            argv: &argv,
            ppid: Some(ppid),
            ..Event::new(pid, Op::Exec, Decision::Allow, program.as_bytes())
        });
    }

    pub fn exit(&self, pid: u32, status: i32) {
        self.writer.record_exit(pid, Some(status)).unwrap();
    }

    /// An event on a file that exists.
    pub fn access(&self, pid: u32, op: Op, decision: Decision, path: &str) {
        self.event(Event {
            existed: Some(true),
            ..Event::new(pid, op, decision, path.as_bytes())
        });
    }

    pub fn note(&self, pid: u32, detail: &str) {
        self.event(Event {
            detail,
            ..Event::new(pid, Op::Note, Decision::Allow, b"")
        });
    }

    pub fn change(&self, pid: u32, kind: ChangeKind, path: &str) {
        let change = Change::new(pid, kind, path.as_bytes());
        self.writer.record_change(&change).unwrap();
    }

    /// Ends the session, and shows `each` its records.
    pub fn replay(self, mut each: impl FnMut(&Record)) {
        self.writer.seal(Outcome::default()).unwrap();
        let reader = Reader::open(self.folder.path()).unwrap();
        let session = reader.select("last").unwrap().open().unwrap();
        for block in session.blocks(0, &Filter::default()).unwrap() {
            let block = block.unwrap().load().unwrap();
            block.records().for_each(|record| each(&record));
        }
    }
}
