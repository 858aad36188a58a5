//! What the store takes, who can read it, and when it lets go.

use super::*;
use crate::world::{SECRET, run};

fn kept_bytes(world: &World) -> u64 {
    let files = fs::read_dir(world.path("~/.aixgate/kept"))
        .into_iter()
        .flatten();
    files.map(|it| it.unwrap().metadata().unwrap().len()).sum()
}

#[test]
fn contents_reach_no_sandbox_export_or_bundle_and_secrets_reach_no_store() {
    let (world, _) = project(&format!(
        "echo only-in-a-file > file; mkdir app; echo KEY={SECRET} > app/.env"
    ));
    world.inside("rm file; mv app /tmp; mv app moved; rm -f */.env");
    let search = "grep -rl only-in-a-fil[e] ~/.aixgate; echo searched";
    assert!(world.outside(search).ok().contains(".pack\n"));
    let flags = ["--allow-read", "~/**", "--allow-write", "~/.aixgate/**"];
    assert_eq!(world.inside_with(&flags, search).ok(), "searched\n");
    assert!(
        !world
            .inside_with(&flags, "aixgate diff")
            .exits(1)
            .stdout
            .contains("only")
    );

    let outputs = "aixgate audit export --format jsonl; aixgate audit bundle -o ~/b >&2; cat ~/b; aixgate audit show --html -";
    assert!(
        !world
            .outside(&format!("set -e; {outputs}"))
            .ok()
            .contains("only-in-a-file")
    );
    world
        .outside(&format!("grep -r {SECRET} ~/.aixgate/kept"))
        .exits(1);
    assert_eq!(
        world
            .outside("stat -c %a ~/.aixgate/kept ~/.aixgate/kept/*.pack | sort -u")
            .ok(),
        "600\n700\n"
    );
}

#[test]
fn nothing_is_copied_until_it_changes_and_a_large_file_is_copied_once() {
    let (world, before) = project("head -c 70M /dev/zero > large");
    agent(&world, "cat large > /dev/null");
    assert_eq!(kept_bytes(&world), 0);
    agent(&world, "for n in {1..100}; do echo $n 1<> large; done");
    assert!((70 << 20..71 << 20).contains(&kept_bytes(&world)));
    undo(&world, &[]).ok();
    assert_same(&tree(&world.project), &before, "");
}

#[test]
fn a_log_that_keeps_growing_has_its_first_and_last_versions_kept() {
    let (world, _) = project("seq 700000 > log");
    agent(&world, "for n in {1..60}; do echo $n >> log; done");
    assert!(kept_bytes(&world) < 80 << 20);
    assert!(world.aixgate(&["diff", "--stat"]).ok().contains("+60 -0"));
}

#[test]
fn a_full_store_lets_the_change_through_says_so_and_keeps_what_earlier_runs_kept() {
    let (world, _) = project(
        "head -c 100k /dev/urandom | tee early > ~/early; head -c 2M /dev/urandom > huge; echo old > small",
    );
    world.write("~/.aixgate/config.yaml", "kept_contents: {max_size: 1 MB}");
    agent(&world, "rm early");
    let early = last_session(&world);
    let said = agent(
        &world,
        "for n in {1..30}; do head -c 90k /dev/urandom > churn$n; done; rm huge small",
    )
    .stderr;
    assert!(
        said.contains("NOT KEPT, as the store is full: the old content of huge\n"),
        "{said}"
    );
    assert!(kept_bytes(&world) <= 1_000_000);
    let gaps =
        world.query("SELECT detail FROM events WHERE rule = 'kept:gap' AND path LIKE '%/huge'");
    assert_eq!(
        gaps,
        [serde_json::json!({"detail": "old content not kept: the store is full"})]
    );
    assert!(
        undo(&world, &[])
            .exits(1)
            .stderr
            .contains("huge: its old content was not kept")
    );
    undo(&world, &["--session", &early]).ok();
    assert_eq!(
        world.outside("cmp early ~/early && ls && cat small").ok(),
        "early\nsmall\nold\n"
    );
}

#[test]
fn keeping_leaves_room_on_the_disk_for_the_ledger() {
    let (world, _) =
        project("mkdir ~/.aixgate; for n in {10..60}; do head -c 400k /dev/urandom > file$n; done");
    let script = r#"mount -t tmpfs -o size=12m,mode=700 small ~/.aixgate
        as_user() { unshare --map-user="$1" --map-group="$1" aixgate "${@:2}"; }
        as_user "$1" run -- sh -c 'rm file*' && ! as_user "$1" undo --yes && aixgate audit verify"#;
    let uid = world.outside("id -u").ok();
    let flags = [
        "--map-root-user",
        "--mount",
        "bash",
        "-c",
        script,
        "-",
        uid.trim(),
    ];
    let said = run(world.command("unshare").args(flags)).exits(0).stderr;
    assert!(
        said.contains("NOT KEPT, as the disk is nearly full"),
        "{said}"
    );
    assert!(world.path("file10").exists() && said.contains("file60: its old content was not kept"));
}

#[test]
fn contents_go_when_they_expire_or_their_session_is_pruned() {
    let (world, _) = project("echo old | tee a b");
    agent(&world, "rm a");
    let expired = last_session(&world);
    world
        .outside("touch -d '31 days ago' ~/.aixgate/kept/*")
        .ok();
    agent(&world, "rm b");
    assert!(
        undo(&world, &["--session", &expired])
            .exits(1)
            .stderr
            .contains("has no kept contents")
    );
    assert_ne!(kept_bytes(&world), 0);
    world
        .aixgate(&["audit", "prune", "--older-than", "0s"])
        .ok();
    assert_eq!(kept_bytes(&world), 0);
}

#[test]
fn a_policy_turns_the_store_off_and_settings_change_what_is_left_out() {
    let (world, _) = project("mkdir data node_modules; echo old | tee file data/a node_modules/a");
    let policy = world.write(
        "~/off.yaml",
        "profile: off\nextends: auto\naudit: {keep_contents: false}\n",
    );
    let said = world
        .inside_with(&["--policy", policy.to_str().unwrap()], "rm file")
        .exits(0)
        .stderr;
    assert!(!said.contains("undo") && kept_bytes(&world) == 0, "{said}");
    assert!(
        undo(&world, &[])
            .exits(1)
            .stderr
            .contains("keep_contents: false")
    );

    world.write(
        "~/.aixgate/config.yaml",
        "kept_contents: {leave_out: [./data, '!node_modules']}",
    );
    agent(&world, "rm data/a node_modules/a");
    undo(&world, &[]).ok();
    assert_eq!(world.outside("find . -type f").ok(), "./node_modules/a\n");
}
