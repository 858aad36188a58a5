use std::path::Path;

use super::{GENERIC, entry, expect, policy};
use crate::policy::Access::{Checked, Hidden, Passage, Read, Stub, Write};
use crate::resolve::profiles::{BUILT_IN, built_in};

#[test]
fn generic_opens_the_project_and_little_else() {
    expect(
        &policy(&[GENERIC]),
        &[
            (
                Write,
                &[
                    "/h/p/",
                    "/h/p/src/a.rs",
                    "/h/p/link@",
                    "/h/p/.env.example",
                    "/h/p/.env/",
                    "/h/p/.env/bin/python@",
                    "/h/p/node_modules/x/.env",
                    "/h/p/tests/server.key",
                    "/h/.cache/p/cargo/x/.env",
                ],
            ),
            (
                Stub,
                &[
                    "/h/p/.env",
                    "/h/p/.env@",
                    "/h/p/a/b/.env.local",
                    "/h/p/vendor/.env",
                    "/h/p/.aws/credentials",
                ],
            ),
            (
                Read,
                &[
                    "/usr/bin/git",
                    "/etc/passwd",
                    "/h/.gitconfig",
                    "/h/.cargo/bin/cargo",
                    "/h/.rustup/settings.toml",
                ],
            ),
            (Passage, &["/", "/h/", "/h/.cargo/"]),
            (
                Hidden,
                &[
                    "/h/other/",
                    "/h/other/.env",
                    "/h/Documents/",
                    "/h/.ssh/",
                    "/h/.ssh/id_rsa",
                    "/h/.aws/credentials",
                    "/h/.npmrc",
                    "/h/.cargo/credentials.toml",
                    "/h/p/id_ed25519",
                    "/h/p/tls/server.key",
                    "/etc/shadow",
                ],
            ),
        ],
    );
}

#[test]
fn generic_guards_what_runs_later() {
    expect(
        &policy(&[GENERIC]),
        &[
            (
                Write,
                &[
                    "/h/p/.git/",
                    "/h/p/.git/hooks/",
                    "/h/p/.git/hooks/pre-push.sample",
                    "/h/p/.git/config.lock",
                    "/h/p/.git/refs/heads/config",
                    "/h/p/.git/refs/heads/hooks/x",
                    "/h/p/.git/tAb3xYz@",
                    "/h/p/.vscode/",
                    "/h/p/node_modules/x/.vscode/settings.json",
                    "/h/p/node_modules/x/.vscode@",
                ],
            ),
            (
                Checked,
                &[
                    "/h/p/.git/config",
                    "/h/p/sub/.git",
                    "/h/p/.git/modules/m/tAb3xYz@",
                    "/h/p/.git/modules/a/b/config",
                    "/h/p/.git/worktrees/w/config",
                    "/h/p/.git/worktrees/w/commondir",
                    "/h/p/.git/commondir",
                    "/h/p/r.git/config",
                    "/h/p/.git/modules/m/tAb3xYz@",
                    "/h/p/.claude/settings.local.json",
                ],
            ),
            (
                Read,
                &[
                    "/h/p/.git/hooks/pre-commit",
                    "/h/p/a/.git/modules/m/hooks/post-checkout",
                    "/h/p/.git/worktrees/w/hooks/x",
                    "/h/p/r.git/hooks/update",
                    "/h/p/.mcp.json",
                    "/h/p/a/.envrc",
                    "/h/p/.claude/settings.json",
                    "/h/p/.vscode/tasks.json",
                ],
            ),
            (
                Read,
                &[
                    "/h/p/.git@",
                    "/h/p/a/.claude@",
                    "/h/p/.vscode@",
                    "/h/p/.git/hooks@",
                    "/h/p/.git/config@",
                    "/h/p/.git/modules@",
                    "/h/p/.git/modules/a/b@",
                    "/h/p/.git/modules/testing@",
                ],
            ),
        ],
    );
}

#[test]
fn default_hides_what_generic_redacts() {
    expect(
        &policy(&[GENERIC, built_in("default").unwrap().text]),
        &[
            (
                Hidden,
                &[
                    "/h/p/.env",
                    "/h/p/sub/.env.local",
                    "/h/.aws/",
                    "/h/.aws/credentials",
                ],
            ),
            (
                Write,
                &[
                    "/h/p/.env.example",
                    "/h/p/.env/",
                    "/h/p/.env/lib/site-packages/x/.env",
                ],
            ),
        ],
    );
}

#[test]
fn claude_sees_only_this_projects_transcripts() {
    expect(
        &policy(&[GENERIC, built_in("claude-code").unwrap().text]),
        &[
            (
                Write,
                &[
                    "/h/.claude/",
                    "/h/.claude/projects/",
                    "/h/.claude/projects/-h-p/1.jsonl",
                    "/h/.claude.json.tmp.1.2",
                    "/h/.claude.json.lock/",
                ],
            ),
            (Checked, &["/h/.claude.json"]),
            (
                Read,
                &[
                    "/h/.claude/hooks/x.sh",
                    "/h/.claude@",
                    "/h/.claude.json@",
                    "/h/.claude/projects/-h-p@",
                ],
            ),
            (
                Hidden,
                &[
                    "/h/.claude/projects/-h-p-other/",
                    "/h/.claude/projects/-h-q/1.jsonl",
                ],
            ),
        ],
    );
}

#[test]
fn git_settings_change_only_where_they_name_no_command() {
    let policy = policy(&[GENERIC]);
    let change =
        |new: &str| policy.check_change(Path::new("/h/p/.git/config"), None, Some(new.as_bytes()));
    assert_eq!(
        change("[core]\nbare=false\n[remote \"o\"]\nurl=../r\n[branch \"m\"]\nremote=o"),
        Ok(())
    );
    for key in [
        "core]fsmonitor",
        "core]hooksPath",
        "alias]x",
        "filter \"f\"]clean",
        "include]path",
        "remote \"o\"]uploadpack",
    ] {
        assert!(change(&format!("[{key}=evil")).is_err(), "{key}");
    }
    assert!(policy.checked_in_place(Path::new("/h/p/w/.git")));
    assert!(!policy.checked_in_place(Path::new("/h/p/.git/config")));
}

#[test]
fn a_rename_carries_only_what_keeps_its_verdict() {
    let policy = policy(&[GENERIC, "filesystem: {deny: [private/key]}"]);
    for (from, to, carried) in [
        ("/h/p/a/x", "/h/p/b/x", true),
        ("/h/p/a/.git/config", "/h/p/b/.git/config", true),
        ("/h/p/a/.git/hooks/", "/h/p/b/.git/hooks/", true),
        ("/h/p/a/.env", "/h/p/b/.env", true),
        (
            "/h/p/node_modules/.t/.envrc",
            "/h/p/node_modules/x/.envrc",
            true,
        ),
        ("/h/p/a/.env", "/h/p/node_modules/a/.env", false),
        ("/h/p/private/key", "/h/p/public/key", false),
        ("/h/p/public/key", "/h/p/private/key", false),
        ("/h/p/.git/config", "/h/p/x/config", false),
        ("/h/p/x/config", "/h/p/.git/config", false),
        ("/h/p/x/hooks@", "/h/p/.git/hooks@", false),
        ("/h/p/x/settings.json", "/h/p/.claude/settings.json", false),
        (
            "/h/p/a/.claude/settings.json",
            "/h/p/.claude/settings.json",
            false,
        ),
    ] {
        let ((from, kind), (to, _)) = (entry(from), entry(to));
        assert_eq!(
            policy.carry(from, to, kind).is_ok(),
            carried,
            "{from:?} to {to:?}"
        );
    }
}

#[test]
fn each_profiles_direct_folders_can_be_mounted() {
    for profile in BUILT_IN {
        let mut policy = policy(&[GENERIC, profile.text]);
        policy.plan_direct(false, &|_| true).unwrap();
        let has_database = ["codex", "opencode"].contains(&profile.name);
        assert_eq!(policy.direct().iter().any(|it| it.writable), has_database);
    }
}
