//! Files damaged byte by byte.

use std::fs;
use std::path::{Path, PathBuf};

use aixgate_ledger::*;

use crate::python;
use crate::raw::Raw;
use crate::support::*;

fn host_with_two_sessions() -> (Host, [SessionId; 2]) {
    let host = Host::new();
    reads(&host.begin().1, 20);
    let sealed = host.sealed(20);
    let abandoned = host.verify().sessions[0].id;
    (host, [abandoned, sealed])
}

/// All that a query can learn.
fn answers(path: &Path) -> Result<String> {
    let mut answers = format!("{:?}", events(path, &Filter::default())?);
    for info in Reader::open(path)?.sessions(&Filter::default()) {
        let session = info.open()?;
        let about = (
            &info,
            info.started,
            info.ended,
            session.header(),
            session.outcome()?,
            session.tally()?,
        );
        answers += &format!("{about:?}");
    }
    Ok(answers)
}

/// Flips one bit at a time, and gives how many flips were caught.
fn flip(
    host: &Host,
    ledger: &Path,
    file: &Path,
    flips: usize,
    mut also: impl FnMut(usize),
) -> usize {
    let (original, expected) = (fs::read(file).unwrap(), answers(ledger).unwrap());
    // Most of a small database is unused zeros.
    let used: Vec<_> = (0..original.len())
        .filter(|&at| original[at] != 0 || at % 512 == 0)
        .collect();
    let mut random = fastrand::Rng::with_seed(5);
    let mut caught = 0;
    for round in 0..flips {
        let at = if round % 4 == 0 {
            random.usize(..320)
        } else {
            used[random.usize(..used.len())]
        };
        let mut damaged = original.clone();
        damaged[at] ^= 1 << random.u8(..8);
        fs::write(file, damaged).unwrap();
        let answered = answers(ledger);
        match verify(ledger, &host.options()) {
            Ok(report) if report.verdict == Verdict::Intact => {
                assert_eq!(answered.unwrap(), expected, "byte {at}")
            }
            _ => caught += 1,
        }
        also(round);
    }
    fs::write(file, original).unwrap();
    caught
}

#[test]
fn a_flipped_bit_in_a_session_fails_verification_or_changes_no_answer() {
    let (host, sessions) = host_with_two_sessions();
    for id in sessions {
        assert!(flip(&host, &host.folder(), &host.session_file(id), 150, drop) > 10);
    }
}

#[test]
fn a_flipped_bit_in_the_host_chain_fails_verification_or_changes_no_answer() {
    let (host, _) = host_with_two_sessions();
    assert!(
        flip(
            &host,
            &host.folder(),
            &host.folder().join("host.redb"),
            150,
            drop
        ) > 10
    );
}

/// Changes each copy of `part` in a file, as a hex editor would: redb's checksums stay as they were.
fn scratch(file: &Path, part: &[u8]) {
    let mut bytes = fs::read(file).unwrap();
    while let Some(at) = bytes.windows(part.len()).position(|found| found == part) {
        bytes[at + part.len() / 2] ^= 1;
    }
    fs::write(file, bytes).unwrap();
}

#[test]
fn a_byte_changed_in_place_is_located_in_its_block() {
    let (host, [_, sealed]) = host_with_two_sessions();
    let body = &Raw::read(&host.folder(), &[sealed]).sessions[0].1[1].body;
    scratch(&host.session_file(sealed), body);
    let finding = host.verify().sessions.remove(1).finding.unwrap();
    assert_eq!(
        (finding.block, finding.first_seq, finding.last_seq),
        (Some(1), Some(1), Some(20))
    );
}

#[test]
fn sessions_from_before_a_damaged_host_entry_are_still_checked_and_read() {
    let host = Host::new();
    let sessions = [host.sealed(20), host.sealed(20)];
    let opened_second = &Raw::read(&host.folder(), &[]).entries[3];
    scratch(&host.folder().join("host.redb"), opened_second);
    let report = host.verify();
    assert!(report.findings[0].reason.starts_with("host entry 3"));
    assert_eq!(states(&report), [State::Sealed, State::Tampered]);
    let first = events_from(&host.open(sessions[0]), 0, &Filter::default());
    assert_eq!(first.unwrap().0.len(), 20);
}

#[test]
fn every_flipped_bit_in_a_bundle_is_caught() {
    let (host, _) = host_with_two_sessions();
    let bundle = host.bundle(&[]);
    let ask_python = |round| {
        if round % 15 == 0 {
            python::agrees(&bundle, host.key);
        }
    };
    assert_eq!(flip(&host, &bundle, &bundle, 300, ask_python), 300);
}

#[test]
fn a_bundle_that_is_cut_short_or_padded_is_tampered_with() {
    let (host, _) = host_with_two_sessions();
    let bundle = host.bundle(&[]);
    let whole = fs::read(&bundle).unwrap();
    for length in [
        17,
        100,
        whole.len() / 2,
        whole.len() - 5,
        whole.len() - 1,
        whole.len() + 1,
    ] {
        let mut damaged = whole.clone();
        damaged.resize(length, 0);
        fs::write(&bundle, damaged).unwrap();
        assert_eq!(
            verify(&bundle, &host.options()).unwrap().verdict,
            Verdict::Tampered
        );
        python::agrees(&bundle, host.key);
    }
}

#[test]
fn a_ruined_file_is_a_finding_and_the_other_sessions_are_still_checked_and_read() {
    let ruins: [fn(PathBuf); 6] = [
        |file| fs::write(file, "").unwrap(),
        |file| fs::write(file, vec![0xa5; 100_000]).unwrap(),
        |file| fs::write(&file, &fs::read(&file).unwrap()[..100]).unwrap(),
        |file| fs::write(&file, &fs::read(&file).unwrap()[..8192]).unwrap(),
        |file| {
            fs::remove_file(&file)
                .and_then(|()| fs::create_dir(file))
                .unwrap()
        },
        |file| {
            fs::remove_file(&file).unwrap();
            assert!(
                std::process::Command::new("mkfifo")
                    .arg(file)
                    .status()
                    .unwrap()
                    .success()
            );
        },
    ];
    let (original, [ruined, sound]) = host_with_two_sessions();
    for ruin in ruins {
        let host = original.copy();
        ruin(host.session_file(ruined));
        assert_eq!(states(&host.verify()), [State::Tampered, State::Sealed]);
        let only = Filter {
            session: Some(sound),
            ..Filter::default()
        };
        assert_eq!(events(&host.folder(), &only).unwrap().len(), 20);
        host.sealed(1);
    }
}

#[test]
fn a_lost_host_chain_or_key_stops_new_sessions_with_a_remedy() {
    let (original, _) = host_with_two_sessions();
    for (name, content) in [
        ("ledger/host.redb", None),
        ("ledger/host.redb", Some("x")),
        ("keys/host.key", Some("")),
    ] {
        let host = original.copy();
        let path = host.dir.path().join(name);
        content
            .map_or_else(
                || fs::remove_file(&path),
                |content| fs::write(&path, content),
            )
            .unwrap();
        let refused = host
            .ledger
            .begin(SessionId::generate(), header(), WriterOptions::default());
        assert!(
            refused
                .err()
                .unwrap()
                .to_string()
                .contains("To start a new ledger")
        );
        assert_eq!(
            host.verify().verdict == Verdict::Tampered,
            name.starts_with("ledger")
        );
    }
}

#[test]
fn a_file_of_another_format_version_is_not_checked_and_not_called_tampered() {
    let host = Host::new();
    let file = host.session_file(host.sealed(3));
    let original = fs::read(&file).unwrap();
    for (versions, verdict) in [
        ([2, 2], Verdict::Incomplete),
        ([4, 4], Verdict::Incomplete),
        ([2, 3], Verdict::Tampered),
        ([0, 0], Verdict::Tampered),
    ] {
        let mut bytes = original.clone();
        [bytes[64], bytes[192]] = versions;
        fs::write(&file, bytes).unwrap();
        assert_eq!(host.verify().verdict, verdict, "{versions:?}");
    }
}
