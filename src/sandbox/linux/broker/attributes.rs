//! Reading and changing a file's attributes for the caller.

use std::ffi::c_int;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags, OFlag};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmodat, major, minor};
use nix::sys::time::TimeSpec;
use nix::unistd::{AccessFlags, faccessat, getegid, geteuid};

use super::descriptors::Opened;
use super::request::{DONE, Name, Outcome, Reply, Request};
use super::require;
use super::system::may_open;
use super::walk::{Follow, Place};
use crate::files::{Located, NewAttributes, Stat, blank, by_descriptor};
use crate::sandbox::linux::sys;

type Times = [TimeSpec; 2];

impl Request<'_> {
    pub fn stat(&self, name: Name, buffer: u64) -> Outcome {
        let (stat, _) = self.attributes(&name, false)?;
        self.write(buffer, sys::bytes_of_stat(&stat)).and(DONE)
    }

    pub fn statx(&self, name: Name, mask: c_int, buffer: u64) -> Outcome {
        let (stat, born) = self.attributes(&name, mask as u32 & libc::STATX_BTIME != 0)?;
        self.write(buffer, &as_statx(&stat, born)).and(DONE)
    }

    /// With the time of birth, if that is wanted and known.
    fn attributes(
        &self,
        name: &Name,
        with_birth: bool,
    ) -> io::Result<(FileStat, Option<Duration>)> {
        let born = |link: &Path| {
            let about = with_birth.then(|| link.metadata())?.ok()?;
            about.created().ok()?.duration_since(UNIX_EPOCH).ok()
        };
        if name.is_descriptor() && name.at != libc::AT_FDCWD {
            let own = self.stat_of(name.at)?;
            return Ok(match self.stood_in_for(name.at, &own) {
                Some(real) => (real, None),
                None => (own, born(&self.link_for(name.at))),
            });
        }
        let _paths = self.keep_paths()?;
        let place = self.find(name, Op::Stat)?;
        self.look_at(&place)?;
        let mut stat = self.shown(&place)?;
        match &place {
            // A folder on the way to a file that the user may be asked about.
            Place::File(path, _)
                if self.broker.gate.asks() && self.broker.files.is_hidden(path, stat.kind()) =>
            {
                blank(&mut stat);
                Ok((stat, None))
            }
            _ => Ok((stat, born(&by_descriptor(&place.file()?.fd)))),
        }
    }

    /// Programs compare `fstat` with `stat`, so a stand-in has the attributes of its file.
    fn stood_in_for(&self, fd: c_int, own: &FileStat) -> Option<FileStat> {
        (own.st_nlink == 0 && own.is_file()).then_some(())?;
        let _paths = self.keep_paths().ok()?;
        let Opened::Named(path) = self.opened(fd, Op::Stat.into()).ok()? else {
            return None;
        };
        let place = self.walk(&path, Follow::Never, Op::Stat.into()).ok()?;
        if matches!(&place, Place::File(path, it) if self.broker.files.is_hidden(path, it.stat.kind()))
        {
            return None;
        }
        let mut real = self.shown(&place).ok()?;
        if own.st_size > 0 {
            real.st_size = own.st_size;
        }
        Some(real)
    }

    pub fn access(&self, name: Name, wanted: c_int) -> Outcome {
        let wanted = AccessFlags::from_bits(wanted).ok_or(Errno::EINVAL)?;
        let (broker, to_write) = (self.broker, wanted.contains(AccessFlags::W_OK));
        let _paths = self.keep_paths()?;
        match &self.find(&name, Op::Stat)? {
            Place::File(path, file) if to_write || !broker.gate.is_read_directly(path) => {
                broker.files.check_access(&self.by, (path, file), wanted)?;
            }
            Place::System(path, file) if to_write && !may_open(path, &file.stat, true) => {
                return Err(Errno::EACCES.into());
            }
            place => {
                let file = by_descriptor(&place.file()?.fd);
                faccessat(AT_FDCWD, &file, wanted, AtFlags::empty())?;
            }
        }
        DONE
    }

    pub fn read_link(&self, name: Name, buffer: u64, room: c_int) -> Outcome {
        let _paths = self.keep_paths()?;
        let is_descriptor = name.is_descriptor();
        let place = self.find(&name.following(Follow::IfFolder), Op::Stat)?;
        self.look_at(&place)?;
        let text = match &place {
            _ if is_descriptor && !self.is_symlink(&place) => return Err(Errno::ENOENT.into()),
            _ if room <= 0 || !self.is_symlink(&place) => return Err(Errno::EINVAL.into()),
            Place::System(path, link) => self.system_link_text(path, link)?.into(),
            place => place.file()?.link_text()?,
        };
        let text = &text.as_bytes()[..text.len().min(room as usize)];
        self.write(buffer, text)?;
        Ok(Reply::Value(text.len() as i64))
    }

    pub fn volume_statistics(&self, name: Name, buffer: u64) -> Outcome {
        let _paths = self.keep_paths()?;
        let place = self.find(&name, Op::Stat)?;
        self.look_at(&place)?;
        (self.write(buffer, &sys::volume_statistics(&place.file()?.fd)?)).and(DONE)
    }

    pub fn working_folder(&self, buffer: u64, room: u64) -> Outcome {
        let _paths = self.keep_paths()?;
        let path = self.folder_of(libc::AT_FDCWD)?;
        // A thread that has raced `chdir` can stand in a hidden folder.
        self.walk(&path, Follow::Never, Op::Stat.into())?.file()?;
        let text = [path.as_os_str().as_bytes(), b"\0"].concat();
        require(text.len() as u64 <= room, Errno::ERANGE)?;
        self.write(buffer, &text)?;
        Ok(Reply::Value(text.len() as i64))
    }

    pub fn set_mode(&self, name: Name, mode: c_int) -> Outcome {
        if !name.is_descriptor() {
            self.broker.settle_writers();
        }
        self.change(&name, |file| {
            require(file.format() != libc::S_IFLNK, Errno::EOPNOTSUPP)?;
            Ok(NewAttributes {
                mode: Some(mode as u32 & 0o7777),
                ..Default::default()
            })
        })
    }

    /// Owners never change inside. Naming the user, or the owner that the file has, is no change.
    pub fn set_owner(&self, name: Name, owner: c_int, group: c_int) -> Outcome {
        let asked = |id: c_int, present: u32, own: u32| match id as u32 {
            u32::MAX => None,
            id => Some(if id == present { own } else { id }),
        };
        self.change(&name, |file| {
            Ok(NewAttributes {
                owner: asked(owner, file.st_uid, geteuid().as_raw()),
                group: asked(group, file.st_gid, getegid().as_raw()),
                ..Default::default()
            })
        })
    }

    pub fn set_times(&self, name: Name, times: Times) -> Outcome {
        let [accessed, modified] = times.map(|it| (it.tv_nsec() != libc::UTIME_OMIT).then_some(it));
        self.change(&name, |_| {
            Ok(NewAttributes {
                accessed,
                modified,
                ..Default::default()
            })
        })
    }

    /// It is done through an open file, so that it joins the edit of any other writer.
    pub fn truncate(&self, name: Name, size: u64) -> Outcome {
        require(size as i64 >= 0, Errno::EINVAL)?;
        let broker = self.broker;
        broker.settle_writers();
        let paths = self.keep_paths()?;
        let place = self.find(&name, Op::Write)?;
        let file = match (self.shown(&place)?.format(), &place) {
            (libc::S_IFDIR, _) => return Err(Errno::EISDIR.into()),
            (libc::S_IFREG, Place::File(path, file)) => {
                let open = self.open_file(path, file, OFlag::O_WRONLY)?;
                broker.start_writer(open, path, OFlag::O_WRONLY)?
            }
            _ => return Err(Errno::EINVAL.into()),
        };
        let truncated = std::fs::File::from(file).set_len(size);
        drop(paths);
        broker.settle_writers();
        truncated.and(DONE)
    }

    fn change(
        &self,
        name: &Name,
        asked: impl FnOnce(&FileStat) -> nix::Result<NewAttributes>,
    ) -> Outcome {
        let _paths = self.keep_paths()?;
        let place = self.find(name, Op::Write)?;
        let new = asked(&self.shown(&place)?)?;
        match &place {
            _ if new.name().is_none() => {}
            Place::File(path, file) => {
                (self.broker.files).set_attributes(&self.by, (path, file), &new, None)?;
            }
            Place::System(path, file) if self.broker.devices.is_own_terminal(path) => {
                change_unrecorded(file, &new)?;
            }
            Place::Nameless(file) if file.stat.st_nlink == 0 => change_unrecorded(file, &new)?,
            // Servers set the mode of a socket before they bind it.
            Place::Nameless(file)
                if matches!(file.stat.format(), libc::S_IFSOCK | libc::S_IFIFO) => {}
            // As by `touch /dev/null`. The times of these mean nothing.
            Place::System(..) | Place::Nameless(_) if new.mode.is_none() => {}
            _ => return Err(Errno::EPERM.into()),
        }
        DONE
    }

    /// Two pairs of seconds and a fraction, which counts in `unit` nanoseconds.
    pub fn times(&self, number: usize, unit: i64) -> io::Result<Times> {
        let Some([a, b, c, d]) = self.words(number)? else {
            return Ok([TimeSpec::UTIME_NOW; 2]);
        };
        let time = |seconds, fraction: i64| match fraction.saturating_mul(unit) {
            nanos @ (0..1_000_000_000 | libc::UTIME_NOW | libc::UTIME_OMIT) => {
                Ok(TimeSpec::new(seconds, nanos))
            }
            _ => Err(Errno::EINVAL),
        };
        Ok([time(a, b)?, time(c, d)?])
    }

    #[cfg(target_arch = "x86_64")]
    pub fn whole_seconds(&self, number: usize) -> io::Result<Times> {
        let times = self.words(number)?;
        Ok(times.map_or([TimeSpec::UTIME_NOW; 2], |it| {
            it.map(|it| TimeSpec::new(it, 0))
        }))
    }

    /// The 64-bit words that an argument points to. `None` if it is null.
    fn words<const N: usize>(&self, number: usize) -> io::Result<Option<[i64; N]>> {
        let address @ 1.. = self.arg(number) else {
            return Ok(None);
        };
        let bytes = self.read(address, 8 * N)?;
        let words = bytes.as_chunks().0;
        Ok(Some(std::array::from_fn(|it| {
            i64::from_ne_bytes(words[it])
        })))
    }
}

/// For what is no file of the user's.
fn change_unrecorded(file: &Located, new: &NewAttributes) -> nix::Result<()> {
    let name = by_descriptor(&file.fd);
    if let Some(mode) = new.mode {
        let mode = Mode::from_bits_truncate(mode & 0o777);
        fchmodat(AT_FDCWD, &name, mode, FchmodatFlags::FollowSymlink)?;
    }
    let [accessed, modified] =
        [new.accessed, new.modified].map(|it| it.unwrap_or(TimeSpec::UTIME_OMIT));
    let follow = nix::sys::stat::UtimensatFlags::FollowSymlink;
    nix::sys::stat::utimensat(AT_FDCWD, &name, &accessed, &modified, follow)
}

/// The kernel's `struct statx`, which is laid out alike on every architecture.
fn as_statx(stat: &FileStat, born: Option<Duration>) -> Vec<u8> {
    let mask = libc::STATX_BASIC_STATS | born.map_or(0, |_| libc::STATX_BTIME);
    let born = born.unwrap_or_default();
    let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
    let device = |number| pair(major(number) as u32, minor(number) as u32);
    #[rustfmt::skip]
    let words = [
        pair(mask, stat.st_blksize as u32), 0,
        pair(stat.st_nlink as u32, stat.st_uid), pair(stat.st_gid, stat.st_mode),
        stat.st_ino, stat.st_size as u64, stat.st_blocks as u64, 0,
        stat.st_atime as u64, stat.st_atime_nsec as u64,
        born.as_secs(), born.subsec_nanos().into(),
        stat.st_ctime as u64, stat.st_ctime_nsec as u64,
        stat.st_mtime as u64, stat.st_mtime_nsec as u64,
        device(stat.st_rdev), device(stat.st_dev),
    ];
    let mut bytes = words.map(u64::to_le_bytes).concat();
    bytes.resize(size_of::<libc::statx>(), 0);
    bytes
}
