use super::{assert_has, script};
use crate::world::{Ran, World, run};

/// A stand-in for the agent, where its installer puts it. Debian's `.profile` puts that first on PATH.
fn with_shim() -> World {
    let world = World::new();
    let agent = "for last; do :; done; echo \"inside=$AIXGATE_ACTIVE last=$last\"; [ \"$last\" != nest ] || claude update";
    script(&world, "~/.local/share/claude/versions/1", agent);
    let install = "mkdir ~/.local/bin; ln -s ~/.local/share/claude/versions/1 ~/.local/bin/claude";
    world.outside(install).ok();
    world.write("~/.profile", "PATH=~/.local/bin:$PATH\n");
    world.write("~/.bashrc", "PATH=~/.local/bin:$PATH\n");
    assert_eq!(typed(&world, "claude x").ok(), "inside= last=x\n");
    world.aixgate(&["shim", "install", "claude"]).ok();
    world
}

/// Runs a line in a new interactive shell.
fn typed(world: &World, line: &str) -> Ran {
    run(world.command("setsid").args(["-w", "bash", "-ic", line]))
}

#[test]
fn the_plain_name_runs_in_the_sandbox_until_the_shim_is_removed() {
    let world = with_shim();
    for line in [
        "claude --resume 'a b'",
        "aixgate run -- claude 'a b'",
        "aixgate run -- $(command -v claude) 'a b'",
    ] {
        assert_eq!(typed(&world, line).ok(), "inside=1 last=a b\n");
    }
    let login = run(world.command("bash").args(["-lc", "claude --"]));
    assert_eq!(login.ok(), "inside=1 last=--\n");
    assert_eq!(
        typed(&world, "aixgate shim list").ok(),
        "claude: in effect\n"
    );
    world.aixgate(&["shim", "remove", "claude"]).ok();
    assert_eq!(typed(&world, "claude x").ok(), "inside= last=x\n");
    assert_eq!(world.read("~/.bashrc"), "PATH=~/.local/bin:$PATH\n");
    world.aixgate(&["shim", "remove", "claude"]).exits(1);
}

#[test]
fn management_commands_run_outside_but_never_from_inside() {
    let world = with_shim();
    assert_eq!(typed(&world, "claude mcp add x").ok(), "inside= last=x\n");
    assert_eq!(
        typed(&world, "claude mcp serve").ok(),
        "inside=1 last=serve\n"
    );
    let nested = typed(&world, "claude nest");
    assert!(!nested.stderr.contains("refused"), "{nested:#?}");
    assert_eq!(nested.ok(), "inside=1 last=nest\ninside=1 last=update\n");
    let ran = world.inside("aixgate shim exec claude -- update").exits(1);
    assert_has(&ran.stderr, "cannot work inside a sandbox");
}

#[test]
fn a_program_that_a_run_could_have_written_is_not_run_outside() {
    let world = with_shim();
    let plant = "mkdir bin; printf '#!/bin/sh\\necho planted' >bin/claude; chmod +x bin/claude";
    world.inside(plant).ok();
    let ran = world.outside("PATH=~/.aixgate/shims:$PWD/bin:$PATH claude update");
    assert_has(&ran.stderr, "an agent could have changed it");
    assert_eq!(ran.exits(125).stdout, "");
}

#[test]
fn only_a_command_that_a_profile_claims_gets_a_shim() {
    let world = World::new();
    for name in ["cluade", "../claude", "aixgate"] {
        world.aixgate(&["shim", "install", name]).exits(1);
    }
    world
        .aixgate(&["shim", "install", "claude-code", "--no-modify-path"])
        .ok();
    assert!(world.path("~/.aixgate/shims/claude").exists() && !world.path("~/.profile").exists());
}
