//! Threads of the monitor that list folders through the mount when the view asks. One listing fills
//! the kernel's caches for a whole folder, which spares git a lookup for each file.

use std::io;
use std::os::unix::net::UnixDatagram;

use nix::dir::Dir;
use nix::fcntl::{AT_FDCWD, OFlag, OpenHow, ResolveFlag, openat2};
use nix::sys::stat::fstat;

/// While the kernel stores one listing, the view can make the next.
const THREADS: usize = 3;

/// Each message is the path of a folder.
pub fn serve(view: &UnixDatagram) -> io::Result<()> {
    for _ in 0..THREADS {
        let view = view.try_clone()?;
        std::thread::Builder::new()
            .name("read-ahead".into())
            .spawn(move || {
                let mut path = [0; libc::PATH_MAX as usize];
                while let Ok(length) = view.recv(&mut path) {
                    // If this fails, the view stops waiting for it after a moment.
                    let _ = list(&path[..length]);
                }
            })?;
    }
    Ok(())
}

fn list(path: &[u8]) -> nix::Result<()> {
    let how = OpenHow::new()
        .flags(OFlag::O_DIRECTORY | OFlag::O_CLOEXEC)
        .resolve(ResolveFlag::RESOLVE_NO_SYMLINKS);
    let mut folder = Dir::from_fd(openat2(AT_FDCWD, path, how)?)?;
    folder.iter().try_for_each(|entry| entry.map(drop))?;
    // A listing makes the kernel drop the folder's cached attributes. Fetching them now spares git that.
    fstat(&folder).map(drop)
}
