//! Waking the watchers inside when the host changes a file.
//!
//! Dropping a cache raises no inotify event. So the monitor acts the change out on the mount, and the
//! view, which knows the monitor, answers as if it had done it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, OnceLock};

use nix::errno::Errno;
use nix::sys::inotify::AddWatchFlags as Mask;
use nix::sys::stat::FileStat;
use parking_lot::Mutex;

use super::coherence::Old;
use super::layout::Child;
use super::lookup::Entry;
use super::nodes::Id;
use super::volumes::Lifetime;
use super::watches::ENTRY;
use super::{View, spawn};
use crate::files::{Stat, kind_of};
use crate::policy::Access;
use crate::sandbox::linux::channel::{FileEvent, Helper, HelperRequest};

/// As many events as inotify itself holds by default. Past that they are dropped.
const MOST_WAITING: usize = 16 * 1024;

#[derive(Default)]
pub struct Replays {
    /// Set once anything inside has asked for inotify.
    wanted: AtomicBool,
    queue: OnceLock<SyncSender<Replay>>,
    current: Mutex<Option<Replay>>,
}

#[derive(Clone)]
struct Replay {
    folder: Id,
    name: OsString,
    event: FileEvent,
    /// The node that a removed name had, so that watchers of the file itself hear too.
    removed: Option<Id>,
    /// The monitor was shown the removed file, and not a new one by the same name.
    staged: bool,
}

impl View {
    pub fn start_replaying(&self) {
        self.replays.wanted.store(true, Ordering::Relaxed);
    }

    pub(super) fn serve_replays(self: &Arc<Self>, helper: Helper) -> io::Result<()> {
        let (queue, waiting) = sync_channel::<Replay>(MOST_WAITING);
        self.replays.queue.get_or_init(|| queue);
        let view = Arc::downgrade(self);
        spawn("replay", move || {
            while let (Ok(replay), Some(view)) = (waiting.recv(), view.upgrade()) {
                let path = view
                    .nodes
                    .lock()
                    .inside_path(replay.folder)
                    .join(&replay.name)
                    .into();
                let request = HelperRequest::Replay {
                    path,
                    event: replay.event,
                };
                *view.replays.current.lock() = Some(replay);
                // It fails when the file has changed again since, and then another replay follows.
                let _ = helper.run(&request);
                *view.replays.current.lock() = None;
            }
        })
    }

    /// Queues the events that tell what happened to a name.
    pub(super) fn replay(
        &self,
        folder: Id,
        name: &OsStr,
        mask: Mask,
        old: Old,
        now: Option<FileStat>,
    ) {
        let wanted = self.replays.wanted.load(Ordering::Relaxed);
        let (Some(queue), Ok(parent)) = (
            self.replays.queue.get().filter(|_| wanted),
            self.parent(folder),
        ) else {
            return;
        };
        let path = self.child(&parent, name).path;
        let say = |event, format, removed| {
            if self.gate.access(&path, kind_of(format)) != Access::Hidden {
                let _ = queue.try_send(Replay {
                    folder,
                    name: name.into(),
                    event,
                    removed,
                    staged: false,
                });
            }
        };
        let remove = |format, node| {
            say(
                FileEvent::Remove {
                    folder: format == libc::S_IFDIR,
                },
                format,
                node,
            )
        };
        match (&old, now) {
            (Old::Pinned, _) => return,
            (Old::Gone(id), _) => {
                let format = self.nodes.lock().get(*id).map(|node| node.identity.format);
                remove(format.unwrap_or(format_in(mask)), Some(*id));
            }
            // In /tmp, the name may be one of the host's that never showed through.
            (_, None) if !self.files.is_scratch(&parent.path) => remove(format_in(mask), None),
            _ => {}
        }
        let Some(now) = now else { return };
        if mask.intersects(ENTRY) {
            say(FileEvent::Create(now.format()), now.format(), None);
        }
        say(FileEvent::Modify, now.format(), None);
        // While a program is open for writing it cannot be run.
        if now.is_file()
            && now.st_mode & 0o111 == 0
            && mask.intersects(ENTRY | Mask::IN_CLOSE_WRITE)
        {
            say(FileEvent::FinishWriting, now.format(), None);
        }
    }

    /// What the monitor must find at a name, if that is not what is there.
    pub(super) fn staged_lookup(&self, child: &Child) -> Option<io::Result<Entry>> {
        let mut current = self.replays.current.lock();
        let replay = current
            .as_mut()
            .filter(|it| it.folder == child.parent.id && it.name == child.name)?;
        let format = match replay.event {
            FileEvent::Create(_) => return Some(Err(Errno::ENOENT.into())),
            FileEvent::Remove { folder: true } => libc::S_IFDIR,
            FileEvent::Remove { folder: false } => libc::S_IFREG,
            FileEvent::Modify | FileEvent::FinishWriting => return None,
        };
        replay.staged = true;
        let mut nodes = self.nodes.lock();
        let old = replay
            .removed
            .filter(|id| nodes.get(*id).is_ok_and(|node| !node.linked));
        let id = old.unwrap_or_else(|| nodes.ghost(child.path.clone(), format));
        let remembered = nodes.remember(id).map(drop);
        drop((nodes, current));
        let attributes = remembered.and_then(|()| self.current_attributes(id));
        Some(attributes.map(|attributes| Entry {
            id,
            attributes,
            lifetime: Lifetime::None,
        }))
    }

    pub(super) fn staged_removal(&self) -> io::Result<()> {
        match &*self.replays.current.lock() {
            Some(replay) if replay.staged => Ok(()),
            _ => Err(Errno::ENOENT.into()),
        }
    }
}

fn format_in(mask: Mask) -> u32 {
    if mask.contains(Mask::IN_ISDIR) {
        libc::S_IFDIR
    } else {
        libc::S_IFREG
    }
}
