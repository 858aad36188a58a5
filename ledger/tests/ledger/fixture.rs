//! A ledger of format version 1, as users have them. Every release must open and verify it, so
//! these files never change. It has a pruned, a sealed, a killed and pinned, and a just killed session.

use std::fs;
use std::path::{Path, PathBuf};

use aixgate_ledger::State::{Abandoned, Open, Pruned, Sealed};
use aixgate_ledger::*;

use crate::python;
use crate::support::*;

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/v1")
        .join(name)
}

fn options() -> VerifyOptions {
    let text = |name| fs::read_to_string(fixture(name)).unwrap();
    VerifyOptions {
        key: Some(text("config/keys/host.pub").parse().unwrap()),
        anchors: Anchor::parse_all(&text("anchor.txt")).unwrap(),
        allow_pruned_before: Some(jiff::Timestamp::MAX),
        ..VerifyOptions::default()
    }
}

#[test]
fn the_first_format_verifies_and_gives_the_same_events() {
    let expected = fs::read_to_string(fixture("events.jsonl")).unwrap();
    for (name, last) in [("config/ledger", Abandoned), ("all.bundle", Open)] {
        let report = verify(&fixture(name), &options()).unwrap();
        assert_eq!((report.verdict, report.anchors), (Verdict::Intact, 1));
        assert_eq!(states(&report), [Pruned, Sealed, Abandoned, last]);

        let rows = events(&fixture(name), &Filter::default()).unwrap();
        assert_eq!(rows.len(), expected.lines().count());
        for (row, line) in rows.iter().zip(expected.lines()) {
            // Later releases may add members.
            for (member, value) in serde_json::from_str::<serde_json::Map<_, _>>(line).unwrap() {
                assert_eq!(row[&member], value);
            }
        }
    }
    python::agrees(&fixture("all.bundle"), options().key.unwrap());
}

#[test]
fn the_first_format_gives_its_other_records() {
    let session = Reader::open(&fixture("config"))
        .unwrap()
        .sessions(&Filter::default())[1]
        .open()
        .unwrap();
    assert_eq!(
        (
            &*session.header().agent_cmd,
            &*session.header().layers[0].name
        ),
        ("claude", "landlock")
    );
    assert_eq!(
        session.outcome().unwrap(),
        Some(Outcome {
            status: 125,
            error: Some("example".into())
        })
    );
    let block = session
        .blocks(1, &Filter::default())
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .load()
        .unwrap();
    let others = block
        .records()
        .map(|record| record.body)
        .filter(|body| !matches!(body, Body::Event(_)));
    let change = Change {
        target: b"/project/b",
        before: Some(Content {
            blake3: Some([1; 32]),
            size: 10,
        }),
        after: Some(Content {
            blake3: Some([2; 32]),
            size: 20,
        }),
        ..Change::new(7, ChangeKind::Renamed, b"/project/a")
    };
    let expected = [
        Body::Change(change),
        Body::Exit {
            pid: 7,
            status: Some(-9),
        },
        Body::Skipped(1),
    ];
    assert_eq!(others.collect::<Vec<_>>(), expected);
}

#[test]
fn a_ledger_of_the_first_format_can_be_continued() {
    let host = Host::copy_of(&fixture("config"));
    host.sealed(1);
    let mut options = options();
    options.anchors.push(host.ledger.head().unwrap());
    let report = verify(&host.folder(), &options).unwrap();
    assert_eq!((report.verdict, report.anchors), (Verdict::Intact, 2));
    assert_eq!(
        states(&report),
        [Pruned, Sealed, Abandoned, Abandoned, Sealed]
    );
}
