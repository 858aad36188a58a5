use super::{assert_has, repository};
use crate::world::{SECRET, World};

#[test]
fn why_lists_the_latest_refusals_with_what_to_ask_for() {
    let world = repository();
    world.write("~/work/other/notes", "text");
    world.write(".env", format!("TOKEN={SECRET}"));
    let work =
        "cat ../other/notes .env >/dev/null; echo >>~/.gitconfig; env -i $(command -v aixgate) why";
    let told = world.inside_with(&["--profile", "generic"], work).ok();
    let other = world.path("~/work/other");
    for part in [
        &format!("--allow-read {}", other.display()),
        "--reveal",
        ".gitconfig",
    ] {
        assert_has(&told, part);
    }
    let flags = ["--allow-read", other.to_str().unwrap()];
    let afterwards = world.aixgate(&["why"]).ok();
    assert_has(&afterwards, "other/notes, by cat");
    assert_eq!(world.inside_with(&flags, "cat ../other/notes").ok(), "text");
}

#[test]
fn no_answer_depends_on_whether_a_hidden_file_exists() {
    let world = repository();
    let look = "for _ in 1 2; do cat ~/a/b/c ~/link/x ~/c.key k/x.key; ls ~/d; echo >~/e; rm ~/f; ~/g; done 2>/dev/null
        cat ~/a 2>/dev/null; aixgate why
        for f in ~/a/b/c ~/link/x ~/c.key ~/d k/x.key; do aixgate why $f; aixgate policy explain --json $f; done";
    world.outside("mkdir k").ok();
    let without = world.inside(look).ok();
    let make = "mkdir -p ~/a/b ~/c.key ~/d ~/far; touch ~/a/b/c ~/e ~/f ~/far/x k/x.key; ln -s far ~/link; cp /bin/true ~/g";
    world.outside(make).ok();
    assert_has(
        &without,
        &format!("look at {}", world.path("~/link").display()),
    );
    assert_eq!(world.inside(look).ok(), without);
}

#[test]
fn explain_and_why_go_by_the_sessions_own_policy() {
    let world = repository();
    world.write("~/notes/a", "text");
    let ask = "aixgate policy explain ~/notes/a | head -n 1 | cut -d' ' -f1
        aixgate why /tmp/new | head -n 1; aixgate why ~/notes/a";
    let granted = world.inside_with(&["--allow-read", "~/notes"], ask).ok();
    assert!(
        granted.starts_with("allow\n/tmp/new may be read and changed"),
        "{granted}"
    );
    assert_has(&granted, "--allow-write");
    assert!(world.inside(ask).ok().starts_with("deny\n"));
    assert_has(&world.aixgate(&["why", "~/notes/a"]).ok(), "is hidden.");
}

#[test]
fn commands_that_need_the_config_folder_say_that_they_cannot_work_inside() {
    let world = repository();
    world.inside("true").ok();
    for (command, status) in [
        ("audit show", 1),
        ("audit sessions", 1),
        ("audit verify", 2),
        ("policy suggest", 1),
        ("shim install claude", 1),
    ] {
        let ran = world.inside(&format!("aixgate {command}")).exits(status);
        assert_has(&ran.stderr, "cannot work inside a sandbox");
        assert_eq!(ran.stdout, "");
    }
    world.write("draft.yaml", "profile: draft\nextends: generic\n");
    assert_has(
        &world.inside("aixgate policy check draft.yaml").ok(),
        "is valid",
    );
}

#[test]
fn aixgate_is_on_path_inside_even_if_it_is_not_outside() {
    let world = World::new();
    let run = format!(
        "PATH=/usr/bin:/bin {} run -- sh -c 'aixgate why .'",
        world.binary().display()
    );
    assert_has(&world.outside(&run).ok(), "may be read and changed");
}

#[test]
fn a_policy_that_blocks_silently_keeps_its_refusals_from_the_agent() {
    let world = World::new();
    world.write(
        "p.yaml",
        "profile: p\nextends: auto\naudit: {on_deny: block_silently}\n",
    );
    let told = world.inside_with(&["--policy", "p.yaml"], "cat ~/diary; aixgate why");
    assert!(!told.stdout.contains("diary"));
    assert_has(&told.ok(), "keeps its refusals quiet");
}
