//! Reading and changing a node's attributes.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::SystemTime;

use nix::errno::Errno;
use nix::sys::stat::FileStat;
use nix::sys::statvfs::{Statvfs, fstatvfs};
use nix::unistd::AccessFlags;

use super::View;
use super::handles::Handle;
use super::nodes::{Id, Pin, ROOT};
use super::volumes::Lifetime;
use crate::files::{Located, NewAttributes, Stat, blank};
use crate::gate::{Caller, HostPath};
use crate::sandbox::linux::process::Thread;

pub struct Attributes {
    pub stat: FileStat,
    /// The inode number to show.
    pub number: u64,
    pub lifetime: Lifetime,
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
        match (self.files.locate(&path), handle) {
            (Ok(found), _) if found.stat.identity() == identity => Ok((path, found)),
            (Ok(found), _) if pinned && found.stat.format() == identity.format => {
                self.nodes
                    .lock()
                    .get(id)?
                    .become_file(found.stat.identity());
                self.watch(id, &path);
                Ok((path, found))
            }
            (_, Some(handle)) => Ok((path, Located::new(handle.open.file()?.try_clone()?.into())?)),
            _ => Err(Errno::ESTALE.into()),
        }
    }

    /// A node that has become a private copy can still have handles on the host's file. That file
    /// is not the one at the node's path, so a verdict on the path must not be used on it.
    pub(super) fn reach_to_change(&self, id: Id) -> io::Result<(HostPath, Located)> {
        let (path, found) = self.reach(id)?;
        match self.nodes.lock().get(id)?.identity == found.stat.identity() {
            true => Ok((path, found)),
            false => Err(Errno::ESTALE.into()),
        }
    }

    /// A handle on the very file that a node stands for, which saves finding that.
    fn open_on_its_file(&self, id: Id) -> io::Result<Option<(HostPath, Arc<Handle>)>> {
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id)?;
        let is_on_it = |it: &&Arc<Handle>| it.writable && it.identity() == node.identity;
        match node.handles.iter().find(is_on_it).cloned() {
            Some(handle) if node.pin == Pin::None => Ok(Some((nodes.host_path(id)?, handle))),
            _ => Ok(None),
        }
    }

    pub(super) fn attributes(&self, thread: Thread, id: Id) -> io::Result<Attributes> {
        let _paths = self.files.keep_paths();
        self.ask_if_hidden(thread, id)?;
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
        let alone = stat.is_dir()
            || stat.st_nlink == 1 && !self.handles.is_open_without_name(stat.identity());
        let mut lifetime = match node.linked && alone {
            true => nodes
                .folder(watched)
                .ok()
                .and_then(|it| it.lifetime)
                .unwrap_or(Lifetime::None),
            false => Lifetime::None,
        };
        drop(nodes);
        if let Some(stub) = self.files.disguised(path, stat) {
            (stat, lifetime) = (stub, Lifetime::None);
        }
        if self.gate.is_temporary(path, stat.kind()) {
            lifetime = Lifetime::None;
            if self.askable(id).is_some() {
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
        let _paths = self.files.keep_paths();
        self.ask_if_hidden(thread, id)?;
        self.reach(id)?.1.link_text()
    }

    pub(super) fn volume_statistics(&self, id: Id) -> io::Result<Statvfs> {
        let _paths = self.files.keep_paths();
        Ok(fstatvfs(self.reach(id)?.1.fd)?)
    }

    /// The attributes, and the time of birth where the host's volume keeps one.
    pub(super) fn attributes_with_birth(
        &self,
        thread: Thread,
        id: Id,
    ) -> io::Result<(Attributes, Option<SystemTime>)> {
        let _paths = self.files.keep_paths();
        self.ask_if_hidden(thread, id)?;
        let Ok((path, found)) = self.reach(id) else {
            return Ok((self.current_attributes(id)?, None));
        };
        let born = File::from(found.fd).metadata().and_then(|it| it.created());
        let born = born.ok().filter(|_| self.askable(id).is_none());
        Ok((self.describe(id, &path, found.stat)?, born))
    }

    pub(super) fn check_access(&self, by: &Caller, id: Id, wanted: AccessFlags) -> io::Result<()> {
        let _paths = self.files.keep_paths();
        let (path, found) = self.reach(id)?;
        self.files.check_access(by, (&path, &found), wanted)
    }

    /// `handle` is the open file that the change is made through, if the kernel says.
    pub(super) fn set_attributes(
        &self,
        by: &Caller,
        id: Id,
        new: &NewAttributes,
        handle: Option<u64>,
    ) -> io::Result<Attributes> {
        let _paths = self.files.keep_paths();
        if new.name().is_none() || self.callers.is_monitor(by) {
            return self.current_attributes(id);
        }
        let handle = handle.map(|it| self.handles.get(it)).transpose()?;
        let through = handle.as_ref().map(|it| &it.open);
        let change = |path: &HostPath, fd: BorrowedFd, stat| {
            let file = Located { fd, stat };
            let stat = (self.files).set_attributes(by, (path, &file), new, through)?;
            self.note_own_copy(id, &stat)?;
            self.describe(id, path, stat)
        };
        if let Some((path, handle)) = self.open_on_its_file(id)? {
            return change(&path, handle.open.file()?.as_fd(), handle.open.stat);
        }
        let (path, found) = self.reach_to_change(id)?;
        change(&path, found.fd.as_fd(), found.stat)
    }

    /// Lets the events that a change raises be told from the host's.
    pub(super) fn note_own_change(&self, id: Id, stat: &FileStat) -> io::Result<()> {
        self.nodes.lock().get(id)?.own = Some(stat.stamp());
        Ok(())
    }

    /// The same for a change that may have made a private copy, which the node then stands for.
    pub(super) fn note_own_copy(&self, id: Id, stat: &FileStat) -> io::Result<()> {
        let mut nodes = self.nodes.lock();
        let node = nodes.get(id)?;
        if node.identity != stat.identity() && node.linked {
            node.become_file(stat.identity());
        }
        node.own = Some(stat.stamp());
        Ok(())
    }
}
