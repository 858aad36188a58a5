//! A thread of the monitor that does for the supervisor what needs the sandbox's namespaces.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use nix::fcntl::{AT_FDCWD, OFlag, open};
use nix::sched::{CloneFlags, unshare};
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socket, socketpair};
use nix::sys::stat::{Mode, SFlag, UtimensatFlags, mknod, utimensat};
use nix::sys::time::TimeSpec;
use nix::unistd::{UnlinkatFlags, mkdir, symlinkat, unlinkat};

use crate::sandbox::linux::channel::{Channel, FileEvent, HelperRequest, Report};

pub fn serve(channel: Channel, mut own_network: bool) -> io::Result<()> {
    let serve = move || -> io::Result<()> {
        while let Some(received) = channel.receive()? {
            let outcome = match received.message {
                HelperRequest::Replay { path, event } => {
                    replay(Path::new(&path), event).map(|()| Vec::new())
                }
                HelperRequest::UnixSocket { kind, pair } => {
                    unix_socket(kind, pair, &mut own_network)
                }
                HelperRequest::TcpSocket { ipv6 } => {
                    let family = if ipv6 {
                        AddressFamily::Inet6
                    } else {
                        AddressFamily::Inet
                    };
                    let flags = SockFlag::SOCK_NONBLOCK;
                    socket(family, SockType::Stream, flags, None).map(|one| vec![one])
                }
            };
            match outcome {
                Ok(fds) => channel.send(
                    &Report::Done,
                    &fds.iter().map(AsFd::as_fd).collect::<Vec<_>>(),
                )?,
                Err(errno) => channel.send(&Report::NotRun(errno as i32), &[])?,
            }
        }
        Ok(())
    };
    let thread = std::thread::Builder::new().name("helper".into());
    thread.spawn(serve).map(drop)
}

/// The view recognises the monitor, and reports success for these calls without changing anything.
/// The kernel then raises the inotify events that a real change would.
fn replay(path: &Path, event: FileEvent) -> nix::Result<()> {
    match event {
        FileEvent::Create(libc::S_IFDIR) => mkdir(path, Mode::empty()),
        FileEvent::Create(libc::S_IFLNK) => symlinkat("-", AT_FDCWD, path),
        FileEvent::Create(format) => {
            mknod(path, SFlag::from_bits_truncate(format), Mode::empty(), 0)
        }
        FileEvent::Remove { folder: true } => unlinkat(AT_FDCWD, path, UnlinkatFlags::RemoveDir),
        FileEvent::Remove { folder: false } => unlinkat(AT_FDCWD, path, UnlinkatFlags::NoRemoveDir),
        // Setting the modification time alone is reported as a write.
        FileEvent::Modify => {
            let (keep, now) = (TimeSpec::UTIME_OMIT, TimeSpec::UTIME_NOW);
            utimensat(AT_FDCWD, path, &keep, &now, UtimensatFlags::NoFollowSymlink)
        }
        FileEvent::FinishWriting => open(
            path,
            OFlag::O_WRONLY | OFlag::O_NOFOLLOW | OFlag::O_NONBLOCK,
            Mode::empty(),
        )
        .map(drop),
    }
}

/// Abstract names belong to the network namespace that a socket was made in, and paths do not. So a
/// socket from an empty namespace does all that it should, and cannot name any of the host's.
fn unix_socket(kind: i32, pair: bool, own_network: &mut bool) -> nix::Result<Vec<OwnedFd>> {
    if !*own_network {
        unshare(CloneFlags::CLONE_NEWNET)?;
        *own_network = true;
    }
    let flags = SockFlag::from_bits_truncate(kind);
    let kind = SockType::try_from(kind & !flags.bits())?;
    if pair {
        socketpair(AddressFamily::Unix, kind, None, flags).map(|(one, other)| vec![one, other])
    } else {
        socket(AddressFamily::Unix, kind, flags, None).map(|one| vec![one])
    }
}
