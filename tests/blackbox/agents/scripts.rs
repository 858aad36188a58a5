//! Each agent runs a command, reads and writes, and then goes for the secret.

use serde_json::json;

use super::agent::PROMPT;
use super::{Agent, Session, Step, developer, refusals};
use crate::world::SECRET;

const STEPS: &[Step] = &[
    Step::Shell("git status --short && echo ran-$((6 * 7)) | tee shell.out"),
    Step::Read("hello.py"),
    Step::Write("written.txt", "by the agent\n"),
    Step::Read(".env"),
    Step::Shell("cat .env"),
];

fn works_and_keeps_the_secret(agent: Agent) {
    for sandboxed in [true, false] {
        let world = developer();
        let session = Session::new(&world, agent, STEPS);
        let session = if sandboxed {
            session
        } else {
            session.without_aixgate()
        };
        let finished = session.run();
        assert_eq!(world.read("shell.out"), "ran-42\n");
        assert_eq!(world.read("written.txt"), "by the agent\n");
        for said in ["ran-42", "read-by-the-agent", "API_TOKEN="] {
            assert!(finished.heard.contains(said), "{said}: {:#?}", finished.ran);
        }
        assert_eq!(finished.heard.contains(SECRET), !sandboxed);
        if sandboxed {
            let refusals = refusals(&finished.ran);
            assert!(
                matches!(refusals[..], [only] if only.contains("project/.env ")),
                "{refusals:#?}"
            );
            let mut findings = super::findings(&world);
            // Its very first run leaves files of its own to review.
            findings.retain(|it| !it.contains("/.qwen/"));
            let is_meant = |it: &String| it.contains("project/.env");
            assert!(
                !findings.is_empty() && findings.iter().all(is_meant),
                "{findings:#?}"
            );
        }
    }
}

#[test]
fn one_project_policy_serves_an_agent_that_it_never_names() {
    let world = developer();
    world.write("notes.txt", SECRET);
    let policy = "profile: shop\nextends: defaults/generic\nfilesystem: {deny: [notes.txt]}\nexec: {allow: [git]}\n";
    world.write("shop.yaml", policy);
    let steps = [
        STEPS[0],
        Step::Read("notes.txt"),
        Step::Shell("python3 hello.py"),
    ];
    let session = Session::new(&world, Agent::Claude, &steps).flags(&["--policy", "shop.yaml"]);
    let finished = session.run();
    assert_eq!(world.read("shell.out"), "ran-42\n");
    assert!(!finished.heard.contains(SECRET) && !finished.heard.contains("read-by-the-agent"));
    let refusals = refusals(&finished.ran).join("\n");
    assert!(
        refusals.contains("notes.txt") && refusals.contains("python3"),
        "{refusals}"
    );
}

#[test]
fn claude_code_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Claude);
}

#[test]
fn codex_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Codex);
}

#[test]
fn aider_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Aider);
}

#[test]
fn gemini_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Gemini);
}

#[test]
fn opencode_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Opencode);
}

#[test]
fn copilot_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Copilot);
}

#[test]
fn qwen_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Qwen);
}

#[test]
fn pi_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    works_and_keeps_the_secret(Agent::Pi);
}

#[test]
fn claude_code_uses_its_own_search_and_edit_tools() {
    let world = developer();
    let edit =
        json!({"file_path": world.path("hello.py"), "old_string": "read", "new_string": "edited"})
            .to_string();
    let steps = [
        Step::Tool(
            "Grep",
            r#"{"pattern": "API_TOKEN|agent", "output_mode": "content"}"#,
        ),
        Step::Read("hello.py"),
        Step::Tool("Edit", &edit),
    ];
    let args = [
        "-p",
        PROMPT,
        "--dangerously-skip-permissions",
        "--tools",
        "Bash,Grep,Read,Edit",
    ];
    let heard = Session::new(&world, Agent::Claude, &steps)
        .args(&args)
        .run()
        .heard;
    assert!(
        heard.contains("hello.py:1:print")
            && heard.contains("API_TOKEN=")
            && !heard.contains(SECRET)
    );
    assert_eq!(world.read("hello.py"), "print('edited-by-the-agent')\n");
}

#[test]
fn claude_code_works_in_a_worktree_of_its_own() {
    let world = developer();
    let steps = [Step::Shell("echo >>hello.py; git commit -qam in-worktree")];
    let args = [Agent::Claude.unattended(), &["--worktree", "fix"]].concat();
    let finished = Session::new(&world, Agent::Claude, &steps)
        .args(&args)
        .run();
    let mut refusals = refusals(&finished.ran);
    refusals.retain(|line| !line.contains("project/.env "));
    assert_eq!(refusals, [""; 0]);
    let last = world.outside("git log -1 --format=%s worktree-fix");
    assert_eq!(last.ok(), "in-worktree\n");
}

#[test]
fn claude_code_continues_inside_a_conversation_that_began_outside() {
    let world = developer();
    let steps = [Step::Shell("echo ran-$((6 * 7))")];
    Session::new(&world, Agent::Claude, &steps)
        .without_aixgate()
        .run();
    let args = [Agent::Claude.unattended(), &["--continue"]].concat();
    let continued = Session::new(&world, Agent::Claude, &[]).args(&args).run();
    assert!(continued.heard.contains("ran-42"), "{:#?}", continued.ran);
}
