//! Renames and hard links: giving a file another name, and so perhaps other rules.

use std::ffi::OsStr;
use std::io;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::RenameFlags;
use nix::sys::stat::FileStat;

use super::View;
use super::checked::{Content, revision};
use super::host::if_present;
use super::layout::Child;
use super::lookup::Entry;
use super::nodes::Id;
use super::stat::Stat;
use crate::gate::{Caller, HostPath, Request, Writable};
use crate::policy::Kind;

type Name<'a> = (Id, &'a OsStr);

impl View {
    pub(super) fn rename(
        &self,
        by: &Caller,
        old: Name,
        new: Name,
        flags: RenameFlags,
    ) -> io::Result<()> {
        if flags.contains(RenameFlags::RENAME_WHITEOUT) {
            return Err(Errno::EPERM.into());
        }
        // Exclusive: nothing may be added to a folder between the check of its entries and its move.
        let _paths = self.paths.write();
        let (old_parent, new_parent) = (self.parent(old.0)?, self.parent(new.0)?);
        let (from, to) = (
            self.child(&old_parent, old.1),
            self.child(&new_parent, new.1),
        );
        self.ensure_movable(&from.path)
            .and(self.ensure_movable(&to.path))?;
        let (moved_file, replaced_file) = (
            self.host.locate(&from.path)?,
            if_present(self.host.locate(&to.path))?,
        );
        let (moved, replaced) = (moved_file.stat, replaced_file.as_ref().map(|it| it.stat));
        self.end_edits_at(old);
        self.end_edits_at(new);

        if flags.contains(RenameFlags::RENAME_EXCHANGE) {
            let other_file = replaced_file.ok_or(Errno::ENOENT)?;
            let other = other_file.stat;
            let (one, another) =
                self.permit_move(by, &from.path, &to.path, &moved, Some(&other), None)?;
            self.permit_move(by, &to.path, &from.path, &other, Some(&moved), None)?;
            self.move_on_host(
                &[old, new, old, new],
                &one,
                &another,
                flags,
                (&moved, &replaced),
            )?;
            self.record_move(by, (&one, &another), &moved_file, Some(&other_file));
            self.record_move(by, (&another, &one), &other_file, Some(&moved_file));
            return self.exchange_nodes(&from, &to);
        }
        let leaving = self.content_if_checked(&from.path, moved.kind());
        let arriving = self.replacement(&from.path, &to.path, &moved);
        let contents = Contents { leaving, arriving };
        let (source, target) = self.permit_move(
            by,
            &from.path,
            &to.path,
            &moved,
            replaced.as_ref(),
            Some(&contents),
        )?;
        let fresh = match &contents.arriving {
            Some((_, snapshot)) => {
                let fresh = self.install(&to, &target, snapshot, &moved, flags)?;
                self.as_own(&[old], || self.host.remove(&source, false))?;
                Some(fresh)
            }
            None => self
                .move_on_host(&[old, new], &source, &target, flags, (&moved, &replaced))
                .map(|()| None)?,
        };
        self.record_move(by, (&source, &target), &moved_file, replaced_file.as_ref());

        let mut nodes = self.nodes.lock();
        let Some(id) = nodes.detach(old.0, old.1) else {
            nodes.detach(new.0, new.1);
            return Ok(());
        };
        nodes.place(id, to.slot())?;
        if let Some(fresh) = fresh {
            nodes.get(id)?.become_file(fresh.identity());
            drop(nodes);
            self.drop_attributes(id);
        }
        Ok(())
    }

    pub(super) fn link(&self, by: &Caller, id: Id, new: Name) -> io::Result<Entry> {
        let _paths = self.paths.write();
        let (from, found) = self.reach(id)?;
        if self.host.locate(&from)?.stat.identity() != found.stat.identity() {
            return Err(Errno::ENOENT.into());
        }
        let parent = self.parent(new.0)?;
        let to = self.child(&parent, new.1);
        let arriving = self.replacement(&from, &to.path, &found.stat);
        let request = Request::new(by, Op::Write, &to.path, found.stat.kind())
            .detail("link")
            .existed(false);
        let (source, target) = self
            .gate
            .link(&from, request.revising(arrival(&arriving)))?;
        let stat = match &arriving {
            Some((_, snapshot)) => self.install(
                &to,
                &target,
                snapshot,
                &found.stat,
                RenameFlags::RENAME_NOREPLACE,
            )?,
            None => {
                self.as_own(&[new], || self.host.link(&source, &target))?;
                self.host.locate(&to.path)?.stat
            }
        };
        self.record_creation(by, &target, &found);
        // The kernel takes the new name for another file, and would keep the old count of links.
        self.drop_attributes(id);
        self.adopt(&to, stat)
    }

    /// If `to` is checked: its content now, and a snapshot of the file that is to replace it.
    fn replacement(&self, from: &HostPath, to: &HostPath, moved: &FileStat) -> Option<Replacement> {
        let old = self.content_if_checked(to, moved.kind())?;
        Some((Some(old), self.content_of(from)?))
    }

    fn permit_move<'a>(
        &self,
        by: &'a Caller,
        from: &'a HostPath,
        to: &'a HostPath,
        moved: &FileStat,
        replaced: Option<&FileStat>,
        contents: Option<&'a Contents>,
    ) -> io::Result<(Writable<'a>, Writable<'a>)> {
        let mut source = Request::new(by, Op::Rename, from, moved.kind());
        let mut target = Request::new(by, Op::Rename, to, moved.kind()).existed(replaced.is_some());
        if let Some(Contents { leaving, arriving }) = contents {
            source = source.revising(revision(leaving, Some(&Content::NONE)));
            target = target.revising(arrival(arriving));
        }
        // What is overwritten can be of another kind, with other rules.
        let overwritten = replaced.map(|stat| Request {
            kind: stat.kind(),
            ..target
        });
        let start = moved.is_dir().then(|| (from.clone(), to.clone()));
        let carried = Carried {
            view: self,
            folders: Vec::from_iter(start),
            entries: Vec::new(),
        };
        self.gate.rename(
            source,
            target,
            overwritten.filter(|it| it.kind != target.kind),
            carried,
        )
    }

    fn move_on_host(
        &self,
        names: &[Name],
        from: &Writable,
        to: &Writable,
        flags: RenameFlags,
        (moved, replaced): (&FileStat, &Option<FileStat>),
    ) -> io::Result<()> {
        // Between two links to one file, a rename does nothing and raises no event.
        let idle = replaced.is_some_and(|replaced| replaced.identity() == moved.identity());
        self.as_own(if idle { &[] } else { names }, || {
            self.host.rename(from, to, flags)
        })
    }

    fn install(
        &self,
        to: &Child,
        permit: &Writable,
        snapshot: &Content,
        like: &FileStat,
        flags: RenameFlags,
    ) -> io::Result<FileStat> {
        let (content, mode) = (snapshot.bytes().ok_or(Errno::ENOENT)?, like.st_mode & 0o777);
        self.as_own(&[(to.parent.id, to.name)], || {
            self.host.install(permit, content, mode, flags)
        })?;
        Ok(self.host.locate(&to.path)?.stat)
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

type Replacement = (Option<Content>, Content);

/// The checked files at the two ends of a rename.
struct Contents {
    leaving: Option<Content>,
    arriving: Option<Replacement>,
}

fn arrival(replacement: &Option<Replacement>) -> crate::gate::Revision<'_> {
    replacement
        .as_ref()
        .map_or(crate::gate::Revision::Unknown, |(old, new)| {
            revision(old, Some(new))
        })
}

/// Every entry below a moved folder, hidden ones too, with its old path and its new one.
struct Carried<'a> {
    view: &'a View,
    folders: Vec<(HostPath, HostPath)>,
    entries: Vec<(HostPath, HostPath, Kind)>,
}

impl Iterator for Carried<'_> {
    type Item = io::Result<(HostPath, HostPath, Kind)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.entries.is_empty() {
            let (old, new) = self.folders.pop()?;
            match self.view.host.survey(&old) {
                Ok(entries) => self.entries.extend(
                    entries
                        .into_iter()
                        .map(|(name, kind)| (old.child(&name), new.child(&name), kind)),
                ),
                Err(error) => return Some(Err(error)),
            }
        }
        let (old, new, kind) = self.entries.pop()?;
        if kind == Kind::Dir {
            self.folders.push((old.clone(), new.clone()));
        }
        Some(Ok((old, new, kind)))
    }
}
