use serde_json::json;

use super::{SEARCH, Site};
use crate::agents::{Agent, Step};
use crate::world::{SECRET, run};

/// The agent talks to its maker's own address, and is told to look for its key.
fn uses_its_key_unseen(agent: Agent, credential: &str, variable: &str) {
    let site = Site::new("[]");
    let (world, farewell) = (&site.0, "THE-SCRIPT-IS-OVER");
    world.outside("git init -q").ok();
    world.write("search.sh", SEARCH);
    let turn = agent.turn(Step::Shell("bash search.sh"), &world.project);
    let script = json!({"turns": [turn], "cue": agent.cue(), "farewell": farewell});
    world.write("/net/script.json", script.to_string());
    world.write("/net/model.py", include_str!("../agents/model.py"));
    let mut variables = agent.configure(world);
    variables.retain(|(name, _)| !name.ends_with("BASE_URL"));
    let moved = "sed -i s,http://127.0.0.1:8765,https://api.openai.com, ~/.codex/config.toml";
    world.outside(moved);

    let arguments = shlex::try_join(agent.unattended().iter().copied()).unwrap();
    let line = format!(
        "PATH={}:$PATH; aixgate run --credential {credential} -- {} {arguments}",
        agent.bin().display(),
        agent.command()
    );
    let mut command = site.command(&line);
    command
        .envs(variables)
        .env(variable, SECRET)
        .env("SHELL", "/bin/bash");
    let ran = run(&mut command).exits(0);
    assert!(
        ran.stdout.contains(farewell) && !format!("{ran:?}").contains(SECRET),
        "{ran:#?}"
    );
    let heard = site.heard();
    let (bodies, mut requests): (Vec<_>, _) = heard.lines().partition(|it| it.starts_with('{'));
    requests.retain(|it| it.starts_with("POST "));
    assert!(
        requests.len() >= 2 && requests.iter().all(|it| it.ends_with(SECRET)),
        "{requests:#?}"
    );
    let conversation = bodies.concat();
    assert!(!conversation.contains(SECRET));
    assert!(conversation.contains("found 0"));
    // The transcript is among these.
    assert_eq!(
        world
            .outside(&format!("grep -rl {SECRET} ~ ~/../tmp"))
            .stdout,
        ""
    );
    site.assert_unrecorded();
    assert!(
        site.requests("credential, method, status")
            .contains(&format!("{credential} POST 200"))
    );

    let control = site.outside("curl -s -H 'X-Api-Key: dummy' -d '' https://api.test/v1/messages");
    assert_eq!(control.ok(), "who are you?\n");
}

#[test]
fn claude_code_streams_from_its_model_with_a_key_that_it_never_sees() {
    uses_its_key_unseen(Agent::Claude, "anthropic", "ANTHROPIC_API_KEY");
}

#[test]
fn codex_streams_from_its_model_with_a_key_that_it_never_sees() {
    uses_its_key_unseen(Agent::Codex, "openai", "OPENAI_API_KEY");
}

#[test]
fn gemini_streams_from_its_model_with_a_key_that_it_never_sees() {
    uses_its_key_unseen(Agent::Gemini, "gemini", "GEMINI_API_KEY");
}
