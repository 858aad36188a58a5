use serde_json::json;

use super::*;

/// Two sessions, of two profiles.
fn ledger() -> (World, [String; 2]) {
    let world = World::new();
    let key = world.path("~/.ssh/key");
    let first = record(&world, |it| {
        it.record(&allowed(Op::Read, "/p/src/a.rs")).unwrap();
        it.record(&denied(Op::Read, "/p/.env")).unwrap();
        it.record(&denied(Op::Read, key.to_str().unwrap())).unwrap();
    });
    let second = record_in(&world, "~/.aixgate", "codex", |it| {
        it.record(&allowed(Op::Write, "/p/src/deep/b.rs")).unwrap();
        let redacted = Event {
            decision: Decision::Redact,
            ..allowed(Op::Read, "/p/sub/.env")
        };
        it.record(&redacted).unwrap();
    });
    (world, [first, second])
}

#[test]
fn from_may_be_left_out_and_so_may_more() {
    let (world, _) = ledger();
    for (sql, count) in [
        ("SELECT * WHERE decision='deny'", 2),
        ("select path from events where decision = 'deny';", 2),
        ("WHERE op = 'write'", 1),
        ("", 5),
        ("SELECT 1", 1),
        ("SELECT op, count(*) GROUP BY op", 2),
        (
            "WITH d AS (SELECT * WHERE decision = 'deny') SELECT path FROM d",
            2,
        ),
        ("SELECT path WHERE op = 'write' UNION ALL SELECT rule", 6),
        (
            "SELECT user WHERE user = 'me' AND ts > now() - INTERVAL '1 hour'",
            5,
        ),
    ] {
        assert_eq!(world.query(sql).len(), count, "{sql}");
    }
}

#[test]
fn each_flag_narrows_and_flags_combine_with_sql() {
    let (world, [first, _]) = ledger();
    let denial = world.query("SELECT ts WHERE path = '/p/.env'").remove(0);
    let denial = denial["ts"].as_str().unwrap();
    let prefix = first[..20].to_lowercase();
    let cases: [(&[&str], u64); 15] = [
        (&["--denied-only"], 3),
        (&["--op", "write"], 1),
        (&["--profile", "codex"], 2),
        (&["--session-id", "last"], 2),
        (&["--session-id", &prefix], 3),
        (&["--since", "24h"], 5),
        (&["--until", "7d"], 0),
        (&["--since", "2001-01-01"], 5),
        (&["--since", denial], 4),
        (&["--until", denial], 1),
        (&["--path", ".env"], 2),
        (&["--path", "/p/src/*.rs"], 1),
        (&["--path", "/p/src"], 2),
        (&["--path", "~/.ssh/"], 1),
        (
            &["--denied-only", "--path", "**/.env", "--profile", "default"],
            1,
        ),
    ];
    for (flags, count) in cases {
        let answer = rows(&world, &[&["query", "SELECT count(*)"], flags].concat());
        assert_eq!(answer, json!([[count]]), "{flags:?}");
    }
    let both = [
        "query",
        "SELECT path WHERE glob(path, '/p/*')",
        "--denied-only",
    ];
    assert_eq!(rows(&world, &both), json!([["/p/.env"]]));
}

#[test]
fn glob_matches_as_policies_do_with_its_arguments_in_either_order() {
    let (world, _) = ledger();
    for (condition, count) in [
        ("glob(path, '**/.env')", 2),
        ("glob('**/.env', path)", 2),
        ("glob(path, '/p/*')", 1),
        ("glob(path, '/p/src/**/{a,b}.r[s]')", 2),
        ("glob(path, '~/.ssh/**')", 1),
        ("glob('/p/src/a.rs/x', path)", 1),
        ("glob(target, '**')", 0),
    ] {
        assert_eq!(
            world.query(&format!("WHERE {condition}")).len(),
            count,
            "{condition}"
        );
    }
}

#[test]
fn a_mistake_is_answered_with_its_cause() {
    let (world, _) = ledger();
    let cases: [(&[&str], &str); 9] = [
        (
            &["SELECT file"],
            "ts, profile, pid, session_id, op, path, decision",
        ),
        (&["SELECT path FROM processes"], "parent_seq, program, argv"),
        (
            &["SELECT * FROM log"],
            "events, sessions, processes, changes",
        ),
        (&["SELEKT 1"], "cannot be read"),
        (&["SELECT 1; SELECT 2"], "one statement"),
        (&["WHERE glob(path, '[a')"], "not a glob"),
        (
            &["SELECT * FROM sessions", "--denied-only"],
            "narrows only events",
        ),
        (&["--session-id", "7ZZ"], "no session `7ZZ`"),
        (&["--since", "1h", "--until", "2h"], "later than --until"),
    ];
    for (args, cause) in cases {
        let ran = audit(&world, &[&["query"], args].concat()).exits(1);
        assert!(
            ran.stderr.contains(cause) && ran.stdout.is_empty(),
            "{args:?}: {ran:?}"
        );
    }
}

#[test]
fn sql_changes_nothing_and_reaches_no_other_file() {
    let (world, _) = ledger();
    let file = world.write("data.csv", "word\nPRIVATE\n");
    let (file, copy) = (file.display(), world.path("copy.csv"));
    for sql in [
        format!("SELECT * FROM '{file}'"),
        format!("SELECT * FROM \"file://{file}\""),
        format!("SELECT * FROM read_csv('{file}')"),
        format!("CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{file}'"),
        format!("COPY events TO '{}'", copy.display()),
        format!("EXPLAIN ANALYZE COPY events TO '{}'", copy.display()),
        "SELECT * INTO t FROM events".into(),
        "DELETE FROM events".into(),
        "INSERT INTO events (pid) VALUES (1)".into(),
        "DROP TABLE events".into(),
        "SET datafusion.catalog.information_schema = true".into(),
    ] {
        let ran = audit(&world, &["query", &sql]).exits(1);
        assert!(!format!("{ran:?}").contains("PRIVATE"), "{sql}");
    }
    assert!(!copy.exists());
    assert_eq!(world.query("").len(), 5);
}

#[test]
fn a_query_past_a_limit_is_refused() {
    let (world, _) = ledger();
    let doubling = (0..40).map(|n| {
        format!(
            ", t{} AS (SELECT x FROM t{n} UNION ALL SELECT x FROM t{n})",
            n + 1
        )
    });
    for (sql, cause) in [
        (format!("SELECT '{}'", "x".repeat(110_000)), "100 KiB"),
        (
            format!("SELECT 1{}", "+1".repeat(20_000)),
            "nested past the limit",
        ),
        (
            format!("SELECT {}1{}", "(".repeat(5000), ")".repeat(5000)),
            "nested too deeply",
        ),
        (["SELECT 1"; 3000].join(" UNION ALL "), "256 SELECTs"),
        (
            format!(
                "WITH t0 AS (SELECT 1 x){} SELECT * FROM t40",
                doubling.collect::<String>()
            ),
            "256 SELECTs",
        ),
    ] {
        assert_line(&audit(&world, &["query", &sql]).exits(1).stderr, &[cause]);
    }
}

#[test]
fn a_sort_too_large_for_memory_goes_through_files_that_are_removed_afterwards() {
    let world = World::new();
    let sql = "SELECT value, repeat('x', 4000) || value FROM range(100000) ORDER BY value % 7 DESC, value";
    let plan = audit(&world, &["query", &format!("EXPLAIN ANALYZE {sql}")]).ok();
    assert!(
        plan.contains("spill_count=") && !plan.contains("spill_count=0"),
        "{plan}"
    );
    let first = world.outside(&format!(
        "aixgate audit query \"{sql}\" --format csv | head -2 | cut -d, -f1"
    ));
    assert_eq!(first.ok(), "value\n6\n");
    assert_eq!(world.outside("ls -A $TMPDIR").ok(), "");
}

#[test]
fn sessions_that_a_query_rules_out_are_not_opened_and_damage_in_others_is_told() {
    let (world, [first, second]) = ledger();
    let started = world.query("SELECT started FROM sessions").remove(1);
    let started = started["started"].as_str().unwrap();
    remove_session_file(&world, &first);
    for args in [
        &["SELECT count(*)", "--since", started][..],
        &["SELECT count(*)", "--session-id", &second],
        &[&format!("SELECT count(*) WHERE ts >= '{started}'")],
        &[&format!(
            "SELECT count(*) WHERE session_id IN ('{second}', 'none')"
        )],
    ] {
        assert_eq!(
            rows(&world, &[&["query"], args].concat()),
            json!([[2]]),
            "{args:?}"
        );
    }
    let whole = audit(&world, &["query", "SELECT count(*)", "--format", "csv"]).exits(1);
    assert_eq!(whole.stdout, "count(*)\n2\n");
    assert_line(&whole.stderr, &[&first, "missing"]);
    assert_line(
        &audit(&world, &["sessions"]).exits(1).stdout,
        &[&first, "tampered"],
    );
}

#[test]
fn bundles_of_several_machines_are_read_together_and_no_session_twice() {
    let world = World::new();
    for host in ["~/a", "~/b", "~/b"] {
        record_in(&world, host, "default", |it| {
            it.record(&denied(Op::Read, "/x")).unwrap()
        });
    }
    let [a, b] = ["~/a", "~/b"].map(|host| world.path(host).display().to_string());
    audit(&world, &["bundle", "--ledger", &a, "-o", "a.bundle"]).ok();
    audit(&world, &["bundle", "--ledger", &b, "-o", "b.bundle"]).ok();
    let ledgers = [
        "--ledger", "a.bundle", "--ledger", "b.bundle", "--ledger", &b,
    ];
    let by_host = ["query", "SELECT host, count(*) GROUP BY host ORDER BY host"];
    assert_eq!(
        rows(&world, &[&by_host[..], &ledgers].concat()),
        json!([["~/a", 1], ["~/b", 2]])
    );
    assert_line(
        &audit(&world, &[&["show"][..], &ledgers].concat()).ok(),
        &["me on ~/b"],
    );
}

#[test]
fn processes_have_parents_and_ends_even_when_a_pid_is_used_again() {
    let world = World::new();
    record(&world, |it| {
        exec(it, 10, 1, "sh build");
        exec(it, 11, 10, "cc a.c");
        it.record_exit(11, Some(3)).unwrap();
        exec(it, 11, 10, "env make");
        exec(it, 11, 10, "make");
        it.record(&denied(Op::Exec, "/bin/curl")).unwrap();
    });
    let sql = "SELECT c.argv, p.program, c.status, c.ended IS NULL, c.cwd \
               FROM processes c LEFT JOIN processes p ON p.seq = c.parent_seq ORDER BY c.seq";
    let expected = json!([
        [["sh", "build"], null, null, true, "/p"],
        [["cc", "a.c"], "/bin/sh", 3, false, "/p"],
        [["env", "make"], "/bin/sh", null, false, "/p"],
        [["make"], "/bin/env", null, true, "/p"],
    ]);
    assert_eq!(rows(&world, &["query", sql]), expected);
    assert_eq!(
        world.query("SELECT pid FROM processes WHERE argv LIKE 'cc a%'"),
        [json!({"pid": 11})]
    );
}

#[test]
fn before_the_first_session_there_are_no_rows_and_nothing_is_made() {
    let world = World::new();
    for command in ["query", "tail", "sessions"] {
        assert_eq!(rows(&world, &[command]), json!([]));
    }
    assert_line(
        &audit(&world, &["show"]).exits(1).stderr,
        &["no session is recorded yet"],
    );
    assert_line(
        &audit(&world, &["query", "--ledger", "typo"])
            .exits(1)
            .stderr,
        &["no ledger at typo"],
    );
    assert!(!world.path("~/.aixgate").exists());
}

#[test]
fn a_path_is_found_however_it_is_written() {
    let world = World::new();
    let script = r"mkdir -p q 'app/[id]' 'app/[user-id]'; ln -s q link
        touch q/f1 'app/[id]/page.tsx' 'app/[user-id]/x' $'odd\xff'";
    world.inside(script).ok();
    for (folder, path, name) in [
        (".", "odd\u{fffd}ff", "/odd\u{fffd}ff"),
        ("app", "../q/f1", "/q/f1"),
        (".", "link/f1", "/q/f1"),
        (".", "$PWD/link/f*", "/q/f1"),
        (".", "q/f[0-9]", "/q/f1"),
        (".", "app/[id]/page.tsx", "/app/[id]/page.tsx"),
        (".", "./app/[user-id]", "/app/[user-id]/x"),
    ] {
        let query = format!(
            "cd {folder}; aixgate audit query --format csv --path \"{path}\" 'SELECT path FROM changes WHERE size_after = 0'"
        );
        let found = world.outside(&query).ok();
        let found: Vec<_> = found.lines().skip(1).collect();
        assert!(
            matches!(found[..], [only] if only.ends_with(name)),
            "{path}: {found:?}"
        );
    }
}

#[test]
fn a_condition_that_cannot_match_gets_a_hint_and_a_bad_date_the_forms_that_are_taken() {
    let (world, _) = ledger();
    let count = [
        "query",
        "SELECT count(*) WHERE decision='DENY'",
        "--format=csv",
    ];
    let ran = audit(&world, &count).exits(0);
    assert_eq!(ran.stdout, "count(*)\n0\n");
    assert_line(&ran.stderr, &["hint", "'deny'"]);
    for condition in ["ts > '26/12/2026'", "ts::date = 'yesterday'"] {
        let ran = audit(&world, &["query", &format!("WHERE {condition}")]).exits(1);
        assert_line(&ran.stderr, &["Write a time as '2026-01-31'"]);
    }
}

#[test]
fn only_a_time_in_utc_is_printed_with_z() {
    let (world, _) = ledger();
    let noon = "(ts - (ts - '2026-07-01T12:00:00Z'::timestamptz))";
    let sql =
        format!("SELECT {noon} AS utc, {noon} AT TIME ZONE 'Europe/Berlin' AS berlin LIMIT 1");
    let row = world.query(&sql).remove(0);
    assert_eq!(row["utc"], "2026-07-01T12:00:00.000000Z");
    let berlin = row["berlin"].as_str().unwrap();
    assert!(
        berlin.starts_with("2026-07-01T14:00:00") && !berlin.ends_with('Z'),
        "{berlin}"
    );
}

#[test]
fn in_someone_elses_bundle_the_home_is_theirs() {
    let (developer, auditor) = (World::new(), World::new());
    developer.write("~/.aws/credentials", "x");
    developer.inside("cat ~/.aws/credentials; true").ok();
    audit(&developer, &["bundle", "-o", "b"]).ok();
    auditor.write("b", std::fs::read(developer.path("b")).unwrap());
    let count = |args: &[&str]| rows(&auditor, &[&["query", "--ledger", "b"], args].concat());
    let expected = count(&["SELECT count(*) WHERE path LIKE '%/.aws%'"]);
    assert_ne!(expected, json!([[0]]));
    assert_eq!(count(&["SELECT count(*)", "--path", "~/.aws"]), expected);
    assert_eq!(
        count(&["SELECT count(*) WHERE glob(path, '~/.aws')"]),
        expected
    );
}

#[test]
fn project_keeps_the_sessions_of_a_folder_however_it_is_named() {
    let world = World::new();
    let script = "mkdir -p ~/app/src ~/app2; ln -s app ~/link
        for it in app app2 app; do cd ~/$it; aixgate run --quiet -- true; done";
    world.outside(script).ok();
    for (folder, sessions) in [
        ("~/app", 2),
        ("'~/app2'", 1),
        ("~/link/", 2),
        ("~/app/src", 2),
        ("~/app/../app2", 1),
        ("~/other", 0),
    ] {
        for command in ["sessions", "query 'SELECT DISTINCT session_id'"] {
            let listed = format!("aixgate audit {command} --project {folder} --format jsonl");
            let listed = world.outside(&listed).ok();
            assert_eq!(listed.lines().count(), sessions, "{command} {folder}");
        }
    }
    let bundle = "aixgate audit bundle --project ~/app2 -o b; aixgate audit verify --ledger b";
    let told = world.outside(bundle).ok();
    assert_eq!(told.matches("not in this bundle").count(), 2, "{told}");
    assert_line(&told, &["Intact, but not complete", "2 more left out"]);
    audit(&world, &["verify", "--ledger", "b", "--complete"]).exits(2);
    audit(&world, &["verify", "--complete"]).exits(0);
}
