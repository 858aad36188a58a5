use std::os::unix::fs::symlink;
use std::os::unix::net::UnixListener;

use super::*;
use crate::world::SECRET;

fn rules(policy: &str) -> Vec<&str> {
    policy
        .lines()
        .filter_map(|line| line.strip_prefix("    - "))
        .collect()
}

#[test]
fn the_suggested_rules_allow_what_was_refused_and_nothing_beside_it() {
    let world = World::new();
    let odd = "~/lib/it's [a]* - {b,c} ${HOME} #1";
    for name in [
        "~/lib/notes.txt",
        "~/lib/unasked.txt",
        odd,
        "~/docs/guide.md",
        "~/docs/deep/x",
        "~/out/log",
    ] {
        world.write(name, "text\n");
    }
    let script = r#"cat ~/lib/notes.txt; cat ~/lib/"it's [a]* - {b,c} \${HOME} #1"; ls ~/docs
        cat ~/lib/absent; echo more >>~/out/log; echo new >~/new.txt; mkdir ~/made; echo in >~/made/file"#;
    assert_eq!(world.inside(script).stdout, "");

    let policy = world.aixgate(&["policy", "suggest"]).ok();
    let expected = [
        r"'~/lib/it''s\ \[a\]\*\ -\ \{b,c\}\ \$\{HOME\}\ #1'",
        "~/docs/*",
        "~/lib/notes.txt",
        "~/made/**",
        "~/new.txt",
        "~/out/log",
    ];
    assert_eq!(rules(&policy), expected, "{policy}");
    assert_eq!(world.outside("ls -A").ok(), "", "nothing is applied");

    world.write("suggested.yaml", policy);
    let granted = ["--policy", "suggested.yaml"];
    assert_eq!(
        world.inside_with(&granted, script).ok(),
        "text\ntext\ndeep\nguide.md\n"
    );
    assert_eq!(world.read("~/out/log"), "text\nmore\n");
    assert_eq!(world.read("~/made/file"), "in\n");
    assert_eq!(rules(&world.aixgate(&["policy", "suggest"]).ok()), [""; 0]);
    let beyond = "cat ~/lib/unasked.txt ~/docs/deep/x; echo x >>~/lib/notes.txt; echo ran";
    assert_eq!(world.inside_with(&granted, beyond).ok(), "ran\n");
    assert_eq!(world.read("~/lib/notes.txt"), "text\n");
}

#[test]
fn a_program_and_a_socket_are_suggested_in_their_own_lists() {
    let world = World::new();
    world.mkdir(&world.path("~/run"));
    let [app, docker] = ["~/run/app.sock", "~/run/docker.sock"].map(|name| world.path(name));
    let _listeners = [&app, &docker].map(|path| UnixListener::bind(path).unwrap());
    world.give_to_user(&app);
    world.write(
        "strict.yaml",
        "profile: strict\nextends: default\nexec: {allow: ['python3*']}",
    );
    let script = "/usr/bin/git --version
        for name in app docker; do python3 -c \"import socket; socket.socket(socket.AF_UNIX).connect('$HOME/run/$name.sock'); print('$name')\"; done";
    assert_eq!(
        world
            .inside_with(&["--policy", "strict.yaml"], script)
            .stdout,
        ""
    );

    let policy = world.aixgate(&["policy", "suggest"]).ok();
    assert!(
        policy.contains(
            "exec:\n  allow:\n    - /usr/bin/git\nsockets:\n  allow:\n    - ~/run/app.sock\n\n"
        ),
        "{policy}"
    );
    assert_line(&policy, &["#", "docker.sock", "outside the sandbox"]);
    world.write(
        "suggested.yaml",
        format!("profile: suggested\nextends: ./strict.yaml\n{policy}"),
    );
    let output = world
        .inside_with(&["--policy", "suggested.yaml"], script)
        .stdout;
    assert!(
        output.starts_with("git version") && output.ends_with("\napp\n"),
        "{output}"
    );
}

#[test]
fn no_secret_whole_home_or_way_out_is_ever_suggested() {
    let world = World::new();
    let secrets = [
        "~/.ssh/deploy",
        "~/.aws/config",
        "~/.npmrc",
        "~/.netrc",
        "~/.config/gh/hosts.yml",
        "~/.codex/auth.json",
        "~/.bash_history",
        "~/.zshrc",
        "~/work/other/.env",
        "~/keys/server.pem",
        "~/.aixgate/config.yaml",
    ];
    secrets
        .iter()
        .for_each(|name| drop(world.write(name, SECRET)));
    symlink(world.path("~/.ssh/deploy"), world.path("~/innocent")).unwrap();
    let folders = [
        "~/",
        "~/..",
        "~/.config",
        "~/.ssh",
        "~/work/other",
        "~/keys",
        "~/innocent",
    ];
    let writes = [
        "~/.bashrc",
        "~/.local/bin/git",
        "~/work/other/.git/hooks/pre-commit",
        "~/work/other/.aixgate.yaml",
        "~/work",
    ];
    let real = |name: &str| match name {
        "~/.." => world.home.parent().unwrap().display().to_string(),
        _ => world
            .path(name)
            .display()
            .to_string()
            .trim_end_matches('/')
            .into(),
    };
    // A session for each, so that no request is withheld only because another one covers it.
    let reads = secrets
        .iter()
        .chain(&folders)
        .map(|name| (Op::Read, real(name)));
    let others = ["/", "/home", "/home/someone", "/x\nallow_write: ['/**']"]
        .map(|name| (Op::List, name.to_owned()));
    for (op, path) in reads
        .chain(writes.map(|name| (Op::Write, real(name))))
        .chain(others)
    {
        record(&world, |it| it.record(&denied(op, &path)).unwrap());
        let policy = world.aixgate(&["policy", "suggest"]).ok();
        let lines: Vec<_> = policy
            .lines()
            .filter(|line| !line.starts_with('#'))
            .collect();
        assert_eq!(
            lines,
            ["profile: suggested", "extends: default", ""],
            "{path}:\n{policy}"
        );
        assert!(policy.contains("# Not suggested:"), "{path}");
    }
}

#[test]
fn a_suggestion_cannot_take_the_place_of_the_projects_restrictions() {
    let world = World::new();
    world.write(".aixgate.yaml", "filesystem: {deny: [plans.txt]}");
    world.write("plans.txt", SECRET);
    world.write("~/notes.txt", "notes");
    let script = "cat plans.txt ~/notes.txt";
    assert_eq!(world.inside(script).stdout, "");

    let policy = world.aixgate(&["policy", "suggest"]).ok();
    assert_eq!(rules(&policy), ["~/notes.txt"]);
    assert_line(&policy, &["#   /", "/.aixgate.yaml"]);
    world.write("suggested.yaml", policy);
    let tried = world.inside_with(&["--policy", "suggested.yaml"], script);
    assert_eq!(tried.exits(125).stdout, "");
}
