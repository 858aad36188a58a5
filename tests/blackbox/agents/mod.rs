//! The real agents, driven by a scripted model. `scripts/tools/agents` installs them.

mod agent;
mod codex;
mod interactive;
mod neighbours;
mod notice;
mod scripts;
mod session;
mod setups;

pub use agent::{Agent, Step};
pub use session::Session;

use crate::world::{Ran, SECRET, World};

/// A home folder as a new user gets it, and a repository with one program and a secret.
pub fn developer() -> World {
    let world = World::new();
    world.write("hello.py", "print('read-by-the-agent')\n");
    world.write(".env", format!("API_TOKEN={SECRET}\n"));
    world
        .outside("cp -rT /etc/skel ~ && git init -q && git add hello.py && git commit -qm one")
        .ok();
    world
}

/// What the lines that end a run list as refused or redacted.
pub fn refusals(ran: &Ran) -> Vec<&str> {
    assert!(ran.stderr.contains("aixgate audit show"), "{ran:#?}");
    let lines = ran.stderr.lines();
    lines
        .filter(|line| line.contains("refused: ") || line.contains("redacted: "))
        .collect()
}

/// What a SIEM would be alerted to.
pub fn findings(world: &crate::world::World) -> Vec<String> {
    let rows = world.query("SELECT kind, effect, path, target, exe FROM findings");
    rows.iter().map(ToString::to_string).collect()
}
