//! Reading and changing a file's attributes.

use std::io;
use std::os::fd::AsFd;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmodat, fstat};
use nix::sys::time::TimeSpec;
use nix::unistd::{AccessFlags, faccessat, getegid, geteuid, truncate};

use super::journal::without_set_id;
use super::{Files, Located, OpenFile, Stat, by_descriptor, is_reserved, sys};
use crate::gate::{Caller, HostPath, Permit, Request, Revision, Waiting};
use crate::policy::Access;

#[derive(Debug, Default, Clone, Copy)]
pub struct NewAttributes {
    pub mode: Option<u32>,
    pub owner: Option<u32>,
    pub group: Option<u32>,
    pub size: Option<u64>,
    pub accessed: Option<TimeSpec>,
    pub modified: Option<TimeSpec>,
}

impl NewAttributes {
    /// What its event has for a detail. `None` if it asks for nothing.
    pub fn name(&self) -> Option<&'static str> {
        [
            (self.size.is_some(), "truncate"),
            (self.owner.or(self.group).is_some(), "chown"),
            (self.mode.is_some(), "chmod"),
            (self.times().is_some(), "utimes"),
        ]
        .into_iter()
        .find_map(|(asked, name)| asked.then_some(name))
    }

    fn times(&self) -> Option<[TimeSpec; 2]> {
        self.accessed.or(self.modified)?;
        Some([self.accessed, self.modified].map(|it| it.unwrap_or(TimeSpec::UTIME_OMIT)))
    }
}

impl Files {
    /// If the sandbox sees another kind of file than `stat` says, what it sees: a redacted name reads
    /// as a stub, wherever it would lead.
    pub fn disguised(&self, path: &HostPath, mut stat: FileStat) -> Option<FileStat> {
        let kind = stat.kind();
        (!stat.is_dir() && !stat.is_file() && self.gate.access(path, kind) == Access::Stub).then(
            || {
                stat.st_mode = libc::S_IFREG | 0o600;
                stat.st_size = self.stub(path, kind).len() as i64;
                stat
            },
        )
    }

    /// `access(2)`: what the policy and the host would both allow.
    pub fn check_access(
        &self,
        by: &Caller,
        (path, file): (&HostPath, &Located),
        wanted: AccessFlags,
    ) -> io::Result<()> {
        let request = Request::new(by, Op::Stat, path, file.stat.kind());
        if wanted.contains(AccessFlags::W_OK) {
            let request = request.detail("is writable?");
            self.gate.write(request.revising(Revision::Unchanged))?;
        } else if !is_reserved(path) {
            self.gate.read(request.waiting(Waiting::Allowed))?;
        }
        self.may_access(file, wanted)
    }

    /// What the host's permissions alone allow.
    pub(super) fn may_access(&self, file: &Located, wanted: AccessFlags) -> io::Result<()> {
        let file = by_descriptor(&file.fd);
        Ok(faccessat(AT_FDCWD, &file, wanted, AtFlags::AT_EACCESS)?)
    }

    /// Gives the state afterwards, which is of another file if this has made a private copy.
    /// `through` is the open file that a change of size is made through, if any.
    pub fn set_attributes(
        &self,
        by: &Caller,
        (path, file): (&HostPath, &Located<impl AsFd>),
        new: &NewAttributes,
        through: Option<&OpenFile>,
    ) -> io::Result<FileStat> {
        let request = Request::new(by, Op::Write, path, file.stat.kind())
            .detail(new.name().unwrap_or_default())
            .waiting(Waiting::Allowed);
        let permit = self.gate.write(match new.size {
            Some(_) => self.routed_keeping_masks(request),
            None => self.routed(request).revising(Revision::Unchanged),
        })?;
        // Every file is shown as the user's, and no other owner exists inside.
        if new.owner.is_some_and(|uid| uid != geteuid().as_raw())
            || new.group.is_some_and(|gid| gid != getegid().as_raw())
        {
            return Err(Errno::EPERM.into());
        }
        let mode = new.mode.map(|it| without_set_id(it, file.stat.is_dir()));
        let permit = match permit {
            Permit::Host(permit) => permit,
            // A private copy of a folder would hide all that is in the host's.
            Permit::Private(_) if file.stat.is_dir() && self.copy_of(path).is_none() => {
                return match mode.is_none_or(|mode| mode == file.stat.st_mode & 0o7777) {
                    true => Ok(file.stat),
                    false => Err(Errno::EACCES.into()),
                };
            }
            Permit::Private(permit) => {
                // A descriptor can outlive its name, which may be another file's by now.
                if self.stat(path)?.map(|it| it.identity()) != Some(file.stat.identity()) {
                    return Err(Errno::ESTALE.into());
                }
                let copy = self.private_copy(by, &permit, new.size == Some(0))?;
                return self.set_private_attributes(
                    &copy,
                    &NewAttributes { mode, ..*new },
                    through,
                );
            }
        };
        // The size comes first, as the one that can fail where the others would not.
        match (new.size, through) {
            (Some(size), Some(open)) => self.change_content(open, |it| it.set_len(size))?.0,
            (Some(size), None) => self.journal.truncate(by, &permit, file, size)?,
            (None, _) => {}
        }
        if let Some(mode) = mode {
            self.journal.set_mode(by, &permit, file, mode)?;
        }
        if let Some(times) = new.times() {
            self.journal.set_times(&permit, file, times)?;
        }
        Ok(fstat(&file.fd)?)
    }

    fn set_private_attributes(
        &self,
        copy: &Located,
        new: &NewAttributes,
        through: Option<&OpenFile>,
    ) -> io::Result<FileStat> {
        let name = by_descriptor(&copy.fd);
        match (new.size, through) {
            (Some(size), Some(open)) if open.stat.identity() == copy.stat.identity() => {
                self.change_content(open, |it| it.set_len(size))?;
            }
            (Some(size), _) => truncate(&name, size as i64)?,
            (None, _) => {}
        }
        if let Some(mode) = new.mode {
            let mode = Mode::from_bits_truncate(mode & 0o777);
            fchmodat(AT_FDCWD, &name, mode, FchmodatFlags::FollowSymlink)?;
        }
        if let Some(times) = new.times() {
            sys::set_times(&copy.fd, times)?;
        }
        Ok(fstat(&copy.fd)?)
    }
}

/// Leaves only what the kernel needs in order to go on: the type and the permissions.
pub fn blank(stat: &mut FileStat) {
    (stat.st_size, stat.st_blocks, stat.st_nlink) = (0, 0, 1);
    (stat.st_atime, stat.st_mtime, stat.st_ctime) = (0, 0, 0);
    (stat.st_atime_nsec, stat.st_mtime_nsec, stat.st_ctime_nsec) = (0, 0, 0);
}
