//! The seccomp filters: which system calls go to the supervisor, and what it does with each.

use std::collections::BTreeMap;
use std::ffi::c_long;
use std::mem::offset_of;
use std::os::fd::OwnedFd;

use anyhow::Result;
use libc::*;
use nix::errno::Errno;
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, sock_filter,
};

use crate::policy::Backend;
use crate::sandbox::linux::broker;
use crate::sandbox::linux::plan::Plan;
use crate::sandbox::linux::sys;
use crate::sandbox::linux::tracing::Syscall;

#[cfg(target_arch = "x86_64")]
pub const NATIVE_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
pub const NATIVE_ARCH: u32 = 0xc000_00b7;
/// Set in the number of a call made through the x32 ABI.
pub const X32_BIT: u32 = 0x4000_0000;
/// `open_tree_attr`, which has the same number everywhere and no name in libc.
const OPEN_TREE_ATTR: c_long = 467;

#[derive(Clone, Copy, PartialEq)]
pub enum Handling {
    Exec,
    Connect,
    /// A program is about to watch files.
    Watch,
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

const NEW_NAMESPACE: c_int = CLONE_NEWUSER
    | CLONE_NEWNS
    | CLONE_NEWPID
    | CLONE_NEWNET
    | CLONE_NEWIPC
    | CLONE_NEWUTS
    | CLONE_NEWCGROUP;

const fn first_has(bits: c_int) -> When {
    When::AnyBit {
        argument: 0,
        bits: bits as u32,
    }
}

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
    (SYS_unshare, first_has(NEW_NAMESPACE), Refuse("unshare")),
    // A child that is not traced could make none of these calls, and its attempts would leave no event.
    (
        SYS_clone,
        first_has(NEW_NAMESPACE | CLONE_UNTRACED),
        Refuse("clone"),
    ),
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

/// `None` for a call that the sandbox's filter does not trap.
pub fn classify(call: &Syscall) -> Option<Handling> {
    if call.arch != NATIVE_ARCH || (X32_BIT..u32::MAX).contains(&(call.number as u32)) {
        return Some(Foreign);
    }
    let meant = |when| match when {
        Always => true,
        When::Equals { argument, value } => call.args[usize::from(argument)] as u32 == value,
        When::AnyBit { argument, bits } => call.args[usize::from(argument)] as u32 & bits != 0,
    };
    let entry = CALLS
        .iter()
        .find(|(number, when, _)| *number == call.number && meant(*when));
    entry.map(|(_, _, handling)| *handling)
}

/// The calls that are trapped whatever their arguments are.
pub fn trapped_calls() -> impl Iterator<Item = c_long> {
    let always = CALLS.iter().filter(|it| matches!(it.1, Always));
    always.map(|it| it.0)
}

/// Gives the broker's listener or, where Landlock has no scopes, the one on which the view's calls
/// for unix sockets arrive.
pub fn install(plan: &Plan) -> Result<Option<OwnedFd>> {
    let listener = match plan.backend {
        Backend::Broker => Some(broker::filter::install()?),
        Backend::View if plan.landlock.scopes() => None,
        Backend::View => Some(listen_for_unix_sockets()?),
    };
    seccompiler::apply_filter(&main_filter()?)?;
    Ok(listener)
}

fn main_filter() -> Result<BpfProgram> {
    let mut rules: BTreeMap<i64, Vec<SeccompRule>> = BTreeMap::new();
    for &(number, when, _) in CALLS {
        rules.entry(number).or_default().extend(alternatives(when)?);
    }
    let load = |offset| instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let listening = SECCOMP_FILTER_FLAG_NEW_LISTENER as u32;
    let preamble = [
        load(offset_of!(seccomp_data, arch)),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 0, 3),
        load(offset_of!(seccomp_data, nr)),
        // The number -1 is how a call is skipped, and belongs to no ABI.
        instruction(BPF_JMP | BPF_JEQ | BPF_K, u32::MAX, 2, 0),
        instruction(BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 1),
        answer(SECCOMP_RET_TRACE),
        // clone3 keeps its flags where no filter can read them. libc falls back to clone.
        instruction(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3 as u32, 0, 1),
        answer(SECCOMP_RET_ERRNO | ENOSYS as u32),
        // A listener outranks a tracer, so one of the command's own could let any trapped call through.
        // EBUSY is the kernel's answer where a listener exists already.
        instruction(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp as u32, 0, 3),
        load(offset_of!(seccomp_data, args) + size_of::<u64>()),
        instruction(BPF_JMP | BPF_JSET | BPF_K, listening, 0, 1),
        answer(SECCOMP_RET_ERRNO | EBUSY as u32),
    ];
    Ok(preamble
        .into_iter()
        .chain(compile(rules, SECCOMP_RET_TRACE)?)
        .collect())
}

fn listen_for_unix_sockets() -> Result<OwnedFd> {
    let condition = |argument, comparison, value: c_int| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value as u64)
    };
    let unix = condition(0, SeccompCmpOp::Eq, AF_UNIX)?;
    // Only a datagram pair can send anywhere else. SOCK_RAW means the same, and has this bit too.
    let datagram = condition(1, SeccompCmpOp::MaskedEq(SOCK_DGRAM as u64), SOCK_DGRAM)?;
    let rules = [
        (SYS_socket, vec![SeccompRule::new(vec![unix.clone()])?]),
        (
            SYS_socketpair,
            vec![SeccompRule::new(vec![unix, datagram])?],
        ),
    ];
    let program = compile(rules.into(), SECCOMP_RET_USER_NOTIF)?;
    // From Linux 5.19, this keeps a signal from interrupting a call that is being answered.
    let killable = SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    Ok(match sys::install_listening_filter(&program, killable) {
        Err(Errno::EINVAL) => sys::install_listening_filter(&program, 0),
        listener => listener,
    }?)
}

/// A program that returns `action` for the calls that match, and allows all others.
fn compile(rules: BTreeMap<i64, Vec<SeccompRule>>, action: u32) -> Result<BpfProgram> {
    let arch = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Trap, arch)?;
    // seccompiler has no action that notifies, so a stand-in is compiled and then replaced. It also
    // kills a process that uses another ABI, which here is the supervisor's to record first.
    let replace = |it: sock_filter| match it {
        _ if it == answer(SECCOMP_RET_TRAP) => answer(action),
        _ if it == answer(SECCOMP_RET_KILL_PROCESS) => answer(SECCOMP_RET_TRACE),
        _ => it,
    };
    Ok(BpfProgram::try_from(filter)?
        .into_iter()
        .map(replace)
        .collect())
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

pub fn instruction(code: u32, k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter {
        code: code as u16,
        jt,
        jf,
        k,
    }
}

pub fn answer(action: u32) -> sock_filter {
    instruction(BPF_RET | BPF_K, action, 0, 0)
}
