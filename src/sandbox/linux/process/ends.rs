//! When each process that ran a program ends, and how.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use nix::errno::Errno;
use nix::sys::epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags, EpollTimeout};
use parking_lot::Mutex;

use super::Thread;
use crate::gate::Gate;
use crate::sandbox::linux::sys;

/// How many subshells may lie between a program and the one that started it.
const DEEPEST_SUBSHELL: usize = 16;

pub struct Ends {
    gate: Arc<Gate>,
    ended: Epoll,
    running: Mutex<HashMap<u32, OwnedFd>>,
}

impl Ends {
    pub fn start(gate: Arc<Gate>) -> io::Result<Arc<Self>> {
        let ends = Arc::new(Self {
            gate,
            ended: Epoll::new(EpollCreateFlags::EPOLL_CLOEXEC)?,
            running: Mutex::default(),
        });
        let shared = ends.clone();
        std::thread::Builder::new()
            .name("ends".into())
            .spawn(move || shared.attend())?;
        Ok(ends)
    }

    /// Call this while the process is held. If it fails, the process has no end in the record.
    pub fn await_end_of(&self, process: Thread) -> io::Result<()> {
        let mut running = self.running.lock();
        if let std::collections::hash_map::Entry::Vacant(new) = running.entry(process.0) {
            let handle = sys::open_process(process.pid())?;
            let on_end = EpollEvent::new(EpollFlags::EPOLLIN, process.0.into());
            self.ended.add(&handle, on_end)?;
            new.insert(handle);
        }
        Ok(())
    }

    /// From a parent up, the nearest ancestor that ran a program, since a subshell has no row to be a parent in.
    pub fn running_ancestor(&self, first: u32) -> u32 {
        let parent = |pid: &u32| Thread(*pid).family().map(|(_, parent)| parent);
        let mut ancestor = Some(first);
        for _ in 0..DEEPEST_SUBSHELL {
            match ancestor {
                Some(pid) if self.running.lock().contains_key(&pid) => return pid,
                Some(pid) if pid != std::process::id() => ancestor = parent(&pid),
                _ => break,
            }
        }
        first
    }

    /// For when no process is left. Returns once every end is recorded.
    pub fn record_the_rest(&self) {
        for (pid, handle) in self.running.lock().drain() {
            self.gate.process_ended(pid, status(pid, &handle));
        }
    }

    fn attend(&self) {
        let mut events = [EpollEvent::empty(); 16];
        loop {
            let count = match self.ended.wait(&mut events, EpollTimeout::NONE) {
                Ok(count) => count,
                Err(Errno::EINTR) => continue,
                Err(_) => return,
            };
            let mut running = self.running.lock();
            for pid in events[..count].iter().map(|event| event.data() as u32) {
                if let Some(handle) = running.remove(&pid) {
                    self.gate.process_ended(pid, status(pid, &handle));
                }
            }
        }
    }
}

/// As a shell shows it. /proc has it until the parent has collected the process, and from Linux
/// 6.15 the descriptor has it afterwards.
fn status(pid: u32, handle: &OwnedFd) -> Option<i32> {
    let raw = sys::status_of_collected(handle)
        .or_else(|| status_of_zombie(pid))
        .or_else(|| sys::status_of_collected(handle))?;
    Some(match libc::WIFSIGNALED(raw) {
        true => 128 + libc::WTERMSIG(raw),
        false => libc::WEXITSTATUS(raw),
    })
}

fn status_of_zombie(pid: u32) -> Option<i32> {
    let stat = std::fs::read(Thread(pid).proc("stat")).ok()?;
    // The name, in brackets, can hold anything. The state follows it, and the status is field 52.
    let after_name = stat.rsplit(|byte| *byte == b')').next()?;
    let mut fields = str::from_utf8(after_name).ok()?.split_whitespace();
    fields.next().filter(|state| *state == "Z")?;
    fields.nth(48)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use nix::sys::wait::{Id, WaitPidFlag, waitid};

    use super::*;

    #[test]
    fn the_status_of_a_process_that_is_not_yet_collected_is_read_from_proc() {
        let mut shell = std::process::Command::new("sh");
        let mut child = shell.args(["-c", "exit 7"]).spawn().unwrap();
        let ended = WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT;
        waitid(Id::Pid(Thread(child.id()).pid()), ended).unwrap();
        assert_eq!(status_of_zombie(child.id()), Some(7 << 8));
        child.wait().unwrap();
        assert_eq!(status_of_zombie(child.id()), None);
    }
}
