//! Recording each `connect`, and refusing those that lead to a unix socket of the host's.

use std::ffi::OsStr;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::{Calls, socket_owner};
use crate::gate::{Caller, Peer};
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::tracing::Syscall;

impl Calls {
    /// The kernel reads the address again, and another thread can change it meanwhile. So this gives
    /// a record and a clean refusal, and the barriers are elsewhere: a host's socket seen through the
    /// view is a name with nothing behind it, and Landlock or a network namespace guards the others.
    pub(super) fn connect(&self, thread: Thread, call: &Syscall) -> io::Result<()> {
        let [socket, address, length, ..] = call.args;
        let mut raw = [0; size_of::<libc::sockaddr_storage>()];
        let raw = &mut raw[..(length as u32 as usize).min(size_of::<libc::sockaddr_storage>())];
        thread.read(address, raw)?;

        let by = self.callers.of(thread);
        match Address::parse(raw) {
            // The proxy records what is asked of it.
            Some(Address::Network(address)) if self.gate.is_proxy(address) => {
                let _ = self.origins.note(&by, socket as i32);
                Ok(())
            }
            Some(Address::Network(address)) => self.gate.connect_directly(&by, address),
            Some(Address::Abstract(name)) => {
                let made_inside =
                    socket_owner::abstract_name_is_inside(thread, name).unwrap_or(false);
                self.gate
                    .connect(&by, &Peer::Abstract { name, made_inside })
            }
            Some(Address::Path(path)) => self.connect_by_path(&by, thread, path),
            None => Ok(()),
        }
    }

    fn connect_by_path(&self, by: &Caller, thread: Thread, path: &Path) -> io::Result<()> {
        let path = thread.absolute(libc::AT_FDCWD, path)?;
        // If the socket is missing or hidden, the view will say so and record it.
        let Some((path, mut made_inside)) = self.view.socket(&path) else {
            return Ok(());
        };
        if !made_inside && self.gate.is_writable_directly(&path) {
            made_inside = match socket_owner::path_is_inside(thread, &path) {
                Err(error) if error.kind() == io::ErrorKind::ConnectionRefused => {
                    return Err(error);
                }
                found => found.unwrap_or(false),
            };
        }
        let path = &path;
        self.gate.connect(by, &Peer::Socket { path, made_inside })
    }
}

#[derive(Debug, PartialEq)]
enum Address<'a> {
    Network(SocketAddr),
    Abstract(&'a [u8]),
    Path(&'a Path),
}

impl<'a> Address<'a> {
    fn parse(raw: &'a [u8]) -> Option<Self> {
        let (family, rest) = raw.split_first_chunk()?;
        let port = || rest.first_chunk().copied().map(u16::from_be_bytes);
        Some(match i32::from(u16::from_ne_bytes(*family)) {
            libc::AF_INET => {
                Self::Network((Ipv4Addr::from(*rest.get(2..)?.first_chunk::<4>()?), port()?).into())
            }
            libc::AF_INET6 => Self::Network(
                (
                    Ipv6Addr::from(*rest.get(6..)?.first_chunk::<16>()?),
                    port()?,
                )
                    .into(),
            ),
            libc::AF_UNIX => match rest.split_first()? {
                (0, name) => Self::Abstract(name),
                _ => Self::Path(OsStr::from_bytes(rest.split(|byte| *byte == 0).next()?).as_ref()),
            },
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(family: i32, rest: &[u8]) -> Vec<u8> {
        [&(family as u16).to_ne_bytes(), rest].concat()
    }

    #[test]
    fn each_family_is_read_and_a_short_address_is_none() {
        let network = |text: &str| Some(Address::Network(text.parse().unwrap()));
        let v6 = [&[1, 187, 0, 0, 0, 0][..], &Ipv6Addr::LOCALHOST.octets()].concat();
        assert_eq!(
            Address::parse(&raw(libc::AF_INET, &[0, 80, 127, 0, 0, 1])),
            network("127.0.0.1:80")
        );
        assert_eq!(
            Address::parse(&raw(libc::AF_INET6, &v6)),
            network("[::1]:443")
        );
        assert_eq!(
            Address::parse(&raw(libc::AF_UNIX, b"\0a\0b")),
            Some(Address::Abstract(b"a\0b"))
        );
        assert_eq!(
            Address::parse(&raw(libc::AF_UNIX, b"/s\0x")),
            Some(Address::Path("/s".as_ref()))
        );
        assert_eq!(Address::parse(&raw(libc::AF_INET, &[0, 80, 127])), None);
    }
}
