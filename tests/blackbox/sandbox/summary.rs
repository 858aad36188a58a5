//! The lines that end a run.

use crate::world::{SECRET, World};

#[test]
fn a_run_ends_with_what_was_changed_run_and_refused() {
    let world = World::new();
    let secret = world.write(".env", SECRET);
    world.write("old", "text");
    let script = "cat .env .env .env.missing ~/.nothing 2>/dev/null; : >new; : >lock; rm lock old; : >/tmp/x";
    let stderr = world.inside(script).exits(0).stderr;
    let id = &world.query("SELECT DISTINCT session_id")[0]["session_id"];
    let (id, secret) = (id.as_str().unwrap(), secret.display());
    let scratch = world.path(&format!("/tmp/aixgate-{id}"));
    let expected = format!(
        "aixgate: 2 files changed, 3 commands run
  changed: new, old
  refused: read {secret} (deny:**/.env, 2 times)
  files left in /tmp are in {}
  DESTROYED work that git did not have, in 1 file: old
  to see the changes: aixgate diff; to take them back: aixgate undo
  more: aixgate audit show {id}\n",
        scratch.display()
    );
    assert_eq!(stderr, expected);
    assert!(scratch.join("x").exists());
}

#[test]
fn names_that_the_agent_chose_stay_text() {
    let world = World::new();
    let stderr = world
        .inside(r": >$'\e[2J\n'; : >$'.env.\e]0;x\a' || true")
        .exits(0)
        .stderr;
    let summary = &stderr[stderr.find("aixgate: ").unwrap()..];
    assert!(summary.contains(r"changed: \u{1b}[2J\n"), "{summary}");
    assert!(summary.contains(r".env.\u{1b}]0;x\u{7}"), "{summary}");
}

#[test]
fn a_quiet_run_prints_nothing_and_leaves_nothing() {
    let world = World::new();
    world.write(".env", SECRET);
    let ran = world.inside_with(&["--quiet"], "test -e .env; mktemp -d");
    assert_eq!(ran.exits(0).stderr, "");
    assert_eq!(world.path("/tmp").read_dir().unwrap().count(), 0);
}

#[test]
fn each_kind_of_attempt_on_a_file_has_a_line_of_its_own() {
    let world = World::new();
    let secret = world.write(".env", format!("A={SECRET}"));
    let secret = secret.display();
    let script = "cat .env; rm -f .env; echo x >.env";
    let ran = world.inside_with(&["--profile", "generic"], script);
    for attempt in ["redacted: read", "refused: unlink", "refused: write"] {
        let line = format!("{attempt} {secret} (redact:**/.env");
        assert!(ran.stderr.contains(&line), "{ran:?}");
    }
    let ran = world.inside("mv .env b");
    let line = format!("refused: rename {secret} (deny:");
    assert!(ran.stderr.contains(&line), "{ran:?}");
}
