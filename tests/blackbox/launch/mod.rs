//! What is set up around a command as it starts, and what it can learn about its sandbox.

mod choices;
mod hooks;
mod needs_toolchains;
mod setups;
mod shim;
mod suggest;
mod why;

use crate::world::{Ran, World};

fn repository() -> World {
    let world = World::new();
    let start = "git init -q && echo one >file && git add file && git commit -qm one";
    world.outside(start).ok();
    world
}

fn script(world: &World, name: &str, body: &str) {
    let path = world.write(name, format!("#!/bin/sh\n{body}\n"));
    world
        .outside(&format!("chmod +x '{}'", path.display()))
        .ok();
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

/// After `set_up`, which may set variables, a commit must be refused with `words` on both sides.
#[track_caller]
fn commit_is_refused(world: &World, set_up: &str, words: &str) -> Ran {
    let commit = "git commit -q --allow-empty -m two";
    let outside = world
        .outside(&format!("set -e; {set_up}\n{commit}"))
        .exits(1);
    assert_has(&outside.stderr, words);
    let variables = set_up.lines().filter(|line| line.starts_with("export "));
    let variables = Vec::from_iter(variables).join("\n");
    let inside = world.outside(&format!("{variables}\naixgate run -- {commit}"));
    assert_has(&inside.stderr, words);
    assert!(
        !inside.stderr.contains("aixgate: warning: git"),
        "{inside:#?}"
    );
    inside.exits(1)
}
