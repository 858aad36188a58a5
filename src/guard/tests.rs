use std::path::Path;

use super::*;

fn only(keys: &[&str]) -> KeyRule {
    KeyRule::Only(keys.iter().map(|key| key.to_string()).collect())
}

fn except(keys: &[&str]) -> KeyRule {
    KeyRule::Except(keys.iter().map(|key| key.to_string()).collect())
}

/// Each case is a new content and a part of its refusal, or "" if it is accepted.
#[track_caller]
fn judge(name: &str, rule: &KeyRule, old: &str, cases: &[(&str, &str)]) {
    for (new, expected) in cases {
        match check_keys(
            name.as_ref(),
            rule,
            Some(old.as_bytes()),
            Some(new.as_bytes()),
        ) {
            Ok(()) => assert_eq!(*expected, "", "accepted {new:?}"),
            Err(refusal) => {
                assert!(
                    !expected.is_empty() && refusal.contains(expected),
                    "{new:?}: {refusal}"
                );
                assert!(!refusal.contains("evil"), "{refusal} shows a value");
            }
        }
    }
}

#[test]
fn git_keeps_its_state_free_and_its_commands_guarded() {
    let rule = except(&[
        "remote.*.url",
        "branch",
        "merge.ff",
        "core.fileMode",
        "submodule.*.update",
        "url",
    ]);
    judge(
        "config",
        &rule,
        "",
        &[
            (
                "[remote \"a.b/c\"]\n\turl = git@host:next::x\n[branch \"x\"]\nremote = a",
                "",
            ),
            (
                "\u{feff}[CORE]\r\nFILEMODE\r\n[remote.origin] url=x\n[branch]sort=-date",
                "",
            ),
            ("[core] fsmonitor = evil", "`core.fsmonitor`"),
            ("[branch \"x\"] [Core]hooksPath=evil", "`core.hookspath`"),
            ("[branch]\na = b # \\\n[alias]\nx = evil", "`alias.x`"),
            ("[branch]\na = b \\\n[alias] x = y", ""),
            ("[merge \"ff\"]\ndriver = evil", "`merge.ff.driver`"),
            ("[remote \"x.url\"]\nuploadpack = evil", "uploadpack"),
            ("[remote \"x\0\"]\nurl = evil", "NUL"),
            ("[core]\n\nfilemode = \"evil", "line 3"),
            (
                "[http \"https://me:evil@host\"]\nproxy = x",
                "https://***@host.proxy",
            ),
            ("[remote \"o\"]\nurl = e\"xt\"::evil", "run a command"),
            ("[remote \"o\"]\nurl = --upload-pack=evil", "run a command"),
            (
                "[remote \"o\"]\nurl = ssh://-oProxyCommand=evil",
                "run a command",
            ),
            ("[submodule \"s\"]\nupdate = !evil", "run a command"),
            ("[url \"ext::sh \"]\ninsteadOf = evil", "run a command"),
        ],
    );
}

#[test]
fn what_git_already_had_may_stay_but_not_move_or_go() {
    let old = "[include]\npath = a\n[core]\npager = less\n[remote \"o\"]\nurl = ext::mine";
    let rule = only(&["include", "core.Pager"]);
    judge(
        ".gitconfig",
        &rule,
        old,
        &[
            (&format!("{old}\n[user]\nname = A"), ""),
            (&format!("{old}\n[core]\npager = less"), "`core.pager`"),
            (
                "[core]\npager = less\n[include]\npath = a",
                "`include.path`",
            ),
        ],
    );
    assert!(check_keys("config".as_ref(), &rule, Some(old.as_bytes()), None).is_err());
    assert!(check_keys("config".as_ref(), &rule, Some(b"[user]\nname = A"), None).is_ok());
}

#[test]
fn claude_may_save_its_state_but_not_add_a_server() {
    let rule = only(&["mcpServers", "projects.*.mcpServers"]);
    judge(
        ".claude.json",
        &rule,
        r#"{"n": 1, "projects": {}}"#,
        &[
            (
                r#"{"n": 2, "projects": {"/a.b/c": {"mcpServers": {}, "last": "\ud83d"}}}"#,
                "",
            ),
            (
                r#"{"projects": {"/a.b/c": {"mcpServers": {"x": "evil"}}}}"#,
                "`projects./a.b/c.mcpServers.x`",
            ),
            (
                r#"{"projects": [{"mcpServers": {"x": "evil"}}]}"#,
                "projects.0.mcpServers",
            ),
            (r#"{"mcp\u0053ervers": {"x": "evil"}}"#, "mcpServers.x"),
            (r#"{"MCPSERVERS.x": "evil"}"#, "MCPSERVERS.x"),
            (
                r#"{"mcpServers": {"x": "evil"}, "mcpServers": {}}"#,
                "twice",
            ),
            (
                r#"{"n": {"__proto__": {"mcpServers": "evil"}}}"#,
                "__proto__",
            ),
            (
                r#"{"constructor": {"prototype": {"mcpServers": "evil"}}}"#,
                "constructor",
            ),
            ("{}\n{\"mcpServers\": \"evil\"}", "line 2"),
            ("{} // a strict reader would drop the file", "line 1"),
        ],
    );
}

#[test]
fn only_the_excepted_json_keys_may_change() {
    let rule = except(&["permissions.allow", "projects.*.history", "editor.tabSize"]);
    judge(
        "settings.json",
        &rule,
        "// mine\n{\"permissions\": {\"deny\": [\"a\"]}, \"n\": 1.0,}",
        &[
            (
                r#"{"n": 1, "permissions": {"allow": ["b"], "deny": ["a"], "ask": []}}"#,
                "",
            ),
            (
                r#"{"n": 1, "permissions": {"deny": ["a"]}, /* mine */ "editor.tabSize": 2}"#,
                "",
            ),
            (
                r#"{"n": 1, "permissions": {"deny": []}}"#,
                "permissions.deny",
            ),
            (
                r#"{"n": 1, "permissions": {"deny": {"0": "a"}}}"#,
                "permissions.deny",
            ),
            (r#"{"n": "1", "permissions": {"deny": ["a"]}}"#, "`n`"),
            (
                r#"{"n": 1, "permissions": {"deny": ["a"]}, "projects": {"a.history": 1}}"#,
                "a.history",
            ),
            ("{// \r\"n\": 1\n}", "line 1"),
            ("7", "top level"),
        ],
    );
}

#[test]
fn toml_is_judged_by_meaning_not_spelling() {
    judge(
        "config.toml",
        &only(&["mcp_*", "notify"]),
        "[mcp_servers.a]\ncommand = 'x'",
        &[
            ("model = 'm'\r\nmcp_servers = { a.command = \"x\" }\r\n", ""),
            ("mcp_servers.a.command = 'evil'", "mcp_servers.a.command"),
            (
                "\"notify\" = ['evil']\nmcp_servers.a.command = 'x'",
                "notify",
            ),
            ("\nevil", "line 2"),
        ],
    );
}

#[test]
fn yaml_cannot_set_a_key_indirectly() {
    judge(
        ".aider.conf.yml",
        &only(&["lint-cmd"]),
        "model: a",
        &[
            ("---\r\n{model: b, lint-cmd: []}", ""),
            ("a: &k lint-cmd\n*k : evil", "lint-cmd"),
            ("a: &m {lint-cmd: evil}\n<<: *m", "<<.lint-cmd"),
            ("lint-cmd: evil\nlint-cmd: []", "line 2"),
            ("!tag {lint-cmd: evil}", "tag"),
            ("model: a\n---\nlint-cmd: evil", "YAML"),
        ],
    );
}

#[test]
fn ini_is_judged_by_every_reading() {
    judge(
        ".npmrc",
        &only(&["script-shell"]),
        "fund=false",
        &[
            ("fund=true\n//host/:_authToken=x", ""),
            ("fund=true\n  script-shell=evil", "script-shell"),
            ("fund=true\rscript-shell[]=evil", "script-shell"),
            ("\"script-shell\"=evil", "line 1"),
        ],
    );
    judge(
        "credentials",
        &only(&["*.credential_process"]),
        "[a]\nregion = x",
        &[
            ("[a]\nregion = y\n[b]\nregion: z", ""),
            ("[a]\nCredential_Process: evil", "a.Credential_Process"),
            ("[DEFAULT]\ncredential_process = evil", "DEFAULT"),
            ("[a]\nregion = x\n  [b]", "unclear"),
        ],
    );
}

#[test]
fn what_cannot_be_read_is_refused() {
    let rule = only(&["a"]);
    judge("notes.txt", &rule, "", &[("b", "its name")]);
    judge("a.json", &rule, "{", &[("{}", "present content")]);
    judge("a.json", &only(&["[a"]), "", &[("{}", "rule")]);
    let nested = "[".repeat(510) + "1" + &"]".repeat(510);
    judge("a.jsonc", &except(&[]), "[]", &[(&nested, "`0.0.0")]);
    let deep = "[".repeat(100_000);
    judge("a.jsonc", &rule, "", &[(&deep, "nested")]);
    judge(
        "a.toml",
        &rule,
        "",
        &[
            (&format!("b = {deep}"), "nested"),
            (&format!("{}b = 1", "b.".repeat(100_000)), "nested"),
        ],
    );
    judge("config", &rule, "", &[(&"\n".repeat(5 << 20), "larger")]);
}

#[test]
fn pointers_lead_only_to_protected_places() {
    for (path, content, accepted) in [
        ("/p/wt/.git", "", true),
        ("/p/wt/.git", "gitdir: /p/.git/worktrees/wt\n", true),
        ("/p/a/b/.git", "gitdir: ../../.git/modules/a/b\r\n", true),
        ("/p/wt/.git", "gitdir: /p/.git/modules/a/worktrees/wt", true),
        (
            "/w/a/.git",
            "gitdir: ../../p/.git/worktrees/w/modules/a",
            true,
        ),
        ("/p/.git/x/.git", "gitdir: ../modules/a", false),
        ("/p/wt/.git", "gitdir: /p/mine", false),
        ("/p/wt/.git", "gitdir: /p/.git/modules", false),
        ("/p/wt/.git", "gitdir: /p/.git/worktrees/wt/deeper", false),
        ("/p/wt/.git", "gitdir: link/../.git/modules/a", false),
        ("/p/wt/.git", "gitdir: /p/mine\0/.git/modules/a", false),
        ("/p/wt/.git", "gitdir: /p/mine\n/.git/modules/a", false),
        ("/p/wt/.git", "\n", false),
        ("/p/wt/other", "gitdir: /p/.git/modules/a", false),
        ("/p/.git/worktrees/wt/commondir", "../..\n", true),
        ("/p/.git/modules/a/worktrees/wt/commondir", "../..\n", true),
        ("/p/.git/worktrees/wt/commondir", "../../../mine", false),
        ("/p/.git/modules/worktrees/wt/commondir", "../..", false),
        ("/p/.git/commondir", "../..", false),
        ("/p/.git/commondir", "", false),
    ] {
        let verdict = check_git_pointer(Path::new(path), content.as_bytes());
        assert_eq!(verdict.is_ok(), accepted, "{path}: {content:?}");
    }
}
