use super::*;

#[test]
fn what_a_branch_of_the_users_has_goes_through_and_the_rest_is_held() {
    let fixture = Fixture::with_tasks();
    assert!(play(&fixture, |run| _ = run.write(TASKS, "old")).is_empty());
    assert_eq!(fixture.read(TASKS), "old");
    assert_eq!(play(&fixture, |run| _ = run.write(TASKS, "new")), [TASKS]);
    let refused = play(&fixture, |run| {
        _ = run.make(TASKS, Shape::Executable, "main")
    });
    assert_eq!(
        (refused, fixture.read(TASKS)),
        (vec![TASKS.into()], "old".into())
    );
}

#[test]
fn committing_a_change_does_not_approve_it_in_this_run_or_the_next() {
    let fixture = Fixture::with_tasks();
    let run = fixture.start();
    run.commit(TASKS, "evil");
    run.write(TASKS, "evil").write(TASKS, "main");
    let commit = fixture.sh("git rev-parse --short=12 HEAD");
    let warnings = run.end().status.warnings().concat();
    assert!(warnings.contains(commit.trim()), "{warnings}");

    fixture.sh("git commit -q --allow-empty -m mine; git branch copy");
    assert_eq!(play(&fixture, |run| _ = run.write(TASKS, "evil")), [TASKS]);
    assert_eq!(fixture.read(TASKS), "main");
    let held = fixture.held();
    held.discard(&Vec::from_iter(&held.proposals().unwrap()))
        .unwrap();
    assert!(
        held.status()
            .unwrap()
            .warnings()
            .concat()
            .contains(commit.trim())
    );
    fixture.sh("git reset -q --hard HEAD~2");
    assert!(held.status().unwrap().warnings().is_empty());
}

#[test]
fn a_commit_on_a_branch_that_the_run_has_left_is_named_too() {
    let fixture = Fixture::with_tasks();
    let run = fixture.start();
    fixture.sh("git switch -qc topic");
    run.write(TASKS, "evil").commit(TASKS, "evil");
    fixture.sh("git symbolic-ref HEAD refs/heads/main; git reset -q");
    run.write(TASKS, "main");
    let warnings = run.end().status.warnings().concat();
    assert!(warnings.contains("switching to topic"), "{warnings}");
}

#[test]
fn held_content_that_the_user_commits_by_accident_stays_unapproved() {
    let fixture = Fixture::with_tasks();
    play(&fixture, |run| _ = run.write(TASKS, "evil"));
    let held = fixture.held();
    held.discard(&Vec::from_iter(&held.proposals().unwrap()))
        .unwrap();
    fixture.sh(&format!(
        "printf evil >{TASKS}; git add -A; printf main >{TASKS}; git commit -qm staged"
    ));
    assert_eq!(play(&fixture, |run| _ = run.write(TASKS, "evil")), [TASKS]);
}

#[test]
fn only_a_tracked_and_approved_file_is_removed_without_review() {
    let fixture = Fixture::with_tasks();
    fixture.sh("echo mine >.git/hooks/pre-commit");
    let refused = play(&fixture, |run| {
        run.remove(TASKS)
            .remove(".vscode")
            .remove(".git/hooks/pre-commit");
    });
    assert_eq!(refused, [".git/hooks/pre-commit"]);
    assert!(!fixture.project.join(".vscode").exists());

    fixture.sh(&format!("mkdir .vscode; printf edited >{TASKS}"));
    assert_eq!(
        play(&fixture, |run| _ = run.remove(TASKS).remove(".vscode")),
        [TASKS]
    );
    assert_eq!(fixture.read(TASKS), "edited");
    fixture.accept_all();
    assert!(!fixture.project.join(".vscode").exists());
}

#[test]
fn the_users_own_edit_can_be_stashed_in_one_run_and_popped_in_the_next() {
    let fixture = Fixture::with_tasks();
    fixture.sh(&format!("printf mine >{TASKS}"));
    for content in ["main", "mine"] {
        assert!(play(&fixture, |run| _ = run.write(TASKS, content)).is_empty());
        assert_eq!(fixture.read(TASKS), content);
    }
    fixture.sh("git restore .");
    assert_eq!(play(&fixture, |run| _ = run.write(TASKS, "mine")), [TASKS]);
}

#[test]
fn accepted_content_does_not_overwrite_the_users_later_edit_of_an_untracked_file() {
    let (fixture, hook) = (Fixture::new(), ".git/hooks/pre-commit");
    play(&fixture, |run| _ = run.write(hook, "lint"));
    fixture.accept_all();
    fixture.sh(&format!("rm {hook}"));
    assert!(play(&fixture, |run| _ = run.write(hook, "lint")).is_empty());
    fixture.sh(&format!("printf mine >{hook}"));
    assert_eq!(play(&fixture, |run| _ = run.write(hook, "lint")), [hook]);
}

#[test]
fn fresh_worktrees_and_clones_get_approved_files_and_a_removed_worktree_goes() {
    let fixture = Fixture::with_tasks();
    let refused = play(&fixture, |run| {
        fixture.sh(
            "git worktree add -q --no-checkout w old; git clone -qn . c; mkdir w/.vscode c/.vscode",
        );
        run.write("w/.vscode/tasks.json", "old")
            .write("w/.env", "A=old\n");
        run.write("c/.vscode/tasks.json", "main");
    });
    assert!(refused.is_empty(), "{refused:?}");
    assert_eq!(
        fixture.read("w/.env") + &fixture.read("c/.vscode/tasks.json"),
        "A=old\nmain"
    );
    let refused = play(&fixture, |run| {
        fixture.sh("rm w/.git");
        run.remove("w/.vscode/tasks.json")
            .remove("w/.vscode")
            .remove("w/.env")
            .remove("w");
        fixture.sh("rm -r .git/worktrees");
    });
    assert!(refused.is_empty() && !fixture.project.join("w").exists());
}

#[test]
fn a_submodules_files_are_approved_at_the_commit_that_the_users_branch_names() {
    let fixture = Fixture::with_tasks();
    fixture.sh(
        "git clone -q . ../library; git -c protocol.file.allow=always submodule -q add ../library m
        save; rm m/.vscode/tasks.json",
    );
    let name = "m/.vscode/tasks.json";
    assert!(play(&fixture, |run| _ = run.write(name, "main")).is_empty());
    assert_eq!(fixture.read(name), "main");
}

#[test]
fn a_forged_worktree_does_not_lend_a_tracked_files_approval_to_another_place() {
    let fixture = Fixture::with_tasks();
    fixture
        .sh("mkdir -p hooks .claude/hooks sub/.vscode; printf sample | tee hooks/x >sub/x; save");
    let refused = play(&fixture, |run| {
        fixture.sh("for root in .git .claude sub; do
            mkdir -p .git/worktrees/w$root; echo $PWD/$root/.git >.git/worktrees/w$root/gitdir; done");
        run.write(".git/hooks/x", "sample")
            .write(".claude/hooks/x", "sample");
        run.write("sub/.vscode/tasks.json", "main");
    });
    assert_eq!(refused.len(), 3, "{refused:?}");
}

#[test]
fn a_committed_secret_is_replaced_only_while_the_host_has_committed_content() {
    let fixture = Fixture::with_tasks();
    assert!(play(&fixture, |run| _ = run.write(".env", "A=old\n")).is_empty());
    assert_eq!(fixture.read(".env"), "A=old\n");

    // A blob that was once staged can be made to look committed, and then be pruned.
    fixture.sh("echo A=real >.env");
    let refused = play(&fixture, |run| {
        fixture.sh("save");
        run.write(".env", "A=main\n");
        fixture.sh("rm .git/objects/$(git hash-object .env | sed 's,..,&/,')");
    });
    assert!(refused.is_empty() && fixture.held().proposals().unwrap().is_empty());
    assert_eq!(fixture.read(".env"), "A=real\n");
}

#[test]
fn a_masked_value_is_restored_when_an_edit_of_a_committed_secret_is_accepted() {
    let fixture = Fixture::new();
    fixture.sh("echo API_TOKEN=FAKE-SECRET-7c21 >.env; save");
    let real = fixture.read(".env");
    let masked = crate::redact::mask(".env".as_ref(), real.as_bytes()).unwrap();
    let edited = String::from_utf8(masked).unwrap() + "PORT=1\n";
    play(&fixture, |run| _ = run.write(".env", &edited));
    play(&fixture, |run| assert_eq!(run.read(".env"), edited));
    fixture.accept_all();
    assert_eq!(fixture.read(".env"), real + "PORT=1\n");
}

#[test]
fn a_symlink_is_approved_only_if_what_it_leads_to_is() {
    let fixture = Fixture::new();
    fixture.sh(&format!(
        "mkdir .vscode; echo shared >shared; ln -s ../shared {TASKS}; save; rm {TASKS}"
    ));
    let link = |run: &Run| _ = run.make(TASKS, Shape::Symlink, "../shared");
    assert!(play(&fixture, link).is_empty());
    assert_eq!(fixture.read(TASKS), "shared\n");
    fixture.sh(&format!("rm {TASKS}; echo evil >shared"));
    assert_eq!(play(&fixture, link), [TASKS]);
}

#[test]
fn free_keys_go_through_while_guarded_ones_wait_and_follow_the_hosts_edits() {
    let fixture = Fixture::new();
    let get = |key| fixture.sh(&format!("git config {key} || echo unset"));
    let refused = play(&fixture, |run| {
        run.append(
            ".git/config",
            "[alias]\n\tst = !evil\n[user]\n\tname = Agent\n",
        );
        fixture.sh("git config mine.during 1");
    });
    assert_eq!(refused, [".git/config"]);
    assert_eq!(get("user.name") + &get("alias.st"), "Agent\nunset\n");
    fixture.sh("git config mine.after 2");
    let refused = play(&fixture, |run| {
        let settings = run.read(".git/config");
        assert!(settings.contains("!evil") && settings.contains("after = 2"));
        run.write(".git/config", &settings.replace("Agent", "Other"));
    });
    assert!(refused.is_empty());
    assert_eq!(get("user.name") + &get("alias.st"), "Other\nunset\n");
    fixture.accept_all();
    let values = ["mine.during", "mine.after", "alias.st"].map(get).concat();
    assert_eq!(values, "1\n2\n!evil\n");
}

#[test]
fn settings_that_were_accepted_once_do_not_bring_their_hooks_back_unreviewed() {
    let fixture = Fixture::new();
    let point = |run: &Run| _ = run.append(".git/config", "[core]\n\thooksPath = h\n");
    fixture.sh("cp .git/config ../before");
    play(&fixture, point);
    fixture.accept_all();
    fixture.sh("rm .git/config");
    let accepted = fixture.read("../before") + "[core]\n\thooksPath = h\n";
    assert_eq!(
        play(&fixture, |run| _ = run.write(".git/config", &accepted)),
        [".git/config"]
    );
}

#[test]
fn a_hook_that_was_planted_before_its_folder_was_protected_does_not_become_approved() {
    let fixture = Fixture::new();
    fixture.sh("mkdir h; printf lint >h/pre-commit; save");
    play(&fixture, |run| {
        fixture.sh("printf evil >h/pre-commit");
        run.append(".git/config", "[core]\n\thooksPath = h\n");
        run.write("h/pre-commit", "lint");
    });
    assert_eq!(fixture.read("h/pre-commit"), "lint");
    assert_eq!(
        play(&fixture, |run| _ = run.write("h/pre-commit", "evil")),
        ["h/pre-commit"]
    );
}
