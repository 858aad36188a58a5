use std::collections::HashSet;

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::*;
use crate::pty::{PROMPT, Terminal};

const HOSTILE: [&[u8]; 12] = [
    b"/p/\x1b]0;title\x07\x1b[2J",
    "/p/\u{9b}31m\u{7f}".as_bytes(),
    "/p/\u{202e}gpj.exe".as_bytes(),
    b"/p/line\nbreak\rover",
    b"/p/\"quoted\", and 'so'",
    b"/p/\xff",
    b"/p/\xfe",
    "/p/\u{fffd}ff".as_bytes(),
    b"=cmd|' /c calc'!A1",
    b"'=cmd|' /c calc'!A1",
    b" @SUM(1)",
    b"-2+3",
];

fn hostile_ledger() -> World {
    let world = World::new();
    record(&world, |it| {
        for name in HOSTILE {
            let argv = [name.to_vec(), name.to_vec()];
            let label = String::from_utf8_lossy(name);
            let event = Event {
                path: name,
                exe: name,
                tool_call: &label,
                ..denied(Op::Read, "")
            };
            it.record(&event).unwrap();
            it.record(&Event {
                op: Op::Exec,
                decision: Decision::Allow,
                argv: &argv,
                ..event
            })
            .unwrap();
            it.record(&Event {
                detail: &label,
                ..allowed(Op::Note, "")
            })
            .unwrap();
            it.record_change(&Change {
                path: name,
                ..change(ChangeKind::Created, "", None, Some(""))
            })
            .unwrap();
        }
    });
    world
}

#[test]
fn nothing_that_a_terminal_acts_on_gets_through_any_output() {
    let world = hostile_ledger();
    let mut outputs = vec![
        audit(&world, &["show"]).ok(),
        world.aixgate(&["policy", "suggest"]).ok(),
    ];
    for format in ["table", "json", "jsonl", "csv"] {
        outputs.push(audit(&world, &["tail", "-n", "99", "--format", format]).ok());
        for sql in [
            "",
            "SELECT * FROM processes",
            "SELECT * FROM changes",
            "SELECT array_agg(path)",
        ] {
            outputs.push(audit(&world, &["query", sql, "--format", format]).ok());
        }
    }
    outputs.push(
        audit(
            &world,
            &["query", "SELECT CAST(path AS INT) WHERE op = 'read'"],
        )
        .exits(1)
        .stderr,
    );
    for output in outputs {
        assert!(output.contains("0;title"), "{output:?}");
        assert!(
            !output.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{output:?}"
        );
    }
}

#[test]
fn different_names_stay_different_in_every_format() {
    let world = hostile_ledger();
    let sql = "SELECT path WHERE op = 'read'";
    let in_json = world.query(sql);
    let expected = HOSTILE.map(|name| json!({"path": aixgate_ledger::text(name)}));
    assert_eq!(in_json, expected);

    let table = audit(&world, &["query", sql]).ok();
    assert_eq!(
        table.lines().skip(1).collect::<HashSet<_>>().len(),
        HOSTILE.len()
    );
    assert_eq!(table.lines().count(), 1 + HOSTILE.len());

    let csv = audit(&world, &["query", sql, "--format", "csv"]).ok();
    let records = csv::Reader::from_reader(csv.as_bytes()).into_records();
    let cells: HashSet<String> = records.map(|record| record.unwrap()[0].into()).collect();
    assert_eq!(cells.len(), HOSTILE.len());
    assert!(cells.contains("/p/\"quoted\", and 'so'") && cells.contains("'-2+3"));
    assert!(
        !cells
            .iter()
            .any(|cell| cell.trim_start().starts_with(['=', '+', '-', '@']))
    );
}

#[test]
fn values_keep_their_types() {
    let world = World::new();
    let sql = "SELECT -1 AS n, 0.5 AS x, NULL AS nothing, true AS yes, ['a', 'b'] AS list, \
               TIMESTAMP '2026-01-02T03:04:05Z' AS t";
    let expected = json!([[
        -1,
        0.5,
        null,
        true,
        ["a", "b"],
        "2026-01-02T03:04:05.000000Z"
    ]]);
    assert_eq!(rows(&world, &["query", sql]), expected);
    assert_eq!(
        audit(&world, &["query", sql, "--format", "csv"]).ok(),
        "n,x,nothing,yes,list,t\n-1,0.5,,true,\"[\"\"a\"\",\"\"b\"\"]\",2026-01-02T03:04:05.000000Z\n"
    );
    assert_eq!(
        audit(&world, &["query", "SELECT op, path", "--format", "csv"]).ok(),
        "op,path\n"
    );
}

#[test]
fn tables_and_stories_fit_the_screen_and_keep_the_ends_of_paths() {
    let world = World::new();
    let long = format!("/p/{}id.txt", "深いフォルダ/".repeat(30));
    record(&world, |it| it.record(&denied(Op::Read, &long)).unwrap());
    let wide = "SELECT hash, path, rule, exe, session_id, ts, host, profile, op";
    for width in [40, 60, 80, 120, 200] {
        for args in [
            &["query"][..],
            &["query", wide],
            &["tail"],
            &["sessions"],
            &["show"],
        ] {
            let mut command = world.command(world.binary());
            let text = run(command
                .env("COLUMNS", width.to_string())
                .arg("audit")
                .args(args))
            .ok();
            assert!(
                text.lines().all(|line| line.width() <= width),
                "{width}:\n{text}"
            );
            assert!(
                args == ["sessions"] || text.contains(".txt"),
                "{width}:\n{text}"
            );
        }
    }
    assert!(
        audit(&world, &["query"]).ok().contains(&long),
        "a pipe gets whole cells"
    );
}

#[test]
fn a_terminal_is_measured_and_shown_the_progress_of_long_work() {
    let world = World::new();
    record(&world, |it| {
        it.record(&denied(Op::Read, &"/folder".repeat(40))).unwrap()
    });
    let mut terminal = Terminal::open(&world);
    terminal.resize(24, 90);
    terminal.press("aixgate audit query\n");
    let screen = terminal.expect(PROMPT);
    assert_line(&screen, &["read", "…", "deny", "default:deny"]);
    assert_eq!(
        screen
            .lines()
            .map(|line| line.trim_end().width())
            .max()
            .map(|it| it <= 90),
        Some(true)
    );

    terminal.press("aixgate audit query 'SELECT sum(value % 2) FROM range(1000000000000000)'\n");
    terminal.expect("records, working");
    terminal.press("\x03");
    terminal.expect(PROMPT);
}

#[test]
fn every_row_arrives_in_order_and_a_closed_pipe_is_no_error() {
    let world = World::new();
    let path = |n| format!("/p/{}/{n}", "d".repeat(200));
    record(&world, |it| {
        (0..12_000).for_each(|n| it.record(&allowed(Op::Read, &path(n))).unwrap())
    });
    for (format, headings) in [("table", 1), ("json", 2), ("jsonl", 0), ("csv", 1)] {
        let text = audit(&world, &["query", "SELECT path", "--format", format]).ok();
        let paths: Vec<_> = text.lines().filter(|line| line.contains("/p/")).collect();
        assert_eq!(
            (paths.len(), text.lines().count()),
            (12_000, 12_000 + headings),
            "{format}"
        );
        assert!(
            paths
                .iter()
                .enumerate()
                .all(|(n, line)| line.contains(&path(n))),
            "{format}"
        );

        let cut = world
            .outside(&format!(
                "set -o pipefail; aixgate audit query --format {format} | head -c 5"
            ))
            .exits(0);
        assert_eq!((cut.stdout.len(), &*cut.stderr), (5, ""), "{format}");
    }
    assert_line(
        &world
            .outside("aixgate audit query >/dev/full")
            .exits(1)
            .stderr,
        &["No space left"],
    );
}
