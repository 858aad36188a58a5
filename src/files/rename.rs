//! Renames and hard links: giving a file another name, and so perhaps other rules.
//!
//! Both need [`Files::change_paths`].

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::RenameFlags;
use nix::sys::stat::FileStat;
use nix::unistd::AccessFlags;

use super::carried::Survey;
use super::checked::{Content, revision};
use super::{Files, Located, OwnChanges, Stat, Version, announced, if_present};
use crate::gate::{Caller, HostPath, Obstacle, Permit, Request, Revision, Writable};
use crate::held::Slot;
use crate::policy::{Access, Kind};

type Ends<'a> = (&'a HostPath, &'a HostPath);

/// What is to take the place of a file that is checked, or that has masked values.
struct Replacement {
    old: Content,
    /// A snapshot of the arriving file.
    saved: Vec<u8>,
    /// The same, with the masked values put back.
    new: Vec<u8>,
}

impl Replacement {
    fn revision(this: &Option<Self>) -> Revision<'_> {
        this.as_ref()
            .map_or(Revision::Unknown, |it| Revision::Whole {
                old: it.old.as_deref(),
                new: Some(&it.new),
            })
    }
}

impl Files {
    /// Gives the file that is now at `to`, if that is a copy of the one that was moved.
    pub fn rename(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        (from, to): Ends,
        flags: RenameFlags,
        survey: Option<Survey>,
    ) -> io::Result<Option<FileStat>> {
        if flags.contains(RenameFlags::RENAME_WHITEOUT) {
            return Err(Errno::EPERM.into());
        }
        self.ensure_movable(from).and(self.ensure_movable(to))?;
        let (moved, replaced) = (self.locate(from)?, if_present(self.locate(to))?);
        let files = (&moved, replaced.as_ref());
        let copy = match &replaced {
            Some(_) if flags.contains(RenameFlags::RENAME_NOREPLACE) => Err(Errno::EEXIST.into()),
            None if flags.contains(RenameFlags::RENAME_EXCHANGE) => Err(Errno::ENOENT.into()),
            Some(other) if flags.contains(RenameFlags::RENAME_EXCHANGE) => {
                self.exchange((by, own), (from, to), (&moved, other), survey)
            }
            _ => self.move_name((by, own), (from, to), files, flags, survey),
        }?;
        self.surveys.note_move(from, to);
        Ok(copy)
    }

    fn move_name(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        (from, to): Ends,
        files @ (moved, replaced): (&Located, Option<&Located>),
        flags: RenameFlags,
        survey: Option<Survey>,
    ) -> io::Result<Option<FileStat>> {
        let leaving = self.content_if_checked(from, moved.stat.kind());
        let arriving = self.replacement(by, (from, to), moved)?;
        let versions = (arriving.as_ref()).map(|it| (&*it.new, &*it.saved));
        let is_lossy = (replaced.filter(|_| !moved.stat.is_dir()))
            .is_some_and(|it| self.would_drop_a_value((to, it), versions.unwrap_or_default()));
        let revisions = (
            revision(&leaving, None),
            Replacement::revision(&arriving),
            is_lossy,
        );
        let permits = self.permit_move(by, (from, to), files, revisions, survey)?;
        // Between two links to one file, a rename does nothing, and raises no event.
        if replaced.is_some_and(|it| it.stat.identity() == moved.stat.identity()) {
            return Ok(None);
        }
        match (permits, arriving) {
            ((Permit::Host(source), Permit::Host(target)), None) => {
                announced(own, &[from, to], || {
                    self.journal.rename(by, (&source, &target), files, flags)?;
                    Ok(None)
                })
            }
            ((Permit::Host(source), Permit::Host(target)), Some(arriving)) => {
                announced(own, &[from, to], || {
                    let ends = (&source, &target);
                    let copy = self
                        .journal
                        .rename_as_copy(by, ends, files, &arriving.new)?;
                    Ok(Some(copy.stat))
                })
            }
            _ if replaced.is_some_and(|it| it.stat.is_dir()) => Err(Errno::EISDIR.into()),
            (permits, arriving) => self.move_in_private((by, own), permits, moved, arriving),
        }
    }

    /// Moves a file or a symlink from or to a private copy.
    fn move_in_private(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        (source, target): (Permit, Permit),
        moved: &Located,
        arriving: Option<Replacement>,
    ) -> io::Result<Option<FileStat>> {
        let (from, to) = (source.path(), target.path());
        // A private copy may hold what git wrote, which others read only with values masked.
        let keeps_masks = !self.gate.inspect(from, moved.stat.kind())?.masked()
            || self.gate.has_secret_name(to, moved.stat.kind());
        let own_copy = self
            .copy_of(from)
            .filter(|_| keeps_masks && arriving.is_none());
        let content = match (&own_copy, &target) {
            (Some(_), Permit::Private(_)) => Vec::new(),
            _ => self.visible_content(by, from, moved)?,
        };
        // Only removing a name of the host's is likely to fail, so that is tried out first.
        if let (Permit::Host(_), Some(folder)) = (&source, from.parent()) {
            let needed = AccessFlags::W_OK | AccessFlags::X_OK;
            self.may_access(&self.host.locate(folder)?, needed)?;
        }
        let copy = match (&target, own_copy) {
            (Permit::Private(target), Some(copy)) => self
                .set_private(by, target, Slot::Copy(copy))
                .map(|()| None),
            (Permit::Private(target), None) => {
                // Any other copy keeps its masks until the run ends, as it can be opened to read and write.
                let is_secret = self.gate.has_secret_name(to, Kind::File);
                let content = arriving.filter(|_| is_secret).map_or(content, |it| it.new);
                let copy = self.put_private(by, target, moved.stat.st_mode, &content)?;
                Ok(Some(copy.stat))
            }
            (Permit::Host(target), _) => {
                let content = arriving.map_or(content, |it| it.new);
                self.put_copy((by, own), target, moved, &content).map(Some)
            }
        }?;
        match &source {
            Permit::Host(source) => {
                announced(own, &[from], || self.journal.remove(by, source, moved))
            }
            Permit::Private(source) => self.remove_private(by, source, moved.stat.kind()),
        }?;
        Ok(copy)
    }

    fn exchange(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        (from, to): Ends,
        (moved, other): (&Located, &Located),
        survey: Option<Survey>,
    ) -> io::Result<Option<FileStat>> {
        let unknown = (Revision::Unknown, Revision::Unknown, false);
        let there = self.permit_move(by, (from, to), (moved, Some(other)), unknown, survey)?;
        let back = self.permit_move(by, (to, from), (other, Some(moved)), unknown, None)?;
        // Programs fall back on plain renames where a volume cannot exchange.
        let ((Permit::Host(one), Permit::Host(another)), (Permit::Host(_), Permit::Host(_))) =
            (there, back)
        else {
            return Err(Errno::EINVAL.into());
        };
        if moved.stat.identity() != other.stat.identity() {
            announced(own, &[from, to, from, to], || {
                let flags = RenameFlags::RENAME_EXCHANGE;
                (self.journal).rename(by, (&one, &another), (moved, Some(other)), flags)
            })?;
        }
        self.surveys.note_move(to, from);
        Ok(None)
    }

    /// Gives the state of the file at the new name. `file` is what `from` is known to name.
    pub fn link(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        (from, to): Ends,
        file: &Located,
    ) -> io::Result<FileStat> {
        if self.locate(from)?.stat.identity() != file.stat.identity() {
            return Err(Errno::ENOENT.into());
        } else if self.stat(to)?.is_some() && !self.is_hidden(to, file.stat.kind()) {
            return Err(Errno::EEXIST.into());
        }
        let kind = file.stat.kind();
        let arriving = self.replacement(by, (from, to), file)?;
        let source = self.routed(Request::new(by, Op::Write, from, kind));
        let target = Request::new(by, Op::Write, to, kind).detail("link");
        let target = self.routed(target.existed(false));
        let (source, target) =
            (self.gate).link(source, target.revising(Replacement::revision(&arriving)))?;
        // Through a second name, a checked or private file could be changed unseen. So it is a copy.
        let stat = match (target, &arriving) {
            (Permit::Host(target), None) => {
                announced(own, &[to], || {
                    self.journal.link(by, (&source, &target), file)
                })?;
                self.locate(to)?.stat
            }
            (Permit::Host(target), Some(it)) => self.put_copy((by, own), &target, file, &it.new)?,
            (Permit::Private(target), _) => {
                let content = self.visible_content(by, from, file)?;
                self.put_private(by, &target, file.stat.st_mode, &content)?
                    .stat
            }
        };
        self.surveys.note_arrival(to);
        Ok(stat)
    }

    /// Puts a file or symlink `like` another on the host, with this content.
    fn put_copy(
        &self,
        (by, own): (&Caller, &dyn OwnChanges),
        target: &Writable,
        like: &Located,
        mut content: &[u8],
    ) -> io::Result<FileStat> {
        let text = Path::new(OsStr::from_bytes(content));
        let version = match like.stat.kind() {
            Kind::Symlink => Version::Symlink(text),
            _ => Version::File {
                content: &mut content,
                mode: like.stat.st_mode & 0o777,
            },
        };
        announced(own, &[target.path()], || {
            self.journal.put(by, target, version)
        })?;
        Ok(self.locate(target.path())?.stat)
    }

    /// `None` if `moved` may take the place of `to` as it is, or cannot be read.
    fn replacement(
        &self,
        by: &Caller,
        (from, to): Ends,
        moved: &Located,
    ) -> io::Result<Option<Replacement>> {
        let needs_snapshot = moved.stat.is_file()
            && (self.gate.access(to, Kind::File) == Access::Checked
                || self.has_masked_values(to, Kind::File)
                || self.is_visible_secret(to));
        if !needs_snapshot {
            return Ok(None);
        }
        let (old, saved) = match (self.real_content(to), self.visible_content(by, from, moved)) {
            (Some(old), Ok(saved)) => (old, saved),
            // The gate refuses a checked file that it is not shown.
            _ if self.gate.access(to, Kind::File) == Access::Checked => return Ok(None),
            _ => return Err(Errno::EACCES.into()),
        };
        let new = match &old {
            Some(old) => self.gate.unmask(to, old, &saved),
            None => saved.clone(),
        };

        Ok(Some(Replacement { old, saved, new }))
    }

    fn is_visible_secret(&self, path: &HostPath) -> bool {
        self.gate.has_secret_name(path, Kind::File)
            && self.gate.access(path, Kind::File) == Access::Read
    }

    fn permit_move<'a>(
        &self,
        by: &'a Caller,
        (from, to): Ends<'a>,
        (moved, replaced): (&Located, Option<&Located>),
        (leaving, arriving, is_lossy): (Revision, Revision, bool),
        survey: Option<Survey>,
    ) -> io::Result<(Permit<'a>, Permit<'a>)> {
        let kind = moved.stat.kind();
        let source = Request::new(by, Op::Rename, from, kind);
        let source = match replaced.is_none() && self.stays_masked(from, to, moved) {
            true => self.routed(source),
            false => self.routed_keeping_masks(source),
        };
        let target =
            self.routed(Request::new(by, Op::Rename, to, kind).existed(replaced.is_some()));
        let target = target.private(target.private || is_lossy);
        // What is overwritten can be of another kind, with other rules.
        let overwritten = replaced.map(|it| it.stat.kind()).filter(|it| *it != kind);
        let carried = || match kind {
            Kind::Dir if self.copies.any_below(from) || self.copies.any_below(to) => {
                Err(Obstacle::new("would move a held change".into()))
            }
            Kind::Dir => self.may_carry((from, to), survey),
            _ => Ok(()),
        };
        self.gate
            .rename((source, leaving), (target, arriving), overwritten, carried)
    }
}
