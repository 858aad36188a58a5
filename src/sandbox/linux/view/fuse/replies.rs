//! The view's answers, in the protocol's terms.

use std::io;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fuser::{
    FileAttr, FileType, Generation, INodeNo, ReplyAttr, ReplyEmpty, ReplyEntry, ReplyLock,
    ReplyStatfs, ReplyStatx, ReplyWrite, StatxAttr, TimeOrNow,
};
use nix::sys::stat::FileStat;
use nix::sys::statvfs::Statvfs;
use nix::sys::time::TimeSpec;
use nix::unistd::{getegid, geteuid};

use crate::files::Stat;
use crate::sandbox::linux::view::attributes::Attributes;
use crate::sandbox::linux::view::locks::Lock;
use crate::sandbox::linux::view::lookup::Entry;
use crate::sandbox::linux::view::volumes::Lifetime;

/// Every file is shown as the user's: the kernel lets nobody write one whose owner is not mapped.
static OWNER: LazyLock<(u32, u32)> = LazyLock::new(|| (geteuid().as_raw(), getegid().as_raw()));

const NOTHING: FileAttr = FileAttr {
    ino: INodeNo(0),
    size: 0,
    blocks: 0,
    atime: UNIX_EPOCH,
    mtime: UNIX_EPOCH,
    ctime: UNIX_EPOCH,
    crtime: UNIX_EPOCH,
    kind: FileType::RegularFile,
    perm: 0,
    nlink: 0,
    uid: 0,
    gid: 0,
    rdev: 0,
    blksize: 0,
    flags: 0,
};

pub fn done(reply: ReplyEmpty, outcome: io::Result<()>) {
    match outcome {
        Ok(()) => reply.ok(),
        Err(error) => reply.error(error.into()),
    }
}

pub fn written(reply: ReplyWrite, outcome: io::Result<usize>) {
    match outcome {
        Ok(count) => reply.written(count as u32),
        Err(error) => reply.error(error.into()),
    }
}

pub fn attr(reply: ReplyAttr, outcome: io::Result<Attributes>) {
    match outcome {
        Ok(it) => reply.attr(&it.lifetime.into(), &file_attr(it.number, &it.stat)),
        Err(error) => reply.error(error.into()),
    }
}

pub fn statx(reply: ReplyStatx, outcome: io::Result<(Attributes, Option<SystemTime>)>) {
    match outcome {
        Ok((it, btime)) => {
            let attr = file_attr(it.number, &it.stat).into();
            reply.statx(&it.lifetime.into(), &StatxAttr { btime, ..attr });
        }
        Err(error) => reply.error(error.into()),
    }
}

pub fn entry(reply: ReplyEntry, outcome: io::Result<Entry>) {
    match outcome {
        Ok(entry) => {
            let (attr, lifetime) = entry_attributes(&entry);
            reply.entry_with_ttls(&lifetime, &entry.lifetime.into(), &attr, Generation(0));
        }
        Err(error) => reply.error(error.into()),
    }
}

/// An entry for node 0 is how "no such file" gets a lifetime.
pub fn missing(reply: ReplyEntry, lifetime: Lifetime) {
    reply.entry(&lifetime.into(), &NOTHING, Generation(0));
}

/// In an entry, fuser has one number for both the node and the inode. Where they differ the
/// attributes get no lifetime, so that the kernel asks for the true ones before it shows any.
pub fn entry_attributes(entry: &Entry) -> (FileAttr, Duration) {
    let Attributes {
        stat,
        number,
        lifetime,
    } = &entry.attributes;
    let lifetime = if *number == entry.id {
        *lifetime
    } else {
        Lifetime::None
    };
    (file_attr(entry.id, stat), lifetime.into())
}

pub fn lock(reply: ReplyLock, outcome: io::Result<Option<Lock>>) {
    match outcome {
        Ok(Some(it)) => reply.locked(it.range.first as u64, it.range.last as u64, it.kind, it.pid),
        Ok(None) => reply.locked(0, 0, libc::F_UNLCK, 0),
        Err(error) => reply.error(error.into()),
    }
}

pub fn statfs(reply: ReplyStatfs, outcome: io::Result<Statvfs>) {
    match outcome {
        Ok(it) => reply.statfs(
            it.blocks(),
            it.blocks_free(),
            it.blocks_available(),
            it.files(),
            it.files_free(),
            it.block_size() as u32,
            it.name_max() as u32,
            it.fragment_size() as u32,
        ),
        Err(error) => reply.error(error.into()),
    }
}

fn file_attr(number: u64, stat: &FileStat) -> FileAttr {
    FileAttr {
        ino: INodeNo(number),
        size: stat.st_size as u64,
        blocks: stat.st_blocks as u64,
        atime: system_time(stat.st_atime, stat.st_atime_nsec),
        mtime: system_time(stat.st_mtime, stat.st_mtime_nsec),
        ctime: system_time(stat.st_ctime, stat.st_ctime_nsec),
        kind: match stat.format() {
            libc::S_IFDIR => FileType::Directory,
            libc::S_IFLNK => FileType::Symlink,
            libc::S_IFIFO => FileType::NamedPipe,
            libc::S_IFSOCK => FileType::Socket,
            libc::S_IFCHR => FileType::CharDevice,
            libc::S_IFBLK => FileType::BlockDevice,
            _ => FileType::RegularFile,
        },
        perm: (stat.st_mode & 0o7777) as u16,
        nlink: stat.st_nlink as u32,
        uid: OWNER.0,
        gid: OWNER.1,
        rdev: stat.st_rdev as u32,
        blksize: stat.st_blksize as u32,
        ..NOTHING
    }
}

fn system_time(seconds: i64, nanoseconds: i64) -> SystemTime {
    let whole = Duration::from_secs(seconds.unsigned_abs());
    let time = if seconds < 0 {
        UNIX_EPOCH.checked_sub(whole)
    } else {
        UNIX_EPOCH.checked_add(whole)
    };
    time.and_then(|time| time.checked_add(Duration::from_nanos(nanoseconds as u64)))
        .unwrap_or(UNIX_EPOCH)
}

pub fn time_spec(time: TimeOrNow) -> TimeSpec {
    let TimeOrNow::SpecificTime(time) = time else {
        return TimeSpec::UTIME_NOW;
    };
    let nanoseconds = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos() as i128,
        Err(before) => -(before.duration().as_nanos() as i128),
    };
    TimeSpec::new(
        nanoseconds.div_euclid(1_000_000_000) as i64,
        nanoseconds.rem_euclid(1_000_000_000) as i64,
    )
}
