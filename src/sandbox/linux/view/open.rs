//! Opening and closing nodes, and what the kernel may keep of their pages.

use std::ffi::OsStr;
use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{FopenFlags, INodeNo};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;
use parking_lot::Mutex;

use super::View;
use super::handles::Handle;
use super::lookup::Entry;
use super::nodes::Id;
use super::retries::Retry;
use crate::files::{Known, Mode, OpenFile, Source, Stat};
use crate::gate::{Ask, Caller};
use crate::sandbox::linux::process::Thread;

/// A file up to this size goes into the page cache as it is opened, which saves asking for it.
pub const SMALL: i64 = 64 * 1024;

pub struct Opened {
    pub handle: u64,
    pub flags: FopenFlags,
}

impl View {
    pub(super) fn open(&self, thread: Thread, id: Id, flags: OFlag) -> io::Result<Opened> {
        let by = &self.callers.of(thread);
        if self.callers.is_monitor(by) {
            let flags = FopenFlags::FOPEN_KEEP_CACHE | FopenFlags::FOPEN_NOFLUSH;
            return Ok(Opened { handle: 0, flags });
        }
        let retry = self.retries.take(thread);
        let paths = self.files.keep_paths();
        let opened = self.open_node(by, id, flags, retry.as_ref());
        drop(paths);
        match opened {
            Ok(open) => self.register_cached(open, id, flags),
            // ESTALE makes the kernel look the name up again, and open what is there now.
            Err(error) if error.raw_os_error() == Some(libc::ESTALE) => {
                self.detach_if_stale(id);
                self.retries.expect(thread, id);
                Err(Errno::ESTALE.into())
            }
            Err(error) => {
                // This open is tried again once the user has answered. It is still the kernel's
                // retry then, but the file that its lookup found may have been replaced meanwhile.
                let waits = error.get_ref().is_some_and(|it| it.is::<Ask>());
                if let Some(retry) = retry.filter(|_| waits) {
                    self.retries.expect(thread, retry.stale);
                }
                Err(error)
            }
        }
    }

    fn open_node(
        &self,
        by: &Arc<Caller>,
        id: Id,
        flags: OFlag,
        retry: Option<&Retry>,
    ) -> io::Result<OpenFile> {
        let mut nodes = self.nodes.lock();
        let path = nodes.host_path(id)?;
        let node = nodes.get(id)?;
        let identity = node.identity;
        let nameless = node.handles.first().filter(|_| !node.linked).cloned();
        drop(nodes);

        // A file that has lost its name can be opened again through /proc. But the kernel may have
        // come by the old name, in which case its retry leads to the new file instead.
        let insists = retry.is_some_and(|it| it.stale == id);
        let kept =
            (retry.and_then(|it| it.found.as_ref())).filter(|it| it.stat.identity() == identity);
        if nameless.is_some() && !insists && kept.is_none() {
            return Err(Errno::ESTALE.into());
        }
        let nameless = nameless.as_ref().map(|it| it.open.file()).transpose()?;
        let at_hand = (kept.map(|it| it.fd.as_fd())).or(nameless.as_ref().map(|it| it.as_fd()));
        let open = self
            .files
            .open(by, &path, Known { identity, at_hand }, flags)?;
        if flags.contains(OFlag::O_TRUNC) || open.stat.identity() != identity {
            self.note_own_copy(id, &open.stat)?;
        }
        Ok(open)
    }

    pub(super) fn create(
        &self,
        by: &Arc<Caller>,
        (folder, name): (Id, &OsStr),
        mode: Mode,
        flags: OFlag,
    ) -> io::Result<(Entry, Opened)> {
        let _paths = self.files.keep_paths();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        let open = (self.files).create((by, &self.own(&[&child])), &child.path, mode, flags)?;
        let entry = (self.adopt(&child, open.stat)).inspect_err(|_| self.files.close(&open))?;
        self.note_own_change(entry.id, &open.stat)?;
        let opened = self.register(open, entry.id, flags)?.0;
        Ok((entry, opened))
    }

    /// Also says how many times the node has been opened, this one included.
    fn register(&self, open: OpenFile, id: Id, how: OFlag) -> io::Result<(Opened, u32)> {
        let writable = how.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC);
        let mut flags = FopenFlags::empty();
        // A close must reach the view wherever it may have write locks to drop.
        flags.set(FopenFlags::FOPEN_NOFLUSH, !writable);
        // Through the page cache, one append can arrive as several.
        let appends =
            how & (OFlag::O_ACCMODE | OFlag::O_APPEND) == OFlag::O_WRONLY | OFlag::O_APPEND;
        let is_uncached = appends || open.checked || open.source == Source::Unmasked;
        flags.set(FopenFlags::FOPEN_DIRECT_IO, is_uncached);

        let handle = Arc::new(Handle {
            open,
            node: id,
            writable,
        });
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id)?;
        node.handles.push(handle.clone());
        node.opens = node.opens.wrapping_add(1);
        let handle = self.handles.add(handle);
        Ok((Opened { handle, flags }, node.opens))
    }

    /// Lets the kernel keep its pages and attributes only if they are still the file's.
    fn register_cached(&self, open: OpenFile, id: Id, how: OFlag) -> io::Result<Opened> {
        let (stat, stamp, is_real) = (open.stat, open.stat.stamp(), open.source == Source::File);
        let (mut opened, opens) = self.register(open, id, how)?;
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id)?;
        let attributes_hold = node.told == Some(stamp);
        let pages_hold = is_real && node.cached == Some(stamp);
        node.cached = (is_real && has_settled(&stat)).then_some(stamp);
        drop(nodes);
        if !attributes_hold {
            self.drop_attributes(id);
        }
        let is_read = !how.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC);
        let worth_filling = (opens == 1 && attributes_hold && is_real && is_read)
            && (1..=SMALL).contains(&stat.st_size);
        let keep =
            pages_hold || worth_filling && self.fill_page_cache(id, opened.handle, &stat).is_some();
        opened.flags.set(FopenFlags::FOPEN_KEEP_CACHE, keep);
        Ok(opened)
    }

    fn fill_page_cache(&self, id: Id, handle: u64, stat: &FileStat) -> Option<()> {
        let _turn = self.filling.iter().find_map(Mutex::try_lock)?;
        let size = stat.st_size as usize;
        let content = self
            .read(handle, 0, size)
            .ok()
            .filter(|it| it.len() == size)?;
        self.notices
            .kernel()?
            .store(INodeNo(id), 0, &content)
            .ok()?;
        // If it has been opened again meanwhile, this may have overwritten something newer.
        (self.nodes.lock().get(id).ok()?.opens == 1).then_some(())
    }

    pub(super) fn release(&self, number: u64) {
        let Some(handle) = self.handles.remove(number) else {
            return;
        };
        self.files.close(&handle.open);
        let mut nodes = self.nodes.lock();
        let Ok(node) = nodes.get(handle.node) else {
            return;
        };
        node.handles.retain(|other| !Arc::ptr_eq(other, &handle));
        let has_had_locks = node.has_had_locks;
        drop(nodes);
        if has_had_locks {
            self.locks.release(handle);
        }
    }
}

/// Whether a further change would show in the file's times, which advance in steps.
fn has_settled(stat: &FileStat) -> bool {
    let step = if stat.st_ctime_nsec == 0 {
        Duration::from_secs(2)
    } else {
        Duration::from_millis(20)
    };
    let changed = Duration::new(stat.st_ctime.max(0) as u64, stat.st_ctime_nsec as u32);
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .is_ok_and(|now| now.saturating_sub(changed) > step)
}
