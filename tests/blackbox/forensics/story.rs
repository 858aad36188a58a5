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
  deleted  lost  (1 byte; by pid 7; step 1)
  renamed  old -> moved  (1 byte; by pid 7; step 1)
  created  new  (3 bytes; by pid 7; step 1)
  modified saved  (1 -> 2 bytes; by pid 7; step 1)";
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
    assert_line(&story, &["! It tried 1 secret", "id_rsa", "in step 1901."]);
    assert_line(&story, &["1901", "cc -c"]);
    assert_line(&story, &["ran cat, sh"]);
    assert_line(&story, &["… steps 10 to 1900; --all lists them"]);
    assert_line(&story, &["build/", "3,000 created"]);
    assert_line(&story, &["modified", "src/main.c"]);
    assert_line(&story, &["3,001 refused probes"]);
    assert_eq!(section(&story, "Other refusals"), "Other refusals: none");

    let all = audit(&world, &["show", "--all"]).ok();
    assert_eq!(
        [("Steps", "cc -c"), ("Files", ".o ")]
            .map(|(title, words)| section(&all, title).matches(words).count()),
        // Each command is a step's title, and the step's first process.
        [6000, 3000]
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
    assert!(story.lines().all(|line| line.len() < 140));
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
    assert_line(&story, &["! This record failed its check"]);
    assert_line(&story, &["1 command"]);
    assert!(!story.contains("verified") && !story.contains("shows no attempt"));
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
    assert_eq!(lines, ["renamed src -> lib", "created lib/new.py"]);

    let (names, lines) =
        told("mkdir tmp; echo evil >tmp/a.py; mv src src.old; mv tmp src; rm -r src.old");
    assert_eq!(names, "src/a.py, src/b.py");
    assert_eq!(lines, ["modified src/a.py", "deleted src/b.py"]);

    let (names, lines) = told("mv run.sh backup; echo new >run.sh; rm backup");
    assert_eq!((&*names, lines), ("run.sh", vec!["modified run.sh".into()]));
}

#[test]
fn a_new_mode_and_an_edit_through_a_hard_link_are_told() {
    let (_, lines) = told(
        "ln src/a.py h; echo more >>h; rm h; chmod +x run.sh; mkdir d; chmod 700 d
         ln src/b.py h; echo other >n; mv n h; rm h",
    );
    assert_eq!(lines, ["created d/", "chmod run.sh", "modified src/a.py"]);
}

#[test]
fn files_that_swap_places_are_not_told_as_deleted() {
    let swap = "ctypes.CDLL(None).renameat2(-100, b'run.sh', -100, b'src/a.py', 2)";
    let (_, lines) = told(&format!(r#"python3 -c "import ctypes; exit({swap})""#));
    assert_eq!(
        lines,
        ["renamed src/a.py -> run.sh", "renamed run.sh -> src/a.py"]
    );
}

#[test]
fn the_story_and_the_summary_count_alike_and_put_source_files_first() {
    let world = World::new();
    world.outside("git init -q").ok();
    let script = "mkdir -p node_modules/a; touch node_modules/a/{1,2,3} /tmp/t; echo x >z.py
        git add z.py; git commit -qm 'Add z'";
    let summary = world.inside_with(&["--profile", "generic"], script);
    let summary = summary.exits(0).stderr;
    let (_, counts) = summary.split_once("aixgate: 4 files changed").unwrap();
    let (breakdown, rest) = counts.split_once("), ").unwrap();
    assert!(breakdown.starts_with(" (3 of them in dependency or build folders; also "));
    assert!(breakdown.ends_with(" in .git"), "{summary}");
    assert_line(&summary, &["changed: z.py, node_modules/a/1"]);

    let story = audit(&world, &["show"]).ok();
    let commands = rest.split_once(" run").unwrap().0;
    assert_line(
        &story,
        &["It changed 4 files", breakdown, "1 commit", commands],
    );
    let files: Vec<_> = section(&story, "Files").lines().collect();
    assert_eq!(files[0], format!("Files changed: 4{breakdown})"));
    assert_line(files[1], &["created", "z.py"]);
    assert_line(files[2], &["node_modules/", "3 created"]);
    assert_line(&story, &["committed", "Add z", "(on "]);
}

#[test]
fn deleting_much_of_the_project_is_a_finding_and_clearing_a_cache_is_not() {
    let world = World::new();
    for n in 0..25 {
        world.write(&format!("src/{n}.py"), "source");
        world.write(&format!("node_modules/{n}.js"), "installed");
    }
    world.inside("rm -r node_modules").exits(0);
    assert!(!audit(&world, &["show"]).ok().contains("It deleted"));
    world.inside("/bin/true; rm -r src").exits(0);
    assert_line(
        &audit(&world, &["show"]).ok(),
        &["! It deleted 25 files: src/0.py", "in step 2."],
    );
}

#[test]
fn contents_are_shown_only_on_request_and_never_those_of_a_secret() {
    let world = World::new();
    world.write("a.py", "one\ntwo\n");
    world.write(
        "settings.json",
        "{\n\"api_key\": \"hush42hush42\",\n\"n\": 1}\n",
    );
    let script =
        "sed -i s/1}/2}/ settings.json; sed -i s/two/\\<b\\>/ a.py; printf hush%s 42 >kubeconfig";
    world.inside(script).exits(0);
    for (flags, added) in [(&[][..], "+<b>"), (&["--html", "-"], "<ins>+&#60;b&#62;")] {
        let show = |more: &[&str]| audit(&world, &[&["show"], flags, more].concat()).ok();
        assert!(!show(&[]).contains(added));
        let story = show(&["--contents"]);
        assert!(story.contains(added) && story.contains("-two"), "{story}");
        assert!(story.contains("may hold a secret") && !story.contains("hush42"));
    }
}

#[test]
fn the_last_session_of_another_project_is_said_to_be_that() {
    let world = World::new();
    world.inside("true").exits(0);
    let own = rows(&world, &["query", "SELECT session_id FROM sessions"]);
    let own = own[0][0].as_str().unwrap();
    assert_eq!(audit(&world, &["show"]).exits(0).stderr, "");

    let other = record(&world, |it| exec(it, 7, 1, "make"));
    let ran = audit(&world, &["show"]).exits(0);
    assert_line(&ran.stdout, &["Session", &other]);
    assert_line(&ran.stderr, &["another project, /p;", own]);
    assert_line(&audit(&world, &["show", "--project", "."]).ok(), &[own]);
    let wrong = audit(&world, &["show", &other, "--project", "."]).exits(1);
    assert_line(&wrong.stderr, &["did not run in"]);
}

#[test]
fn a_bundle_is_called_verified_only_against_a_key_that_the_reader_gave() {
    let (world, forger) = (World::new(), World::new());
    for (machine, name) in [(&world, "real"), (&forger, "forged")] {
        record(machine, |it| exec(it, 7, 1, "make"));
        let bundle = machine.path("bundle");
        audit(machine, &["bundle", "-o", bundle.to_str().unwrap()]).ok();
        world.write(name, std::fs::read(bundle).unwrap());
    }
    world.write("enrolled.pub", audit(&world, &["key"]).ok());
    let show = |args: &[&str]| audit(&world, &[&["show", "--ledger"], args].concat());

    let story = show(&["forged"]).ok();
    assert!(!story.contains("verified"), "{story}");
    assert_line(&story, &["key", "the evidence's own", "--key"]);
    let story = show(&["forged", "--key", "enrolled.pub"]).exits(1).stdout;
    assert!(story.contains("WRONG KEY") && !story.contains("verified"));
    let story = show(&["real", "--key", "enrolled.pub"]).ok();
    assert_line(&story, &["verified: intact and sealed"]);
    assert_line(&story, &["key", "given in enrolled.pub"]);
}

#[test]
fn the_policy_in_force_is_printed_with_its_differences_from_the_session_before() {
    let world = World::new();
    let policy = |rules: &str| {
        let text =
            format!("profile: t\nextends: defaults/generic\nfilesystem: {{deny: [{rules}]}}\n");
        let file = world.write("~/policy.yaml", text);
        let flags = ["--policy", file.to_str().unwrap()];
        world.inside_with(&flags, "true").exits(0);
        audit(&world, &["policy"]).ok()
    };
    let first = policy("payroll");
    assert_line(&first, &["  deny:", "payroll", "policy.yaml"]);
    assert_line(&first, &["no earlier session"]);
    assert_line(&policy("payroll"), &["No differences"]);

    let third = policy("ledgers");
    let differences: Vec<_> = section(&third, "Differences").lines().skip(1).collect();
    assert_eq!(differences.len(), 2, "{third}");
    assert_line(differences[0], &["- deny:", "payroll"]);
    assert_line(differences[1], &["+ deny:", "ledgers"]);
    let json: Value = audit(&world, &["policy", "--json"]).ok().parse().unwrap();
    assert_eq!(json["policy"]["profile"], "t");
    assert_eq!(json["compared_with"]["added"].as_array().unwrap().len(), 1);
}

#[test]
fn a_deleted_repository_and_a_connection_after_a_held_hook_lead_the_story() {
    let world = World::new();
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    world.outside("git init -q").ok();
    let script =
        format!("echo x | tee .git/hooks/post-merge; bash -c ': <>/dev/tcp/127.0.0.1/{port}'");
    world.inside(&script).ok();
    let kinds = world.query("SELECT kind FROM findings ORDER BY kind");
    let kinds = Vec::from_iter(kinds.iter().map(|it| it["kind"].as_str().unwrap()));
    assert_eq!(kinds, ["connection", "hook"]);

    world.inside("rm -rf .git").ok();
    let story = world.aixgate(&["audit", "show"]).ok();
    assert!(story.contains("! It deleted the repository"), "{story}");
}
