//! The inotify watches on the host's folders. The kernel may cache only what lies in a watched one.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use foldhash::HashMap;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::eventfd::{EfdFlags, EventFd};
use nix::sys::inotify::{AddWatchFlags as Mask, InitFlags, Inotify, InotifyEvent, WatchDescriptor};
use nix::sys::stat::{FileStat, fstat};
use nix::unistd::{AccessFlags, access};
use parking_lot::Mutex;

use super::View;
use super::layout::Child;
use super::nodes::Id;
use super::volumes::Lifetime;
use crate::files::{OwnChanges, has_casefold_attribute, host_tmp, is_reserved};
use crate::gate::HostPath;

use crate::files::by_descriptor;
use crate::sandbox::linux::channel::Channel;

/// A name has come or gone.
pub const ENTRY: Mask = Mask::IN_CREATE.union(Mask::IN_DELETE).union(Mask::IN_MOVE);
const CONTENT: Mask = Mask::IN_MODIFY
    .union(Mask::IN_ATTRIB)
    .union(Mask::IN_CLOSE_WRITE);

pub struct Watches {
    /// Missing when the user has used up their instances. Nothing is cached then.
    inotify: Option<Inotify>,
    /// One folder can be several nodes, through bind mounts.
    folders: Mutex<HashMap<WatchDescriptor, Vec<Id>>>,
    /// The user's editor draws on the same allowance, so half of it is left.
    most: usize,
    doubts: Mutex<Vec<(Id, OsString)>>,
    alarm: EventFd,
    stopped: AtomicBool,
    /// After `inotify`, so that it is closed after it.
    self_holding_socket: OnceLock<(OwnedFd, Channel)>,
}

impl Watches {
    pub fn new() -> io::Result<Self> {
        let allowance = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches");
        Ok(Self {
            inotify: Inotify::init(InitFlags::IN_CLOEXEC | InitFlags::IN_NONBLOCK).ok(),
            folders: Mutex::default(),
            most: allowance
                .ok()
                .and_then(|it| it.trim().parse().ok())
                .unwrap_or(8192)
                / 2,
            doubts: Mutex::default(),
            alarm: EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK)?,
            stopped: AtomicBool::new(false),
            self_holding_socket: OnceLock::new(),
        })
    }

    pub fn work(&self) -> bool {
        self.inotify.is_some()
    }

    fn add(&self, folder: &impl AsFd, node: Id) -> Option<WatchDescriptor> {
        let mut folders = self.folders.lock();
        let inotify = self
            .inotify
            .as_ref()
            .filter(|_| folders.len() < self.most)?;
        let mask = ENTRY | CONTENT | Mask::from_bits_retain(libc::IN_EXCL_UNLINK);
        let watch = inotify.add_watch(&by_descriptor(folder), mask).ok()?;
        folders.entry(watch).or_default().push(node);
        Some(watch)
    }

    pub fn remove(&self, watch: WatchDescriptor, node: Id) {
        let mut folders = self.folders.lock();
        let Some(nodes) = folders.get_mut(&watch) else {
            return;
        };
        if let Some(position) = nodes.iter().position(|it| *it == node) {
            nodes.swap_remove(position);
        }
        if let (true, Some(inotify)) = (nodes.is_empty(), &self.inotify) {
            folders.remove(&watch);
            let _ = inotify.rm_watch(watch);
        }
    }

    pub fn folders_of(&self, watch: WatchDescriptor) -> Vec<Id> {
        self.folders.lock().get(&watch).cloned().unwrap_or_default()
    }

    /// Some of the events that are waiting; none only if none is.
    pub fn read(&self) -> Vec<InotifyEvent> {
        self.inotify
            .as_ref()
            .and_then(|it| it.read_events().ok())
            .unwrap_or_default()
    }

    /// Waits for events, or for `limit`. False once the view has ended.
    pub fn wait(&self, limit: Option<Duration>) -> bool {
        let Some(inotify) = &self.inotify else {
            return false;
        };
        let mut both =
            [self.alarm.as_fd(), inotify.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        let limit = limit.and_then(|limit| PollTimeout::try_from(limit).ok());
        let _ = poll(&mut both, limit.unwrap_or(PollTimeout::NONE));
        if both[0].any() == Some(true) {
            let _ = self.alarm.read();
        }
        !self.stopped.load(Ordering::Acquire)
    }

    pub fn wake(&self) {
        let _ = self.alarm.write(1);
    }

    pub fn stop(&self) {
        self.stopped.store(true, Ordering::Release);
        self.wake();
    }

    /// Whoever closes an inotify instance last waits for a grace period of the kernel's, which is
    /// as long as the rest of a short run. So a copy goes into a socket that only itself holds
    /// open, and the kernel's collector of such sockets does the waiting.
    pub fn close_in_background(&self) -> io::Result<()> {
        let (near, far) = Channel::pair()?;
        let held = self.inotify.iter().map(AsFd::as_fd).chain([far.as_fd()]);
        near.send(&(), &Vec::from_iter(held))?;
        self.self_holding_socket.get_or_init(|| (far, near));
        Ok(())
    }

    /// Asks for a name to be checked although no event has come for it.
    fn doubt(&self, folder: Id, name: &OsStr) {
        if self.work() {
            self.doubts.lock().push((folder, name.into()));
            self.wake();
        }
    }

    pub fn take_doubts(&self) -> Vec<(Id, OsString)> {
        std::mem::take(&mut self.doubts.lock())
    }
}

impl View {
    /// Starts watching a folder node, and settles how long what is in it may be cached. Gives the
    /// folder's attributes as they were then, since what changed before raised no event.
    pub(super) fn watch(&self, id: Id, path: &HostPath) -> Option<FileStat> {
        let open =
            |path: &HostPath| (!is_reserved(path)).then(|| self.files.open_folder(path).ok())?;
        let (folder, showing_through) = (open(path), host_tmp());
        let mut watches = Vec::from_iter(folder.as_ref().and_then(|it| self.watches.add(it, id)));
        let stat = match &folder {
            Some(folder) => fstat(folder).ok(),
            None => self.files.stat(path).ok().flatten(),
        };
        let volume = stat.and_then(|stat| self.volume(path, &stat).ok());
        let folds_case = volume.is_some_and(|volume| volume.kind.folds_case())
            || folder.as_ref().is_some_and(has_casefold_attribute);
        let is_read_only = folder
            .as_ref()
            .is_some_and(|it| access(&by_descriptor(it), AccessFlags::W_OK).is_err());
        let lifetime = match volume {
            Some(volume) if volume.kind.is_remote() => Lifetime::Brief,
            // There one file has many names, and an event gives only one.
            Some(_) if !watches.is_empty() && !folds_case => Lifetime::Long,
            _ => Lifetime::None,
        };
        if self.files.is_scratch(path) {
            watches.extend(open(&showing_through).and_then(|it| self.watches.add(&it, id)));
        }
        let mut nodes = self.nodes.lock();
        if let Ok(folder) = nodes.folder(id) {
            (folder.lifetime, folder.is_read_only) = (Some(lifetime), is_read_only);
            std::mem::swap(&mut folder.watches, &mut watches);
        }
        nodes.set_folds_case(id, folds_case);
        drop(nodes);
        watches
            .into_iter()
            .for_each(|outdated| self.watches.remove(outdated, id));
        stat
    }

    /// Sees that the events of changes to these names are not taken for the host's.
    pub(super) fn own<'a>(&'a self, names: &'a [&'a Child<'a>]) -> Own<'a> {
        Own { view: self, names }
    }

    pub(super) fn take_expected(&self, folder: Id, name: &OsStr) -> bool {
        let mut nodes = self.nodes.lock();
        let Ok(folder) = nodes.folder(folder) else {
            return false;
        };
        match folder.expected.get_mut(name) {
            Some(count @ 2..) => *count -= 1,
            Some(_) => drop(folder.expected.remove(name)),
            None => return false,
        }
        true
    }
}

pub struct Own<'a> {
    view: &'a View,
    names: &'a [&'a Child<'a>],
}

impl Own<'_> {
    fn name_of(&self, path: &HostPath) -> Option<(Id, &OsStr)> {
        let child = self
            .names
            .iter()
            .find(|it| it.path.as_os_str() == path.as_os_str())?;
        Some((child.parent.id, child.name))
    }
}

impl OwnChanges for Own<'_> {
    fn expect(&self, path: &HostPath) {
        if let Some((folder, name)) = self.name_of(path)
            && let Ok(folder) = self.view.nodes.lock().folder(folder)
            && !folder.watches.is_empty()
            && folder.lifetime == Some(Lifetime::Long)
        {
            *folder.expected.entry(name.into()).or_default() += 1;
        }
    }

    fn retract(&self, path: &HostPath) {
        if let Some((folder, name)) = self.name_of(path) {
            self.view.take_expected(folder, name);
            // The host may have got there first, and its event been taken for this change.
            self.view.watches.doubt(folder, name);
        }
    }
}
