//! Black-box tests that must pass on Linux and on macOS alike.

#[path = "../../examples/embed.rs"]
mod example;
mod library;
mod sessions;
#[allow(dead_code, reason = "the tests for Linux use the rest")]
#[path = "../blackbox/world.rs"]
mod world;
