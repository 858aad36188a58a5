//! Each edit is made through the storage format, and judged three times: as a folder, as a bundle,
//! and by the Python verifier.

use std::sync::LazyLock;

use aixgate_ledger::State::{Abandoned, Sealed, Tampered};
use aixgate_ledger::*;
use ed25519_dalek::SigningKey;

use crate::python;
use crate::raw::{Block, Fields, Raw, id_bytes, rehash};
use crate::support::*;

/// Three sessions. The first and last are sealed, with blocks of records 0, 1 to 5, and 6. The
/// middle one is abandoned and pinned, with blocks of 0, 1 to 4, 5 to 8, and 9 to 12.
/// Host entries: 0 created, 1 and 2 first session, 3 and 4 second, 5 and 6 third.
struct Sample {
    raw: Raw,
    key: PublicKey,
    stolen: SigningKey,
}

fn sample() -> Sample {
    let host = Host::new();
    let first = host.sealed(5);
    let (second, writer) = host.begin();
    for _ in 0..3 {
        // Queued during a pause, the four are sure to share a block.
        let paused = writer.pause().unwrap();
        reads(&writer, 4);
        drop(paused);
    }
    drop(writer);
    let raw = Raw::read(&host.folder(), &[first, second, host.sealed(5)]);
    Sample {
        raw,
        key: host.key,
        stolen: host.current_key(),
    }
}

static SAMPLE: LazyLock<Sample> = LazyLock::new(sample);

fn stranger() -> SigningKey {
    SigningKey::from_bytes(&[7; 32])
}

#[track_caller]
fn after(edit: impl FnOnce(&mut Raw)) -> Report {
    let mut raw = SAMPLE.raw.clone();
    edit(&mut raw);
    let dir = tempfile::tempdir().unwrap();
    let (folder, bundle) = (dir.path().join("ledger"), dir.path().join("bundle"));
    raw.write_folder(&folder);
    std::fs::write(&bundle, raw.bundle()).unwrap();

    let options = VerifyOptions {
        key: Some(SAMPLE.key),
        ..VerifyOptions::default()
    };
    let [report, bundled] = [&folder, &bundle].map(|path| verify(path, &options).unwrap());
    if bundled.omitted.is_empty() {
        assert_eq!(report.verdict, bundled.verdict);
    }
    python::agrees(&bundle, SAMPLE.key);
    report
}

/// Edits the middle session, and gives the block and the events that are reported.
#[track_caller]
fn located(edit: impl FnOnce(&mut Vec<Block>)) -> (u64, u64, u64) {
    let report = after(|raw| edit(&mut raw.sessions[1].1));
    assert_eq!(
        (report.verdict, states(&report)),
        (Verdict::Tampered, vec![Sealed, Tampered, Sealed])
    );
    let finding = report.sessions[1].finding.clone().unwrap();
    assert_eq!(finding.session_id, Some(SAMPLE.raw.sessions[1].0));
    (
        finding.block.unwrap(),
        finding.first_seq.unwrap(),
        finding.last_seq.unwrap(),
    )
}

#[track_caller]
fn host_finding(edit: impl FnOnce(&mut Raw)) -> String {
    let report = after(edit);
    assert_eq!(report.verdict, Verdict::Tampered);
    report.findings[0].reason.clone()
}

fn change_a_path(block: &mut Block) {
    block.edit_records(|records| {
        records[1] = Fields::of(&records[1])
            .with_bytes(12, b"/harmless")
            .encode()
    });
}

/// Changes the first session as well as can be done, and names `key` as its own in entry 1.
fn rewrite_first_session(raw: &mut Raw, key: &SigningKey) {
    let (id, blocks) = &mut raw.sessions[0];
    change_a_path(&mut blocks[1]);
    let last = rehash(*id, blocks, key);
    raw.edit_entry(1, |entry| {
        entry.with_bytes(7, key.verifying_key().as_bytes())
    });
    raw.edit_entry(2, |entry| entry.with_bytes(8, &last));
}

/// Adds a copy of the first session under a new id, as a holder of the current key can.
fn add_session(raw: &mut Raw, edit: impl FnOnce(&mut Vec<Block>, &dyn Fn(&mut [Block]))) {
    let (id, mut blocks) = (SessionId::generate(), raw.sessions[0].1.clone());
    for block in &mut blocks {
        block.edit_head(&stranger(), |head| head.with_bytes(1, &id_bytes(id)));
    }
    edit(&mut blocks, &|blocks| drop(rehash(id, blocks, &stranger())));
    raw.sessions.push((id, blocks));
    raw.entries.push(raw.entries[1].clone());
    raw.edit_entry(7, |entry| {
        entry
            .with_bytes(6, &id_bytes(id))
            .with_bytes(7, stranger().verifying_key().as_bytes())
    });
    raw.sign_again(7, &SAMPLE.stolen);
}

#[test]
fn taking_a_ledger_apart_and_rebuilding_it_changes_nothing() {
    let report = after(|_| ());
    assert_eq!(
        (report.verdict, states(&report)),
        (Verdict::Intact, vec![Sealed, Abandoned, Sealed])
    );
}

#[test]
fn a_changed_removed_inserted_or_reordered_event_is_located() {
    assert_eq!(located(|blocks| change_a_path(&mut blocks[2])), (2, 5, 8));
    assert_eq!(
        located(|blocks| blocks[1].edit_records(|records| drop(records.remove(2)))),
        (1, 1, 4)
    );
    assert_eq!(
        located(|blocks| blocks[3].edit_records(|records| records.push(records[0].clone()))),
        (3, 9, 12)
    );
    assert_eq!(
        located(|blocks| blocks[2].edit_records(|records| records.swap(0, 1))),
        (2, 5, 8)
    );
}

#[test]
fn the_first_of_several_bad_blocks_is_named() {
    assert_eq!(
        located(|blocks| blocks[2..].iter_mut().for_each(change_a_path)),
        (2, 5, 8)
    );
}

#[test]
fn a_removed_repeated_or_reordered_block_is_located() {
    assert_eq!(located(|blocks| drop(blocks.remove(2))), (2, 5, 8));
    assert_eq!(located(|blocks| drop(blocks.remove(0))), (0, 0, 0));
    assert_eq!(
        located(|blocks| blocks[2] = Block {
            label: 5,
            ..blocks[1].clone()
        }),
        (2, 5, 8)
    );
    let reordered = located(|blocks| {
        blocks.swap(1, 2);
        (blocks[1].label, blocks[2].label) = (1, 5);
    });
    assert_eq!(reordered, (1, 1, 4));
}

#[test]
fn a_cut_tail_is_located() {
    assert_eq!(located(|blocks| blocks.truncate(2)), (2, 5, 12));
    assert_eq!(
        states(&after(|raw| raw.sessions[2].1.truncate(2))),
        [Sealed, Abandoned, Tampered]
    );
}

#[test]
fn a_head_cannot_hide_its_block_from_a_query_by_time() {
    let backdated = located(|blocks| {
        let head = &blocks[2].head;
        let fields = Fields::of_signed(head)
            .with_number(11, 1)
            .with_number(12, 1);
        blocks[2].head = [&fields.encode(), &head[head.len() - 64..]].concat();
    });
    assert_eq!(backdated, (2, 5, 8));
}

#[test]
fn a_session_signed_again_with_another_key_or_the_current_one_is_caught() {
    for key in [&stranger(), &SAMPLE.stolen] {
        let place = located(|blocks| {
            change_a_path(&mut blocks[2]);
            rehash(SAMPLE.raw.sessions[1].0, blocks, key);
        });
        assert_eq!(place, (0, 0, 0));
    }
}

#[test]
fn a_removed_session_is_named() {
    let report = after(|raw| drop(raw.sessions.remove(0)));
    assert_eq!(states(&report), [Tampered, Abandoned, Sealed]);
    assert!(
        report.sessions[0]
            .finding
            .as_ref()
            .unwrap()
            .reason
            .contains("missing")
    );
    assert_eq!(
        states(&after(|raw| raw.sessions[0].1.clear())),
        [Tampered, Abandoned, Sealed]
    );
}

#[test]
fn swapped_sessions_are_both_named() {
    let report = after(|raw| {
        (raw.sessions[0].0, raw.sessions[2].0) = (raw.sessions[2].0, raw.sessions[0].0)
    });
    assert_eq!(states(&report), [Tampered, Abandoned, Tampered]);
}

#[test]
fn a_session_from_another_ledger_is_named() {
    let foreign = sample().raw.sessions.remove(0);
    let report = after(|raw| raw.sessions.push(foreign.clone()));
    assert_eq!(states(&report), [Sealed, Abandoned, Sealed, Tampered]);
    assert_eq!(report.sessions[3].id, foreign.0);
    assert_eq!(
        states(&after(|raw| raw.sessions[0].1 = foreign.1)),
        [Tampered, Abandoned, Sealed]
    );
}

#[test]
fn a_changed_removed_or_reordered_host_entry_is_named() {
    let changed = host_finding(|raw| raw.edit_entry(4, |entry| entry.with_number(7, 5)));
    assert!(changed.contains("entry 4") && changed.contains(&SAMPLE.raw.sessions[1].0.to_string()));
    assert!(host_finding(|raw| drop(raw.entries.drain(3..5))).contains("entry 3"));
    assert!(host_finding(|raw| raw.entries.swap(1, 2)).contains("entry 1"));
    assert!(host_finding(|raw| raw.entries.clear()).contains("empty"));
}

#[test]
fn a_host_chain_cannot_be_cut_even_with_the_current_key() {
    let forget_last_session = |raw: &mut Raw| {
        raw.entries.truncate(5);
        raw.sessions.pop();
    };
    assert!(host_finding(forget_last_session).contains("cut"));
    let pass_off_as_a_crash = host_finding(|raw| {
        raw.entries.pop();
        raw.sessions[2].1.truncate(1);
        raw.sign_again(6, &SAMPLE.stolen);
    });
    assert!(pass_off_as_a_crash.contains("cut"));
}

#[test]
fn history_cannot_be_rewritten_with_another_key_or_the_current_one() {
    for key in [&stranger(), &SAMPLE.stolen] {
        let finding = host_finding(|raw| {
            rewrite_first_session(raw, key);
            raw.sign_again(1, key);
        });
        assert!(finding.contains("entry 1 is not signed"), "{finding}");
    }
}

#[test]
fn a_ledger_rebuilt_under_a_new_first_key_is_caught_only_by_the_enrolled_key() {
    let dir = tempfile::tempdir().unwrap();
    let finding = host_finding(|raw| {
        rewrite_first_session(raw, &stranger());
        raw.edit_entry(0, |entry| {
            entry.with_bytes(7, stranger().verifying_key().as_bytes())
        });
        raw.sign_again(0, &stranger());
        raw.write_folder(dir.path());
    });
    assert!(finding.contains("not to the trusted one"));
    assert_eq!(
        verify(dir.path(), &VerifyOptions::default())
            .unwrap()
            .verdict,
        Verdict::Intact
    );
}

#[test]
fn the_current_key_cannot_open_or_end_an_old_session_again() {
    for repeated in [1, 2] {
        let finding = host_finding(|raw| {
            raw.entries.push(raw.entries[repeated].clone());
            raw.sign_again(7, &SAMPLE.stolen);
        });
        assert!(finding.contains("entry 7 contradicts"), "{finding}");
    }
}

#[test]
fn a_query_gets_nothing_from_a_changed_block_or_a_forged_entry() {
    let edits: [fn(&mut Raw); 2] = [
        |raw| change_a_path(&mut raw.sessions[0].1[1]),
        |raw| {
            rewrite_first_session(raw, &SAMPLE.stolen);
            raw.sign_again(1, &SAMPLE.stolen);
        },
    ];
    for edit in edits {
        let (mut raw, dir) = (SAMPLE.raw.clone(), tempfile::tempdir().unwrap());
        edit(&mut raw);
        raw.write_folder(dir.path());
        assert!(matches!(
            events(dir.path(), &Filter::default()),
            Err(Error::Tampered(_))
        ));
    }
}

#[test]
fn a_signed_head_is_not_believed_about_sizes_counts_or_hashes() {
    let lies: [fn(Fields) -> Fields; 5] = [
        |head| head.with_number(6, 1 << 50),
        |head| head.with_number(6, 10),
        |head| head.with_number(7, u64::MAX - 1),
        |head| head.with_number(12, 1),
        |head| head.with_bytes(4, &[1; 32]),
    ];
    for lie in lies {
        let report = after(|raw| {
            add_session(raw, |blocks, rehash| {
                rehash(blocks);
                blocks.truncate(2);
                blocks[1].edit_head(&stranger(), lie);
            });
        });
        assert_eq!(states(&report), [Sealed, Abandoned, Sealed, Tampered]);
    }
}

#[test]
fn kinds_and_fields_of_a_later_release_verify() {
    let report = after(|raw| {
        add_session(raw, |blocks, rehash| {
            blocks[1].edit_records(|records| {
                records[0] = Fields::of(&records[0]).with_bytes(99, b"new").encode()
            });
            blocks[2].edit_records(|records| {
                records[0] = Fields::of(&records[0]).with_number(2, 77).encode()
            });
            blocks[1].edit_head(&stranger(), |head| head.with_number(40, 1));
            rehash(blocks);
        });
        raw.entries.push(raw.entries[1].clone());
        raw.edit_entry(8, |entry| entry.with_number(5, 77));
        raw.sign_again(8, &SAMPLE.stolen);
    });
    assert_eq!(
        (report.verdict, report.sessions[3].events),
        (Verdict::Intact, 5)
    );
    assert!(
        report
            .limits
            .iter()
            .any(|limit| limit.contains("later release"))
    );
}

#[test]
fn a_later_format_version_cannot_be_checked_and_is_not_called_tampering() {
    let (mut raw, dir) = (SAMPLE.raw.clone(), tempfile::tempdir().unwrap());
    let key = stranger().verifying_key();
    raw.edit_entry(0, |entry| {
        entry.with_number(6, 2).with_bytes(7, key.as_bytes())
    });
    raw.sign_again(0, &stranger());
    raw.write_folder(dir.path());
    let error = verify(dir.path(), &VerifyOptions::default()).unwrap_err();
    assert!(error.to_string().contains("upgrade aixgate"));
}
