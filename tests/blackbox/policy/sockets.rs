//! Unix sockets. `sockets.py` stands in for the host's services.

use super::{events, with_rules};
use crate::world::{World, on_broker};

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

/// The broker has no datagram sockets.
fn is_offered(way: &str) -> bool {
    !(on_broker() && way.contains("dgram"))
}

fn landlock_abi() -> i64 {
    // SAFETY: with this flag the call only returns the version.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, 1) }
}

#[test]
fn the_hosts_sockets_are_out_of_reach_and_those_made_inside_work() {
    let [all, mut own] = reached(&with_sockets(""), "");
    assert_eq!((all.len(), &own), (29, &all));
    own.retain(|way| !way.starts_with("hidden") && is_offered(way));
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
        let expected = Vec::from_iter(expected.split(' ').filter(|way| is_offered(way)));
        assert_eq!(host, expected, "ABI {abi}");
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

/// Serves the sockets in `serve`, then tries those in `reach`, all from a non-dumpable process.
const NON_DUMPABLE: &str = "import ctypes, errno, os, socket, subprocess, sys
def address(name):
    return '\\0' + os.getcwd() + name if name[0] == '@' else os.path.expanduser('~/direct/' + name)
def serve(name):
    server = socket.socket(socket.AF_UNIX)
    server.bind(address(name))
    server.listen()
    return server
if sys.argv[1:] != ['--client']:
    servers = [serve(name) for name in ['host', '@host', 'temporary']]
    os.rename(address('temporary'), address('renamed'))
    serve('stale').close()
    sys.exit(subprocess.run([*sys.argv[1:], 'python3', __file__, '--client']).returncode)
ctypes.CDLL(None).prctl(4, 0)
servers = [serve(name) for name in ['own', '@own']]
by_descriptor = '/proc/self/fd/%d' % os.open(address('host'), os.O_PATH)
for to in [*map(address, ['host', '@host', 'renamed', 'own', '@own', 'stale']), by_descriptor]:
    print(errno.errorcode.get(socket.socket(socket.AF_UNIX).connect_ex(to), 'ok'), end=' ')";

#[test]
fn a_non_dumpable_process_reaches_its_own_sockets_and_none_of_the_hosts() {
    let attempt = |prefix: &str| {
        let world = with_sockets("");
        world.write("hide.py", NON_DUMPABLE);
        (
            world.outside(&format!("python3 hide.py {prefix}")).ok(),
            world,
        )
    };
    assert_eq!(attempt("").0, "ok ok ok ok ok ECONNREFUSED ok ");
    for abi in [landlock_abi(), 8, 5] {
        let (said, world) = attempt(&format!("env AIXGATE_LANDLOCK_ABI={abi} {SANDBOX}"));
        assert_eq!(
            said, "EACCES EACCES EACCES ok ok ECONNREFUSED EACCES ",
            "ABI {abi}"
        );
        let (host, own) = ("deny sockets:host", "allow sockets:inside");
        let recorded = events(
            &world,
            "decision, rule",
            "op = 'connect' AND target NOT LIKE '%nscd%'",
        );
        assert_eq!(recorded, [host, host, host, own, own, host], "ABI {abi}");
    }
}
