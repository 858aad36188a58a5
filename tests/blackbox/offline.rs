//! Running real tools where they can reach nothing but what the test itself serves.

use std::process::Command;

use crate::world::World;

/// Only a hang takes this long, however busy the machine is.
const PATIENCE_SECONDS: &str = "600";

/// The capabilities serve to bring loopback up, and go before the command starts. The shell stays
/// as the first process, so that the command gets signals as any other does.
const FIRST_PROCESS: &str = r#"(PATH=$PATH:/usr/sbin:/sbin; ip link set lo up && eval "$0") || exit
setpriv --inh-caps=-all --ambient-caps=-all "$@"; exit"#;

/// A command to which the program and its arguments are yet to be added. It runs as the world's
/// user, with a loopback of its own and no other network, and leaves no process behind.
pub fn offline(world: &World) -> Command {
    offline_after(world, "true")
}

/// The same, after a script that may add addresses and mounts.
pub fn offline_after(world: &World, set_up: &str) -> Command {
    let mut command = world.command("timeout");
    command
        .args(["--foreground", "--signal=KILL", PATIENCE_SECONDS])
        .args(["unshare", "--map-current-user", "--keep-caps", "--net"])
        .args(["--pid", "--fork", "--kill-child", "--mount-proc"])
        .args(["sh", "-c", FIRST_PROCESS, set_up]);
    command
}
