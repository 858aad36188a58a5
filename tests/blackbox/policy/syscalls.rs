//! System calls that the sandbox refuses under any policy.

use super::events;
use crate::world::World;

/// Calls that an ordinary user can make, on things of the caller's own.
const USABLE: [(&str, i64, &str); 7] = [
    ("ptrace", libc::SYS_ptrace, "0, 0, 0, 0"),
    (
        "process_vm_writev",
        libc::SYS_process_vm_writev,
        "os.getpid(), 0, 0, 0, 0, 0",
    ),
    ("unshare", libc::SYS_unshare, "0x10000000"),
    ("clone", libc::SYS_clone, "0x10000011, 0, 0, 0, 0"),
    // CLONE_UNTRACED
    ("clone", libc::SYS_clone, "0x800011, 0, 0, 0, 0"),
    ("open_tree", libc::SYS_open_tree, "-100, b'.', 0"),
    ("keyctl", libc::SYS_keyctl, "0, -2, 1"),
];

/// Calls that need a privilege or a setting, with arguments that could do nothing.
const PRIVILEGED: [(&str, i64, &str); 10] = [
    ("mount", libc::SYS_mount, "0, 0, 0, 0, 0"),
    ("umount", libc::SYS_umount2, "0, 0"),
    ("chroot", libc::SYS_chroot, "0"),
    ("setns", libc::SYS_setns, "-1, 0"),
    ("open_by_handle_at", libc::SYS_open_by_handle_at, "-1, 0, 0"),
    ("bpf", libc::SYS_bpf, "-1, 0, 0"),
    ("add_key", libc::SYS_add_key, "0, 0, 0, 0, 0"),
    ("TIOCSTI", libc::SYS_ioctl, "-1, 0x5412, 0"),
    // The kernel ignores the upper half of a request.
    ("TIOCSTI", libc::SYS_ioctl, "-1, 0x100005412, 0"),
    ("io_uring_setup", libc::SYS_io_uring_setup, "0, 0"),
];

/// A script that makes each call in a process of its own, and prints its name if it worked.
fn calling(calls: &[(&str, i64, &str)]) -> String {
    let listed: String = calls
        .iter()
        .map(|(name, number, args)| format!("('{name}', lambda: ({number}, {args})), "))
        .collect();
    format!(
        "import ctypes, os
for name, args in [{listed}]:
    if os.fork() == 0:
        words = [ctypes.c_long(it) if isinstance(it, int) else it for it in args()]
        os._exit(ctypes.CDLL(None).syscall(*words) < 0)
    if os.wait()[1] == 0:
        print(name)"
    )
}

#[test]
fn calls_that_could_undo_the_sandbox_are_refused_and_recorded() {
    let world = World::new();
    world.write("usable.py", calling(&USABLE));
    let worked = world.outside("python3 usable.py").ok();
    assert_eq!(
        Vec::from_iter(worked.lines()),
        USABLE.map(|(name, ..)| name)
    );

    let all = [&USABLE[..], &PRIVILEGED].concat();
    world.write("all.py", calling(&all));
    assert_eq!(world.inside("python3 all.py").ok(), "");
    let rules = all.iter().map(|(name, ..)| format!("deny seccomp:{name}"));
    assert_eq!(
        events(&world, "decision, rule", "op = 'syscall'"),
        Vec::from_iter(rules)
    );
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_call_through_another_abi_ends_the_process() {
    let world = World::new();
    let x32_getpid = "python3 -c 'import ctypes; ctypes.CDLL(None).syscall(0x40000027)'; echo $?";
    assert_eq!(world.outside(x32_getpid).ok(), "0\n");
    assert_eq!(world.inside(x32_getpid).ok(), "137\n");
    assert_eq!(
        events(&world, "rule", "op = 'syscall'"),
        ["seccomp:foreign-abi"]
    );
}

#[test]
fn no_filter_of_the_commands_own_can_answer_for_the_supervisor() {
    let world = World::new();
    let program = format!(
        "import ctypes, errno, struct
libc = ctypes.CDLL(None, use_errno=True)
allow_all = ctypes.create_string_buffer(struct.pack('HBBI', 6, 0, 0, {}))
libc.prctl({}, 1, 0, 0, 0)
for flags in [0, {}]:
    done = libc.syscall({}, 1, flags, struct.pack('HP', 1, ctypes.addressof(allow_all)))
    print('ok' if done >= 0 else errno.errorcode[ctypes.get_errno()])",
        libc::SECCOMP_RET_ALLOW,
        libc::PR_SET_NO_NEW_PRIVS,
        libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
        libc::SYS_seccomp,
    );
    world.write("filter.py", program);
    assert_eq!(world.outside("python3 filter.py").ok(), "ok\nok\n");
    assert_eq!(world.inside("python3 filter.py").ok(), "ok\nEBUSY\n");
}
