//! Hosts and ports, as a rule or a program spells them, and which addresses are on the internet.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

const LONGEST_NAME: usize = 253;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Host {
    /// In lower case, with no final dot.
    Name(String),
    /// An IPv4 address is never in its IPv6 form.
    Address(IpAddr),
    /// Text that a resolver might read otherwise than the rules do.
    Malformed(String),
}

/// Where a program wants to connect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Endpoint {
    pub host: Host,
    pub port: u16,
}

impl Host {
    pub fn parse(text: &str) -> Self {
        let bracketed = text.strip_prefix('[').and_then(|it| it.strip_suffix(']'));
        if let Ok(address) = bracketed.unwrap_or(text).parse::<IpAddr>() {
            return Self::Address(address.to_canonical());
        }
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_label = |label: &str| {
            let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
            (1..=63).contains(&label.len()) && label.bytes().all(plain)
        };
        // The C library reads `2130706433`, `127.1` and `0x7f.0x1` as addresses.
        let last = name.rsplit('.').next().unwrap_or_default();
        let is_number = match last.strip_prefix("0x") {
            Some(digits) => digits.bytes().all(|it| it.is_ascii_hexdigit()),
            None => last.bytes().all(|it| it.is_ascii_digit()),
        };
        if name.len() <= LONGEST_NAME && name.split('.').all(is_label) && !is_number {
            Self::Name(name)
        } else {
            Self::Malformed(text[..text.floor_char_boundary(LONGEST_NAME)].into())
        }
    }

    /// The addresses by which a machine would reach itself, if that is what this host means.
    pub fn as_local(&self) -> Vec<IpAddr> {
        match self {
            Self::Address(address) if is_local(*address) => vec![*address],
            Self::Name(name) if name == "localhost" || name.ends_with(".localhost") => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            _ => Vec::new(),
        }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.host {
            Host::Name(text) | Host::Malformed(text) => write!(f, "{text}:{}", self.port),
            Host::Address(address) => std::net::SocketAddr::new(*address, self.port).fmt(f),
        }
    }
}

/// Whether a connection to this address stays on the machine, or in the namespace, that makes it.
pub fn is_local(address: IpAddr) -> bool {
    let address = address.to_canonical();
    address.is_loopback() || address.is_unspecified()
}

/// False for whatever leads to this machine, its own networks or a cloud's metadata service.
pub fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [168, 63, 129, 16]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 lead to the IPv4 address that they hold.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            // So does Teredo, to two of them.
            [0x2001, 0, ..] => false,
            [first, ..] => (0x2000..0x4000).contains(&first),
        },
    }
}
