//! Finding a name, or refusing to.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::sys::stat::FileStat;

use super::View;
use super::attributes::Attributes;
use super::host::{DRAFT_PREFIX, if_present};
use super::layout::{Child, host_tmp, is_reserved};
use super::nodes::{Id, Pin, ROOT};
use super::stat::Stat;
use super::volumes::Lifetime;
use crate::gate::{Caller, HostPath, Request};
use crate::policy::{Access, Kind};
use crate::sandbox::linux::process::{Intent, Thread};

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
    pub(super) fn lookup(
        &self,
        by: &Caller,
        thread: Thread,
        folder: Id,
        name: &OsStr,
    ) -> io::Result<Lookup> {
        let _paths = self.paths.read();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        if self.callers.is_keeper(by)
            && let Some(staged) = self.staged_lookup(&child)
        {
            return staged.map(Lookup::Found);
        }
        let found = match if_present(self.host.locate(&child.path)) {
            // Why the host refuses would say something about a hidden place.
            Err(_) if self.is_hidden(&child.path, Kind::Dir) => None,
            found => found?,
        };
        let Some(found) = found else {
            self.gate.looked_for(by, &child.path);
            return self.miss(by, thread, &child);
        };
        let stat = found.stat;
        if is_draft(name) {
            return Err(Errno::EACCES.into());
        } else if self.is_hidden(&child.path, stat.kind()) {
            self.gate.looked_for(by, &child.path);
            return self.hidden(by, thread, &child, stat);
        } else if let Some(program) = self.withheld_program(&child) {
            self.gate
                .withhold(by, &child.path, &program.for_policy().0)?;
            return Err(Errno::ENOENT.into());
        } else if !is_reserved(&child.path) {
            self.gate
                .read(Request::new(by, Op::Stat, &child.path, stat.kind()))?;
        }
        self.retries.offer(thread, found);
        self.adopt(&child, stat).map(Lookup::Found)
    }

    pub(super) fn is_hidden(&self, path: &HostPath, kind: Kind) -> bool {
        let access = self.gate.access(path, kind);
        (access == Access::Hidden || access == Access::Passage && kind == Kind::File)
            && !is_reserved(path)
    }

    fn miss(&self, by: &Caller, thread: Thread, child: &Child) -> io::Result<Lookup> {
        if self.is_scratch(&child.parent.path) {
            // The name is free in the session's /tmp, but it may be the host's file that is wanted.
            let on_host = host_tmp().child(child.name);
            if let Ok(Some(stat)) = self.host.stat(&on_host)
                && self.is_hidden(&on_host, stat.kind())
                && Intent::of(thread).is_none_or(|intent| intent.op != Op::Write)
            {
                let child = Child {
                    path: on_host,
                    ..*child
                };
                return self.hidden(by, thread, &child, stat);
            }
        }
        // Whichever kind of file would be visible here is the one that is missing.
        let kind = if self.is_hidden(&child.path, Kind::Dir) {
            Kind::File
        } else {
            Kind::Dir
        };
        match self
            .gate
            .read(Request::new(by, Op::Stat, &child.path, kind).existed(false))
        {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ if is_draft(child.name) => Err(Errno::EACCES.into()),
            _ => Ok(Lookup::Missing(child.parent.lifetime)),
        }
    }

    fn hidden(
        &self,
        by: &Caller,
        thread: Thread,
        child: &Child,
        stat: FileStat,
    ) -> io::Result<Lookup> {
        match self.leads_to_question(by, thread, &child.path) {
            true => self.adopt(child, stat).map(Lookup::Found),
            false => Err(self.refuse(by, thread, &child.path, stat.kind())),
        }
    }

    /// Records the refusal of a hidden file that exists. As an error, it is never cached.
    fn refuse(&self, by: &Caller, thread: Thread, hidden: &HostPath, kind: Kind) -> io::Error {
        let intent = Intent::of(thread);
        let (op, rest) = intent
            .as_ref()
            .map(|intent| (intent.op, names_after(hidden.file_name(), &intent.path)))
            .unwrap_or((Op::Stat, Vec::new()));
        let mut wanted = hidden.clone();
        rest.iter().for_each(|name| wanted.push(name));
        if let (Some(name), Some(Ok(folder))) =
            (rest.last(), wanted.parent().map(HostPath::canonicalize))
        {
            wanted = folder.child(name);
        }
        let found = self.host.stat(&wanted).ok().flatten();
        let wanted_kind = found.map_or(Kind::File, |stat| stat.kind());
        let request = match self.is_hidden(&wanted, wanted_kind) {
            true => Request::new(by, op, &wanted, wanted_kind).existed(found.is_some()),
            false => Request::new(by, op, hidden, kind),
        };
        // Such an open would be refused next anyway, whether or not the file exists.
        let refusal = match intent {
            Some(Intent { creates: true, .. }) if rest.is_empty() => self.gate.write(request).err(),
            _ => self.gate.read(request).err(),
        };
        refusal.unwrap_or(Errno::ENOENT.into())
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
        } else if self.gate.is_fleeting(&child.path, stat.kind()) {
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
        self.watch(id, &child.path);
        // What changed before the watch began raised no event.
        let again = self.host.stat(&child.path).ok().flatten();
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
            let stat = self.host.locate(&child.path)?.stat;
            if self.is_hidden(&child.path, stat.kind()) {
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

pub fn is_draft(name: &OsStr) -> bool {
    name.as_bytes().starts_with(DRAFT_PREFIX.as_bytes())
}

/// The plain names that follow `name` in `path`.
pub fn names_after<'a>(name: Option<&OsStr>, path: &'a Path) -> Vec<&'a OsStr> {
    let rest = path
        .components()
        .skip_while(|it| Some(it.as_os_str()) != name)
        .skip(1);
    let plain = |component| match component {
        Component::Normal(name) => Some(name),
        _ => None,
    };
    rest.map_while(plain).collect()
}
