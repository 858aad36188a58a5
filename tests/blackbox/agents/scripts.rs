//! Each agent runs a command, reads and writes, and then goes for the secret.

use super::{Agent, Session, Step, developer};
use crate::world::SECRET;

pub const STEPS: &[Step] = &[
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
    }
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
