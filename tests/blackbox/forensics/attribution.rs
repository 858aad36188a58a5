//! The hook that the manual gives, in the real Claude Code.

use serde_json::json;

use super::*;
use crate::agents::{Agent, Session, Step, developer};

#[test]
fn the_documented_hook_labels_each_of_claude_codes_tool_calls() {
    let page = include_str!("../../../docs/attribution.md");
    let settings = page.split("```json").nth(1).unwrap().split("```").next();
    let world = developer();
    world.write("~/.claude/settings.json", settings.unwrap());
    let key = world.write("~/.ssh/id_ed25519", "key");
    let steps = [
        Step::Write("written.txt", "by the agent\n"),
        Step::Shell("cat ~/.ssh/id_ed25519"),
        Step::Read("hello.py"),
    ];
    let mut claude = Session::new(&world, Agent::Claude, &steps).command();
    let folders = [Agent::Claude.bin(), world.path("/bin"), "/usr/bin".into()];
    run(claude.env("PATH", std::env::join_paths(folders).unwrap())).ok();

    let ask = |sql: &str| rows(&world, &["query", sql]);
    let [write, bash, read] = [("Write", 0), ("Bash", 1), ("Read", 2)]
        .map(|(tool, turn)| format!("{tool} toolu_scripted_turn_{turn}"));
    assert_eq!(
        ask("SELECT detail WHERE op = 'note' ORDER BY seq"),
        json!([[write], [null], [bash], [null], [read], [null]])
    );
    assert_eq!(
        ask("SELECT DISTINCT tool_call FROM changes WHERE path LIKE '%/written.txt%'"),
        json!([[write]])
    );
    assert_eq!(
        ask(
            "SELECT path, tool_call WHERE op = 'read' AND exe = '/usr/bin/cat' AND decision = 'deny' AND existed"
        ),
        json!([[key, bash]])
    );

    let story = audit(&world, &["show"]).ok();
    assert_line(&story, &["cat ", "1 secret"]);
    assert_line(&story, &["Notes, as the agent claims: 3"]);
    assert!(!story.contains("not there"), "{story}");
    assert_line(&story, &["Other refusals: none"]);
}
