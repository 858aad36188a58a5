//! Choosing sessions and events.

use aixgate_ledger::*;
use jiff::Timestamp;

use crate::python;
use crate::support::*;

#[test]
fn each_condition_of_a_filter_narrows_the_events() {
    let host = Host::new();
    let first = host.sealed(2);
    let between = Timestamp::now();
    let (_, writer) = host.begin();
    writer
        .record(&Event::new(1, Op::Read, Decision::Redact, b"/p/.env"))
        .unwrap();
    writer
        .record(&Event::new(1, Op::Write, Decision::Deny, b"/etc/x"))
        .unwrap();
    writer
        .record(&Event {
            target: b"/p/.env",
            ..Event::new(1, Op::Rename, Decision::Allow, b"/p/a")
        })
        .unwrap();
    writer.seal(Outcome::default()).unwrap();

    let all = Filter::default;
    for (filter, expected) in [
        (all(), 5),
        (
            Filter {
                since: Some(between),
                ..all()
            },
            3,
        ),
        (
            Filter {
                until: Some(between),
                ..all()
            },
            2,
        ),
        (
            Filter {
                denied_only: true,
                ..all()
            },
            2,
        ),
        (
            Filter {
                path: ".env".parse().ok(),
                ..all()
            },
            2,
        ),
        (
            Filter {
                session: Some(first),
                ..all()
            },
            2,
        ),
        (
            Filter {
                ops: vec![Op::Read, Op::Note],
                denied_only: true,
                ..all()
            },
            1,
        ),
        (
            Filter {
                profile: Some("claude-code".into()),
                ..all()
            },
            5,
        ),
        (
            Filter {
                profile: Some("codex".into()),
                ..all()
            },
            0,
        ),
    ] {
        assert_eq!(
            events(&host.folder(), &filter).unwrap().len(),
            expected,
            "{filter:?}"
        );
    }
}

#[test]
fn sessions_and_blocks_outside_a_time_range_are_not_read() {
    let host = Host::new();
    std::fs::remove_file(host.session_file(host.sealed(1))).unwrap();
    let (id, writer) = host.begin();
    reads(&writer, 1);
    commit(&writer);
    let recent = Filter {
        // Events are timed in whole microseconds.
        since: Timestamp::from_microsecond(Timestamp::now().as_microsecond()).ok(),
        ..Filter::default()
    };
    reads(&writer, 1);
    commit(&writer);

    assert_eq!(events(&host.folder(), &recent).unwrap().len(), 1);
    assert_eq!(host.open(id).blocks(0, &recent).unwrap().count(), 1);
    assert_eq!(
        host.open(id).blocks(0, &Filter::default()).unwrap().count(),
        3
    );
}

#[test]
fn a_session_is_selected_by_id_prefix_or_last() {
    let host = Host::new();
    let mut reader = Reader::open(host.dir.path()).unwrap();
    assert!(
        reader
            .select("last")
            .unwrap_err()
            .to_string()
            .contains("no sessions")
    );
    let (first, second) = (host.sealed(0), host.sealed(0));
    reader.refresh().unwrap();

    assert_eq!(reader.select("last").unwrap().id, second);
    assert_eq!(
        reader
            .select(&first.to_string()[..20].to_lowercase())
            .unwrap()
            .id,
        first
    );
    assert!(
        reader
            .select("0")
            .unwrap_err()
            .to_string()
            .contains("2 session ids")
    );
    assert!(reader.select("ZZ").is_err() && reader.select("").is_err());
}

#[test]
fn a_bundle_gives_the_same_events_and_says_what_it_leaves_out() {
    let host = Host::new();
    let (left_out, taken) = (host.sealed(2), host.sealed(20_000));
    let bundle = host.bundle(&[taken]);

    let only = Filter {
        session: Some(taken),
        path: "*-19???.rs".parse().ok(),
        ..Filter::default()
    };
    assert_eq!(
        events(&bundle, &only).unwrap(),
        events(&host.folder(), &only).unwrap()
    );
    let report = verify(&bundle, &host.options()).unwrap();
    assert_eq!(
        (report.verdict, report.sessions[0].events),
        (Verdict::Intact, 20_000)
    );
    assert_eq!(report.omitted, [left_out]);
    python::agrees(&bundle, host.key);
}

#[test]
fn arguments_of_several_megabytes_fit_and_a_larger_record_is_refused_alone() {
    let host = Host::new();
    let (_, writer) = host.begin();
    let record = |megabytes: usize| {
        let argv = &vec![vec![b'x'; 1 << 16]; megabytes * 16];
        writer.record(&Event {
            argv,
            ..Event::new(1, Op::Exec, Decision::Allow, b"/bin/ls")
        })
    };
    assert!(
        record(17)
            .unwrap_err()
            .to_string()
            .contains("limit is 16 MiB")
    );
    record(6).unwrap();
    writer.seal(Outcome::default()).unwrap();
    let rows = events(&host.folder(), &Filter::default()).unwrap();
    assert_eq!(
        (rows.len(), rows[0]["argv"].as_array().unwrap().len()),
        (1, 96)
    );
}

#[test]
fn the_sessions_after_a_known_one_are_listed() {
    let host = Host::new();
    let ids = [0; 3].map(|count| host.sealed(count));
    let reader = Reader::open(&host.folder()).unwrap();
    let after = |id| {
        Some(
            reader
                .sessions_after(id)?
                .iter()
                .map(|info| info.id)
                .collect::<Vec<_>>(),
        )
    };
    assert_eq!(after(ids[0]).unwrap(), ids[1..]);
    assert_eq!(
        (after(ids[2]), after(SessionId::generate())),
        (Some(vec![]), None)
    );
}
