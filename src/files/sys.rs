//! The system calls on files that nix does not wrap. This is all of the file layer's unsafe code.

use std::ffi::c_long;
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};

use nix::Result;
use nix::errno::Errno;
use nix::sys::time::TimeSpec;

/// Writes at the end of a file, atomically, whatever flags it was opened with.
pub fn append(file: impl AsFd, data: &[u8]) -> Result<usize> {
    let piece = libc::iovec {
        iov_base: data.as_ptr().cast_mut().cast(),
        iov_len: data.len(),
    };
    // SAFETY: `piece` describes `data`, which the kernel only reads.
    let written =
        unsafe { libc::pwritev2(file.as_fd().as_raw_fd(), &piece, 1, 0, libc::RWF_APPEND) };
    Errno::result(written).map(|count| count as usize)
}

/// Sets the times of access and of modification, through a descriptor that may be `O_PATH`.
pub fn set_times(file: impl AsFd, times: [TimeSpec; 2]) -> Result<()> {
    let (file, times) = (file.as_fd().as_raw_fd(), times.map(|it| *it.as_ref()));
    // SAFETY: the path is a C string and `times` has two elements; the kernel only reads them.
    let done = unsafe { libc::utimensat(file, c"".as_ptr(), times.as_ptr(), libc::AT_EMPTY_PATH) };
    Errno::result(done).map(drop)
}

/// Whether a folder has the attribute that makes its names ignore letter case.
pub fn has_casefold_attribute(folder: impl AsFd) -> bool {
    const FS_CASEFOLD_FL: c_long = 0x4000_0000;
    let (folder, mut attributes): (_, c_long) = (folder.as_fd().as_raw_fd(), 0);
    // SAFETY: the request writes at most one `long`.
    let done = unsafe { libc::ioctl(folder, libc::FS_IOC_GETFLAGS, &mut attributes) };
    done == 0 && attributes & FS_CASEFOLD_FL != 0
}

/// Gives this thread a table of descriptors of its own, with only the standard streams and a copy
/// of `kept`. For the first lines of a thread that will use nothing of the other threads'.
pub fn own_descriptor_table(kept: RawFd) -> Result<OwnedFd> {
    let close = |first: RawFd, last: RawFd, flags: u32| {
        // SAFETY: takes no pointer. The first call copies the table before it closes anything, so
        // the descriptors that other threads own stay open.
        Errno::result(unsafe { libc::syscall(libc::SYS_close_range, first, last, flags) })
    };
    close(kept + 1, RawFd::MAX, libc::CLOSE_RANGE_UNSHARE)?;
    if kept > 3 {
        close(3, kept - 1, 0)?;
    }
    Ok(adopt(kept))
}

/// Takes ownership of a descriptor that has just arrived in this thread's table.
pub fn adopt(fresh: RawFd) -> OwnedFd {
    // SAFETY: each caller passes what the system call that it made last has put in the table, which
    // nothing else has seen.
    unsafe { OwnedFd::from_raw_fd(fresh) }
}
