//! An agent labels what follows, and can do no more than that.

use serde_json::json;

use crate::repl::Repl;
use crate::world::{SECRET, World};

const CONNECT: &str = "
    def connect():
        peer = socket.socket(socket.AF_UNIX)
        peer.connect(os.environ['AIXGATE_SOCKET'])
        return peer";

#[test]
fn a_note_labels_what_follows_until_the_next() {
    let world = World::new();
    let hook =
        |event| json!({"hook_event_name": event, "tool_name": "Bash", "tool_use_id": "toolu_1"});
    let (before, after) = (hook("PreToolUse"), hook("PostToolUse"));
    let script = format!(
        "set -e; : >a; aixgate audit note 'fix the build'; : >b; aixgate audit note ''; : >c
         aixgate audit note --hook <<<'{before}'; : >d; aixgate audit note --hook <<<'{after}'; : >e"
    );
    world.inside(&script).ok();
    let rows =
        world.query("SELECT tool_call WHERE op = 'write' AND path LIKE '%/project/_' ORDER BY seq");
    let labels: Vec<_> = rows.iter().map(|row| row["tool_call"].as_str()).collect();
    assert_eq!(
        labels,
        [
            None,
            Some("fix the build"),
            None,
            Some("Bash toolu_1"),
            None
        ]
    );
}

#[test]
fn a_note_is_an_event_of_its_sender_with_secrets_masked() {
    let world = World::new();
    world
        .inside(&format!("aixgate audit note 'login --token {SECRET}'"))
        .ok();
    let rows = world.query("SELECT exe, rule, detail WHERE op = 'note'");
    let expected =
        json!({"exe": world.binary(), "rule": "note:claim", "detail": "login --token ***"});
    assert_eq!(rows, [expected]);
}

#[test]
fn notes_past_the_limits_are_refused_and_the_session_goes_on() {
    let world = World::new();
    let mut inside = Repl::inside(&world);
    inside.run(CONNECT);
    let long = inside.eval("sh('aixgate audit note $(printf %600s x | tr \" \" x)')");
    assert!(long.contains("at most 512 bytes"), "{long}");
    let flood = "
        peer = connect()
        peer.sendall(b'n\\n' * 2000)
        next(line for line in peer.makefile() if line != 'ok\\n')";
    assert!(inside.eval(flood).contains("at most 100 notes"));
    let crowd = inside.eval("idle = [connect() for _ in range(40)]; idle[-1].recv(99).decode()");
    assert!(crowd.contains("32 connections are open"), "{crowd}");
    inside.run("write('file', 'x')");
    assert!(inside.finish().success());
    let rules = world.query("SELECT rule WHERE op = 'note' AND decision = 'deny' ORDER BY seq");
    assert_eq!(
        rules,
        [json!({"rule": "note:size"}), json!({"rule": "note:rate"})]
    );
    world.aixgate(&["audit", "verify"]).ok();
}

#[test]
fn outside_a_session_a_note_is_an_error_and_the_hook_does_nothing() {
    let world = World::new();
    let refused = world.aixgate(&["audit", "note", "text"]).exits(1);
    assert!(refused.stderr.contains("only inside `aixgate run`"));
    assert_eq!(
        world.aixgate(&["audit", "note", "--hook"]).exits(0).stderr,
        ""
    );
}
