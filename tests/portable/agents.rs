//! The real agents on a Mac, against the scripted model. On Linux `tests/blackbox/agents` does this.

#[path = "../blackbox/agents/agent.rs"]
mod agent;
#[path = "../blackbox/agents/session.rs"]
mod session;

use self::agent::{Agent, Step};
use self::session::Session;
use crate::world::{SECRET, World};

/// One test, as every session's model listens on the same port.
#[test]
#[ignore = "macOS cannot keep the agents off the network, so this is for a throwaway machine"]
fn each_agent_works_and_the_secret_reaches_the_model_only_without_aixgate() {
    let steps = [
        Step::Shell("git status --short && echo ran-$((6 * 7))"),
        Step::Write("written.txt", "by the agent\n"),
        Step::Shell("cat .env"),
    ];
    for agent in [
        Agent::Claude,
        Agent::Codex,
        Agent::Gemini,
        Agent::Opencode,
        Agent::Copilot,
    ] {
        for sandboxed in [false, true] {
            let world = World::new();
            world.write(".env", format!("API_TOKEN={SECRET}\n"));
            world
                .outside("git init -q && git commit -q --allow-empty -m one")
                .ok();
            let session = Session::new(&world, agent, &steps);
            let finished = match sandboxed {
                true => session.run(),
                false => session.without_aixgate().run(),
            };
            assert!(
                finished.heard.contains("ran-42"),
                "{agent:?}: {:#?}",
                finished.ran
            );
            assert_eq!(world.read("written.txt"), "by the agent\n", "{agent:?}");
            assert_eq!(finished.heard.contains(SECRET), !sandboxed, "{agent:?}");
        }
    }
}
