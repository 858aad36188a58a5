//! Keeping the kernel's caches true while the host changes files.
//!
//! An event only says where to look. What is there now is compared with the node, and the kernel is
//! told to drop what differs. Opens check for themselves, so they never depend on this being prompt.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::time::{Duration, Instant};

use nix::sys::inotify::{AddWatchFlags as Mask, InotifyEvent};

use super::View;
use super::layout::Child;
use super::nodes::{Id, Pin};
use super::watches::ENTRY;
use crate::files::{Stat, is_draft};
use crate::policy::Kind;

/// An answer that was on its way to the kernel can bring back what was just dropped. So each change
/// is dealt with a second time, this much later.
const SETTLING: Duration = Duration::from_millis(20);
/// The pause after events that were all the view's own, so that the next ones come as a batch.
const BATCHING: Duration = Duration::from_millis(4);
/// With more nodes than this, the kernel is made to give up files that are not open.
const MOST_NODES: usize = 400_000;

type Name = (Id, OsString);

#[derive(Default)]
pub struct Backlog {
    unsettled: HashSet<Name>,
    settle_at: Option<Instant>,
}

/// What became of a name.
pub enum Finding {
    Unchanged,
    Changed {
        old: Old,
        now: Option<nix::sys::stat::FileStat>,
    },
}

pub enum Old {
    Unknown,
    SameFile,
    Gone(Id),
    Pinned,
}

impl View {
    pub(super) fn follow_host(&self) {
        while self.watches.wait(self.settle()) {
            if !self.catch_up() {
                std::thread::sleep(BATCHING);
            }
            self.shed_nodes();
        }
    }

    /// Deals with all that the host has done so far. Says whether that was anything.
    /// Not for the threads that answer the kernel: this waits for their answers.
    pub fn catch_up(&self) -> bool {
        let mut backlog = self.backlog.lock();
        let mut news = HashMap::new();
        // Bounded, as a busy host could otherwise keep this going for ever.
        for events in (0..512)
            .map(|_| self.watches.read())
            .take_while(|it| !it.is_empty())
        {
            events
                .into_iter()
                .for_each(|event| self.sort_event(event, &mut news, &mut backlog));
        }
        for (folder, name) in self.watches.take_doubts() {
            self.reconcile(folder, &name, true);
        }
        let mut any = false;
        for ((folder, name), mask) in news {
            let finding = self.reconcile(folder, &name, mask.intersects(ENTRY));
            if let Finding::Changed { old, now } = finding {
                self.replay(folder, &name, mask, old, now);
                backlog.unsettled.insert((folder, name));
                any = true;
            }
        }
        if any {
            let nodes = self.nodes.lock();
            let nameless = self.handles.find_nameless(|id| !nodes.is_reachable(id));
            drop(nodes);
            nameless.into_iter().for_each(|id| self.drop_attributes(id));
        }
        if any && backlog.settle_at.is_none() {
            backlog.settle_at = Some(Instant::now() + SETTLING);
            self.watches.wake();
        }
        any
    }

    fn sort_event(
        &self,
        event: InotifyEvent,
        news: &mut HashMap<Name, Mask>,
        backlog: &mut Backlog,
    ) {
        if event.mask.contains(Mask::IN_Q_OVERFLOW) {
            backlog.unsettled.extend(self.every_name());
            backlog.settle_at = Some(Instant::now());
            return self.watches.wake();
        }
        for folder in self.watches.folders_of(event.wd) {
            let name = match &event.name {
                Some(name) if event.mask.intersects(ENTRY) && self.take_expected(folder, name) => {
                    continue;
                }
                Some(name) if is_draft(name) => continue,
                Some(name) => {
                    if event.mask.intersects(Mask::IN_CREATE | Mask::IN_MOVED_TO) {
                        self.misses.host_made(name);
                    }
                    (folder, name.clone())
                }
                None if event.mask.contains(Mask::IN_IGNORED) => {
                    self.watches.remove(event.wd, folder);
                    let Some(name) = self.mark_deleted(folder) else {
                        continue;
                    };
                    name
                }
                None => {
                    self.drop_attributes(folder);
                    continue;
                }
            };
            *news.entry(name).or_insert(Mask::empty()) |= event.mask;
        }
    }

    /// A new folder can get the inode number of the deleted one, and must not pass for it.
    fn mark_deleted(&self, folder: Id) -> Option<Name> {
        let mut nodes = self.nodes.lock();
        let node = nodes.get(folder).ok().filter(|node| node.linked)?;
        node.become_file(crate::files::Identity {
            inode: 0,
            ..node.identity
        });
        Some((node.parent, node.name.to_os_string()))
    }

    /// Deals with what has settled, and says how long until more has.
    fn settle(&self) -> Option<Duration> {
        let mut backlog = self.backlog.lock();
        let left = backlog.settle_at?.checked_duration_since(Instant::now());
        if left.is_none() {
            for (folder, name) in std::mem::take(&mut *backlog).unsettled {
                self.reconcile(folder, &name, true);
            }
        }
        left.map(|left| left + Duration::from_millis(1))
    }

    /// After lost events: each name that the kernel may have an answer for, be it "no such file".
    fn every_name(&self) -> Vec<Name> {
        let folders: Vec<Id> = self
            .nodes
            .lock()
            .iter()
            .filter(|(_, it)| it.folder.is_some())
            .map(|(id, _)| id)
            .collect();
        let mut all = Vec::new();
        for id in folders {
            let Ok(parent) = self.parent(id) else {
                continue;
            };
            let on_host = self
                .gate
                .inspect(&parent.path, Kind::Dir)
                .and_then(|it| self.files.names(&it));
            all.extend(on_host.into_iter().flatten().map(|entry| (id, entry.name)));
            if let Ok(folder) = self.nodes.lock().folder(id) {
                folder.expected.clear();
                all.extend(folder.children.keys().map(|name| (id, name.to_os_string())));
            }
        }
        all
    }

    /// Brings the kernel's idea of one name in line with the host. Unless `thorough`, a file that is
    /// as the view itself last left it counts as unchanged.
    pub(super) fn reconcile(&self, folder: Id, name: &OsStr, thorough: bool) -> Finding {
        let paths = self.files.keep_paths();
        let Ok(parent) = self.parent(folder) else {
            return Finding::Unchanged;
        };
        let child = self.child(&parent, name);
        if !thorough && self.is_as_left(&child) {
            return Finding::Unchanged;
        }
        let now = self.files.stat(&child.path).ok().flatten();
        let mut nodes = self.nodes.lock();
        let id = nodes.child(folder, name);
        let node = id.and_then(|id| nodes.get(id).ok());
        let same = node
            .as_ref()
            .zip(now)
            .is_some_and(|(node, now)| node.identity == now.identity());
        let being_written = node
            .as_ref()
            .is_some_and(|it| it.handles.iter().any(|it| it.writable));
        let pin = node.as_ref().map_or(Pin::None, |node| node.pin);
        match node {
            Some(node) if same && !thorough && node.own == now.map(|it| it.stamp()) => {
                return Finding::Unchanged;
            }
            Some(node) => node.cached = None,
            None if now.is_none() && !thorough => return Finding::Unchanged,
            None => {}
        }
        drop((nodes, paths));

        if thorough {
            self.drop_content(folder);
        }
        if !same && pin != Pin::Mount {
            self.drop_entry(folder, name);
        }
        let old = match id {
            None => Old::Unknown,
            // More likely a write from inside whose stamp is yet to be noted. If not, the kernel
            // drops the pages when it sees the new attributes.
            Some(id) if same && being_written && !thorough => {
                self.drop_attributes(id);
                Old::SameFile
            }
            Some(id) if same => {
                self.drop_content(id);
                Old::SameFile
            }
            Some(id) if pin != Pin::None => {
                self.drop_content(id);
                Old::Pinned
            }
            Some(id) => {
                self.detach_if_stale(id);
                self.drop_attributes(id);
                Old::Gone(id)
            }
        };
        Finding::Changed { old, now }
    }

    /// Most events are the echo of the view's own changes, and this tells so in one system call.
    fn is_as_left(&self, child: &Child) -> bool {
        let mut nodes = self.nodes.lock();
        let node = (nodes.child(child.parent.id, child.name)).and_then(|id| nodes.get(id).ok());
        let left = node.and_then(|node| Some((node.identity, node.own?)));
        drop(nodes);
        left.is_some_and(|(file, stamp)| self.files.is_unchanged(&child.path, file, stamp))
    }

    /// Takes a node's name away if another file, or none, is there now.
    pub(super) fn detach_if_stale(&self, id: Id) {
        let _paths = self.files.keep_paths();
        let Ok(path) = self.nodes.lock().host_path(id) else {
            return;
        };
        let now = self
            .files
            .stat(&path)
            .ok()
            .flatten()
            .map(|stat| stat.identity());
        let mut nodes = self.nodes.lock();
        if let Ok(node) = nodes.get(id)
            && node.linked
            && node.pin == Pin::None
            && now != Some(node.identity)
        {
            let (folder, name) = (node.parent, node.name.clone());
            nodes.detach(folder, &name);
        }
    }

    /// The kernel keeps every entry until memory is short, and each one is a node here.
    fn shed_nodes(&self) {
        let nodes = self.nodes.lock();
        if nodes.len() <= MOST_NODES {
            return;
        }
        let idle = nodes.iter().map(|(_, node)| node).filter(|node| {
            node.linked && node.identity.format == libc::S_IFREG && node.handles.is_empty()
        });
        let names: Vec<_> = idle
            .take(MOST_NODES / 4)
            .map(|it| (it.parent, it.name.clone()))
            .collect();
        drop(nodes);
        for (folder, name) in names {
            self.drop_entry(folder, &name);
        }
    }

    /// Call this when the nodes have grown to `count`.
    pub(super) fn nodes_grew(&self, count: usize) {
        if count > MOST_NODES && count.is_multiple_of(4096) {
            self.watches.wake();
        }
    }
}
