use super::{explain, fails, repository, warns};
use crate::world::{SECRET, World};

const EXAMPLE: &str = include_str!("../../../examples/claude-code.yaml");

#[test]
fn init_writes_a_clean_policy_for_each_kind_of_project() {
    for (marker, kind, rule) in [
        ("Cargo.toml", "Rust", "cargo: [publish]"),
        ("package.json", "Node", "npm: [publish]"),
        ("pyproject.toml", "Python", "twine: [upload]"),
        ("go.mod", "Go", "goreleaser"),
        ("pom.xml", "Java", "mvn: [deploy]"),
        ("README", "", "push --force"),
    ] {
        let world = World::new();
        world.write(marker, "");
        assert!(world.aixgate(&["init"]).ok().trim_end().ends_with(kind));
        assert!(world.read(".aixgate.yaml").contains(rule));
        assert_eq!(world.aixgate(&["policy", "check"]).exits(0).stderr, "");
        assert_eq!(
            explain(&world, &[], ".github/workflows/ci.yml"),
            "allow deny"
        );
    }
}

#[test]
fn init_overwrites_nothing_and_refuses_the_home_folder() {
    let world = World::new();
    world.write(".aixgate.yaml", "mine");
    fails(world.aixgate(&["init"]), 1, "already exists");
    assert_eq!(world.read(".aixgate.yaml"), "mine");
    fails(world.outside("cd && aixgate init"), 1, "too wide");
    assert!(!world.path("~/.aixgate.yaml").exists());
}

#[test]
fn init_warns_of_secrets_that_git_tracks() {
    let world = repository();
    for name in ["api/.env", ".env.example", ".env.local"] {
        world.write(name, format!("KEY={SECRET}"));
    }
    world
        .outside("git add api .env.example && git config core.fsmonitor 'touch ran'")
        .ok();
    let warning = world.aixgate(&["init"]).exits(0).stderr;
    assert!(warning.contains("history:\n  api/.env\n  Run"), "{warning}");
    assert!(!world.path("ran").exists());
}

#[test]
fn check_names_the_file_the_line_and_the_cure() {
    let world = World::new();
    let check = |text: &str| {
        world.write("a.yaml", text);
        world.aixgate(&["policy", "check", "a.yaml"])
    };
    world.write("b.yaml", "profile: b\nextends: ./a.yaml\n");
    assert_eq!(check(EXAMPLE).exits(0).stderr, "");
    fails(
        check("profile: a\nfilesystem:\n  redcat: []\n"),
        1,
        "a.yaml:3: filesystem: unknown key `redcat`",
    );
    fails(
        check("profile: a\nextends: b.yaml\n"),
        1,
        "b.yaml:2: cycle in `extends`",
    );
    fails(
        check("profile: a\nextends: claude\n"),
        1,
        "a.yaml:2: there is no profile `claude`; did you mean `claude-code`?",
    );
    fails(
        check("profile: a\nextends: gone.yaml\n"),
        1,
        "a.yaml:2: cannot read",
    );
    fails(check("default: deny\n"), 1, "`profile` is missing");
    warns(
        check("profile: a\nextends: auto\nfilesystem:\n  allow_read: ['~']\n"),
        "a.yaml:4: `allow_read:~`: over-broad",
    );
    let rooted = "filesystem:\n  deny: [/exports/*.csv]\n";
    assert_eq!(check(rooted).exits(0).stderr, "");
    world.write("exports/a.csv", "");
    warns(check(rooted), "for the project's, write 'exports/*.csv'");
    warns(check("profile: a\ndefault: deny\n"), "add `extends: auto`");
    fails(world.aixgate(&["policy", "check"]), 1, "aixgate init");
    fails(
        world.outside("mkfifo pipe; aixgate policy check pipe"),
        1,
        "not a regular file",
    );
}

#[test]
fn explain_gives_the_decision_the_rule_and_its_source() {
    let world = World::new();
    let (policy, env) = (world.write("p.yaml", EXAMPLE), world.path(".env"));
    let cited = format!("redact:**/.env ({}:15)", policy.display());
    assert_eq!(
        world
            .aixgate(&["policy", "explain", ".env", "--policy", "p.yaml"])
            .ok(),
        format!(
            "redact {}\n  read:  redact  {cited}\n  write: deny    {cited}\n",
            env.display()
        )
    );
    let json = world
        .aixgate(&[
            "policy",
            "explain",
            "--json",
            "~/.ssh/id_rsa",
            "--policy",
            "p.yaml",
        ])
        .ok();
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(
        [&json["decision"], &json["rule"], &json["write"]["decision"]],
        ["deny", "deny:~/.ssh/id_*", "deny"]
    );
    let direct = world
        .aixgate(&["policy", "explain", "/usr/local/.env"])
        .ok();
    assert!(
        direct.starts_with("allow ") && direct.contains("/usr is a direct folder"),
        "{direct}"
    );
}

#[test]
fn explain_agrees_with_what_is_enforced() {
    let world = World::new();
    world.write("~/p.yaml", EXAMPLE);
    let mut names = vec![
        "a",
        ".env",
        "real",
        ".mcp.json",
        "~/.aws/credentials",
        "~/Documents/x",
        "~/.config/git/x",
        "~/.ssh/id_x",
        "~/p.yaml",
    ];
    for name in names.iter().filter(|name| **name != "~/p.yaml") {
        world.write(name, "[s]\nprofile=x\n");
    }
    world.outside("echo A=profile | tee .env >real; ln -s .env to-env; ln -s real .env.local; ln -s ~/Documents/x out; ln -s $PWD/a ~/in").ok();
    names.extend(["to-env", ".env.local", "out", "~/in"]);
    let policy = world.path("~/p.yaml");
    let flags = ["--policy", policy.to_str().unwrap()];
    let probe = r#"p() { t=$(cat "$1") && case $t in *profile=x*|*=profile|profile:*) printf allow;; *) printf redact;; esac || printf deny
        if true >>"$1"; then echo " allow"; else echo " deny"; fi; }"#;
    let calls: String = names
        .iter()
        .map(|name| format!("; p '{}'", world.path(name).display()))
        .collect();
    let script = format!("{probe}{calls}");
    assert_eq!(
        world.outside(&script).ok(),
        "allow allow\n".repeat(names.len())
    );
    let mut enforced = Vec::from_iter(
        world
            .inside_with(&flags, &script)
            .ok()
            .lines()
            .map(String::from),
    );
    // A held change succeeds inside. `explain` tells what reaches the host, and adds that it is held.
    let held = world.aixgate(&[&["policy", "explain"], &flags[..], &[".mcp.json"]].concat());
    assert!(held.ok().contains("is held"));
    assert_eq!(
        std::mem::replace(&mut enforced[3], "allow deny".into()),
        "allow allow"
    );
    let explained: Vec<_> = names
        .iter()
        .map(|name| explain(&world, &flags, name))
        .collect();
    assert_eq!(enforced, explained, "{names:?}");
    assert_eq!(
        explained[..4],
        ["allow allow", "redact deny", "redact deny", "allow deny"]
    );
}

#[test]
fn every_profile_is_listed_and_shown_with_its_sources() {
    let world = World::new();
    world.write(
        "~/.aixgate/profiles/mine.yaml",
        "profile: mine\nextends: generic\nfilesystem:\n  deny: [x]\n",
    );
    let list = world.aixgate(&["profile", "list"]).ok();
    let names: Vec<_> = list
        .lines()
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    assert_eq!(
        names,
        [
            "generic",
            "default",
            "claude-code",
            "codex",
            "aider",
            "gemini",
            "opencode",
            "copilot",
            "qwen",
            "pi",
            "goose",
            "amp",
            "cursor",
            "mine"
        ]
    );
    for name in names {
        let shown = world.aixgate(&["profile", "show", name]).ok();
        assert!(
            shown
                .lines()
                .any(|line| line.starts_with("redact:**/.env ")
                    && line.contains(" builtin:generic:")),
            "{shown}"
        );
        assert_eq!(shown.contains("mine.yaml:4"), name == "mine");
    }
    fails(
        world.aixgate(&["profile", "show", "gemeni"]),
        1,
        "did you mean `gemini`?",
    );
}

#[test]
fn a_users_profile_takes_a_built_ins_name_but_not_its_defaults_name() {
    let world = World::new();
    world.write(
        "~/.aixgate/profiles/generic.yaml",
        "profile: generic\nextends: defaults/generic\nfilesystem: {deny: [x]}\n",
    );
    assert_eq!(explain(&world, &["--profile", "generic"], "x"), "deny deny");
    assert_eq!(
        explain(&world, &["--profile", "defaults/generic"], "x"),
        "allow allow"
    );
    world.write(
        "~/.aixgate/profiles/default.yaml",
        "filesystem: {deny: [y]}\n",
    );
    assert_eq!(
        [explain(&world, &[], "x"), explain(&world, &[], "y")],
        ["allow allow", "deny deny"]
    );
}

#[test]
fn a_stray_document_marker_changes_nothing_and_a_second_document_is_named() {
    let world = World::new();
    let rules = "filesystem:\n  deny: [private]\n";
    for text in [
        format!("{rules}---\n"),
        format!("---\n---\n{rules}---\n# end\n---"),
    ] {
        world.write(".aixgate.yaml", text);
        assert_eq!(explain(&world, &[], "private"), "deny deny");
    }
    world.write(".aixgate.yaml", format!("{rules}---\n{rules}"));
    let ran = world.aixgate(&["policy", "check"]);
    fails(ran, 1, ":4: a second document starts here");
}
