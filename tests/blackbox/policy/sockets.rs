//! Unix sockets. `sockets.py` stands in for the host's services.

use super::{events, with_rules};
use crate::world::World;

const SANDBOX: &str = "aixgate run --policy p.yaml --";

fn with_sockets(rules: &str) -> World {
    let world = World::new();
    world.write("sockets.py", include_str!("sockets.py"));
    world.mkdir(&world.path("~/direct"));
    with_rules(
        &world,
        &format!("filesystem: {{direct: [~/direct], allow_write: [~/direct]}}\n{rules}"),
    );
    world
}

/// The ways that led to a socket of the host's, and to one of the command's own.
fn reached(world: &World, prefix: &str) -> [Vec<String>; 2] {
    let output = world.outside(&format!("python3 sockets.py {prefix}")).ok();
    ["host:", "own:"].map(|side| {
        let ways = output.lines().filter_map(|line| line.strip_prefix(side));
        ways.map(String::from).collect()
    })
}

fn landlock_abi() -> i64 {
    // SAFETY: with this flag the call only returns the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) }
}

#[test]
fn the_hosts_sockets_are_out_of_reach_and_those_made_inside_work() {
    let [all, mut own] = reached(&with_sockets(""), "");
    assert_eq!((all.len(), &own), (29, &all));
    own.retain(|way| !way.starts_with("hidden"));
    for abi in [landlock_abi(), 5, 1] {
        let world = with_sockets("");
        let [mut host, inside] =
            reached(&world, &format!("env AIXGATE_LANDLOCK_ABI={abi} {SANDBOX}"));
        if abi < 9 {
            // SECURITY.md lists this limit: only a plain `connect` into a direct folder is stopped.
            host.retain(|way| !way.starts_with("direct") || way.ends_with("connect"));
        }
        assert_eq!((host, &inside), (Vec::new(), &own), "ABI {abi}");
    }
}

#[test]
fn an_attempt_on_a_hosts_socket_is_recorded_as_refused() {
    for abi in [landlock_abi(), 5] {
        let world = with_sockets("");
        reached(&world, &format!("env AIXGATE_LANDLOCK_ABI={abi} {SANDBOX}"));
        let mut recorded = events(
            &world,
            "decision, rule, target",
            "op = 'connect' AND target LIKE '%stream'",
        );
        recorded.dedup();
        assert_eq!(
            recorded,
            [
                "deny sockets:host ~/work/project/hoststream",
                "deny sockets:host ~/direct/hoststream",
                "deny sockets:host @~hoststream",
                "allow sockets:inside ~/work/project/ownstream",
                "allow sockets:inside ~/direct/ownstream",
                "allow sockets:inside @~ownstream",
            ],
            "ABI {abi}"
        );
    }
}

#[test]
fn an_allowed_socket_is_reached_and_its_neighbours_are_not() {
    for abi in [landlock_abi(), 5] {
        let world = with_sockets("sockets:\n  allow: [~/hoststream, hostdgram]");
        let [mut host, _] = reached(&world, &format!("env AIXGATE_LANDLOCK_ABI={abi} {SANDBOX}"));
        host.retain(|way| !way.starts_with("direct"));
        let expected = "project-dgram-connect project-dgram-proc project-dgram-sendto project-dgram-pair hidden-stream-connect hidden-stream-proc";
        assert_eq!(host.join(" "), expected, "ABI {abi}");
        let cited = events(
            &world,
            "rule, rule_source",
            "op = 'connect' AND path LIKE '%/home/hoststream'",
        );
        assert!(
            cited[0].starts_with("sockets.allow:~/hoststream ") && cited[0].ends_with("p.yaml:5"),
            "{cited:?}"
        );
    }
}
