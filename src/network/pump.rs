//! Copying one direction of a tunnel.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::io::AsyncWriteExt;
use tokio::net::tcp::{ReadHalf, WriteHalf};

#[cfg(target_os = "linux")]
pub use spliced::pump;

pub enum Broken {
    Reading(io::Error),
    Writing(io::Error),
}

pub fn add(total: Option<&AtomicU64>, bytes: usize) {
    total.map(|total| total.fetch_add(bytes as u64, Ordering::Relaxed));
}

#[cfg(not(target_os = "linux"))]
pub async fn pump(
    mut from: ReadHalf<'_>,
    mut to: WriteHalf<'_>,
    total: Option<&AtomicU64>,
) -> Result<(), Broken> {
    let mut buffer = vec![0; 64 * 1024];
    loop {
        let read = tokio::io::AsyncReadExt::read(&mut from, &mut buffer).await;
        let count @ 1.. = read.map_err(Broken::Reading)? else {
            return to.shutdown().await.map_err(Broken::Writing);
        };
        (to.write_all(&buffer[..count]).await).map_err(Broken::Writing)?;
        add(total, count);
    }
}

#[cfg(target_os = "linux")]
mod spliced {
    use std::io::{PipeWriter, Write};
    use std::os::fd::AsFd;

    use nix::fcntl::{SpliceFFlags, splice};
    use tokio::io::Interest;
    use tokio::net::TcpStream;

    use super::*;

    const MOST_AT_ONCE: usize = 1 << 20;

    pub async fn pump(
        from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        total: Option<&AtomicU64>,
    ) -> Result<(), Broken> {
        loop {
            from.readable().await.map_err(Broken::Reading)?;
            // The bytes stay in the kernel, and an idle connection holds no pipe.
            let (drain, fill) = io::pipe().map_err(Broken::Reading)?;
            loop {
                let read = from
                    .as_ref()
                    .try_io(Interest::READABLE, || take(from.as_ref(), &fill));
                let mut held = match read {
                    Ok(0) => return to.shutdown().await.map_err(Broken::Writing),
                    Ok(count) => count,
                    Err(error) if error.kind() == io::ErrorKind::WouldBlock => break,
                    Err(error) => return Err(Broken::Reading(error)),
                };
                while held > 0 {
                    let write = to
                        .as_ref()
                        .async_io(Interest::WRITABLE, || shift(&drain, to.as_ref()));
                    let written = write.await.map_err(Broken::Writing)?;
                    add(total, written);
                    held -= written;
                }
            }
        }
    }

    /// `splice` stops at TCP's urgent mark, as if at the end. An ordinary read gets past it.
    fn take(from: &TcpStream, mut pipe: &PipeWriter) -> io::Result<usize> {
        match shift(from, pipe) {
            Ok(count @ 1..) => return Ok(count),
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
            _ => {}
        }
        let mut byte = [0];
        let count = nix::unistd::read(from, &mut byte)?;
        pipe.write(&byte[..count])
    }

    fn shift(from: impl AsFd, to: impl AsFd) -> io::Result<usize> {
        Ok(splice(
            from,
            None,
            to,
            None,
            MOST_AT_ONCE,
            SpliceFFlags::SPLICE_F_NONBLOCK,
        )?)
    }
}
