//! What the supervisor can learn about a process inside, from the host's /proc and from its memory.

mod callers;
mod ends;
mod intent;

use std::ffi::OsString;
use std::fs;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv};
use nix::unistd::Pid;

pub use callers::Callers;
pub use ends::Ends;
pub use intent::Intent;

/// No page is smaller, so a read that stays within one cannot half fail.
const PAGE: u64 = 4096;
/// The kernel's limits on one argument and on them all.
const LONGEST_STRING: usize = 128 * 1024;
const MOST_ARGUMENT_BYTES: usize = 6 * 1024 * 1024;

/// A name for exactly the file that a descriptor of this process is open on.
pub fn by_descriptor(fd: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", fd.as_fd().as_raw_fd()).into()
}

/// A thread, by its id on the host. Paths that it gives are as the sandbox sees them.
#[derive(Clone, Copy)]
pub struct Thread(pub u32);

impl Thread {
    pub fn pid(self) -> Pid {
        Pid::from_raw(self.0 as i32)
    }

    pub fn proc(self, entry: &str) -> PathBuf {
        format!("/proc/{}/{entry}", self.0).into()
    }

    pub fn link(self, entry: &str) -> io::Result<PathBuf> {
        fs::read_link(self.proc(entry))
    }

    /// The ids of its process and of that one's parent.
    pub fn family(self) -> Option<(u32, u32)> {
        let [process, parent] = self.status(["Tgid:", "PPid:"], 10)?;
        Some((process as u32, parent as u32))
    }

    /// Whether it is gone, or has a signal waiting that asks it to end. Others are no reason to
    /// fail a call on a file, which programs do not expect to be interrupted.
    pub fn is_told_to_end(self) -> bool {
        let ending = [
            libc::SIGKILL,
            libc::SIGINT,
            libc::SIGTERM,
            libc::SIGQUIT,
            libc::SIGHUP,
        ];
        let masks = self.status(["SigPnd:", "ShdPnd:", "SigBlk:"], 16);
        masks.is_none_or(|[own, shared, blocked]| {
            let pending = (own | shared) & !blocked;
            ending.iter().any(|signal| pending >> (signal - 1) & 1 == 1)
        })
    }

    fn status<const N: usize>(self, names: [&str; N], radix: u32) -> Option<[u64; N]> {
        // Not a string: the thread's name is in there, and can be any bytes.
        let status = fs::read(self.proc("status")).ok()?;
        let mut values = [0; N];
        for (value, name) in values.iter_mut().zip(names) {
            let mut lines = status.split(|byte| *byte == b'\n');
            let text = lines.find_map(|line| line.strip_prefix(name.as_bytes()))?;
            *value = u64::from_str_radix(str::from_utf8(text).ok()?.trim(), radix).ok()?;
        }
        Some(values)
    }

    /// `path`, as this thread would have it looked up from the folder `at`, made absolute and free
    /// of the links in /proc that only the kernel can follow.
    pub fn absolute(self, at: i32, path: &Path) -> io::Result<PathBuf> {
        let path = match at {
            _ if path.is_absolute() => path.to_owned(),
            libc::AT_FDCWD => self.link("cwd")?.join(path),
            _ => self.link(&format!("fd/{at}"))?.join(path),
        };
        let own = ["/proc/self", "/proc/thread-self"]
            .iter()
            .find_map(|it| path.strip_prefix(it).ok());
        let Some(own) = own.or_else(|| {
            path.strip_prefix("/dev")
                .ok()
                .filter(|it| it.starts_with("fd"))
        }) else {
            return Ok(path);
        };
        let mut rest = own.components();
        let link: PathBuf = rest
            .by_ref()
            .take(if own.starts_with("fd") { 2 } else { 1 })
            .collect();
        Ok(fs::read_link(self.proc("").join(link))?
            .components()
            .chain(rest)
            .collect())
    }

    pub fn read(self, address: u64, buffer: &mut [u8]) -> nix::Result<()> {
        let remote = RemoteIoVec {
            base: address as usize,
            len: buffer.len(),
        };
        match process_vm_readv(self.pid(), &mut [IoSliceMut::new(buffer)], &[remote])? {
            count if count == remote.len => Ok(()),
            _ => Err(Errno::EFAULT),
        }
    }

    pub fn read_string(self, mut address: u64) -> nix::Result<OsString> {
        let mut text = Vec::new();
        while text.len() <= LONGEST_STRING {
            let start = text.len();
            let length = (PAGE - address % PAGE).min(256 + start as u64);
            text.resize(start + length as usize, 0);
            self.read(address, &mut text[start..])?;
            if let Some(end) = text[start..].iter().position(|byte| *byte == 0) {
                text.truncate(start + end);
                return Ok(OsString::from_vec(text));
            }
            address = address.wrapping_add(length);
        }
        Err(Errno::E2BIG)
    }

    /// A null-terminated array of strings, such as `argv`.
    pub fn read_strings(self, mut address: u64) -> nix::Result<Vec<OsString>> {
        let (mut strings, mut total) = (Vec::new(), 0);
        while address != 0 {
            let mut pointer = [0; 8];
            self.read(address, &mut pointer)?;
            if pointer == [0; 8] {
                break;
            }
            let string = self.read_string(u64::from_ne_bytes(pointer))?;
            total += string.len() + 1 + pointer.len();
            if total > MOST_ARGUMENT_BYTES {
                return Err(Errno::E2BIG);
            }
            strings.push(string);
            address = address.wrapping_add(8);
        }
        Ok(strings)
    }

    /// The arguments of a program that is loaded and has not yet run.
    pub fn loaded_arguments(self) -> io::Result<Vec<OsString>> {
        let mut all = fs::read(self.proc("cmdline"))?;
        all.pop();
        Ok(all
            .split(|byte| *byte == 0)
            .map(|one| OsString::from_vec(one.to_vec()))
            .collect())
    }

    /// The file name that the kernel was really given, from its own copy.
    pub fn loaded_name(self) -> Option<OsString> {
        let vector = fs::read(self.proc("auxv")).ok()?;
        let (words, _) = vector.as_chunks::<8>();
        let (pairs, _) = words.as_chunks::<2>();
        let [_, address] = pairs
            .iter()
            .find(|[key, _]| u64::from_ne_bytes(*key) == libc::AT_EXECFN)?;
        self.read_string(u64::from_ne_bytes(*address)).ok()
    }
}
