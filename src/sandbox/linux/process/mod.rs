//! What the supervisor can learn about a process inside, from the host's /proc and from its memory.
//!
//! A process can make itself non-dumpable, as ssh-agent does. Its private entries in /proc (`fd`,
//! `auxv`, `syscall`, `mem`) then belong to root, so nothing here may depend on those alone. The
//! supervisor owns the sandbox's user namespace, so the other entries and ptrace's checks still let it in.
//! The broker has no such namespace, and lets no process become non-dumpable.

mod callers;
mod intent;
mod running;

use std::ffi::OsString;
use std::fs;
use std::io::{self, IoSlice, IoSliceMut, Read};
use std::os::fd::{OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use nix::errno::Errno;
use nix::sys::uio::{RemoteIoVec, process_vm_readv, process_vm_writev};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

pub use callers::Callers;
pub use intent::Intent;
pub use running::Running;

use super::sys;
use crate::files::by_descriptor;

/// No page is smaller, so a read that stays within one cannot half fail.
const PAGE: u64 = 4096;
/// The kernel's limits on one argument and on them all.
const LONGEST_STRING: usize = 128 * 1024;
const MOST_ARGUMENT_BYTES: usize = 6 * 1024 * 1024;

/// A thread, by its id on the host. Paths that it gives are as the sandbox sees them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Thread(pub u32);

/// What the kernel keeps for an open file.
pub struct OpenState {
    pub position: i64,
    pub close_on_exec: bool,
    /// The operation for `flock` that takes the lock that it holds.
    pub lock: Option<i32>,
}

impl Thread {
    /// Every process of the machine.
    pub fn all() -> impl Iterator<Item = Self> {
        let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok().map(Self))
    }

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
        let [process, parent] = self.numbers("status", ["Tgid:", "PPid:"], 10)?;
        Some((process as u32, parent as u32))
    }

    pub fn tracer(self) -> Option<u32> {
        Some(self.numbers("status", ["TracerPid:"], 10)?[0] as u32)
    }

    pub fn umask(self) -> Option<u32> {
        Some(self.numbers("status", ["Umask:"], 8)?[0] as u32)
    }

    /// The device number of its controlling terminal.
    pub fn terminal(self) -> Option<u64> {
        const TTY_NR: usize = 4;
        self.statistic(TTY_NR).filter(|device| *device != 0)
    }

    /// Whether it is gone, or has a signal waiting that would interrupt a call.
    pub fn has_signal(self) -> bool {
        let masks = self.numbers("status", ["SigPnd:", "ShdPnd:", "SigBlk:"], 16);
        masks.is_none_or(|[own, shared, blocked]| (own | shared) & !blocked != 0)
    }

    /// Whether it is gone, or has a signal waiting that will end it or that asks it to end. Other
    /// signals are no reason to fail a call on a file, which programs do not expect to be interrupted.
    pub fn is_told_to_end(self) -> bool {
        use libc::*;
        let set = |signals: &[c_int]| signals.iter().map(|it| 1 << (it - 1)).sum::<u64>();
        let requests = set(&[SIGINT, SIGTERM, SIGQUIT, SIGHUP]);
        let harmless = set(&[
            SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU,
        ]);
        let names = ["SigPnd:", "ShdPnd:", "SigBlk:", "SigIgn:", "SigCgt:"];
        let masks = self.numbers("status", names, 16);
        // For a traced thread, the kernel leaves even ignored and fatal signals pending.
        masks.is_none_or(|[own, shared, blocked, ignored, caught]| {
            (own | shared) & !blocked & !ignored & (requests | !caught & !harmless) != 0
        })
    }

    /// The ids of the mount and of the inode that a descriptor is open on.
    pub fn mount_and_inode(self, fd: RawFd) -> Option<(u64, u64)> {
        let [mount, inode] = self.numbers(&format!("fdinfo/{fd}"), ["mnt_id:", "ino:"], 10)?;
        Some((mount, inode))
    }

    pub fn open_state(self, fd: RawFd) -> io::Result<OpenState> {
        let info = read_entry(&self.proc(&format!("fdinfo/{fd}")))?;
        let field = |name, radix| number_in(&info, name, radix).ok_or(Errno::EIO);
        let is_locked = |how: &[u8]| memchr::memmem::find(&info, how).is_some();
        let locks = [
            (&b"FLOCK  ADVISORY  WRITE"[..], libc::LOCK_EX),
            (b"FLOCK  ADVISORY  READ", libc::LOCK_SH),
        ];
        Ok(OpenState {
            position: field("pos:", 10)? as i64,
            close_on_exec: field("flags:", 8)? & libc::O_CLOEXEC as u64 != 0,
            lock: locks.iter().find(|it| is_locked(it.0)).map(|it| it.1),
        })
    }

    /// A copy of one of its process's descriptors.
    pub fn borrow_descriptor(self, fd: RawFd) -> io::Result<OwnedFd> {
        let (process, _) = self.family().ok_or(Errno::ESRCH)?;
        let process = sys::open_process(Thread(process).pid())?;
        Ok(sys::borrow_descriptor(&process, fd)?)
    }

    /// The path of the file that a descriptor is open on.
    fn path_of_descriptor(self, fd: RawFd) -> io::Result<PathBuf> {
        match self.link(&format!("fd/{fd}")) {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                fs::read_link(by_descriptor(&self.borrow_descriptor(fd)?))
            }
            path => path,
        }
    }

    /// The numbers on the lines of a /proc entry that start with `names`.
    fn numbers<const N: usize>(
        self,
        entry: &str,
        names: [&str; N],
        radix: u32,
    ) -> Option<[u64; N]> {
        let content = read_entry(&self.proc(entry)).ok()?;
        let mut values = [0; N];
        for (value, name) in values.iter_mut().zip(names) {
            *value = number_in(&content, name, radix)?;
        }
        Some(values)
    }

    /// `path`, as this thread would have it looked up from the folder `at`, made absolute and free
    /// of the links in /proc that only the kernel can follow.
    pub fn absolute(self, at: i32, path: &Path) -> io::Result<PathBuf> {
        let path = match at {
            _ if path.is_absolute() => path.to_owned(),
            libc::AT_FDCWD => self.link("cwd")?.join(path),
            _ => self.path_of_descriptor(at)?.join(path),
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
        let fd = link.strip_prefix("fd").ok();
        let target = match fd.and_then(|it| it.to_str()?.parse().ok()) {
            Some(fd) => self.path_of_descriptor(fd)?,
            None => fs::read_link(self.proc("").join(link))?,
        };
        Ok(target.components().chain(rest).collect())
    }

    pub fn read(self, address: u64, buffer: &mut [u8]) -> nix::Result<()> {
        let remote = RemoteIoVec {
            base: address as usize,
            len: buffer.len(),
        };
        match process_vm_readv(self.pid(), &mut [IoSliceMut::new(buffer)], &[remote]) {
            Err(Errno::EPERM) => self.through_proc(|it| it.read_exact_at(buffer, address)),
            count => (count? == remote.len).then_some(()).ok_or(Errno::EFAULT),
        }
    }

    /// Docker before version 23 forbids the two calls for another process's memory, and not this.
    fn through_proc(self, transfer: impl FnOnce(fs::File) -> io::Result<()>) -> nix::Result<()> {
        let memory = fs::File::options()
            .read(true)
            .write(true)
            .open(self.proc("mem"));
        transfer(memory.or(Err(Errno::EPERM))?).or(Err(Errno::EFAULT))
    }

    pub fn write(self, address: u64, bytes: &[u8]) -> nix::Result<()> {
        let remote = RemoteIoVec {
            base: address as usize,
            len: bytes.len(),
        };
        match process_vm_writev(self.pid(), &[IoSlice::new(bytes)], &[remote]) {
            Err(Errno::EPERM) => self.through_proc(|it| it.write_all_at(bytes, address)),
            count => (count? == remote.len).then_some(()).ok_or(Errno::EFAULT),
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

    /// A null-terminated array of pointers, such as `argv`.
    pub fn read_pointers(self, mut address: u64) -> nix::Result<Vec<u64>> {
        let mut pointers = Vec::new();
        while address != 0 {
            let mut pointer = [0; 8];
            self.read(address, &mut pointer)?;
            match u64::from_ne_bytes(pointer) {
                0 => break,
                _ if 8 * pointers.len() > MOST_ARGUMENT_BYTES => return Err(Errno::E2BIG),
                pointer => pointers.push(pointer),
            }
            address = address.wrapping_add(8);
        }
        Ok(pointers)
    }

    /// The strings that such an array points to.
    pub fn read_strings(self, address: u64) -> nix::Result<Vec<OsString>> {
        let mut total = 0;
        let read = |pointer| {
            let string = self.read_string(pointer)?;
            total += string.len() + 1 + size_of_val(&pointer);
            (total <= MOST_ARGUMENT_BYTES)
                .then_some(string)
                .ok_or(Errno::E2BIG)
        };
        self.read_pointers(address)?.into_iter().map(read).collect()
    }

    /// The arguments of a program that is loaded and has not yet run.
    pub fn loaded_arguments(self) -> io::Result<Vec<OsString>> {
        let mut all = read_entry(&self.proc("cmdline"))?;
        all.pop();
        Ok(all
            .split(|byte| *byte == 0)
            .map(|one| OsString::from_vec(one.to_vec()))
            .collect())
    }

    /// The file name that the kernel was really given, of a program that is loaded and has not yet
    /// run. The kernel puts its own copy on the new stack, right after the environment.
    pub fn loaded_name(self) -> io::Result<OsString> {
        const ENV_END: usize = 48;
        Ok(self.read_string(self.statistic(ENV_END).ok_or(Errno::EIO)?)?)
    }

    /// A field of `stat`, counted from the one after the name, which can hold any bytes.
    fn statistic(self, position: usize) -> Option<u64> {
        let stat = read_entry(&self.proc("stat")).ok()?;
        let fields = str::from_utf8(stat.rsplit(|byte| *byte == b')').next()?).ok()?;
        fields.split_whitespace().nth(position)?.parse().ok()
    }
}

/// For `status`, `stat`, `cmdline` and `fdinfo`, of which /proc gives all that there is room for. So
/// the first read that does not fill the room is the last. That is not true of tables such as `maps`.
fn read_entry(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut content, mut filled) = (fs::File::open(path)?, Vec::new(), 0);
    while filled == content.len() {
        content.resize(2 * filled + 2048, 0);
        filled += file.read(&mut content[filled..])?;
    }
    content.truncate(filled);
    Ok(content)
}

/// The entry can hold the thread's name, which need not be UTF-8.
fn number_in(entry: &[u8], name: &str, radix: u32) -> Option<u64> {
    let mut lines = entry.split(|byte| *byte == b'\n');
    let text = lines.find_map(|line| line.strip_prefix(name.as_bytes()))?;
    u64::from_str_radix(str::from_utf8(text).ok()?.trim(), radix).ok()
}
