//! A seccomp notification listener: the descriptor on which system calls arrive, and are answered.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use libc::{seccomp_data, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::process::Thread;

nix::ioctl_readwrite!(receive, b'!', 0, seccomp_notif);
nix::ioctl_readwrite!(send, b'!', 1, seccomp_notif_resp);
nix::ioctl_write_ptr!(check_id, b'!', 2, u64);
nix::ioctl_write_ptr!(add_fd, b'!', 3, seccomp_notif_addfd);
nix::ioctl_write_int!(set_flags, b'!', 4);

#[derive(Clone)]
pub struct Listener(Arc<OwnedFd>);

/// A system call that waits for its answer.
#[derive(Clone)]
pub struct Call {
    listener: Listener,
    id: u64,
    pub thread: Thread,
    pub data: seccomp_data,
}

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        Self(Arc::new(fd))
    }

    /// From Linux 6.6, this lets each side run on the core that the other is leaving, which is quicker.
    pub fn wake_on_same_core(&self) {
        const SYNC_WAKE_UP: libc::c_ulong = 1;
        // SAFETY: the request takes no pointer.
        let _ = unsafe { set_flags(self.0.as_raw_fd(), SYNC_WAKE_UP) };
    }

    /// When no process is left that could make a call, this gives `None` or, before Linux 6.11, waits on.
    pub fn next(&self) -> Option<Call> {
        loop {
            let data = seccomp_data {
                nr: 0,
                arch: 0,
                instruction_pointer: 0,
                args: [0; 6],
            };
            let mut call = seccomp_notif {
                id: 0,
                pid: 0,
                flags: 0,
                data,
            };
            // SAFETY: `call` is the zeroed structure that this request fills in.
            match unsafe { receive(self.0.as_raw_fd(), &mut call) } {
                Ok(_) => {
                    return Some(Call {
                        listener: self.clone(),
                        id: call.id,
                        thread: Thread(call.pid),
                        data: call.data,
                    });
                }
                // The caller was interrupted meanwhile.
                Err(Errno::ENOENT | Errno::EINTR) if !self.has_hung_up() => {}
                Err(_) => return None,
            }
        }
    }

    fn has_hung_up(&self) -> bool {
        let mut state = [PollFd::new(self.as_fd(), PollFlags::empty())];
        let _ = poll(&mut state, PollTimeout::ZERO);
        (state[0].revents()).is_some_and(|it| it.contains(PollFlags::POLLHUP))
    }
}

impl AsFd for Listener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl Call {
    /// False once its thread has been killed.
    pub fn is_waiting(&self) -> bool {
        // SAFETY: the request reads this one number.
        unsafe { check_id(self.listener.0.as_raw_fd(), &self.id) }.is_ok()
    }

    pub fn give_value(&self, value: i64) {
        self.answer(value, 0, 0);
    }

    pub fn fail(&self, error: io::Error) {
        let errno = error.raw_os_error().unwrap_or(match error.kind() {
            ErrorKind::PermissionDenied => libc::EACCES,
            _ => libc::EIO,
        });
        self.answer(0, -errno, 0);
    }

    /// Lets the kernel make the call. It reads again whatever the arguments point to.
    pub fn go_on(&self) {
        self.answer(0, 0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32);
    }

    /// Gives the caller a copy of a descriptor, and returns its number there.
    pub fn give(&self, fd: &OwnedFd, close_on_exec: bool) -> nix::Result<i32> {
        self.add_descriptor(fd, close_on_exec, (0, 0))
    }

    /// Gives a descriptor and ends the call with its number, in one step that no signal can split.
    pub fn return_descriptor(&self, fd: &OwnedFd, close_on_exec: bool) -> nix::Result<()> {
        (self.add_descriptor(fd, close_on_exec, (libc::SECCOMP_ADDFD_FLAG_SEND, 0))).map(drop)
    }

    /// Does in the caller what `dup2` would.
    pub fn replace_descriptor(
        &self,
        old: RawFd,
        new: &OwnedFd,
        close_on_exec: bool,
    ) -> nix::Result<()> {
        (self.add_descriptor(new, close_on_exec, (libc::SECCOMP_ADDFD_FLAG_SETFD, old))).map(drop)
    }

    fn add_descriptor(
        &self,
        fd: &OwnedFd,
        close_on_exec: bool,
        (flags, number): (libc::c_ulong, RawFd),
    ) -> nix::Result<i32> {
        let gift = seccomp_notif_addfd {
            id: self.id,
            flags: flags as u32,
            srcfd: fd.as_raw_fd() as u32,
            newfd: number as u32,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: the request reads this one structure.
        unsafe { add_fd(self.listener.0.as_raw_fd(), &gift) }
    }

    fn answer(&self, val: i64, error: i32, flags: u32) {
        let id = self.id;
        let mut answer = seccomp_notif_resp {
            id,
            val,
            error,
            flags,
        };
        // SAFETY: the request reads this one structure. It fails only if the caller is gone.
        let _ = unsafe { send(self.listener.0.as_raw_fd(), &mut answer) };
    }
}
