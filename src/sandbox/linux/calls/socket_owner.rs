//! Whether a unix socket belongs to the sandbox or to the host, where the view did not see it made:
//! an abstract socket, or one in a direct folder.
//!
//! A socket is the sandbox's only if a process inside is seen to hold it. Whatever cannot be read in
//! /proc therefore counts against a connection, and never for it.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixDatagram;
use std::path::Path;

use nix::fcntl::{OFlag, open};
use nix::sys::socket::{UnixAddr, getsockname};
use nix::sys::stat::Mode;

use crate::files::by_descriptor;
use crate::sandbox::linux::process::Thread;

/// A socket that a process in the sandbox has open.
struct Held {
    process: Thread,
    fd: RawFd,
    inode: u64,
}

/// Whether no process outside `member`'s sandbox has an abstract socket of this name.
pub fn abstract_name_is_inside(member: Thread, name: &[u8]) -> io::Result<bool> {
    // The kernel's table shows each zero byte as `@`, the one that starts the name included.
    let bytes = [0].iter().chain(name);
    let shown: Vec<u8> = bytes.map(|it| if *it == 0 { b'@' } else { *it }).collect();
    Ok(!host_lists_another(member, |listed| listed == shown)?)
}

/// Whether the socket at the canonical `path` belongs to `member`'s sandbox. If it is only a file
/// that a server has left behind, the error is ECONNREFUSED, as it would be from `connect`.
pub fn path_is_inside(member: Thread, path: &Path) -> io::Result<bool> {
    let is_bound_here = |held: &Held| {
        let socket = held.process.borrow_descriptor(held.fd).ok()?;
        let address: UnixAddr = getsockname(socket.as_raw_fd()).ok()?;
        (address.path()).map(|name| could_name(name, path) || was_renamed_beside(name, path))
    };
    if !held_inside(member)?
        .iter()
        .any(|it| is_bound_here(it) == Some(true))
    {
        return refuse_if_unbound(path).map(|()| false);
    }
    let is_wanted = |listed: &[u8]| could_name(OsStr::from_bytes(listed).as_ref(), path);
    Ok(!host_lists_another(member, is_wanted)?)
}

/// A socket keeps the name that it was bound with, which may be relative or lead through links.
fn could_name(name: &Path, socket: &Path) -> bool {
    name.file_name() == socket.file_name()
        && (name.is_relative() || name.canonicalize().is_ok_and(|it| it == socket))
}

/// Some servers, such as ssh, bind a temporary name and then move it into place.
fn was_renamed_beside(name: &Path, socket: &Path) -> bool {
    name.parent() == socket.parent() && !name.exists()
}

/// Connecting a datagram socket sends nothing, and no server notices it. It fails with ECONNREFUSED
/// only if no socket, in any network namespace, is bound to the file.
fn refuse_if_unbound(path: &Path) -> io::Result<()> {
    // The path itself could be too long for a socket's address.
    let file = open(
        path,
        OFlag::O_PATH | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC,
        Mode::empty(),
    )?;
    match UnixDatagram::unbound()?.connect(by_descriptor(&file)) {
        Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => Err(error),
        _ => Ok(()),
    }
}

/// Whether the host's network namespace has a socket with a wanted name that no process inside holds.
fn host_lists_another(member: Thread, is_wanted: impl Fn(&[u8]) -> bool) -> io::Result<bool> {
    let listed = || -> io::Result<HashSet<u64>> {
        let table = fs::read("/proc/net/unix")?;
        let sockets = table
            .split(|byte| *byte == b'\n')
            .filter_map(inode_and_name);
        // A connection that is not yet accepted has no inode.
        let wanted = sockets.filter(|(inode, name)| *inode != 0 && is_wanted(name));
        Ok(wanted.map(|(inode, _)| inode).collect())
    };
    let mut unclaimed = listed()?;
    if unclaimed.is_empty() {
        return Ok(false);
    }
    for held in held_inside(member)? {
        unclaimed.remove(&held.inode);
    }
    // A socket that was closed during the search is nobody's.
    Ok(!unclaimed.is_empty() && !unclaimed.is_disjoint(&listed()?))
}

fn inode_and_name(line: &[u8]) -> Option<(u64, &[u8])> {
    let (mut field, mut rest) = (line, line);
    for _ in 0..7 {
        let line = rest.trim_ascii_start();
        (field, rest) = line.split_at(line.iter().position(|byte| *byte == b' ')?);
    }
    Some((str::from_utf8(field).ok()?.parse().ok()?, &rest[1..]))
}

/// This reads `fdinfo` and not `fd`, which is closed for a non-dumpable process such as ssh-agent.
fn held_inside(member: Thread) -> io::Result<Vec<Held>> {
    // All sockets are on one internal mount, so any socket shows which that is.
    let sample = UnixDatagram::unbound()?;
    let own = Thread(std::process::id()).mount_and_inode(sample.as_raw_fd());
    let (socket_mount, _) = own.ok_or(io::ErrorKind::Unsupported)?;
    let mut sockets = Vec::new();
    for process in sandbox_processes(member)? {
        for fd in numbered_entries(&process.proc("fdinfo"))
            .into_iter()
            .flatten()
        {
            let found = process.mount_and_inode(fd as RawFd);
            if let Some((_, inode)) = found.filter(|(mount, _)| *mount == socket_mount) {
                let fd = fd as RawFd;
                sockets.push(Held { process, fd, inode });
            }
        }
    }
    Ok(sockets)
}

/// The processes that share `member`'s PID namespace.
fn sandbox_processes(member: Thread) -> io::Result<impl Iterator<Item = Thread>> {
    let namespace = member.link("ns/pid")?;
    let all = numbered_entries("/proc".as_ref())?.map(Thread);
    Ok(all.filter(move |process| process.link("ns/pid").is_ok_and(|it| it == namespace)))
}

fn numbered_entries(folder: &Path) -> io::Result<impl Iterator<Item = u32> + use<>> {
    let entries = fs::read_dir(folder)?.flatten();
    Ok(entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()))
}
