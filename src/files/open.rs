//! Opening and closing files. Each open is decided afresh.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::BorrowedFd;
use std::sync::Arc;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::sys::memfd::{MFdFlags, memfd_create};
use nix::sys::stat::{FileStat, fstat};

use nix::unistd::AccessFlags;

use super::descriptors::{Descriptor, InUse};
use super::host::HARMLESS;
use super::journal::Writer;
use super::{
    Files, Identity, Located, Mode, OwnChanges, Stat, announced, by_descriptor, if_present,
    kind_of, open_again,
};
use crate::gate::{Caller, HostPath, Permit, Request, Waiting};
use crate::policy::Kind;

/// The flags that the host's descriptor gets too. The kernel inside has dealt with the others.
const PASSED_ON: OFlag = OFlag::O_ACCMODE.union(OFlag::O_SYNC).union(OFlag::O_DSYNC);
/// How the kernel marks an open for exec.
const FOR_EXEC: OFlag = OFlag::from_bits_retain(0x20);

/// The file that the caller takes a path to name. An open that finds another fails with ESTALE.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub identity: Identity,
    /// A descriptor of it, to be used in place of the path, which it may have lost.
    pub at_hand: Option<BorrowedFd<'a>>,
}

/// Give it to [`Files::close`] in the end.
pub struct OpenFile {
    pub(super) backing: Backing,
    pub(super) opener: Arc<Caller>,
    pub source: Source,
    /// The state of the file as it was opened. That is another file than the one that was known,
    /// if this open has made a private copy.
    pub stat: FileStat,
    /// Each write must pass the policy's check.
    pub checked: bool,
}

/// Where an open file's bytes come from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// The file itself.
    File,
    /// A stub, or a snapshot in which values may be masked.
    Substitute,
    /// A snapshot that this caller alone may read, so no shared cache may keep it.
    Unmasked,
}

pub(super) enum Backing {
    ReadOnly(Descriptor),
    Host(Writer),
    /// A private copy, and the path that it was opened by.
    Private(Descriptor, HostPath),
}

impl OpenFile {
    /// For reading and locking. Writes go through [`Files`].
    pub fn file(&self) -> io::Result<InUse<'_>> {
        match &self.backing {
            Backing::ReadOnly(file) | Backing::Private(file, _) => file.get(),
            Backing::Host(writer) => writer.file.get(),
        }
    }
}

impl Files {
    pub fn open(
        &self,
        by: &Arc<Caller>,
        path: &HostPath,
        known: Known,
        flags: OFlag,
    ) -> io::Result<OpenFile> {
        match flags.intersects(OFlag::O_ACCMODE | OFlag::O_TRUNC) {
            true => self.open_to_write(by, path, known, flags),
            false => self.open_to_read(by, path, known, flags),
        }
    }

    fn open_to_read(
        &self,
        by: &Arc<Caller>,
        path: &HostPath,
        known: Known,
        flags: OFlag,
    ) -> io::Result<OpenFile> {
        let kind = kind_of(known.identity.format);
        let request = Request::new(by, Op::Read, path, kind);
        // A script is opened again by its interpreter, so the open for exec uses no answer up.
        let permit = self.gate.read(match flags.contains(FOR_EXEC) {
            true => request.for_exec().waiting(Waiting::Allowed),
            false => request.waiting(Waiting::ToUse),
        })?;
        let (file, stat, source) = if permit.redacted() {
            let stat = self.reopen(path, known, OFlag::O_PATH)?.1;
            (in_memory(&self.stub(path, kind))?, stat, Source::Substitute)
        } else if permit.masked() {
            let (file, stat) = self.reopen(path, known, flags & PASSED_ON)?;
            let fd = file.into();
            match self.masked(by, path, &Located { fd, stat })? {
                (content, true) => (in_memory(&content)?, stat, Source::Unmasked),
                (content, false) => (in_memory(&content)?, stat, Source::Substitute),
            }
        } else {
            let (file, stat) = self.reopen(path, known, flags & PASSED_ON)?;
            (file, stat, Source::File)
        };
        Ok(OpenFile {
            backing: Backing::ReadOnly(self.descriptors.keep(file)?),
            opener: by.clone(),
            source,
            stat,
            checked: false,
        })
    }

    fn open_to_write(
        &self,
        by: &Arc<Caller>,
        path: &HostPath,
        known: Known,
        flags: OFlag,
    ) -> io::Result<OpenFile> {
        let empties = flags.contains(OFlag::O_TRUNC);
        let request = Request::new(by, Op::Write, path, kind_of(known.identity.format))
            .detail(if empties { "truncate" } else { "" })
            .waiting(Waiting::ToUse);
        let (permit, checked) = self.permit_writing(self.routed_keeping_masks(request), empties)?;
        let (backing, stat) = match permit {
            Permit::Host(permit) => {
                let (file, stat) = self.reopen(path, known, flags & PASSED_ON)?;
                let file = self.descriptors.keep(file)?;
                let writer = (self.journal).start_writer(by, &permit, file, stat.identity());
                (Backing::Host(writer), stat)
            }
            Permit::Private(permit) => {
                let by_name = Known {
                    at_hand: None,
                    ..known
                };
                // The host's permissions hold for the copy too.
                self.reopen(path, by_name, OFlag::O_PATH)?;
                self.may_access(&self.locate(path)?, AccessFlags::W_OK)?;
                let copy = self.private_copy(by, &permit, empties)?;
                let file = open_again(&copy.fd, flags & PASSED_ON)?;
                let file = self.descriptors.keep(file)?;
                (Backing::Private(file, path.clone()), copy.stat)
            }
        };
        let mut opened = OpenFile {
            backing,
            opener: by.clone(),
            source: Source::File,
            stat,
            checked,
        };
        // Only now, when it is known to be the file that was meant.
        if empties {
            let emptied = self.change_content(&opened, |file| {
                // Whatever the descriptor's own access mode, as `O_TRUNC` would.
                Ok(nix::unistd::truncate(&by_descriptor(file), 0)?)
            });
            (_, opened.stat) = emptied.inspect_err(|_| self.close(&opened))?;
        }
        Ok(opened)
    }

    /// Opens a file with `O_CREAT` where the caller last found none.
    pub fn create(
        &self,
        (by, own): (&Arc<Caller>, &dyn OwnChanges),
        path: &HostPath,
        mode: Mode,
        flags: OFlag,
    ) -> io::Result<OpenFile> {
        let request = Request::new(by, Op::Write, path, Kind::File).detail("create");
        let (permit, checked) = self.permit_writing(self.routed(request.existed(false)), true)?;
        let made = match permit {
            Permit::Host(permit) => announced(own, &[path], || {
                let how = (self.access_for_creating(flags & PASSED_ON), mode);
                let (writer, stat) = self.journal.create(by, &permit, how, &self.descriptors)?;
                Ok((Backing::Host(writer), stat))
            }),
            Permit::Private(permit) => (self.create_private(by, &permit, mode.masked(false)))
                .and_then(|file| {
                    let stat = fstat(&file)?;
                    Ok((
                        Backing::Private(self.descriptors.keep(file)?, path.clone()),
                        stat,
                    ))
                }),
        };
        self.surveys.note_arrival(path);
        match made {
            Ok((backing, stat)) => Ok(OpenFile {
                backing,
                opener: by.clone(),
                source: Source::File,
                stat,
                checked,
            }),
            // The host made it a moment ago, so this is an open of that file, and is judged as one.
            Err(error)
                if error.kind() == io::ErrorKind::AlreadyExists
                    && !flags.contains(OFlag::O_EXCL) =>
            {
                let found = self
                    .stat(path)?
                    .filter(Stat::is_file)
                    .ok_or(Errno::ESTALE)?;
                let known = Known {
                    identity: found.identity(),
                    at_hand: None,
                };
                self.open(by, path, known, flags)
            }
            Err(error) => Err(error),
        }
    }

    pub fn close(&self, file: &OpenFile) {
        match &file.backing {
            Backing::ReadOnly(_) => {}
            Backing::Host(writer) => self.journal.close(writer),
            Backing::Private(_, path) => self.copies.reread(path),
        }
    }

    /// Opens the known file, for which the gate has given leave.
    fn reopen(&self, path: &HostPath, known: Known, flags: OFlag) -> io::Result<(File, FileStat)> {
        let by_name = || match flags == OFlag::O_PATH {
            true => self.host.open(&self.place(path)?, flags, 0),
            false => self.host.open(&self.place(path)?, flags | HARMLESS, 0),
        };
        let file = match known.at_hand {
            Some(other) => open_again(&other, flags)?,
            None => if_present(by_name())?.ok_or(Errno::ESTALE)?.into(),
        };
        match fstat(&file)? {
            stat if stat.identity() == known.identity => Ok((file, stat)),
            _ => Err(Errno::ESTALE.into()),
        }
    }
}

fn in_memory(content: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("substitute", MFdFlags::MFD_CLOEXEC)?);
    file.write_all(content)?;
    Ok(file)
}
