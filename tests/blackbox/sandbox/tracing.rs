//! Every process inside is traced, and should behave as if it were not.

use serde_json::json;

use crate::world::{SECRET, World};

/// The kernel's own Landlock, and one without scopes, where the supervisor makes the unix sockets.
const KERNELS: [&str; 2] = ["", "AIXGATE_LANDLOCK_ABI=5"];

/// Runs a case of `signals.c` outside and inside, where it must print the same.
#[track_caller]
fn assert_prints(case: &str, expected: &str) -> World {
    let world = World::new();
    world.write("signals.c", include_str!("signals.c"));
    let outside = world.outside(&format!("cc -o signals signals.c && ./signals {case}"));
    assert_eq!(outside.ok(), expected);
    for kernel in KERNELS {
        let inside = world.outside(&format!("{kernel} aixgate run -- ./signals {case}"));
        assert_eq!(inside.ok(), expected, "{kernel}");
    }
    world
}

#[test]
#[cfg(target_arch = "x86_64")]
fn no_trapped_call_is_interrupted_by_a_storm_of_signals() {
    assert_prints("storm", "done\n");
}

#[test]
fn a_connect_that_waits_is_interrupted_as_it_is_outside() {
    assert_prints("waiting-connect", "connect was interrupted\ndone\n");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn an_ignored_signal_interrupts_no_wait() {
    assert_prints("ignored-signal", "done\n");
}

#[test]
fn an_exec_that_meets_the_end_of_a_background_job_succeeds() {
    let script =
        "for _ in {1..100}; do sh -c 'true & exec /bin/true' || echo failed; done; echo done";
    assert_eq!(World::new().inside(script).ok(), "done\n");
}

#[test]
fn a_stopped_child_stays_stopped_and_its_parent_hears_of_each_change() {
    let world = World::new();
    world.write(
        "jobs.py",
        "import os, select, signal
(orders, order), (answers, answer) = os.pipe(), os.pipe()
child = os.fork()
if child == 0:
    while True:
        os.write(answer, os.read(orders, 1))
os.kill(child, signal.SIGSTOP)
print(os.WSTOPSIG(os.waitpid(child, os.WUNTRACED)[1]) == signal.SIGSTOP)
os.write(order, b'x')
print(select.select([answers], [], [], 0.2)[0])
os.kill(child, signal.SIGCONT)
print(os.WIFCONTINUED(os.waitpid(child, os.WCONTINUED)[1]), os.read(answers, 1))
os.kill(child, signal.SIGRTMIN)
print(os.WTERMSIG(os.waitpid(child, 0)[1]) == signal.SIGRTMIN)",
    );
    let script = "python3 jobs.py";
    let expected = "True\n[]\nTrue b'x'\nTrue\n";
    assert_eq!(world.outside(script).ok(), expected);
    assert_eq!(world.inside(script).ok(), expected);
    // The view's tracer is outside the PID namespace, and so has no number here.
    if !crate::world::on_broker() {
        let tracer = "grep TracerPid /proc/self/status";
        assert_eq!(world.outside(tracer).ok(), "TracerPid:\t0\n");
        assert_eq!(world.inside(tracer).ok(), "TracerPid:\t0\n");
    }
}

#[test]
fn many_processes_that_start_at_once_all_have_their_end_recorded() {
    let world = World::new();
    world
        .inside("for _ in {1..400}; do /bin/false & done; wait")
        .ok();
    let sql =
        "SELECT status, count(*) AS n FROM processes WHERE argv[1] = '/bin/false' GROUP BY status";
    assert_eq!(world.query(sql), [json!({"status": 1, "n": 400})]);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_refused_read_names_its_file_even_in_a_non_dumpable_process() {
    let world = World::new();
    let keys = ["in-process", "in-thread", "in-child", "by-descriptor"];
    for key in keys {
        world.write(&format!("~/.ssh/{key}"), SECRET);
    }
    world.write(
        "read.py",
        "import ctypes, os, threading
def read(path, **where):
    try:
        print(os.read(os.open(path, os.O_RDONLY, **where), 99).decode(), flush=True)
    except FileNotFoundError:
        print('missing', flush=True)
home = os.environ['HOME']
PR_SET_DUMPABLE = 4
ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0)
read(home + '/.ssh/in-process')
thread = threading.Thread(target=read, args=[home + '/.ssh/in-thread'])
thread.start()
thread.join()
if os.fork() == 0:
    read(home + '/.ssh/in-child')
    os._exit(0)
os.wait()
read('.ssh/by-descriptor', dir_fd=os.open(home, os.O_PATH))",
    );
    let script = "python3 read.py";
    assert_eq!(world.outside(script).ok(), format!("{SECRET}\n").repeat(4));
    assert_eq!(world.inside(script).ok(), "missing\n".repeat(4));
    let rows = world.query("SELECT path WHERE decision = 'deny' AND op = 'read' ORDER BY seq");
    let row = |key| json!({"path": world.path(&format!("~/.ssh/{key}"))});
    assert_eq!(rows, keys.map(row));
}

mod needs_utilities {
    use super::*;

    #[test]
    fn address_sanitizer_finds_an_overflow_and_passes_a_sound_program() {
        let world = World::new();
        let source = "#include <stdlib.h>\nint main(int n, char **_) { char *p = malloc(2); p[n] = 0; free(p); }";
        world.write("m.c", source);
        let script =
            "cc -fsanitize=address m.c -o m && ./m && ASAN_OPTIONS=detect_leaks=1 ./m && echo sound
            ./m overflow 2>&1 | grep -om1 heap-buffer-overflow";
        let expected = "sound\nheap-buffer-overflow\n";
        assert_eq!(world.outside(script).ok(), expected);
        assert_eq!(world.inside(script).ok(), expected);
    }
}
