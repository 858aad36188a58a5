//! What the agents are told as they start, and what Claude Code keeps beside the project.

use super::{Agent, Session, Step, developer, refusals};
use crate::world::SECRET;

const NOTICE: &str = "Do not work round a refusal";
const STEP: &[Step] = &[Step::Shell("true")];

/// The user's own instructions, in `settings`, must reach the model beside the notice.
fn is_told(agent: Agent, settings: &str, change: impl Fn(String) -> String) {
    let world = developer();
    agent.configure(&world);
    world.write("own.md", "THE-USERS-OWN-WORDS");
    let before = std::fs::read_to_string(world.path(settings)).unwrap_or_default();
    let changed = change(before);
    world.write(settings, &changed);
    let heard = Session::new(&world, agent, STEP).run().heard;
    assert!(heard.contains(NOTICE) && heard.contains("THE-USERS-OWN-WORDS"));
    assert_eq!(world.read(settings), changed);
}

#[test]
fn claude_code_is_told() {
    is_told(Agent::Claude, "CLAUDE.md", |_| "@own.md".into());
}

#[test]
fn codex_is_told() {
    let own = |rest| format!("developer_instructions = 'THE-USERS-OWN-WORDS'\n{rest}");
    is_told(Agent::Codex, "~/.codex/config.toml", own);
}

#[test]
fn gemini_is_told() {
    is_told(Agent::Gemini, "GEMINI.md", |_| "THE-USERS-OWN-WORDS".into());
}

#[test]
fn opencode_is_told() {
    let own = |rest: String| rest.replacen('{', r#"{"instructions":["own.md"],"#, 1);
    is_told(Agent::Opencode, "~/.config/opencode/opencode.json", own);
}

#[test]
fn copilot_qwen_and_pi_are_told() {
    for agent in [Agent::Copilot, Agent::Qwen, Agent::Pi] {
        is_told(agent, "AGENTS.md", |_| "THE-USERS-OWN-WORDS".into());
    }
}

#[test]
fn aider_is_told() {
    is_told(Agent::Aider, "~/.aider.conf.yml", |rest| {
        rest + "read: [own.md]\n"
    });
}

#[test]
fn claude_code_is_told_when_it_resumes_or_has_a_prompt_of_the_users() {
    let world = developer();
    let session = || Session::new(&world, Agent::Claude, &[]);
    assert!(
        !session()
            .flags(&["--no-notice"])
            .run()
            .heard
            .contains(NOTICE)
    );
    assert!(
        session()
            .args(&["--continue", "-p", "Go on."])
            .run()
            .heard
            .contains(NOTICE)
    );
    let own = session()
        .args(&["--append-system-prompt", "OWN-WORDS", "-p", "Go."])
        .run();
    assert!(own.heard.contains(NOTICE) && own.heard.contains("OWN-WORDS"));
}

#[test]
fn claude_code_has_the_repositorys_memory_in_a_linked_worktree_and_an_added_folder() {
    let world = developer();
    world.outside("git worktree add -q ../linked").ok();
    let slug = (world.project.to_str().unwrap()).replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let kept = format!("~/.claude/projects/{slug}");
    world.write(&format!("{kept}/memory/MEMORY.md"), "- REMEMBERED-EARLIER");
    world.write(&format!("{kept}/old.jsonl"), SECRET);
    world.write("~/work/lib/a.txt", "IN-THE-ADDED-FOLDER");
    let new = world.path(&format!("{kept}/memory/new.md"));
    let search = format!("cat {kept}/old.jsonl");
    let steps = [
        Step::Write(new.to_str().unwrap(), "noted\n"),
        Step::Read("../lib/a.txt"),
        Step::Shell(&search),
    ];
    let args = [Agent::Claude.unattended(), &["--add-dir", "../lib"]].concat();
    let session = Session::new(&world, Agent::Claude, &steps).args(&args);
    let done = session.within("~/work/linked").run();
    assert!(
        done.heard.contains("REMEMBERED-EARLIER") && done.heard.contains("IN-THE-ADDED-FOLDER")
    );
    assert!(!done.heard.contains(SECRET), "{:?}", refusals(&done.ran));
    assert!(std::fs::read_to_string(new).unwrap().contains("noted"));
}
