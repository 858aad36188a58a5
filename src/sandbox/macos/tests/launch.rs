//! The supervisor's side of a session, with a real ledger and stand-ins for Apple's two programs.

use std::fs;
use std::sync::Arc;

use aixgate_ledger::{Body, Filter, Header, Ledger, Outcome, Reader, SessionId, WriterOptions};
use anyhow::Result;
use tempfile::TempDir;

use super::policy;
use crate::gate::{Gate, HostPath};
use crate::report::tally::Counter;
use crate::sandbox::macos::{MacSandbox, Tools};
use crate::sandbox::{Exit, Job, Sandbox};

const STAND_IN: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/src/sandbox/macos/tests/stand-in"
);
const POLICY: &str = "filesystem: {allow_read: [/bin], allow_write: [.], redact: ['**/.env']}";

struct Mac(TempDir);

impl Mac {
    fn with(marks: &[&str]) -> Self {
        let folder = tempfile::tempdir_in("/tmp").unwrap();
        for name in ["log", "sandbox-exec"] {
            std::os::unix::fs::symlink(STAND_IN, folder.path().join(name)).unwrap();
        }
        for name in marks.iter().chain(&["reports", "for-people"]) {
            fs::write(folder.path().join(name), "").unwrap();
        }
        fs::create_dir(folder.path().join("aixgate-1")).unwrap();
        Self(folder)
    }

    fn run(&self, argv: &[&str]) -> Result<Exit> {
        let top = HostPath::canonicalize(self.0.path())?;
        let tools = Tools {
            sandbox_exec: top.join("sandbox-exec"),
            log: top.join("log"),
            profiles: top.to_path_buf(),
        };
        let job = Job {
            backend: None,
            proxy: None,
            program: argv[0].into(),
            argv: argv.iter().map(Into::into).collect(),
            env: vec![("TMPDIR".into(), "/tmp".into())],
            cwd: top.to_path_buf(),
            scratch: top.child("aixgate-1".as_ref()),
            direct: Vec::new(),
            grants: Vec::new(),
            sockets: Vec::new(),
            devices: Vec::new(),
            exec_names: Default::default(),
            exec_is_allow_list: false,
        };
        let gate = Arc::new(Gate::new(
            policy(&[POLICY]),
            Vec::new(),
            Arc::new(Counter::default()),
        ));
        let (sandbox, _) = MacSandbox::prepare_with(&tools, job, gate.clone())?;
        let (id, options) = (SessionId::generate(), WriterOptions::default());
        let ledger = gate.record_to(Ledger::open(&top)?.begin(id, Header::default(), options)?);
        let exit = sandbox.run();
        ledger.seal(Outcome::default())?;
        exit
    }

    fn events(&self) -> Result<Vec<String>> {
        let session = Reader::open(self.0.path())?.select("last")?.open()?;
        let mut events = Vec::new();
        for block in session.blocks(0, &Filter::default())? {
            for record in block?.load()?.records() {
                if let Body::Event(it) = record.body {
                    let path = String::from_utf8_lossy(it.path);
                    events.push(format!("{} {} {path} {}", it.decision, it.op, it.rule));
                }
            }
        }
        Ok(events)
    }
}

#[test]
fn the_sessions_own_reports_become_events_that_cite_the_policy() {
    let mac = Mac::with(&[]);
    let script = r#"test -S "$AIXGATE_SOCKET" && echo >"$TMPDIR/made" && exit 71"#;
    assert!(matches!(
        mac.run(&["/bin/sh", "-c", script]),
        Ok(Exit::Code(71))
    ));
    assert_eq!(
        mac.events().unwrap(),
        [
            "allow exec /bin/sh exec.default:allow",
            "deny read /Users/me/shop/.env redact:**/.env"
        ]
    );
    let left = fs::read_dir(mac.0.path().join("aixgate-1")).unwrap();
    assert_eq!(
        Vec::from_iter(left.map(|it| it.unwrap().file_name())),
        ["made"]
    );
}

#[test]
fn each_loss_that_the_log_admits_is_a_gap_that_verifying_counts() {
    let gaps = |mac: &Mac| {
        let report = aixgate_ledger::verify(&mac.0.path().join("ledger"), &Default::default());
        report.unwrap().sessions[0].gaps
    };
    let whole = Mac::with(&[]);
    whole
        .run(&["/bin/sh", "-c", "echo 'Timestamp  Thread' >>for-people"])
        .unwrap();
    assert_eq!(gaps(&whole), 0);

    // Nothing orders the two streams, so the command stays until the second one's gap is recorded.
    let lossy = Mac::with(&[]);
    let script = r#"echo '{"eventType":"lossEvent"}' >>reports
        echo '=== Messages dropped during live streaming' >>for-people
        for _ in $(/usr/bin/seq 3000); do [ -e seen ] || /bin/sleep 0.02; done"#;
    std::thread::scope(|scope| {
        let run = scope.spawn(|| lossy.run(&["/bin/sh", "-c", script]).unwrap());
        let recorded = || {
            lossy
                .events()
                .unwrap_or_default()
                .concat()
                .matches("log:gap")
                .count()
        };
        while recorded() < 2 && !run.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        fs::write(lossy.0.path().join("seen"), "").unwrap();
    });
    assert_eq!(gaps(&lossy), 2);
}

#[test]
fn programs_that_ignore_the_usual_variables_are_given_their_own() {
    let given = [
        ("TMPDIR", "/tmp"),
        ("XDG_CACHE_HOME", "/cache"),
        ("DENO_DIR", "/chosen"),
    ];
    let given = given.map(|(name, value)| (name.into(), value.into()));
    let all = crate::sandbox::macos::environment::of_command(&given, "/own".as_ref());
    let names = ["TMPDIR", "CLAUDE_CODE_TMPDIR", "GOCACHE", "DENO_DIR"];
    assert_eq!(
        names.map(|name| &all[std::ffi::OsStr::new(name)]),
        ["/own", "/own", "/cache/go-build", "/chosen"]
    );
}

#[test]
fn a_refused_command_is_told_from_one_that_fails() {
    assert!(matches!(
        Mac::with(&[]).run(&["/bin/refused"]),
        Ok(Exit::NotRun(_))
    ));
}

#[test]
fn the_command_does_not_inherit_the_supervisors_blocked_signals() {
    let exit = Mac::with(&[]).run(&["/bin/sh", "-c", "kill -TERM $$"]);
    assert!(matches!(exit, Ok(Exit::Signal(15))));
}

#[test]
fn nothing_runs_without_the_log_or_with_a_profile_that_is_not_accepted() {
    for (mark, cause) in [
        ("no-admin", "Must be admin"),
        ("bad-profile", "unbound variable"),
    ] {
        let mac = Mac::with(&[mark]);
        let error = mac.run(&["/bin/sh", "-c", ": >ran"]).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
        assert!(!mac.0.path().join("ran").exists());
    }
}

#[test]
fn the_command_is_ended_when_the_log_is() {
    let script = r#"read -r log <log.pid; kill -KILL "$log"; exec /bin/sleep 100000"#;
    let error = Mac::with(&[])
        .run(&["/bin/sh", "-c", script])
        .err()
        .unwrap();
    assert!(
        error.to_string().contains("cannot follow the system log"),
        "{error}"
    );
}
