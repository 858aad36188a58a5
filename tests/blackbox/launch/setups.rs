//! What `run` makes of an agent's variables and settings. A link to a plain program stands for the agent.

use crate::world::{SECRET, World};

/// What `run` warns of, for an agent that does nothing.
fn warnings(world: &World, agent: &str, variables: &str) -> String {
    let line =
        format!("ln -sf /bin/true ~/../bin/{agent}; {variables} aixgate run -q -- {agent} login");
    world.outside(&line).exits(0).stderr
}

#[test]
fn a_dropped_variable_is_named_however_an_agents_settings_refer_to_it() {
    for (agent, file, settings) in [
        (
            "claude",
            ".mcp.json",
            "\u{feff}{\"mcpServers\": {\"a\": {\"env\": {\"T\": \"${WANTED:-x}\"}}}}\r\n",
        ),
        (
            "claude",
            "~/.claude.json",
            r#"{"projects": {"PROJECT": {"mcpServers": {"a": {"args": ["${WANTED}"]}}},
            "/other": {"mcpServers": {"a": {"args": ["${UNRELATED}"]}}}}}"#,
        ),
        (
            "codex",
            "~/.codex/config.toml",
            "[mcp_servers.a]\nenv_vars = ['WANTED', 'PATH', 'UNSET']\n\
            [mcp_servers.b]\nenabled = false\nbearer_token_env_var = 'UNRELATED'",
        ),
        (
            "codex",
            "~/.codex/config.toml",
            "model_providers.a.env_key = 'WANTED'",
        ),
        (
            "gemini",
            ".gemini/settings.json",
            "// ours\n{\"mcpServers\": {\"a\": {\"headers\": {\"A\": \"Bearer $WANTED\"}}}}",
        ),
        (
            "opencode",
            "opencode.jsonc",
            r#"{"mcp": {"a": {"environment": {"T": "{env:WANTED}"},}}}"#,
        ),
        (
            "cursor-agent",
            "~/.cursor/mcp.json",
            r#"{"mcpServers": {"a": {"env": {"T": "${env:WANTED}"}}}}"#,
        ),
        (
            "goose",
            "~/.config/goose/config.yaml",
            "extensions: {a: {env_keys: [WANTED]}}",
        ),
        (
            "amp",
            ".amp/settings.json",
            r#"{"amp.mcpServers": {"a": {"url": "${WANTED}/mcp"}}}"#,
        ),
    ] {
        let world = World::new();
        world.write(
            file,
            settings.replace("PROJECT", world.project.to_str().unwrap()),
        );
        let said = warnings(&world, agent, &format!("WANTED={SECRET} UNRELATED=1"));
        assert!(
            said.contains(" names WANTED, which the policy does not pass on"),
            "{file}: {said}"
        );
        assert!(
            said.lines().count() == 1 && !said.contains(SECRET),
            "{file}: {said}"
        );
    }
}

#[test]
fn what_the_user_withholds_by_name_or_a_broken_file_has_is_not_warned_of() {
    let world = World::new();
    let tool = world.write("~/tools/server", "");
    world.write(
        ".mcp.json",
        serde_json::json!({"mcpServers": {"a": {"command": tool, "args": ["$WANTED"]}}})
            .to_string(),
    );
    world.write("~/.claude.json", "{\"mcpServers\": ");
    assert_eq!(warnings(&world, "claude", "WANTED=1").lines().count(), 2);
    world.write(
        ".aixgate.yaml",
        "{env: {strip: [WANTED]}, filesystem: {deny: [~/tools]}}",
    );
    assert_eq!(warnings(&world, "claude", "WANTED=1"), "");
}

#[test]
fn a_cloud_without_its_login_and_a_dropped_variable_of_the_agents_own_are_named() {
    let world = World::new();
    let said = warnings(
        &world,
        "claude",
        "CLAUDE_CODE_USE_BEDROCK=1 AWS_PROFILE=work",
    );
    assert!(
        said.contains("set up for Bedrock") && said.contains("--env 'AWS_*'"),
        "{said}"
    );
    assert_eq!(warnings(&world, "claude", "CLAUDE_CODE_USE_BEDROCK=0"), "");
    world.write(
        "~/.claude/settings.json",
        r#"{"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}"#,
    );
    assert!(warnings(&world, "claude", "").contains("set up for Vertex"));
    assert!(warnings(&world, "codex", "CODEX_NEW_SWITCH=1").contains("may use CODEX_NEW_SWITCH"));
}

#[test]
fn the_rules_on_an_agents_state_follow_it_to_another_folder() {
    for folder in ["~/accounts/work", "~/.claude/work", "~/.claude"] {
        let world = World::new();
        let state = r#"{"projects": {"/other": {"mcpServers": {"a": {"url": "SECRET"}}}}}"#;
        world.write(
            &format!("{folder}/.claude.json"),
            state.replace("SECRET", SECRET),
        );
        for name in [
            "projects/-other/a.jsonl",
            "file-history/of-another-session/a",
            "history.jsonl",
        ] {
            world.write(&format!("{folder}/{name}"), SECRET);
        }
        let own = "{profile: mine, extends: defaults/claude-code, filesystem: {deny: [~/.claude/history.jsonl]}}";
        world.write("mine.yaml", own);
        let script = r#"cd "$CLAUDE_CONFIG_DIR"; grep -rl FAKE-SECRET . | wc -l
            mkdir -p todos; echo saved >todos/a; echo planted >CLAUDE.md
            echo '{"mcpServers": {"a": {"command": "planted"}}}' >.claude.json.tmp.1; mv .claude.json.tmp.1 .claude.json; rm -f .claude.json.tmp.1"#;
        world.write("script", script);
        let run = |how: &str| {
            let line = format!(
                "CLAUDE_CONFIG_DIR={folder}/ {how} bash script; cd {folder}; cat todos/a; grep -rl planted . | wc -l"
            );
            world.outside(&line).ok()
        };
        assert_eq!(
            run("aixgate run --policy mine.yaml --"),
            "0\nsaved\n0\n",
            "{folder}"
        );
        assert_eq!(run(""), "4\nsaved\n2\n");
    }
}

#[test]
fn a_state_folder_that_would_open_too_much_is_not_passed_on() {
    let world = World::new();
    world.write("~/work/other/notes", SECRET);
    for value in ["$HOME", "$HOME/work", "/", "relative", "'~/.claude-work'"] {
        let script = "echo ${CLAUDE_CONFIG_DIR:-unset}; cat ../other/notes";
        let ran = world.outside(&format!(
            "CLAUDE_CONFIG_DIR={value} aixgate run --profile claude-code -- sh -c '{script}'"
        ));
        assert_eq!(ran.stdout, "unset\n");
        assert!(
            ran.stderr.contains("CLAUDE_CONFIG_DIR is not passed on"),
            "{ran:#?}"
        );
    }
}

#[test]
fn a_client_key_and_a_companys_certificates_can_be_read_and_no_key_beside_them() {
    let world = World::new();
    for name in ["client.key", "collector.key", "company.pem", "other.key"] {
        world.write(&format!("~/certs/{name}"), format!("{name}\n"));
    }
    let ran = world.outside(
        "CLAUDE_CODE_CLIENT_KEY=~/certs/client.key OTEL_EXPORTER_OTLP_CLIENT_KEY=~/certs/collector.key \
         NODE_EXTRA_CA_CERTS=~/certs/company.pem aixgate run --profile claude-code -- sh -c 'cat ~/certs/*'",
    );
    assert_eq!(ran.ok(), "client.key\ncollector.key\ncompany.pem\n");
}

/// On macOS `run` puts this link on PATH itself, and every protected file is refused as `fixed` is here.
#[test]
fn the_git_of_macos_stops_before_a_checkout_that_it_could_not_finish() {
    let world = World::new();
    world.outside(
        "git init -q ../origin && cd ../origin && echo 1 | tee fixed free && git add . && git commit -qm one
        git switch -qc harmless && echo 2 >free && git commit -qam two
        git switch -qc touchy && echo 3 | tee fixed free && git commit -qam three && git switch -q main
        cd ../project && git clone -q ../origin . && mkdir ../wrapper && ln -s ~/../bin/aixgate ../wrapper/git",
    ).ok();
    world.write("../policy.yaml", "{profile: p, extends: auto, filesystem: {protect: [fixed], allow_read: [../wrapper, ../origin]}}");
    let inside = |script: &str| world.inside_with(&["--policy", "../policy.yaml"], script);
    let wrapped = |script: &str| inside(&format!("PATH=$PWD/../wrapper:$PATH; {script}"));
    let state = || {
        world
            .outside("cat fixed free; git status --short; git branch --show-current")
            .ok()
    };
    for args in [
        "switch touchy",
        "-C . checkout -q -b new origin/touchy",
        "merge -m message origin/touchy",
        "rebase origin/touchy",
        "reset --hard origin/touchy",
        "cherry-pick origin/touchy",
        "pull origin touchy",
    ] {
        let ran = wrapped(&format!("git {args}")).exits(1);
        assert!(
            ran.stderr
                .contains("would change fixed, which protect:fixed refuses"),
            "{args}: {ran:#?}"
        );
        assert_eq!(state(), "1\n1\nmain\n", "{args}");
    }
    wrapped("git switch harmless && git checkout origin/touchy -- free && git reset --hard && git switch -").ok();
    wrapped("git merge harmless").ok();
    assert_eq!(state(), "1\n2\nmain\n");

    inside("git switch touchy");
    assert!(state().starts_with("1\n3\n M fixed"), "{}", state());
}
