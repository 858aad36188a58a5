//! The `changes` table has each file's content before and after.

use serde_json::{Value, json};

use crate::repl::Repl;
use crate::world::{SECRET, World};

fn changes(world: &World) -> Vec<Value> {
    world.query(
        "SELECT kind, split_part(path, '/project/', 2) AS name, blake3_before, size_before, blake3_after, size_after
         FROM changes WHERE path LIKE '%/project/%' AND kind != 'linked' ORDER BY ts, kind",
    )
}

fn change(kind: &str, name: &str, before: Option<&str>, after: Option<&str>) -> Value {
    let hash = |text: Option<&str>| text.map(|it| blake3::hash(it.as_bytes()).to_string());
    json!({
        "kind": kind, "name": name,
        "blake3_before": hash(before), "size_before": before.map(str::len),
        "blake3_after": hash(after), "size_after": after.map(str::len),
    })
}

#[test]
fn each_way_of_changing_a_file_gives_its_content_before_and_after() {
    let world = World::new();
    world.write("a", "one");
    let mut inside = Repl::inside(&world);
    inside.run(
        "
        write('a', 'two')
        write('a', '!', 'a')
        write('a', 'T', 'r+')
        os.truncate('a', 2)
        with open('a', 'r+b') as file, mmap.mmap(file.fileno(), 0) as mapped:
            mapped[1:2] = b'o'
        os.rename('a', 'b')
        os.link('b', 'c')
        os.unlink('b')",
    );
    assert!(inside.finish().success());
    let expected = [
        change("modified", "a", Some("one"), Some("two")),
        change("modified", "a", Some("two"), Some("two!")),
        change("modified", "a", Some("two!"), Some("Two!")),
        change("modified", "a", Some("Two!"), Some("Tw")),
        change("modified", "a", Some("Tw"), Some("To")),
        change("renamed", "a", Some("To"), Some("To")),
        change("created", "c", None, Some("To")),
        change("deleted", "b", Some("To"), None),
    ];
    assert_eq!(changes(&world), expected);
}

#[test]
fn a_save_through_a_temporary_name_modifies_the_file() {
    let world = World::new();
    world.write("a", "old");
    world.inside("printf new >a.tmp; mv a.tmp a").ok();
    let expected = [
        change("created", "a.tmp", None, Some("new")),
        change("modified", "a", Some("old"), Some("new")),
        change("renamed", "a.tmp", Some("new"), Some("new")),
    ];
    assert_eq!(changes(&world), expected);
}

#[test]
fn a_long_log_has_the_right_hash_after_each_line_whoever_else_writes_it() {
    let world = World::new();
    let start = "x".repeat(100_000);
    world.write("log", &start);
    let mut inside = Repl::inside(&world);
    inside.run("write('log', '1', 'a'); write('log', '2', 'a'); open('log', 'a').close()");
    let edited = start.replace('x', "y") + "--";
    // Before Linux 6.13, two writes within a tick of the clock would leave the same times.
    let log = std::fs::File::open(world.write("log", &edited)).unwrap();
    log.set_modified(std::time::UNIX_EPOCH).unwrap();
    inside.run("write('log', '3', 'a')");
    assert!(inside.finish().success());
    let step = |before: &str, line| {
        change(
            "modified",
            "log",
            Some(before),
            Some(&format!("{before}{line}")),
        )
    };
    let expected = [
        step(&start, 1),
        step(&format!("{start}1"), 2),
        step(&edited, 3),
    ];
    assert_eq!(changes(&world), expected);
}

#[test]
fn a_file_that_is_still_open_when_the_session_ends_is_recorded() {
    let world = World::new();
    world
        .inside("exec 3>open; printf last >&3; sleep 1000 & kill -9 $$")
        .exits(137);
    assert_eq!(
        changes(&world),
        [change("created", "open", None, Some("last"))]
    );
}

#[test]
fn a_huge_file_has_a_size_and_no_hash() {
    let world = World::new();
    world.inside("truncate --size 1T huge").ok();
    let rows = world.query("SELECT size_after, blake3_after FROM changes");
    assert_eq!(
        rows,
        [json!({"size_after": 1_u64 << 40, "blake3_after": null})]
    );
}

#[test]
fn neither_a_refused_change_nor_the_same_content_again_is_a_change() {
    let world = World::new();
    world.write(".env", format!("TOKEN={SECRET}"));
    world.write("same", "text");
    let script =
        "printf text >same; touch same; : >.env; rm -f .env; mv .env x; mv same .env; echo ran";
    for profile in ["default", "generic"] {
        assert_eq!(
            world.inside_with(&["--profile", profile], script).ok(),
            "ran\n"
        );
    }
    assert_eq!(changes(&world), [] as [Value; 0]);
}
