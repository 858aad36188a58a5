//! The FUSE protocol, translated to and from the view's own terms. No behaviour lives here.

mod replies;
mod waiting;

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use fuser::*;
use nix::fcntl::OFlag;

use self::replies::{attr, done, entry, entry_attributes, time_spec, written};
use super::View;
use super::locks::{Claim, Lock, Range};
use super::lookup::Lookup;
use crate::files::{Mode, New, NewAttributes};
use crate::gate::Caller;
use crate::sandbox::linux::process::Thread;
use crate::sandbox::linux::workers::{Turn, Workers};

/// Without these the view would be wrong. Linux 5.15 has them all.
const NEEDED: InitFlags = InitFlags::FUSE_ATOMIC_O_TRUNC
    .union(InitFlags::FUSE_AUTO_INVAL_DATA)
    .union(InitFlags::FUSE_DONT_MASK)
    .union(InitFlags::FUSE_DO_READDIRPLUS)
    .union(InitFlags::FUSE_NO_OPENDIR_SUPPORT)
    .union(InitFlags::FUSE_POSIX_LOCKS)
    .union(InitFlags::FUSE_FLOCK_LOCKS);
/// Each of these saves round trips.
const WANTED: InitFlags = InitFlags::FUSE_PARALLEL_DIROPS
    .union(InitFlags::FUSE_CACHE_SYMLINKS)
    .union(InitFlags::FUSE_HANDLE_KILLPRIV_V2);
const LARGEST_WRITE: u32 = 1 << 20;

pub struct Adapter {
    view: Arc<View>,
    workers: Workers,
}

impl Adapter {
    pub fn new(view: Arc<View>, workers: Workers) -> Self {
        Self { view, workers }
    }

    fn turn(&self, request: &Request) -> Turn<'_> {
        self.workers.turn(Thread(request.pid()))
    }

    fn caller(&self, request: &Request) -> Arc<Caller> {
        self.view.callers.of(Thread(request.pid()))
    }

    fn remove(&self, call: (&Request, INodeNo, ReplyEmpty), name: OsString, is_folder: bool) {
        let parent = call.1;
        let work = move |view: &View, thread, _: &mut _| {
            view.remove(&view.callers.of(thread), (parent.0, &name), is_folder)
        };
        self.answer_or_ask(call, work, |reply, removed| match removed {
            Ok(_freed_afterwards) => reply.ok(),
            Err(error) => reply.error(error.into()),
        });
    }

    fn claim(
        &self,
        request: &Request,
        handle: FileHandle,
        lock: Lock,
        (whole_file, waits): (bool, bool),
        reply: ReplyEmpty,
    ) {
        match self.view.handles.get(handle.0) {
            Ok(handle) => {
                let (request, answer) = (
                    request.request_id().0,
                    Box::new(|outcome| done(reply, outcome)),
                );
                self.view.claim_lock(Claim {
                    request,
                    handle,
                    lock,
                    whole_file,
                    waits,
                    answer,
                });
            }
            Err(error) => reply.error(error.into()),
        }
    }
}

fn lock(owner: LockOwner, pid: u32, kind: i32, first: u64, last: u64) -> Lock {
    Lock {
        owner: owner.0,
        pid,
        kind,
        range: Range {
            first: first as i64,
            last: last as i64,
        },
    }
}

/// Requests that are left out get ENOSYS, after which the kernel does without them: `opendir`,
/// `tmpfile`, `poll`, `ioctl` and those for extended attributes.
impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let flags = NEEDED | WANTED & config.capabilities();
        (config.add_capabilities(flags))
            .map_err(|missing| io::Error::other(format!("the kernel's FUSE lacks {missing:?}")))?;
        let _ = config.set_max_write(LARGEST_WRITE);
        // Closes are sent in the background. Held back, each would keep a descriptor open here.
        let _ = config.set_max_background(64);
        Ok(())
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> Result<(), Errno> {
        self.view.locks.interrupt(request.0);
        Ok(())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let _turn = self.turn(request);
        let (thread, name) = (Thread(request.pid()), name.to_owned());
        let answer = move |view: &View, by: &Caller| match view.lookup(by, thread, parent.0, &name)
        {
            Ok(Lookup::Found(found)) => entry(reply, Ok(found)),
            Ok(Lookup::Missing(lifetime)) => replies::missing(reply, lifetime),
            Err(error) => reply.error(error.into()),
        };
        self.view
            .answer_lookup(&self.caller(request), parent.0, answer);
    }

    fn forget(&self, request: &Request, node: INodeNo, lookups: u64) {
        let _turn = self.turn(request);
        self.view.forget(node.0, lookups);
    }

    fn batch_forget(&self, request: &Request, nodes: &[Forget]) {
        let _turn = self.turn(request);
        (nodes.iter()).for_each(|it| self.view.forget(it.ino().0, it.nlookup()));
    }

    fn getattr(&self, request: &Request, node: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        let work = move |view: &View, thread, _: &mut _| view.attributes(thread, node.0);
        self.answer_or_ask((request, node, reply), work, attr);
    }

    /// The kernel asks this, from Linux 6.6 on, when a program wants the time of birth.
    fn statx(
        &self,
        request: &Request,
        node: INodeNo,
        _: Option<FileHandle>,
        _: u32,
        _: StatxMask,
        reply: ReplyStatx,
    ) {
        let work = move |view: &View, thread, _: &mut _| view.attributes_with_birth(thread, node.0);
        self.answer_or_ask((request, node, reply), work, replies::statx);
    }

    fn setattr(
        &self,
        request: &Request,
        node: INodeNo,
        mode: Option<u32>,
        owner: Option<u32>,
        group: Option<u32>,
        size: Option<u64>,
        accessed: Option<TimeOrNow>,
        modified: Option<TimeOrNow>,
        _: Option<SystemTime>,
        handle: Option<FileHandle>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<SystemTime>,
        _: Option<BsdFileFlags>,
        _: bool,
        reply: ReplyAttr,
    ) {
        let (accessed, modified, handle) = (
            accessed.map(time_spec),
            modified.map(time_spec),
            handle.map(|it| it.0),
        );
        let new = NewAttributes {
            mode,
            owner,
            group,
            size,
            accessed,
            modified,
        };
        let work = move |view: &View, thread, _: &mut _| {
            view.set_attributes(&view.callers.of(thread), node.0, &new, handle)
        };
        self.answer_or_ask((request, node, reply), work, attr);
    }

    fn readlink(&self, request: &Request, node: INodeNo, reply: ReplyData) {
        let work = move |view: &View, thread, _: &mut _| view.link_text(thread, node.0);
        self.answer_or_ask((request, node, reply), work, |reply, text| match text {
            Ok(text) => reply.data(text.as_bytes()),
            Err(error) => reply.error(error.into()),
        });
    }

    fn mknod(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        asked: u32,
        umask: u32,
        _: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let _turn = self.turn(request);
        entry(
            reply,
            self.view.make(
                &self.caller(request),
                (parent.0, name),
                New::Node(Mode { asked, umask }),
            ),
        );
    }

    fn mkdir(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        asked: u32,
        umask: u32,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let _turn = self.turn(request);
        entry(
            reply,
            self.view.make(
                &self.caller(request),
                (parent.0, name),
                New::Folder(Mode { asked, umask }),
            ),
        );
    }

    fn symlink(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        text: &Path,
        _: Owner,
        reply: ReplyEntry,
    ) {
        let _turn = self.turn(request);
        entry(
            reply,
            self.view
                .make(&self.caller(request), (parent.0, name), New::Symlink(text)),
        );
    }

    fn unlink(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.remove((request, parent, reply), name.into(), false);
    }

    fn rmdir(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEmpty) {
        self.remove((request, parent, reply), name.into(), true);
    }

    fn rename(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        new_parent: INodeNo,
        new_name: &OsStr,
        flags: RenameFlags,
        _: Option<Owner>,
        reply: ReplyEmpty,
    ) {
        let _turn = self.turn(request);
        let flags = nix::fcntl::RenameFlags::from_bits_retain(flags.bits());
        // Judging all that is in a large folder takes a while, with both parents locked.
        let is_folder = self.view.is_folder((parent.0, name));
        let _slow =
            is_folder.then(|| [parent, new_parent].map(|it| self.view.notices.slow_request(it.0)));
        done(
            reply,
            self.view.rename(
                &self.caller(request),
                (parent.0, name),
                (new_parent.0, new_name),
                flags,
            ),
        );
    }

    fn link(
        &self,
        request: &Request,
        node: INodeNo,
        parent: INodeNo,
        name: &OsStr,
        reply: ReplyEntry,
    ) {
        let _turn = self.turn(request);
        entry(
            reply,
            self.view
                .link(&self.caller(request), node.0, (parent.0, name)),
        );
    }

    fn open(&self, request: &Request, node: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let flags = OFlag::from_bits_retain(flags.0);
        let work = move |view: &View, thread, _: &mut _| view.open(thread, node.0, flags);
        self.answer_or_ask((request, node, reply), work, |reply, opened| match opened {
            Ok(opened) => reply.opened(FileHandle(opened.handle), opened.flags),
            Err(error) => reply.error(error.into()),
        });
    }

    fn create(
        &self,
        request: &Request,
        parent: INodeNo,
        name: &OsStr,
        asked: u32,
        umask: u32,
        flags: i32,
        _: bool,
        _: Owner,
        reply: ReplyCreate,
    ) {
        let _turn = self.turn(request);
        match self.view.create(
            &self.caller(request),
            (parent.0, name),
            Mode { asked, umask },
            OFlag::from_bits_retain(flags),
        ) {
            Ok((new, opened)) => {
                let (attr, lifetime) = entry_attributes(&new);
                let handle = FileHandle(opened.handle);
                reply.created_with_ttls(
                    &lifetime,
                    &new.lifetime.into(),
                    &attr,
                    Generation(0),
                    handle,
                    opened.flags,
                );
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn read(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        size: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let _turn = self.turn(request);
        match self.view.read(handle.0, offset, size as usize) {
            Ok(data) => reply.data(&data),
            Err(error) => reply.error(error.into()),
        }
    }

    fn write(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        data: &[u8],
        how: WriteFlags,
        flags: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyWrite,
    ) {
        let _turn = self.turn(request);
        let appends = flags.0 & libc::O_APPEND != 0 && !how.contains(WriteFlags::FUSE_WRITE_CACHE);
        written(
            reply,
            self.view
                .write(handle.0, (!appends).then_some(offset), data),
        );
    }

    fn flush(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
        reply: ReplyEmpty,
    ) {
        let _turn = self.turn(request);
        self.view
            .close(handle.0, owner.0, Box::new(|outcome| done(reply, outcome)));
    }

    fn release(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        let _turn = self.turn(request);
        self.view.release(handle.0);
        reply.ok();
    }

    fn fsync(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        data_only: bool,
        reply: ReplyEmpty,
    ) {
        let _turn = self.turn(request);
        done(reply, self.view.sync(handle.0, data_only));
    }

    fn opendir(&self, _: &Request, _: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        reply.error(Errno::ENOSYS);
    }

    fn readdirplus(
        &self,
        request: &Request,
        node: INodeNo,
        _: FileHandle,
        position: u64,
        reply: ReplyDirectoryPlus,
    ) {
        let work = move |view: &View, thread, reply: &mut ReplyDirectoryPlus| {
            view.list(thread, node.0, position, |position, name, found| {
                let (attr, lifetime) = entry_attributes(found);
                let kept = found.lifetime.into();
                !reply.add_with_ttls(
                    attr.ino,
                    position,
                    name,
                    &lifetime,
                    &kept,
                    &attr,
                    Generation(0),
                )
            })
        };
        let view = self.view.clone();
        self.answer_or_ask((request, node, reply), work, move |reply, listed| {
            let was_last = !matches!(listed, Ok(false));
            match listed {
                Ok(_) => reply.ok(),
                Err(error) => reply.error(error.into()),
            }
            view.page_sent(node.0, was_last);
        });
    }

    fn fsyncdir(
        &self,
        request: &Request,
        node: INodeNo,
        _: FileHandle,
        _: bool,
        reply: ReplyEmpty,
    ) {
        let _turn = self.turn(request);
        done(reply, self.view.sync_folder(node.0));
    }

    fn statfs(&self, request: &Request, node: INodeNo, reply: ReplyStatfs) {
        let _turn = self.turn(request);
        replies::statfs(reply, self.view.volume_statistics(node.0));
    }

    fn access(&self, request: &Request, node: INodeNo, wanted: AccessFlags, reply: ReplyEmpty) {
        let wanted = nix::unistd::AccessFlags::from_bits_truncate(wanted.bits());
        let work = move |view: &View, thread, _: &mut _| {
            view.check_access(&view.callers.of(thread), node.0, wanted)
        };
        self.answer_or_ask((request, node, reply), work, done);
    }

    fn getlk(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
        first: u64,
        last: u64,
        kind: i32,
        pid: u32,
        reply: ReplyLock,
    ) {
        match self.view.handles.get(handle.0) {
            Ok(handle) => {
                let answer = Box::new(|found| replies::lock(reply, found));
                self.view
                    .locks
                    .test(handle, lock(owner, pid, kind, first, last), answer);
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn setlk(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
        first: u64,
        last: u64,
        kind: i32,
        pid: u32,
        waits: bool,
        reply: ReplyEmpty,
    ) {
        self.claim(
            request,
            handle,
            lock(owner, pid, kind, first, last),
            (false, waits),
            reply,
        );
    }

    fn flock(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        owner: LockOwner,
        kind: i32,
        pid: u32,
        waits: bool,
        reply: ReplyEmpty,
    ) {
        self.claim(
            request,
            handle,
            lock(owner, pid, kind, 0, 0),
            (true, waits),
            reply,
        );
    }

    fn fallocate(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        length: u64,
        mode: i32,
        reply: ReplyEmpty,
    ) {
        let _turn = self.turn(request);
        done(
            reply,
            self.view
                .allocate(handle.0, mode, offset as i64, length as i64),
        );
    }

    fn lseek(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: i64,
        whence: i32,
        reply: ReplyLseek,
    ) {
        let _turn = self.turn(request);
        let whence = match whence {
            libc::SEEK_DATA => nix::unistd::Whence::SeekData,
            libc::SEEK_HOLE => nix::unistd::Whence::SeekHole,
            _ => return reply.error(Errno::EINVAL),
        };
        match self.view.seek(handle.0, offset, whence) {
            Ok(position) => reply.offset(position),
            Err(error) => reply.error(error.into()),
        }
    }

    fn copy_file_range(
        &self,
        request: &Request,
        _: INodeNo,
        from: FileHandle,
        from_offset: u64,
        _: INodeNo,
        to: FileHandle,
        to_offset: u64,
        length: u64,
        _: CopyFileRangeFlags,
        reply: ReplyWrite,
    ) {
        let _turn = self.turn(request);
        let length = length.min(1 << 30) as usize;
        written(
            reply,
            self.view.copy(
                (from.0, from_offset as i64),
                (to.0, to_offset as i64),
                length,
            ),
        );
    }
}
