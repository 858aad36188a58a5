//! Choosing a policy, the commands around it, and what the built-in profiles let through.

mod commands;
mod launch;
mod ordinary;
mod protected;
mod trust;

use crate::world::{Ran, World};

/// The first word of `policy explain`, then the decision on writing.
fn explain(world: &World, flags: &[&str], path: &str) -> String {
    let path = world.path(path);
    let output = world
        .aixgate(&[&["policy", "explain"], flags, &[path.to_str().unwrap()]].concat())
        .ok();
    let word = |line: usize, word: usize| {
        output
            .lines()
            .nth(line)
            .unwrap()
            .split_whitespace()
            .nth(word)
            .unwrap()
    };
    format!("{} {}", word(0, 0), word(2, 1))
}

/// The output of a command that must have succeeded, and must have warned of `warning`.
#[track_caller]
fn warns(ran: Ran, warning: &str) -> String {
    assert!(ran.stderr.contains(warning), "{ran:?}");
    ran.ok()
}

#[track_caller]
fn fails(ran: Ran, code: i32, message: &str) {
    let stderr = ran.exits(code).stderr;
    assert!(stderr.contains(message), "{stderr}");
}

fn repository() -> World {
    let world = World::new();
    world
        .outside("git init -q && echo one >file && git add file && git commit -qm one")
        .ok();
    world
}
