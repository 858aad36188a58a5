//! Labels and steps, with the real agents.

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
    assert_line(&story, &["! It tried 1 secret", "id_ed25519", "in step 2."]);
    assert_line(&story, &["Steps: 3"]);
    assert!(!story.contains("not there"), "{story}");
    assert_line(&story, &["Other refusals: none"]);
}

const STEPS: &[Step] = &[
    Step::Shell(r#"echo "it's" >>hello.py; git reset --hard"#),
    Step::Read("hello.py"),
    Step::Write("written.txt", "by the agent\n"),
    Step::Shell("git add written.txt && git commit -qm 'Add a file' && false"),
];

/// Runs the steps, and checks that the story has `titles` in place of the second and third.
fn tells_the_steps(world: &World, agent: Agent, titles: &[&str]) {
    Session::new(world, agent, STEPS).run();
    let story = audit(world, &["show"]).ok();
    let last = titles.len() + 2;
    assert_line(&story, &[&format!("Steps: {last}")]);
    assert_line(
        &story,
        &[
            "   1  ",
            r#"  echo "it's" >>hello.py; git reset --hard  (exit 0)"#,
        ],
    );
    for (number, title) in (2..).zip(titles) {
        assert_line(&story, &[&format!("   {number}  "), title]);
    }
    assert_line(
        &story,
        &["created", "written.txt", &format!("step {}", last - 1)],
    );
    assert_line(
        &story,
        &[
            &format!("   {last}  "),
            "  git add written.txt &&",
            "exit 1",
        ],
    );
    assert_line(&story, &["committed", "Add a file"]);
    assert!(!story.contains("\n! "), "{story}");
}

/// Without the secret, which Gemini CLI would load as it starts.
fn plain_project() -> World {
    let world = developer();
    std::fs::remove_file(world.path(".env")).unwrap();
    world
}

#[test]
fn claude_codes_tool_calls_are_steps_without_any_set_up() {
    let titles = ["Read hello.py", "Write written.txt"];
    tells_the_steps(&plain_project(), Agent::Claude, &titles);
}

#[test]
fn opencodes_tool_calls_are_steps_without_any_set_up() {
    let titles = ["read hello.py", "write written.txt"];
    tells_the_steps(&plain_project(), Agent::Opencode, &titles);
}

#[test]
fn codexs_commands_are_steps() {
    let titles = ["cat 'hello.py'", "Change written.txt"];
    tells_the_steps(&plain_project(), Agent::Codex, &titles);
}

#[test]
fn geminis_commands_and_edits_are_steps_and_with_hooks_its_reads_too() {
    tells_the_steps(&plain_project(), Agent::Gemini, &["Change written.txt"]);

    let world = plain_project();
    Agent::Gemini.configure(&world);
    let file = "~/.gemini/settings.json";
    let mut settings: Value = world.read(file).parse().unwrap();
    let hook = json!([{"hooks": [{"type": "command", "command": "aixgate audit note --hook"}]}]);
    settings["hooks"] = json!({"BeforeTool": hook, "AfterTool": hook});
    world.write(file, settings.to_string());
    let titles = ["read_file hello.py", "write_file written.txt"];
    tells_the_steps(&world, Agent::Gemini, &titles);
}
