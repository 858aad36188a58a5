//! What a thread was trying to do when a lookup of its was refused.
//!
//! FUSE shows one name at a time, and not what it is wanted for: `cat ~/.ssh/id_rsa` arrives as a
//! lookup of `.ssh`. The system call that the thread is waiting in tells the rest. It only ever
//! makes the record of a refusal fuller, so a thread that lies here gains nothing.

use std::ffi::c_long;
use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;

use aixgate_ledger::Op;
use libc::*;

use super::Thread;
use crate::sandbox::linux::tracing::Tracing;

pub struct Intent {
    pub op: Op,
    /// The call is an open that would make the file.
    pub creates: bool,
    /// As the thread wrote it.
    pub path: PathBuf,
    /// The same path from the root, if the folder that it starts in can be told. Links and `..` remain in it.
    pub absolute: Option<PathBuf>,
}

#[derive(Clone, Copy)]
enum Purpose {
    Is(Op),
    /// The next argument has the flags.
    Open,
    /// The path lies in a socket address, after the family.
    Connect,
}

use Purpose::{Connect, Is, Open};

/// Each call, the argument that is its path, and what it is for. Where the path comes second, the
/// first is the folder that it starts in, except in `connect`.
const CALLS: &[(c_long, usize, Purpose)] = &[
    (SYS_openat, 1, Open),
    (SYS_openat2, 1, Is(Op::Read)),
    (SYS_newfstatat, 1, Is(Op::Stat)),
    (SYS_statx, 1, Is(Op::Stat)),
    (SYS_faccessat, 1, Is(Op::Stat)),
    (SYS_faccessat2, 1, Is(Op::Stat)),
    (SYS_readlinkat, 1, Is(Op::Stat)),
    (SYS_chdir, 0, Is(Op::Stat)),
    (SYS_execve, 0, Is(Op::Exec)),
    (SYS_execveat, 1, Is(Op::Exec)),
    (SYS_unlinkat, 1, Is(Op::Unlink)),
    (SYS_mkdirat, 1, Is(Op::Write)),
    (SYS_fchmodat, 1, Is(Op::Write)),
    (SYS_truncate, 0, Is(Op::Write)),
    (SYS_renameat2, 1, Is(Op::Rename)),
    (SYS_connect, 1, Connect),
];

#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[(c_long, usize, Purpose)] = &[
    (SYS_open, 0, Open),
    (SYS_stat, 0, Is(Op::Stat)),
    (SYS_lstat, 0, Is(Op::Stat)),
    (SYS_access, 0, Is(Op::Stat)),
    (SYS_readlink, 0, Is(Op::Stat)),
    (SYS_unlink, 0, Is(Op::Unlink)),
    (SYS_rmdir, 0, Is(Op::Unlink)),
    (SYS_mkdir, 0, Is(Op::Write)),
    (SYS_chmod, 0, Is(Op::Write)),
    (SYS_rename, 0, Is(Op::Rename)),
    (SYS_renameat, 1, Is(Op::Rename)),
];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[(c_long, usize, Purpose)] = &[];

impl Intent {
    pub(super) fn of(thread: Thread, tracing: &Tracing) -> Option<Self> {
        let (number, arguments) = current_call(thread, tracing)?;
        let &(_, position, purpose) = CALLS.iter().chain(OLDER_CALLS).find(|it| it.0 == number)?;
        let (address, flags) = (
            *arguments.get(position)?,
            *arguments.get(position + 1)? as c_int,
        );
        let folder = match purpose {
            Is(_) | Open if position == 1 => arguments[0] as c_int,
            _ => AT_FDCWD,
        };
        let skipped = if matches!(purpose, Connect) {
            size_of::<sa_family_t>()
        } else {
            0
        };
        let path: PathBuf = thread
            .read_string(address.checked_add(skipped as u64)?)
            .ok()?
            .into();
        let op = match purpose {
            Is(op) => op,
            Connect => Op::Connect,
            Open if flags & O_PATH != 0 => Op::Stat,
            Open if flags & (O_ACCMODE | O_CREAT | O_TRUNC) != 0 => Op::Write,
            Open if flags & O_DIRECTORY != 0 => Op::List,
            Open => Op::Read,
        };
        let creates = matches!(purpose, Open) && op == Op::Write && flags & O_CREAT != 0;
        let absolute = thread.absolute(folder, &path).ok();
        Some(Self {
            op,
            creates,
            path,
            absolute,
        })
    }
}

/// The number and the arguments of the call that the thread is in.
fn current_call(thread: Thread, tracing: &Tracing) -> Option<(c_long, Vec<u64>)> {
    for _ in 0..200 {
        match fs::read_to_string(thread.proc("syscall")) {
            // The kernel shows the call once the thread has gone to sleep in it, which it is about to do.
            Ok(line) if line.starts_with("running") => {
                std::thread::sleep(std::time::Duration::from_micros(50));
            }
            Ok(line) => {
                let mut words = line.split_whitespace();
                let hexadecimal =
                    |word: &str| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok();
                return Some((
                    words.next()?.parse().ok()?,
                    words.map_while(hexadecimal).collect(),
                ));
            }
            // The process is non-dumpable.
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return (tracing.current_call(thread)).map(|call| (call.number, call.args.into()));
            }
            Err(_) => return None,
        }
    }
    None
}
