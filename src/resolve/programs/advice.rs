//! What to tell the user when an agent is started in a way that cannot work in the sandbox.

use std::ffi::OsString;

use crate::resolve::{StateFolders, profiles};

const CODEX_SANDBOX: &str = "Codex's own sandbox cannot start inside aixgate's, so the commands that it runs will fail. \
Add `--sandbox danger-full-access`. That gives up Codex's limits on what commands write and reach on the network, \
and the questions it asks at those limits; aixgate's policy still holds";

const CODEX_DAEMON: &str = "Codex cannot share its background server with sessions outside the sandbox. \
Add `--no-daemon`. That gives up only sessions that go on after you leave";

/// `passed` is the environment that the command will get.
pub fn advice(argv: &[OsString], passed: &[(OsString, OsString)]) -> Vec<String> {
    let agent = argv.first().and_then(|name| profiles::agent(name));
    if agent.is_none_or(|agent| agent.name != "codex") {
        return Vec::new();
    }
    let args: Vec<_> = argv.iter().skip(1).filter_map(|arg| arg.to_str()).collect();
    let state = StateFolders::given(&std::env::home_dir().unwrap_or_default(), passed);
    let settings = crate::yaml::read(&state.path(".codex/config.toml")).unwrap_or_default();
    let settings = toml::from_slice(&settings).unwrap_or_default();
    for_codex(&args, &settings).map(str::to_owned).collect()
}

fn for_codex(
    args: &[&str],
    settings: &serde_json::Value,
) -> impl Iterator<Item = &'static str> + use<> {
    let has = |words: &[&str]| args.iter().any(|arg| words.contains(arg));
    let mentions = |text: &str| args.iter().any(|arg| arg.contains(text));
    let runs_nothing = has(&[
        "login",
        "logout",
        "mcp",
        "features",
        "completion",
        "help",
        "--help",
        "-h",
        "--version",
        "-V",
    ]);
    let sandbox_is_off = mentions("danger-full-access")
        || has(&["--yolo", "--dangerously-bypass-approvals-and-sandbox"])
        || settings["sandbox_mode"] == "danger-full-access" && !has(&["--sandbox", "-s"]);
    let daemon_is_off = has(&["--no-daemon", "exec", "e", "review", "app-server"])
        || settings["features"]["daemon_auto_start"] == false;
    [
        (CODEX_SANDBOX, sandbox_is_off),
        (CODEX_DAEMON, daemon_is_off),
    ]
    .into_iter()
    .filter_map(move |(advice, heeded)| (!runs_nothing && !heeded).then_some(advice))
}
