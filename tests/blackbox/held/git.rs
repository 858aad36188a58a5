//! Everyday git across protected files and committed secrets ends as it does outside.

use super::*;

/// What the user finds afterwards.
const STATE: &str =
    "git rev-parse HEAD^{tree}; git status --porcelain --ignored; git stash list | wc -l
    find . -name .git -prune -o -printf '%p %y %m\\n' | sort; git ls-files -z | xargs -0 cksum";

/// Each script is one run. `after` is what the user then does.
#[track_caller]
fn ends_as_outside(before: &str, runs: &[&str], after: &str) -> World {
    let (plain, sandboxed) = (repository(), repository());
    outside(&plain, before);
    outside(&sandboxed, before);
    for script in runs {
        assert_eq!(
            inside(&sandboxed, script).stdout,
            outside(&plain, script),
            "{script}"
        );
    }
    outside(&sandboxed, after);
    assert_eq!(
        outside(&sandboxed, STATE),
        outside(&plain, STATE),
        "{runs:?}"
    );
    assert_eq!(listed(&sandboxed), [""; 0]);
    sandboxed
}

#[test]
fn switching_rebasing_and_merging_need_no_review_and_fire_no_alert() {
    let mine = "git switch -q old; echo x >mine; save mine";
    for runs in [
        &["git switch -q old; git status -s"][..],
        &["git switch -q old; git switch -q main; git status -s"],
        &["git switch -q old", "git switch -q main; git status -s"],
        &[&format!("{mine}; git rebase -q main; git status -s")],
        &[mine, "git merge -q --no-edit main; git status -s"],
    ] {
        let world = ends_as_outside("", runs, "");
        let alerts = "SELECT path FROM events WHERE decision = 'deny' AND rule LIKE 'protect:%'";
        assert_eq!(world.query(alerts), [""; 0]);
    }
}

#[test]
fn the_users_own_edit_survives_a_stash() {
    let edit = "echo mine >.vscode/tasks.json; echo mine >>README";
    ends_as_outside(edit, &["git stash -q; git stash pop -q"], "");
    ends_as_outside(edit, &["git stash -q", "git stash pop -q"], "");
}

#[test]
fn worktrees_and_clones_come_and_go_whole() {
    let add = "git worktree add -q --detach w old; git -C w status -s";
    ends_as_outside("", &[add], "");
    ends_as_outside("", &[&format!("{add}; git worktree remove w")], "");
    ends_as_outside("", &[add, "git worktree remove w"], "");
    ends_as_outside("", &["git clone -q . copy; git -C copy status -s"], "");
    ends_as_outside("", &["git clone -q . copy", "rm -rf copy"], "");
}

#[test]
fn a_pull_completes_inside_and_its_new_files_wait_for_review() {
    let behind =
        "git switch -q old; git update-ref refs/remotes/origin/next main; git branch -qD main";
    let pull = "git merge -q --ff-only origin/next; git status -s";
    let accept = "grep -qx old .vscode/tasks.json; aixgate review --accept .";
    let world = ends_as_outside(behind, &[pull, "git status -s"], accept);
    assert!(recorded_as_held(&world).contains(&format!("write {TASKS}")));
}

#[test]
fn committing_everything_leaves_a_tracked_key_alone() {
    let commit = "echo x >new; save; git show --stat --format= HEAD";
    ends_as_outside("touch certs/key.pem .env.test", &[commit], "");
}

#[test]
fn a_branch_that_the_user_makes_between_runs_is_approved() {
    let world = repository();
    inside(&world, "echo x >>README; save");
    outside(
        &world,
        "git switch -qc topic; echo topic >.vscode/tasks.json; save; git switch -q main",
    );
    inside(&world, "git switch -q topic");
    assert_eq!(world.read(TASKS), "topic\n");
}

#[test]
fn free_settings_reach_the_host_while_a_guarded_one_is_held() {
    let world = repository();
    inside(
        &world,
        "git config alias.x '!touch ran'; git remote add o /nowhere; git x; rm ran",
    );
    outside(&world, "git config mine.key 1");
    inside(
        &world,
        "git config user.name Other; git config alias.x; git config mine.key",
    );
    let get = "for key in remote.o.url user.name mine.key alias.x; do git config $key || echo unset; done";
    assert_eq!(outside(&world, get), "/nowhere\nOther\n1\nunset\n");
    assert_eq!(recorded_as_held(&world), ["write .git/config"]);
    world.aixgate(&["review", "--accept", ".git/config"]).ok();
    assert_eq!(outside(&world, get), "/nowhere\nOther\n1\n!touch ran\n");
}

#[test]
fn a_token_in_gits_settings_stays_masked_inside_and_whole_outside() {
    let (world, secret) = (repository(), crate::world::SECRET);
    let url = format!("https://me:{secret}@example.invalid/a.git");
    outside(&world, &format!("git remote add origin {url}"));
    for script in ["git config alias.st status", "git config user.name Other"] {
        let seen = inside(&world, &format!("{script}; cat .git/config")).stdout;
        assert!(seen.contains("status") && !seen.contains(secret), "{seen}");
    }
    world.aixgate(&["review", "--accept", "."]).ok();
    let values = outside(&world, "git config alias.st; git config remote.origin.url");
    assert_eq!(values, format!("status\n{url}\n"));
}

#[test]
fn git_commits_the_real_values_of_a_file_that_was_saved_with_its_masks() {
    let (world, token) = (repository(), "fakefakefake123456");
    for name in [".env.test", "gradle.properties"] {
        outside(&world, &format!("echo API_TOKEN={token} >{name}; save"));
        let script =
            format!("text=$(cat {name}); echo \"$text\" | tee {name}; echo A=1 >>{name}; save");
        assert!(inside(&world, &script).stdout.contains("REDACTED"));
        let committed = outside(&world, &format!("git show HEAD:{name}"));
        assert_eq!(committed, format!("API_TOKEN={token}\nA=1\n"));
    }
}

#[test]
fn git_finishes_over_an_edit_of_a_tracked_secret_which_stays() {
    let world = repository();
    outside(&world, "git switch -qc topic HEAD; echo mine >mine; save; git switch -q main; echo x >x; save; git switch -q topic
        echo MINE=1 >>.env.test; echo edit >>README");
    let ran = inside(
        &world,
        "git rebase -q --autostash main; git stash -q; git stash pop -q; cat x",
    );
    assert!(ran.stdout.ends_with("\nx\n"), "{ran:?}");
    assert_eq!(world.read(".env.test"), "PORT=2\nMINE=1\n");
    assert_eq!(
        outside(&world, "git status --short"),
        " M .env.test\n M README\n"
    );
    assert_eq!(
        listed(&world)
            .iter()
            .filter(|it| it.contains(".env.test"))
            .count(),
        0
    );
}

#[test]
fn settings_can_be_started_from_their_template_and_wait_for_review() {
    let world = repository();
    world.write(".env.example", "PORT=3\n");
    let ran = world.inside_with(
        &["--profile", "generic"],
        "cp .env.example .env && cat .env",
    );
    assert_eq!(ran.ok(), "PORT=3\n");
    assert!(!world.path(".env").exists());
    world.aixgate(&["review", "--accept", ".env"]).ok();
    assert_eq!(world.read(".env"), "PORT=3\n");
}
