//! The `audit.log` copy.

use std::fs;
use std::sync::mpsc;

use aixgate_ledger::*;

use crate::support::*;

fn mirrored(host: &Host, max_bytes: u64, keep: u32) -> WriterOptions {
    let path = host.dir.path().join("logs/audit.jsonl");
    WriterOptions {
        mirror: Some(Mirror {
            path,
            max_bytes,
            keep,
        }),
        ..WriterOptions::default()
    }
}

fn parse(log: &[u8]) -> Vec<serde_json::Value> {
    str::from_utf8(log)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

#[test]
fn sessions_that_share_a_rotating_log_lose_and_tear_no_line() {
    let host = Host::new();
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let (_, writer) = host.begin_with(mirrored(&host, 10_000, 1000));
                for _ in 0..10 {
                    reads(&writer, 15);
                    commit(&writer);
                }
                writer.seal(Outcome::default()).unwrap();
            });
        }
    });
    let logs = files(&host.dir.path().join("logs"));
    assert!(logs.len() > 30 && logs.values().all(|log| log.len() <= 10_000));
    let mut copied: Vec<_> = logs.values().flat_map(|log| parse(log)).collect();
    let mut recorded = events(&host.folder(), &Filter::default()).unwrap();
    for rows in [&mut copied, &mut recorded] {
        rows.sort_by_cached_key(|row| row["hash"].to_string());
    }
    assert_eq!((copied.len(), copied), (900, recorded));
}

#[test]
fn only_the_newest_files_are_kept() {
    for (keep, expected) in [(3, vec![9, 8, 7]), (1, vec![9])] {
        let host = Host::new();
        let (_, writer) = host.begin_with(mirrored(&host, 1, keep));
        reads(&writer, 9);
        writer.seal(Outcome::default()).unwrap();
        let logs = files(&host.dir.path().join("logs"));
        assert_eq!(
            logs.values()
                .map(|log| parse(log)[0]["seq"].clone())
                .collect::<Vec<_>>(),
            expected
        );
    }
}

#[test]
fn a_line_left_unfinished_does_not_spoil_the_next() {
    let host = Host::new();
    let (_, writer) = host.begin_with(mirrored(&host, 10_000, 2));
    let log = host.dir.path().join("logs/audit.jsonl");
    fs::write(&log, "{\"ts\":").unwrap();
    reads(&writer, 1);
    commit(&writer);
    assert_eq!(parse(&fs::read(log).unwrap()[7..]).len(), 1);
}

#[test]
fn a_log_that_cannot_be_written_stops_recording_and_leaves_the_ledger_sealed() {
    let host = Host::new();
    let (failed, failures) = mpsc::channel();
    let on_failure = Box::new(move || failed.send(()).unwrap());
    let (_, writer) = host.begin_with(WriterOptions {
        on_failure: Some(on_failure),
        ..mirrored(&host, 10_000, 2)
    });
    let log = host.dir.path().join("logs/audit.jsonl");
    fs::remove_file(&log)
        .and_then(|()| fs::create_dir(&log))
        .unwrap();
    reads(&writer, 1);

    failures.recv().unwrap();
    let refused = writer.record(&Event::new(1, Op::Read, Decision::Allow, b"/a"));
    assert!(refused.unwrap_err().to_string().contains("audit.jsonl"));
    // What follows from earlier events is still taken.
    assert!(!writer.is_recording() && writer.record_exit(1, None).is_ok());
    assert!(writer.seal(Outcome::default()).is_err());
    assert!(failures.recv().is_err());
    assert!(
        host.ledger
            .begin(SessionId::generate(), header(), mirrored(&host, 10_000, 2))
            .is_err()
    );
    assert_eq!(states(&host.verify()), [State::Sealed]);
}
