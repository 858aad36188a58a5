//! The keeper's threads that list folders for the view, which fills the kernel's caches.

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
        std::thread::Builder::new().spawn(move || {
            let mut path = [0; libc::PATH_MAX as usize];
            while let Ok(length) = view.recv(&mut path) {
                // The view does not wait for long.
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
    // A listing outdates the folder's access time, which git would have to wait for.
    fstat(&folder).map(drop)
}
