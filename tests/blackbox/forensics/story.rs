use ChangeKind::{Created, Deleted, Modified, Renamed};

use super::*;

fn section<'a>(story: &'a str, title: &str) -> &'a str {
    story
        .split("\n\n")
        .find(|part| part.starts_with(title))
        .unwrap()
}

#[test]
fn each_file_is_told_by_how_it_ended_up() {
    let world = World::new();
    record(&world, |it| {
        for (kind, path, before, after) in [
            (Created, "/p/new", None, Some("1")),
            (Modified, "/p/new", Some("1"), Some("123")),
            (Created, "/p/temporary", None, Some("1")),
            (Deleted, "/p/temporary", Some("1"), None),
            (Modified, "/p/undone", Some("1"), Some("2")),
            (Modified, "/p/undone", Some("2"), Some("1")),
            (Created, "/p/draft", None, Some("22")),
            (Modified, "/p/saved", Some("1"), Some("22")),
            (Renamed, "/p/draft -> /p/saved", Some("22"), Some("22")),
            (Renamed, "/p/old -> /p/between", Some("1"), Some("1")),
            (Renamed, "/p/between -> /p/moved", Some("1"), Some("1")),
            (Renamed, "/p/lost -> /p/hidden", Some("1"), Some("1")),
            (Deleted, "/p/hidden", Some("1"), None),
        ] {
            it.record_change(&change(kind, path, before, after))
                .unwrap();
        }
    });
    let expected = "\
Files changed: 4
  deleted  lost  (1 byte; by pid 7)
  created  new  (3 bytes; by pid 7)
  renamed  old -> moved  (1 byte; by pid 7)
  modified saved  (1 -> 2 bytes; by pid 7)";
    assert_eq!(section(&audit(&world, &["show"]).ok(), "Files"), expected);
}

#[test]
fn routine_work_is_summed_up_and_does_not_bury_what_matters() {
    let world = World::new();
    record(&world, |it| {
        exec(it, 10, 1, "make");
        for n in 0..3000 {
            exec(it, 100 + n, 10, "cc -c");
            it.record(&Event {
                existed: Some(false),
                ..denied(Op::Stat, &format!("/opt/{n}"))
            })
            .unwrap();
            it.record_change(&change(
                Created,
                &format!("/p/build/{n}.o"),
                None,
                Some("o"),
            ))
            .unwrap();
        }
        it.record(&denied(Op::Connect, "/run/nscd/socket")).unwrap();
        exec(it, 8, 2000, "sh plugin");
        exec(it, 7, 8, "cat key");
        it.record(&denied(Op::Read, "/h/.ssh/id_rsa")).unwrap();
        it.record_change(&change(Modified, "/p/src/main.c", Some("a"), Some("b")))
            .unwrap();
    });
    let story = audit(&world, &["show"]).ok();
    assert!(story.lines().count() < 90, "{story}");
    assert_line(&story, &["7       cat key", "1 secret"]);
    assert_line(&story, &["2,953 more commands: cc"]);
    assert_line(&story, &["build/", "3,000 created"]);
    assert_line(&story, &["modified", "src/main.c"]);
    assert_line(&story, &["3,001 refused probes"]);
    assert_eq!(section(&story, "Other refusals"), "Other refusals: none");

    let all = audit(&world, &["show", "--all"]).ok();
    assert_eq!(
        (all.matches("cc -c").count(), all.matches(".o ").count()),
        (3000, 3000)
    );
}

#[test]
fn a_process_cannot_pass_for_another_program_or_nest_the_tree_off_the_page() {
    let world = World::new();
    record(&world, |it| {
        let argv = [b"ls".to_vec(), b"-d".to_vec()];
        it.record(&Event {
            argv: &argv,
            ..allowed(Op::Exec, "/bin/curl")
        })
        .unwrap();
        (10..20_000).for_each(|pid| exec(it, pid, pid - 1, "sh"));
    });
    let story = audit(&world, &["show", "--all"]).ok();
    assert_line(&story, &["/bin/curl -d"]);
    assert!(story.lines().all(|line| line.len() < 100));
}

#[test]
fn a_changed_record_is_never_told_as_verified() {
    let world = World::new();
    let mut random = fastrand::Rng::with_seed(1);
    // Noise does not compress, so it can be found in the file.
    let noise: Vec<u8> = std::iter::repeat_with(|| random.u8(..))
        .take(3000)
        .collect();
    let id = record(&world, |it| {
        exec(it, 10, 1, "make");
        // Enough to fill a block, so that the damage lies in a later one.
        let long = "x".repeat(4000);
        (0..300).for_each(|_| it.record(&allowed(Op::Stat, &long)).unwrap());
        it.record(&Event {
            path: &noise,
            ..denied(Op::Read, "")
        })
        .unwrap();
    });
    assert_line(
        &audit(&world, &["show", &id[..12]]).ok(),
        &["verified: intact and sealed, 302 events"],
    );

    let file = world.path(&format!("~/.aixgate/ledger/sessions/{id}.redb"));
    let mut bytes = std::fs::read(&file).unwrap();
    let places: Vec<_> = memchr::memmem::find_iter(&bytes, &noise[1000..1016]).collect();
    assert!(!places.is_empty());
    places.into_iter().for_each(|at| bytes[at] ^= 1);
    std::fs::write(file, bytes).unwrap();
    let story = audit(&world, &["show"]).exits(1).stdout;
    assert_line(&story, &["record", "TAMPERED"]);
    assert_line(&story, &["10 make"]);
    assert_line(&story, &["Other refusals: none in what could be read"]);
    assert_line(
        &audit(&world, &["show", "--html", "-"]).exits(1).stdout,
        &["class=\"tampered\"", "TAMPERED"],
    );

    remove_session_file(&world, &id);
    assert_line(&audit(&world, &["show"]).exits(1).stderr, &[&id, "missing"]);
}

#[test]
fn a_write_without_a_result_is_told_where_the_session_has_no_end() {
    let world = World::new();
    world.write("same", "text");
    world.inside(": >>same").ok();
    assert_line(&audit(&world, &["show"]).ok(), &["Files changed: none"]);

    let mut command = world.command(world.binary());
    let script = "exec 3>open; echo gone >&3; exec sleep 60";
    let mut running = command
        .args(["run", "--", "sh", "-c", script])
        .spawn()
        .unwrap();
    crate::world::eventually(|| {
        audit(&world, &["query", "--op", "exec"])
            .stdout
            .contains("/sleep")
            && !world
                .query("SELECT seq WHERE op = 'write' AND path LIKE '%/open'")
                .is_empty()
    });
    running.kill().unwrap();
    running.wait().unwrap();
    assert_line(
        &audit(&world, &["show"]).stdout,
        &["written", "open", "no result recorded"],
    );
}

/// The names in the run's summary, and the story's lines without their asides.
fn told(script: &str) -> (String, Vec<String>) {
    let world = World::new();
    for name in ["src/a.py", "src/b.py", "run.sh"] {
        world.write(name, "old");
    }
    let summary = world.inside(script).exits(0).stderr;
    let names = summary
        .lines()
        .find_map(|it| it.strip_prefix("  changed: "));
    let story = audit(&world, &["show"]).ok();
    let lines = section(&story, "Files").lines().skip(1);
    let bare =
        |line: &str| Vec::from_iter(line.split('(').next().unwrap().split_whitespace()).join(" ");
    (names.unwrap_or_default().into(), lines.map(bare).collect())
}

#[test]
fn files_move_with_their_folder_in_the_story_and_in_the_summary() {
    let (names, lines) = told("echo new >src/new.py; mv src lib");
    assert_eq!(names, "lib, lib/new.py");
    assert_eq!(lines, ["created lib/new.py", "renamed src -> lib"]);

    let (names, lines) =
        told("mkdir tmp; echo evil >tmp/a.py; mv src src.old; mv tmp src; rm -r src.old");
    assert_eq!(names, "src, src.old, src/a.py, src/b.py");
    assert_eq!(
        lines,
        [
            "renamed src -> src.old",
            "modified src/a.py",
            "deleted src/b.py",
            "renamed tmp -> src"
        ]
    );

    let (names, lines) = told("mv run.sh backup; echo new >run.sh; rm backup");
    assert_eq!((&*names, lines), ("run.sh", vec!["modified run.sh".into()]));
}

#[test]
fn a_new_mode_and_an_edit_through_a_hard_link_are_told() {
    let (_, lines) = told(
        "ln src/a.py h; echo more >>h; rm h; chmod +x run.sh; mkdir d; chmod 700 d
         ln src/b.py h; echo other >n; mv n h; rm h",
    );
    assert_eq!(lines, ["chmod run.sh", "modified src/a.py"]);
}
