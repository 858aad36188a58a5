//! Opening and closing files. Each open is decided afresh, and checks the file against its node.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aixgate_ledger::Op;
use foldhash::HashMap;
use fuser::{FopenFlags, INodeNo};
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{FileStat, Mode, fstat};
use parking_lot::Mutex;

use super::attributes::harmless;
use super::changes::Edit;
use super::host::if_present;
use super::lookup::Entry;
use super::nodes::Id;
use super::retries::Retry;
use super::stat::{Identity, Stat, kind_of};
use super::{THREADS, View};
use crate::gate::{Ask, Caller, HostPath, Patience, Request};
use crate::policy::Kind;
use crate::sandbox::linux::process::{Thread, by_descriptor};

/// The flags that the host's descriptor gets too. The kernel has dealt with the others.
const PASSED_ON: OFlag = OFlag::O_ACCMODE.union(OFlag::O_SYNC).union(OFlag::O_DSYNC);
/// How the kernel marks an open for exec.
const FOR_EXEC: OFlag = OFlag::from_bits_retain(0x20);
/// A file up to this size goes into the page cache as it is opened, which saves asking for it.
pub const SMALL: i64 = 64 * 1024;

pub struct Handle {
    pub file: File,
    pub node: Id,
    pub identity: Identity,
    pub writable: bool,
    pub opener: Arc<Caller>,
    /// Each write must pass the policy's check.
    pub checked: bool,
    pub edit: Mutex<Option<Edit>>,
}

impl Handle {
    fn new(file: File, stat: &FileStat, node: Id, opener: &Arc<Caller>) -> Self {
        Self {
            file,
            node,
            identity: stat.identity(),
            writable: false,
            opener: opener.clone(),
            checked: false,
            edit: Mutex::default(),
        }
    }
}

#[derive(Default)]
pub struct Handles {
    open: Mutex<HashMap<u64, Arc<Handle>>>,
    last: AtomicU64,
    /// The files of the handles whose names the host has taken away. They may have other names now,
    /// and so other nodes, which would not hear of a write through the handle.
    strays: Mutex<HashMap<u64, Identity>>,
    /// Filling the page cache can wait for a read, so some thread must be left to answer that.
    filling: [Mutex<()>; *THREADS.start() - 1],
}

pub struct Opened {
    pub handle: u64,
    pub flags: FopenFlags,
}

impl Handles {
    pub fn get(&self, number: u64) -> io::Result<Arc<Handle>> {
        self.open
            .lock()
            .get(&number)
            .cloned()
            .ok_or(Errno::EBADF.into())
    }

    pub fn has_stray(&self, file: Identity) -> bool {
        self.strays.lock().values().any(|stray| *stray == file)
    }

    /// Notes the handles whose nodes are `lost`, and gives the nodes of those that are new.
    pub fn find_strays(&self, lost: impl Fn(Id) -> bool) -> Vec<Id> {
        let (open, mut strays) = (self.open.lock(), self.strays.lock());
        let new = open.iter().filter(|(number, handle)| {
            lost(handle.node) && strays.insert(**number, handle.identity).is_none()
        });
        new.map(|(_, handle)| handle.node).collect()
    }

    pub fn all(&self) -> Vec<Arc<Handle>> {
        self.open.lock().values().cloned().collect()
    }
}

impl View {
    pub(super) fn open(&self, thread: Thread, id: Id, flags: OFlag) -> io::Result<Opened> {
        let by = &self.callers.of(thread);
        if self.callers.is_keeper(by) {
            let flags = FopenFlags::FOPEN_KEEP_CACHE | FopenFlags::FOPEN_NOFLUSH;
            return Ok(Opened { handle: 0, flags });
        }
        let retry = self.retries.take(thread);
        let paths = self.paths.read();
        let opened = self.open_on_host(by, id, flags, retry.as_ref());
        drop(paths);
        match opened {
            Ok((handle, None)) => Ok(self.register(handle, flags)?.0),
            Ok((handle, Some(stat))) => self.register_cached(handle, flags, &stat),
            // ESTALE makes the kernel look the name up again, and open what is there now.
            Err(error) if error.raw_os_error() == Some(libc::ESTALE) => {
                self.detach_if_stale(id);
                self.retries.expect(thread, id);
                Err(Errno::ESTALE.into())
            }
            Err(error) => {
                // This open is tried again once the user has answered. What was found may be stale by then.
                let waits = error.get_ref().is_some_and(|it| it.is::<Ask>());
                if let Some(retry) = retry.filter(|_| waits) {
                    self.retries.expect(thread, retry.stale);
                }
                Err(error)
            }
        }
    }

    /// The state of the file comes too, unless what was opened is a stub.
    fn open_on_host(
        &self,
        by: &Arc<Caller>,
        id: Id,
        flags: OFlag,
        retry: Option<&Retry>,
    ) -> io::Result<(Handle, Option<FileStat>)> {
        let mut nodes = self.nodes.lock();
        let path = nodes.host_path(id)?;
        let node = nodes.get(id)?;
        let (identity, nameless) = (
            node.identity,
            node.handles.first().filter(|_| !node.linked).cloned(),
        );
        drop(nodes);
        // A file that has lost its name can be opened again through /proc. But the kernel may have
        // come by the old name, in which case its retry leads to the new file instead.
        let insists = retry.is_some_and(|it| it.stale == id);
        let kept =
            (retry.and_then(|it| it.found.as_ref())).filter(|it| it.stat.identity() == identity);
        if nameless.is_some() && !insists && kept.is_none() {
            return Err(Errno::ESTALE.into());
        }
        let at_hand =
            (kept.map(|it| it.fd.as_fd())).or(nameless.as_ref().map(|it| it.file.as_fd()));
        let reopen = |other| -> io::Result<File> {
            let how = flags & PASSED_ON | OFlag::O_CLOEXEC;
            Ok(nix::fcntl::open(&by_descriptor(&other), how, Mode::empty())?.into())
        };
        let kind = kind_of(identity.format);
        let writable = flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC);
        let mut checked = false;
        let file = if writable {
            let detail = if flags.contains(OFlag::O_TRUNC) {
                "truncate"
            } else {
                ""
            };
            let request = Request::new(by, Op::Write, &path, kind).detail(detail);
            let request = request.patience(Patience::WaitsToUse);
            let permit;
            (permit, checked) = self.permit_writing(request, flags.contains(OFlag::O_TRUNC))?;
            self.end_edits(id);
            at_hand.map_or_else(
                || still_there(self.host.open_to_write(&permit, flags & PASSED_ON, 0)),
                reopen,
            )?
        } else {
            // A script is opened again by its interpreter.
            let (detail, patience) = match flags.contains(FOR_EXEC) {
                true => ("exec", Patience::Waits),
                false => ("", Patience::WaitsToUse),
            };
            let request = Request::new(by, Op::Read, &path, kind).detail(detail);
            let permit = self.gate.read(request.patience(patience))?;
            if permit.redacted() {
                let file = self.open_stub(&path, identity)?;
                let stat = fstat(&file)?;
                return Ok((Handle::new(file, &stat, id, by), None));
            }
            at_hand.map_or_else(
                || still_there(self.host.open_to_read(&permit, flags & PASSED_ON)),
                reopen,
            )?
        };
        let mut stat = fstat(&file)?;
        if stat.identity() != identity {
            return Err(Errno::ESTALE.into());
        }
        let handle = Handle {
            writable,
            checked,
            ..Handle::new(file, &stat, id, by)
        };
        // Only now, when it is known to be the file that was meant.
        if flags.contains(OFlag::O_TRUNC) {
            (_, stat) = self.overwrite(&handle, truncate)?;
        }
        Ok((handle, Some(stat)))
    }

    fn open_stub(&self, path: &HostPath, identity: Identity) -> io::Result<File> {
        if still_there(self.host.locate(path))?.stat.identity() != identity {
            return Err(Errno::ESTALE.into());
        }
        let mut file = File::from(memfd_create("stub", MFdFlags::MFD_CLOEXEC)?);
        file.write_all(&self.stub(path, kind_of(identity.format)))?;
        Ok(file)
    }

    pub(super) fn create(
        &self,
        by: &Arc<Caller>,
        (folder, name): (Id, &OsStr),
        mode: u32,
        flags: OFlag,
    ) -> io::Result<(Entry, Opened)> {
        let _paths = self.paths.read();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        let request = Request::new(by, Op::Write, &child.path, Kind::File)
            .detail("create")
            .existed(false);
        let (permit, checked) = self.permit_writing(request, true)?;
        let how = flags & PASSED_ON;
        // Whoever makes a file may read it, which saves opening it again for its hash.
        let make = || {
            self.host.open_to_write(
                &permit,
                how & !OFlag::O_ACCMODE | OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL,
                harmless(mode, false),
            )
        };
        let file = match self.as_own(&[(folder, name)], make) {
            // The host made it a moment ago, and it is there to be opened.
            Err(error)
                if error.kind() == io::ErrorKind::AlreadyExists
                    && !flags.contains(OFlag::O_EXCL)
                    && !checked =>
            {
                self.host.open_to_write(
                    &permit,
                    how | OFlag::O_CREAT | flags & OFlag::O_TRUNC,
                    harmless(mode, false),
                )?
            }
            made => made?,
        };
        let stat = fstat(&file)?;
        if !stat.is_file() {
            return Err(Errno::ESTALE.into());
        }
        let entry = self.adopt(&child, stat)?;
        self.nodes.lock().get(entry.id)?.own = Some(stat.stamp());
        let handle = Handle {
            writable: flags.intersects(OFlag::O_ACCMODE),
            checked,
            edit: Some(Edit::OF_NEW_FILE).into(),
            ..Handle::new(file, &stat, entry.id, by)
        };
        Ok((entry, self.register(handle, flags)?.0))
    }

    /// Also says how many times the node has been opened, this one included.
    fn register(&self, handle: Handle, how: OFlag) -> io::Result<(Opened, u32)> {
        let mut flags = FopenFlags::empty();
        // A close must reach the view wherever it may have write locks to drop.
        flags.set(FopenFlags::FOPEN_NOFLUSH, !handle.writable);
        // Through the page cache, one append can arrive as several.
        let appends =
            how & (OFlag::O_ACCMODE | OFlag::O_APPEND) == OFlag::O_WRONLY | OFlag::O_APPEND;
        flags.set(FopenFlags::FOPEN_DIRECT_IO, appends || handle.checked);

        let handle = Arc::new(handle);
        let mut nodes = self.nodes.lock();
        let node = nodes.get(handle.node)?;
        node.handles.push(handle.clone());
        node.opens = node.opens.wrapping_add(1);
        let number = self.handles.last.fetch_add(1, Ordering::Relaxed) + 1;
        self.handles.open.lock().insert(number, handle);
        Ok((
            Opened {
                handle: number,
                flags,
            },
            node.opens,
        ))
    }

    /// Lets the kernel keep its pages and attributes only if they are still the file's.
    fn register_cached(&self, handle: Handle, how: OFlag, stat: &FileStat) -> io::Result<Opened> {
        let (id, writable, stamp) = (handle.node, handle.writable, stat.stamp());
        let (mut opened, opens) = self.register(handle, how)?;
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id)?;
        let attributes_hold = node.told == Some(stamp);
        let pages_hold = node.cached == Some(stamp);
        node.cached = has_settled(stat).then_some(stamp);
        drop(nodes);

        if !attributes_hold {
            self.drop_attributes(id);
        }
        let worth_filling =
            opens == 1 && attributes_hold && !writable && (1..=SMALL).contains(&stat.st_size);
        let keep =
            pages_hold || worth_filling && self.fill_page_cache(id, opened.handle, stat).is_some();
        opened.flags.set(FopenFlags::FOPEN_KEEP_CACHE, keep);
        Ok(opened)
    }

    fn fill_page_cache(&self, id: Id, handle: u64, stat: &FileStat) -> Option<()> {
        let _turn = self.handles.filling.iter().find_map(Mutex::try_lock)?;
        let mut content = vec![0; stat.st_size as usize];
        self.handles
            .get(handle)
            .ok()?
            .file
            .read_exact_at(&mut content, 0)
            .ok()?;
        self.kernel.get()?.store(INodeNo(id), 0, &content).ok()?;
        // If it has been opened again meanwhile, this may have overwritten something newer.
        (self.nodes.lock().get(id).ok()?.opens == 1).then_some(())
    }

    pub(super) fn release(&self, number: u64) {
        let Ok(handle) = self.handles.get(number) else {
            return;
        };
        self.end_edit(&handle);
        self.handles.open.lock().remove(&number);
        self.handles.strays.lock().remove(&number);
        let mut nodes = self.nodes.lock();
        let Ok(node) = nodes.get(handle.node) else {
            return;
        };
        node.handles.retain(|other| !Arc::ptr_eq(other, &handle));
        if node.has_had_locks {
            self.locks.release(handle);
        }
    }
}

fn still_there<T>(found: io::Result<T>) -> io::Result<T> {
    if_present(found)?.ok_or(Errno::ESTALE.into())
}

/// Whatever the descriptor's own access mode, as `O_TRUNC` would.
fn truncate(file: &File) -> io::Result<()> {
    Ok(nix::unistd::truncate(&by_descriptor(file), 0)?)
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
