//! inotify for the command.
//!
//! The supervisor could not add a watch to an instance of the command's, and the events would name
//! hidden files. So the instance is the supervisor's, and the command reads its events from a socket.

use std::collections::HashMap;
use std::ffi::{OsStr, c_int};
use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use nix::sys::socket::{AddressFamily, MsgFlags, SockFlag, SockType, send, socketpair};
use nix::sys::stat::fstat;
use parking_lot::Mutex;

use super::Broker;
use super::open::descriptor;
use super::request::{DONE, Name, Outcome, Reply, Request};
use super::walk::{Follow, Place};
use super::writers::set_status;
use crate::files::{Identity, Stat, by_descriptor, is_draft};
use crate::gate::HostPath;
use crate::policy::Kind;
use crate::sandbox::linux::spawn;

/// By the command's end of each one's socket.
#[derive(Default)]
pub struct Watchers(Mutex<HashMap<Identity, Arc<Watcher>>>);

struct Watcher {
    inotify: Inotify,
    /// With the path of each watched folder whose names may be told.
    watches: Mutex<HashMap<c_int, (WatchDescriptor, Option<HostPath>)>>,
}

impl Request<'_> {
    pub fn make_watcher(&self, flags: c_int) -> Outcome {
        let flags =
            OFlag::from_bits_truncate(InitFlags::from_bits(flags).ok_or(Errno::EINVAL)?.bits());
        let watcher = Arc::new(Watcher {
            inotify: Inotify::init(InitFlags::IN_CLOEXEC)?,
            watches: Mutex::default(),
        });
        let kind = SockType::SeqPacket;
        let (near, far) = socketpair(AddressFamily::Unix, kind, None, SockFlag::SOCK_CLOEXEC)?;
        set_status(&far, flags)?;
        let (broker, identity) = (self.broker.clone(), fstat(&far)?.identity());
        broker.watchers.0.lock().insert(identity, watcher.clone());
        spawn("watcher", move || {
            let _ = broker.forward(&watcher, &near);
            broker.watchers.0.lock().remove(&identity);
        })?;
        Ok(descriptor(far, flags))
    }

    pub fn watch(&self, fd: c_int, name: Name, mask: c_int) -> Outcome {
        let (watcher, mask) = (
            self.watcher(fd)?,
            AddWatchFlags::from_bits_retain(mask as u32),
        );
        let name = match mask.contains(AddWatchFlags::IN_DONT_FOLLOW) {
            true => name.following(Follow::IfFolder),
            false => name,
        };
        let _paths = self.keep_paths()?;
        let place = self.find(&name, Op::Stat)?;
        self.look_at(&place)?;
        let file = by_descriptor(&place.file()?.fd);
        let folder = match &place {
            Place::File(path, _) => Some(path.clone()),
            _ => None,
        };
        let folder = folder.and_then(|mut it| self.broker.qualify(&mut it).ok().map(|()| it));
        let mut watches = watcher.watches.lock();
        let watch = (watcher.inotify).add_watch(&file, mask - AddWatchFlags::IN_DONT_FOLLOW)?;
        watches.insert(watch.as_raw(), (watch, folder));
        Ok(Reply::Value(watch.as_raw().into()))
    }

    pub fn unwatch(&self, fd: c_int, number: c_int) -> Outcome {
        let watcher = self.watcher(fd)?;
        let watch = watcher.watches.lock().get(&number).ok_or(Errno::EINVAL)?.0;
        watcher.inotify.rm_watch(watch)?;
        DONE
    }

    fn watcher(&self, fd: c_int) -> io::Result<Arc<Watcher>> {
        let identity = self.stat_of(fd)?.identity();
        let watcher = self.broker.watchers.0.lock().get(&identity).cloned();
        Ok(watcher.ok_or(Errno::EINVAL)?)
    }
}

impl Broker {
    /// Passes events on until the command has closed its end.
    fn forward(&self, watcher: &Watcher, socket: &OwnedFd) -> nix::Result<()> {
        const HEAD: usize = size_of::<libc::inotify_event>();
        let mut buffer = vec![0; 16 * 1024];
        loop {
            let mut both = [
                PollFd::new(watcher.inotify.as_fd(), PollFlags::POLLIN),
                PollFd::new(socket.as_fd(), PollFlags::empty()),
            ];
            match poll(&mut both, PollTimeout::NONE) {
                Err(Errno::EINTR) => continue,
                Ok(_) if both[1].any() == Some(false) => {}
                ended => return ended.map(drop),
            }
            let length = nix::unistd::read(&watcher.inotify, &mut buffer)?;
            let mut events = &buffer[..length];
            while let Some(head) = events.first_chunk::<HEAD>() {
                let field = |number: usize| u32::from_ne_bytes(head.as_chunks().0[number]);
                let event;
                (event, events) = events.split_at(HEAD + field(3) as usize);
                let name = event[HEAD..].split(|byte| *byte == 0).next();
                let name = OsStr::from_bytes(name.unwrap_or_default());
                if self.may_hear(watcher, (field(0) as c_int, field(1)), name) {
                    send(socket.as_raw_fd(), event, MsgFlags::MSG_NOSIGNAL)?;
                }
            }
        }
    }

    fn may_hear(&self, watcher: &Watcher, (watch, mask): (c_int, u32), name: &OsStr) -> bool {
        let mut watches = watcher.watches.lock();
        if mask & libc::IN_IGNORED != 0 {
            watches.remove(&watch);
        }
        let kind = if mask & libc::IN_ISDIR == 0 {
            Kind::File
        } else {
            Kind::Dir
        };
        let is_shown = |folder: &HostPath| !self.files.is_hidden(&folder.child(name), kind);
        let folder = watches.get(&watch).and_then(|it| it.1.as_ref());
        name.is_empty() || !is_draft(name) && folder.is_some_and(is_shown)
    }
}
