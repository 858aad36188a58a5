//! Black-box tests that must pass on Linux and on macOS alike.

#[cfg(target_os = "macos")]
#[allow(dead_code, reason = "the tests for Linux use the rest")]
mod agents;
#[path = "../../examples/embed.rs"]
mod example;
mod library;
mod sessions;
#[allow(dead_code, reason = "the tests for Linux use the rest")]
#[path = "../blackbox/world.rs"]
mod world;

/// Stands in for the network namespace that the agents' sessions have on Linux.
#[cfg(target_os = "macos")]
mod offline {
    pub fn offline(world: &crate::world::World) -> std::process::Command {
        world.command("env")
    }
}
