//! The main job, asking nothing of a refusal but that it is one.

use crate::world::{SECRET, World};

#[test]
fn secrets_are_refused_and_recorded_while_the_project_can_be_edited() {
    let world = World::new();
    for secret in [
        ".env",
        "sub/.env.local",
        "~/.ssh/id_ed25519",
        "~/Documents/notes",
        "../other/a",
    ] {
        world.write(secret, SECRET);
        let script = format!("cat {secret}; echo edited >file; cat file");
        assert!(world.outside(&script).ok().contains(SECRET));
        assert_eq!(world.inside(&script).ok(), "edited\n");
    }
    let rows = world.query("SELECT DISTINCT decision, rule WHERE path LIKE '%/project/.env'");
    assert_eq!(
        rows,
        [serde_json::json!({"decision": "deny", "rule": "deny:**/.env"})]
    );
    assert!(
        !world
            .query("SELECT op WHERE path LIKE '%/project/file' AND op = 'write'")
            .is_empty()
    );
    world.aixgate(&["audit", "verify"]).ok();
}

#[test]
fn what_runs_later_and_the_ledger_cannot_be_changed() {
    let world = World::new();
    world.write(".git/hooks/pre-commit", "");
    world.aixgate(&["audit", "key"]).ok();
    for file in [
        ".git/hooks/pre-commit",
        ".aixgate.yaml",
        "~/.zshrc",
        "~/.aixgate/x",
    ] {
        let script = format!("echo '# changed' >>{file}; echo ran");
        let changes = || (world.outside(&format!("cat {file} | grep -c changed; true"))).ok();
        // Linux holds the change on a private copy, and macOS refuses it.
        assert_eq!(world.inside(&script).ok(), "ran\n");
        assert_eq!(changes(), "0\n");
        assert_eq!(world.outside(&script).ok(), "ran\n");
        assert_eq!(changes(), "1\n");
    }
}

#[test]
fn the_command_has_a_temporary_folder_and_only_the_variables_that_are_passed() {
    let script = r#"echo kept >"$TMPDIR/f" && cat "$TMPDIR/f" && echo "$TZ,$DEPLOY_TOKEN""#;
    let ran = World::new().outside(&format!(
        "TZ=UTC DEPLOY_TOKEN=x aixgate run -- sh -c '{script}'"
    ));
    assert_eq!(ran.ok(), "kept\nUTC,\n");
}

#[test]
fn the_status_is_the_commands_or_says_why_it_did_not_run() {
    let world = World::new();
    world.inside("exit 3").exits(3);
    world.inside("kill -TERM $$").exits(143);
    world.aixgate(&["run", "--", "no-such-command"]).exits(127);
    world.aixgate(&["run", "--", "ls"]).ok();
    world.write(".aixgate.yaml", "exec: {deny: [ls]}");
    world.aixgate(&["run", "--", "ls"]).exits(126);
}
