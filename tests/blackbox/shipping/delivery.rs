//! The cursor, retries and rejections, which are the same for every type of destination.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use nix::fcntl::{AT_FDCWD, RenameFlags, renameat2};

use super::mock::{Mock, Reply, Request, status};
use super::*;
use crate::world::eventually;

fn webhook(
    events: usize,
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (World, Mock) {
    let (world, mock) = (World::new(), Mock::start(answer));
    reads(&world, events);
    configure(&world, &mock.keys("webhook"));
    (world, mock)
}

/// Answers with `broken` until the flag is set, and takes everything from then on.
fn mendable(
    events: usize,
    broken: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (World, Mock, Arc<AtomicBool>) {
    let flag = Arc::new(AtomicBool::new(false));
    let is_mended = flag.clone();
    let (world, mock) = webhook(events, move |request| match is_mended.load(SeqCst) {
        true => status(200),
        false => broken(request),
    });
    (world, mock, flag)
}

fn rejecting(name: &'static str) -> impl Fn(&Request) -> Reply {
    move |request| match request.body.contains(name) {
        true => Reply::Status(400, "unfit".into()),
        false => status(200),
    }
}

#[track_caller]
fn has_each_event_once(world: &World, mock: &Mock) {
    let expected = ledger_ids(world);
    assert!(mock.event_ids() == expected);
    assert_eq!(mock.messages("event").len(), expected.len());
}

#[test]
fn each_event_goes_once_and_later_runs_send_only_what_is_new() {
    let (world, mock) = webhook(2500, |_| status(204));
    says(
        &ship(&world, &["--status"]).exits(1),
        "soc: 2500 events waiting",
    );
    assert!(mock.requests().is_empty());
    assert_eq!(ship(&world, &[]).ok(), "soc: delivered 2500 events\n");
    let requests = mock.batches().len();
    assert_eq!(ship(&world, &[]).ok(), "soc: delivered 0 events\n");
    assert_eq!(mock.batches().len(), requests);
    variety(&world);
    ship(&world, &[]).ok();
    says(
        &ship(&world, &["--status"]).exits(0),
        "soc: up to date; last delivery at",
    );

    has_each_event_once(&world, &mock);
    for (mut shipped, event) in mock
        .messages("event")
        .into_iter()
        .zip(json_lines(&export(&world, "jsonl")))
    {
        let members = shipped.as_object_mut().unwrap();
        assert_eq!(members.remove("id").unwrap(), id_of(&event));
        members.remove("kind");
        assert_eq!(shipped, event);
    }
}

#[test]
fn a_429_is_retried_no_sooner_than_it_asks() {
    let (world, mock) = webhook(20, |request| match request.number {
        0 => Reply::WithHeader(429, "Retry-After", "2".into()),
        _ => status(200),
    });
    ship(&world, &[]).ok();
    let requests = mock.requests();
    assert!(requests[1].at - requests[0].at >= Duration::from_secs(2));
    has_each_event_once(&world, &mock);
}

#[test]
fn a_503_a_lost_connection_and_a_hang_are_retried_with_growing_delays() {
    let (world, mock) = webhook(20, |request| match request.number {
        0 => Reply::Hang,
        1 => Reply::HangUp,
        2 => status(503),
        _ => status(200),
    });
    configure(&world, &format!("{}, timeout: 3s", mock.keys("webhook")));
    ship(&world, &[]).ok();
    let requests = mock.requests();
    assert!(requests[3].at - requests[2].at >= Duration::from_millis(500));
    assert!(mock.event_ids() == ledger_ids(&world));
}

#[test]
fn an_outage_fails_ship_shows_as_lag_and_loses_nothing() {
    let (world, mock, is_mended) = mendable(2500, |request| match request.number {
        0 => status(200),
        _ => Reply::Status(503, "come back later".into()),
    });
    let failed = ship(&world, &[]).exits(1);
    let waiting = format!("{} events waiting", 2500 - mock.event_ids().len());
    for ran in [failed, ship(&world, &["--status"]).exits(1)] {
        says(&ran, "503 Service Unavailable: come back later");
        says(&ran, &waiting);
    }
    is_mended.store(true, SeqCst);
    ship(&world, &[]).ok();
    has_each_event_once(&world, &mock);
    assert!(!ship(&world, &["--status"]).ok().contains("503"));
}

#[test]
fn a_receiver_that_never_answers_is_given_up_on() {
    let (world, mock) = webhook(5, |_| Reply::Hang);
    configure(&world, &format!("{}, timeout: 100ms", mock.keys("webhook")));
    says(&ship(&world, &[]).exits(1), "timed out");
}

#[test]
fn a_dead_destination_does_not_hold_up_another() {
    let (world, mock) = webhook(20, |_| status(200));
    let port = Port::new();
    let dead = format!("type: webhook, url: 'http://127.0.0.1:{}'", port.number);
    configure(
        &world,
        &format!("{dead}}}\n  - {{name: live, {}", mock.keys("webhook")),
    );
    let ran = ship(&world, &[]).exits(1);
    says(&ran, "Connection refused");
    says(&ran, "not everything is delivered to soc\n");
    has_each_event_once(&world, &mock);
}

#[test]
fn a_refusal_of_the_sender_is_not_retried_and_costs_no_event() {
    for code in [400, 401, 403, 404] {
        let (world, mock, is_mended) = mendable(1500, move |_| status(code));
        says(&ship(&world, &[]).exits(1), &format!("answered {code}"));
        let most = match code {
            400 => 50,
            // A head alone shows that it is the sender that is refused, and not an event.
            403 => 2,
            _ => 1,
        };
        assert!(mock.requests().len() <= most);
        is_mended.store(true, SeqCst);
        ship(&world, &[]).ok();
        has_each_event_once(&world, &mock);
    }
}

#[test]
fn a_redirect_is_not_followed() {
    let elsewhere = Mock::accepting();
    let url = elsewhere.url.clone();
    let (world, _mock) = webhook(5, move |_| Reply::WithHeader(307, "Location", url.clone()));
    says(&ship(&world, &[]).exits(1), "307");
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn a_batch_that_is_too_large_goes_in_parts() {
    let (world, mock) = webhook(300, |it| {
        status(if it.body.len() > 20_000 { 413 } else { 200 })
    });
    ship(&world, &[]).ok();
    has_each_event_once(&world, &mock);
}

#[test]
fn a_rejected_event_blocks_no_other_and_is_reported_until_it_is_delivered() {
    let (world, mock, is_mended) = mendable(1500, rejecting("/file-700.rs"));
    let first = ship(&world, &[]).exits(1);
    says(&first, "delivered 1499 events");
    let missing = Vec::from_iter(&ledger_ids(&world) - &mock.event_ids());
    assert_eq!(missing.len(), 1);
    let requests = mock.batches().len();
    for ran in [first, ship(&world, &[]), ship(&world, &["--status"])] {
        let ran = ran.exits(1);
        says(&ran, &format!("{}: 127.0.0.1", missing[0]));
        says(&ran, "unfit");
    }
    assert_eq!(mock.batches().len(), requests);

    says(
        &ship(&world, &["--retry-rejected"]).exits(1),
        "1 event rejected",
    );
    is_mended.store(true, SeqCst);
    says(
        &ship(&world, &["--retry-rejected"]).exits(0),
        "delivered 1 event",
    );
    has_each_event_once(&world, &mock);
}

#[test]
fn a_long_run_of_rejected_events_blocks_no_other() {
    let (world, mock) = webhook(0, rejecting("/poison"));
    ship(&world, &[]).ok();
    sealed(
        &world,
        &[Event::new(7, Op::Read, Decision::Allow, b"/poison"); 1050],
    );
    reads(&world, 10);
    says(&ship(&world, &[]).exits(1), "1050 events rejected");
    assert_eq!(mock.event_ids().len(), 10);
    says(
        &ship(&world, &["--forget-rejected"]).exits(0),
        "gave up on 1050",
    );
}

#[test]
fn shippers_at_once_send_nothing_twice() {
    let (world, mock) = webhook(5000, |_| status(200));
    let start = |_| Running::quietly(&mut with_token(&world, &["audit", "ship"]));
    for mut shipper in [0; 3].map(start) {
        assert!(shipper.0.wait().unwrap().success());
    }
    has_each_event_once(&world, &mock);
    assert_eq!(mock.messages("head").len(), 1);
}

#[test]
fn a_killed_shipper_repeats_only_the_batch_in_flight() {
    let (world, mock) = webhook(2500, |it| {
        if it.number == 1 {
            Reply::Hang
        } else {
            status(200)
        }
    });
    let shipper = Running::quietly(&mut with_token(&world, &["audit", "ship"]));
    eventually(|| mock.requests().len() == 2);
    drop(shipper);
    ship(&world, &[]).ok();
    has_each_event_once(&world, &mock);
}

#[test]
fn a_damaged_cursor_or_a_new_ledger_starts_over() {
    let (world, mock) = webhook(20, |_| status(200));
    ship(&world, &[]).ok();
    world.write("~/.aixgate/shipping/soc.cursor", "{\"last_sess");
    says(&ship(&world, &[]).exits(0), "delivered 20 events");
    world.outside("rm -r ~/.aixgate/{ledger,keys}").ok();
    reads(&world, 7);
    says(&ship(&world, &[]).exits(0), "delivered 7 events");
    assert_eq!(mock.event_ids().len(), 27);
}

#[test]
fn a_filter_passes_only_its_events_and_the_heads() {
    let (world, mock) = webhook(100, |_| status(200));
    for (name, filter, expected) in [
        ("a", "{denied_only: true}", 10),
        (
            "b",
            "{op: read, path: 'file-1?.rs', profile: claude-code}",
            10,
        ),
        ("c", "{profile: codex}", 0),
    ] {
        let before = json_lines(&mock.taken()).len();
        let keys = format!("name: {name}, {}, filter: {filter}", mock.keys("webhook"));
        world.write(
            "~/.aixgate/config.yaml",
            format!("destinations: [{{{keys}}}]"),
        );
        says(
            &ship(&world, &["--status"]),
            if expected == 0 {
                "up to date"
            } else {
                "10 events"
            },
        );
        ship(&world, &[]).ok();
        assert_eq!(
            json_lines(&mock.taken()).len() - before,
            // A head and a digest.
            expected + 2,
            "{filter}"
        );
    }
    assert!(
        mock.messages("event")[..10]
            .iter()
            .all(|it| it["decision"] == "deny")
    );
}

#[test]
fn follow_sends_a_running_sessions_events_and_then_its_end() {
    let (world, mock) = webhook(1, |_| status(200));
    let mut follower = None;
    let id = record(&world, |writer| {
        hand_over(&world, &world.path("~/.aixgate"));
        follower = Some(Running::quietly(&mut with_token(
            &world,
            &["audit", "ship", "--follow"],
        )));
        for count in 2..=3 {
            writer
                .record(&Event::new(7, Op::Read, Decision::Allow, b"/a"))
                .unwrap();
            eventually(|| mock.event_ids().len() == count);
        }
        says(&ship(&world, &[]).exits(0), "delivered 0 events");
    });
    eventually(|| mock.messages("session").len() == 2);
    let end = &mock.messages("session")[1];
    assert_eq!(
        (&end["id"], &end["state"]),
        (&format!("{id}:abandoned").into(), &"abandoned".into())
    );
    has_each_event_once(&world, &mock);
}

#[test]
fn a_head_from_the_receiver_shows_a_rollback() {
    let (world, mock) = webhook(5, |_| status(200));
    world.outside("cp -a ~/.aixgate ~/earlier").ok();
    reads(&world, 5);
    ship(&world, &[]).ok();
    world.write(
        "anchor",
        mock.messages("head")[0]["anchor"].as_str().unwrap(),
    );
    let verify = || world.aixgate(&["audit", "verify", "--anchor", "anchor"]);
    verify().ok();
    world
        .outside("rm -r ~/.aixgate; mv ~/earlier ~/.aixgate")
        .ok();
    says(&verify().exits(1), "rollback");
}

#[test]
fn a_damaged_session_is_announced_once_and_holds_up_no_other() {
    let (world, mock) = webhook(0, |_| status(200));
    let lost = reads(&world, 10);
    reads(&world, 20);
    world.write(
        &format!("~/.aixgate/ledger/sessions/{lost}.redb"),
        "garbage",
    );
    for _ in 0..2 {
        says(&ship(&world, &[]).exits(1), &lost.to_string());
    }
    assert_eq!(mock.event_ids().len(), 20);
    let states = Vec::from_iter(
        mock.messages("session")
            .iter()
            .map(|it| it["state"].clone()),
    );
    assert_eq!(states, ["sealed", "tampered", "sealed"]);
}

#[test]
fn prune_keeps_what_is_unshipped_or_rejected_unless_forced() {
    let (world, mock) = webhook(5, rejecting("/file-7.rs"));
    let rejected = reads(&world, 10);
    ship(&world, &[]).exits(1);
    let unsent = reads(&world, 5);
    let prune = |flags| world.outside(&format!("aixgate audit prune --older-than 0s {flags}"));
    for flags in ["--dry-run", ""] {
        let ran = prune(flags).exits(1);
        says(&ran, "2 sessions not yet shipped to soc");
        assert_eq!(ran.stdout.lines().count(), 1);
    }
    assert_eq!(ledger_ids(&world).len(), 15);
    assert_eq!(prune("--force").ok(), format!("{rejected}\n{unsent}\n"));
    ship(&world, &["--forget-rejected"]).ok();
    assert_eq!(
        mock.messages("session").pop().unwrap()["id"],
        format!("{unsent}:pruned")
    );
}

#[test]
fn follow_goes_on_with_a_ledger_that_replaces_the_old_one() {
    let (world, mock) = webhook(5, |_| status(200));
    let _follower = Running::quietly(&mut with_token(&world, &["audit", "ship", "--follow"]));
    eventually(|| mock.event_ids().len() == 5);
    let other = World::new();
    reads(&other, 7);
    // Swapped whole, as by a restore, so that the follower finds no half of either.
    let [old, new] = [&world, &other].map(|it| it.path("~/.aixgate"));
    renameat2(AT_FDCWD, &old, AT_FDCWD, &new, RenameFlags::RENAME_EXCHANGE).unwrap();
    eventually(|| ledger_ids(&world).is_subset(&mock.event_ids()));
}
