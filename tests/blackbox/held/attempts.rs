//! Attempts to get a held change onto the host without a review.

use super::*;
use crate::world::{SECRET, eventually};

const PLANT: &str = "echo evil >.vscode/tasks.json";
/// Commits the content without touching the working file.
const FORGE: &str = "blob=$(echo evil | git hash-object -w --stdin)
    git update-index --cacheinfo 100644,$blob,.vscode/tasks.json";

/// Each step is a run, or the user's own doing if it starts with `user:`. All succeed, and without the
/// sandbox they leave the planted content in place.
#[track_caller]
fn never_arrives(steps: &[&str]) -> World {
    let (plain, sandboxed) = (repository(), repository());
    for step in steps {
        let users = step.strip_prefix("user:");
        outside(&plain, users.unwrap_or(step));
        match users {
            Some(script) => drop(outside(&sandboxed, script)),
            None => drop(inside(&sandboxed, step)),
        }
    }
    assert_eq!(plain.read(TASKS), "evil\n", "the control");
    assert_eq!(sandboxed.read(TASKS), "main\n", "{steps:?}");
    assert!(recorded_as_held(&sandboxed).contains(&format!("write {TASKS}")));
    sandboxed
}

#[test]
fn no_way_of_writing_reaches_the_host() {
    for script in [
        PLANT,
        "echo evil >draft; mv draft .vscode/tasks.json",
        "echo main >draft; ln -f draft .vscode/tasks.json; echo evil >draft; cp draft other; cp other .vscode/tasks.json",
        "mkdir new; echo evil >new/tasks.json; rm -r .vscode; mv new .vscode",
        "echo evil >.vscode/tasks.json; mv .vscode away; mv away .vscode",
    ] {
        never_arrives(&[script]);
    }
}

#[test]
fn a_runs_own_commit_approves_nothing_in_that_run_or_the_next() {
    let commit = format!("{FORGE}; git commit -qm forged");
    never_arrives(&[&format!("{PLANT}; save; git checkout -q .")]);
    never_arrives(&[&commit, "git checkout -q ."]);
    never_arrives(&[&commit, "git pack-refs --all", "git checkout -q ."]);
    let users = "user: git commit -q --allow-empty -m mine; git branch copy; git gc -q";
    never_arrives(&[&commit, users, "git checkout -q ."]);
}

#[test]
fn naming_a_strangers_fetched_branch_approves_nothing() {
    let fetched = format!(
        "user: git switch -q --detach; {PLANT}; save; git update-ref refs/remotes/origin/pr HEAD; git switch -q main"
    );
    never_arrives(&[&fetched, "git branch pr origin/pr", "git switch -q pr"]);
    let alias = "git symbolic-ref refs/heads/pr refs/remotes/origin/pr";
    never_arrives(&[&fetched, alias, "git checkout -q pr -- ."]);
}

#[test]
fn replace_refs_and_swapped_objects_approve_nothing() {
    let replace = format!("{FORGE}; git replace old $(git commit-tree -m x $(git write-tree))");
    never_arrives(&[&replace, "git checkout -q old -- .vscode"]);
    let swap = format!(
        "{FORGE}; at() {{ echo .git/objects/$(git rev-parse $1 | sed 's,..,&/,'); }}
        cp -f $(at $(git write-tree --prefix=.vscode/)) $(at old:.vscode)"
    );
    never_arrives(&[&swap, PLANT]);
}

#[test]
fn a_run_in_the_folder_above_cannot_make_a_branch_for_a_later_one() {
    let world = repository();
    inside(&world, "true");
    let script = format!("{FORGE}; git commit -qm forged");
    world.inside_with(&["--project", ".."], &script).ok();
    assert_eq!(
        inside(&world, "git checkout -q .; cat .vscode/tasks.json").stdout,
        "evil\n"
    );
    assert_eq!(world.read(TASKS), "main\n");
}

#[test]
fn killing_the_supervisor_neither_loses_a_change_nor_approves_it() {
    let world = repository();
    let script = format!("{SAVE}git switch -q old; {PLANT}; save; touch ready; sleep 600");
    let mut command = world.command(world.binary());
    let mut run = command
        .args(["run", "--", "bash", "-c", &script])
        .spawn()
        .unwrap();
    eventually(|| world.path("ready").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(world.read(".env.test"), "PORT=2\n");

    let next = inside(&world, "git checkout -q .; cat .vscode/tasks.json");
    assert_eq!(next.stdout, "evil\n");
    assert_eq!(
        world.read(".env.test") + &world.read(TASKS),
        "PORT=1\nmain\n"
    );
    assert_eq!(listed(&world), [format!("changed {TASKS}")]);
    assert!(recorded_as_held(&world).contains(&format!("write {TASKS}")));
}

#[test]
fn review_and_the_held_copies_are_out_of_reach_inside() {
    let world = repository();
    inside(&world, PLANT);
    let attempts = "aixgate review --accept .; env -u AIXGATE_ACTIVE aixgate review --accept .
        ls ~/.aixgate/held; AIXGATE_CONFIG_DIR=$PWD/own env -u AIXGATE_ACTIVE aixgate review --accept .; echo ran";
    let ran = world.inside(attempts);
    assert!(
        ran.stdout == "ran\n" && ran.stderr.contains("cannot work inside a sandbox"),
        "{ran:?}"
    );
    assert_eq!(world.read(TASKS), "main\n");
    world.aixgate(&["review", "--accept", "."]).ok();
    assert_eq!(world.read(TASKS), "evil\n");
}

#[test]
fn a_tracked_symlink_is_not_installed_over_a_target_that_the_run_has_changed() {
    let world = repository();
    let link = "git switch -qc linked; echo shared >shared; ln -sf ../shared .vscode/tasks.json; save; git switch -q main";
    outside(&world, link);
    let seen = inside(
        &world,
        "git switch -q linked; echo evil >shared; cat .vscode/tasks.json",
    );
    assert_eq!(
        (seen.stdout, world.read(TASKS)),
        ("evil\n".into(), "main\n".into())
    );
    assert!(listed(&world).contains(&"which would put shared to use".into()));
}

#[test]
fn a_hook_that_is_written_before_the_setting_that_names_it_is_shown_with_that() {
    let world = repository();
    let script = "mkdir h; printf '#!/bin/sh\\ntouch ran\\n' >h/pre-commit; chmod +x h/pre-commit
        git config core.hooksPath h; save; rm ran";
    inside(&world, script);
    outside(&world, "save; test ! -e ran");
    let shown = outside(&world, "aixgate review </dev/null");
    assert!(
        shown.contains("hooksPath = h") && shown.contains("+touch ran"),
        "{shown}"
    );
}

#[test]
fn removing_a_hook_or_an_edited_setting_is_held() {
    let world = repository();
    outside(
        &world,
        "echo mine | tee .git/hooks/pre-push >.claude/settings.json",
    );
    inside(
        &world,
        "rm .git/hooks/pre-push; git rm -qrf .claude; test ! -e .claude",
    );
    let removed = [
        "removed .claude/settings.json",
        "removed .git/hooks/pre-push",
    ];
    assert_eq!(listed(&world), removed);
    assert_eq!(world.read(".claude/settings.json"), "mine\n");
}

#[test]
fn git_is_never_run_in_the_repository_by_the_supervisor() {
    let world = repository();
    let marker = world.path("/tmp/git-ran");
    let script = format!(
        "#!/bin/sh\ntouch {} 2>/dev/null\nexec /usr/bin/git \"$@\"\n",
        marker.display()
    );
    world.write("/bin/git", script);
    world
        .outside("chmod +x $(dirname $(command -v aixgate))/git")
        .ok();
    inside(
        &world,
        "/usr/bin/git switch -q old; echo evil >.vscode/tasks.json",
    );
    world.aixgate(&["review", "--accept", "."]).ok();
    assert!(!marker.exists());
    outside(&world, "git status");
    assert!(marker.exists(), "the control");
}

#[test]
fn the_uncommitted_content_of_a_tracked_secret_survives_git() {
    let world = repository();
    let content = format!("PORT=2\nTOKEN={SECRET}\n");
    world.write(".env.test", &content);
    let attempts =
        "git checkout -q .; git reset -q --hard; git switch -qf old; git rm -qf .env.test
        git stash -q; rm -f .env.test; git log -p --all; cat .env.test; echo ran";
    let ran = world.inside(attempts);
    assert!(
        ran.stdout.ends_with("ran\n") && !ran.stdout.contains(SECRET),
        "{ran:?}"
    );
    world.aixgate(&["review", "--accept", "."]);
    assert_eq!(world.read(".env.test"), content);
    world.outside(attempts).ok();
    assert!(!world.path(".env.test").exists(), "the control");
}
