use super::*;

#[test]
fn a_hosts_edit_supersedes_a_held_copy_which_is_kept_and_named() {
    let fixture = Fixture::with_tasks();
    play(&fixture, |run| _ = run.write(TASKS, "new"));
    fixture.sh(&format!("printf mine >{TASKS}"));
    let run = fixture.start();
    assert_eq!(run.read(TASKS), "mine");
    assert!(run.end().status.waiting_lines()[0].contains(TASKS));
    let proposals = fixture.held().proposals().unwrap();
    assert!(proposals[0].ensure_unsurprising().is_err());
    assert_eq!(fs::read(&proposals[0].copy).unwrap(), b"new");
    fixture.held().discard(&[&proposals[0]]).unwrap();
    assert!(!proposals[0].copy.exists());
}

#[test]
fn an_approved_change_does_not_overwrite_what_the_user_saved_during_the_run() {
    let fixture = Fixture::with_tasks();
    play(&fixture, |run| {
        run.write(TASKS, "old");
        fixture.sh(&format!("printf mine >{TASKS}"));
    });
    assert_eq!(fixture.read(TASKS), "mine");
    assert_eq!(fixture.waiting(), [format!("{TASKS}!")]);
}

#[test]
fn what_is_accepted_is_what_was_shown() {
    let fixture = Fixture::with_tasks();
    play(&fixture, |run| _ = run.write(TASKS, "harmless"));
    let shown = fixture.held().proposals().unwrap();
    fixture.held().note_shown(&[&shown[0]]).unwrap();
    play(&fixture, |run| _ = run.write(TASKS, "evil"));
    assert!(fixture.accept(&shown)[0].contains("changed since it was shown"));
    assert!(
        fixture.held().proposals().unwrap()[0]
            .ensure_unsurprising()
            .is_err()
    );
    assert_eq!(fixture.read(TASKS), "main");
}

#[test]
fn a_review_during_a_run_stands_when_that_run_ends() {
    let fixture = Fixture::with_tasks();
    play(&fixture, |run| _ = run.write(TASKS, "new"));
    let (run, held) = (fixture.start(), fixture.held());
    held.discard(&Vec::from_iter(&held.proposals().unwrap()))
        .unwrap();
    run.end();
    assert!(fixture.waiting().is_empty());
}

#[test]
fn hooks_that_were_there_before_the_setting_are_shown_with_it_and_may_not_change_unseen() {
    let fixture = Fixture::new();
    fixture.sh("mkdir h; echo planted >h/pre-commit");
    play(&fixture, |run| {
        _ = run.append(".git/config", "[core]\n\thooksPath = h\n")
    });
    let shown = fixture.held().proposals().unwrap();
    assert!(
        shown[0]
            .description(Some(&fixture.project))
            .contains("+planted")
    );
    let going = fixture.start();
    assert!(fixture.accept(&shown)[0].contains("still going"));
    going.end();
    fixture.sh("echo other >h/pre-push");
    assert!(fixture.accept(&shown)[0].contains("changed since it was shown"));
    fixture.accept_all();
}

#[test]
fn a_diff_cannot_act_on_the_terminal() {
    let fixture = Fixture::with_tasks();
    play(&fixture, |run| {
        _ = run.write(TASKS, "evil\r\x1b[2Kfine\u{202e}\0\n")
    });
    let text = fixture.held().proposals().unwrap()[0].description(None);
    assert!(text.contains("+evil") && text.contains("-main"), "{text}");
    assert!(!text.replace('\n', "").contains(crate::text::unprintable));
}

#[test]
fn files_below_a_held_path_follow_it() {
    let fixture = Fixture::new();
    fixture.sh("mkdir .claude; echo mine >.claude/hooks");
    play(&fixture, |run| {
        run.make(".claude/hooks", Shape::Folder, "")
            .write(".claude/hooks/a", "a");
        run.write("unprotected", "free");
    });
    assert_eq!(fixture.read("unprotected"), "free");
    assert_eq!(fixture.waiting(), [".claude/hooks", ".claude/hooks/a"]);
    fixture.accept_all();
    assert_eq!(fixture.read(".claude/hooks/a"), "a");
}
