//! Reading the record: SQL, output, `tail`, `show` and `policy suggest`.

mod attribution;
mod browser;
mod duckdb;
mod incident;
mod output;
mod page;
mod sql;
mod sql_limits;
mod story;
mod suggest;
mod tail;

use std::process::Command;

use aixgate_ledger::{
    Change, ChangeKind, Content, Decision, Event, Header, Ledger, Op, Outcome, SessionId,
    SessionWriter, WriterOptions,
};
use serde_json::Value;

use crate::world::{Ran, World, run};

/// The project of every made-up session.
const PROJECT: &str = "/p";

/// Writes a made-up session to the world's own ledger, and gives its id.
fn record(world: &World, events: impl FnOnce(&SessionWriter)) -> String {
    record_in(world, "~/.aixgate", "default", events)
}

/// The ledger's folder also serves as the name of its host.
fn record_in(
    world: &World,
    folder: &str,
    profile: &str,
    events: impl FnOnce(&SessionWriter),
) -> String {
    let (id, config) = (SessionId::generate(), world.path(folder));
    world.mkdir(&config);
    let header = Header {
        command: vec!["agent".into(), "--go".into()],
        agent_cmd: "agent".into(),
        profile: profile.into(),
        user: "me".into(),
        host: folder.into(),
        project: Some(PROJECT.into()),
        ..Header::default()
    };
    let ledger = Ledger::open(&config).unwrap();
    let writer = ledger.begin(id, header, WriterOptions::default()).unwrap();
    events(&writer);
    writer.seal(Outcome::default()).unwrap();
    let mut chown = Command::new("chown");
    run(chown
        .arg("-R")
        .arg("--reference")
        .arg(&world.home)
        .arg(config))
    .ok();
    id.to_string()
}

fn allowed(op: Op, path: &str) -> Event<'_> {
    Event {
        rule: "allow_write:/p/**",
        exe: b"/bin/tool",
        ..Event::new(7, op, Decision::Allow, path.as_bytes())
    }
}

fn denied(op: Op, path: &str) -> Event<'_> {
    Event {
        decision: Decision::Deny,
        rule: "default:deny",
        existed: Some(true),
        ..allowed(op, path)
    }
}

fn exec(writer: &SessionWriter, pid: u32, ppid: u32, command: &str) {
    let argv: Vec<Vec<u8>> = command.split(' ').map(Into::into).collect();
    let program = [b"/bin/", &argv[0][..]].concat();
    let event = Event {
        argv: &argv,
        ppid: Some(ppid),
        cwd: PROJECT.as_bytes(),
        ..Event::new(pid, Op::Exec, Decision::Allow, &program)
    };
    writer.record(&event).unwrap();
}

fn change<'a>(
    kind: ChangeKind,
    path: &'a str,
    before: Option<&str>,
    after: Option<&str>,
) -> Change<'a> {
    let content = |text: &str| Content {
        blake3: Some(blake3::hash(text.as_bytes()).into()),
        size: text.len() as u64,
    };
    let (path, target) = path.split_once(" -> ").unwrap_or((path, ""));
    Change {
        target: target.as_bytes(),
        before: before.map(content),
        after: after.map(content),
        ..Change::new(7, kind, path.as_bytes())
    }
}

fn audit(world: &World, args: &[&str]) -> Ran {
    world.aixgate(&[&["audit"], args].concat())
}

/// The rows of an `audit` command, each as an array of its values.
#[track_caller]
fn rows(world: &World, args: &[&str]) -> Value {
    let json = audit(world, &[args, &["--format", "json"]].concat()).ok();
    let objects: Vec<serde_json::Map<_, _>> = serde_json::from_str(&json).unwrap();
    let values =
        |row: serde_json::Map<_, _>| row.into_iter().map(|(_, value)| value).collect::<Value>();
    objects.into_iter().map(values).collect()
}

fn remove_session_file(world: &World, id: &str) {
    std::fs::remove_file(world.path(&format!("~/.aixgate/ledger/sessions/{id}.redb"))).unwrap();
}

#[track_caller]
fn assert_line(text: &str, words: &[&str]) {
    let found = text
        .lines()
        .any(|line| words.iter().all(|word| line.contains(word)));
    assert!(found, "no line has {words:?} in:\n{text}");
}
