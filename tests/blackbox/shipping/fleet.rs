//! `audit fleet`: what a receiver's copy alone shows.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use super::mock::{Mock, Reply, status};
use super::*;

/// An enrolled machine that has shipped twice, and its receiver.
fn shipped(keys: &str) -> (World, Mock) {
    let (world, mock) = (World::new(), Mock::accepting());
    configure(&world, &format!("{}, {keys}", mock.keys("webhook")));
    enrol(&world);
    for _ in 0..2 {
        reads(&world, 20);
        ship(&world, &[]).ok();
    }
    (world, mock)
}

fn enrol(world: &World) {
    let script = "mkdir -p enrolled; aixgate audit key >enrolled/laptop.pub";
    world.outside(script).ok();
}

fn fleet(world: &World, messages: &[Value], flags: &[&str]) -> Ran {
    let lines: String = messages.iter().map(|it| format!("{it}\r\n")).collect();
    world.write("siem.jsonl", format!("\u{feff}{lines}"));
    world.aixgate(
        &[
            &["audit", "fleet", "--keys", "enrolled", "siem.jsonl"],
            flags,
        ]
        .concat(),
    )
}

/// The status of each machine, worst first.
#[track_caller]
fn statuses(world: &World, messages: &[Value], exit: i32) -> Value {
    let report = fleet(world, messages, &["--json"]).exits(exit).stdout;
    let report: Value = serde_json::from_str(&report).unwrap();
    let machines = report["machines"].as_array().unwrap();
    machines.iter().map(|it| it["status"].clone()).collect()
}

#[track_caller]
pub fn assert_intact(world: &World, messages: &[Value]) {
    enrol(world);
    assert_eq!(statuses(world, messages, 0), json!(["intact"]));
}

/// As a log system gives a message back: with its members in another order, and without nulls.
fn stored(message: &Value) -> Value {
    let Value::Object(members) = message else {
        return message.clone();
    };
    let kept = members.iter().rev().filter(|it| !it.1.is_null());
    Value::Object(
        kept.map(|(name, value)| (name.clone(), stored(value)))
            .collect(),
    )
}

/// A pointer to each value that is neither an object nor null.
fn leaves(json: &Value, pointer: String) -> Vec<String> {
    match json {
        Value::Null => Vec::new(),
        Value::Object(members) => (members.iter())
            .flat_map(|(name, value)| leaves(value, format!("{pointer}/{name}")))
            .collect(),
        _ => vec![pointer],
    }
}

#[test]
fn a_copy_is_intact_in_any_order_and_spelling_and_a_change_to_any_field_shows() {
    for format in ["json", "ocsf", "ecs"] {
        let (world, mock) = shipped(&format!("format: {format}"));
        variety(&world);
        reads(&world, 400);
        ship(&world, &[]).ok();
        let mut messages = json_lines(&mock.taken());
        let wrapped = |it| json!({"_index": "agents", "_source": stored(it)});
        let mut exported = [
            messages.iter().map(wrapped).collect(),
            messages[..50].to_vec(),
        ]
        .concat();
        fastrand::Rng::with_seed(1).shuffle(&mut exported);
        assert_intact(&world, &exported);

        // Each field is changed in an event of its own, so the count shows that all were noticed.
        let is_event = |it: &Value| {
            it.to_string().contains(r#""kind":"event","#)
                && !it.to_string().contains(r#""ledger":"#)
        };
        let (mut changed, mut copies) = (BTreeSet::new(), Vec::new());
        let mut events: Vec<_> = messages.iter_mut().filter(|it| is_event(it)).collect();
        let identifying = [
            "/id",
            "/event/id",
            "/metadata/uid",
            "/kind",
            "/aixgate/kind",
            "/unmapped/kind",
        ];
        let mut fields: Vec<_> = events
            .iter()
            .flat_map(|it| leaves(it, String::new()))
            .collect();
        fields.retain(|it| !identifying.contains(&&**it) && changed.insert(it.clone()));
        // The rarest fields choose first.
        fields.sort_by_cached_key(|field| {
            events
                .iter()
                .filter(|it| it.pointer(field).is_some())
                .count()
        });
        for field in fields {
            let has_it = |it: &&mut Value| it.pointer(&field).is_some_and(|it| !it.is_null());
            if let Some(place) = events.iter().position(has_it) {
                let event = events.remove(place);
                *event.pointer_mut(&field).unwrap() = json!("1234");
                copies.push(field);
            }
        }
        assert!(copies.len() >= 20, "{copies:?}");
        let told = format!("differ from what was sent: {},", copies.len());
        says(&fleet(&world, &messages, &[]).exits(1), &told);
    }
}

#[test]
fn the_loss_of_any_message_shows_and_so_does_one_that_is_made_up() {
    let (world, mock) = shipped("filter: {denied_only: true}");
    let messages = json_lines(&mock.taken());
    assert_eq!(messages.len(), 8);
    for lost in 0..messages.len() {
        let mut left = messages.clone();
        let status = match left.remove(lost)["kind"] == "digest" {
            true => statuses(&world, &left, 2),
            false => statuses(&world, &left, 1),
        };
        assert!(
            matches!(status[0].as_str(), Some("unknown" | "missing messages")),
            "{lost}"
        );
    }
    let mut invented = messages[1].clone();
    invented["id"] = json!(format!("{}:1", invented["session_id"].as_str().unwrap()));
    let ran = fleet(&world, &[&messages[..], &[invented]].concat(), &[]);
    says(&ran.exits(1), "never sent: 1");

    let mut forged = messages.clone();
    forged[3]["digest"] = json!(messages[3]["digest"].as_str().unwrap().replace('e', "f"));
    assert_eq!(statuses(&world, &forged, 1)[0], "rewritten");

    // A whole shipment, with its digest.
    ship(&world, &[]).ok();
    let mut messages = json_lines(&mock.taken());
    messages.drain(4..8);
    assert_eq!(statuses(&world, &messages, 1), json!(["missing messages"]));
}

#[test]
fn a_machine_that_is_put_back_from_a_backup_is_rewritten() {
    for (restored, sessions) in [("*", 0), ("{ledger,keys}", 0), ("{ledger,keys}", 3)] {
        let (world, mock) = shipped("format: json");
        world.outside("cp -a ~/.aixgate ~/backup").ok();
        reads(&world, 5);
        ship(&world, &[]).ok();
        assert_intact(&world, &json_lines(&mock.taken()));
        let restore = format!("rm -r ~/.aixgate/{restored}; cp -a ~/backup/{restored} ~/.aixgate");
        world.outside(&restore).ok();
        for _ in 0..sessions {
            reads(&world, 5);
        }
        ship(&world, &[]).ok();
        let messages = json_lines(&mock.taken());
        assert_eq!(
            statuses(&world, &messages, 1),
            json!(["rewritten"]),
            "{restored}"
        );
    }
}

#[test]
fn lost_answers_and_a_lost_cursor_raise_no_alarm() {
    for kind in ["event", "digest"] {
        let flag = Arc::new(AtomicBool::new(true));
        let is_broken = flag.clone();
        let mock = Mock::start(move |it| {
            let is_hit = is_broken.load(SeqCst) && it.body.contains(&format!(r#""kind":"{kind}""#));
            if is_hit {
                Reply::Status(404, "lost".into())
            } else {
                status(200)
            }
        });
        let world = World::new();
        configure(&world, &mock.keys("webhook"));
        reads(&world, 20);
        record(&world, drop);
        ship(&world, &[]).exits(1);
        flag.store(false, SeqCst);
        reads(&world, 5);
        ship(&world, &[]).ok();
        world.outside("rm ~/.aixgate/shipping/soc.cursor").ok();
        ship(&world, &[]).ok();
        // The receiver kept even what it did not answer for.
        let all: String = mock.requests().into_iter().map(|it| it.body).collect();
        assert_intact(&world, &json_lines(&all));
    }
}

#[test]
fn an_idle_machine_is_heard_and_one_that_stops_is_silent() {
    let (world, mock) = shipped("format: json");
    ship(&world, &[]).ok();
    assert_eq!(mock.messages("digest").len(), 3);
    let messages = json_lines(&mock.taken());
    let later = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(100)).to_string();
    says(
        &fleet(&world, &messages, &["--until", &later]).exits(2),
        "laptop: silent since 2",
    );
    fleet(
        &world,
        &messages,
        &["--until", &later, "--silent-after", "5d"],
    )
    .ok();
    assert_eq!(statuses(&world, &[], 2), json!(["silent"]));
    // An export that begins later says so, unless that is meant.
    let last = &messages[messages.len() - 1..];
    says(&fleet(&world, last, &[]).exits(2), "--since");
    fleet(&world, last, &["--since", &later]).ok();
}

#[test]
fn a_new_key_is_an_alarm_unless_the_old_one_handed_over_to_it() {
    let (old, mock) = shipped("format: json");
    let new = World::new();
    configure(&new, &mock.keys("webhook"));
    old.write("new.pub", new.aixgate(&["audit", "key"]).ok());
    ship(&new, &[]).ok();
    let messages = json_lines(&mock.taken());
    assert_eq!(statuses(&old, &messages, 1), json!(["replaced", "unknown"]));

    let handover = |key| old.aixgate(&["audit", "handover", "--to", key]);
    says(&handover("enrolled/laptop.pub").exits(1), "own key");
    handover("new.pub").exits(0);
    let messages = json_lines(&mock.taken());
    assert_eq!(statuses(&old, &messages, 0), json!(["intact", "intact"]));
}

#[test]
fn a_cursor_from_before_digests_carries_over() {
    let (world, mock) = shipped("digests: false");
    assert!(mock.messages("digest").is_empty());
    let earlier = json_lines(&mock.taken()).len();
    configure(&world, &mock.keys("webhook"));
    reads(&world, 5);
    says(&ship(&world, &[]).exits(0), "delivered 5 events");
    let messages = json_lines(&mock.taken());
    assert_intact(&world, &messages[earlier..]);
    says(
        &fleet(&world, &messages, &[]).exits(2),
        "before it sent digests",
    );
}

#[test]
fn the_page_has_findings_policies_and_retention_and_no_markup_of_a_machines() {
    let (world, mock) = shipped("format: json");
    let mut messages = json_lines(&mock.taken());
    messages.push(json!({"id": "x:1", "kind": "event", "host": "<script>", "user": "u"}));
    fleet(&world, &messages, &["--html", "report.html"]).exits(2);
    let page = world.read("report.html");
    for part in [
        "could not be checked",
        "u on &lt;script&gt;",
        "<td>claude-code ",
        "Oldest session kept",
    ] {
        assert!(page.contains(part), "{part}");
    }
    assert!(!page.contains("<script"));
    world.write("other.csv", "a,b\n");
    let ran = world.aixgate(&["audit", "fleet", "--keys", "enrolled", "other.csv"]);
    says(&ran.exits(2), "other.csv holds no message");
}

#[test]
fn an_edit_to_any_field_of_the_notable_feed_shows_and_its_findings_are_reported() {
    let (world, mock) = shipped("filter: {level: notable}");
    world.write("~/.ssh/id_ed25519", SECRET);
    let script = "cat ~/.ssh/id_ed25519; echo x >made; echo x >>~/.bashrc; true";
    world.inside(script).ok();
    ship(&world, &[]).ok();
    let messages = json_lines(&mock.taken());
    let as_splunk = |it: &Value| json!({"result": {"id": it["id"], "kind": it["kind"], "_raw": it.to_string()}});
    assert_intact(&world, &Vec::from_iter(messages.iter().map(as_splunk)));
    let report: Value = serde_json::from_str(&fleet(&world, &messages, &["--json"]).ok()).unwrap();
    assert_eq!(report["machines"][0]["notes"], json!([]));
    assert_eq!(
        report["machines"][0]["findings"],
        json!({"hook": 1, "secret": 1})
    );

    for kind in ["start", "step", "finding", "change", "session"] {
        let place = messages.iter().position(|it| it["kind"] == kind).unwrap();
        for field in leaves(&messages[place], String::new()) {
            let mut edited = messages.clone();
            *edited[place].pointer_mut(&field).unwrap() = json!("2020-01-01T00:00:00Z");
            assert_eq!(fleet(&world, &edited, &[]).code, Some(1), "{kind} {field}");
        }
    }
}
