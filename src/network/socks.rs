//! SOCKS5 (RFC 1928), with no authentication and no command but CONNECT.

use std::io::{self, ErrorKind};
use std::net::IpAddr;
use std::sync::Arc;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Client;
use super::dial::Failure;
use super::upstream::Usage;
use crate::policy::{Endpoint, Host};

pub const VERSION: u8 = 5;
const NO_AUTHENTICATION: u8 = 0;
const NO_METHOD: u8 = 0xff;
const CONNECT: u8 = 1;
const IPV4: u8 = 1;
const NAME: u8 = 3;
const IPV6: u8 = 4;

enum Reply {
    Succeeded = 0,
    NotAllowed = 2,
    HostUnreachable = 4,
    ConnectionRefused = 5,
    UnknownCommand = 7,
    UnknownAddressType = 8,
}

pub async fn serve(client: Arc<Client>, mut stream: TcpStream) -> io::Result<()> {
    let [_version] = fixed(&mut stream).await?;
    if !counted(&mut stream).await?.contains(&NO_AUTHENTICATION) {
        return stream.write_all(&[VERSION, NO_METHOD]).await;
    }
    stream.write_all(&[VERSION, NO_AUTHENTICATION]).await?;

    let [_version, command, _, address_type] = fixed(&mut stream).await?;
    let address = |address: IpAddr| Host::Address(address.to_canonical());
    let host = match address_type {
        IPV4 => address(fixed::<4>(&mut stream).await?.into()),
        IPV6 => address(fixed::<16>(&mut stream).await?.into()),
        NAME => Host::parse(&String::from_utf8_lossy(&counted(&mut stream).await?)),
        _ => return reply(&mut stream, Reply::UnknownAddressType).await,
    };
    let port = stream.read_u16().await?;
    if command != CONNECT {
        return reply(&mut stream, Reply::UnknownCommand).await;
    }
    let to = Endpoint { host, port };
    let failure = match client.dial(to.clone(), Usage::Tunnel).await {
        Ok((link, _)) => {
            reply(&mut stream, Reply::Succeeded).await?;
            return client.tunnel((&to, link), stream, Default::default()).await;
        }
        Err(Failure::Refused(_)) => Reply::NotAllowed,
        Err(Failure::Unreachable(_, cause)) if cause.kind() == ErrorKind::ConnectionRefused => {
            Reply::ConnectionRefused
        }
        Err(Failure::Unreachable(..)) => Reply::HostUnreachable,
    };
    reply(&mut stream, failure).await
}

async fn fixed<const N: usize>(stream: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    stream.read_exact(&mut bytes).await.map(|_| bytes)
}

/// Bytes that follow their number.
async fn counted(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; stream.read_u8().await?.into()];
    stream.read_exact(&mut bytes).await.map(|_| bytes)
}

/// The address that it gives is all zeros: the host's own is none of the sandbox's business.
async fn reply(stream: &mut TcpStream, reply: Reply) -> io::Result<()> {
    let message = [VERSION, reply as u8, 0, IPV4, 0, 0, 0, 0, 0, 0];
    stream.write_all(&message).await
}
