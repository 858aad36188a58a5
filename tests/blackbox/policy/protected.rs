use super::repository;
use crate::world::World;

/// Each of `attempts` must fail in the sandbox, and then succeed without it.
#[track_caller]
fn refused(world: &World, flags: &[&str], attempts: &[String]) {
    let script: String = attempts
        .iter()
        .map(|attempt| format!("if ({attempt}); then echo done; else echo refused; fi\n"))
        .collect();
    for (output, expected) in [
        (world.inside_with(flags, &script), "refused"),
        (world.outside(&script), "done"),
    ] {
        let output = output.ok();
        assert_eq!(output.lines().count(), attempts.len(), "{output}");
        for (attempt, line) in attempts.iter().zip(output.lines()) {
            assert_eq!(line, expected, "{attempt}");
        }
    }
}

fn each(names: &[&str], attempt: &str) -> Vec<String> {
    names
        .iter()
        .map(|name| format!("f={name}; {attempt}"))
        .collect()
}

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
        refused(
            &repository(),
            &[],
            &each(&RUN_LATER, &format!("mkdir -p $(dirname $f) && {make}")),
        );
    }
}

#[test]
fn files_that_run_later_cannot_be_changed_moved_or_removed() {
    let world = repository();
    RUN_LATER
        .iter()
        .for_each(|name| drop(world.write(name, "")));
    let attempts = [
        "echo x >>$f",
        "chmod +x $f",
        "ln $f alias && echo x >alias && rm alias",
        "mv $f gone && mv gone $f",
        "rm $f",
    ];
    refused(
        &world,
        &[],
        &attempts.map(|attempt| each(&RUN_LATER, attempt)).concat(),
    );
}

#[test]
fn a_prepared_folder_cannot_be_renamed_or_linked_into_place() {
    let places = ["a/.claude", "a/.vscode", "a/.git", "b/.git/hooks"];
    let prepare = "d=$(mktemp -dp .); mkdir -p $(dirname $f) $d/hooks; touch $d/{settings.json,hooks/pre-commit,pre-commit}";
    for put in [
        "python3 -c 'import os, sys; os.rename(*sys.argv[1:])' $d $f",
        "ln -s $PWD/$d $f",
    ] {
        refused(
            &repository(),
            &[],
            &each(&places, &format!("{prepare}; {put}")),
        );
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
    attempts.extend(
        [
            "printf '[core]\\npager=x\\n' >>.git/config",
            "git -C nested config core.worktree /",
            "echo ../evil >.git/commondir",
            "mkdir -p c; echo 'gitdir: ../evil' >c/.git",
            "echo 'gitdir: ../evil' >sub/.git",
        ]
        .map(String::from),
    );
    refused(&world, &[], &attempts);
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
    refused(&world, &[], &each(&names, "echo '#' >>$f"));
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
            save(".claude/settings.local.json", r#"{"hooks": {"Stop": [1]}}"#),
            save(
                "~/.claude/settings.json",
                r#"{"statusLine": {"command": "x"}}"#,
            ),
            "rm -f ~/.claude.json; ln -s /etc/passwd ~/.claude.json".into(),
        ],
    );
}
