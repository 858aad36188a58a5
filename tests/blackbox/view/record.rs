//! Through the mount, the record of changes is exactly what happened.

use std::path::{Path, PathBuf};

use serde_json::Value;

use self::replay::{Entry, Row, Tree};
use crate::repl::Repl;
use crate::world::{SECRET, World};

#[path = "../../oracle/replay.rs"]
mod replay;

/// Random calls on a few names, most of which fail. It prints how many ran out of room.
const OPERATIONS: &str = "
import ctypes, errno, mmap, os, random, stat, sys
random.seed(int(sys.argv[1])); pick = random.choice
fds, full = [-1] * 3, 0
def path(): return '/'.join(pick('abc') for _ in range(pick([1, 1, 2, 2, 3])))
def data(): return pick([b'x', b'y', b'z']) * pick([0, 1, 100, 5000, 140_000])
def reopen(slot):
    fd = os.open(path(), os.O_RDWR | os.O_CREAT | pick([0, os.O_TRUNC, os.O_APPEND]), 0o666)
    if not stat.S_ISREG(os.fstat(fd).st_mode): return os.close(fd)
    if fds[slot] >= 0: os.close(fds[slot])
    fds[slot] = fd
def through_mapping(slot):
    with mmap.mmap(os.dup(fds[slot]), 1) as mapped: mapped[0] = random.randrange(256); mapped.flush()
calls = [reopen] * 4 + [lambda slot: os.pwrite(fds[slot], data(), random.randrange(9000))] * 4 + [
    lambda slot: os.ftruncate(fds[slot], random.randrange(9000)), lambda slot: os.fchmod(fds[slot], pick([0o600, 0o755])),
    lambda _: os.mkdir(path()), lambda _: os.mkdir(path()), lambda _: os.rmdir(path()), lambda _: os.mkfifo(path()),
    lambda _: os.unlink(path()), lambda _: os.unlink(path()), lambda _: os.symlink(path(), path()),
    lambda _: os.link(path(), path(), follow_symlinks=False), lambda _: os.truncate(path(), 7),
    lambda _: os.chmod(path(), pick([0o700, 0o755, 0o555])), lambda _: os.rename(path(), path()),
    lambda _: ctypes.CDLL(None).renameat2(-100, path().encode(), -100, path().encode(), pick([1, 2]))]
if not sys.argv[2:]: calls.append(through_mapping)
for _ in range(700):
    try: pick(calls)(random.randrange(3))
    except OSError as error: full += error.errno == errno.ENOSPC
    except ValueError: pass
print(full)";

fn rows(world: &World) -> Vec<Row> {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let row = |row: &Value| {
        let relative = |name: &str| {
            let path = PathBuf::from(text(&row[name]));
            path.strip_prefix(&world.project)
                .unwrap_or(&path)
                .to_owned()
        };
        let entry = |side: &str| {
            let mode = u32::from_str_radix(row[format!("mode_{side}")].as_str()?, 8).unwrap();
            let content =
                text(&row[format!("blake3_{side}")]) + &text(&row[format!("link_{side}")]);
            Some(Entry { mode, content })
        };
        Row {
            kind: text(&row["kind"]),
            path: relative("path"),
            target: relative("target"),
            before: entry("before"),
            after: entry("after"),
        }
    };
    let sql = "SELECT * FROM changes WHERE path LIKE '%/project/%' ORDER BY session_id, seq";
    world.query(sql).iter().map(row).collect()
}

#[track_caller]
fn replays(mut tree: Tree, rows: &[Row], after: &Path, seed: u32) {
    assert!(rows.len() > 20, "seed {seed}: {rows:?}");
    for (index, row) in rows.iter().enumerate() {
        let so_far = &rows[index.saturating_sub(15)..index];
        tree.apply(row)
            .unwrap_or_else(|why| panic!("seed {seed}: {why}\nafter {so_far:#?}"));
    }
    assert_eq!(tree, Tree::read(after), "seed {seed}");
}

#[test]
fn replaying_the_record_on_the_tree_from_before_gives_the_tree_from_after() {
    let seeds = std::env::var("AIXGATE_TEST_SEEDS").map_or(6, |it| it.parse().unwrap());
    for seed in 0..seeds {
        let world = World::new();
        world
            .outside("mkdir -p a/a; echo one >a/b; ln a/b b; ln -s a c")
            .ok();
        let before = Tree::read(&world.project);
        (world.aixgate(&["run", "--", "python3", "-c", OPERATIONS, &seed.to_string()])).ok();
        replays(before, &rows(&world), &world.project, seed);
    }
}

#[test]
fn the_record_replays_when_the_projects_disk_fills() {
    let world = World::new();
    world.write("~/operations.py", OPERATIONS);
    let script = r#"unshare -rm bash -ec 'mount -t tmpfs -o size=200k,mode=755 t "$PWD"; cd "$PWD"
        unshare --map-user="$1" --map-group="$2" aixgate run -- python3 -c "$(cat ~/operations.py)" 1 unmapped
        cp -a . ~/after' - "$(id -u)" "$(id -g)""#;
    let ran_out = world.outside(script).ok();
    assert!(ran_out.trim().parse::<u32>().unwrap() > 0);
    replays(Tree::default(), &rows(&world), &world.path("~/after"), 1);
}

#[test]
fn a_rename_that_fails_leaves_the_guarded_file_that_it_was_to_replace() {
    let world = World::new();
    let prepare = "git init -q; mkdir ro; (cat .git/config; printf '[user]\\nname = New\\n') >ro/c";
    world.outside(&format!("{prepare}; chmod 555 ro")).ok();
    let before = world.read(".git/config");
    assert_eq!(
        world.inside("mv ro/c .git/config || echo failed").ok(),
        "failed\n"
    );
    assert_eq!(world.read(".git/config"), before);
    world.inside("chmod 755 ro; mv ro/c .git/config").ok();
    assert!(world.read(".git/config").contains("New"));
}

#[test]
fn a_refusal_names_the_file_however_the_path_to_it_was_written() {
    let world = World::new();
    let key = world.write("~/work/work/work/key", SECRET);
    world.outside("ln -s ../work/work link").ok();
    let script = "cat ~/work/work/work/key ../work/work/key link/key; echo ran";
    assert_eq!(world.outside(script).ok().matches(SECRET).count(), 3);
    assert_eq!(world.inside(script).ok(), "ran\n");
    let refused =
        world.query("SELECT path WHERE decision = 'deny' AND existed AND exe LIKE '%/cat'");
    assert_eq!(refused, vec![serde_json::json!({"path": key}); 3]);
}

#[test]
fn an_open_finds_the_file_that_the_host_has_just_made() {
    let world = World::new();
    let mut inside = Repl::inside(&world);
    for number in 0..200 {
        inside.run(&format!("assert not os.path.exists('{number}')"));
        world.write(&number.to_string(), "host");
        let how = ["r", "w"][number % 2];
        inside.run(&format!("open('{number}', '{how}').close()"));
    }
    assert!(inside.finish().success());
    let kinds = world.query("SELECT kind, count(*) AS n FROM changes GROUP BY kind");
    assert_eq!(kinds, [serde_json::json!({"kind": "modified", "n": 100})]);
}

#[test]
fn a_descriptor_of_a_protected_file_changes_nothing_after_the_file_was_moved_inside() {
    let program = "
import os
fd = os.open('.vscode/tasks.json', os.O_RDONLY)
os.rename('.vscode/tasks.json', 'free'); os.unlink('free')
for change in (lambda: os.fchmod(fd, 0o777), lambda: os.truncate(f'/proc/self/fd/{fd}', 0)):
    try: change(); print('changed')
    except OSError: print('failed')";
    let world = World::new();
    let tasks = world.write(".vscode/tasks.json", "{}");
    world.write("move.py", program);
    let before = Entry::of(&tasks);
    assert_eq!(world.inside("python3 move.py").ok(), "failed\nfailed\n");
    assert_eq!(Entry::of(&tasks), before);
    assert_eq!(world.outside("python3 move.py").ok(), "changed\nchanged\n");
}
