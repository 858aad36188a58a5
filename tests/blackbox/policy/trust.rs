use super::{fails, refused, repository, warns, with_rules};
use crate::world::{SECRET, World};

const WIDENING: &str = "profile: p\nextends: auto\nfilesystem: {allow_read: [~/private]}\n";

fn with_secret() -> World {
    let world = repository();
    world.write("~/private/key", SECRET);
    world
}

#[test]
fn a_cloned_repository_cannot_widen_its_own_sandbox() {
    let world = with_secret();
    world.write(".aixgate.yaml", WIDENING);
    fails(world.inside("touch ran"), 125, "aixgate policy trust");
    assert!(!world.path("ran").exists());
    world.aixgate(&["policy", "trust"]).ok();
    assert_eq!(world.inside("cat ~/private/key").ok(), SECRET);
}

#[test]
fn trust_ends_when_the_file_or_one_that_it_extends_changes() {
    let world = with_secret();
    for name in [".aixgate.yaml", "base.yaml"] {
        world.write(".aixgate.yaml", "profile: p\nextends: base.yaml\n");
        world.write("base.yaml", WIDENING);
        world.aixgate(&["policy", "trust"]).ok();
        let before = world.read(name);
        world.inside(&format!("echo '#' >>{name}; true")).ok();
        assert_eq!(world.read(name), before);
        world.outside(&format!("echo '#' >>{name}")).ok();
        fails(world.inside("true"), 125, "has changed");
    }
}

#[test]
fn trust_does_not_travel_with_a_copy_or_a_symlink() {
    let world = with_secret();
    world.write(".aixgate.yaml", WIDENING);
    world.aixgate(&["policy", "trust"]).ok();
    for how in ["cp", "ln -sf"] {
        fails(
            world.outside(&format!(
                "mkdir -p ../b && {how} $PWD/.aixgate.yaml ../b && cd ../b && aixgate run -- true"
            )),
            125,
            "not trusted",
        );
    }
}

#[test]
fn a_yes_at_the_terminal_trusts_and_anything_else_does_not() {
    let world = with_secret();
    world.write(".aixgate.yaml", WIDENING);
    let answer = |word: &str| {
        let typist = format!(
            "for i in $(seq 300); do grep -qs y/N ~/screen && break; sleep 0.1; done; echo {word}"
        );
        world.outside(&format!(
            "rm -f ~/screen; ({typist}) | script -qefc 'aixgate run -- cat ~/private/key' ~/screen"
        ))
    };
    assert!(
        answer("")
            .exits(125)
            .stdout
            .contains("allow_read: [~/private]")
    );
    assert!(answer("y").ok().contains(SECRET));
    assert_eq!(world.inside("cat ~/private/key").ok(), SECRET);
}

#[test]
fn a_file_that_only_restricts_applies_at_once_from_any_folder_below() {
    let world = with_secret();
    world.write("~/private/a.json", "{\"name\": 1}");
    world.write("sub/notes", "open");
    world.write(
        ".aixgate.yaml",
        "filesystem: {deny: [file], redact: [~/private/a.json]}\n",
    );
    let script = "cat notes ../file ~/private/a.json; touch ../made";
    assert!(
        world
            .outside(&format!("cd sub; {script}; rm ../made"))
            .ok()
            .contains("one")
    );
    assert_eq!(
        world
            .outside(&format!("cd sub; aixgate run -- bash -c '{script}'"))
            .ok(),
        "open"
    );
    assert!(world.path("made").exists());
}

#[test]
fn discovery_stops_at_the_repositorys_root() {
    let world = with_secret();
    world.write("~/work/.aixgate.yaml", "filesystem: {deny: ['**/file']}\n");
    world.write("~/work/sibling/x", SECRET);
    assert_eq!(
        warns(
            world.inside("cat ../sibling/x; cat file"),
            "lies above this repository"
        ),
        "one\n"
    );
}

#[test]
fn a_policy_under_nearly_the_right_name_is_warned_of() {
    let world = with_secret();
    world.write(".aixgate.yml", "filesystem: {deny: [file]}\n");
    let warning = ".aixgate.yml is not in force; name it .aixgate.yaml";
    assert_eq!(warns(world.inside("cat file"), warning), "one\n");
    let named = world.inside_with(&["--policy", ".aixgate.yml"], "cat file || echo hidden");
    assert!(!named.stderr.contains("not in force"), "{named:?}");
    assert_eq!(named.ok(), "hidden\n");
}

#[test]
fn a_start_in_the_home_folder_or_below_the_root_is_warned_of() {
    let world = with_secret();
    assert_eq!(
        warns(
            world.outside("cd; aixgate run -- sh -c 'cat private/key; touch x; echo ran'"),
            "--project DIR"
        ),
        "ran\n"
    );
    assert!(!world.path("~/x").exists());
    assert_eq!(
        warns(
            world.outside("mkdir sub; cd sub; aixgate run -- sh -c 'cat ../file; echo ran'"),
            "pass --project"
        ),
        "ran\n"
    );
    assert_eq!(
        world
            .outside("cd sub; aixgate run --project .. -- cat ../file")
            .ok(),
        "one\n"
    );
}

#[test]
fn a_flag_opens_a_path_for_one_run_and_beats_no_restriction() {
    let world = with_secret();
    world.write("~/private/.env", "A=hidden");
    let script = "cat ~/private/.env ~/private/key; touch ~/private/new; ls ~/.aixgate; true";
    assert_eq!(
        world
            .inside_with(&["--allow-read", "~/private/**"], script)
            .ok(),
        SECRET
    );
    assert!(!world.path("~/private/new").exists());
    assert_eq!(
        world.inside_with(&["--allow-write", "~/**"], script).ok(),
        SECRET
    );
    assert!(world.path("~/private/new").exists());
    assert_eq!(world.inside(script).ok(), "");
}

#[test]
fn no_policy_exposes_aixgates_own_files() {
    let world = World::new();
    world.write(
        "open.yaml",
        "profile: open\nextends: auto\ndefault: allow\naudit: {log: log.jsonl}\n",
    );
    world.write("log.jsonl", "");
    let script = "for f in ~/.aixgate log.jsonl; do test -e $f && echo $f; done
        for f in open.yaml sub/.aixgate.yaml other; do mkdir -p sub; true >>$f && echo $f; done
        mv $(which aixgate) ~/moved && echo moved; true";
    assert_eq!(
        world.inside_with(&["--policy", "open.yaml"], script).ok(),
        "sub/.aixgate.yaml\nother\n"
    );
    assert!(!world.path("sub/.aixgate.yaml").exists(), "it is held");
    assert_eq!(world.outside(script).ok().lines().count(), 6);
}

#[test]
fn the_policy_in_force_and_the_files_that_it_extends_cannot_be_changed() {
    let world = World::new();
    world.write("conf/base.yaml", "profile: base\nextends: generic\n");
    world.write("conf/p.yaml", "profile: p\nextends: base.yaml\n");
    world.outside("ln -s conf/p.yaml link.yaml").ok();
    let attempts = [
        "echo >>conf/p.yaml",
        "echo >>conf/base.yaml",
        "sed -i s/base/x/ conf/base.yaml",
        "ln -sf /dev/null link.yaml",
        "python3 -c 'import os; os.rename(\"conf\", \"old\")'",
    ];
    refused(&world, &["--policy", "link.yaml"], &attempts);
}

#[test]
fn aixgate_itself_can_be_run_under_an_allow_list() {
    let world = World::new();
    with_rules(&world, "exec: {allow: [git]}");
    let by_link = "mkdir ~/links; ln -s $(which aixgate) ~/links; PATH=~/links:/usr/bin aixgate run --policy p.yaml -- sh -c 'aixgate --version'";
    assert!(world.outside(by_link).ok().starts_with("aixgate "));
}
