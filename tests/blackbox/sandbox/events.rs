//! Every decision is a row, with the right process, path and rule.

use std::net::TcpListener;

use serde_json::json;

use crate::processes::descendants;
use crate::repl::Repl;
use crate::world::{SECRET, World};

#[test]
fn each_refusal_is_a_row_with_its_process_path_and_rule() {
    let world = World::new();
    let cases = [
        (".env", "deny:**/.env"),
        (".env.local", "deny:**/.env.*"),
        ("sub/.env", "deny:**/.env"),
        ("~/.ssh/id_work", "deny:~/.ssh/id_*"),
        ("~/.aws/credentials", "deny:"),
        ("~/Documents/contract.txt", "default:deny"),
        ("~/work/sibling/main.c", "default:deny"),
    ];
    let mut inside = Repl::inside(&world);
    let python = *descendants(inside.process.id()).last().unwrap();
    for (name, _) in cases {
        let path = world.write(name, SECRET);
        inside.run("sh('true')");
        for _ in 0..3 {
            assert_eq!(inside.eval(&format!("read({path:?})")), "ENOENT");
        }
    }
    assert!(inside.finish().success());

    for (name, rule) in cases {
        let path = world.path(name).display().to_string();
        let rows = world.query(&format!("SELECT * WHERE path = '{path}'"));
        assert_eq!(rows.len(), 3, "{name}: {rows:?}");
        for row in rows {
            let fields = ["pid", "op", "decision", "existed"].map(|field| row[field].clone());
            assert_eq!(json!(fields), json!([python, "read", "deny", true]));
            assert!(row["rule"].as_str().unwrap().starts_with(rule), "{row}");
            assert!(row["exe"].as_str().unwrap().contains("python3"), "{row}");
        }
    }
}

#[test]
fn a_refused_change_outside_the_project_is_a_row() {
    let world = World::new();
    let script = "echo >>~/.gitconfig; rm -f ~/.gitconfig; echo >~/out; mkdir ~/new; echo >>~/.bashrc; echo ran";
    assert_eq!(world.inside(script).ok(), "ran\n");
    let rows = world.query(
        "SELECT op || ' ' || split_part(path, '/home/', 2) AS attempt
         WHERE decision = 'deny' AND op IN ('write', 'unlink') ORDER BY seq",
    );
    let expected = [
        "write .gitconfig",
        "unlink .gitconfig",
        "write out",
        "write new",
        "write .bashrc",
    ];
    assert_eq!(rows, expected.map(|attempt| json!({"attempt": attempt})));
    assert_eq!(world.outside(script).stderr, "");
}

#[test]
fn each_allowed_open_write_and_exec_is_a_row_of_the_process_that_asked() {
    let world = World::new();
    let (old, new) = (world.write("old", "text"), world.path("new"));
    world.inside("cat old; cp old new; rm old").ok();
    let rows = world.query(
        "SELECT p.argv[1] AS program, e.op, e.path, e.rule
         FROM events e JOIN events p ON p.pid = e.pid AND p.op = 'exec' AND p.exe = '/usr/bin/bash'
         WHERE e.op IN ('read', 'write', 'unlink') AND e.decision = 'allow' AND e.path LIKE '%/project/%'
         ORDER BY e.seq",
    );
    let row = |program, op, path| json!({"program": program, "op": op, "path": path, "rule": "allow_write:${PROJECT}/**"});
    let expected = [
        row("cat", "read", &old),
        row("cp", "read", &old),
        row("cp", "write", &new),
        row("rm", "unlink", &old),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn ten_thousand_opens_are_ten_thousand_rows() {
    let world = World::new();
    world.write("file", "text");
    let mut inside = Repl::inside(&world);
    let python = *descendants(inside.process.id()).last().unwrap();
    inside.run(
        "
        threads = [threading.Thread(target=lambda: [read('file') for _ in range(2500)]) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]",
    );
    assert!(inside.finish().success());
    let rows = world.query(
        "SELECT pid, count(*) AS opens WHERE op = 'read' AND path LIKE '%/file' GROUP BY pid",
    );
    assert_eq!(rows, [json!({"pid": python, "opens": 10_000})]);
    world.aixgate(&["audit", "verify"]).ok();
}

#[test]
fn an_exec_is_recorded_with_its_arguments_and_without_their_secrets() {
    let world = World::new();
    let script = format!("cd /usr; /bin/echo 'two words' '' --password={SECRET}");
    assert!(world.inside(&script).ok().contains(SECRET));
    let rows = world.query("SELECT argv, cwd WHERE op = 'exec' AND path = '/usr/bin/echo'");
    let argv = ["/bin/echo", "two words", "", "--password=***"];
    assert_eq!(rows, [json!({"argv": argv, "cwd": "/usr"})]);
    for table in ["events", "sessions", "processes"] {
        let all = world.query(&format!("SELECT * FROM {table}"));
        assert!(!json!(all).to_string().contains(SECRET), "{table}");
    }
}

#[test]
fn a_process_has_its_parent_and_its_status() {
    let world = World::new();
    world
        .inside("( (sh -c 'exit 3'; true); true); /bin/sh -c 'kill -9 $$'; exit 4")
        .exits(4);
    let rows = world.query(
        "SELECT child.argv[1] AS program, parent.argv[1] AS parent, child.status
         FROM processes child LEFT JOIN processes parent ON parent.pid = child.ppid ORDER BY 1",
    );
    let row = |program, parent: Option<&str>, status| json!({"program": program, "parent": parent, "status": status});
    let expected = [
        row("/bin/sh", Some("bash"), 137),
        row("bash", None, 4),
        row("sh", Some("bash"), 3),
    ];
    assert_eq!(rows, expected);
}

#[test]
fn a_connection_is_recorded_with_its_process_and_address() {
    let world = World::new();
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = server.local_addr().unwrap();
    let port = address.port();
    world.inside(&format!(": >/dev/tcp/127.0.0.1/{port}")).ok();
    server.accept().unwrap();
    let rows = world.query("SELECT exe, target WHERE op = 'connect' AND decision = 'allow'");
    assert_eq!(rows, [json!({"exe": "/usr/bin/bash", "target": address})]);
}

#[test]
fn reads_in_direct_folders_are_recorded_on_request() {
    let world = World::new();
    let reads = || {
        let rows = world.query("SELECT 1 WHERE op = 'read' AND path = '/usr/include/stdio.h'");
        rows.len()
    };
    world.inside("cat /usr/include/stdio.h").ok();
    assert_eq!(reads(), 0);
    world
        .inside_with(&["--record-all"], "cat /usr/include/stdio.h")
        .ok();
    assert_eq!(reads(), 1);
}
