//! Seeded random changes, undone and compared with a copy. `AIXGATE_TEST_SEEDS=N` tries more seeds.

use std::process::Stdio;
use std::time::Duration;

use super::*;
use crate::world::{eventually, run};

const STEPS: u64 = 5;
const GRANT: [&str; 2] = ["--allow-read", "~/work/changes.py"];

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("AIXGATE_TEST_SEEDS").map_or(4, |it| it.parse().unwrap())
}

fn changes(seed: u64, count: u64) -> String {
    format!("python3 -I ~/work/changes.py {seed} {count}")
}

/// A random project, with a copy in `~/copy`.
fn random_project(seed: u64) -> (World, Tree) {
    let world = World::new();
    world.write("~/work/changes.py", include_str!("changes.py"));
    world
        .outside(&format!("{}; cp -a . ~/copy", changes(seed, 120)))
        .ok();
    let before = tree(&world.project);
    assert!(before.len() > 5, "{before:?}");
    (world, before)
}

fn steps(seed: u64, count: u64) -> String {
    String::from_iter((0..count).map(|step| changes(1000 * (seed + 1) + step, 14) + ";")) + ":"
}

/// What a patch can tell: files and symlinks, and of a mode only whether it is executable.
fn as_git_sees(mut tree: Tree) -> Tree {
    tree.retain(|_, (mode, _)| matches!(*mode & libc::S_IFMT, libc::S_IFREG | libc::S_IFLNK));
    tree.values_mut()
        .for_each(|(mode, _)| *mode &= libc::S_IFMT | 0o100);
    tree
}

#[test]
fn random_changes_are_shown_as_a_patch_undone_and_redone() {
    for seed in seeds() {
        let (world, before) = random_project(seed);
        world.inside_with(&GRANT, &steps(seed, STEPS)).ok();
        let (session, after) = (last_session(&world), tree(&world.project));
        assert_ne!(after, before);
        let plan = undo(&world, &[]).ok();
        assert_same(
            &tree(&world.project),
            &before,
            &format!("seed {seed}: {plan}"),
        );

        let apply = format!(
            "aixgate diff --session {session} > ~/patch && cd ~/copy && find . -type d -exec chmod 755 {{}} + &&
            find . -mindepth 1 \\( -type p -o -type d -empty \\) -delete && git apply ~/patch"
        );
        world.outside(&apply).ok();
        let [patched, wanted] = [tree(&world.path("~/copy")), after.clone()].map(as_git_sees);
        assert_same(&patched, &wanted, &format!("the patch of seed {seed}"));

        let plan = undo(&world, &[]).ok();
        assert_same(
            &tree(&world.project),
            &after,
            &format!("seed {seed}, redone: {plan}"),
        );
    }
}

#[test]
fn random_changes_are_undone_from_any_step() {
    for seed in seeds() {
        let (world, before) = random_project(seed + 100);
        let step = 2 + seed % (STEPS - 1);
        world
            .outside(&format!("cd ~/copy; {}", steps(seed, step - 1)))
            .ok();
        world.inside_with(&GRANT, &steps(seed, STEPS)).ok();
        let plan = undo(&world, &["--from", &step.to_string()]).ok();
        let wanted = tree(&world.path("~/copy"));
        assert_same(
            &tree(&world.project),
            &wanted,
            &format!("seed {seed}: {plan}"),
        );
        let plan = undo(&world, &["--from", "1"]).ok();
        assert_same(
            &tree(&world.project),
            &before,
            &format!("seed {seed}, the rest: {plan}"),
        );
    }
}

#[test]
fn random_changes_are_undone_after_the_session_is_killed() {
    for seed in seeds() {
        let (world, before) = random_project(seed + 200);
        let script = format!(
            "{}; {} & sleep 0.3; echo ready; wait",
            changes(seed, 9),
            changes(seed + 7, 99_999)
        );
        let session = started_with(&world, &GRANT, &script);
        std::thread::sleep(Duration::from_millis(
            fastrand::Rng::with_seed(seed).u64(..400),
        ));
        kill(session);
        assert_ne!(tree(&world.project), before);
        let plan = undo(&world, &[]).ok();
        assert_same(
            &tree(&world.project),
            &before,
            &format!("seed {seed}: {plan}"),
        );
    }
}

#[test]
fn an_undo_that_is_killed_finishes_when_it_is_run_again() {
    for seed in seeds() {
        let (world, _) = random_project(seed + 300);
        world
            .outside("mkdir -p many && cd many && seq 150 | split -l 1")
            .ok();
        let before = tree(&world.project);
        world
            .inside_with(&GRANT, &format!("rm -r many; {}", steps(seed, STEPS)))
            .ok();
        let session = last_session(&world);
        let mut random = fastrand::Rng::with_seed(seed);
        let packs = || fs::read_dir(world.path("~/.aixgate/kept")).unwrap().count();
        for _ in 0..3 {
            let (known, mut command) = (packs(), world.command(world.binary()));
            let command = command.args(["undo", "--yes", "--session", &session]);
            let mut undoing = command.stdout(Stdio::null()).spawn().unwrap();
            eventually(|| packs() > known || undoing.try_wait().unwrap().is_some());
            std::thread::sleep(Duration::from_millis(random.u64(..15)));
            kill(undoing);
        }
        let plan = undo(&world, &["--session", &session]).ok();
        assert_same(
            &tree(&world.project),
            &before,
            &format!("seed {seed}: {plan}"),
        );
        assert!(
            world
                .aixgate(&["audit", "verify"])
                .stdout
                .contains("Intact")
        );
    }
}

#[test]
fn an_undo_on_a_full_disk_names_what_failed_and_finishes_once_there_is_room() {
    for seed in seeds().take(2) {
        let (world, before) = random_project(seed + 400);
        // The small disk needs a mount namespace. aixgate itself runs as the user again.
        let script = r#"set -e
            mount -t tmpfs -o size=8m small .; cd "$PWD"; cp -a ~/copy/. .; mkdir ballast
            as_user() { unshare --map-user="$1" --map-group="$1" aixgate "${@:2}"; }
            head -c 2000000 /dev/urandom > big; cp big ~/big
            as_user "$1" run --allow-read ~/work/changes.py -- bash -c "rm big; rmdir ballast; $2"
            cat /dev/zero > filler || true
            as_user "$1" undo --yes 2>&1 && exit 1
            rm filler
            as_user "$1" undo --yes
            cmp big ~/big; rm big; rmdir ballast; cp -a . ~/result"#;
        let uid = world.outside("id -u").ok();
        let mut command = world.command("unshare");
        command.args([
            "--map-root-user",
            "--mount",
            "bash",
            "-c",
            script,
            "-",
            uid.trim(),
        ]);
        let said = run(command.arg(steps(seed, STEPS))).ok();
        assert!(said.contains("big: no space left on device"), "{said}");
        assert_same(&tree(&world.path("~/result")), &before, &said);
    }
}
