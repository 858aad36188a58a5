//! What real receivers do that must not pass for delivery, or hold it up. Against mocks.

use std::io::{BufRead, BufReader, Read};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::mock::{Mock, Reply, Request, status};
use super::*;

fn receiver(
    keys: &str,
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (World, Mock) {
    let (world, mock) = (World::new(), Mock::start(answer));
    reads(&world, 20);
    let keys = keys.replace("URL", &mock.url);
    configure(&world, &format!("{keys}, token_env: SOC_TOKEN"));
    (world, mock)
}

fn answer(code: u16, body: Value) -> Reply {
    Reply::Status(code, body.to_string())
}

/// A sealed session that starts one command of eleven megabytes as JSON.
fn huge_command(world: &World) {
    let argv = vec![vec![1; 100_000]; 18];
    let exec = Event::new(7, Op::Exec, Decision::Allow, b"/bin/true");
    sealed(
        world,
        &[Event {
            argv: &argv,
            ..exec
        }],
    );
}

#[test]
fn a_huge_event_is_shortened_for_every_type() {
    for keys in ["type: webhook", "type: webhook, format: ocsf", "type: otlp"] {
        let (world, mock) = receiver(&format!("{keys}, url: 'URL'"), |it| {
            status(if it.body.len() > 1_000_000 { 413 } else { 200 })
        });
        huge_command(&world);
        says(&ship(&world, &[]).exits(0), "delivered 21 events");
        let taken = mock.taken();
        assert!(
            taken.contains("truncated") && taken.contains("/bin/true"),
            "{keys}"
        );
    }
}

#[test]
fn an_event_that_a_firewall_refuses_or_hangs_up_on_holds_up_no_other() {
    for refusal in [|| status(403), || Reply::HangUp] {
        let (world, mock) = receiver("type: webhook, url: 'URL'", move |it| {
            match it.body.contains("/file-7.rs") {
                true => refusal(),
                false => status(200),
            }
        });
        let ran = ship(&world, &[]).exits(1);
        says(&ran, "delivered 19 events");
        says(&ran, "1 event rejected");
        assert_eq!(mock.messages("event").len(), 19);
    }
}

#[test]
fn only_the_protocols_own_receipt_counts() {
    let full = |code| json!({"text": "HEC queue is approaching its capacity limit", "code": code});
    let login = json!({"error": "login required"});
    for (kind, body, exit) in [
        ("splunk", full(24), 0),
        ("splunk", full(25), 0),
        ("splunk", login.clone(), 1),
        ("otlp", json!({}), 0),
        ("otlp", login.clone(), 1),
        ("otlp", json!([null]), 1),
        ("datadog", login, 1),
    ] {
        let keys = format!("type: {kind}, url: 'URL'");
        let (world, _mock) = receiver(&keys, move |_| answer(200, body.clone()));
        let told = ["delivered 20 events", "20 events waiting"][exit as usize];
        says(&ship(&world, &[]).exits(exit), told);
    }
}

#[test]
fn a_document_in_the_failure_store_is_not_delivered() {
    let (world, _mock) = receiver("type: elastic, url: 'URL'", |request| {
        let item = |document: &str| match document.contains("/file-7.rs") {
            true => json!({"create": {"status": 201, "failure_store": "used"}}),
            false => json!({"create": {"status": 201}}),
        };
        let items = request.body.lines().skip(1).step_by(2).map(item);
        answer(
            200,
            json!({"errors": false, "items": Value::from_iter(items)}),
        )
    });
    says(&ship(&world, &[]).exits(1), ":8: it could not be indexed");
}

#[test]
fn an_otlp_request_with_a_bad_record_is_sent_again_only_when_asked() {
    let (world, mock) = receiver("type: otlp, url: 'URL'", |it| {
        status(if it.body.contains("/file-7.rs") {
            400
        } else {
            200
        })
    });
    for _ in 0..2 {
        says(&ship(&world, &[]).exits(1), "may have stored some");
    }
    let carries = |it: &&Request| it.body.contains("/file-3.rs");
    assert_eq!(mock.requests().iter().filter(carries).count(), 1);
    let retried = ship(&world, &["--retry-rejected"]).exits(1);
    says(&retried, "delivered 19 events");
    says(&retried, "1 event rejected");
}

#[test]
fn each_otlp_instance_is_in_order_of_time_though_the_head_goes_first() {
    let (world, mock) = receiver("type: otlp, url: 'URL'", |_| status(200));
    reads(&world, 5);
    ship(&world, &[]).ok();
    let mut instances = BTreeSet::new();
    for resource in json_lines(&mock.taken())[0]["resourceLogs"]
        .as_array()
        .unwrap()
    {
        let attribute = &resource["resource"]["attributes"][1];
        assert_eq!(attribute["key"], "service.instance.id");
        assert!(instances.insert(attribute["value"].to_string()));
        let records = resource["scopeLogs"][0]["logRecords"].as_array().unwrap();
        assert!(records.is_sorted_by_key(|it| it["timeUnixNano"].as_str()));
    }
    assert_eq!(instances.len(), 3);
}

#[test]
fn syslog_can_end_messages_with_newlines_and_releases_no_prune_unasked() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (world, address) = (World::new(), listener.local_addr().unwrap());
    variety(&world);
    let keys = format!("type: syslog, url: 'tcp://{address}', framing: newline");
    configure(&world, &keys);
    let lines = Arc::new(Mutex::new(Vec::new()));
    let received = lines.clone();
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let all = BufReader::new(socket).take(1 << 24).lines();
            all.map_while(Result::ok)
                .for_each(|it| received.lock().unwrap().push(it));
        }
    });
    says(&ship(&world, &[]).exits(0), "syslog gives no receipt");
    let lines = lines.lock().unwrap();
    assert!(
        lines
            .iter()
            .all(|it| it.starts_with('<') && it.ends_with('}'))
    );
    let events = lines.iter().filter(|it| it.contains(" aixgate - event - "));
    assert_eq!(events.count(), ledger_ids(&world).len());

    let prune = || world.aixgate(&["audit", "prune", "--older-than", "0s"]);
    says(&prune().exits(1), "assume_delivered");
    configure(&world, &format!("{keys}, assume_delivered: true"));
    assert_eq!(prune().ok().lines().count(), 1);
}

#[test]
fn a_connection_that_failed_is_exported_as_a_failure() {
    let world = World::new();
    let end = |detail| Event {
        target: b"example.com:443",
        detail,
        ..Event::new(7, Op::Connect, Decision::Allow, b"")
    };
    let ends = [
        "sent=0 received=0 error=refused",
        "sent=5 received=7 address=192.0.2.1",
    ];
    sealed(&world, &ends.map(end));
    let of = |format, pointer| {
        let events = json_lines(&export(&world, format));
        Value::from_iter(events.iter().map(|it| it.pointer(pointer).cloned()))
    };
    assert_eq!(of("ecs", "/event/outcome"), json!(["failure", "success"]));
    assert_eq!(of("ecs", "/destination/domain")[0], "example.com");
    assert_eq!(of("ocsf", "/activity_name"), json!(["Fail", "Close"]));
    assert_eq!(of("ocsf", "/status_id"), json!([2, null]));
}

#[test]
fn a_cef_head_too_long_for_msg_goes_whole_in_a_key_of_its_own() {
    let (world, mock) = receiver("type: webhook, url: 'URL', format: cef", |_| status(200));
    let mut open = Vec::new();
    for _ in 0..12 {
        record(&world, |writer| open.push(writer));
    }
    ship(&world, &[]).ok();
    let taken = mock.taken();
    let head = taken.lines().find(|it| it.ends_with("cat=head")).unwrap();
    assert!(!head.contains(" msg="), "{head}");
    let anchor = head.split_once(" aixgateAnchor=").unwrap().1;
    let anchor = anchor.strip_suffix(" cat=head").unwrap();
    world.write("anchor", anchor.replace(r"\n", "\n").replace(r"\=", "="));
    world
        .aixgate(&["audit", "verify", "--anchor", "anchor"])
        .ok();
}

/// The items of each JSON array that was taken at a path with this start.
fn items(mock: &Mock, path: &str) -> Vec<Value> {
    let requests = mock.requests().into_iter();
    let taken = requests.filter(|it| it.is_taken && it.path.starts_with(path));
    taken
        .flat_map(|it| serde_json::from_str::<Vec<Value>>(&it.body).unwrap())
        .collect()
}

#[test]
fn sentinel_gets_arrays_under_a_token_that_is_renewed_when_it_is_refused() {
    let keys = "type: sentinel, url: 'URL/dataCollectionRules/dcr-1/streams/Custom-Agents', \
        client_id: app, token_url: 'URL/token'";
    let (world, mock) = receiver(keys, |it| match (&*it.path, it.number) {
        ("/token", n) => answer(
            200,
            json!({"access_token": format!("grant-{n}"), "expires_in": 3599}),
        ),
        (_, 2) => status(401),
        _ => status(204),
    });
    says(&ship(&world, &[]).exits(0), "delivered 20 events");
    let [login, events, _, _, digest] = &mock.requests()[..] else {
        panic!("not five requests");
    };
    let form = "grant_type=client_credentials&client_id=app&scope=https%3A%2F%2Fmonitor.azure.com%2F.default";
    assert_eq!(login.body, format!("{form}&client_secret={SECRET}"));
    assert!(
        events
            .path
            .ends_with("/Custom-Agents?api-version=2023-01-01")
    );
    assert_eq!(events.headers["authorization"], "Bearer grant-0");
    assert_eq!(digest.headers["authorization"], "Bearer grant-3");
    let rows = items(&mock, "/dataCollectionRules");
    assert_eq!(rows.len(), 23);
    for row in &rows {
        assert_eq!(row["TimeGenerated"], row["Message"]["ts"]);
        assert_eq!(row["MessageId"], row["Message"]["id"]);
    }
    super::fleet::assert_intact(&world, &rows);

    let (world, _mock) = receiver(keys, |it| Reply::Status(401, it.body.clone()));
    let ran = ship(&world, &[]).exits(1);
    says(&ran, "client_secret=[token]");
    says(&ran, "20 events waiting");
}

#[test]
fn datadog_gets_arrays_of_at_most_a_thousand_under_its_own_header() {
    let (world, mock) = receiver("type: datadog, url: 'URL'", |it| {
        let logs: Vec<Value> = serde_json::from_str(&it.body).unwrap();
        let is_good = logs.len() <= 1000 && it.headers["dd-api-key"] == SECRET;
        answer(if is_good { 202 } else { 404 }, json!({}))
    });
    reads(&world, 1200);
    says(&ship(&world, &[]).exits(0), "delivered 1220 events");
    let logs = items(&mock, "/api/v2/logs");
    let refusals = logs
        .iter()
        .filter(|it| it["status"] == "warn" && it["timestamp"].is_u64());
    assert_eq!(refusals.count(), 122);
    super::fleet::assert_intact(&world, &logs);
}

#[test]
fn a_receiver_that_takes_no_digests_goes_on_working() {
    let (world, _mock) = receiver("type: webhook, url: 'URL'", |it| {
        status(if it.body.contains("digest") { 400 } else { 200 })
    });
    says(&ship(&world, &[]).exits(0), "`digests: false`");
    says(&ship(&world, &["--status"]).exits(0), "up to date");
}

#[test]
fn an_erasure_is_told_once_even_through_a_filter() {
    let keys = "type: webhook, url: 'URL', filter: {denied_only: true}";
    let (world, mock) = receiver(keys, |_| status(200));
    let id = reads(&world, 5).to_string();
    let erase = || world.aixgate(&["audit", "prune", "--session-id", &id]);
    says(&erase().exits(1), "not yet shipped");
    ship(&world, &[]).ok();
    assert_eq!(erase().ok(), format!("{id}\n"));
    for _ in 0..2 {
        ship(&world, &[]).ok();
    }
    let [told] = &mock.messages("session")[..] else {
        panic!("not one notice");
    };
    assert_eq!([&told["session_id"], &told["state"]], [&*id, "erased"]);
    says(
        &world.aixgate(&["audit", "verify"]).exits(2),
        "erased on request",
    );
    world
        .aixgate(&["audit", "verify", "--allow-erased", &id])
        .ok();
}
