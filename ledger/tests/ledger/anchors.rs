//! Heads kept elsewhere.

use std::fs;

use aixgate_ledger::*;

use crate::python;
use crate::support::*;

fn against(host: &Host, note: &str) -> Result<Report> {
    python::agrees_given(&host.bundle(&[]), host.key, Some(note));
    let anchors = Anchor::parse_all(note)?;
    verify(
        &host.folder(),
        &VerifyOptions {
            anchors,
            ..host.options()
        },
    )
}

fn head(host: &Host) -> String {
    host.ledger.head().unwrap().to_string()
}

#[test]
fn a_ledger_that_only_grew_matches_its_anchors_however_they_were_saved() {
    let host = Host::new();
    let mut notes = head(&host);
    let (_, writer) = host.begin();
    reads(&writer, 3);
    commit(&writer);
    notes += &head(&host);
    reads(&writer, 3);
    writer.seal(Outcome::default()).unwrap();
    notes += &head(&host);

    let from_windows = format!("\u{feff}{}", notes.trim().replace('\n', "\r\n"));
    for saved in [notes.replace('\n', "\r"), from_windows, notes] {
        let report = against(&host, &saved).unwrap();
        assert_eq!((report.verdict, report.anchors), (Verdict::Intact, 3));
    }
}

#[test]
fn only_an_anchor_shows_a_rollback_or_fork_of_ledger_and_keys_together() {
    let host = Host::new();
    host.sealed(1);
    let earlier = host.copy();
    host.sealed(1);
    let note = head(&host);

    for expected in ["rollback", "history was rewritten"] {
        assert_eq!(earlier.verify().verdict, Verdict::Intact);
        let report = against(&earlier, &note).unwrap();
        assert_eq!(report.verdict, Verdict::Tampered);
        assert!(report.findings[0].reason.starts_with(expected));
        earlier.sealed(1);
    }
}

#[test]
fn an_anchor_shows_the_rollback_of_a_running_session() {
    let host = Host::new();
    let (_, writer) = host.begin();
    reads(&writer, 2);
    commit(&writer);
    let earlier = host.copy();
    reads(&writer, 3);
    commit(&writer);

    assert_eq!(earlier.verify().verdict, Verdict::Intact);
    let finding = against(&earlier, &head(&host))
        .unwrap()
        .sessions
        .remove(0)
        .finding
        .unwrap();
    assert_eq!((finding.first_seq, finding.last_seq), (Some(3), Some(5)));
}

#[test]
fn the_machines_own_keys_show_a_rollback_of_the_ledger_folder() {
    let host = Host::new();
    let earlier = host.copy();
    host.sealed(1);
    let local = Ledger::local_trust(host.dir.path()).unwrap();
    assert_eq!(
        verify(&host.folder(), &local).unwrap().verdict,
        Verdict::Intact
    );
    assert!(
        verify(&earlier.folder(), &local).unwrap().findings[0]
            .reason
            .starts_with("rollback")
    );
}

#[test]
fn an_anchor_of_another_ledger_shows_a_replacement() {
    let report = against(&Host::new(), &head(&Host::new())).unwrap();
    assert!(report.findings[0].reason.contains("replaced"));
}

#[test]
fn an_edited_anchor_accuses_nobody() {
    let host = Host::new();
    let note = head(&host);
    let unsigned = note.split('\u{2014}').next().unwrap();
    for edited in [&note.replace("\n1\n", "\n9\n"), unsigned, "", "hello"] {
        assert!(
            matches!(against(&host, edited), Err(Error::Invalid(_))),
            "{edited}"
        );
    }
}

#[test]
fn a_key_with_a_slip_in_it_is_refused() {
    let host = Host::new();
    let text = fs::read_to_string(host.dir.path().join("keys/host.pub")).unwrap();
    assert_eq!(
        format!("\u{feff} {text}\r\n").parse::<PublicKey>().unwrap(),
        host.key
    );
    let (start, end) = text.split_at(text.len() - 10);
    let slip = if end.starts_with('A') { 'B' } else { 'A' };
    assert!(
        format!("{start}{slip}{}", &end[1..])
            .parse::<PublicKey>()
            .is_err()
    );
}

#[test]
fn a_statement_names_its_ledger_and_survives_no_change() {
    let host = Host::new();
    let reader = Reader::open(&host.folder()).unwrap();
    let signed = host.ledger.attest(&reader, "hello").unwrap();
    let statement = Statement::check(&signed).unwrap();
    assert_eq!((statement.ledger, &*statement.text), (host.key, "hello"));
    for at in 0..signed.len() {
        let mut changed = signed.clone();
        let other = if &signed[at..=at] == "A" { "B" } else { "A" };
        changed.replace_range(at..=at, other);
        assert_eq!(Statement::check(&changed), None, "{at}");
    }
}
