use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::json;

use super::*;
use crate::world::PATIENCE;

struct Follower {
    child: Child,
    lines: Receiver<String>,
}

impl Follower {
    fn start(world: &World, flags: &[&str]) -> Self {
        let mut command = world.command(world.binary());
        command.args(["audit", "tail", "--follow"]).args(flags);
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let mut output = BufReader::new(child.stdout.take().unwrap()).lines();
        let (sender, lines) = channel();
        std::thread::spawn(move || output.try_for_each(|line| sender.send(line.unwrap())));
        Self { child, lines }
    }

    #[track_caller]
    fn next(&self) -> String {
        self.lines
            .recv_timeout(PATIENCE)
            .expect("no further line came")
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A session that reads each file that it is told to, until its input ends.
fn reader(world: &World) -> Child {
    let mut command = world.command(world.binary());
    command.args([
        "run",
        "--quiet",
        "--",
        "bash",
        "-c",
        r#"while read -r name; do : <"$name"; done"#,
    ]);
    command.stdin(Stdio::piped()).spawn().unwrap()
}

#[test]
fn the_latest_events_of_all_sessions_come_oldest_first() {
    let world = World::new();
    for session in ["a", "b", "c"] {
        record(&world, |it| {
            it.record(&denied(Op::Read, &format!("/{session}")))
                .unwrap();
            for n in 0..15 {
                it.record(&allowed(Op::Read, &format!("/{session}{n}")))
                    .unwrap();
            }
        });
    }
    let paths = |flags: &[&str]| -> Vec<Value> {
        let events = rows(&world, &[&["tail"], flags].concat());
        events
            .as_array()
            .unwrap()
            .iter()
            .map(|event| event[5].clone())
            .collect()
    };
    let latest = paths(&[]);
    assert_eq!(
        (latest.len(), &latest[0], &latest[19]),
        (20, &json!("/b11"), &json!("/c14"))
    );
    assert_eq!(paths(&["-n", "2", "--denied-only"]), ["/b", "/c"]);
    assert_eq!(paths(&["--since", "1h"]).len(), 48);
    assert_eq!(paths(&["-n", "0"]).len(), 0);
    assert_line(
        &audit(&world, &["tail", "-f", "--format", "json"])
            .exits(1)
            .stderr,
        &["jsonl"],
    );
}

#[test]
fn following_shows_running_and_new_sessions_with_no_event_lost_or_repeated() {
    let world = World::new();
    for name in ["1", "2", "3", "4", "5"] {
        world.write(&format!("watched/{name}"), "");
    }
    let flags = ["--op", "read", "--path", "watched/*", "--format", "csv"];
    let early = Follower::start(&world, &flags);
    assert!(
        early.next().starts_with("ts,"),
        "it starts before there is a ledger"
    );
    let read = |session: &Child, name: &str| {
        writeln!(session.stdin.as_ref().unwrap(), "watched/{name}").unwrap()
    };
    let expect = |follower: &Follower, name: &str| {
        assert_line(&follower.next(), &[&format!("watched/{name},allow")])
    };

    let mut first = reader(&world);
    read(&first, "1");
    expect(&early, "1");
    let late = Follower::start(&world, &flags);
    late.next();
    expect(&late, "1");

    let mut second = reader(&world);
    for (session, name) in [(&second, "2"), (&first, "3"), (&second, "4")] {
        read(session, name);
        expect(&early, name);
        expect(&late, name);
    }
    assert_eq!(
        world
            .query("SELECT 1 FROM sessions WHERE state = 'open'")
            .len(),
        2
    );
    assert!(first.wait().unwrap().success() && second.wait().unwrap().success());
    world.inside("cat watched/5").ok();
    expect(&early, "5");
    expect(&late, "5");
}

#[test]
fn following_ends_when_its_reader_does() {
    let world = World::new();
    record(&world, |it| it.record(&denied(Op::Read, "/x")).unwrap());
    let table = world
        .outside("set -o pipefail; timeout 60 aixgate audit tail -f | head -2")
        .ok();
    assert_line(&table, &["read", "/x", "deny", "default:deny"]);
}

#[test]
fn sessions_are_listed_with_their_state_and_counts() {
    let world = World::new();
    world.write(".env", "KEY=1");
    world.inside("cat .env; exit 3").exits(3);
    world.inside_with(&["--profile", "generic"], "true").ok();
    let listed = audit(&world, &["sessions", "--format", "jsonl"]).ok();
    let listed: Vec<Value> = listed.lines().map(|line| line.parse().unwrap()).collect();
    assert_eq!(listed, world.query("SELECT * FROM sessions"));
    let counted = world.query("SELECT count(*) AS n, count(*) FILTER (WHERE decision <> 'allow') AS refused GROUP BY session_id ORDER BY min(ts)");
    assert_eq!(
        (&listed[0]["events"], &listed[0]["refused"]),
        (&counted[0]["n"], &counted[0]["refused"])
    );
    assert_eq!(
        (&listed[0]["status"], &listed[0]["state"]),
        (&json!(3), &json!("sealed"))
    );
    assert!(listed[0]["layers"].to_string().contains("seccomp: on"));

    let table = audit(&world, &["sessions", "--profile", "generic"]).ok();
    assert_eq!(table.lines().count(), 2);
    assert_line(
        &table,
        &[
            listed[1]["session_id"].as_str().unwrap(),
            "sealed",
            "bash -c true",
        ],
    );
}
