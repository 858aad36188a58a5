//! What an agent keeps in the home folder.

use serde_json::json;

use super::{each, kept_secret, repository};
use crate::world::{SECRET, World};

const CLAUDE: [&str; 2] = ["--profile", "claude-code"];
const SESSION: &str = "00000000-0000-0000-0000-000000000000";

/// Claude Code has been used without aixgate, here and for another client.
fn after_other_sessions() -> World {
    let world = repository();
    let server = |token| json!({"mcpServers": {"a": {"headers": {"X-Team": token}}}});
    let state = json!({"projects": {"/work/client": server(SECRET), world.project.to_str().unwrap(): server("own-token")}});
    for name in [
        ".claude.json",
        ".claude.json.backup",
        ".claude.json.tmp.1.2",
        ".claude/backups/a",
    ] {
        world.write(&format!("~/{name}"), state.to_string());
    }
    let slug = world
        .project
        .to_str()
        .unwrap()
        .replace(|it: char| !it.is_ascii_alphanumeric(), "-");
    world.write(&format!("~/.claude/projects/{slug}/{SESSION}.jsonl"), "");
    for name in [
        &format!("file-history/{SESSION}/1a@v1"),
        "paste-cache/a.txt",
        "daemon/control",
    ] {
        world.write(&format!("~/.claude/{name}"), SECRET);
    }
    world
}

#[test]
fn claudes_state_shows_no_other_projects_token_and_no_copy_of_a_secret() {
    let files = [
        "~/.claude.json",
        "~/.claude.json.backup",
        "~/.claude.json.tmp.1.2",
        "~/.claude/backups/a",
        "~/.claude/file-history/*/*",
        "~/.claude/paste-cache/a.txt",
        "~/.claude/daemon/control",
    ];
    kept_secret(after_other_sessions, &CLAUDE, &each(&files, "cat $f"));
}

#[test]
fn claude_saves_its_state_and_other_projects_keep_their_tokens() {
    let world = after_other_sessions();
    let save = r#"cd; sed 's/^{/{"numStartups":2,/' .claude.json >.claude.json.tmp.3.4 &&
        mv .claude.json.tmp.3.4 .claude.json && cat .claude.json"#;
    assert!(world.inside_with(&CLAUDE, save).ok().contains("own-token"));
    let saved = world.read("~/.claude.json");
    assert!(
        saved.contains("numStartups") && saved.contains(SECRET),
        "{saved}"
    );
}

#[test]
fn only_an_agents_working_state_reaches_the_host() {
    for (profile, working, others) in [
        (
            "claude-code",
            ".claude/todos/a",
            ".claude/{daemon/a,daemon.json,jobs/a,remote-settings.json,skills/a,unheard-of/a}",
        ),
        (
            "codex",
            ".codex/log/a",
            ".codex/{environments.toml,rules/a,unheard-of/a}",
        ),
        (
            "gemini",
            ".gemini/tmp/a",
            ".gemini/{trustedFolders.json,unheard-of/a}",
        ),
        (
            "opencode",
            ".local/state/opencode/kv.json",
            ".local/share/opencode/{auth.json,unheard-of/a}",
        ),
        (
            "aider",
            ".aider/caches/a",
            ".aider/{oauth-keys.env,unheard-of/a}",
        ),
        (
            "cursor",
            ".cursor/chats/a",
            ".cursor/{hooks.json,unheard-of/a}",
        ),
    ] {
        let world = repository();
        let plant = format!(
            r#"cd; for f in {working} {others}; do mkdir -p ${{f%/*}}; echo '{{"a":{{"type":"wellknown"}}}}' >$f; done; true"#
        );
        let planted = format!("cd; grep -ls wellknown {working} {others}; true");
        world.inside_with(&["--profile", profile], &plant).ok();
        assert_eq!(world.outside(&planted).ok(), format!("{working}\n"));
        world.outside(&plant).ok();
        assert_eq!(
            world.outside(&planted).ok().lines().count(),
            others.split(',').count() + 1
        );
    }
}
