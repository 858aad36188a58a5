use super::*;
use crate::pty::{PROMPT, Terminal};
use crate::world::SECRET;

#[test]
fn it_shows_its_plan_and_changes_nothing_without_a_yes() {
    let (world, before) = project("echo mine > notes; echo a > old; echo b > edited");
    agent(
        &world,
        "rm notes; mv old new; echo c > edited; echo d > made",
    );
    let after = tree(&world.project);
    let plan = world.aixgate(&["undo", "--dry-run"]).ok();
    let lines = [
        "revert   edited",
        "remove   made",
        "move     new back to old",
        "restore  notes",
    ];
    assert_eq!(Vec::from_iter(plan.lines().skip(1).map(str::trim)), lines);
    assert!(
        world
            .aixgate(&["undo"])
            .exits(1)
            .stderr
            .contains("pass --yes")
    );

    let mut terminal = Terminal::open(&world);
    for (answer, wanted) in [("\n", after), ("y\n", before)] {
        terminal.press("aixgate undo\n");
        terminal.expect("Undo 4 changes? [y/N] ");
        terminal.press(answer);
        terminal.expect(PROMPT);
        assert_same(&tree(&world.project), &wanted, answer);
    }
    let recorded = world.query("SELECT DISTINCT rule FROM events WHERE agent_cmd = 'aixgate'");
    assert_eq!(recorded, [serde_json::json!({"rule": "user:undo"})]);
}

#[test]
fn what_anyone_has_changed_since_is_left_and_named_and_the_rest_is_done() {
    let (world, _) = project("for f in edited deleted renamed plain; do echo old $f > $f; done");
    agent(
        &world,
        "echo agent | tee edited plain made; rm deleted; mv renamed moved; mkdir new; touch new/its",
    );
    world
        .outside("echo mine | tee edited deleted made moved new/mine")
        .ok();
    let said = undo(&world, &[]).exits(1).stderr;
    for name in ["edited", "deleted", "made", "moved", "new/mine"] {
        assert_eq!(world.read(name), "mine\n");
        assert!(
            said.contains(&format!("  {}: ", name.trim_end_matches("/mine"))),
            "{said}"
        );
    }
    assert_eq!(
        world.read("plain") + &world.read("renamed"),
        "old plain\nold renamed\n"
    );
    assert!(!world.path("new/its").exists());

    // With the obstacles gone, the same command does what was left.
    world
        .outside("echo agent > edited; rm deleted made moved new/mine")
        .ok();
    undo(&world, &[]).ok();
    assert_eq!(
        world.outside("cat *").ok(),
        "old deleted\nold edited\nold plain\nold renamed\n"
    );
}

#[test]
fn an_edit_made_outside_while_the_session_ran_is_not_overwritten() {
    let (world, _) = project("echo old > shared");
    let mut session = started_with(
        &world,
        &[],
        "echo first >> shared; /bin/echo ready; read; echo last >> shared",
    );
    world.outside("echo mine >> shared").ok();
    assert!(undo(&world, &[]).exits(1).stderr.contains("still running"));
    drop(session.stdin.take());
    assert!(session.wait().unwrap().success());
    assert!(
        undo(&world, &[])
            .exits(1)
            .stderr
            .contains("while the session ran")
    );
    assert_eq!(world.read("shared"), "old\nfirst\nmine\nlast\n");
}

#[test]
fn a_file_that_was_open_at_a_kill_comes_back_unless_it_was_edited_since() {
    let (world, _) = project("echo old | tee a b");
    kill(started_with(
        &world,
        &[],
        r#"python3 -c '
files = [open(name, "wb", 0) for name in ("a", "b", "new")]
[file.write(b"half") for file in files]
print("ready", flush=True); input()'"#,
    ));
    world.outside("sleep 0.1; echo mine >> b").ok();
    assert!(
        undo(&world, &[])
            .exits(1)
            .stderr
            .contains("b: it has been changed since")
    );
    assert_eq!(world.outside("cat *").ok(), "old\nhalfmine\n");
}

#[test]
fn no_symlink_is_followed() {
    let (world, before) = project(
        "mkdir docs later ~/outside; echo old | tee docs/page file later/x; echo theirs > ~/outside/page",
    );
    agent(
        &world,
        "rm -r docs file later/x; ln -s ~/outside docs; ln -s ~/outside/page file",
    );
    let outside = tree(&world.path("~/outside"));
    world.outside("rmdir later; ln -s ~/outside later").ok();
    assert!(
        undo(&world, &[])
            .exits(1)
            .stderr
            .contains("later/x: a folder above it has been replaced")
    );
    assert_eq!(tree(&world.path("~/outside")), outside);
    world.outside("rm later; mkdir later").ok();
    undo(&world, &[]).ok();
    assert_same(&tree(&world.project), &before, "");
}

#[test]
fn paths_choose_what_is_undone() {
    let (world, before) = project("mkdir -p deep/er src; echo old | tee deep/er/{a,b} src/c");
    agent(&world, "rm -r deep; mv src lib; echo new > lib/c");
    world
        .outside("cd lib && aixgate undo -y ../deep/er/a && aixgate undo -y ./c")
        .ok();
    assert_eq!(
        world.outside("grep -r old | sort").ok(),
        "deep/er/a:old\nlib/c:old\n"
    );
    assert!(
        undo(&world, &["misspelt"])
            .exits(1)
            .stderr
            .contains("no change to misspelt")
    );
    assert!(
        undo(&world, &["--from", "9"])
            .exits(1)
            .stderr
            .contains("there is no step 9")
    );
    undo(&world, &["."]).ok();
    assert_same(&tree(&world.project), &before, "");
}

#[test]
fn the_default_session_is_this_projects_latest() {
    let (world, before) = project("echo old > file; mkdir sub ../other ../unused");
    assert!(
        undo(&world, &[])
            .exits(1)
            .stderr
            .contains("no session is recorded")
    );
    agent(&world, "rm file");
    world
        .outside("cd ../other && aixgate run -- touch theirs")
        .ok();
    world.outside("cd ../unused && aixgate undo --yes").exits(1);
    world.outside("cd sub && aixgate undo --yes").ok();
    assert_same(&tree(&world.project), &before, "");
    assert!(world.path("../other/theirs").exists());
}

#[test]
fn hard_links_closed_folders_and_what_went_through_tmp_come_back() {
    let (world, before) = project(
        "mkdir -p closed/in moved/in wiped/in; echo old | tee {closed,moved,wiped}/in/file one two
        ln one one.link; ln two two.link",
    );
    agent(
        &world,
        "echo new | tee closed/in/file one; chmod 0 closed/in/file closed/in closed; rm two two.link
        mv moved wiped /tmp; rm -r /tmp/moved",
    );
    world.outside("rm -r $TMPDIR/aixgate-*").ok();
    let plan = undo(&world, &[]).ok();
    assert_same(&tree(&world.project), &before, &plan);
    world
        .outside("[ one -ef one.link ] && [ two -ef two.link ]")
        .ok();
}

#[test]
fn dependencies_that_the_session_installed_go_and_older_ones_stay() {
    let (world, _) = project("mkdir -p old/node_modules; echo old > old/node_modules/a");
    agent(
        &world,
        "echo new > old/node_modules/a; mkdir -p {new,used}/node_modules/x; touch {new,used}/node_modules/x/a",
    );
    world.outside("touch used/node_modules/mine").ok();
    let ran = undo(&world, &[]).exits(1);
    assert!(
        ran.stdout.contains("left as it is now: old/node_modules"),
        "{ran:?}"
    );
    let left = "./old/node_modules/a\n./used/node_modules/mine\n./used/node_modules/x/a\n";
    assert_eq!(world.outside("find . -type f | sort").ok(), left);
    assert!(!world.path("new").exists());
}

#[test]
fn it_does_not_do_for_an_agent_what_a_newer_rule_would_refuse() {
    let (world, _) = project("mkdir public; echo old > hook");
    agent(
        &world,
        "echo planted | tee hook; mv public private; echo harmless | tee hook",
    );
    world.write("private/key", SECRET);
    let rules = "filesystem: {protect: ['**/hook'], deny: ['**/private/key']}";
    world.write(
        ".aixgate.yaml",
        format!("profile: own\nextends: auto\n{rules}\n"),
    );
    world.aixgate(&["policy", "trust"]).ok();
    let said = undo(&world, &["--from", "2"]).exits(1).stderr;
    assert!(
        said.contains("hook: an agent wrote that version, and protect:"),
        "{said}"
    );
    assert!(
        said.contains("private: moving it back would get round deny:"),
        "{said}"
    );
    assert_eq!(world.read("hook"), "harmless\n");
    undo(&world, &["hook"]).ok();
    assert_eq!(world.read("hook"), "old\n");
}

#[test]
fn a_fifo_that_a_file_replaced_comes_back() {
    let world = World::new();
    world.outside("mkfifo pipe").ok();
    world.inside("rm pipe; echo x >pipe").ok();
    undo(&world, &[]).ok();
    assert_eq!(world.outside("stat -c '%n %F' *").ok(), "pipe fifo\n");
}

#[test]
fn after_one_path_is_undone_diff_and_undo_go_on_with_the_rest() {
    let world = World::new();
    world.outside("echo one >a; echo two >b").ok();
    world.inside("rm a b").ok();
    undo(&world, &["a"]).ok();
    assert!(world.aixgate(&["diff"]).ok().contains("-two"));
    undo(&world, &[]).ok();
    assert_eq!(world.outside("cat a b").ok(), "one\ntwo\n");
}

#[test]
fn a_tracked_file_is_kept_in_a_folder_that_is_named_like_a_builds() {
    let world = World::new();
    let set_up = "git init -q; mkdir -p target/docs; echo plan >target/docs/plan.md; git add .; git commit -qm one
        echo more >>target/docs/plan.md; echo built >target/out";
    world.outside(set_up).ok();
    let said = world.inside("rm -r target").exits(0).stderr;
    assert!(
        said.contains("DESTROYED work that git did not have, in 1 file"),
        "{said}"
    );
    assert!(world.aixgate(&["diff"]).ok().contains("-more"));
    undo(&world, &[]).ok();
    assert_eq!(
        world.outside("find target -type f | xargs cat").ok(),
        "plan\nmore\n"
    );
}
