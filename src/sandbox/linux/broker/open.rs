//! Opening a file for the caller.

use std::ffi::c_int;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::OFlag;

use super::descriptors::reopen;
use super::request::{Name, Outcome, Reply, Request};
use super::walk::{Follow, Goal, Place, ends_as_folder};
use super::writers::set_status;
use crate::files::{Known, Located, Mode, OpenFile, Source, Stat};
use crate::gate::HostPath;

const WRITING: OFlag = OFlag::O_ACCMODE.union(OFlag::O_TRUNC);
const EXCLUSIVE: OFlag = OFlag::O_CREAT.union(OFlag::O_EXCL);

impl Request<'_> {
    pub fn open(&self, name: Name, flags: c_int, mode: c_int) -> Outcome {
        let flags = heeded(flags)?;
        let (creates, writes) = (flags.contains(OFlag::O_CREAT), flags.intersects(WRITING));
        let op = match flags {
            _ if flags.contains(OFlag::O_PATH) => Op::Stat,
            _ if creates || writes => Op::Write,
            _ if flags.contains(OFlag::O_DIRECTORY) => Op::List,
            _ => Op::Read,
        };
        let name = match flags {
            _ if creates && ends_as_folder(&name.path) => return Err(Errno::EISDIR.into()),
            _ if flags.contains(EXCLUSIVE) => name.following(Follow::Never),
            _ if flags.contains(OFlag::O_NOFOLLOW) => name.following(Follow::IfFolder),
            _ => name,
        };
        if writes && !flags.contains(EXCLUSIVE) {
            self.broker.settle_writers();
        }
        let _paths = self.keep_paths()?;
        let goal = Goal {
            op,
            creates,
            takes_streams: true,
        };
        match self.find(&name, goal)? {
            Place::Missing(path) if creates => {
                let (by, mode) = ((&self.by, &() as _), self.new_mode(mode & 0o7777)?);
                let made = self.broker.files.create(by, &path, mode, flags)?;
                self.hand_over(made, &path, flags)
            }
            _ if flags.contains(EXCLUSIVE) => Err(Errno::EEXIST.into()),
            place => self.open_existing(place, flags),
        }
    }

    fn open_existing(&self, place: Place, flags: OFlag) -> Outcome {
        let (broker, format) = (self.broker, self.shown(&place)?.format());
        let (is_folder, writes) = (format == libc::S_IFDIR, flags.intersects(WRITING));
        let opened = match place {
            _ if flags.contains(OFlag::O_DIRECTORY) && !is_folder => Err(Errno::ENOTDIR.into()),
            _ if flags.contains(OFlag::O_PATH) => self.open_name(&place),
            _ if format == libc::S_IFLNK => Err(Errno::ELOOP.into()),
            _ if format == libc::S_IFSOCK => Err(Errno::ENXIO.into()),
            _ if is_folder && (writes || flags.contains(OFlag::O_CREAT)) => {
                Err(Errno::EISDIR.into())
            }
            _ if format == libc::S_IFIFO => return self.open_pipe(place, flags),
            // Its listing is judged when it is read.
            _ if is_folder => {
                (self.look_at(&place)).and_then(|()| reopen(&place.file()?.fd, flags))
            }
            Place::System(path, file) => self.open_system(&path, &file, flags),
            Place::Nameless(file) if broker.streams.may_reopen(&file.stat, flags) => {
                reopen(&file.fd, flags)
            }
            Place::File(path, file) if format == libc::S_IFREG => {
                match !writes && broker.gate.is_read_directly(&path) {
                    true => reopen(&file.fd, flags),
                    false => {
                        return self.hand_over(self.open_file(&path, &file, flags)?, &path, flags);
                    }
                }
            }
            _ => Err(Errno::EACCES.into()),
        };
        Ok(descriptor(opened?, flags))
    }

    pub fn open_file(&self, path: &HostPath, file: &Located, flags: OFlag) -> io::Result<OpenFile> {
        let known = Known {
            identity: file.stat.identity(),
            at_hand: Some(file.fd.as_fd()),
        };
        let opened = self.broker.files.open(&self.by, path, known, flags);
        // The supervisor takes a lease for a moment when a file is closed. This starts the call over.
        opened.map_err(|error| match error.kind() {
            io::ErrorKind::WouldBlock => Errno::ESTALE.into(),
            _ => error,
        })
    }

    /// `O_PATH`. A folder is opened for real where it can be, since `fchdir` needs that.
    fn open_name(&self, place: &Place) -> io::Result<OwnedFd> {
        self.look_at(place)?;
        let path: &Path = match place {
            _ if let Ok(folder) = reopen(&place.file()?.fd, OFlag::O_DIRECTORY) => {
                return Ok(folder);
            }
            Place::File(path, _) => path,
            Place::System(path, _) => path,
            Place::Missing(_) | Place::Nameless(_) => return Err(Errno::EOPNOTSUPP.into()),
        };
        // With both bits of the access mode, a descriptor can neither read nor write.
        reopen(&self.broker.stand_in(path, b"")?, OFlag::O_ACCMODE)
    }

    fn hand_over(&self, open: OpenFile, path: &HostPath, flags: OFlag) -> Outcome {
        if flags.intersects(OFlag::O_ACCMODE) {
            return self.hand_over_writer(open, path, flags);
        }
        // It may have been made or emptied all the same.
        self.broker.files.close(&open);
        let file = match open.source {
            Source::File if !flags.intersects(OFlag::O_CREAT | WRITING) => {
                open.file()?.try_clone()?.into()
            }
            Source::File => reopen(&*open.file()?, OFlag::O_RDONLY)?,
            Source::Substitute | Source::Unmasked => {
                let content = std::fs::read(crate::files::by_descriptor(&*open.file()?))?;
                reopen(&self.broker.stand_in(path, &content)?, OFlag::O_RDONLY)?
            }
        };
        if flags.intersects(OFlag::O_APPEND | OFlag::O_NONBLOCK | OFlag::O_DIRECT) {
            set_status(&file, flags)?;
        }
        Ok(descriptor(file, flags))
    }

    pub fn new_mode(&self, asked: c_int) -> io::Result<Mode> {
        Ok(Mode {
            asked: asked as u32,
            umask: self.thread.umask().ok_or(Errno::ESRCH)?,
        })
    }
}

pub fn descriptor(file: OwnedFd, flags: OFlag) -> Reply {
    Reply::Descriptor(file, flags.contains(OFlag::O_CLOEXEC))
}

/// The flags that the kernel would heed.
fn heeded(flags: c_int) -> nix::Result<OFlag> {
    let flags = OFlag::from_bits_truncate(flags);
    let of_the_path = OFlag::O_PATH | OFlag::O_DIRECTORY | OFlag::O_NOFOLLOW | OFlag::O_CLOEXEC;
    match flags {
        _ if flags.contains(OFlag::O_PATH) => Ok(flags & of_the_path),
        _ if flags.contains(OFlag::O_TMPFILE) => Err(Errno::EOPNOTSUPP),
        _ if flags.contains(OFlag::O_ACCMODE) => Err(Errno::EINVAL),
        _ if flags.contains(OFlag::O_CREAT | OFlag::O_DIRECTORY) => Err(Errno::EINVAL),
        _ => Ok(flags),
    }
}
