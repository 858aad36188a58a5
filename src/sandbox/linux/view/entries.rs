//! Keeping the nodes in step as names are made, removed and moved.

use std::ffi::OsStr;
use std::io;

use nix::errno::Errno;
use nix::fcntl::RenameFlags;

use super::View;
use super::layout::Child;
use super::lookup::Entry;
use super::nodes::Id;
use super::open::SMALL;
use super::volumes::Lifetime;
use crate::files::{Located, New, Stat};
use crate::gate::Caller;

type Name<'a> = (Id, &'a OsStr);

impl View {
    pub(super) fn make(&self, by: &Caller, (folder, name): Name, new: New) -> io::Result<Entry> {
        let _paths = self.files.keep_paths();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        if self.callers.is_monitor(by) {
            // It is replaying what the host has made already.
            let stat = self.files.locate(&child.path)?.stat;
            return match stat.format() != new.format()
                || self.files.is_hidden(&child.path, stat.kind())
            {
                true => Err(Errno::EEXIST.into()),
                false => self.adopt(&child, stat),
            };
        }
        let stat = (self.files).make((by, &self.own(&[&child])), &child.path, new)?;
        let entry = self.adopt(&child, stat)?;
        // A new folder has nothing to read ahead.
        self.nodes.lock().mark_listed(entry.id);
        Ok(entry)
    }

    /// May give the removed file, which is freed when that is dropped. No caller need wait for it.
    pub(super) fn remove(
        &self,
        by: &Caller,
        (folder, name): Name,
        is_folder: bool,
    ) -> io::Result<Option<Located>> {
        if self.callers.is_monitor(by) {
            return self.staged_removal().map(|()| None);
        }
        let _paths = self.files.keep_paths();
        let parent = self.parent(folder)?;
        let child = self.child(&parent, name);
        let removed = (self.files).remove((by, &self.own(&[&child])), &child.path, is_folder)?;
        self.nodes.lock().detach(folder, name);
        // A network volume keeps a name for a file that is open, and a large one's room may be needed.
        let can_linger = parent.lifetime == Lifetime::Long && removed.stat.st_size <= SMALL;
        Ok(can_linger.then_some(removed))
    }

    pub(super) fn rename(
        &self,
        by: &Caller,
        old: Name,
        new: Name,
        flags: RenameFlags,
    ) -> io::Result<()> {
        let path = |(folder, name): Name| Some(self.child(&self.parent(folder).ok()?, name).path);
        let survey = self
            .is_folder(old)
            .then(|| self.files.survey(&path(old)?, &path(new)?));

        let _paths = self.files.change_paths();
        let (old_parent, new_parent) = (self.parent(old.0)?, self.parent(new.0)?);
        let (from, to) = (
            self.child(&old_parent, old.1),
            self.child(&new_parent, new.1),
        );
        let (ends, paths) = ([&from, &to], (&from.path, &to.path));
        let copy = (self.files).rename((by, &self.own(&ends)), paths, flags, survey.flatten())?;
        if flags.contains(RenameFlags::RENAME_EXCHANGE) {
            return self.exchange_nodes(&from, &to);
        }
        let mut nodes = self.nodes.lock();
        let Some(id) = nodes.detach(old.0, old.1) else {
            nodes.detach(new.0, new.1);
            return Ok(());
        };
        nodes.place(id, to.slot())?;
        // The new name may have other rules, by which the same bytes read otherwise.
        let node = nodes.get(id)?;
        node.cached = None;
        if let Some(copy) = copy {
            node.become_file(copy.identity());
            drop(nodes);
            self.drop_attributes(id);
        }
        Ok(())
    }

    pub(super) fn is_folder(&self, (folder, name): Name) -> bool {
        let mut nodes = self.nodes.lock();
        (nodes.child(folder, name)).is_some_and(|id| nodes.folder(id).is_ok())
    }

    pub(super) fn link(&self, by: &Caller, id: Id, (folder, name): Name) -> io::Result<Entry> {
        let _paths = self.files.change_paths();
        let (from, file) = self.reach_to_change(id)?;
        let parent = self.parent(folder)?;
        let to = self.child(&parent, name);
        let stat = (self.files).link((by, &self.own(&[&to])), (&from, &to.path), &file)?;
        // The kernel takes the new name for another file, and would keep the old count of links.
        self.drop_attributes(id);
        self.adopt(&to, stat)
    }

    fn exchange_nodes(&self, one: &Child, other: &Child) -> io::Result<()> {
        let mut nodes = self.nodes.lock();
        let ids = [one, other].map(|child| nodes.detach(child.parent.id, child.name));
        for (id, child) in ids.into_iter().zip([other, one]) {
            id.map_or(Ok(()), |id| nodes.place(id, child.slot()))?;
        }
        Ok(())
    }
}
