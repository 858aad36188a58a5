//! System calls that nix does not wrap. With `calls/listener.rs`, this is all of aixgate's unsafe code.

use std::ffi::{c_int, c_long};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use nix::errno::Errno;
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigHandler, SigSet, Signal, signal};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket};
use nix::sys::time::TimeSpec;
use nix::unistd::Pid;
use nix::{NixPath, Result};
use seccompiler::sock_filter;

/// Takes ownership of a descriptor that the kernel has just made for this process.
pub fn adopt(fresh: RawFd) -> OwnedFd {
    // SAFETY: every caller passes the result of the system call that it made last, which nothing
    // else has seen.
    unsafe { OwnedFd::from_raw_fd(fresh) }
}

/// Closes all but the standard streams. For the first lines of a process, which own no descriptor.
pub fn close_inherited() -> Result<()> {
    // SAFETY: takes no pointer, and no `OwnedFd` exists yet.
    Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) }).map(drop)
}

/// Like `fork`, with `CLONE_NEW*` flags; the child gets `None`. For a process with one thread.
pub fn fork_with(flags: c_int) -> Result<Option<Pid>> {
    // SAFETY: with no other thread, no lock can be held in the child's copy of memory. With no new
    // stack, the call returns twice as `fork` does.
    let pid = unsafe { libc::syscall(libc::SYS_clone, flags | libc::SIGCHLD, 0, 0, 0, 0) };
    Errno::result(pid).map(|pid| (pid != 0).then(|| Pid::from_raw(pid as i32)))
}

pub fn restore_default(which: Signal) -> Result<()> {
    // SAFETY: no handler is installed.
    unsafe { signal(which, SigHandler::SigDfl) }.map(drop)
}

/// For a program that the supervisor runs outside: it takes signals, which the supervisor blocks,
/// stays out of the terminal's job, and is interrupted if the thread that started it ends.
pub fn as_helper(command: &mut Command) {
    let prepare = || {
        Ok(SigSet::empty()
            .thread_set_mask()
            .and(set_pdeathsig(Signal::SIGINT))?)
    };
    // SAFETY: the closure makes two system calls, and neither allocates nor locks.
    unsafe { command.process_group(0).pre_exec(prepare) };
}

/// `waitpid`, with the raw status: nix's fails on real-time signals. The pid is 0 if none is ready.
pub fn wait_any(options: c_int) -> Result<(Pid, c_int)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &mut status, options) };
    Errno::result(pid).map(|pid| (Pid::from_raw(pid), status))
}

/// Lets a tracee go, with any signal, real-time ones included.
pub fn detach(tracee: Pid, signal: c_int) -> Result<()> {
    // SAFETY: this request takes no pointer.
    let done = unsafe { libc::ptrace(libc::PTRACE_DETACH, tracee.as_raw(), 0, signal as c_long) };
    Errno::result(done).map(drop)
}

/// A descriptor that stays with the process, and can be read once it has ended.
pub fn open_process(process: Pid) -> Result<OwnedFd> {
    // SAFETY: takes no pointer.
    let handle = unsafe { libc::syscall(libc::SYS_pidfd_open, process.as_raw(), 0) };
    Errno::result(handle).map(|fd| adopt(fd as RawFd))
}

/// A copy of one of a process's descriptors.
pub fn borrow_descriptor(process: &OwnedFd, number: RawFd) -> Result<OwnedFd> {
    // SAFETY: takes no pointer.
    let copy = unsafe { libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0) };
    Errno::result(copy).map(|fd| adopt(fd as RawFd))
}

/// Brings up the loopback of this process's network namespace.
pub fn raise_loopback() -> Result<()> {
    let any = socket(
        AddressFamily::Inet,
        SockType::Datagram,
        SockFlag::SOCK_CLOEXEC,
        None,
    )?;
    // SAFETY: the structure is integers, and a pointer that this request does not use.
    let mut interface: libc::ifreq = unsafe { std::mem::zeroed() };
    interface.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
    interface.ifr_ifru.ifru_flags = libc::IFF_UP as _;
    // SAFETY: the request reads this one structure.
    Errno::result(unsafe { libc::ioctl(any.as_raw_fd(), libc::SIOCSIFFLAGS, &interface) }).map(drop)
}

/// The raw status of a process that its parent has collected, from Linux 6.15 on.
pub fn status_of_collected(process: &OwnedFd) -> Option<c_int> {
    // SAFETY: the structure is all integers.
    let mut info: libc::pidfd_info = unsafe { std::mem::zeroed() };
    let wanted = libc::PIDFD_INFO_EXIT.into();
    info.mask = wanted;
    // SAFETY: the request's number holds the size of `info`, which is all that it writes.
    let done = unsafe { libc::ioctl(process.as_raw_fd(), libc::PIDFD_GET_INFO, &mut info) };
    (done == 0 && info.mask & wanted != 0).then_some(info.exit_code)
}

/// Adds `MOUNT_ATTR_*` flags to a mount, and with `recursive` to all below it.
pub fn restrict_mount(path: &Path, attributes: u64, recursive: bool) -> Result<()> {
    let change = libc::mount_attr {
        attr_set: attributes,
        attr_clr: 0,
        propagation: 0,
        userns_fd: 0,
    };
    let flags = if recursive { libc::AT_RECURSIVE } else { 0 };
    let done = path.with_nix_path(|path| {
        let (at, size) = (libc::AT_FDCWD, size_of_val(&change));
        // SAFETY: `path` is a C string and `change` has `size` bytes; both outlive the call.
        unsafe {
            libc::syscall(
                libc::SYS_mount_setattr,
                at,
                path.as_ptr(),
                flags,
                &change,
                size,
            )
        }
    })?;
    Errno::result(done).map(drop)
}

/// Empties every capability set, so that not even uid 0 regains any by an exec.
pub fn irrevocably_drop_capabilities() -> Result<()> {
    for capability in 0..c_long::MAX {
        // SAFETY: takes no pointer.
        match Errno::result(unsafe { libc::prctl(libc::PR_CAPBSET_DROP, capability, 0, 0, 0) }) {
            Ok(_) => {}
            Err(Errno::EINVAL) if capability > 0 => break,
            Err(errno) => return Err(errno),
        }
    }
    const VERSION_3: u32 = 0x2008_0522;
    let (header, sets) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: version 3 reads a header of two words and two triples of words.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, &header, &sets) }).map(drop)
}

pub fn landlock_version() -> Result<i32> {
    const ASK_VERSION: u32 = 1;
    // SAFETY: this form of the call takes a null pointer.
    let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0, 0, ASK_VERSION) };
    Errno::result(version).map(|version| version as i32)
}

/// Installs a seccomp filter, and gives the descriptor on which its notifications arrive.
pub fn install_listening_filter(program: &[sock_filter], flags: libc::c_ulong) -> Result<OwnedFd> {
    let len = u16::try_from(program.len()).map_err(|_| Errno::E2BIG)?;
    let program = libc::sock_fprog {
        len,
        filter: program.as_ptr().cast_mut().cast(),
    };
    let (mode, flags) = (
        libc::SECCOMP_SET_MODE_FILTER,
        flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
    );
    // SAFETY: seccompiler's instructions are laid out as the kernel's, which only reads them.
    let listener = unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &program) };
    Errno::result(listener).map(|fd| adopt(fd as RawFd))
}

/// `flock`, on a descriptor that stays the caller's.
pub fn flock(file: impl AsFd, operation: c_int) -> Result<()> {
    // SAFETY: takes no pointer.
    Errno::result(unsafe { libc::flock(file.as_fd().as_raw_fd(), operation) }).map(drop)
}

/// Writes at the end of a file, atomically, whatever flags it was opened with.
pub fn append(file: impl AsFd, data: &[u8]) -> Result<usize> {
    let piece = libc::iovec {
        iov_base: data.as_ptr().cast_mut().cast(),
        iov_len: data.len(),
    };
    // SAFETY: `piece` describes `data`, which the kernel only reads.
    let written =
        unsafe { libc::pwritev2(file.as_fd().as_raw_fd(), &piece, 1, 0, libc::RWF_APPEND) };
    Errno::result(written).map(|count| count as usize)
}

/// Sets the times of access and of modification, through a descriptor that may be `O_PATH`.
pub fn set_times(file: impl AsFd, times: [TimeSpec; 2]) -> Result<()> {
    let (file, times) = (file.as_fd().as_raw_fd(), times.map(|it| *it.as_ref()));
    // SAFETY: the path is a C string and `times` has two elements; the kernel only reads them.
    let done = unsafe { libc::utimensat(file, c"".as_ptr(), times.as_ptr(), libc::AT_EMPTY_PATH) };
    Errno::result(done).map(drop)
}

/// Whether a folder has the attribute that makes its names ignore letter case.
pub fn has_casefold_attribute(folder: impl AsFd) -> bool {
    const FS_CASEFOLD_FL: c_long = 0x4000_0000;
    let mut attributes: c_long = 0;
    // SAFETY: the request writes at most one `long`.
    let done = unsafe {
        libc::ioctl(
            folder.as_fd().as_raw_fd(),
            libc::FS_IOC_GETFLAGS,
            &mut attributes,
        )
    };
    done == 0 && attributes & FS_CASEFOLD_FL != 0
}

/// Whether listening filters can take `flag`. The kernel checks flags before it reads the program.
pub fn seccomp_knows_flag(flag: libc::c_ulong) -> bool {
    let (mode, flags) = (
        libc::SECCOMP_SET_MODE_FILTER,
        flag | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER,
    );
    // SAFETY: the null program makes the call fail, with EFAULT at the latest.
    Errno::result(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, 0) }) == Err(Errno::EFAULT)
}
