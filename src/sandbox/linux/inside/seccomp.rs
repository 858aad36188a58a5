//! The system calls that go to the supervisor, and what it does with each.

use std::collections::BTreeMap;
use std::ffi::c_long;
use std::os::fd::OwnedFd;

use anyhow::Result;
use libc::*;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use super::landlock::Abi;
use crate::sandbox::linux::sys;

#[cfg(target_arch = "x86_64")]
const NATIVE_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const NATIVE_ARCH: u32 = 0xc000_00b7;
/// Set in the number of a call made through the x32 ABI.
const X32_BIT: u32 = 0x4000_0000;
/// `open_tree_attr`, which has the same number everywhere and no name in libc.
const OPEN_TREE_ATTR: c_long = 467;

#[derive(Clone, Copy, PartialEq)]
pub enum Handling {
    Exec,
    Connect,
    /// A program is about to watch files.
    Watch,
    /// A unix socket, where Landlock cannot keep it from the host's abstract ones.
    UnixSocket,
    /// Recorded, and answered with EPERM.
    Refuse(&'static str),
    /// Recorded, and answered with ENOSYS, so that libraries fall back quietly.
    Absent(&'static str),
    /// A call through another ABI, to which none of these numbers apply.
    Foreign,
}

/// Which uses of a call are meant. Arguments are compared in their low 32 bits, as the kernel does.
#[derive(Clone, Copy)]
enum When {
    Always,
    Equals { argument: u8, value: u32 },
    AnyBit { argument: u8, bits: u32 },
}

const NEW_NAMESPACE: When = When::AnyBit {
    argument: 0,
    bits: (CLONE_NEWUSER
        | CLONE_NEWNS
        | CLONE_NEWPID
        | CLONE_NEWNET
        | CLONE_NEWIPC
        | CLONE_NEWUTS
        | CLONE_NEWCGROUP) as u32,
};

const fn first_is(value: c_int) -> When {
    When::Equals {
        argument: 0,
        value: value as u32,
    }
}

const fn request_is(value: Ioctl) -> When {
    When::Equals {
        argument: 1,
        value: value as u32,
    }
}

use Handling::*;
use When::Always;

const CALLS: &[(c_long, When, Handling)] = &[
    (SYS_execve, Always, Exec),
    (SYS_execveat, Always, Exec),
    (SYS_connect, Always, Connect),
    (SYS_inotify_init1, Always, Watch),
    #[cfg(target_arch = "x86_64")]
    (SYS_inotify_init, Always, Watch),
    (SYS_socket, first_is(AF_UNIX), UnixSocket),
    // Only a datagram pair can be sent anywhere else. SOCK_RAW means the same, and SOCK_STREAM and
    // SOCK_SEQPACKET lack this bit.
    (
        SYS_socketpair,
        When::AnyBit {
            argument: 1,
            bits: SOCK_DGRAM as u32,
        },
        UnixSocket,
    ),
    // Taking over a process whose program was confirmed.
    (SYS_ptrace, Always, Refuse("ptrace")),
    (SYS_process_vm_writev, Always, Refuse("process_vm_writev")),
    // Changing what paths mean, or reaching a file without one.
    (SYS_mount, Always, Refuse("mount")),
    (SYS_umount2, Always, Refuse("umount")),
    (SYS_pivot_root, Always, Refuse("pivot_root")),
    (SYS_chroot, Always, Refuse("chroot")),
    (SYS_fsopen, Always, Refuse("fsopen")),
    (SYS_fspick, Always, Refuse("fspick")),
    (SYS_fsmount, Always, Refuse("fsmount")),
    (SYS_open_tree, Always, Refuse("open_tree")),
    (OPEN_TREE_ATTR, Always, Refuse("open_tree_attr")),
    (SYS_move_mount, Always, Refuse("move_mount")),
    (SYS_mount_setattr, Always, Refuse("mount_setattr")),
    (SYS_open_by_handle_at, Always, Refuse("open_by_handle_at")),
    // A new user namespace would give capabilities back.
    (SYS_unshare, NEW_NAMESPACE, Refuse("unshare")),
    (SYS_clone, NEW_NAMESPACE, Refuse("clone")),
    (SYS_setns, Always, Refuse("setns")),
    (SYS_bpf, Always, Refuse("bpf")),
    // Its operations pass no filter.
    (SYS_io_uring_setup, Always, Absent("io_uring_setup")),
    // The user's keyrings hold credentials, and no namespace hides them.
    (SYS_keyctl, Always, Refuse("keyctl")),
    (SYS_add_key, Always, Refuse("add_key")),
    (SYS_request_key, Always, Refuse("request_key")),
    // Typing into the terminal, for the user's shell to run afterwards.
    (SYS_ioctl, request_is(TIOCSTI), Refuse("TIOCSTI")),
    (SYS_ioctl, request_is(TIOCLINUX), Refuse("TIOCLINUX")),
    // The way from a virtual machine to its host.
    (SYS_socket, first_is(AF_VSOCK), Refuse("AF_VSOCK")),
];

pub fn classify(call: &seccomp_data) -> Handling {
    if call.arch != NATIVE_ARCH {
        return Foreign;
    }
    let meant = |when| match when {
        Always => true,
        When::Equals { argument, value } => call.args[usize::from(argument)] as u32 == value,
        When::AnyBit { argument, bits } => call.args[usize::from(argument)] as u32 & bits != 0,
    };
    let entry = CALLS
        .iter()
        .find(|(number, when, _)| *number == c_long::from(call.nr) && meant(*when));
    entry.map_or(Foreign, |(_, _, handling)| *handling)
}

pub fn install(landlock: Abi) -> Result<OwnedFd> {
    let program = compile(landlock)?;
    // Spares a trapped call most of its EINTRs, from Linux 5.19 on.
    let patient = SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    let flags = if sys::seccomp_knows_flag(patient) {
        patient
    } else {
        0
    };
    Ok(sys::install_listening_filter(&program, flags)?)
}

fn compile(landlock: Abi) -> Result<BpfProgram> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for &(number, when, handling) in CALLS {
        if handling != UnixSocket || !landlock.scopes() {
            rules.entry(number).or_default().extend(alternatives(when)?);
        }
    }
    // seccompiler has no action that notifies, so it compiles another, which is then replaced.
    let arch = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trap, arch)?;
    let mut body = BpfProgram::try_from(filter)?;
    for instruction in body
        .iter_mut()
        .filter(|it| **it == answer(SECCOMP_RET_TRAP))
    {
        *instruction = answer(SECCOMP_RET_USER_NOTIF);
    }
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let preamble = [
        load(std::mem::offset_of!(seccomp_data, arch)),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 0, 3),
        load(std::mem::offset_of!(seccomp_data, nr)),
        // The number -1 is how a call is skipped, and belongs to no ABI.
        instruction(BPF_JMP | BPF_JEQ | BPF_K, u32::MAX, 3, 0),
        instruction(BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 1),
        answer(SECCOMP_RET_USER_NOTIF),
        // clone3 keeps its flags where no filter can read them. libc falls back to clone.
        instruction(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3 as u32, 0, 1),
        answer(SECCOMP_RET_ERRNO | ENOSYS as u32),
    ];
    Ok(preamble.into_iter().chain(body).collect())
}

fn alternatives(when: When) -> Result<Vec<SeccompRule>> {
    let rule = |argument, comparison, value: u32| {
        let size = SeccompCmpArgLen::Dword;
        Ok(SeccompRule::new(vec![SeccompCondition::new(
            argument,
            size,
            comparison,
            value.into(),
        )?])?)
    };
    match when {
        Always => Ok(Vec::new()),
        When::Equals { argument, value } => Ok(vec![rule(argument, SeccompCmpOp::Eq, value)?]),
        When::AnyBit { argument, bits } => (0..32)
            .map(|shift| 1 << shift)
            .filter(|bit| bits & bit != 0)
            .map(|bit| rule(argument, SeccompCmpOp::MaskedEq(bit.into()), bit))
            .collect(),
    }
}

fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    }
}

fn answer(action: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, action, 0, 0)
}
