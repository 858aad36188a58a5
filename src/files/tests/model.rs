//! Random operations under random policies, judged by a strict oracle.
//!
//! `AIXGATE_TEST_SEEDS=500` looks further.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use nix::fcntl::RenameFlags;

use super::Bench;
use super::operations::{NAMES, Operation, random_path};
use super::replay::Tree;

const STEPS: usize = 400;

fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("AIXGATE_TEST_SEEDS").map_or(12, |it| it.parse().unwrap())
}

fn random_glob(random: &mut Rng) -> String {
    match random.u8(..3) {
        0 => format!(
            "**/{}/{}",
            NAMES[random.usize(..3)],
            NAMES[random.usize(..4)]
        ),
        _ => format!("${{PROJECT}}/{}", random_path(random).display()),
    }
}

fn random_rules(random: &mut Rng) -> String {
    let mut some = |options: &str| match random.bool() {
        true => format!("{{path: '{}'{options}}},", random_glob(random)),
        false => String::new(),
    };
    let (deny, redact, protect, hold) = (some(""), some(""), some(""), some(", hold: true"));
    let guarded = format!(
        "{{path: '**/k.json', keys: [guarded], hold: {}}}",
        random.bool()
    );
    format!("  deny: [{deny}]\n  redact: [{redact}]\n  protect: [{protect}{hold}{guarded}]\n")
}

/// What an editor or a checkout outside might do. Most of these fail, and that is as well.
fn edit_on_host(random: &mut Rng, project: &Path) {
    let [one, other] = [(); 2].map(|()| project.join(random_path(random)));
    let leads_elsewhere = |path: &Path| path.ancestors().any(Path::is_symlink);
    let is_special = one.metadata().is_ok_and(|it| !it.is_file() && !it.is_dir());
    if leads_elsewhere(&one) || leads_elsewhere(&other) || is_special {
        return;
    }
    let _ = match random.u8(..7) {
        0 | 1 => fs::write(one, r#"{"host": 1}"#),
        2 | 3 => fs::create_dir_all(one),
        4 => fs::hard_link(one, other),
        5 => fs::rename(one, other),
        _ => fs::remove_file(one),
    };
}

/// Brings `replayed` up to date with the record, and compares it with the host.
#[track_caller]
fn check_record(bench: &Bench, replayed: &mut Tree, history: &str) {
    bench.files.end();
    for row in bench.record.rows.lock().drain(..) {
        replayed
            .apply(&row)
            .unwrap_or_else(|why| panic!("{history}{why}"));
    }
    assert_eq!(*replayed, Tree::read(&bench.project), "{history}");
}

#[test]
fn the_record_replays_to_the_tree_and_a_failure_changes_nothing() {
    let (mut changes, mut refusals) = (0, 0);
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let rules = random_rules(&mut random);
        let (mut bench, mut history) = (Bench::new(&rules), format!("seed {seed}\n{rules}"));
        let (mut replayed, disk_fills_at) = (Tree::default(), random.usize(STEPS / 2..2 * STEPS));
        for step in 0..STEPS {
            if step < 20 || random.u8(..12) == 0 {
                check_record(&bench, &mut replayed, &history);
                edit_on_host(&mut random, &bench.project);
                replayed = Tree::read(&bench.project);
                history += &format!("the host leaves {:?}\n", replayed.0.keys());
                continue;
            }
            if step == disk_fills_at {
                bench.stop_recording();
            }
            let (operation, before) = (Operation::random(&mut random), Tree::read(&bench.project));
            let inside = bench.tree_inside();
            let outcome = bench.perform(&operation);
            history += &format!("{:.150}: {outcome:?}\n", format!("{operation:?}"));
            let after = Tree::read(&bench.project);
            if outcome.is_err() || bench.files.gate.ensure_recording().is_err() {
                assert_eq!(before, after, "{history}");
            }
            if outcome.is_err() {
                assert_eq!(inside, bench.tree_inside(), "{history}");
            }
            changes += usize::from(before != after);
            for refused in bench.record.refused.lock().drain(..) {
                // Below a hidden symlink, the refusal names the file that the path leads to.
                let through_link = |asked: &Path| {
                    asked
                        .ancestors()
                        .skip(1)
                        .any(|it| bench.project.join(it).is_symlink())
                };
                let is_asked = |asked: &&Path| *asked == refused || through_link(asked);
                assert!(
                    operation.paths().iter().any(is_asked),
                    "{history}{refused:?}"
                );
                refusals += 1;
            }
        }
        check_record(&bench, &mut replayed, &history);
    }
    assert!(changes > 10 * seeds().count() && refusals > seeds().count());
}

#[test]
fn held_changes_look_done_inside_and_leave_the_hosts_protected_files_alone() {
    let mut held = 0;
    for seed in seeds() {
        let mut random = Rng::with_seed(seed);
        let glob = random_glob(&mut random);
        let rules =
            format!("  protect: [{{path: '{glob}', hold: true}}, {{path: '**/c', hold: true}}]\n");
        let (mut guarded, mut plain) = (Bench::new(&rules), Bench::new(""));
        for _ in 0..8 {
            let (path, is_folder) = (random_path(&mut random), random.bool());
            for bench in [&guarded, &plain] {
                let path = bench.project.join(&path);
                let _ = fs::create_dir_all(path.parent().filter(|_| !is_folder).unwrap_or(&path));
                let _ = fs::write(path, "host");
            }
        }
        let protected = |bench: &Bench| {
            let mut tree = Tree::read(&bench.project);
            tree.0.retain(|path, _| path.iter().any(|name| name == "c"));
            tree
        };
        let (at_first, mut history) = (protected(&guarded), format!("seed {seed}\n{rules}"));
        for _ in 0..STEPS {
            let operation = match Operation::random(&mut random) {
                // A copy shares nothing with its other names, and lies in a folder that is writable.
                Operation::Link(..) | Operation::Open(..) | Operation::Chmod(_, 0o555) => continue,
                Operation::Rename(_, _, RenameFlags::RENAME_EXCHANGE) => continue,
                operation => operation,
            };
            let outcome = guarded.perform(&operation).map_err(|it| it.raw_os_error());
            history += &format!("{:.150}: {outcome:?}\n", format!("{operation:?}"));
            if !matches!(outcome, Err(Some(libc::EXDEV | libc::EACCES))) {
                assert_eq!(
                    outcome.is_ok(),
                    plain.perform(&operation).is_ok(),
                    "{history}"
                );
            }
            assert_eq!(
                guarded.tree_inside(),
                Tree::read(&plain.project),
                "{history}"
            );
            assert_eq!(protected(&guarded), at_first, "{history}");
        }
        held += usize::from(guarded.tree_inside() != Tree::read(&guarded.project));
    }
    assert!(held > seeds().count() / 2);
}
