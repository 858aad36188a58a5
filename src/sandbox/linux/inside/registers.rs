//! Changing the outcome of a stopped thread's system call. Each architecture has its own way.

#[cfg(target_arch = "aarch64")]
pub use aarch64::*;
#[cfg(target_arch = "x86_64")]
pub use x86_64::*;

#[cfg(target_arch = "x86_64")]
#[allow(non_upper_case_globals, reason = "libc names system calls so")]
mod x86_64 {
    use libc::*;
    use nix::sys::ptrace::{getregs, setregs};
    use nix::unistd::Pid;

    // These results never reach a program. The kernel turns each into a restart of the call, or
    // into EINTR, once it knows which signal handler is to run.
    /// Restarts unless there is a handler without `SA_RESTART`.
    const ERESTARTSYS: c_int = 512;
    /// Always restarts.
    const ERESTARTNOINTR: c_int = 513;
    /// Restarts unless there is a handler.
    const ERESTARTNOHAND: c_int = 514;

    /// At a seccomp stop, makes the call fail without being run.
    pub fn skip_call(thread: Pid, errno: c_int) -> nix::Result<()> {
        let mut registers = getregs(thread)?;
        registers.orig_rax = u64::MAX;
        set_error(thread, registers, errno)
    }

    /// Gives the call's earlier arguments.
    pub fn replace_arguments(thread: Pid, mut args: [u64; 6]) -> nix::Result<[u64; 6]> {
        let mut registers = getregs(thread)?;
        let pairs = arguments(&mut registers).into_iter().zip(&mut args);
        pairs.for_each(|(register, arg)| std::mem::swap(register, arg));
        setregs(thread, registers).map(|()| args)
    }

    /// After the call has returned. Programs rely on a call leaving these registers alone.
    pub fn restore_arguments(thread: Pid, args: [u64; 6]) -> nix::Result<()> {
        replace_arguments(thread, args).map(drop)
    }

    fn arguments(all: &mut user_regs_struct) -> [&mut u64; 6] {
        let user_regs_struct {
            rdi,
            rsi,
            rdx,
            r10,
            r8,
            r9,
            ..
        } = all;
        [rdi, rsi, rdx, r10, r8, r9]
    }

    /// At a signal's delivery, undoes an interruption that only the sandbox made possible.
    /// `is_served` says which calls wait for the broker.
    pub fn hide_interruption(
        thread: Pid,
        is_served: impl Fn(c_long, &[u64; 6]) -> bool,
    ) -> nix::Result<()> {
        let mut registers = getregs(thread)?;
        let args = arguments(&mut registers).map(|it| *it);
        let restart = match failed_call(&registers) {
            // The signal came before the broker had taken the call.
            Some((call, ERESTARTSYS)) if is_served(call, &args) => ERESTARTNOINTR,
            // The broker gave up a wait for it, as the kernel would have.
            Some((call, EINTR)) if is_served(call, &args) => ERESTARTSYS,
            // Before Landlock had scopes, these wait for a seccomp listener. They never wait otherwise.
            Some((SYS_socket | SYS_socketpair, ERESTARTSYS)) => ERESTARTNOINTR,
            // The kernel wakes a traced thread even for a signal that it ignores, such as SIGCHLD.
            Some((call, EINTR)) if can_start_over(call, &registers) => ERESTARTNOHAND,
            _ => return Ok(()),
        };
        set_error(thread, registers, restart)
    }

    /// After a call has returned, has the thread make it again if it failed as a refused one does.
    pub fn repeat_if_refused(thread: Pid) -> nix::Result<bool> {
        let registers = getregs(thread)?;
        match failed_call(&registers) {
            Some((_, ENOENT | EACCES)) => {
                set_error(thread, registers, ERESTARTNOINTR).map(|()| true)
            }
            _ => Ok(false),
        }
    }

    /// Event loops keep time with these timeouts. Starting one over would make their timers late,
    /// whereas on EINTR they work out what is left of it.
    fn can_start_over(call: c_long, registers: &user_regs_struct) -> bool {
        match call {
            SYS_epoll_wait | SYS_epoll_pwait => (registers.r10 as c_int) < 0,
            SYS_epoll_pwait2 => registers.r10 == 0,
            SYS_rt_sigtimedwait => registers.rdx == 0,
            // The descriptor is closed whatever the result is.
            SYS_close => false,
            _ => true,
        }
    }

    /// The number and the errno of the call that the thread is returning from, if that failed.
    fn failed_call(registers: &user_regs_struct) -> Option<(c_long, c_int)> {
        let (call, result) = (registers.orig_rax as c_long, registers.rax as c_long);
        (call >= 0 && (-4095..0).contains(&result)).then(|| (call, -result as c_int))
    }

    fn set_error(thread: Pid, mut registers: user_regs_struct, errno: c_int) -> nix::Result<()> {
        registers.rax = -c_long::from(errno) as u64;
        setregs(thread, registers)
    }
}

/// Here the kernel settles whether a call restarts before the tracer hears of the signal, and the
/// result overwrites the first argument. So a call that has returned is left as it is.
#[cfg(target_arch = "aarch64")]
mod aarch64 {
    use nix::sys::ptrace::{getregs, setregs};
    use nix::unistd::Pid;

    use crate::sandbox::linux::sys;

    /// At a seccomp stop, makes the call fail without being run.
    pub fn skip_call(thread: Pid, errno: i32) -> nix::Result<()> {
        let mut registers = getregs(thread)?;
        registers.regs[0] = -i64::from(errno) as u64;
        setregs(thread, registers)?;
        sys::set_syscall_number(thread, -1)
    }

    /// Gives the call's earlier arguments.
    pub fn replace_arguments(thread: Pid, mut args: [u64; 6]) -> nix::Result<[u64; 6]> {
        let mut registers = getregs(thread)?;
        registers.regs[..6].swap_with_slice(&mut args);
        setregs(thread, registers).map(|()| args)
    }

    pub fn restore_arguments(thread: Pid, args: [u64; 6]) -> nix::Result<()> {
        let mut registers = getregs(thread)?;
        registers.regs[1..6].copy_from_slice(&args[1..]);
        setregs(thread, registers)
    }

    pub fn hide_interruption(_: Pid, _: impl Fn(i64, &[u64; 6]) -> bool) -> nix::Result<()> {
        Ok(())
    }

    pub fn repeat_if_refused(_: Pid) -> nix::Result<bool> {
        Ok(false)
    }
}
