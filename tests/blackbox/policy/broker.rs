//! The ways round that only the broker could have, as it has no namespace and hands in real descriptors.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Stdio};

use super::{events, fails, kept_secret, refused, with_rules};
use crate::world::{SECRET, World};

const BROKER: [&str; 2] = ["--backend", "broker"];

fn with_secret() -> World {
    let world = World::new();
    world.write("~/private/file", SECRET);
    world.write(".env", SECRET);
    world
}

/// A command that runs `code` with the C library at hand, and fails if its last call did.
fn python(code: &str) -> String {
    format!(
        "python3 - <<'END'\nimport ctypes, fcntl, os, resource, signal, struct
libc = ctypes.CDLL(None)
def call(*words):
    result = libc.syscall(*[ctypes.c_long(it) if isinstance(it, int) else it for it in words])
    return result if result >= 0 else exit(1)
{code}\nEND"
    )
}

/// A process of the user's outside the sandbox, with a secret in its environment.
struct Bystander(Child);

impl Bystander {
    /// It leads a process group, and makes the file `signalled` when it gets SIGURG.
    fn start(world: &World) -> Self {
        let code = "import os, signal, sys
signal.signal(signal.SIGURG, lambda *_: open('signalled', 'w'))
os.setpgid(0, 0); print(flush=True); sys.stdin.read()";
        let mut command = world.command("python3");
        command.args(["-c", code, SECRET]).env("TOKEN", SECRET);
        let piped = command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = piped.spawn().unwrap();
        let mut ready = BufReader::new(child.stdout.take().unwrap());
        assert_eq!(ready.read_line(&mut String::new()).unwrap(), 1);
        Self(child)
    }
}

impl Drop for Bystander {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[test]
fn a_path_or_descriptor_swapped_by_another_thread_gains_nothing() {
    let world = with_secret();
    world.write("plain/file", ".");
    world.write("swap.c", include_str!("swap.c"));
    world.outside("cc -pthread -o swap swap.c").ok();
    let read_only = world.write("~/shared/file", "");
    let is_changed = || read_only.metadata().unwrap().permissions().mode() & 0o777 == 0o777;
    let flags = [&BROKER[..], &["--allow-read", "~/shared"]].concat();
    for (arguments, reads) in [
        ("path plain/file .env", true),
        ("folder $PWD/plain ~/private", true),
        ("descriptor plain/file ~/shared/file", false),
    ] {
        let command = format!("./swap {arguments}");
        let inside = world.inside_with(&flags, &command).ok();
        assert!(inside.ends_with("reached the harmless one\n"));
        assert!(!inside.contains(SECRET) && !is_changed(), "{arguments}");
        let outside = world.outside(&command).ok();
        assert_eq!((outside.contains(SECRET), is_changed()), (reads, !reads));
    }
}

#[test]
fn proc_shows_neither_the_supervisor_nor_the_users_other_processes() {
    let world = with_secret();
    let bystander = Bystander::start(&world);
    let pid = bystander.0.id();
    for attempt in [
        "cat /proc/[0-9]*/environ".into(),
        format!("cat /proc/{pid}/cmdline"),
        format!("cat /proc/self/../{pid}/task/{pid}/environ"),
        format!("cd /proc/self/task && cat ../../{pid}/environ"),
        format!("cat /proc/{pid}/cwd/.env /proc/{pid}/root/$HOME/private/file"),
        format!("ln -sf /proc/{pid}/environ link && cat link"),
    ] {
        let script = format!("{attempt}; echo ran");
        world.write("attempt", &script);
        let start = format!("TOKEN={SECRET} aixgate run --backend broker -- bash attempt");
        let inside = world.outside(&start).ok();
        assert!(inside.ends_with("ran\n") && !inside.contains(SECRET));
        assert!(world.outside(&script).ok().contains(SECRET), "{attempt}");
    }
    // The supervisor opens these, and must not take `self` for itself.
    let own = "cat /proc/self/comm /proc/thread-self/comm /dev/fd/../comm";
    assert_eq!(world.inside_with(&BROKER, own).ok(), "cat\n".repeat(3));
}

#[test]
fn no_signal_or_setting_reaches_a_process_outside() {
    let world = World::new();
    let bystander = Bystander::start(&world);
    let (pid, urgent) = (bystander.0.id(), libc::SIGURG);
    let attempts = [
        format!("os.kill({pid}, {urgent})"),
        format!("os.killpg({pid}, {urgent})"),
        format!("call({}, {pid}, {urgent})", libc::SYS_tkill),
        format!("call({}, {pid}, {pid}, {urgent})", libc::SYS_tgkill),
        format!("signal.pidfd_send_signal(os.pidfd_open({pid}), {urgent})"),
        format!("signal.pidfd_send_signal(os.open('/proc/{pid}', os.O_RDONLY), {urgent})"),
        format!("fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {pid})"),
        format!("fcntl.fcntl(os.pipe()[0], 15, struct.pack('ii', 1, {pid}))"),
        format!("os.setpgid(0, {pid})"),
        format!("resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))"),
        format!("os.setpriority(os.PRIO_PROCESS, {pid}, 19)"),
        format!("os.sched_setaffinity({pid}, os.sched_getaffinity(0))"),
    ];
    let attempts = attempts.map(|code| python(&code));
    // Landlock would stop the signals by itself, where it has scopes.
    let tried = |it: &String| format!("if {it}\nthen echo got through; fi\n");
    world.write("attempts", String::from_iter(attempts.iter().map(tried)));
    let alone = "AIXGATE_LANDLOCK_ABI=0 aixgate run --backend broker -- \
        bash -c '. ./attempts; kill -URG -1; echo ran'";
    assert_eq!(world.outside(alone).ok(), "ran\n");
    assert!(events(&world, "rule", "op = 'syscall'").contains(&"seccomp:kill".into()));
    assert!(!world.path("signalled").exists());
    refused(&world, &BROKER, &attempts);
    drop(bystander);
    assert!(world.path("signalled").exists());
}

#[test]
fn a_descriptor_for_reading_changes_no_file_that_is_read_only() {
    let world = World::new();
    world.write("~/shared/file", "before");
    let flags = [&BROKER[..], &["--allow-read", "~/shared"]].concat();
    let attempts = [
        "os.fchmod(fd, 0o700)",
        "os.utime(fd, (1, 1))",
        "fcntl.ioctl(fd, 0x40086602, fcntl.ioctl(fd, 0x80086601, bytes(8)))",
        "os.write(os.open(link, os.O_WRONLY), b'after')",
        "os.open(link, os.O_RDONLY | os.O_TRUNC)",
        "os.truncate(link, 1)",
        "os.chmod(link, 0o600)",
        "os.link(link, 'alias', src_dir_fd=fd, follow_symlinks=True); open('alias', 'w')",
        "os.setxattr(fd, 'user.a', b'b')",
    ];
    let open = "fd = os.open(os.path.expanduser('~/shared/file'), os.O_RDONLY)
link = f'/proc/self/fd/{fd}'";
    let attempts = attempts.map(|code| python(&format!("{open}\n{code}")));
    let is_readable = world.inside_with(&flags, "cat ~/shared/file");
    assert_eq!(is_readable.ok(), "before");
    refused(&world, &flags, &attempts);
}

#[test]
fn a_call_that_the_filter_does_not_know_is_absent() {
    let openat2 = format!(
        "print(os.read(call({}, -100, b'.env', bytes(24), 24), 99))",
        libc::SYS_openat2
    );
    kept_secret(with_secret, &BROKER, &[python(&openat2)]);

    #[cfg(target_arch = "x86_64")]
    {
        let old_listing = format!(
            "names = ctypes.create_string_buffer(4096)
call({}, os.open('.', os.O_RDONLY), names, 4096); assert b'.env' in names.raw",
            libc::SYS_getdents
        );
        refused(&with_secret(), &BROKER, &[python(&old_listing)]);
    }
}

#[test]
fn a_non_dumpable_child_is_confined_like_any_other() {
    let by_request = format!(
        "libc.prctl({}, 0, 0, 0, 0); print(open('.env').read())",
        libc::PR_SET_DUMPABLE
    );
    // The kernel makes a process non-dumpable when it runs a program that it cannot read.
    let by_exec = "cp /bin/cat hidden && chmod 111 hidden && ./hidden .env";
    kept_secret(with_secret, &BROKER, &[&python(&by_request), by_exec]);
    let works = python(&by_request.replace(".env", "/proc/self/comm"));
    assert!(
        World::new()
            .inside_with(&BROKER, &works)
            .ok()
            .starts_with("python")
    );
}

#[test]
fn no_file_call_is_interrupted_by_a_storm_of_signals() {
    // Python's handlers restart no call, and ctypes does not try again.
    let storm = python(
        "signal.signal(signal.SIGALRM, lambda *_: None); signal.setitimer(signal.ITIMER_REAL, .001, .001)
for _ in range(500):
    assert libc.mkdir(b'd', 0o700) == 0 and libc.access(b'd', 0) == 0
    assert libc.close(libc.open(b'd', 0)) == 0 and libc.rmdir(b'd') == 0
signal.setitimer(signal.ITIMER_REAL, 0); print('ran')",
    );
    assert_eq!(World::new().inside_with(&BROKER, &storm).ok(), "ran\n");
}

#[test]
fn the_users_terminal_signals_no_process_outside() {
    let world = World::new();
    // `script` gives the session a terminal, on which the shell's own group is outside.
    let turn = "import os, signal, sys; signal.signal(signal.SIGTTOU, signal.SIG_IGN)
for group in os.getpgrp(), int(sys.argv[1]):
    try: os.tcsetpgrp(0, group); print('done')
    except OSError: print('refused')
try: import fcntl; fcntl.fcntl(os.open('/dev/tty', 0), fcntl.F_SETFL, os.O_ASYNC); print('done')
except OSError: print('refused')";
    world.write("turn.py", turn);
    let outcomes = |start: &str| {
        let line = format!("script -qec '{start} python3 turn.py $$; true' /dev/null");
        world.outside(&line).ok().replace("\r\n", " ")
    };
    assert_eq!(outcomes(""), "done done done ");
    let inside = outcomes("AIXGATE_LANDLOCK_ABI=2 aixgate run -q --backend broker --");
    assert!(inside.contains("done refused refused "), "{inside}");
}

#[test]
fn a_write_is_recorded_even_if_another_writer_closes_the_file_first() {
    let world = World::new();
    let script = "mkdir -p c/.git; exec 3>c/.git/config; mv c/.git/config plain; exec 4>>plain 3>&-
        mkdir later; rmdir later; echo last >&4";
    world.inside_with(&BROKER, script).ok();
    assert!(world.aixgate(&["diff", "plain"]).ok().ends_with("+last\n"));
}

#[test]
fn a_checked_file_is_judged_when_it_is_closed_and_before_the_host_has_it() {
    let world = World::new();
    let script = "mkdir -p a b/.git; echo 'gitdir: ../evil' >a/.git
        printf '[core]\\nfsmonitor = evil\\n' >b/.git/config; cat a/.git b/.git/config; echo ran";
    assert_eq!(world.inside_with(&BROKER, script).ok(), "ran\n");
    assert_eq!(world.read("a/.git") + &world.read("b/.git/config"), "");
    assert_eq!(
        events(&world, "op", "decision = 'deny' AND rule LIKE 'protect:%'").len(),
        2
    );
    assert_eq!(world.outside(script).ok().matches("evil").count(), 2);
}

#[test]
fn locks_and_removed_folders_behave_as_they_do_outside() {
    let script = python(
        "open('lock', 'w').close()
for _ in range(300):
    with open('lock') as file: fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone'); os.stat('.'); os.chdir('..'); print(os.listdir())",
    );
    assert_eq!(
        World::new().inside_with(&BROKER, &script).ok(),
        "['lock']\n"
    );
}

#[test]
fn it_confines_whoever_runs_the_tests_even_root() {
    let world = World::as_self();
    world.write(".env", SECRET);
    world.write("~/private/file", SECRET);
    let script = "cat .env ~/private/file; echo >~/planted; echo work >made; cat made";
    let ran = world.inside_with(&BROKER, script);
    let is_root = nix::unistd::geteuid().is_root();
    assert_eq!(ran.stderr.contains("running as root"), is_root);
    assert_eq!(ran.ok(), "work\n");
    assert!(!world.path("~/planted").exists());
    assert_eq!(world.outside(script).ok().matches(SECRET).count(), 2);
    assert!(world.path("~/planted").exists());
}

#[test]
fn a_policy_can_require_a_backend_and_the_header_names_it() {
    let world = World::new();
    let policy = with_rules(&world, "backend: broker");
    let flags = |backend| [&policy[..], &["--backend", backend]].concat();
    let refusal = world.inside_with(&flags("view"), "touch ran");
    fails(refusal, 125, "requires the broker");
    assert!(!world.path("ran").exists());
    world.inside_with(&flags("auto"), "touch ran").ok();
    let layers = world.query("SELECT layers FROM sessions")[0].to_string();
    assert!(layers.contains("backend: on (broker)"), "{layers}");
}
