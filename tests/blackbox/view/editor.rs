//! A project that is shared with a live editor.

use std::fs;

use crate::repl::Repl;
use crate::world::World;

const WATCH: &str = "
    libc = ctypes.CDLL(None)
    watcher = libc.inotify_init1(0)
    def watch(path):
        assert libc.inotify_add_watch(watcher, path, 0xfce) > 0
    def events():
        while True:
            data = os.read(watcher, 65536)
            while data:
                _, mask, _, length = struct.unpack('iIII', data[:16])
                yield mask, data[16:16 + length].rstrip(b'\\0')
                data = data[16 + length:]
    heard = events()
    def wait_for(bits, name):
        next(1 for mask, about in heard if mask & bits and about == name)";
const MODIFY: u32 = libc::IN_MODIFY;
const CLOSE_WRITE: u32 = libc::IN_CLOSE_WRITE;
const CREATE: u32 = libc::IN_CREATE | libc::IN_MOVED_TO;
const DELETE: u32 = libc::IN_DELETE | libc::IN_MOVED_FROM;

#[test]
fn a_file_that_grows_shrinks_or_is_replaced_outside_reads_whole_at_once() {
    let world = World::new();
    let (path, draft) = (world.write("file", "start"), world.path("draft"));
    let mut inside = Repl::inside(&world);
    let mut random = fastrand::Rng::with_seed(4);
    let mut text = String::from("start");
    for _ in 0..300 {
        assert_eq!(inside.eval("read('file')"), text);
        let length = [text.len(), random.usize(..20), random.usize(..200_000)][random.usize(..3)];
        text = random.alphabetic().to_string().repeat(length);
        if random.bool() {
            fs::write(&path, &text).unwrap();
        } else {
            fs::write(&draft, &text)
                .and(fs::rename(&draft, &path))
                .unwrap();
        }
    }
}

#[test]
fn a_file_that_is_replaced_while_it_is_open_is_new_by_its_name_and_old_by_its_descriptor() {
    let world = World::new();
    world.write("file", "0");
    let mut inside = Repl::inside(&world);
    for round in 1..2000 {
        inside.run("held = open('file')");
        fs::rename(world.write("draft", round.to_string()), world.path("file")).unwrap();
        assert_eq!(inside.eval("read('file')"), round.to_string());
        let again = inside.eval("read(f'/proc/self/fd/{held.fileno()}')");
        assert_eq!(again, (round - 1).to_string());
    }
}

#[test]
fn a_file_that_is_replaced_without_pause_always_opens() {
    let world = World::new();
    world.write("file", "whole");
    let (mut inside, mut outside) = (Repl::inside(&world), Repl::outside(&world));
    outside.begin(
        "while not os.path.exists('done'): write('draft', 'whole'); os.rename('draft', 'file')",
    );
    assert_eq!(
        inside.eval("{read('file') for _ in range(5000)}"),
        "{'whole'}"
    );
    world.write("done", "");
    assert_eq!(outside.answer(), "None");
}

#[test]
fn a_command_sees_all_that_the_host_did_before_it_started() {
    let world = World::new();
    let (mut inside, mut outside) = (Repl::inside(&world), Repl::outside(&world));
    let look = "sh('stat -c \"%n %s %a %F\" a d d/b l 2>&1; ls -R; cat l 2>&1')";
    for edit in [
        "write('a', 'x')",
        "os.chmod('a', 0o600); write('a', 'longer')",
        "os.mkdir('d'); write('d/b', 'y'); os.symlink('a', 'l')",
        "os.unlink('l'); os.symlink('d/b', 'l')",
        "os.rename('d', 'e')",
        "os.rename('a', 'd'); os.rename('e', 'a')",
        "sh('rm -r a d; mkdir d; echo again >d/b')",
    ] {
        assert_eq!(inside.eval(look), outside.eval(look));
        outside.run(edit);
    }
    assert_eq!(inside.eval(look), outside.eval(look));
}

#[test]
fn the_whole_project_can_be_replaced() {
    let world = World::new();
    world.write("file", "old");
    let mut inside = Repl::inside(&world);
    assert_eq!(inside.eval("read('file')"), "old");
    inside.run("os.chdir('/')");
    world
        .outside("cd ..; rm -r project; mkdir project; echo new >project/file")
        .ok();
    let script = format!("cd {:?}; cat file; echo more >other", world.project);
    assert_eq!(inside.eval(&format!("sh({script:?})")), "new");
    assert_eq!(world.read("other"), "more\n");
}

#[test]
fn an_open_file_is_followed_as_it_grows() {
    let world = World::new();
    world.write("log", "one\n");
    let mut inside = Repl::inside(&world);
    inside.run("tail = subprocess.Popen(['tail', '-f', 'log'], stdout=subprocess.PIPE, text=True)");
    for line in ["one", "two", "three"] {
        if line != "one" {
            world.outside(&format!("echo {line} >>log")).ok();
        }
        assert_eq!(inside.eval("tail.stdout.readline().strip()"), line);
    }
}

#[test]
fn a_watcher_wakes_for_each_way_that_an_editor_saves() {
    let world = World::new();
    world.write("src/main.c", "one");
    let (mut inside, mut outside) = (Repl::inside(&world), Repl::outside(&world));
    inside.run(WATCH);
    inside.run("watch(b'src')");
    for (edit, bits, name, then) in [
        ("write('src/main.c', 'two')", CLOSE_WRITE, "main.c", "two"),
        (
            "write('t', 'three'); os.rename('t', 'src/main.c')",
            CREATE,
            "main.c",
            "three",
        ),
        ("write('src/new.c', '')", CREATE, "new.c", "three"),
        ("os.mkdir('src/folder')", CREATE, "folder", "three"),
        ("write('src/new.c', 'x')", MODIFY, "new.c", "three"),
        ("os.unlink('src/main.c')", DELETE, "main.c", "ENOENT"),
    ] {
        outside.run(edit);
        inside.run(&format!("wait_for({bits}, b'{name}')"));
        assert_eq!(inside.eval("read('src/main.c')"), then, "{edit}");
    }
    assert_eq!(
        outside.eval("sorted(os.listdir('src')), read('src/new.c')"),
        "(['folder', 'new.c'], 'x')"
    );
    assert!(inside.finish().success());
    assert_eq!(
        world
            .query("SELECT * WHERE op IN ('write', 'unlink')")
            .len(),
        0
    );
}

#[test]
fn a_watcher_hears_nothing_of_a_hidden_file() {
    let world = World::new();
    let first_heard = |mut watcher: Repl| {
        watcher.run(WATCH);
        watcher.run("watch(b'.')");
        world
            .outside("rm -f .env; echo x >.env; sleep 0.2; echo x >>plain")
            .ok();
        watcher.eval("next(heard)[1].decode()")
    };
    assert_eq!(first_heard(Repl::outside(&world)), ".env");
    assert_eq!(first_heard(Repl::inside(&world)), "plain");
}

#[test]
fn walking_200_000_files_with_1024_descriptors_misses_nothing() {
    let world = World::new();
    for folder in 0..2000 {
        let first = world.write(&format!("{folder}/0"), "x");
        for file in 1..100 {
            fs::File::create(first.with_file_name(file.to_string())).unwrap();
        }
    }
    let walk = "find . -type f -mtime -9 | wc -l; cat */0 | wc -c";
    let script = format!("ulimit -n 1024; aixgate run -- sh -c '{walk}'");
    assert_eq!(world.outside(&script).ok(), "200000\n2000\n");
}
