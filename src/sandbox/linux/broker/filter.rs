//! The broker's table as a seccomp filter.
//!
//! It is installed beside the filter that both backends have. Of two answers the kernel takes the
//! first of: an errno, the listener, the tracer, allowing the call.

use std::mem::offset_of;
use std::os::fd::OwnedFd;

use anyhow::{Result, bail};
use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_K, BPF_LD, BPF_W, ENOSYS,
    SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV, SECCOMP_RET_ALLOW, SECCOMP_RET_ERRNO,
    SECCOMP_RET_TRACE, SECCOMP_RET_USER_NOTIF, seccomp_data,
};
use nix::errno::Errno;
use seccompiler::sock_filter;

use super::table::{Action, Row, action_for, rows};
use crate::sandbox::linux::inside::seccomp::{
    NATIVE_ARCH, X32_BIT, answer, instruction, trapped_calls,
};
use crate::sandbox::linux::sys;

/// Gives the listener on which the calls arrive.
pub fn install() -> Result<OwnedFd> {
    // Without this flag, a signal would make the kernel repeat a call that has been carried out.
    match sys::install_listening_filter(&program(), SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV) {
        Err(Errno::EINVAL) => bail!("the broker needs Linux 5.19 or later"),
        Err(Errno::EBUSY) => bail!("another program holds this process's one seccomp listener"),
        listener => Ok(listener?),
    }
}

/// Whether a call waits for the supervisor's listener.
pub fn is_served(number: i64, args: &[u64; 6]) -> bool {
    matches!(action_for(number, args), Some(Action::Serve(_)))
}

fn program() -> Vec<sock_filter> {
    // Calls through another ABI are the other filter's to hand to the tracer.
    let mut program = vec![
        load(offset_of!(seccomp_data, arch)),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, NATIVE_ARCH, 0, 2),
        load(offset_of!(seccomp_data, nr)),
        instruction(BPF_JMP | BPF_JGE | BPF_K, X32_BIT, 0, 1),
        answer(SECCOMP_RET_ALLOW),
    ];
    let left_to_other = trapped_calls().map(|call| (call, &[][..], Action::Allow));
    program.extend(rows().chain(left_to_other).flat_map(compile));
    program.push(answer(SECCOMP_RET_ERRNO | ENOSYS as u32));
    program
}

/// Starts with the call's number loaded, and leaves it so if the row does not match.
fn compile((number, tests, action): Row) -> Vec<sock_filter> {
    let mut body = Vec::new();
    for (done, test) in tests.iter().enumerate() {
        let rest = 3 * (tests.len() - done - 1) + 1;
        body.extend([
            load(offset_of!(seccomp_data, args) + test.argument * size_of::<u64>()),
            instruction(BPF_ALU | BPF_AND | BPF_K, test.mask, 0, 0),
            instruction(BPF_JMP | BPF_JEQ | BPF_K, test.value, 0, rest as u8),
        ]);
    }
    body.push(answer(match action {
        Action::Allow => SECCOMP_RET_ALLOW,
        Action::Answer(errno) => SECCOMP_RET_ERRNO | errno as u32,
        Action::Serve(_) => SECCOMP_RET_USER_NOTIF,
        Action::Trace(_) => SECCOMP_RET_TRACE,
    }));
    body.extend(tests.first().map(|_| load(offset_of!(seccomp_data, nr))));
    let is_meant = instruction(
        BPF_JMP | BPF_JEQ | BPF_K,
        number as u32,
        0,
        body.len() as u8,
    );
    [vec![is_meant], body].concat()
}

fn load(offset: usize) -> sock_filter {
    instruction(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0)
}
