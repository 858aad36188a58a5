//! What becomes of each system call under the broker. The first row that matches holds.
//!
//! This is an allow list: a call with no row gets ENOSYS, so one that a later kernel adds cannot
//! reach a file. The calls that both backends refuse and record are in `inside::seccomp`.

use std::io;

use libc::*;

use super::ipc::Facility::{Memory, Messages, Semaphores};
use super::request::{Client, Outcome, Request};
use super::traced::Redirect;
use crate::sandbox::linux::tracing::Syscall;

#[derive(Clone, Copy)]
pub enum Action {
    Allow,
    /// The call is not made, and gives this errno. With 0 it seems to succeed.
    Answer(c_int),
    /// The supervisor hears of it on the listener.
    Serve(fn(&Request) -> Outcome),
    /// The tracer holds it, and the kernel then makes it.
    Trace(fn(&Client, &Syscall) -> io::Result<Option<Redirect>>),
}

/// The low 32 bits of an argument, which are all that the kernel reads of an `int`, have `value`
/// in the bits of `mask`.
#[derive(Clone, Copy)]
pub struct Test {
    pub argument: usize,
    pub mask: u32,
    pub value: u32,
}

pub type Row = (c_long, &'static [Test], Action);

const fn is(argument: usize, value: c_int) -> Test {
    masked(argument, -1, value)
}

const fn has(argument: usize, bit: c_int) -> Test {
    masked(argument, bit, bit)
}

const fn masked(argument: usize, mask: c_int, value: c_int) -> Test {
    Test {
        argument,
        mask: mask as u32,
        value: value as u32,
    }
}

const fn request_is(request: Ioctl) -> Test {
    is(1, request as c_int)
}

/// The second byte of an `ioctl` request says which kind of file it is for.
const fn request_is_for(kind: u8) -> Test {
    masked(1, 0xff00, (kind as c_int) << 8)
}

const NO_FOLLOW: c_int = AT_SYMLINK_NOFOLLOW;
const SOCKET_TYPE: c_int = 0xf;
// libc lacks these.
const F_SETOWN_EX: c_int = 15;
const SIOCSPGRP: Ioctl = 0x8902;
const FIOSETOWN: Ioctl = 0x8901;
const FS_IOC_FIEMAP: Ioctl = 0xc020_660b;
const RNDGETENTCNT: Ioctl = 0x8004_5200;
const MAP_SHADOW_STACK: c_long = 453;

use Action::*;

pub fn rows() -> impl Iterator<Item = Row> {
    let plain = HARMLESS.iter().chain(OLDER_HARMLESS);
    let attributes = (EXTENDED_ATTRIBUTES.iter()).map(|call| (*call, &[][..], Answer(EOPNOTSUPP)));
    let ruled = [FILES, OLDER_FILES, SOCKETS, PROCESSES].into_iter();
    (ruled.flatten().copied())
        .chain(attributes)
        .chain(plain.map(|call| (*call, &[][..], Allow)))
}

pub fn action_for(number: c_long, args: &[u64; 6]) -> Option<Action> {
    let holds = |test: &Test| args[test.argument] as u32 & test.mask == test.value;
    let row = rows().find(|row| row.0 == number && row.1.iter().all(holds))?;
    Some(row.2)
}

/// In these, `it.at(N)` is a folder in argument N with a path in the next, `it.path(N)` is a path
/// alone, and `it.fd(N)` is an open file.
#[rustfmt::skip]
const FILES: &[Row] = &[
    (SYS_newfstatat, &[], Serve(|it| it.stat(it.at_with(0, it.int(3))?, it.arg(2)))),
    (SYS_openat, &[], Serve(|it| it.open(it.at(0)?, it.int(2), it.int(3)))),
    (SYS_statx, &[], Serve(|it| it.statx(it.at_with(0, it.int(2))?, it.int(3), it.arg(4)))),
    (SYS_fstat, &[], Serve(|it| it.stat(it.fd(0), it.arg(1)))),
    (SYS_getdents64, &[], Serve(|it| it.list(it.int(0), it.arg(1), it.int(2)))),
    (SYS_readlinkat, &[], Serve(|it| it.read_link(it.at_with(0, AT_EMPTY_PATH)?, it.arg(2), it.int(3)))),
    (SYS_faccessat, &[], Serve(|it| it.access(it.at(0)?, it.int(2)))),
    (SYS_faccessat2, &[], Serve(|it| it.access(it.at_with(0, it.int(3))?, it.int(2)))),
    (SYS_statfs, &[], Serve(|it| it.volume_statistics(it.path(0)?, it.arg(1)))),
    (SYS_getcwd, &[], Serve(|it| it.working_folder(it.arg(0), it.arg(1)))),
    (SYS_chdir, &[], Trace(|it, call| it.change_folder(call))),
    (SYS_mkdirat, &[], Serve(|it| it.make_folder(it.at(0)?, it.int(2)))),
    (SYS_mknodat, &[], Serve(|it| it.make_node(it.at(0)?, it.int(2)))),
    (SYS_symlinkat, &[], Serve(|it| it.make_symlink(it.path(0)?, it.at(1)?))),
    (SYS_unlinkat, &[], Serve(|it| it.remove(it.at(0)?, it.int(2)))),
    (SYS_renameat2, &[], Serve(|it| it.rename(it.at(0)?, it.at(2)?, it.int(4)))),
    (SYS_linkat, &[], Serve(|it| it.link(it.at_with(0, it.int(4))?, it.at(2)?, it.int(4)))),
    (SYS_truncate, &[], Serve(|it| it.truncate(it.path(0)?, it.arg(1)))),
    // These change a file even through a descriptor that is open for reading.
    (SYS_fchmod, &[], Serve(|it| it.set_mode(it.fd(0), it.int(1)))),
    (SYS_fchmodat, &[], Serve(|it| it.set_mode(it.at(0)?, it.int(2)))),
    (SYS_fchmodat2, &[], Serve(|it| it.set_mode(it.at_with(0, it.int(3))?, it.int(2)))),
    (SYS_fchown, &[], Serve(|it| it.set_owner(it.fd(0), it.int(1), it.int(2)))),
    (SYS_fchownat, &[], Serve(|it| it.set_owner(it.at_with(0, it.int(4))?, it.int(2), it.int(3)))),
    (SYS_utimensat, &[], Serve(|it| it.set_times(it.at_or_fd(0, it.int(3))?, it.times(2, 1)?))),
    (SYS_inotify_init1, &[], Serve(|it| it.make_watcher(it.int(0)))),
    (SYS_inotify_add_watch, &[], Serve(|it| it.watch(it.int(0), it.path(1)?, it.int(2)))),
    (SYS_inotify_rm_watch, &[], Serve(|it| it.unwatch(it.int(0), it.int(1)))),
    (SYS_name_to_handle_at, &[], Answer(EOPNOTSUPP)),
    // Signals would go to any process that these name.
    (SYS_ioctl, &[request_is(FIOSETOWN)], Answer(EPERM)),
    (SYS_ioctl, &[request_is(SIOCSPGRP)], Answer(EPERM)),
    (SYS_ioctl, &[request_is(TIOCSPGRP)], Serve(|it| it.set_foreground(it.int(0), it.arg(2)))),
    (SYS_ioctl, &[request_is(FIOASYNC)], Serve(|it| it.signal_on_input())),
    (SYS_fcntl, &[is(1, F_SETFL), has(2, O_ASYNC)], Serve(|it| it.signal_on_input())),
    (SYS_flock, &[has(1, LOCK_NB)], Serve(|it| it.try_lock())),
    // Terminals and sockets. File systems have requests that change a file, or make one, through
    // any descriptor, so of theirs only these pass, which read or need one that is open for writing.
    (SYS_ioctl, &[request_is_for(b'T')], Allow),
    (SYS_ioctl, &[request_is_for(0x89)], Allow),
    (SYS_ioctl, &[request_is(FICLONE)], Allow),
    (SYS_ioctl, &[request_is(FICLONERANGE)], Allow),
    (SYS_ioctl, &[request_is(FS_IOC_GETFLAGS)], Allow),
    (SYS_ioctl, &[request_is(FS_IOC_FIEMAP)], Allow),
    (SYS_ioctl, &[request_is(RNDGETENTCNT)], Allow),
    // Devices that a policy may grant: NVIDIA's, graphics cards, AMD's and KVM.
    (SYS_ioctl, &[request_is_for(0)], Allow),
    (SYS_ioctl, &[request_is_for(b'F')], Allow),
    (SYS_ioctl, &[request_is_for(b'd')], Allow),
    (SYS_ioctl, &[request_is_for(b'K')], Allow),
    (SYS_ioctl, &[request_is_for(0xae)], Allow),
    (SYS_ioctl, &[], Answer(ENOTTY)),
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_FILES: &[Row] = &[
    (SYS_open, &[], Serve(|it| it.open(it.path(0)?, it.int(1), it.int(2)))),
    (SYS_creat, &[], Serve(|it| it.open(it.path(0)?, O_CREAT | O_WRONLY | O_TRUNC, it.int(1)))),
    (SYS_stat, &[], Serve(|it| it.stat(it.path(0)?, it.arg(1)))),
    (SYS_lstat, &[], Serve(|it| it.stat(it.path(0)?.with(NO_FOLLOW), it.arg(1)))),
    (SYS_access, &[], Serve(|it| it.access(it.path(0)?, it.int(1)))),
    (SYS_readlink, &[], Serve(|it| it.read_link(it.path(0)?, it.arg(1), it.int(2)))),
    (SYS_mkdir, &[], Serve(|it| it.make_folder(it.path(0)?, it.int(1)))),
    (SYS_mknod, &[], Serve(|it| it.make_node(it.path(0)?, it.int(1)))),
    (SYS_symlink, &[], Serve(|it| it.make_symlink(it.path(0)?, it.path(1)?))),
    (SYS_unlink, &[], Serve(|it| it.remove(it.path(0)?, 0))),
    (SYS_rmdir, &[], Serve(|it| it.remove(it.path(0)?, AT_REMOVEDIR))),
    (SYS_rename, &[], Serve(|it| it.rename(it.path(0)?, it.path(1)?, 0))),
    (SYS_renameat, &[], Serve(|it| it.rename(it.at(0)?, it.at(2)?, 0))),
    (SYS_link, &[], Serve(|it| it.link(it.path(0)?, it.path(1)?, 0))),
    (SYS_chmod, &[], Serve(|it| it.set_mode(it.path(0)?, it.int(1)))),
    (SYS_chown, &[], Serve(|it| it.set_owner(it.path(0)?, it.int(1), it.int(2)))),
    (SYS_lchown, &[], Serve(|it| it.set_owner(it.path(0)?.with(NO_FOLLOW), it.int(1), it.int(2)))),
    (SYS_utimes, &[], Serve(|it| it.set_times(it.path(0)?, it.times(1, 1000)?))),
    (SYS_futimesat, &[], Serve(|it| it.set_times(it.at_or_fd(0, 0)?, it.times(2, 1000)?))),
    (SYS_utime, &[], Serve(|it| it.set_times(it.path(0)?, it.whole_seconds(1)?))),
    (SYS_inotify_init, &[], Serve(|it| it.make_watcher(0))),
];

/// libc has no name for `renameat` here.
#[cfg(target_arch = "aarch64")]
const OLDER_FILES: &[Row] = &[(38, &[], Serve(|it| it.rename(it.at(0)?, it.at(2)?, 0)))];

/// The last four are the forms that end in `at`, which libc has no names for.
#[rustfmt::skip]
const EXTENDED_ATTRIBUTES: &[c_long] = &[
    SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
    463, 464, 465, 466,
];

#[rustfmt::skip]
const SOCKETS: &[Row] = &[
    (SYS_socket, &[], Serve(|it| it.make_socket(it.int(0), it.int(1), it.int(2)))),
    (SYS_socketpair, &[is(0, AF_UNIX), masked(1, SOCKET_TYPE, SOCK_STREAM)], Allow),
    (SYS_socketpair, &[is(0, AF_UNIX), masked(1, SOCKET_TYPE, SOCK_SEQPACKET)], Allow),
    (SYS_socketpair, &[is(0, AF_UNIX)], Serve(|it| it.make_datagram_pair(it.int(1), it.arg(3)))),
    (SYS_socketpair, &[], Answer(EOPNOTSUPP)),
    (SYS_connect, &[], Serve(|it| it.connect(it.int(0), &it.address(1)?))),
    (SYS_bind, &[], Serve(|it| it.bind(it.int(0), &it.address(1)?))),
    (SYS_listen, &[], Serve(|it| it.listen(it.int(0), it.int(1)))),
    (SYS_getsockname, &[], Serve(|it| it.socket_name(it.int(0), it.arg(1), it.arg(2)))),
    // TCP Fast Open connects without `connect`.
    (SYS_sendto, &[has(3, MSG_FASTOPEN)], Answer(EOPNOTSUPP)),
    (SYS_sendmsg, &[has(2, MSG_FASTOPEN)], Answer(EOPNOTSUPP)),
    (SYS_sendmmsg, &[has(3, MSG_FASTOPEN)], Answer(EOPNOTSUPP)),
    // These give a pidfd of the peer, which can be outside, and a pidfd takes signals.
    (SYS_getsockopt, &[is(1, SOL_SOCKET), is(2, SO_PEERPIDFD)], Answer(ENOPROTOOPT)),
    (SYS_setsockopt, &[is(1, SOL_SOCKET), is(2, SO_PASSPIDFD)], Answer(ENOPROTOOPT)),
];

/// No PID or IPC namespace hides the user's other processes. These calls name their target in a
/// register, which no other thread can change, so they can go on once it is seen to be inside.
#[rustfmt::skip]
const PROCESSES: &[Row] = &[
    (SYS_kill, &[], Serve(|it| it.kill(it.int(0), it.int(1)))),
    (SYS_tkill, &[], Serve(|it| it.if_inside("kill", it.int(0)))),
    (SYS_tgkill, &[], Serve(|it| it.if_inside("kill", it.int(0)))),
    (SYS_rt_sigqueueinfo, &[], Serve(|it| it.if_inside("kill", it.int(0)))),
    (SYS_rt_tgsigqueueinfo, &[], Serve(|it| it.if_inside("kill", it.int(0)))),
    (SYS_pidfd_open, &[], Serve(|it| it.if_inside("pidfd_open", it.int(0)))),
    (SYS_process_vm_readv, &[], Serve(|it| it.if_inside("process_vm_readv", it.int(0)))),
    (SYS_setpgid, &[is(1, 0)], Allow),
    (SYS_setpgid, &[], Serve(|it| it.join_group(it.int(0), it.int(1)))),
    (SYS_fcntl, &[is(1, F_SETOWN)], Serve(|it| it.set_signal_owner(it.int(2)))),
    (SYS_fcntl, &[is(1, F_SETOWN_EX)], Answer(EINVAL)),
    (SYS_prlimit64, &[is(0, 0)], Allow),
    (SYS_prlimit64, &[], Serve(|it| it.if_inside("prlimit", it.int(0)))),
    (SYS_sched_setaffinity, &[], Serve(|it| it.if_inside("sched_setaffinity", it.int(0)))),
    (SYS_sched_setattr, &[], Serve(|it| it.if_inside("sched_setattr", it.int(0)))),
    (SYS_sched_setparam, &[], Serve(|it| it.if_inside("sched_setparam", it.int(0)))),
    (SYS_sched_setscheduler, &[], Serve(|it| it.if_inside("sched_setscheduler", it.int(0)))),
    (SYS_move_pages, &[], Serve(|it| it.if_inside("move_pages", it.int(0)))),
    (SYS_get_robust_list, &[is(0, 0)], Allow),
    // The first argument says whether the second is a process, a group or a user.
    (SYS_setpriority, &[is(0, 0)], Serve(|it| it.if_inside("setpriority", it.int(1)))),
    (SYS_setpriority, &[is(0, 1)], Serve(|it| it.if_group_inside("setpriority", it.int(1)))),
    (SYS_setpriority, &[], Answer(EPERM)),
    (SYS_ioprio_set, &[is(0, 1)], Serve(|it| it.if_inside("ioprio_set", it.int(1)))),
    (SYS_ioprio_set, &[is(0, 2)], Serve(|it| it.if_group_inside("ioprio_set", it.int(1)))),
    (SYS_ioprio_set, &[], Answer(EPERM)),
    // The supervisor could not read the arguments of a non-dumpable process, so none becomes one.
    (SYS_prctl, &[is(0, PR_SET_DUMPABLE), is(1, 0)], Answer(0)),
    (SYS_shmget, &[], Serve(|it| it.get_ipc(Memory))),
    (SYS_semget, &[], Serve(|it| it.get_ipc(Semaphores))),
    (SYS_msgget, &[], Serve(|it| it.get_ipc(Messages))),
    // Traced, since these can wait, and a signal must then interrupt them as it does outside.
    (SYS_shmat, &[], Trace(|it, call| it.use_ipc(Memory, call, None))),
    (SYS_shmctl, &[], Trace(|it, call| it.use_ipc(Memory, call, Some(1)))),
    (SYS_semop, &[], Trace(|it, call| it.use_ipc(Semaphores, call, None))),
    (SYS_semtimedop, &[], Trace(|it, call| it.use_ipc(Semaphores, call, None))),
    (SYS_semctl, &[], Trace(|it, call| it.use_ipc(Semaphores, call, Some(2)))),
    (SYS_msgsnd, &[], Trace(|it, call| it.use_ipc(Messages, call, None))),
    (SYS_msgrcv, &[], Trace(|it, call| it.use_ipc(Messages, call, None))),
    (SYS_msgctl, &[], Trace(|it, call| it.use_ipc(Messages, call, Some(1)))),
];

/// Calls that act on the caller itself, or on a descriptor as far as it was opened for that.
#[rustfmt::skip]
const HARMLESS: &[c_long] = &[
    // Open files
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_fcntl,
    SYS_flock, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_readahead, SYS_fsync, SYS_fdatasync,
    SYS_sync, SYS_syncfs, SYS_fstatfs, SYS_fchdir, SYS_umask, SYS_sendfile, SYS_splice, SYS_tee,
    SYS_vmsplice, SYS_copy_file_range, SYS_pipe2, SYS_memfd_create, SYS_eventfd2, SYS_io_setup,
    SYS_io_submit, SYS_io_getevents, SYS_io_cancel, SYS_io_destroy,
    // Sockets
    SYS_accept, SYS_accept4, SYS_shutdown, SYS_getpeername, SYS_getsockopt, SYS_setsockopt,
    SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_recvfrom, SYS_recvmsg, SYS_recvmmsg,
    // Waiting and time
    SYS_futex, SYS_futex_waitv, SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl,
    SYS_epoll_pwait, SYS_epoll_pwait2, SYS_nanosleep, SYS_clock_nanosleep, SYS_clock_gettime,
    SYS_clock_getres, SYS_gettimeofday, SYS_times, SYS_getitimer, SYS_setitimer, SYS_timer_create,
    SYS_timer_settime, SYS_timer_gettime, SYS_timer_getoverrun, SYS_timer_delete,
    SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime, SYS_restart_syscall,
    // Memory
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_mincore,
    SYS_mlock, SYS_mlock2, SYS_munlock, SYS_mlockall, SYS_munlockall, SYS_mseal, SYS_membarrier,
    SYS_mbind, SYS_get_mempolicy, SYS_set_mempolicy, SYS_pkey_alloc, SYS_pkey_free,
    SYS_pkey_mprotect, SYS_shmdt, MAP_SHADOW_STACK,
    // Signals. A pidfd can be had only of a process inside.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigpending, SYS_rt_sigsuspend, SYS_rt_sigreturn,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_signalfd4, SYS_pidfd_send_signal, SYS_pidfd_getfd,
    // Processes
    SYS_clone, SYS_unshare, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_set_tid_address,
    SYS_set_robust_list, SYS_rseq, SYS_prctl, SYS_personality, SYS_seccomp,
    SYS_landlock_create_ruleset, SYS_landlock_add_rule, SYS_landlock_restrict_self, SYS_getpid,
    SYS_gettid, SYS_getppid, SYS_getpgid, SYS_getsid, SYS_setsid, SYS_getrusage, SYS_getpriority,
    SYS_ioprio_get, SYS_getcpu, SYS_sched_yield, SYS_sched_getaffinity, SYS_sched_getattr,
    SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_max,
    SYS_sched_get_priority_min, SYS_sched_rr_get_interval, SYS_uname, SYS_sysinfo, SYS_getrandom,
    // Ids, which cannot change without a capability
    SYS_getuid, SYS_geteuid, SYS_getresuid, SYS_getgid, SYS_getegid, SYS_getresgid, SYS_getgroups,
    SYS_setuid, SYS_setreuid, SYS_setresuid, SYS_setfsuid, SYS_setgid, SYS_setregid, SYS_setresgid,
    SYS_setfsgid, SYS_setgroups, SYS_capget, SYS_capset,
];

#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const OLDER_HARMLESS: &[c_long] = &[
    SYS_alarm, SYS_arch_prctl, SYS_dup2, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_fork,
    SYS_vfork, SYS_getpgrp, SYS_getrlimit, SYS_setrlimit, SYS_pause, SYS_pipe, SYS_poll, SYS_select,
    SYS_signalfd, SYS_sync_file_range, SYS_time,
];

/// `sync_file_range`, `getrlimit` and `setrlimit`, which libc has no names for here.
#[cfg(target_arch = "aarch64")]
const OLDER_HARMLESS: &[c_long] = &[84, 163, 164];
