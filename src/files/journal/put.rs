//! Putting a whole version of a file in place, at once.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::OwnedFd;
use std::path::Path;

use nix::errno::Errno;
use nix::fcntl::{OFlag, RenameFlags, openat, renameat2};
use nix::sys::stat::{self, fchmod};
use nix::unistd::{UnlinkatFlags, symlinkat, unlinkat};

use super::{Journal, Mode, New, without_set_id};
use crate::files::layout::draft_name;
use crate::files::{Located, Stat, if_present};
use crate::gate::{Caller, Writable};
use crate::kept::Age;

/// What a path is to hold. A mode's type bits are ignored.
pub enum Version<'a> {
    Absent,
    File {
        content: &'a mut dyn Read,
        mode: u32,
    },
    Symlink(&'a Path),
    Folder {
        mode: u32,
    },
}

/// A file or symlink under a name that does not exist inside. It is removed unless it is put in place.
pub(super) struct Draft<'a> {
    name: DraftName<'a>,
    pub file: Located,
}

struct DraftName<'a>(&'a OwnedFd, Option<String>);

impl Journal {
    /// Makes the permitted path hold `version`, whatever it holds now. A folder that is in the way
    /// must be empty. The folder above must exist, and no symlink is followed.
    pub fn put(&self, by: &Caller, permit: &Writable, version: Version) -> io::Result<()> {
        let old = if_present(self.host.locate(permit.path()))?;
        let remove = |old: Option<Located>| old.map_or(Ok(()), |it| self.remove(by, permit, &it));
        match version {
            Version::Absent => remove(old),
            Version::Folder { mode } => {
                let folder = match old {
                    Some(folder) if folder.stat.is_dir() => folder,
                    other => {
                        remove(other)?;
                        self.make(by, permit, New::Folder(Mode::exactly(mode)))?
                    }
                };
                match folder.stat.st_mode & 0o7777 == mode & 0o7777 {
                    true => Ok(()),
                    false => self.set_mode(by, permit, &folder, mode & 0o7777),
                }
            }
            version => {
                let (folder, name) = self.split(permit)?;
                let draft = Draft::new(&folder, version)?;
                let old = match old {
                    Some(old) if old.stat.is_dir() => remove(Some(old)).map(|()| None)?,
                    old => old,
                };
                self.between_edits(&Vec::from_iter(&old), || {
                    let keep = |file: &Located, age| self.keep(by, &file.fd, permit.path(), age);
                    let before = old.as_ref().map(|it| keep(it, Age::Old)).transpose()?;
                    let after = keep(&draft.file, Age::New)?;
                    let _under_way =
                        self.intend_swap(by, permit.path(), before.as_ref(), Some(&after));
                    draft.put_in_place(name, old.is_some())?;
                    self.names.lock().remove(permit.path());
                    self.record(by, permit.path(), before.as_ref(), Some(&after));
                    Ok(())
                })
            }
        }
    }
}

impl<'a> Draft<'a> {
    pub fn new(folder: &'a OwnedFd, version: Version) -> io::Result<Self> {
        let text = draft_name();
        let open = |flags| {
            openat(
                folder,
                &*text,
                flags | OFlag::O_CLOEXEC,
                stat::Mode::S_IRUSR,
            )
        };
        let name = DraftName(folder, Some(text.clone()));
        let fd = match version {
            Version::File { content, mode } => {
                let mut file = File::from(open(OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL)?);
                io::copy(content, &mut file)?;
                let mode = stat::Mode::from_bits_truncate(without_set_id(mode, false));
                fchmod(&file, mode)?;
                file.into()
            }
            Version::Symlink(target) => {
                symlinkat(target, folder, &*text)?;
                open(OFlag::O_PATH | OFlag::O_NOFOLLOW)?
            }
            Version::Absent | Version::Folder { .. } => return Err(Errno::EINVAL.into()),
        };
        let file = Located::new(fd)?;
        Ok(Self { name, file })
    }

    /// Unless it `replaces` a file that the journal has looked at, the name must still be free.
    pub fn put_in_place(mut self, name: &OsStr, replaces: bool) -> io::Result<Located> {
        let (folder, draft) = (self.name.0, self.name.1.as_deref().unwrap_or_default());
        let rename = |flags| renameat2(folder, draft, folder, name, flags);
        match replaces {
            true => rename(RenameFlags::empty()),
            // Network volumes do not take the flag.
            false => rename(RenameFlags::RENAME_NOREPLACE).or_else(|errno| match errno {
                Errno::EINVAL => rename(RenameFlags::empty()),
                errno => Err(errno),
            }),
        }?;
        self.name.1 = None;
        Ok(self.file)
    }

    /// Waits until the content is on the disk, so that a crash cannot leave an empty file in place.
    pub fn synced(self) -> io::Result<Self> {
        nix::unistd::fdatasync(&self.file.fd)?;
        Ok(self)
    }
}

impl Drop for DraftName<'_> {
    fn drop(&mut self) {
        if let Some(name) = &self.1 {
            let _ = unlinkat(self.0, &**name, UnlinkatFlags::NoRemoveDir);
        }
    }
}
