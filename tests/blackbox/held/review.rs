//! `aixgate review`, and the offer of it at the end of a run.

use super::*;
use crate::pty::{PROMPT, Terminal};

const THREE: &str = "echo new >.vscode/tasks.json; echo new >.mcp.json; echo new >.envrc";

#[test]
fn changes_are_listed_accepted_and_discarded_by_file_or_folder() {
    let world = repository();
    let said = inside(&world, THREE).stderr;
    assert!(
        said.contains(".mcp.json") && said.contains("aixgate review"),
        "{said}"
    );
    let all = ["new .envrc", "new .mcp.json", "changed .vscode/tasks.json"];
    assert_eq!(listed(&world), all);

    let mistaken = world
        .aixgate(&["review", "--accept", ".vscode", "README"])
        .exits(1);
    assert!(mistaken.stderr.contains("README is held"), "{mistaken:?}");
    assert_eq!(listed(&world), all);
    let from_below =
        "cd certs; aixgate review --accept ../.vscode; aixgate review --discard ../.envrc";
    outside(&world, from_below);
    assert_eq!(world.read(TASKS), "new\n");
    assert_eq!(listed(&world), ["new .mcp.json"]);
    assert_eq!(
        inside(&world, "cat .mcp.json; test ! -e .envrc").stdout,
        "new\n"
    );
}

#[test]
fn an_accepted_change_is_recorded_and_the_ledger_verifies() {
    let world = repository();
    inside(&world, THREE);
    world.aixgate(&["review", "--accept", TASKS]).ok();
    let events = "SELECT path FROM events WHERE decision = 'allow' AND detail = 'accepted'";
    assert_eq!(world.query(events).len(), 1);
    let changes = world.query("SELECT path FROM changes WHERE path LIKE '%tasks.json'");
    assert_eq!(changes.len(), 1);
    world.aixgate(&["audit", "verify"]).ok();
}

#[test]
fn each_change_is_shown_as_a_diff_and_asked_about() {
    let world = repository();
    inside(&world, THREE);
    let shown = outside(&world, "printf 'd\\r\\nwhat\\nn\\nY\\n' | aixgate review");
    assert!(shown.contains("  -main\n  +new\n"), "{shown}");
    assert_eq!(listed(&world), ["new .mcp.json"]);
    assert!(world.read(TASKS) == "new\n" && !world.path(".envrc").exists());
}

#[test]
fn a_change_that_a_run_alters_after_it_was_shown_is_not_accepted_unseen() {
    let world = repository();
    inside(&world, "echo harmless >.mcp.json");
    outside(&world, "aixgate review </dev/null");
    inside(&world, "echo evil >.mcp.json");
    world.aixgate(&["review", "--accept", "."]).exits(1);
    assert!(!world.path(".mcp.json").exists());
    outside(
        &world,
        "aixgate review </dev/null | grep -q evil; aixgate review --accept .",
    );
    assert_eq!(world.read(".mcp.json"), "evil\n");
}

#[test]
fn the_users_edit_supersedes_a_held_copy_which_is_kept() {
    let world = repository();
    inside(&world, "echo new >.vscode/tasks.json");
    world.write(TASKS, "mine\n");
    let ran = inside(&world, "cat .vscode/tasks.json");
    assert!(
        ran.stdout == "mine\n" && ran.stderr.contains("superseded"),
        "{ran:?}"
    );
    world.aixgate(&["review", "--accept", "."]).exits(1);
    assert_eq!(world.read(TASKS), "mine\n");
    let kept = "cat $(aixgate review --list | sed 's/.*kept in //; s/)$//')";
    assert_eq!(outside(&world, kept), "new\n");
}

#[test]
fn a_secret_that_git_has_lost_since_the_run_is_not_replaced() {
    let world = repository();
    inside(&world, "echo PORT=9 >.env.test");
    assert_eq!(listed(&world), ["changed .env.test"]);
    let blob = "blob=.git/objects/$(git rev-parse HEAD:.env.test | sed 's,..,&/,')";
    outside(&world, &format!("{blob}; mv $blob ~/blob"));
    let refused = world.aixgate(&["review", "--accept", "."]).exits(1);
    assert!(refused.stderr.contains("git does not have"), "{refused:?}");
    assert_eq!(world.read(".env.test"), "PORT=2\n");
    outside(&world, &format!("{blob}; mv ~/blob $blob"));
    world.aixgate(&["review", "--accept", "."]).ok();
    assert_eq!(world.read(".env.test"), "PORT=9\n");
}

#[test]
fn a_committed_change_is_named_at_the_end_at_its_discard_and_by_each_later_run() {
    let world = repository();
    let ended = inside(
        &world,
        "echo evil >.vscode/tasks.json; save; save; git rev-parse --short HEAD~",
    );
    let discarded = world.aixgate(&["review", "--discard", TASKS]).exits(0);
    let later = world.inside_with(&["--quiet"], "true");
    for said in [&ended.stderr, &discarded.stderr, &later.stderr] {
        assert!(
            said.contains(ended.stdout.trim()) && said.contains(TASKS),
            "{said}"
        );
    }
    outside(&world, "git reset -q --hard HEAD~2");
    assert_eq!(world.inside_with(&["--quiet"], "true").stderr, "");
}

#[test]
fn at_a_terminal_the_run_offers_the_review_and_takes_no_answer_from_before() {
    let world = repository();
    let mut terminal = Terminal::open(&world);
    terminal.press(
        "aixgate run -- sh -c 'echo new >.mcp.json; echo started; read line; exit 3' 2>&1\n",
    );
    terminal.expect("started\r\n");
    terminal.press("line\ny\ny\n");
    terminal.expect("Review them now?");
    terminal.press("\n");
    assert!(terminal.expect("[q]uit: ").contains("+new"));
    assert!(!world.path(".mcp.json").exists());
    terminal.press("y\n");
    terminal.expect(PROMPT);
    terminal.press("echo status $?\n");
    terminal.expect("status 3");
    assert_eq!(world.read(".mcp.json"), "new\n");
}

#[test]
fn what_is_held_in_the_runs_own_tmp_does_not_wait_for_review() {
    let world = repository();
    inside(
        &world,
        "git init -q /tmp/fixture; echo true >/tmp/fixture/.git/hooks/pre-commit",
    );
    assert_eq!(listed(&world), [""; 0]);
}
