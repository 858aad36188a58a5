use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;

use aixgate_ledger::text;
use serde_json::{Value, json};

use super::*;

const TEXT_FORMATS: [&str; 5] = ["jsonl", "ocsf", "ecs", "cef", "otlp"];

fn world_with_variety() -> (World, Vec<Value>) {
    let world = World::new();
    variety(&world);
    let events = json_lines(&export(&world, "jsonl"));
    assert_eq!(events.len(), 89);
    (world, events)
}

#[test]
fn json_lines_hold_the_rows_of_the_events_table() {
    let (world, events) = world_with_variety();
    assert_eq!(events[0]["path"], *text(AWKWARD));
    let rows = world.query("SELECT * FROM events ORDER BY seq");
    assert_eq!(rows.len(), events.len());
    for (event, row) in events.iter().zip(rows) {
        for (name, value) in event.as_object().unwrap() {
            assert_eq!(&row[name], value, "{name}");
        }
    }
}

#[test]
fn every_ocsf_class_validates_against_the_public_schema() {
    let (world, events) = world_with_variety();
    record(&world, drop);
    let mock = mock::Mock::accepting();
    configure(&world, &format!("{}, format: ocsf", mock.keys("webhook")));
    ship(&world, &[]).ok();
    let exported = export(&world, "ocsf");
    let taken = mock.taken();
    assert!(exported.lines().all(|line| taken.contains(line)));

    let valid = parse_with(&["ocsf"], &mock.taken());
    let types: BTreeSet<_> = valid
        .iter()
        .map(|it| it["type_uid"].as_u64().unwrap())
        .collect();
    let others = [99, 100_304, 100_701, 200_401, 400_101, 400_102, 600_204];
    assert_eq!(types, (100_101..=100_108).chain(others).collect());
    for (ocsf, event) in json_lines(&exported).iter().zip(&events) {
        assert_eq!(ocsf["metadata"]["uid"], id_of(event));
        assert_eq!(ocsf["metadata"]["sequence"], event["seq"]);
        assert_eq!(ocsf["unmapped"]["hash"], event["hash"]);
        assert_eq!(ocsf["device"]["hostname"], "laptop");
        assert_eq!(ocsf["actor"]["user"]["name"], "dev");
        let actions = json!({"allow": 1, "prompt": 3, "deny": 2, "redact": 4});
        assert_eq!(
            ocsf["action_id"],
            actions[event["decision"].as_str().unwrap()]
        );
    }
    let mut peers = json_lines(&exported).split_off(83);
    assert_eq!(
        peers.remove(0)["traffic"],
        json!({"bytes_out": 5, "bytes_in": 70})
    );
    assert_eq!(
        Value::from_iter(peers.iter().map(|it| it["dst_endpoint"].clone())),
        json!([
            {"ip": "192.0.2.1", "port": 443},
            {"ip": "2001:db8::1", "port": 22},
            {"hostname": "example.com", "port": 443},
            {"name": "@bus:1"},
            {"name": "/run/a:1"},
        ])
    );
}

#[test]
fn ecs_has_each_event_under_the_schemas_names() {
    let (world, events) = world_with_variety();
    let documents = json_lines(&export(&world, "ecs"));
    assert_eq!(documents.len(), events.len());
    let end = ["/event/type/1", "/source/bytes", "/destination/bytes"];
    assert_eq!(
        json!(end.map(|it| documents[83].pointer(it))),
        json!(["end", 5, 70])
    );
    for (ecs, event) in documents.iter().zip(&events) {
        assert_eq!(ecs["event"]["id"], id_of(event));
        let path = match event["op"].as_str().unwrap() {
            "exec" => Some(("/process/executable", "path")),
            "connect" | "syscall" | "note" => None,
            _ => Some(("/file/path", "path")),
        };
        let places = [
            ("/@timestamp", "ts"),
            ("/host/name", "host"),
            ("/user/name", "user"),
            ("/event/sequence", "seq"),
            ("/event/hash", "hash"),
            ("/event/action", "op"),
            ("/process/args", "argv"),
            ("/rule/name", "rule"),
            ("/aixgate/decision", "decision"),
            ("/aixgate/target", "target"),
        ];
        for (place, name) in places.into_iter().chain(path) {
            assert_eq!(
                ecs.pointer(place).unwrap_or(&Value::Null),
                &event[name],
                "{place}"
            );
        }
    }
}

#[test]
fn otlp_decodes_with_the_official_protobufs() {
    let (world, _) = world_with_variety();
    reads(&world, 1000);
    let events = json_lines(&export(&world, "jsonl"));
    let records = parse_with(&["otlp"], &export(&world, "otlp"));
    assert_eq!(records.len(), events.len());
    for (record, event) in records.iter().zip(&events) {
        assert_eq!(record["log.record.uid"], id_of(event));
        let time: jiff::Timestamp = event["ts"].as_str().unwrap().parse().unwrap();
        assert_eq!(record["time"], time.as_microsecond() * 1000);
        for (attribute, name) in [
            ("host.name", "host"),
            ("user.name", "user"),
            ("file.path", "path"),
            ("process.command_args", "argv"),
            ("aixgate.seq", "seq"),
            ("aixgate.hash", "hash"),
            ("aixgate.existed", "existed"),
        ] {
            assert_eq!(record[attribute], event[name], "{attribute}");
        }
    }
}

#[test]
fn duckdb_reads_the_same_events_from_parquet() {
    let (world, _) = world_with_variety();
    reads(&world, 5000);
    let read = |filters: &[&str]| {
        let args = ["audit", "export", "--format", "parquet", "-o", "e.parquet"];
        world.aixgate(&[&args, filters].concat()).ok();
        parse_with(&["parquet", world.path("e.parquet").to_str().unwrap()], "")
    };
    assert!(read(&[]) == json_lines(&export(&world, "jsonl")));
    assert!(read(&["--profile", "none"]).is_empty());
}

#[test]
fn other_tables_are_exported_as_a_query_gives_them() {
    let world = World::new();
    world.inside("echo a >a; mkdir b; mv a b").ok();
    for table in ["changes", "processes", "sessions"] {
        let rows = json_lines(&world.aixgate(&["audit", "export", "--table", table]).ok());
        assert!(!rows.is_empty());
        assert_eq!(rows, world.query(&format!("SELECT * FROM {table}")));
    }
    let as_cef = ["audit", "export", "--table", "changes", "--format", "cef"];
    says(&world.aixgate(&as_cef).exits(1), "jsonl or parquet");
}

#[test]
fn duckdb_reads_the_same_changes_from_parquet() {
    let world = World::new();
    world.inside("echo a >a; mkdir b; mv a b").ok();
    let read = |filters: &[&str]| {
        let args = ["audit", "export", "--table", "changes", "-o", "c.parquet"];
        world.aixgate(&[&args, filters].concat()).ok();
        parse_with(&["parquet", world.path("c.parquet").to_str().unwrap()], "")
    };
    let changes = world.query("SELECT * FROM changes");
    assert_eq!(changes.len(), 3);
    assert_eq!(read(&[]), changes);
    assert!(read(&["--profile", "none"]).is_empty());
}

#[test]
fn no_text_format_lets_a_name_reach_the_terminal_as_a_control() {
    let (world, _) = world_with_variety();
    for format in TEXT_FORMATS {
        let is_active = |c: char| (c.is_control() && c != '\n') || c == '\u{2028}';
        assert!(!export(&world, format).contains(is_active), "{format}");
    }
}

#[test]
fn the_filters_of_query_apply_to_every_format() {
    let world = World::new();
    reads(&world, 100);
    let last = reads(&world, 30);
    for format in TEXT_FORMATS {
        let filters = "--session-id last --denied-only --path 'file-?9.rs' --op read --since 1h";
        let out = world
            .outside(&format!("aixgate audit export --format {format} {filters}"))
            .ok();
        let found: Vec<_> = (0..100)
            .filter(|n| out.contains(&format!("file-{n}.rs")))
            .collect();
        assert_eq!(found, [19, 29], "{format}");
        assert!(out.contains(&last.to_string()));
    }
}

#[test]
fn a_bundle_exports_as_its_ledger_does_and_no_evidence_is_overwritten() {
    let (world, _) = world_with_variety();
    world.aixgate(&["audit", "bundle", "-o", "all.bundle"]).ok();
    let from_bundle = ["audit", "export", "--ledger", "all.bundle", "-o"];
    let key = world.path("~/.aixgate/keys/host.key");
    for kept in ["all.bundle", key.to_str().unwrap()] {
        let refused = world.aixgate(&[&from_bundle[..], &[kept]].concat());
        says(&refused.exits(1), "part of the ledger");
    }
    says(
        &world
            .aixgate(&[&from_bundle[..], &["out"]].concat())
            .exits(0),
        "89 events",
    );
    assert_eq!(world.read("out"), export(&world, "jsonl"));
    assert_eq!(
        world.path("out").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
}

#[test]
fn damage_fails_the_export_and_hides_no_other_session() {
    let world = World::new();
    let lost = reads(&world, 10);
    reads(&world, 20);
    world.write(
        &format!("~/.aixgate/ledger/sessions/{lost}.redb"),
        "garbage",
    );
    let ran = world.aixgate(&["audit", "export"]).exits(1);
    says(&ran, &lost.to_string());
    assert_eq!(json_lines(&ran.stdout).len(), 20);
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is_one() {
    let world = World::new();
    assert_eq!(export(&world, "ocsf"), "");
    reads(&world, 5000);
    for format in ["cef", "parquet"] {
        let export = format!("set -o pipefail; aixgate audit export --format {format}");
        assert_eq!(
            world
                .outside(&format!("{export} | head -c 1"))
                .exits(0)
                .stderr,
            ""
        );
        says(
            &world.outside(&format!("{export} -o /dev/full")).exits(1),
            "No space left",
        );
    }
}

#[test]
fn the_files_extension_chooses_the_format_unless_one_is_named() {
    let world = World::new();
    reads(&world, 1);
    let start = |flags| {
        world
            .outside(&format!(
                "aixgate audit export -o x.parquet {flags}; head -c 4 x.parquet; rm x.parquet"
            ))
            .ok()
    };
    assert_eq!(start(""), "PAR1");
    assert!(start("--format jsonl").starts_with('{'));
}
