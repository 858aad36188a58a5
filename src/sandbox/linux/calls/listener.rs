//! A seccomp notification listener: the descriptor on which system calls arrive, and are answered.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use libc::{seccomp_data, seccomp_notif, seccomp_notif_addfd, seccomp_notif_resp};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::sandbox::linux::process::Thread;

nix::ioctl_readwrite!(receive, b'!', 0, seccomp_notif);
nix::ioctl_readwrite!(send, b'!', 1, seccomp_notif_resp);
nix::ioctl_write_ptr!(add_fd, b'!', 3, seccomp_notif_addfd);

pub struct Listener {
    fd: OwnedFd,
}

/// A system call that waits for its answer.
pub struct Call<'a> {
    listener: &'a Listener,
    id: u64,
    pub thread: Thread,
    pub data: seccomp_data,
}

impl Listener {
    pub fn new(fd: OwnedFd) -> Self {
        Self { fd }
    }

    /// `None` when no process is left that could make a call.
    pub fn next(&self) -> Option<Call<'_>> {
        loop {
            let mut ready = [PollFd::new(self.fd.as_fd(), PollFlags::POLLIN)];
            match poll(&mut ready, PollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                Ok(_) if !ready[0].revents()?.contains(PollFlags::POLLHUP) => {}
                _ => return None,
            }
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
            match unsafe { receive(self.fd.as_raw_fd(), &mut call) } {
                Ok(_) => {
                    let thread = Thread(call.pid);
                    return Some(Call {
                        listener: self,
                        id: call.id,
                        thread,
                        data: call.data,
                    });
                }
                // The caller was interrupted meanwhile.
                Err(Errno::ENOENT | Errno::EINTR) => {}
                Err(_) => return None,
            }
        }
    }
}

impl Call<'_> {
    pub fn succeed(&self) {
        self.answer(0);
    }

    pub fn fail(&self, error: impl Into<std::io::Error>) {
        self.answer(-error.into().raw_os_error().unwrap_or(libc::EIO));
    }

    /// Gives the caller a copy of a descriptor, and returns its number there.
    pub fn give(&self, fd: &OwnedFd, close_on_exec: bool) -> nix::Result<i32> {
        self.add_descriptor(fd, close_on_exec, 0)
    }

    /// Gives a descriptor and ends the call with its number, in one step that no signal can split.
    pub fn return_descriptor(&self, fd: &OwnedFd, close_on_exec: bool) -> nix::Result<()> {
        let flags = libc::SECCOMP_ADDFD_FLAG_SEND as u32;
        self.add_descriptor(fd, close_on_exec, flags).map(drop)
    }

    fn add_descriptor(&self, fd: &OwnedFd, close_on_exec: bool, flags: u32) -> nix::Result<i32> {
        let gift = seccomp_notif_addfd {
            id: self.id,
            flags,
            srcfd: fd.as_raw_fd() as u32,
            newfd: 0,
            newfd_flags: if close_on_exec {
                libc::O_CLOEXEC as u32
            } else {
                0
            },
        };
        // SAFETY: the request reads this one structure.
        unsafe { add_fd(self.listener.fd.as_raw_fd(), &gift) }
    }

    fn answer(&self, error: i32) {
        let mut answer = seccomp_notif_resp {
            id: self.id,
            val: 0,
            error,
            flags: 0,
        };
        // SAFETY: the request reads this one structure. It fails only if the caller is gone.
        let _ = unsafe { send(self.listener.fd.as_raw_fd(), &mut answer) };
    }
}
