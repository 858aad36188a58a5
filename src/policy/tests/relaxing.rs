//! `hold`, `reveal`, `mask` and committed secrets.

use std::path::Path;

use super::{GENERIC, entry, expect, layered, policy, vars};
use crate::policy::Access::{Checked, Hidden, Passage, Read, Stub, Write};
use crate::policy::{Kind, Layer, Policy};
use crate::resolve::profiles::built_in;

#[track_caller]
fn expect_holding(policy: &Policy, holds: bool, paths: &[&str]) {
    for marked in paths {
        let (path, kind) = entry(marked);
        let ruling = policy.judge(path, kind);
        assert!(
            ruling.access < Write && ruling.holds == holds,
            "{marked}: {ruling:?}"
        );
    }
}

fn over_generic(layer: Layer, text: &str) -> Policy {
    layered(&vars(), &[(Layer::Own, GENERIC), (layer, text)]).unwrap()
}

#[test]
fn changes_to_the_projects_settings_are_held_and_structural_ones_refused() {
    let policy = policy(&[GENERIC]);
    expect_holding(
        &policy,
        true,
        &[
            "/h/p/.git/hooks/pre-commit",
            "/h/p/.git/hooks/pre-commit@",
            "/h/p/.git/config",
            "/h/p/.vscode/tasks.json",
            "/h/p/.claude@",
            "/h/p/.claude/hooks/",
            "/h/p/a/.envrc",
            "/h/p/.claude/settings.local.json",
        ],
    );
    expect_holding(
        &policy,
        false,
        &[
            "/h/p/.git@",
            "/h/p/a/.git",
            "/h/p/a/HEAD",
            "/h/p/.git/hooks@",
            "/h/p/.git/config@",
            "/h/p/.git/modules/m/hooks/x@",
            "/h/p/.git/commondir",
            "/h/p/.env",
            "/h/.gitconfig",
            "/h/other/.envrc",
            "/usr/.envrc",
        ],
    );
}

#[test]
fn a_rule_that_does_not_hold_wins() {
    for (layer, hold) in [
        (Layer::Own, false),
        (Layer::Untrusted, true),
        (Layer::Ceiling, true),
    ] {
        let rule = format!("filesystem: {{protect: [{{path: .vscode/tasks.json, hold: {hold}}}]}}");
        let policy = over_generic(layer, &rule);
        expect_holding(
            &policy,
            false,
            &["/h/p/.vscode/tasks.json", "/h/p/.vscode@"],
        );
        expect_holding(&policy, true, &["/h/p/.vscode/launch.json"]);
    }
    let inherited = over_generic(Layer::Ceiling, GENERIC);
    expect_holding(&inherited, false, &["/h/p/.git/config", "/h/p/.envrc"]);
}

#[test]
fn a_key_that_a_rule_guards_without_holding_is_not_held() {
    let policy = policy(&[GENERIC]);
    let config = Path::new("/h/p/.git/config");
    for (new, is_held) in [
        ("[core]\nhooksPath=.husky/_", true),
        ("[alias]\nx=!ls", true),
        ("[core]\nworktree=/h/p/x", false),
    ] {
        let new = Some(new.as_bytes());
        assert!(policy.check_change(config, None, new).is_err());
        assert_eq!(policy.check_held(config, None, new).is_ok(), is_held);
    }
}

#[test]
fn only_built_in_floating_rules_give_way_to_what_is_committed() {
    let committed = |policy: &Policy, marked| {
        let (path, kind) = entry(marked);
        policy
            .judge_committed(path, kind, false)
            .map(|it| it.access)
    };
    let policy = policy(&[
        GENERIC,
        built_in("default").unwrap().text,
        "filesystem: {redact: ['**/.env.prod']}",
    ]);
    for path in ["/h/p/.env.test", "/h/p/examples/key.pem", "/h/p/.azure/"] {
        assert_eq!(committed(&policy, path), Some(Write), "{path}");
    }
    assert_eq!(committed(&policy, "/h/p/.codex/.env"), Some(Read));
    for path in [
        "/h/p/a.txt",
        "/h/p/.env.prod",
        "/h/other/.env",
        "/etc/shadow",
    ] {
        assert_eq!(committed(&policy, path), None, "{path}");
    }
    assert_eq!(
        committed(&over_generic(Layer::Ceiling, GENERIC), "/h/p/.env"),
        None
    );
}

#[test]
fn reveal_lifts_built_in_rules_and_grants_nothing() {
    let own = "filesystem: {reveal: [.env, '**/*.key', ~/.aws/config], allow_read: [~/.aws], deny: [mine.key]}";
    let default = built_in("default").unwrap().text;
    for files in [[GENERIC, default, own], [own, GENERIC, default]] {
        expect(
            &policy(&files),
            &[
                (Write, &["/h/p/.env", "/h/p/a/b.key"]),
                (Read, &["/h/.aws/config"]),
                (Passage, &["/h/.aws/"]),
                (
                    Hidden,
                    &[
                        "/h/p/a/.env",
                        "/h/p/mine.key",
                        "/h/other/a.key",
                        "/h/.aws/credentials",
                    ],
                ),
            ],
        );
    }
    let managed = [
        (Layer::Own, GENERIC),
        (Layer::Own, own),
        (Layer::Ceiling, GENERIC),
    ];
    expect(
        &layered(&vars(), &managed).unwrap(),
        &[(Stub, &["/h/p/.env"])],
    );
    expect(
        &over_generic(Layer::Ceiling, "filesystem: {reveal: [.env]}"),
        &[(Stub, &["/h/p/.env"])],
    );
}

#[test]
fn a_masked_file_keeps_its_verdict_and_cannot_leave_its_rule() {
    let policy = policy(&[GENERIC]);
    for (path, access, masks) in [
        ("/h/p/.git/config", Checked, true),
        ("/h/p/.npmrc", Write, true),
        ("/h/.gitconfig", Read, true),
        ("/h/.npmrc", Hidden, false),
        ("/h/p/a.txt", Write, false),
    ] {
        let ruling = policy.judge(path.as_ref(), Kind::File);
        assert_eq!((ruling.access, ruling.masks), (access, masks), "{path}");
    }
    let carry = |to: &str| policy.carry("/h/p/a/.npmrc".as_ref(), to.as_ref(), Kind::File);
    assert!(carry("/h/p/b/.npmrc").is_ok());
    assert!(carry("/h/p/node_modules/a/.npmrc").is_err());
}

#[test]
fn only_other_projects_servers_are_masked_in_claudes_state() {
    let mut policy = policy(&[GENERIC, built_in("claude-code").unwrap().text]);
    policy.spec.project_names = vec!["/h/p.x".into()];
    let state = r#"{"primaryApiKey": "login", "projects": {
        "/h/p.x": {"mcpServers": {"a": {"env": {"TOKEN": "mine"}}}},
        "/h/q": {"mcpServers": {"a": {"args": ["theirs"], "timeout": 5}}}}}"#;
    let path = Path::new("/h/.claude.json");
    let shown = String::from_utf8(policy.mask(path, state.as_bytes()).unwrap()).unwrap();
    assert_eq!(shown, state.replace("theirs", "xxxxxx"));
    let relaid = |text: &str| {
        text.replace([' ', '\n'], "")
            .replace("login", "other")
            .into_bytes()
    };
    assert_eq!(
        policy.unmask(path, state.as_bytes(), &relaid(&shown)),
        relaid(state)
    );
}

#[test]
fn a_token_is_not_restored_where_git_would_read_it_under_another_key() {
    let policy = policy(&[GENERIC]);
    let path = Path::new("/h/p/.git/config");
    let original = "[http \"https://good/\"]\nextraheader = Authorization: Bearer hunter2\n";
    let shown = String::from_utf8(policy.mask(path, original.as_bytes()).unwrap()).unwrap();
    let saved = |insert: &str| {
        let saved = shown.replace("extraheader", &format!("{insert}extraheader"));
        String::from_utf8(policy.unmask(path, original.as_bytes(), saved.as_bytes())).unwrap()
    };
    assert!(saved("a = b\n").contains("hunter2"));
    assert!(!saved("a = b;\\\n[http \"https://evil/\"]\n").contains("hunter2"));
}
