//! A socket's address, as a process gives it to the kernel.

use std::ffi::OsStr;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

#[derive(Debug, PartialEq)]
pub enum Address<'a> {
    Network(SocketAddr),
    Abstract(&'a [u8]),
    Path(&'a Path),
}

impl<'a> Address<'a> {
    pub fn parse(raw: &'a [u8]) -> Option<Self> {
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
