//! `audit export`, `audit ship`, and shipping during a run.

mod background;
mod certificates;
mod delivery;
mod export;
mod fleet;
mod mock;
mod notable;
mod opensearch;
mod protocols;
mod receivers;
mod rsyslog;
mod settings;
mod tls;

use std::collections::BTreeSet;
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use aixgate_ledger::{
    Decision, Event, Header, Ledger, Op, Outcome, SessionId, SessionWriter, WriterOptions,
};
use serde_json::Value;

use crate::world::{Ran, SECRET, World, run, tool};

/// A name with all that breaks a careless format.
const AWKWARD: &[u8] =
    b"/work/a\nb\r|c=d \"e\" 'f' \\g] act=allow \x1b[2J\xff\xfe \xc2\x85\xe2\x80\xa8 caf\xc3\xa9 ";

/// Writes a session straight into the world's ledger. Dropping the writer unsealed abandons it.
fn record(world: &World, fill: impl FnOnce(SessionWriter)) -> SessionId {
    let config = world.path("~/.aixgate");
    world.mkdir(&config);
    let header = Header {
        agent_cmd: "claude".into(),
        profile: "claude-code".into(),
        user: "dev".into(),
        host: "laptop".into(),
        version: "0.1.0".into(),
        ..Header::default()
    };
    let id = SessionId::generate();
    let ledger = Ledger::open(&config).unwrap();
    fill(ledger.begin(id, header, WriterOptions::default()).unwrap());
    hand_over(world, &config);
    id
}

fn hand_over(world: &World, path: &Path) {
    world.give_to_user(path);
    for entry in path.read_dir().into_iter().flatten() {
        hand_over(world, &entry.unwrap().path());
    }
}

fn sealed(world: &World, events: &[Event]) -> SessionId {
    record(world, |writer| {
        events.iter().for_each(|it| writer.record(it).unwrap());
        writer.seal(Outcome::default()).unwrap();
    })
}

/// A sealed session that reads `/work/file-N.rs`, and is refused every tenth.
fn reads(world: &World, count: usize) -> SessionId {
    let paths: Vec<_> = (0..count).map(|n| format!("/work/file-{n}.rs")).collect();
    let decision = |n| [Decision::Allow, Decision::Deny][usize::from(n % 10 == 9)];
    let events = paths.iter().enumerate();
    let events = events.map(|(n, path)| Event::new(7, Op::Read, decision(n), path.as_bytes()));
    sealed(world, &events.collect::<Vec<_>>())
}

/// A sealed session with every operation and decision, with each field both set and absent.
fn variety(world: &World) -> SessionId {
    let argv = [b"sh".to_vec(), vec![], b"-c".to_vec(), AWKWARD.to_vec()];
    let mut events = Vec::new();
    for (&op, &decision) in Op::ALL
        .iter()
        .flat_map(|op| Decision::ALL.iter().map(move |it| (op, it)))
    {
        let full = Event {
            rule: "deny:**/a=b|c",
            rule_source: "/work/.aixgate.yaml:3",
            exe: b"/usr/bin/c\xffat",
            argv: if op == Op::Exec { &argv } else { &[] },
            target: AWKWARD,
            detail: "a \"detail\"\n",
            existed: Some(true),
            tool_call: "toolu_1",
            ppid: Some(1),
            cwd: b"/work",
            ..Event::new(u32::MAX >> 1, op, decision, AWKWARD)
        };
        events.extend([full, Event::new(0, op, decision, b"")]);
    }
    for (detail, existed) in [("create", false), ("chmod", true), ("utimes", true)] {
        events.push(Event {
            detail,
            existed: Some(existed),
            ..Event::new(7, Op::Write, Decision::Allow, b"/work/new")
        });
    }
    events.push(Event {
        target: b"example.com:443",
        detail: "sent=5 received=70 address=192.0.2.1",
        ..Event::new(7, Op::Connect, Decision::Allow, b"")
    });
    for target in [
        "192.0.2.1:443",
        "[2001:db8::1]:22",
        "example.com:443",
        "@bus:1",
        "/run/a:1",
    ] {
        events.push(Event {
            target: target.as_bytes(),
            ..Event::new(7, Op::Connect, Decision::Allow, b"")
        });
    }
    sealed(world, &events)
}

/// Sets one destination, `soc`, with these further keys.
fn configure(world: &World, keys: &str) {
    let settings = format!("destinations:\n  - {{name: soc, {keys}}}\n");
    world.write("~/.aixgate/config.yaml", settings);
}

/// aixgate, with the secret in `SOC_TOKEN`.
fn with_token(world: &World, args: &[&str]) -> Command {
    let mut command = world.command(world.binary());
    command.args(args).env("SOC_TOKEN", SECRET);
    command
}

fn ship(world: &World, flags: &[&str]) -> Ran {
    run(with_token(world, &["audit", "ship"]).args(flags))
}

fn export(world: &World, format: &str) -> String {
    world.aixgate(&["audit", "export", "--format", format]).ok()
}

fn json_lines(text: &str) -> Vec<Value> {
    let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("not JSON: {line}"));
    text.lines().map(parse).collect()
}

fn id_of(event: &Value) -> String {
    format!("{}:{}", event["session_id"].as_str().unwrap(), event["seq"])
}

/// The id of every event in the ledger, by way of `audit query`.
fn ledger_ids(world: &World) -> BTreeSet<String> {
    let events = world.query("SELECT session_id, seq FROM events");
    assert!(!events.is_empty());
    events.iter().map(id_of).collect()
}

#[track_caller]
fn says(ran: &Ran, words: &str) {
    let all = format!("{}{}", ran.stdout, ran.stderr);
    assert!(all.contains(words), "no `{words}` in:\n{all}");
}

/// Feeds `input` to a command of `parsers.py`, and gives the JSON lines that it prints.
fn parse_with(args: &[&str], input: &str) -> Vec<Value> {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input.as_bytes()).unwrap();
    std::io::Seek::rewind(&mut file).unwrap();
    let environment = if args[0] == "parquet" {
        "duckdb"
    } else {
        "formats"
    };
    let mut python = Command::new(tool(environment).join("bin/python"));
    python.arg(repository_file("tests/blackbox/shipping/parsers.py"));
    json_lines(&run(python.args(args).stdin(file)).ok())
}

fn repository_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(name)
}

/// A loopback port that is kept for one test, and refuses connections until that test serves it.
struct Port {
    number: u16,
    /// The same number on another loopback address, which tells other tests that it is taken.
    _claim: TcpListener,
}

impl Port {
    /// From below the range that the kernel hands out, so no other socket gets it by chance.
    fn new() -> Self {
        let claim = |number| {
            let _claim = TcpListener::bind(("127.0.0.2", number)).ok()?;
            TcpListener::bind(("127.0.0.1", number)).ok()?;
            Some(Self { number, _claim })
        };
        let numbers = std::iter::repeat_with(|| fastrand::u16(20_000..30_000));
        numbers.take(1000).find_map(claim).expect("no free port")
    }
}

/// A process that ends with the test, however that ends.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(command.spawn().unwrap())
    }

    fn quietly(command: &mut Command) -> Self {
        Self::start(command.stdout(Stdio::null()).stderr(Stdio::null()))
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
