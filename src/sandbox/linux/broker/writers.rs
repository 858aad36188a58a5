//! Files that the command has open for writing.
//!
//! It writes to the real file, at the kernel's own speed, so the broker sees no write. The journal
//! therefore keeps the old content when the file is opened, and records the change when inotify says
//! that it was closed. Where that is not heard, the change is recorded at the end of the session.
//!
//! A file whose every change must be checked is not handed in. The command writes a draft in memory,
//! which is checked and saved when it is closed.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::PollFlags;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify, WatchDescriptor};
use parking_lot::{Mutex, RwLock};

use super::Broker;
use super::descriptors::reopen;
use super::pipes::is_ready;
use super::request::{Outcome, Request};
use super::require;
use crate::files::{LARGEST_IN_PLACE, OpenFile, by_descriptor};
use crate::gate::HostPath;
use crate::sandbox::linux::spawn;

pub struct Writers {
    closes: Inotify,
    /// The opens of each file. Those under `None` could not be watched.
    open: Mutex<HashMap<Option<WatchDescriptor>, Vec<Writer>>>,
    /// Held while closes are read and recorded, so that whoever takes it next finds them done.
    settling: Mutex<()>,
    /// Shared while the supervisor has a copy of a descriptor that it hands in. The file is not
    /// closed until that copy is, however quick the command has been.
    handing_in: RwLock<()>,
    drafts: AtomicUsize,
}

struct Writer {
    open: OpenFile,
    /// Open for reading.
    draft: Option<File>,
}

impl Writers {
    pub fn new() -> io::Result<Self> {
        let closes = Inotify::init(InitFlags::IN_NONBLOCK | InitFlags::IN_CLOEXEC);
        let closes = closes.map_err(|errno| {
            io::Error::other(format!(
                "cannot use inotify: {errno}; raise fs.inotify.max_user_instances"
            ))
        })?;
        Ok(Self {
            closes,
            open: Mutex::default(),
            settling: Mutex::default(),
            handing_in: RwLock::default(),
            drafts: AtomicUsize::new(0),
        })
    }

    fn add(&self, handed: &impl AsFd, writer: Writer) {
        let mut open = self.open.lock();
        let watch = (self.closes).add_watch(&by_descriptor(handed), AddWatchFlags::IN_CLOSE_WRITE);
        (self.drafts).fetch_add(writer.draft.iter().len(), Ordering::SeqCst);
        open.entry(watch.ok()).or_default().push(writer);
    }

    /// inotify does not say which open has ended, so the latest is taken for it.
    fn take(&self, watch: WatchDescriptor) -> Option<Writer> {
        let mut open = self.open.lock();
        let writers = open.get_mut(&Some(watch))?;
        let closed = writers.pop();
        if writers.is_empty() {
            open.remove(&Some(watch));
            let _ = self.closes.rm_watch(watch);
        }
        closed
    }
}

impl Request<'_> {
    pub fn hand_over_writer(&self, open: OpenFile, path: &HostPath, flags: OFlag) -> Outcome {
        let _handing_in = self.broker.writers.handing_in.read();
        let file = self.broker.start_writer(open, path, flags)?;
        set_status(&file, flags)?;
        self.hand_in(&file, flags.contains(OFlag::O_CLOEXEC))
    }
}

impl Broker {
    /// Gives the descriptor to write through. The change is recorded once that is closed.
    pub(super) fn start_writer(
        &self,
        mut open: OpenFile,
        path: &HostPath,
        flags: OFlag,
    ) -> io::Result<OwnedFd> {
        let access = flags & OFlag::O_ACCMODE;
        let handed = match open.checked {
            true => self.draft(&open, path, access),
            false => (self.files.hand_over(&mut open, access)).map(|file| (file, None)),
        };
        let (file, draft) = handed.inspect_err(|_| self.files.close(&open))?;
        self.writers.add(&file, Writer { open, draft });
        Ok(file)
    }

    fn draft(
        &self,
        open: &OpenFile,
        path: &HostPath,
        access: OFlag,
    ) -> io::Result<(OwnedFd, Option<File>)> {
        let content = whole(File::open(by_descriptor(&*open.file()?))?)?;
        let draft = self.stand_in(path, &content)?;
        let reader = reopen(&draft, OFlag::O_RDONLY)?;
        Ok((reopen(&draft, access)?, Some(reader.into())))
    }

    pub(super) fn follow_writers(self: &Arc<Self>) -> io::Result<()> {
        let broker = self.clone();
        spawn("writers", move || {
            let closes = &broker.writers.closes;
            while is_ready(closes, PollFlags::POLLIN, Duration::from_secs(3600)).is_ok() {
                broker.record_closes();
            }
        })
    }

    /// Records every file that the command has closed by now. Call it with the paths unlocked,
    /// before anything whose outcome or record depends on that.
    pub(super) fn settle_writers(&self) {
        drop(self.writers.handing_in.write());
        let is_busy = !self.writers.open.lock().is_empty() || self.writers.settling.is_locked();
        if is_busy {
            self.record_closes();
        }
    }

    /// Any call may be about to read what a draft holds.
    pub(super) fn settle_drafts(&self) {
        if self.writers.drafts.load(Ordering::SeqCst) > 0 {
            self.settle_writers();
        }
    }

    pub(super) fn close_all_writers(&self) {
        let _settling = self.writers.settling.lock();
        let open = std::mem::take(&mut *self.writers.open.lock());
        open.into_values().flatten().for_each(|it| self.close(it));
    }

    fn record_closes(&self) {
        let _settling = self.writers.settling.lock();
        while let Ok(events) = self.writers.closes.read_events() {
            let closes =
                (events.iter()).filter(|it| it.mask.contains(AddWatchFlags::IN_CLOSE_WRITE));
            (closes.filter_map(|it| self.writers.take(it.wd))).for_each(|it| self.close(it));
        }
    }

    fn close(&self, Writer { open, draft }: Writer) {
        let Some(draft) = draft else {
            return self.files.close(&open);
        };
        // The gate has recorded a refusal, and the writer is no longer there to be told.
        let _ = whole(draft).and_then(|content| self.files.write_whole(&open, &content));
        self.files.close(&open);
        self.writers.drafts.fetch_sub(1, Ordering::SeqCst);
    }
}

/// Gives an open file those of the caller's flags that can be set after it was opened.
pub fn set_status(file: &impl AsFd, flags: OFlag) -> io::Result<()> {
    let status = flags & (OFlag::O_APPEND | OFlag::O_NONBLOCK | OFlag::O_DIRECT);
    Ok(fcntl(file, FcntlArg::F_SETFL(status)).map(drop)?)
}

fn whole(checked: File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    (checked.take(LARGEST_IN_PLACE as u64 + 1)).read_to_end(&mut content)?;
    require(content.len() <= LARGEST_IN_PLACE, Errno::EFBIG)?;
    Ok(content)
}
