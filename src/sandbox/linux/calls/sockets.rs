//! Connections, which are recorded, and unix sockets on kernels whose Landlock has no scopes.

use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use nix::sys::uio::{RemoteIoVec, process_vm_writev};

use super::Calls;
use super::holders::held_outside;
use super::listener::Call;
use crate::gate::Peer;
use crate::sandbox::linux::channel::Errand;
use crate::sandbox::linux::origins::is_proxy;

impl Calls {
    /// The kernel reads the address again, so this is a record and a clean refusal, and not the
    /// barrier: a host's socket seen through the view is a name with nothing behind it, and
    /// Landlock or a network namespace stands before the others.
    pub(super) fn connect(&self, call: &Call) -> io::Result<()> {
        let [socket, address, length, ..] = call.data.args;
        let mut raw = [0; size_of::<libc::sockaddr_storage>()];
        let raw = &mut raw[..(length as u32 as usize).min(size_of::<libc::sockaddr_storage>())];
        call.thread.read(address, raw)?;

        let by = self.callers.of(call.thread);
        match Address::parse(raw) {
            // The proxy records what is asked of it.
            Some(Address::Network(address)) if self.gate.filters_network() && is_proxy(address) => {
                let _ = self.origins.note(&by, socket as i32);
            }
            Some(Address::Network(address)) => self.gate.connect_directly(&by, address)?,
            Some(Address::Abstract(name)) => {
                let shown = [0]
                    .iter()
                    .chain(name)
                    .map(|byte| if *byte == 0 { &b'@' } else { byte });
                let made_inside = !held_outside(call.thread, |listed| shown.clone().eq(listed));
                self.gate
                    .connect(&by, &Peer::Abstract { name, made_inside })?;
            }
            Some(Address::Path(path)) => {
                // If it is missing or hidden, the view will say so and record it.
                let path = call.thread.absolute(libc::AT_FDCWD, path).ok();
                if let Some((path, made_inside)) = path.and_then(|path| self.view.socket(&path)) {
                    let made_inside = made_inside
                        || self.gate.is_writable_directly(&path)
                            && !held_outside(call.thread, |listed| could_name(listed, &path));
                    self.gate.connect(
                        &by,
                        &Peer::Socket {
                            path: &path,
                            made_inside,
                        },
                    )?;
                }
            }
            None => {}
        }
        call.proceed();
        Ok(())
    }

    pub(super) fn make_unix_socket(&self, call: &Call) -> io::Result<()> {
        let [domain, kind, _, results, ..] = call.data.args;
        if domain as i32 != libc::AF_UNIX {
            call.proceed();
            return Ok(());
        }
        let (kind, pair) = (kind as i32, i64::from(call.data.nr) == libc::SYS_socketpair);
        let sockets = self.errands.run(&Errand::UnixSocket { kind, pair })?;
        let given = sockets
            .iter()
            .map(|socket| call.give(socket, kind & libc::SOCK_CLOEXEC != 0));
        match given.collect::<Result<Vec<i32>, _>>()?[..] {
            [only] => call.succeed(only),
            ref both => {
                let both: Vec<u8> = both.iter().flat_map(|fd| fd.to_ne_bytes()).collect();
                let remote = RemoteIoVec {
                    base: results as usize,
                    len: both.len(),
                };
                process_vm_writev(call.thread.pid(), &[IoSlice::new(&both)], &[remote])?;
                call.succeed(0);
            }
        }
        Ok(())
    }
}

/// The kernel lists a socket by the name that it was bound with.
fn could_name(listed: &[u8], socket: &Path) -> bool {
    let listed = Path::new(OsStr::from_bytes(listed));
    listed.file_name() == socket.file_name()
        && (listed.is_relative() || listed.canonicalize().is_ok_and(|it| it == socket))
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
