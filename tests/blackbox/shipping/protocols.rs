//! What is particular to each type of destination, against mocks.

use std::io::Read;
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::mock::{Mock, Reply, Request, status};
use super::*;

fn receiver(
    kind: &str,
    answer: impl Fn(&Request) -> Reply + Send + Sync + 'static,
) -> (World, Mock) {
    let (world, mock) = (World::new(), Mock::start(answer));
    reads(&world, 20);
    configure(
        &world,
        &format!("{}, token_env: SOC_TOKEN", mock.keys(kind)),
    );
    (world, mock)
}

fn answer(code: u16, body: Value) -> Reply {
    Reply::Status(code, body.to_string())
}

/// The id and path of each document in a bulk request.
fn documents(request: &Request) -> Vec<(String, String)> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let document = |pair: &[Value]| {
        (
            text(&pair[0]["create"]["_id"]),
            text(&pair[1]["file"]["path"]),
        )
    };
    json_lines(&request.body).chunks(2).map(document).collect()
}

fn bulk_answer(request: &Request, item: impl Fn(&str) -> (u16, &'static str)) -> Reply {
    let items = documents(request).into_iter().map(|(_, path)| {
        let (status, kind) = item(&path);
        json!({"create": {"status": status, "error": {"type": kind, "reason": "as told"}}})
    });
    answer(
        200,
        json!({"errors": true, "items": Value::from_iter(items)}),
    )
}

#[test]
fn each_type_has_its_path_and_its_way_to_give_the_token() {
    let basic = "Basic ZGV2OkZBS0UtU0VDUkVULTRmOWExYw==";
    for (kind, keys, path, header, value) in [
        (
            "webhook",
            "",
            "/",
            "authorization",
            format!("Bearer {SECRET}"),
        ),
        (
            "webhook",
            "token_header: X-Api-Key",
            "/",
            "x-api-key",
            SECRET.into(),
        ),
        (
            "otlp",
            "",
            "/v1/logs",
            "authorization",
            format!("Bearer {SECRET}"),
        ),
        (
            "otlp",
            "headers: {X-Tenant: 7}",
            "/v1/logs",
            "x-tenant",
            "7".into(),
        ),
        (
            "elastic",
            "",
            "/_bulk",
            "authorization",
            format!("ApiKey {SECRET}"),
        ),
        (
            "elastic",
            "username: dev",
            "/_bulk",
            "authorization",
            basic.into(),
        ),
        (
            "splunk",
            "",
            "/services/collector/event",
            "authorization",
            format!("Splunk {SECRET}"),
        ),
    ] {
        let (world, mock) = receiver(kind, |it| Reply::Status(401, format!("{:?}", it.headers)));
        configure(
            &world,
            &format!("{}, token_env: SOC_TOKEN, {keys}", mock.keys(kind)),
        );
        let ran = ship(&world, &[]).exits(1);
        let request = &mock.requests()[0];
        assert_eq!((&*request.path, &request.headers[header]), (path, &value));

        // The receiver repeated the token, and aixgate does not.
        says(&ran, "[token]");
        let kept = world.read("~/.aixgate/shipping/soc.cursor");
        for text in [ran.stdout, ran.stderr, kept, request.body.clone()] {
            assert!(!text.contains(SECRET) && !text.contains(basic), "{text}");
        }
    }
}

#[test]
fn of_a_bulk_request_only_the_throttled_items_are_sent_again() {
    let (world, mock) = receiver("elastic", |request| {
        bulk_answer(request, |path| match (request.number, path) {
            (0, "/work/file-3.rs" | "/work/file-9.rs") => (429, "rejected_execution_exception"),
            (_, "/work/file-4.rs") => (409, "version_conflict_engine_exception"),
            (_, "/work/file-5.rs") => (400, "mapper_parsing_exception"),
            _ => (201, ""),
        })
    });
    let ran = ship(&world, &[]).exits(1);
    says(&ran, "delivered 19 events");
    says(&ran, ":6: 400 mapper_parsing_exception: as told");
    let [first, second] = &mock.batches()[..] else {
        panic!("not two requests");
    };
    assert!(first.body.ends_with('\n'));
    assert!(ledger_ids(&world).is_subset(&documents(first).into_iter().map(|it| it.0).collect()));
    let again = Vec::from_iter(documents(second).into_iter().map(|it| it.1));
    assert_eq!(again, ["/work/file-3.rs", "/work/file-9.rs"]);
}

#[test]
fn an_index_that_takes_nothing_leaves_every_event_due() {
    for item in [
        (400, "index_closed_exception"),
        (403, "cluster_block_exception"),
        (400, "mapper_parsing_exception"),
    ] {
        let (world, _mock) = receiver("elastic", move |request| bulk_answer(request, |_| item));
        let ran = ship(&world, &[]).exits(1);
        says(&ran, item.1);
        says(&ran, "20 events waiting");
    }
}

#[test]
fn a_page_that_answers_200_is_not_taken_for_a_receipt() {
    for kind in ["elastic", "splunk", "otlp"] {
        let (world, _mock) = receiver(kind, |_| {
            Reply::Status(200, "<html>Log in\x1b[2J</html>".into())
        });
        let ran = ship(&world, &[]).exits(1);
        says(&ran, "20 events waiting");
        says(&ran, r"Log in\u{1b}[2J");
    }
}

#[test]
fn splunk_gets_each_event_once_around_the_one_that_it_calls_invalid() {
    let indexed = Arc::new(Mutex::new(Vec::new()));
    let index = indexed.clone();
    let (world, mock) = receiver("splunk", move |request| {
        if request.number == 0 {
            return answer(503, json!({"text": "Server is busy", "code": 9}));
        }
        for (number, envelope) in json_lines(&request.body).into_iter().enumerate() {
            if envelope["event"]["path"] == "/work/file-5.rs" {
                return answer(
                    400,
                    json!({"text": "Invalid data format", "code": 6, "invalid-event-number": number}),
                );
            }
            index.lock().unwrap().push(envelope);
        }
        answer(200, json!({"text": "Success", "code": 0}))
    });
    configure(&world, &format!("{}, index: agents", mock.keys("splunk")));
    says(&ship(&world, &[]).exits(1), ":6: Invalid data format");
    let mut indexed = indexed.lock().unwrap().clone();
    indexed.retain(|it| it["event"]["kind"] == "event");
    let seqs = Vec::from_iter(
        indexed
            .iter()
            .map(|it| it["event"]["seq"].as_u64().unwrap()),
    );
    assert_eq!(seqs, Vec::from_iter((1..=20).filter(|&seq| seq != 6)));

    let mut envelope = indexed.remove(0);
    let time: jiff::Timestamp = envelope["event"].take()["ts"]
        .as_str()
        .unwrap()
        .parse()
        .unwrap();
    let seconds = envelope["time"].take().as_f64().unwrap();
    assert!((seconds - time.as_duration().as_secs_f64()).abs() < 1e-5);
    let rest = json!({"time": null, "event": null, "host": "laptop", "source": "aixgate", "sourcetype": "aixgate:json", "index": "agents"});
    assert_eq!(envelope, rest);
}

#[test]
fn a_wrong_splunk_index_leaves_every_event_due_and_requests_stay_under_a_megabyte() {
    let wrong = json!({"text": "Incorrect index", "code": 7, "invalid-event-number": 1});
    let (world, mock) = receiver("splunk", move |_| answer(400, wrong.clone()));
    sealed(
        &world,
        &[Event::new(7, Op::Read, Decision::Allow, &[b'\\'; 3000]); 500],
    );
    for format in ["json", "cef"] {
        configure(
            &world,
            &format!("{}, format: {format}", mock.keys("splunk")),
        );
        says(&ship(&world, &[]).exits(1), "520 events waiting");
    }
    assert!(mock.requests().iter().all(|it| it.body.len() < 1_000_000));
}

#[test]
fn otlp_requests_decode_and_are_retried_only_as_the_protocol_allows() {
    let (world, mock) = receiver("otlp", |request| match request.number {
        0 => status(500),
        1 => status(429),
        2 => status(504),
        _ => answer(200, json!({"partialSuccess": {}})),
    });
    says(&ship(&world, &[]).exits(1), "500");
    assert_eq!(mock.requests().len(), 1);
    ship(&world, &[]).ok();
    let (events, notices): (Vec<_>, _) = (parse_with(&["otlp"], &mock.taken()).into_iter())
        .partition(|record| record["aixgate.kind"] == "event");
    let ids = events
        .iter()
        .map(|it| it["log.record.uid"].as_str().unwrap().to_owned());
    assert_eq!(BTreeSet::from_iter(ids), ledger_ids(&world));
    world.write("anchor", notices[0]["aixgate.anchor"].as_str().unwrap());
    world
        .aixgate(&["audit", "verify", "--anchor", "anchor"])
        .ok();
}

#[test]
fn an_otlp_partial_success_is_reported_and_never_retried() {
    for count in [json!("2"), json!(2)] {
        let partial =
            json!({"partialSuccess": {"rejectedLogRecords": count, "errorMessage": "too old"}});
        let (world, mock) = receiver("otlp", move |_| answer(200, partial.clone()));
        for _ in 0..2 {
            let ran = ship(&world, &[]).exits(1);
            says(&ran, "2 events rejected");
            says(&ran, "too old");
        }
        assert_eq!(mock.requests().len(), 1);
    }
}

#[test]
fn syslog_counts_as_delivered_only_what_the_receiver_read_to_the_end() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let world = World::new();
    reads(&world, 20);
    configure(
        &world,
        &format!(
            "type: syslog, url: 'tcp://{}', digests: false",
            listener.local_addr().unwrap()
        ),
    );
    let receiver = std::thread::spawn(move || {
        let accept = || listener.accept().unwrap().0;
        accept().read_exact(&mut [0; 100]).unwrap();
        let mut stream = String::new();
        accept().read_to_string(&mut stream).unwrap();
        stream
    });
    ship(&world, &[]).ok();

    let stream = receiver.join().unwrap();
    let (mut rest, mut headers) = (&*stream, Vec::new());
    while let Some((length, frames)) = rest.split_once(' ') {
        let message;
        (message, rest) = frames.split_at(length.parse().unwrap());
        let parts: Vec<_> = message.splitn(8, ' ').collect();
        let body: Value = serde_json::from_str(parts[7]).unwrap();
        assert_eq!(
            [&body["ts"], &body["host"], &body["kind"]],
            [parts[1], parts[2], parts[5]]
        );
        headers.push([parts[0], parts[3], parts[4], parts[6]].join(" "));
    }
    assert_eq!(headers.len(), 22);
    assert_eq!(
        headers[9..=10],
        ["<110>1 aixgate - -", "<108>1 aixgate - -"]
    );
}

#[test]
fn a_secret_in_the_url_is_not_repeated_from_an_answer() {
    let (world, mock) = receiver("webhook", |it| {
        Reply::Status(
            404,
            format!("no route {}, or {}", it.path, it.path.replace("%2B", "+")),
        )
    });
    configure(
        &world,
        &format!(
            "type: webhook, url: '{}/in/hush-hush?sig=quiet%2Bquiet'",
            mock.url
        ),
    );
    let ran = ship(&world, &[]).exits(1);
    says(&ran, "no route [url]");
    for text in [
        ran.stdout,
        ran.stderr,
        world.read("~/.aixgate/shipping/soc.cursor"),
    ] {
        assert!(!text.contains("hush") && !text.contains("quiet"), "{text}");
    }
}
