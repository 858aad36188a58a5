//! What is in a folder.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;

use nix::fcntl::OFlag;
use nix::sys::stat::FileStat;

use super::host::{HARMLESS, Listed};
use super::{Files, Located, Stat, blank, host_tmp, is_draft, kind_of};
use crate::gate::{HostPath, Readable};
use crate::held::Slot;
use crate::policy::{Access, Kind};

/// A folder whose entries are about to be shown.
pub struct Listing<'a> {
    files: &'a Files,
    path: &'a HostPath,
    folder: Located,
    has_private_entries: bool,
    /// It shows more at the moment than it will later, so no listing of it is kept.
    is_widened: bool,
}

/// An entry that the caller may see.
pub struct Shown {
    pub path: HostPath,
    pub stat: FileStat,
    /// False in a folder that can be read but not searched. Only the type and number are known then.
    pub is_described: bool,
}

impl Files {
    /// Every name that might show in a folder.
    pub fn names(&self, folder: &Readable) -> io::Result<Vec<Listed>> {
        let mut names = self.entries(folder.path())?;
        if self.is_scratch(folder.path())
            && let Ok(showing_through) = self.gate.inspect(&host_tmp(), Kind::Dir)
        {
            names.extend(self.entries(showing_through.path()).unwrap_or_default());
        }
        Ok(names)
    }

    /// Those of them that do show, for a backend that needs no attributes with them.
    pub fn visible_names(&self, folder: &Readable) -> io::Result<Vec<Listed>> {
        let (mut names, listing) = (self.names(folder)?, self.listing(folder.path())?);
        names.retain_mut(|entry| {
            let (path, kind) = (folder.path().child(&entry.name), kind_of(entry.format));
            if kind != Kind::Dir
                && entry.format != libc::S_IFREG
                && self.gate.access(&path, kind) == Access::Stub
            {
                entry.format = libc::S_IFREG;
            }
            // The names in these two can stand for files elsewhere.
            match self.is_scratch(folder.path()) || folder.path().parent().is_none() {
                true => listing.show(entry).is_some(),
                false => listing.shows(&path, kind),
            }
        });
        Ok(names)
    }

    /// The host's entries with the private copies in their place, hidden ones too.
    pub(super) fn entries(&self, folder: &HostPath) -> io::Result<Vec<Listed>> {
        let mut entries = self.locate(folder)?.entries()?;
        let private = self.copies.in_folder(folder);
        let private_names: HashSet<&OsString> = private.iter().map(|it| &it.0).collect();
        entries.retain(|entry| !is_draft(&entry.name) && !private_names.contains(&entry.name));
        for (name, slot) in private {
            if let Slot::Copy(copy) = slot {
                let stat = self.host.locate(&copy)?.stat;
                entries.push(Listed {
                    name,
                    inode: stat.st_ino,
                    format: stat.format(),
                });
            }
        }
        Ok(entries)
    }

    pub fn listing<'a>(&'a self, path: &'a HostPath) -> io::Result<Listing<'a>> {
        Ok(Listing {
            files: self,
            path,
            folder: self.locate(path)?,
            has_private_entries: self.copies.any_below(path),
            is_widened: self.gate.is_widened(path),
        })
    }

    /// A visible folder, for aixgate itself to watch or flush.
    pub fn open_folder(&self, path: &HostPath) -> io::Result<File> {
        let permit = self.gate.inspect(path, Kind::Dir)?;
        let flags = OFlag::O_DIRECTORY | HARMLESS;
        Ok(self
            .host
            .open(&self.place(permit.path())?, flags, 0)?
            .into())
    }
}

impl Listing<'_> {
    pub fn stat(&self) -> FileStat {
        self.folder.stat
    }

    fn shows(&self, path: &HostPath, kind: Kind) -> bool {
        let is_lasting = self.is_widened || !self.files.gate.is_temporary(path, kind);
        is_lasting && !self.files.is_hidden(path, kind)
    }

    /// `None` if the entry is gone or hidden.
    pub fn show(&self, entry: &Listed) -> Option<Shown> {
        let (files, name): (_, &OsStr) = (self.files, &entry.name);
        let path = files.path_in(self.path, name);
        let stat = match self.has_private_entries || !path.is_child(self.path, name) {
            true => files.locate(&path).map(|found| found.stat),
            false => self.folder.stat_entry(name),
        };
        let (stat, is_described) = match stat {
            Ok(stat) => (stat, true),
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                let mut stat = self.folder.stat;
                blank(&mut stat);
                (stat.st_ino, stat.st_mode) = (entry.inode, entry.format);
                (stat, false)
            }
            Err(_) => return None,
        };
        self.shows(&path, stat.kind()).then_some(Shown {
            path,
            stat,
            is_described,
        })
    }
}
