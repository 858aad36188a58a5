//! Reading and changing a node's attributes.

use std::io;
use std::os::fd::AsFd;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::sys::stat::{FchmodatFlags, FileStat, Mode, fchmodat};
use nix::sys::statvfs::{Statvfs, fstatvfs};
use nix::sys::time::TimeSpec;
use nix::unistd::{AccessFlags, faccessat, getegid, geteuid, truncate};

use super::View;
use super::host::Located;
use super::layout::is_reserved;
use super::nodes::{Id, Pin, ROOT};
use super::stat::{Stat, kind_of};
use super::veil::blank;
use super::volumes::Lifetime;
use crate::gate::{Caller, HostPath, Patience, Request, Revision};
use crate::policy::Access;
use crate::sandbox::linux::process::{Thread, by_descriptor};
use crate::sandbox::linux::sys;

pub struct Attributes {
    pub stat: FileStat,
    /// The inode number to show.
    pub number: u64,
    pub lifetime: Lifetime,
}

#[derive(Default)]
pub struct Change {
    pub mode: Option<u32>,
    pub owner: Option<u32>,
    pub group: Option<u32>,
    pub size: Option<u64>,
    pub accessed: Option<TimeSpec>,
    pub modified: Option<TimeSpec>,
    /// The open file that it is made through, if the kernel says.
    pub handle: Option<u64>,
}

impl View {
    /// The file that a node stands for: at its path or, failing that, through a handle.
    pub(super) fn reach(&self, id: Id) -> io::Result<(HostPath, Located)> {
        let mut nodes = self.nodes.lock();
        let path = nodes.host_path(id)?;
        let node = nodes.get(id)?;
        let (identity, pinned, handle) = (
            node.identity,
            node.pin != Pin::None,
            node.handles.first().cloned(),
        );
        drop(nodes);
        match (self.host.locate(&path), handle) {
            (Ok(found), _) if found.stat.identity() == identity => Ok((path, found)),
            (Ok(found), _) if pinned && found.stat.format() == identity.format => {
                self.nodes
                    .lock()
                    .get(id)?
                    .become_file(found.stat.identity());
                self.watch(id, &path);
                Ok((path, found))
            }
            (_, Some(handle)) => Ok((
                path,
                Located::new(handle.file.as_fd().try_clone_to_owned()?)?,
            )),
            _ => Err(Errno::ESTALE.into()),
        }
    }

    pub(super) fn attributes(&self, thread: Thread, id: Id) -> io::Result<Attributes> {
        let _paths = self.paths.read();
        self.unveil(thread, id)?;
        self.current_attributes(id)
    }

    pub(super) fn current_attributes(&self, id: Id) -> io::Result<Attributes> {
        let error = match self.reach(id) {
            Ok((path, found)) => return self.describe(id, &path, found.stat),
            Err(error) => error,
        };
        // A removed folder can still be someone's working folder.
        let format = self
            .nodes
            .lock()
            .get(id)
            .ok()
            .filter(|it| !it.linked)
            .ok_or(error)?
            .identity
            .format;
        let mut stat = self.reach(ROOT)?.1.stat;
        (stat.st_mode, stat.st_nlink, stat.st_size, stat.st_blocks) = (format | 0o700, 0, 0, 0);
        Ok(Attributes {
            stat,
            number: id,
            lifetime: Lifetime::None,
        })
    }

    /// What the kernel is told of a node whose file has this `stat`.
    pub(super) fn describe(
        &self,
        id: Id,
        path: &HostPath,
        mut stat: FileStat,
    ) -> io::Result<Attributes> {
        let number = self
            .volume(path, &stat)
            .map_or(id, |volume| volume.number(&stat));
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id)?;
        node.told = Some(stat.stamp());
        let watched = if stat.is_dir() { id } else { node.parent };
        // A change by way of another name raises no event in this one's folder.
        let alone = stat.is_dir() || stat.st_nlink == 1 && !self.handles.has_stray(stat.identity());
        let mut lifetime = match node.linked && alone {
            true => nodes
                .folder(watched)
                .ok()
                .and_then(|it| it.lifetime)
                .unwrap_or(Lifetime::None),
            false => Lifetime::None,
        };
        drop(nodes);
        if !stat.is_dir() && !stat.is_file() && self.gate.access(path, stat.kind()) == Access::Stub
        {
            // A redacted name reads as a stub, wherever it would lead.
            stat.st_mode = libc::S_IFREG | 0o600;
            stat.st_size = self.stub(path, stat.kind()).len() as i64;
            lifetime = Lifetime::None;
        }
        if self.gate.is_fleeting(path, stat.kind()) {
            lifetime = Lifetime::None;
            if self.veiled(id).is_some() {
                self.nodes.lock().get(id)?.told = None;
                blank(&mut stat);
            }
        }
        Ok(Attributes {
            stat,
            number,
            lifetime,
        })
    }

    pub(super) fn link_text(&self, thread: Thread, id: Id) -> io::Result<std::ffi::OsString> {
        let _paths = self.paths.read();
        self.unveil(thread, id)?;
        self.reach(id)?.1.link_text()
    }

    pub(super) fn volume_statistics(&self, id: Id) -> io::Result<Statvfs> {
        let _paths = self.paths.read();
        Ok(fstatvfs(self.reach(id)?.1.fd)?)
    }

    /// `access(2)`: what the policy and the host would both allow.
    pub(super) fn check_access(&self, by: &Caller, id: Id, wanted: AccessFlags) -> io::Result<()> {
        let _paths = self.paths.read();
        let (path, found) = self.reach(id)?;
        let request = Request::new(by, Op::Stat, &path, found.stat.kind());
        if wanted.contains(AccessFlags::W_OK) {
            self.gate
                .write(request.detail("is writable?").revising(Revision::Unchanged))?;
        } else if !is_reserved(&path) {
            self.gate.read(request.patience(Patience::Waits))?;
        }
        Ok(faccessat(
            AT_FDCWD,
            &by_descriptor(&found.fd),
            wanted,
            AtFlags::empty(),
        )?)
    }

    pub(super) fn change_attributes(
        &self,
        by: &Caller,
        id: Id,
        change: &Change,
    ) -> io::Result<Attributes> {
        let _paths = self.paths.read();
        let Some(detail) = change.name().filter(|_| !self.callers.is_keeper(by)) else {
            return self.current_attributes(id);
        };
        let (path, found) = self.reach(id)?;
        let revision = if change.size.is_some() {
            Revision::Unknown
        } else {
            Revision::Unchanged
        };
        let request = Request::new(by, Op::Write, &path, kind_of(found.stat.format()));
        let request = request.detail(detail).patience(Patience::Waits);
        let permit = self.gate.write(request.revising(revision))?;

        // Every file is shown as the user's, and no other owner exists inside.
        if change.owner.is_some_and(|uid| uid != geteuid().as_raw())
            || change.group.is_some_and(|gid| gid != getegid().as_raw())
        {
            return Err(Errno::EPERM.into());
        }
        let file = by_descriptor(&found.fd);
        if let Some(mode) = change.mode {
            let mode = Mode::from_bits_truncate(harmless(mode, found.stat.is_dir()));
            fchmodat(AT_FDCWD, &file, mode, FchmodatFlags::FollowSymlink)?;
        }
        match (change.size, change.handle) {
            (Some(size), Some(handle)) => {
                self.overwrite(&*self.handles.get(handle)?, |file| file.set_len(size))?;
            }
            (Some(size), None) => {
                self.end_edits(id);
                self.edit_at_once(by, &permit, &found, || Ok(truncate(&file, size as i64)?))?;
            }
            (None, _) => {}
        }
        if change.accessed.is_some() || change.modified.is_some() {
            let [accessed, modified] =
                [change.accessed, change.modified].map(|it| it.unwrap_or(TimeSpec::UTIME_OMIT));
            sys::set_times(&found.fd, [accessed, modified])?;
        }
        let stat = self.note_own_change(id, &found.fd)?;
        self.describe(id, &path, stat)
    }

    /// Lets the events that a change raises be told from the host's.
    pub(super) fn note_own_change(&self, id: Id, file: impl AsFd) -> io::Result<FileStat> {
        let stat = nix::sys::stat::fstat(file)?;
        self.nodes.lock().get(id)?.own = Some(stat.stamp());
        Ok(stat)
    }
}

impl Change {
    fn name(&self) -> Option<&'static str> {
        [
            (self.size.is_some(), "truncate"),
            (self.owner.or(self.group).is_some(), "chown"),
            (self.mode.is_some(), "chmod"),
            (self.accessed.or(self.modified).is_some(), "utimes"),
        ]
        .into_iter()
        .find_map(|(asked, name)| asked.then_some(name))
    }
}

/// The permissions to give a file. A set-id program of root's would outlive the sandbox as a way in.
pub fn harmless(mode: u32, is_folder: bool) -> u32 {
    let set_id = libc::S_ISUID | libc::S_ISGID;
    mode & 0o7777
        & if mode & set_id != 0 && !is_folder && geteuid().is_root() {
            !set_id
        } else {
            !0
        }
}
