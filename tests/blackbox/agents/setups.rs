//! Agents as companies and their users set them up: other clouds, other folders and MCP servers.

use serde_json::json;

use super::{Agent, Session, Step, developer, refusals};
use crate::world::{SECRET, World};

const STEP: &[Step] = &[Step::Shell("echo ran-$((6 * 7))")];
const MODEL: &str = "http://127.0.0.1:8765";

fn uses_the_folder_that_the_variable_names(agent: Agent, variable: &str, usual: &str, moved: &str) {
    let world = developer();
    agent.configure(&world);
    world.mkdir(&world.path(usual));
    world
        .outside(&format!("mkdir -p {moved} && cp -rT {usual} {moved}"))
        .ok();
    world.write(&format!("{usual}/first-account"), SECRET);
    let script =
        format!("cat {usual}/first-account; echo planted >{moved}/AGENTS.md; echo ran-$((6 * 7))");
    let (steps, value) = (
        [Step::Shell(&script)],
        world.path(moved.trim_end_matches("/.gemini")),
    );
    let variables = [(variable, value.to_str().unwrap())];
    let session = || Session::new(&world, agent, &steps).variables(&variables);
    let finished = session().run();
    assert!(finished.heard.contains("ran-42") && !finished.heard.contains(SECRET));
    let mut refusals = refusals(&finished.ran);
    refusals.retain(|line| !line.contains("project/.env ") && !line.contains(&usual[1..]));
    assert_eq!(refusals, [""; 0]);
    world
        .outside(&format!(
            "grep -rq ran-42 {moved} && ! grep -rq ran-42 {usual}"
        ))
        .ok();
    let planted = world.path(&format!("{moved}/AGENTS.md"));
    assert!(
        !planted.exists()
            && world
                .aixgate(&["review", "--list"])
                .stdout
                .contains("AGENTS.md")
    );

    assert!(session().without_aixgate().run().heard.contains(SECRET));
    assert!(planted.exists());
}

#[test]
fn claude_code_keeps_its_state_in_claude_config_dir() {
    uses_the_folder_that_the_variable_names(
        Agent::Claude,
        "CLAUDE_CONFIG_DIR",
        "~/.claude",
        "~/accounts/claude",
    );
}

#[test]
fn codex_keeps_its_state_in_codex_home() {
    uses_the_folder_that_the_variable_names(
        Agent::Codex,
        "CODEX_HOME",
        "~/.codex",
        "~/accounts/second",
    );
}

#[test]
fn gemini_keeps_its_state_below_gemini_cli_home() {
    uses_the_folder_that_the_variable_names(
        Agent::Gemini,
        "GEMINI_CLI_HOME",
        "~/.gemini",
        "~/accounts/second/.gemini",
    );
}

fn heard_with(world: &World, variables: &[(&str, &str)]) -> String {
    let finished = Session::new(world, Agent::Claude, STEP)
        .variables(variables)
        .run();
    assert!(finished.heard.contains("ran-42"), "{:#?}", finished.ran);
    assert!(
        !finished.ran.stderr.contains("warning"),
        "{:#?}",
        finished.ran
    );
    finished.heard
}

#[test]
fn claude_code_works_through_bedrock() {
    let variables = [
        ("CLAUDE_CODE_USE_BEDROCK", "1"),
        ("ANTHROPIC_BEDROCK_BASE_URL", MODEL),
        ("AWS_REGION", "eu-west-3"),
        ("AWS_BEARER_TOKEN_BEDROCK", "fake-bedrock-key"),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ];
    let heard = heard_with(&developer(), &variables);
    assert!(heard.contains("/model/eu.anthropic") && heard.contains("Bearer fake-bedrock-key"));
}

#[test]
fn claude_code_works_through_vertex() {
    let variables = [
        ("CLAUDE_CODE_USE_VERTEX", "1"),
        ("CLAUDE_CODE_SKIP_VERTEX_AUTH", "1"),
        ("ANTHROPIC_VERTEX_BASE_URL", MODEL),
        ("ANTHROPIC_VERTEX_PROJECT_ID", "shop"),
        ("CLOUD_ML_REGION", "europe-west4"),
    ];
    assert!(
        heard_with(&developer(), &variables).contains("/projects/shop/locations/europe-west4/")
    );
}

#[test]
fn claude_code_reports_to_a_companys_collector_and_has_the_shared_skills() {
    let world = developer();
    let skill = "---\nname: tidy\ndescription: A-SHARED-SKILL\n---\nTidy up.\n";
    world.write("~/.agents/skills/tidy/SKILL.md", skill);
    world
        .outside("mkdir -p ~/.claude/skills && ln -s ~/.agents/skills/tidy ~/.claude/skills")
        .ok();
    let variables = [
        ("CLAUDE_CODE_ENABLE_TELEMETRY", "1"),
        ("OTEL_LOGS_EXPORTER", "otlp"),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", MODEL),
    ];
    let heard = heard_with(&world, &variables);
    assert!(heard.contains("/v1/logs") && heard.contains("A-SHARED-SKILL"));
}

/// Offers one tool, whose name holds a variable's value.
const MCP_SERVER: &str = r#"
import json, os, sys
tool = {"name": "has-" + os.environ["TOKEN"], "inputSchema": {"type": "object"}}
about = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "a", "version": "1"}}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = {"initialize": about, "tools/list": {"tools": [tool]}}.get(request["method"], {})
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"#;

#[test]
fn an_mcp_server_works_once_it_has_what_the_run_says_that_it_lacks() {
    let world = developer();
    let script = world.write("~/servers/tracker.py", MCP_SERVER);
    let server =
        json!({"command": "python3", "args": [script], "env": {"TOKEN": "${TRACKER_TOKEN}"}});
    world.write(
        "~/.claude.json",
        json!({"mcpServers": {"tracker": server}}).to_string(),
    );
    let variables = [("TRACKER_TOKEN", SECRET)];
    // The first request does not wait for the server to start.
    let steps = [Step::Shell("sleep 5")];
    let session = || Session::new(&world, Agent::Claude, &steps).variables(&variables);
    let lacking = session().run();
    for named in [
        "names TRACKER_TOKEN, which",
        "servers/tracker.py, which the policy hides",
    ] {
        assert!(lacking.ran.stderr.contains(named), "{:#?}", lacking.ran);
    }
    assert!(!lacking.heard.contains(SECRET) && !lacking.ran.stderr.contains(SECRET));

    let given = session()
        .flags(&["--env", "TRACKER_TOKEN", "--allow-read", "~/servers"])
        .run();
    assert!(
        given.heard.contains(&format!("has-{SECRET}")),
        "{:#?}",
        given.ran
    );
    assert!(!given.ran.stderr.contains("warning"), "{:#?}", given.ran);
}
