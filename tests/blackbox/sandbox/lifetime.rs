//! What passes into the sandbox and out of it, and that nothing outlives it.

use std::path::Path;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use crate::processes::{descendants, is_running};
use crate::repl::Repl;
use crate::world::{SECRET, World, eventually};

fn signal(repl: &Repl, signal: Signal) {
    kill(Pid::from_raw(repl.process.id() as i32), signal).unwrap();
}

#[test]
fn the_exit_status_is_the_commands_own() {
    let world = World::new();
    for (script, status) in [
        ("true", 0),
        ("exit 42", 42),
        ("exit 255", 255),
        ("kill -TERM $$", 143),
        ("kill -KILL $$", 137),
        ("kill -RTMIN $$", 162),
    ] {
        world.inside(script).exits(status);
    }
}

#[test]
fn a_command_that_cannot_start_has_a_status_and_a_reason() {
    let world = World::new();
    world.write("plain", "echo ran");
    world.write(".aixgate.yaml", "profile: p\nexec: {deny: [date]}");
    for (args, status, reason) in [
        (&["--", "no-such-program"][..], 127, "command not found"),
        (&["--", "./no-such-program"], 127, "command not found"),
        (&["--", "./plain"], 126, "Permission denied"),
        (&["--", "date"], 126, "exec.deny:date"),
        (&["--profile", "nope", "--", "true"], 125, "nope"),
        (&["--no-such-flag", "--", "true"], 125, "--no-such-flag"),
    ] {
        let ran = world.aixgate(&[&["run"], args].concat()).exits(status);
        assert!(ran.stderr.contains(reason), "{ran:?}");
    }
}

#[test]
fn standard_streams_pass_through_as_pipes_and_as_files() {
    let world = World::new();
    world.write("~/in", "from a file\n");
    let inner = "'cat /dev/stdin; echo error >/dev/stderr'";
    let script = format!(
        "echo piped | aixgate run -q -- sh -c {inner} 2>&1 | cat
         aixgate run -q -- sh -c {inner} <~/in >~/out 2>~/err; cat ~/out ~/err
         aixgate run -q -- yes | head -1; echo ${{PIPESTATUS[0]}}
         aixgate run -q -- echo closed <&-"
    );
    let expected = "piped\nerror\nfrom a file\nerror\ny\n141\nclosed\n";
    assert_eq!(world.outside(&script).ok(), expected);
}

#[test]
fn no_other_descriptor_is_inherited() {
    let world = World::new();
    world.write(".env", SECRET);
    let read = "bash -c 'cat <&7; cat /proc/[0-9]*/fd/7; ls /proc/$$/fd; true' 7<.env";
    assert!(world.outside(read).ok().contains(SECRET));
    assert_eq!(
        world.outside(&format!("aixgate run -- {read}")).ok(),
        "0\n1\n2\n"
    );
}

#[test]
fn a_signal_to_aixgate_reaches_the_command() {
    let world = World::new();
    let mut inside = Repl::inside(&world);
    for sent in [
        Signal::SIGINT,
        Signal::SIGHUP,
        Signal::SIGUSR1,
        Signal::SIGWINCH,
    ] {
        inside.run(&format!(
            "signal.pthread_sigmask(signal.SIG_BLOCK, [signal.{sent}])"
        ));
        signal(&inside, sent);
        assert_eq!(
            inside.eval(&format!("signal.sigwait([signal.{sent}]).name")),
            sent.as_str()
        );
    }
    signal(&inside, Signal::SIGTERM);
    eventually(|| inside.process.try_wait().unwrap().is_some());
    assert_eq!(inside.finish().code(), Some(143));
}

#[test]
fn nothing_inside_can_signal_the_supervisor_or_its_shell() {
    for landlock in ["99", "1"] {
        let world = World::new();
        let script = |run| {
            format!(
                "setsid -w bash -c '{run} bash -c \"echo ran; kill -KILL 0\"; echo survived $?'; true"
            )
        };
        assert_eq!(world.outside(&script("")).ok(), "ran\n");
        let run = format!("AIXGATE_LANDLOCK_ABI={landlock} aixgate run --");
        assert_eq!(world.outside(&script(&run)).ok(), "ran\nsurvived 137\n");
        assert!(world.aixgate(&["audit", "verify"]).ok().contains("sealed"));
    }
}

/// A session with a daemon in it, and a process that is always in the middle of a request.
fn busy_session(world: &World) -> (Repl, Vec<u32>) {
    let mut inside = Repl::inside(world);
    inside.run(
        "sh('setsid sleep 1000 &>/dev/null & (while :; do : >a; mv a b; done) &>/dev/null &')",
    );
    let processes = descendants(inside.process.id());
    assert!(processes.len() >= 5, "{processes:?}");
    (inside, processes)
}

fn assert_no_mount(world: &World) {
    let mounts = std::fs::read_to_string(Path::new("/proc/self/mountinfo")).unwrap();
    assert!(!mounts.contains(world.path("/tmp").to_str().unwrap()));
}

#[test]
fn no_process_or_mount_outlives_the_command() {
    let world = World::new();
    let (inside, processes) = busy_session(&world);
    assert!(inside.finish().success());
    assert!(!processes.into_iter().any(is_running));
    assert_no_mount(&world);
}

#[test]
fn killing_the_supervisor_leaves_no_process_and_no_mount() {
    let world = World::new();
    for _ in 0..10 {
        let (inside, processes) = busy_session(&world);
        signal(&inside, Signal::SIGKILL);
        eventually(|| !processes.iter().copied().any(is_running));
        assert_no_mount(&world);
    }
    world.inside("true").ok();
    world.aixgate(&["audit", "verify"]).ok();
}
