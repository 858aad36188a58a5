use super::{repository, warns};
use crate::world::{SECRET, World};

fn script(world: &World, name: &str, text: &str) {
    world
        .outside(&format!("chmod +x '{}'", world.write(name, text).display()))
        .ok();
}

/// A stand-in for an agent, which runs its argument.
fn agent(world: &World, name: &str) {
    script(world, &format!("/bin/{name}"), "#!/bin/bash\neval \"$1\"\n");
}

#[test]
fn a_command_does_not_gain_the_folder_that_it_sits_in() {
    let world = World::new();
    world.write("~/bin/neighbour", SECRET);
    script(&world, "~/bin/tool", "#!/bin/sh\nls ~/bin\n");
    assert_eq!(world.outside("~/bin/tool").ok(), "neighbour\ntool\n");
    assert_eq!(world.outside("aixgate run -- ~/bin/tool").ok(), "tool\n");
}

#[test]
fn an_npm_command_gets_its_package_its_dependencies_and_its_interpreter() {
    let world = World::new();
    world.write(
        "~/n/node_modules/@s/a/package.json",
        r#"{"optionalDependencies": {"@s/a-linux": "1", "../../../private": "1"}}"#,
    );
    world.write(
        "~/n/node_modules/@s/a-linux/package.json",
        r#"{"dependencies": {"deep": "1"}}"#,
    );
    for other in ["node_modules/deep", "node_modules/stranger", "../private"] {
        world.write(&format!("~/n/{other}/package.json"), "{}");
    }
    script(
        &world,
        "~/n/node_modules/@s/a/bin/a",
        "#!/usr/bin/env runtime\ncd ~; ls -d n/node_modules/{[a-z]*,@s/*}; ls -d priv*; true\n",
    );
    world.outside("mkdir -p ~/rt && cp /bin/bash ~/rt/runtime && ln -s ~/n/node_modules/@s/a/bin/a ~/rt/a").ok();
    let listed = |prefix: &str| {
        world
            .outside(&format!("PATH=~/rt:$PATH {prefix} a"))
            .ok()
            .replace("n/node_modules/", "")
    };
    assert_eq!(listed(""), "@s/a\n@s/a-linux\ndeep\nstranger\nprivate\n");
    assert_eq!(listed("aixgate run --"), "@s/a\n@s/a-linux\ndeep\n");
}

#[test]
fn a_python_command_gets_its_venv() {
    let world = World::new();
    world.outside("python3 -m venv --without-pip ~/v && echo 'print(42)' >$(echo ~/v/lib/*/site-packages)/mine.py").ok();
    world.write("~/v/notes", SECRET);
    let text = format!(
        "#!{}\nimport mine, os\nprint(os.path.exists(os.path.expanduser('~/v/notes')))\n",
        world.path("~/v/bin/python").display()
    );
    script(&world, "~/v/bin/tool", &text);
    assert_eq!(world.outside("~/v/bin/tool").ok(), "42\nTrue\n");
    assert_eq!(
        world.outside("aixgate run -- ~/v/bin/tool").ok(),
        "42\nFalse\n"
    );
}

#[test]
fn a_known_agent_has_its_state_and_key_under_any_policy() {
    let world = World::new();
    agent(&world, "claude");
    world.write(
        "p.yaml",
        "profile: p\nextends: defaults/generic\nfilesystem: {deny: [~/.claude/plans]}\n",
    );
    let probe = "'echo $ANTHROPIC_API_KEY$OPENAI_API_KEY; touch ~/.claude/made && echo state; mkdir ~/.claude/plans && echo plans; true'";
    let run = |command: &str| {
        world
            .outside(&format!(
                "ANTHROPIC_API_KEY=a OPENAI_API_KEY=o {command} {probe}"
            ))
            .ok()
    };
    assert_eq!(run("aixgate run --policy p.yaml -- claude"), "a\nstate\n");
    assert_eq!(run("aixgate run --policy p.yaml -- bash -c"), "\n");
    assert_eq!(run("claude"), "ao\nstate\nplans\n");
}

#[test]
fn an_agent_cannot_read_what_it_kept_about_another_project() {
    let world = World::new();
    let (here, slug) = (
        world.project.display(),
        world
            .project
            .to_str()
            .unwrap()
            .replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
    );
    for (name, content) in [
        (
            format!(".claude/projects/{slug}/s1.jsonl"),
            "ours".to_owned(),
        ),
        (format!(".claude/projects/{slug}-b/s2.jsonl"), SECRET.into()),
        // An earlier session outside the sandbox may have copied a hidden file here.
        (".claude/file-history/s1/f".into(), SECRET.into()),
        (".claude/tasks/s1/f".into(), "ours".into()),
        (".claude/file-history/s2/f".into(), SECRET.into()),
        (
            ".gemini/tmp/project/.project_root".into(),
            "/elsewhere/project".into(),
        ),
        (".gemini/tmp/project/chats/c".into(), SECRET.into()),
        (
            ".gemini/tmp/project-1/.project_root".into(),
            here.to_string(),
        ),
        (".gemini/tmp/project-1/chats/c".into(), "ours".into()),
        (".local/share/opencode/opencode.db".into(), SECRET.into()),
        (
            ".local/share/opencode/snapshot/r/a/config".into(),
            format!("[core]\nworktree=/elsewhere\n#{SECRET}"),
        ),
        (
            ".local/share/opencode/snapshot/r/b/config".into(),
            format!("[core]\nworktree={here}\n#ours"),
        ),
        (".codex/state_5.sqlite".into(), SECRET.into()),
        (
            format!(".codex/aixgate/{slug}/state_5.sqlite"),
            "ours".into(),
        ),
        (
            ".codex/aixgate/-elsewhere/state_5.sqlite".into(),
            SECRET.into(),
        ),
    ] {
        world.write(&format!("~/{name}"), content);
    }
    for (name, folder, ours) in [
        ("claude", ".claude", 2),
        ("gemini", ".gemini", 1),
        ("opencode", ".local", 1),
        ("codex", ".codex", 1),
    ] {
        agent(&world, name);
        let search = format!("{name} 'grep -rhoE \"ours|{SECRET}\" ~/{folder}'");
        assert!(world.outside(&search).ok().contains(SECRET));
        assert_eq!(
            world.outside(&format!("aixgate run -- {search}")).ok(),
            "ours\n".repeat(ours),
            "{name}"
        );
    }
}

#[test]
fn a_grant_does_not_follow_a_symlink_that_an_earlier_session_made() {
    let world = World::new();
    world.write("~/private/key", SECRET);
    world.write("~/p.yaml", "profile: p\nextends: auto\nfilesystem: {allow_read: [docs/**, ~/work/project/lib/**], redact: [conf]}\n");
    world.inside("ln -s ~/private docs; ln -s ~/private lib; ln -s ~/private/key conf; ln -s ~/private/key tool").ok();
    let read = "cat docs/key lib/key conf ~/private/key; ls ~/private";
    assert!(world.outside(read).ok().contains(SECRET));
    for start in ["true", "mkdir ../b; cd ../b"] {
        let ran = world.outside(&format!("{start}; aixgate run --policy ~/p.yaml -- sh -c 'cat lib/key ~/private/key; ls ~/private; echo ran'"));
        assert_eq!(warns(ran, "since an agent could have made it"), "ran\n");
    }
}

#[test]
fn a_script_in_the_project_cannot_name_a_secret_as_its_interpreter() {
    let world = World::new();
    script(
        &world,
        "~/private/sh",
        &format!("#!/bin/sh\necho {SECRET}\n"),
    );
    script(
        &world,
        "tool",
        &format!("#!{}\n", world.path("~/private/sh").display()),
    );
    assert!(world.outside("./tool").ok().contains(SECRET));
    let ran = world.aixgate(&["run", "--", "./tool"]);
    assert!(ran.code != Some(0) && ran.stdout.is_empty(), "{ran:?}");
}

#[test]
fn a_forged_git_pointer_opens_no_other_repository() {
    let world = repository();
    world
        .outside("git worktree add -q ../real && mkdir ../forged")
        .ok();
    for target in [".git", ".git/worktrees/real"] {
        world.write(
            "~/work/forged/.git",
            format!("gitdir: {}\n", world.path(target).display()),
        );
        assert_eq!(
            world.outside("cd ../forged; git show HEAD:file").ok(),
            "one\n"
        );
        let ran =
            world.outside("cd ../forged; aixgate run -- sh -c 'git show HEAD:file; echo ran'");
        assert_eq!(warns(ran, "does not point back"), "ran\n");
    }
}
