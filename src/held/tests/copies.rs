use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::*;

#[test]
fn a_run_that_holds_nothing_makes_no_folder() {
    let fixture = Fixture::new();
    let run = fixture.start();
    assert_eq!(run.copies.get(&fixture.project.join(TASKS)), None);
    assert!(!run.copies.any_below("/".as_ref()));
    assert!(!fixture.held().is_in_use());
}

#[test]
fn nothing_of_the_hosts_shows_below_a_held_path_until_it_is_released() {
    let fixture = Fixture::with_tasks();
    let (run, at) = (fixture.start(), |name| fixture.project.join(name));
    run.remove(TASKS).remove(".vscode").write(".vscode-2", "x");
    assert_eq!(run.copies.get(&at(".vscode/other")), Some(Slot::Removed));
    assert_eq!(run.copies.in_folder(&fixture.project).len(), 2);
    run.copies.release(&at(".vscode")).unwrap();
    assert_eq!(run.copies.get(&at(".vscode/other")), None);
    let listing = [("tasks.json".into(), Slot::Removed)];
    assert_eq!(run.copies.in_folder(&at(".vscode")), listing);
    assert!(run.copies.any_below(&at(".vscode")) && !run.copies.any_below(&at(".vs")));
}

#[test]
fn a_copy_lasts_through_a_rename_and_goes_with_its_last_path() {
    let fixture = Fixture::new();
    let (run, at) = (fixture.start(), |name| fixture.project.join(name));
    let slot = run.write("a", "x").copies.get(&at("a")).unwrap();
    run.copies
        .set(&at("b"), slot.clone(), &Origin::default())
        .unwrap();
    assert_eq!(run.remove("a").read("b"), "x");
    run.remove("b");
    assert!(matches!(slot, Slot::Copy(copy) if !copy.exists()));
}

#[test]
fn held_settings_point_to_new_hooks_and_includes() {
    let fixture = Fixture::new();
    fixture.sh("mkdir real; ln -s real link; git config include.path ../known");
    let run = fixture.start();
    let is_held = |name| run.copies.pointed_to(&fixture.project.join(name)).is_some();
    run.append(
        ".git/config",
        "[core]\nhooksPath = .husky/_\n[include]\npath = ../extra\n",
    );
    assert!(is_held(".husky/pre-commit") && is_held("extra"));
    assert!(!is_held("known") && !is_held("link/pre-commit"));
    run.write("extra", "[core]\nhooksPath = link\nhooksPath = .\n");
    assert!(is_held("real/pre-commit") && is_held("link") && is_held("pre-push"));
    assert!(!is_held("README"));
    run.write(".git/config", &fixture.read(".git/config"));
    assert!(!is_held(".husky/pre-commit") && !is_held("real/pre-commit"));
}

#[test]
fn a_killed_run_is_settled_from_its_log_and_a_live_one_is_left_alone() {
    let fixture = Fixture::with_tasks();
    let run = fixture.start();
    let odd = Path::new(".git/hooks").join(OsStr::from_bytes(b"\xff\n"));
    run.write(TASKS, "old").make(odd, Shape::Executable, "evil");
    assert!(fixture.held().killed_runs().is_empty());
    drop(run);
    let [killed] = &fixture.held().killed_runs()[..] else {
        panic!("not one killed run")
    };
    settle(&fixture.held(), killed.session, None, &PlainHost::default()).unwrap();
    assert_eq!(fixture.read(TASKS), "old");
    assert_eq!(fixture.waiting(), [".git/hooks/\u{fffd}\n"]);
    assert!(fixture.held().killed_runs().is_empty());
}

#[test]
fn later_runs_start_from_held_copies_and_are_not_blamed_for_them() {
    let fixture = Fixture::with_tasks();
    assert_eq!(play(&fixture, |run| _ = run.write(TASKS, "new")), [TASKS]);
    let refused = play(&fixture, |run| assert_eq!(run.read(TASKS), "new"));
    assert!(refused.is_empty());
    assert_eq!(fixture.waiting(), [TASKS]);
    assert!(play(&fixture, |run| _ = run.write(TASKS, "main")).is_empty());
    assert!(fixture.waiting().is_empty());
}

#[test]
fn a_held_copy_shows_although_the_user_has_cleaned_its_empty_folder_away() {
    let fixture = Fixture::new();
    fixture.sh("mkdir .vscode");
    play(&fixture, |run| _ = run.write(TASKS, "new"));
    fixture.sh("git clean -qfd");
    play(&fixture, |run| {
        assert_eq!(run.copies.in_folder(&fixture.project).len(), 1);
        assert_eq!(run.read(TASKS), "new");
    });
    assert!(!fixture.project.join(".vscode").exists());
    fixture.accept_all();
    assert_eq!(fixture.read(TASKS), "new");
}

#[test]
fn overlapping_runs_have_their_own_copies_and_neither_is_lost() {
    let fixture = Fixture::with_tasks();
    let (first, second) = (fixture.start(), fixture.start());
    first.write(TASKS, "first");
    assert_eq!(second.read(TASKS), "main");
    second.write(TASKS, "second");
    first.end();
    second.end();
    assert_eq!(fixture.waiting(), [format!("{TASKS}!"), TASKS.into()]);
}
