//! Messages between the supervisor and the sandbox's own processes.

use std::ffi::OsString;
use std::io::{self, IoSlice, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::socket::{
    AddressFamily, ControlMessage, ControlMessageOwned, MsgFlags, Shutdown, SockFlag, SockType,
    UnixCredentials, recvmsg, sendmsg, setsockopt, shutdown, socketpair, sockopt,
};
use nix::unistd::Pid;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::SetupError;
use super::sys;

/// Room for a path of the greatest length, written as JSON numbers.
const LONGEST_MESSAGE: usize = 32 * 1024;

/// From the supervisor.
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// Comes with the plan, the monitor's ends of the other channels, and the command's standard input.
    Begin,
    Run,
    Signal {
        number: i32,
        whole_group: bool,
    },
}

/// To the supervisor.
#[derive(Serialize, Deserialize)]
pub enum Report {
    /// A stage of the set-up, or a helper's request, is done. Comes with any descriptors that it made.
    Done,
    Failed(SetupError),
    NotRun(i32),
    Stopped(i32),
    Exited(u8),
    Killed(u8),
}

/// Something that the supervisor needs done from within the sandbox's namespaces.
#[derive(Serialize, Deserialize)]
pub enum HelperRequest {
    /// Repeats a change of the host's on the mount, so that inotify watchers inside hear of it.
    Replay {
        path: OsString,
        event: FileEvent,
    },
    UnixSocket {
        kind: i32,
        pair: bool,
    },
    /// A non-blocking one, of the sandbox's own network.
    TcpSocket {
        ipv6: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum FileEvent {
    /// With the file type bits of a mode.
    Create(u32),
    Remove {
        folder: bool,
    },
    Modify,
    FinishWriting,
}

pub struct Channel(OwnedFd);

pub struct Received<T> {
    pub message: T,
    pub fds: Vec<OwnedFd>,
    /// As the receiver's PID namespace numbers it.
    pub sender: Pid,
}

impl Channel {
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (near, far) = socketpair(
            AddressFamily::Unix,
            SockType::SeqPacket,
            None,
            SockFlag::SOCK_CLOEXEC,
        )?;
        setsockopt(&near, sockopt::PassCred, &true)?;
        Ok((Self(near), far))
    }

    pub fn send(&self, message: &impl Serialize, fds: &[BorrowedFd]) -> io::Result<()> {
        self.send_with(message, fds, MsgFlags::empty())
    }

    /// Fails instead of waiting if the channel is full.
    pub fn try_send(&self, message: &impl Serialize) -> io::Result<()> {
        self.send_with(message, &[], MsgFlags::MSG_DONTWAIT)
    }

    fn send_with(
        &self,
        message: &impl Serialize,
        fds: &[BorrowedFd],
        flags: MsgFlags,
    ) -> io::Result<()> {
        let body = serde_json::to_vec(message)?;
        if body.len() > LONGEST_MESSAGE {
            return Err(Errno::EMSGSIZE.into());
        }
        let fds: Vec<RawFd> = fds.iter().map(AsRawFd::as_raw_fd).collect();
        let (body, rights) = ([IoSlice::new(&body)], [ControlMessage::ScmRights(&fds)]);
        sendmsg::<()>(
            self.0.as_raw_fd(),
            &body,
            &rights,
            flags | MsgFlags::MSG_NOSIGNAL,
            None,
        )?;
        Ok(())
    }

    /// `None` once the other side has hung up.
    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<Option<Received<T>>> {
        let mut body = vec![0; LONGEST_MESSAGE];
        let mut extras = nix::cmsg_space!([RawFd; 6], UnixCredentials);
        let mut buffers = [IoSliceMut::new(&mut body)];
        let flags = MsgFlags::MSG_CMSG_CLOEXEC;
        let packet = match recvmsg::<()>(self.0.as_raw_fd(), &mut buffers, Some(&mut extras), flags)
        {
            // ECONNRESET says only that the other side left something unread. What it sent is still to come.
            Err(Errno::ECONNRESET | Errno::EINTR) => return self.receive(),
            packet => packet?,
        };
        let (mut fds, mut sender) = (Vec::new(), Pid::from_raw(0));
        for extra in packet.cmsgs()? {
            match extra {
                ControlMessageOwned::ScmRights(new) => fds.extend(new.into_iter().map(sys::adopt)),
                ControlMessageOwned::ScmCredentials(from) => sender = Pid::from_raw(from.pid()),
                _ => {}
            }
        }
        let length = packet.bytes;
        if length == 0 {
            return Ok(None);
        }
        Ok(Some(Received {
            message: serde_json::from_slice(&body[..length])?,
            fds,
            sender,
        }))
    }

    /// The sandbox takes this as the order to end.
    pub fn hang_up(&self) {
        let _ = shutdown(self.0.as_raw_fd(), Shutdown::Write);
    }
}

impl From<OwnedFd> for Channel {
    fn from(socket: OwnedFd) -> Self {
        Self(socket)
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// The supervisor's end of the channel to the monitor's helper thread, which serves one request at a time.
#[derive(Clone)]
pub struct Helper(Arc<Mutex<Channel>>);

impl Helper {
    pub fn new() -> io::Result<(Self, OwnedFd)> {
        let (near, far) = Channel::pair()?;
        Ok((Self(Arc::new(Mutex::new(near))), far))
    }

    pub fn run(&self, request: &HelperRequest) -> io::Result<Vec<OwnedFd>> {
        let channel = self.0.lock();
        channel.send(request, &[])?;
        match channel.receive()? {
            Some(Received {
                message: Report::Done,
                fds,
                ..
            }) => Ok(fds),
            Some(Received {
                message: Report::NotRun(errno),
                ..
            }) => Err(io::Error::from_raw_os_error(errno)),
            _ => Err(Errno::EPIPE.into()),
        }
    }
}
