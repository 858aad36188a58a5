//! Deleting old sessions.

use std::fs;

use aixgate_ledger::State::{Open, Pruned, Sealed};
use aixgate_ledger::*;
use jiff::Timestamp;

use crate::python;
use crate::support::*;

fn prune_before(host: &Host, time: Timestamp) -> Vec<SessionId> {
    let due: Vec<_> = host
        .ledger
        .ended_before(time)
        .unwrap()
        .iter()
        .map(|info| info.id)
        .collect();
    host.ledger.prune(&due).unwrap()
}

#[test]
fn pruning_is_recorded_and_passes_only_as_far_as_the_auditor_allows() {
    let host = Host::new();
    let (running, _writer) = host.begin();
    let before = Timestamp::now();
    let old = host.sealed(3);
    let between = Timestamp::now();
    host.sealed(2);

    assert_eq!(prune_before(&host, between), [old]);
    assert_eq!(host.ledger.prune(&[running, old]).unwrap(), []);
    assert!(!host.session_file(old).exists());
    assert_eq!(events(&host.folder(), &Filter::default()).unwrap().len(), 2);
    for (allowed, verdict) in [
        (None, Verdict::Incomplete),
        (Some(before), Verdict::Incomplete),
        (Some(between), Verdict::Intact),
    ] {
        for path in [host.folder(), host.bundle(&[])] {
            let report = verify(
                &path,
                &VerifyOptions {
                    allow_pruned_before: allowed,
                    ..host.options()
                },
            )
            .unwrap();
            assert_eq!(
                (report.verdict, states(&report)),
                (verdict, vec![Open, Pruned, Sealed])
            );
        }
    }
    python::agrees(&host.bundle(&[]), host.key);
}

#[test]
fn the_next_prune_deletes_what_a_killed_one_left() {
    let host = Host::new();
    let id = host.sealed(3);
    let content = fs::read(host.session_file(id)).unwrap();
    prune_before(&host, Timestamp::now());
    fs::write(host.session_file(id), content).unwrap();

    assert_eq!(states(&host.verify()), [Pruned]);
    assert_eq!(prune_before(&host, Timestamp::now()), []);
    assert!(!host.session_file(id).exists());
}

#[test]
fn an_erasure_is_told_from_pruning_and_is_accepted_by_its_id() {
    let host = Host::new();
    let [erased, pruned] = [host.sealed(3), host.sealed(3)];
    assert_eq!(host.ledger.erase(&[erased]).unwrap(), [erased]);
    assert!(!host.session_file(erased).exists());
    let verdict = |allow_erased: &[SessionId]| {
        let options = VerifyOptions {
            allow_erased: allow_erased.to_vec(),
            ..host.options()
        };
        verify(&host.folder(), &options).unwrap().verdict
    };
    assert_eq!(verdict(&[]), Verdict::Incomplete);
    assert_eq!(verdict(&[erased]), Verdict::Intact);

    host.ledger.prune(&[pruned]).unwrap();
    assert_eq!(verdict(&[erased, pruned]), Verdict::Incomplete);
    let reader = Reader::open(&host.folder()).unwrap();
    assert_eq!(Vec::from_iter(reader.erased()), [erased]);
    assert_eq!(reader.retention(), (2, None));
    python::agrees(&host.bundle(&[]), host.key);
}
