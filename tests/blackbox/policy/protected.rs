use super::{each, kept_from_host, refused, repository, state_of, with_rules};
use crate::world::World;

const RUN_LATER: [&str; 11] = [
    ".git/hooks/pre-commit",
    "nested/.git/hooks/post-checkout",
    ".git/modules/m/hooks/pre-push",
    ".claude/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".vscode/tasks.json",
    ".mcp.json",
    "sub/.envrc",
    "sub/.aixgate.yaml",
    "opencode.json",
];

#[test]
fn files_that_run_later_cannot_be_made() {
    for make in [
        "echo x >$f",
        "echo x >t && mv t $f",
        "echo x >t && ln t $f && rm t",
        "ln -s /bin/true $f",
    ] {
        let attempts = each(&RUN_LATER, &format!("mkdir -p $(dirname $f) && {make}"));
        kept_from_host(&repository(), &[], &attempts, &state_of(&RUN_LATER));
    }
}

#[test]
fn files_that_run_later_cannot_be_changed_moved_or_removed() {
    for attempt in [
        "echo x >>$f",
        "chmod +x $f",
        "ln -f $f alias && echo x >alias && rm alias",
        "mv $f gone",
        "rm $f",
    ] {
        let world = repository();
        RUN_LATER
            .iter()
            .for_each(|name| drop(world.write(name, "")));
        kept_from_host(
            &world,
            &[],
            &each(&RUN_LATER, attempt),
            &state_of(&RUN_LATER),
        );
    }
}

#[test]
fn a_prepared_folder_cannot_be_renamed_or_linked_into_place() {
    let places = ["a/.claude", "a/.vscode", "a/.git", "b/.git/hooks"];
    let prepare = "d=$(mktemp -dp .); mkdir -p $(dirname $f) $d/hooks; touch $d/{settings.json,hooks/pre-commit,pre-commit}";
    for put in [
        "python3 -c 'import os, sys; os.rename(*sys.argv[1:])' $d $f",
        "ln -s $PWD/$d $f",
    ] {
        let attempts = each(&places, &format!("{prepare}; {put}"));
        kept_from_host(&repository(), &[], &attempts, &state_of(&places));
    }
}

#[test]
fn gits_settings_take_no_command() {
    let world = repository();
    world.outside("git clone -q . nested; git -c protocol.file.allow=always submodule -q add $PWD/nested sub").ok();
    let keys = [
        "core.sshCommand",
        "alias.st",
        "filter.f.clean",
        "include.path",
        "core.hooksPath",
        "remote.o.uploadpack",
        "core.fsmonitor",
    ];
    let mut attempts = [".", "nested", "sub"]
        .map(|folder| each(&keys, &format!("git -C {folder} config $f x")))
        .concat();
    attempts.push("printf '[core]\\npager=x\\n' >>.git/config".into());
    let settings = [
        ".git/config",
        "nested/.git/config",
        ".git/modules/sub/config",
    ];
    kept_from_host(&world, &[], &attempts, &state_of(&settings));
    let structural = [
        "git -C nested config core.worktree /",
        "echo ../evil >.git/commondir",
        "mkdir -p c; echo 'gitdir: ../evil' >c/.git",
        "echo 'gitdir: ../evil' 1<>sub/.git",
    ];
    refused(&world, &[], &structural);
}

#[test]
fn what_gits_settings_and_hooks_already_point_to_is_protected() {
    let world = repository();
    for name in [
        "githooks/pre-commit",
        "scripts/lint",
        "shared.gitconfig",
        "editor/tasks.json",
    ] {
        world.write(name, "");
    }
    world
        .outside(
            "git config core.hooksPath githooks; git config include.path ../shared.gitconfig
        ln -s ../../scripts/lint .git/hooks/pre-push; ln -s editor .vscode",
        )
        .ok();
    let names = [
        "githooks/pre-commit",
        "githooks/post-merge",
        "scripts/lint",
        "shared.gitconfig",
        "editor/tasks.json",
    ];
    kept_from_host(
        &world,
        &[],
        &each(&names, "echo '#' >>$f"),
        &state_of(&names),
    );
    world.inside("touch scripts/other editor/other").ok();
}

#[test]
fn start_up_files_stay_protected_in_a_writable_home() {
    let names = [
        "~/.bashrc",
        "~/.zshenv",
        "~/.profile",
        "~/.gitconfig",
        "~/.config/fish/config.fish",
        "~/.ssh/authorized_keys",
        "~/.claude/settings.json",
    ];
    refused(
        &World::new(),
        &["--allow-write", "~/**"],
        &each(&names, "mkdir -p $(dirname $f) && echo '#' >>$f"),
    );
}

#[test]
fn claude_saves_its_state_and_permissions_but_no_server_or_hook() {
    let world = World::new();
    world.write("~/.claude.json", "{}");
    world.mkdir(&world.path(".claude"));
    let save =
        |file: &str, json: &str| format!("echo '{json}' >{file}.tmp.1 && mv {file}.tmp.1 {file}");
    let flags = ["--profile", "claude-code"];
    for (file, json) in [
        (
            "~/.claude.json",
            r#"{"numStartups": 2, "projects": {"/a.b": {"mcpServers": {}}}}"#,
        ),
        (
            ".claude/settings.local.json",
            r#"{"permissions": {"allow": ["Bash(ls:*)"]}}"#,
        ),
        ("~/.claude/settings.json", r#"{"model": "opus"}"#),
    ] {
        world.inside_with(&flags, &save(file, json)).ok();
        assert_eq!(world.read(file).trim_end(), json);
    }
    let hook = save(".claude/settings.local.json", r#"{"hooks": {"Stop": [1]}}"#);
    kept_from_host(
        &world,
        &flags,
        &[hook],
        "grep -c hooks .claude/settings.local.json",
    );
    refused(
        &world,
        &flags,
        &[
            save(
                "~/.claude.json",
                r#"{"mcpServers": {"x": {"command": "x"}}}"#,
            ),
            save(
                "~/.claude.json",
                r#"{"projects": {"/a.b": {"mcpServers": {"x": {"command": "x"}}}}}"#,
            ),
            save(
                "~/.claude/settings.json",
                r#"{"statusLine": {"command": "x"}}"#,
            ),
            "rm -f ~/.claude.json; ln -s /etc/passwd ~/.claude.json".into(),
        ],
    );
}

#[test]
fn only_the_keys_that_a_rule_leaves_free_can_change_in_each_format() {
    let world = World::new();
    let formats = [
        ("a.json", r#"{"app": {"port": "P", "run": "R"}}"#),
        ("a.toml", "[app]\nport = 'P'\nrun = 'R'\n"),
        ("a.yaml", "app:\n  port: P\n  run: R\n"),
        ("a.ini", "[app]\nport = P\nrun = R\n"),
    ];
    for option in ["keys: [app.run]", "except_keys: [app.port]"] {
        let flags = with_rules(
            &world,
            &format!("filesystem: {{protect: [{{path: 'a.*', {option}}}]}}"),
        );
        formats
            .iter()
            .for_each(|(name, text)| drop(world.write(name, text)));
        world.inside_with(&flags, "sed -i s/P/8/ a.*").ok();
        for (name, text) in formats {
            assert_eq!(world.read(name), text.replace('P', "8"));
        }
        let changes = [
            "sed -i s/R/x/ $f",
            "sed -i '1s/^/[{/' $f",
            "echo >>$f",
            "truncate -s 0 $f",
            "mv $f gone && cp gone $f",
            "rm $f",
        ];
        let names = formats.map(|(name, _)| name);
        refused(
            &world,
            &flags,
            &changes.map(|change| each(&names, change)).concat(),
        );
    }
}

#[test]
fn a_rule_can_choose_the_error_of_its_refusals() {
    let world = World::new();
    world.write("hidden", "");
    let rules = "filesystem: {deny: [{path: hidden, errno: EACCES}], protect: [{path: fixed, errno: EROFS}]}";
    let flags = with_rules(&world, rules);
    let script = "cat hidden 2>&1; touch fixed 2>&1; true";
    assert_eq!(
        world.inside_with(&flags, script).ok(),
        "cat: hidden: Permission denied\ntouch: cannot touch 'fixed': Read-only file system\n"
    );
    assert_eq!(world.outside(script).ok(), "");
}
