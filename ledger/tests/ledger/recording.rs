//! What is written is what is read.

use aixgate_ledger::*;
use serde_json::json;

use crate::support::*;

#[test]
fn every_field_of_an_event_comes_back() {
    let host = Host::new();
    let (id, writer) = host.begin();
    let event = Event {
        rule: "deny:**/x",
        rule_source: "policy.yaml:3",
        exe: b"/bin/sh",
        argv: &[b"sh".to_vec(), Vec::new(), b"\xff".to_vec()],
        target: b"/b",
        detail: "why",
        existed: Some(false),
        tool_call: "Bash",
        ppid: Some(1),
        cwd: b"/project",
        ..Event::new(9, Op::Exec, Decision::Deny, b"/a\n\xfe")
    };
    writer.record(&event).unwrap();
    writer.seal(Outcome::default()).unwrap();

    let row = events(&host.folder(), &Filter::default())
        .unwrap()
        .remove(0);
    let expected = json!({
        "ts": row["ts"], "profile": "claude-code", "pid": 9, "session_id": id.to_string(),
        "op": "exec", "path": "/a\n\u{fffd}fe", "decision": "deny", "rule": "deny:**/x",
        "agent_cmd": "claude", "seq": 1, "hash": row["hash"], "exe": "/bin/sh",
        "argv": ["sh", "", "\u{fffd}ff"], "target": "/b", "detail": "why", "existed": false,
        "rule_source": "policy.yaml:3", "tool_call": "Bash", "ppid": 1, "cwd": "/project",
        "host": "laptop", "user": "dev",
    });
    assert_eq!(row, expected);
    assert_eq!(
        row["ts"].as_str().unwrap().len(),
        "2026-01-01T00:00:00.000000Z".len()
    );
    assert_eq!(row["hash"].as_str().unwrap().len(), 64);
}

#[test]
fn exits_changes_counts_and_the_outcome_come_back() {
    let host = Host::new();
    let (id, writer) = host.begin();
    let change = Change {
        pid: 4,
        kind: ChangeKind::Modified,
        path: b"/a",
        target: b"",
        before: Some(Content {
            blake3: None,
            size: 1 << 40,
        }),
        after: Some(Content {
            blake3: Some([7; 32]),
            size: 0,
        }),
        mode_before: Some(0o120_777),
        mode_after: Some(0o100_644),
        link_before: b"../old\xff",
        link_after: b"new",
    };
    let outcome = Outcome {
        status: 125,
        error: Some("no room".into()),
    };
    writer.record_exit(4, Some(-1)).unwrap();
    writer.record_change(&change).unwrap();
    (0..3).for_each(|_| writer.skip_allowed());
    writer.seal(outcome.clone()).unwrap();

    let session = host.open(id);
    assert_eq!(session.header(), &header());
    assert_eq!(session.outcome().unwrap(), Some(outcome));
    assert_eq!(session.tally().unwrap().skipped, 3);
    let block = session
        .blocks(1, &Filter::default())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .load()
        .unwrap();
    let bodies: Vec<_> = block.records().map(|record| record.body).take(2).collect();
    assert_eq!(
        bodies,
        [
            Body::Exit {
                pid: 4,
                status: Some(-1)
            },
            Body::Change(change)
        ]
    );
    assert!(writer.record_exit(4, None).is_err());
}

#[test]
fn threads_lose_nothing_between_them() {
    let host = Host::new();
    let (_, writer) = host.begin();
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| reads(&writer, 25_000));
        }
    });
    writer.seal(Outcome::default()).unwrap();
    let report = host.verify();
    assert_eq!(
        (report.verdict, report.sessions[0].events),
        (Verdict::Intact, 100_000)
    );
}

#[test]
fn a_cursor_follows_a_running_session_while_its_blocks_are_merged() {
    let host = Host::new();
    let (id, writer) = host.begin();
    let session = host.open(id);
    let (mut followed, mut cursor) = (Vec::new(), 0);
    for count in [1, 0, 5, 16_000, 2] {
        reads(&writer, count);
        commit(&writer);
        let (rows, next) = events_from(&session, cursor, &Filter::default()).unwrap();
        assert_eq!(rows.len(), count);
        followed.extend(rows);
        cursor = next;
    }
    assert_eq!(states(&host.verify()), [State::Open]);
    writer.seal(Outcome::default()).unwrap();
    assert_eq!(
        events_from(&session, cursor, &Filter::default()).unwrap(),
        (vec![], cursor + 1)
    );
    assert_eq!(
        events(&host.folder(), &Filter::default()).unwrap(),
        followed
    );
}

#[test]
fn a_dropped_writer_leaves_an_abandoned_session_that_the_next_one_pins() {
    let host = Host::new();
    reads(&host.begin().1, 3);
    let report = host.verify();
    assert_eq!(
        (report.verdict, states(&report)),
        (Verdict::Intact, vec![State::Abandoned])
    );
    assert!(!report.sessions[0].pinned);

    host.sealed(1);
    let report = host.verify();
    assert_eq!(states(&report), [State::Abandoned, State::Sealed]);
    assert!(report.sessions[0].pinned && report.sessions[0].events == 3);
}

#[test]
fn a_sealed_file_is_little_larger_than_its_blocks() {
    let host = Host::new();
    let (id, writer) = host.begin();
    let mut random = fastrand::Rng::with_seed(1);
    // Each block compresses to just over a power of two, which is redb's worst case.
    for _ in 0..3000 {
        let mut path = vec![b'/'; 1000];
        random.fill(&mut path[..270]);
        let event = Event::new(1, Op::Read, Decision::Allow, &path);
        writer.record(&event).unwrap();
    }
    writer.seal(Outcome::default()).unwrap();
    assert_eq!(host.verify().sessions[0].events, 3000);
    let [file, bundle] =
        [host.session_file(id), host.bundle(&[])].map(|path| path.metadata().unwrap().len());
    assert!(file < bundle * 14 / 10, "{file} for {bundle}");
}
