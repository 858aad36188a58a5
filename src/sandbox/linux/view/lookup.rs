//! Making names known to the kernel.

use std::ffi::OsStr;
use std::io;
use std::path::Path;

use nix::errno::Errno;
use nix::sys::stat::FileStat;

use super::View;
use super::attributes::Attributes;
use super::layout::Child;
use super::nodes::{Id, Pin, ROOT};
use super::volumes::Lifetime;
use crate::files::{self, Stat, Wanted};
use crate::gate::Caller;
use crate::sandbox::linux::process::Thread;

/// A name that the kernel is told of, and will have to forget.
pub struct Entry {
    pub id: Id,
    pub attributes: Attributes,
    pub lifetime: Lifetime,
}

pub enum Lookup {
    Found(Entry),
    /// There is no such file, as the kernel may remember for this long.
    Missing(Lifetime),
}

impl View {
    /// A refusal is an error, which the kernel never caches.
    pub(super) fn lookup(
        &self,
        by: &Caller,
        thread: Thread,
        folder: Id,
        name: &OsStr,
    ) -> io::Result<Lookup> {
        let _paths = self.files.keep_paths();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        if self.callers.is_monitor(by)
            && let Some(staged) = self.staged_lookup(&child)
        {
            return staged.map(Lookup::Found);
        }
        let wanted = || {
            let intent = self.callers.intent(thread)?;
            Some(Wanted {
                op: intent.op,
                creates: intent.creates,
                path: intent.absolute.unwrap_or(intent.path),
            })
        };
        match (self.files).lookup(by, (&parent.path, name), &child.path, &wanted)? {
            files::Lookup::Found(found) => {
                let stat = found.stat;
                self.catalog.withhold(by, &parent.path, name)?;
                self.files.admit(by, &child.path, stat.kind())?;
                self.retries.offer(thread, found);
                self.adopt(&child, stat).map(Lookup::Found)
            }
            files::Lookup::Askable(path, stat) => self
                .adopt(&Child { path, ..child }, stat)
                .map(Lookup::Found),
            files::Lookup::Missing if self.misses.may_be_cached(&parent, name) => {
                Ok(Lookup::Missing(parent.lifetime))
            }
            files::Lookup::Missing => Ok(Lookup::Missing(Lifetime::None)),
        }
    }

    /// Makes a visible file known to the kernel.
    pub(super) fn adopt(&self, child: &Child, stat: FileStat) -> io::Result<Entry> {
        let (id, stat) = self.attach(child, stat, true)?;
        let attributes = self
            .describe(id, &child.path, stat)
            .inspect_err(|_| self.forget(id, 1))?;
        let pinned = self.nodes.lock().get(id)?.pin != Pin::None;
        let lifetime = if pinned {
            Lifetime::Long
        } else if self.gate.is_temporary(&child.path, stat.kind()) {
            Lifetime::None
        } else {
            child.parent.lifetime
        };
        Ok(Entry {
            id,
            attributes,
            lifetime,
        })
    }

    fn attach(
        &self,
        child: &Child,
        stat: FileStat,
        for_kernel: bool,
    ) -> io::Result<(Id, FileStat)> {
        let number = self.volume(&child.path, &stat)?.number(&stat);
        let mut nodes = self.nodes.lock();
        let id = nodes.attach(child.slot(), stat.identity(), number)?;
        let node = if for_kernel {
            nodes.remember(id)?
        } else {
            nodes.get(id)?
        };
        let unwatched = node
            .folder
            .as_ref()
            .is_some_and(|folder| folder.lifetime.is_none());
        self.nodes_grew(nodes.len());
        drop(nodes);
        if !unwatched {
            return Ok((id, stat));
        }
        let again = self.watch(id, &child.path);
        Ok((
            id,
            again
                .filter(|again| again.identity() == stat.identity())
                .unwrap_or(stat),
        ))
    }

    pub(super) fn forget(&self, id: Id, lookups: u64) {
        let watches = self.nodes.lock().forget(id, lookups);
        watches
            .into_iter()
            .for_each(|(watch, folder)| self.watches.remove(watch, folder));
    }

    /// Fixes the ids of the nodes along a canonical path. Only a mount can hang on something other
    /// than a folder.
    pub fn pin(&self, path: &Path, pin: Pin) -> io::Result<()> {
        let mut id = ROOT;
        for name in path.iter().skip(1) {
            let parent = self.parent(id)?;
            let child = self.child(&parent, name);
            let stat = self.files.locate(&child.path)?.stat;
            if self.files.is_hidden(&child.path, stat.kind()) {
                return Err(io::Error::other("the policy hides it"));
            } else if !stat.is_dir() && pin != Pin::Mount {
                return Err(Errno::ENOTDIR.into());
            }
            (id, _) = self.attach(&child, stat, false)?;
            let mut nodes = self.nodes.lock();
            let node = nodes.get(id)?;
            node.pin = node.pin.max(pin);
        }
        Ok(())
    }
}
