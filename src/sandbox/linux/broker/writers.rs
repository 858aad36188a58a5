//! Files that the command has open for writing.
//!
//! It writes to the real file, at the kernel's own speed, so the broker sees no write. The journal
//! therefore keeps the old content when the file is opened, and records the change when inotify says
//! that it was closed, and no writer is left. Where that is not heard, the change is recorded at the end of the session.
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
use super::request::{Outcome, Reply, Request};
use super::require;
use crate::files::{LARGEST_IN_PLACE, OpenFile, by_descriptor};
use crate::gate::HostPath;
use crate::sandbox::linux::{spawn, sys};

pub struct Writers {
    closes: Inotify,
    /// The opens of each file. Those under `None` could not be watched.
    open: Mutex<HashMap<Option<WatchDescriptor>, Vec<Writer>>>,
    /// The files of which a close was heard while some writer, perhaps the command, still had them.
    in_doubt: Mutex<Vec<WatchDescriptor>>,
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
            in_doubt: Mutex::default(),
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

    /// Gives the opens that have ended. inotify says neither whose close it was nor how many there
    /// were, so while some writer is left the latest open is taken for it, but never the last.
    fn take(&self, watch: WatchDescriptor, is_new_close: bool) -> Vec<Writer> {
        let mut open = self.open.lock();
        let Some(writers) = open.get_mut(&Some(watch)) else {
            return Vec::new();
        };
        let left = match writers.first().and_then(Writer::file_has_writers) {
            Some(false) => 0,
            Some(true) => (writers.len() - usize::from(is_new_close)).max(1),
            None => writers.len() - usize::from(is_new_close),
        };
        let closed = writers.split_off(left);
        let mut in_doubt = self.in_doubt.lock();
        if left == 0 {
            open.remove(&Some(watch));
            let _ = self.closes.rm_watch(watch);
        } else if !in_doubt.contains(&watch) {
            in_doubt.push(watch);
        }
        closed
    }
}

impl Writer {
    /// The kernel grants a lease for reading only where nobody can write. `None` if it will not say.
    fn file_has_writers(&self) -> Option<bool> {
        let file = match &self.draft {
            Some(_) => return None,
            None => reopen(&*self.open.file().ok()?, OFlag::O_NONBLOCK).ok()?,
        };
        match sys::lease_for_reading(&file) {
            Ok(()) => Some(false),
            Err(errno) => (errno == Errno::EAGAIN).then_some(true),
        }
    }
}

impl Request<'_> {
    pub fn hand_over_writer(&self, open: OpenFile, path: &HostPath, flags: OFlag) -> Outcome {
        let file = self.broker.start_writer(open, path, flags)?;
        set_status(&file, flags)?;
        self.hand_in(file, flags.contains(OFlag::O_CLOEXEC))
    }

    pub fn hand_in(&self, file: OwnedFd, close_on_exec: bool) -> Outcome {
        let _handing_in = self.broker.writers.handing_in.read();
        let sent = self.call.return_descriptor(&file, close_on_exec);
        drop(file);
        Ok(sent.map(|()| Reply::Sent)?)
    }

    /// A lock that the command has given up by closing its file lasts as long as the supervisor's copy.
    pub fn try_lock(&self) -> Outcome {
        drop(self.broker.writers.handing_in.write());
        Ok(Reply::Continue)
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
            let writers = &broker.writers;
            let patience = || match writers.in_doubt.lock().is_empty() {
                true => Duration::from_secs(5),
                false => Duration::from_millis(20),
            };
            while is_ready(&writers.closes, PollFlags::POLLIN, patience()).is_ok() {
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
            (closes.flat_map(|it| self.writers.take(it.wd, true))).for_each(|it| self.close(it));
        }
        let in_doubt = std::mem::take(&mut *self.writers.in_doubt.lock());
        let closed = in_doubt
            .into_iter()
            .flat_map(|it| self.writers.take(it, false));
        closed.for_each(|it| self.close(it));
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
