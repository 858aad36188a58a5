//! The same SQL on the same events, answered by another engine.

use std::fmt::Write;

use aixgate_ledger::{Body, EventJson, Filter, Reader};

use super::*;
use crate::world::tool;

const SEED: u64 = 0x5eed;

const QUERIES: [&str; 12] = [
    "SELECT count(*), count(detail), count(DISTINCT path), min(seq), max(pid), sum(pid) FROM events",
    "SELECT op, decision, count(*) FROM events GROUP BY op, decision ORDER BY op, decision",
    "SELECT session_id, seq, hash, path FROM events WHERE decision = 'deny' AND op <> 'stat' ORDER BY 1, 2",
    "SELECT count(*) FROM events WHERE decision IN ('deny', 'redact') OR pid = 3",
    "SELECT count(*) FROM events WHERE decision NOT IN ('deny') AND NOT existed",
    "SELECT path, count(*) AS n FROM events WHERE path LIKE '%/1_/%' GROUP BY path HAVING count(*) > 2 ORDER BY n DESC, path LIMIT 30",
    "SELECT existed, detail IS NULL, count(*) FROM events GROUP BY 1, 2 ORDER BY 1 NULLS FIRST, 2",
    "SELECT seq, lag(path) OVER w, row_number() OVER w FROM events WHERE op = 'exec' WINDOW w AS (PARTITION BY session_id, pid ORDER BY seq) ORDER BY session_id, seq",
    "WITH w AS (SELECT DISTINCT session_id, path FROM events WHERE op = 'write') SELECT e.profile, count(*) FROM events e JOIN w USING (session_id, path) WHERE e.op = 'read' GROUP BY 1 ORDER BY 1",
    "SELECT count(*) FROM events a WHERE a.decision = 'deny' AND NOT EXISTS (SELECT 1 FROM events b WHERE b.path = a.path AND b.decision = 'redact')",
    "SELECT argv[2] AS word, count(*) FROM events WHERE argv IS NOT NULL GROUP BY word ORDER BY word",
    "SELECT count(*) FROM events WHERE pid > (SELECT avg(pid) FROM events) AND upper(split_part(path, '/', 3)) = '7'",
];

/// Three sessions of several blocks each, some of them without a refusal.
fn random_ledger() -> World {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(SEED);
    let filling = "x".repeat(1500);
    for profile in ["default", "codex", "default"] {
        record_in(&world, "~/.aixgate", profile, |it| {
            for n in 0..2000 {
                let path = format!("/p/{}/é {}", random.u8(..20), random.u8(..20));
                let argv = [b"tool".to_vec(), random.u8(..5).to_string().into()];
                let op = *random.choice(Op::ALL).unwrap();
                let decisions = if (500..1500).contains(&n) {
                    &[Decision::Allow]
                } else {
                    Decision::ALL
                };
                let event = Event {
                    pid: random.u32(1..9),
                    decision: *random.choice(decisions).unwrap(),
                    argv: if op == Op::Exec { &argv } else { &[] },
                    detail: random.choice(["", "create"]).unwrap(),
                    existed: random.choice([None, Some(true), Some(false)]).unwrap(),
                    rule_source: &filling,
                    ..allowed(op, &path)
                };
                it.record(&event).unwrap();
            }
        });
    }
    world
}

/// Straight from the ledger, so that DuckDB's input owes nothing to the code under test.
/// Also gives the number of the line at which each block ends.
fn json_lines(world: &World) -> (String, Vec<usize>) {
    let (mut lines, mut ends) = (String::new(), Vec::new());
    for info in Reader::open(&world.path("~/.aixgate"))
        .unwrap()
        .sessions(&Filter::default())
    {
        let session = info.open().unwrap();
        for block in session.blocks(0, &Filter::default()).unwrap() {
            let block = block.unwrap().load().unwrap();
            for (record, hash) in block.records().zip(block.hashes()) {
                if let Body::Event(event) = &record.body {
                    let json = EventJson {
                        session_id: info.id,
                        header: session.header(),
                        record: &record,
                        event,
                        hash,
                    };
                    writeln!(lines, "{}", serde_json::to_string(&json).unwrap()).unwrap();
                }
            }
            ends.push(lines.lines().count());
        }
    }
    ends.dedup();
    ends.retain(|&end| end > 0);
    (lines, ends)
}

#[test]
fn answers_agree_with_duckdb() {
    let world = random_ledger();
    let (lines, ends) = json_lines(&world);
    assert!(ends.len() >= 9);
    assert!(
        audit(&world, &["query", "--format", "jsonl"]).ok() == lines,
        "events have one JSON form"
    );

    let mut queries = QUERIES.map(String::from).to_vec();
    // The first and last events of blocks and sessions, where skipping could be off by one.
    for place in [ends[0] - 1, ends[0], 1999, 2000] {
        let event: Value = serde_json::from_str(lines.lines().nth(place).unwrap()).unwrap();
        let (ts, id) = (
            event["ts"].as_str().unwrap(),
            event["session_id"].as_str().unwrap(),
        );
        let conditions = ["<", "<=", "=", ">=", ">"].map(|test| format!("ts {test} '{ts}'"));
        let conditions = conditions
            .into_iter()
            .chain([format!("session_id <> '{id}'")]);
        let counts =
            conditions.map(|condition| format!("(SELECT count(*) FROM events WHERE {condition})"));
        let counts: Vec<_> = counts
            .enumerate()
            .map(|(n, count)| format!("{count} AS c{n}"))
            .collect();
        queries.push(format!("SELECT {}", counts.join(", ")));
    }

    let mut duckdb = world.command(tool("duckdb/bin/python"));
    duckdb
        .args(["-c", include_str!("duck.py")])
        .arg(world.write("events.jsonl", lines));
    let answers = run(duckdb.args(&queries)).ok();
    assert_eq!(answers.lines().count(), queries.len());
    for (sql, theirs) in queries.iter().zip(answers.lines()) {
        let theirs: Value = serde_json::from_str(theirs).unwrap();
        assert!(
            theirs[0] != serde_json::json!([0]) && !theirs[0].is_null(),
            "nothing is compared by {sql}"
        );
        assert_eq!(rows(&world, &["query", sql]), theirs, "{sql}");
    }
}
