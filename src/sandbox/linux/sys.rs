//! System calls that nix does not wrap. With `listener.rs`, this is all of the sandbox's unsafe code.

use std::ffi::{c_int, c_long};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::path::Path;

use nix::errno::Errno;
use nix::sys::ptrace::Request;
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::sys::socket::{AddressFamily, SockFlag, SockType};
use nix::unistd::Pid;
use nix::{NixPath, Result};
use seccompiler::sock_filter;

use super::tracing::Syscall;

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

/// `waitpid`, with the raw status: nix's fails on real-time signals. The pid is 0 if none is ready.
pub fn wait_any(options: c_int) -> Result<(Pid, c_int)> {
    let mut status = 0;
    // SAFETY: `status` outlives the call.
    let pid = unsafe { libc::waitpid(-1, &mut status, options) };
    Errno::result(pid).map(|pid| (Pid::from_raw(pid), status))
}

/// Lets a stopped tracee go on, with any signal: nix's functions take no real-time ones.
pub fn resume_tracee(how: Request, tracee: Pid, signal: c_int) -> Result<()> {
    use Request::{PTRACE_CONT, PTRACE_LISTEN, PTRACE_SYSCALL};
    if !matches!(how, PTRACE_CONT | PTRACE_LISTEN | PTRACE_SYSCALL) {
        return Err(Errno::EINVAL);
    }
    // SAFETY: these requests take no pointer.
    let done = unsafe { libc::ptrace(how as _, tracee.as_raw(), 0_usize, signal as c_long) };
    Errno::result(done).map(drop)
}

/// The call that a stopped tracee is about to make. `None` if it has stopped anywhere else.
pub fn syscall_at_stop(tracee: Pid) -> Result<Option<Syscall>> {
    // SAFETY: the structure is all integers.
    let mut info: libc::ptrace_syscall_info = unsafe { std::mem::zeroed() };
    let (request, size) = (libc::PTRACE_GET_SYSCALL_INFO, size_of_val(&info));
    // SAFETY: the request writes at most `size` bytes to `info`.
    Errno::result(unsafe { libc::ptrace(request, tracee.as_raw(), size, &raw mut info) })?;
    // SAFETY: all of the union is initialised, and its `seccomp` form starts like its `entry` form.
    let call = unsafe { info.u.entry };
    let before_call = [
        libc::PTRACE_SYSCALL_INFO_ENTRY,
        libc::PTRACE_SYSCALL_INFO_SECCOMP,
    ];
    Ok(before_call.contains(&info.op).then_some(Syscall {
        arch: info.arch,
        number: (call.nr as i32).into(),
        args: call.args,
        stack: info.stack_pointer,
    }))
}

/// Changes which call a stopped tracee is about to make. The number -1 skips it.
#[cfg(target_arch = "aarch64")]
pub fn set_syscall_number(tracee: Pid, mut number: c_int) -> Result<()> {
    const NT_ARM_SYSTEM_CALL: usize = 0x404;
    let mut set = libc::iovec {
        iov_base: (&raw mut number).cast(),
        iov_len: size_of_val(&number),
    };
    let (request, tracee) = (libc::PTRACE_SETREGSET, tracee.as_raw());
    // SAFETY: `set` describes `number`, and both outlive the call.
    Errno::result(unsafe { libc::ptrace(request, tracee, NT_ARM_SYSTEM_CALL, &raw mut set) })
        .map(drop)
}

/// A pidfd: a descriptor that stands for the process.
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
    let any = nix::sys::socket::socket(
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
    keep_only_capabilities(0)
}

/// For a process that may not shrink its bounding set. With `no_new_privs`, no exec gives any back.
/// `kept` has a bit for each of the first 32.
pub fn keep_only_capabilities(kept: u32) -> Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    let (mut header, mut sets) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: version 3 takes a header of two words and two triples of words.
    Errno::result(unsafe { libc::syscall(libc::SYS_capget, &mut header, &mut sets) })?;
    let sets = [sets[0] & kept, sets[1] & kept, 0, 0, 0, 0];
    // SAFETY: the same.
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

/// `kill`, with any signal: nix's takes no real-time ones.
pub fn send_signal(target: c_int, signal: c_int) -> Result<()> {
    // SAFETY: takes no pointer.
    Errno::result(unsafe { libc::kill(target, signal) }).map(drop)
}

/// `socket`, with the numbers that another process gave.
pub fn socket(family: c_int, kind: c_int, protocol: c_int) -> Result<OwnedFd> {
    // SAFETY: takes no pointer.
    Errno::result(unsafe { libc::socket(family, kind, protocol) }).map(adopt)
}

pub fn connect(socket: &OwnedFd, address: &[u8]) -> Result<()> {
    let (start, length) = (address.as_ptr().cast(), address.len() as u32);
    // SAFETY: the kernel copies `length` bytes, and needs no alignment for that.
    Errno::result(unsafe { libc::connect(socket.as_raw_fd(), start, length) }).map(drop)
}

pub fn bind(socket: &OwnedFd, address: &[u8]) -> Result<()> {
    let (start, length) = (address.as_ptr().cast(), address.len() as u32);
    // SAFETY: as for `connect`.
    Errno::result(unsafe { libc::bind(socket.as_raw_fd(), start, length) }).map(drop)
}

/// nix refuses a long backlog, which the kernel only shortens.
pub fn listen(socket: &OwnedFd, backlog: c_int) -> Result<()> {
    // SAFETY: takes no pointer.
    Errno::result(unsafe { libc::listen(socket.as_raw_fd(), backlog) }).map(drop)
}

pub fn pty_number(master: &OwnedFd) -> Result<u32> {
    let mut number = 0_u32;
    // SAFETY: the request writes one `unsigned int`.
    Errno::result(unsafe { libc::ioctl(master.as_raw_fd(), libc::TIOCGPTN, &mut number) })?;
    Ok(number)
}

/// On 64-bit machines, libc's structure is the kernel's.
pub fn bytes_of_stat(stat: &libc::stat) -> &[u8] {
    // SAFETY: it is all integers, with fields where there would be padding.
    unsafe { std::slice::from_raw_parts(std::ptr::from_ref(stat).cast(), size_of_val(stat)) }
}

/// The bytes that `statfs` gives.
pub fn volume_statistics(file: &OwnedFd) -> Result<[u8; size_of::<libc::statfs>()]> {
    let mut bytes = [0; _];
    // SAFETY: the kernel writes one such structure, and needs no alignment for that.
    Errno::result(unsafe { libc::syscall(libc::SYS_fstatfs, file.as_raw_fd(), &mut bytes) })?;
    Ok(bytes)
}

/// `get` is `shmget`, `semget` or `msgget`, and `rest` its arguments after the key.
pub fn make_ipc_object(get: c_long, rest: [u64; 2]) -> Result<c_int> {
    // SAFETY: these take no pointer.
    let id = unsafe { libc::syscall(get, libc::IPC_PRIVATE, rest[0], rest[1]) };
    Errno::result(id).map(|id| id as c_int)
}

/// `control` is `shmctl`, `semctl` or `msgctl`.
pub fn remove_ipc_object(control: c_long, id: c_int) -> Result<()> {
    // SAFETY: `IPC_RMID` is 0, wherever the call has its command, and takes no pointer.
    Errno::result(unsafe { libc::syscall(control, id, 0, 0, 0) }).map(drop)
}

/// The lease ends when `file` is closed. A writer that comes before then raises a signal, so that is
/// made one that is ignored.
pub fn lease_for_reading(file: &OwnedFd) -> nix::Result<()> {
    const F_SETSIG: libc::c_int = 10;
    for (command, value) in [(F_SETSIG, libc::SIGURG), (libc::F_SETLEASE, libc::F_RDLCK)] {
        // SAFETY: both commands take a number.
        Errno::result(unsafe { libc::fcntl(file.as_raw_fd(), command, value) })?;
    }
    Ok(())
}

/// Makes the call that a thread of this process waits in fail with EINTR.
pub fn interrupt(thread: &std::thread::JoinHandle<()>) -> nix::Result<()> {
    use std::os::unix::thread::JoinHandleExt;

    use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, sigaction};

    extern "C" fn do_nothing(_: libc::c_int) {}
    let action = SigAction::new(
        SigHandler::Handler(do_nothing),
        SaFlags::empty(),
        SigSet::empty(),
    );
    // SAFETY: the handler does nothing, and a thread's id is valid for as long as its handle is held.
    unsafe {
        sigaction(Signal::SIGPWR, &action)?;
        libc::pthread_kill(thread.as_pthread_t() as libc::pthread_t, libc::SIGPWR);
    }
    Ok(())
}
