//! What a program can ask for, done as a backend would do it.

use std::io;
use std::path::{Path, PathBuf};

use aixgate_ledger::Op;
use fastrand::Rng;
use nix::errno::Errno;
use nix::fcntl::{OFlag, RenameFlags};

use super::Bench;
use super::replay::{Entry, Tree};
use crate::files::{Known, Located, Lookup, Mode, New, NewAttributes, Stat, Wanted};
use crate::gate::HostPath;
use crate::policy::Kind;

pub const NAMES: [&str; 4] = ["a", "b", "c", "k.json"];

#[derive(Debug, Clone)]
pub enum Operation {
    /// Opens, writes and closes.
    Save(PathBuf, OFlag, String),
    Open(usize, PathBuf, OFlag),
    Write(usize, Option<u64>, String),
    /// Asks for more room than any disk has.
    FillDisk(usize),
    Close(usize),
    Truncate(PathBuf, u64),
    Chmod(PathBuf, u32),
    Mkdir(PathBuf),
    Mkfifo(PathBuf),
    Symlink(PathBuf, PathBuf),
    Link(PathBuf, PathBuf),
    Rename(PathBuf, PathBuf, RenameFlags),
    Remove(PathBuf, bool),
}

use Operation::*;

pub fn random_path(random: &mut Rng) -> PathBuf {
    let depth = [1, 1, 1, 2, 2, 3][random.usize(..6)];
    (0..depth)
        .map(|_| NAMES[random.usize(..NAMES.len())])
        .collect()
}

impl Operation {
    pub fn random(random: &mut Rng) -> Self {
        let (one, other, slot) = (random_path(random), random_path(random), random.usize(..3));
        let text = match random.u8(..6) {
            0 => String::new(),
            1 => random.alphabetic().to_string().repeat(40_000),
            2 => format!(r#"{{"guarded": {}}}"#, random.u8(..2)),
            _ => format!(r#"{{"free": {}}}"#, random.u8(..3)),
        };
        let flags = [
            OFlag::O_TRUNC,
            OFlag::O_APPEND,
            OFlag::O_EXCL,
            OFlag::empty(),
        ];
        let flags = flags[random.usize(..4)] | OFlag::O_RDWR | OFlag::O_CREAT;
        let how = [RenameFlags::RENAME_EXCHANGE, RenameFlags::RENAME_NOREPLACE];
        let how = how.get(random.usize(..6)).copied();
        match random.u8(..30) {
            0..=4 => Save(one, flags, text),
            5 | 6 => Open(slot, one, flags),
            7..=9 => Write(slot, random.bool().then(|| random.u64(..50)), text),
            10 => FillDisk(slot),
            11 => Close(slot),
            12 => Truncate(one, random.u64(..20)),
            13 | 14 => Chmod(one, [0o755, 0o700, 0o555, 0o750][random.usize(..4)]),
            15..=17 => Mkdir(one),
            18 => Mkfifo(one),
            19 => Symlink(one, other),
            20 | 21 => Link(one, other),
            22..=25 => Rename(one, other, how.unwrap_or(RenameFlags::empty())),
            _ => Remove(one, random.bool()),
        }
    }

    pub fn paths(&self) -> Vec<&Path> {
        match self {
            Write(..) | FillDisk(_) | Close(_) => Vec::new(),
            Link(one, other) | Rename(one, other, _) => vec![one, other],
            Save(path, ..)
            | Open(_, path, _)
            | Truncate(path, _)
            | Chmod(path, _)
            | Mkdir(path)
            | Mkfifo(path)
            | Symlink(path, _)
            | Remove(path, _) => vec![path],
        }
    }
}

impl Bench {
    pub fn perform(&mut self, operation: &Operation) -> io::Result<()> {
        let (files, who) = (
            &self.files,
            (&*self.by, &() as &dyn crate::files::OwnChanges),
        );
        let mode = |asked| Mode {
            asked,
            umask: 0o022,
        };
        let set = |path, new: NewAttributes| {
            let (path, file) = self.existing(path)?;
            match file.stat.kind() {
                Kind::Symlink => Err(Errno::ELOOP.into()),
                _ if new.size.is_some() && !file.stat.is_file() => Err(Errno::EINVAL.into()),
                _ => (files.set_attributes(&self.by, (&path, &file), &new, None)).map(drop),
            }
        };
        let make = |path, new| files.make(who, &self.free(path)?, new).map(drop);
        match operation {
            Save(path, flags, text) => {
                let (path, file) = self.open_file(path, *flags)?;
                let offset = (!flags.contains(OFlag::O_APPEND)).then_some(0);
                // A write is a call of its own, and its failure does not take the open back.
                let _ = files.write(&file, offset, text.as_bytes(), || Ok(path));
                files.close(&file);
                Ok(())
            }
            Open(slot, path, flags) => {
                let file = self.open_file(path, *flags)?.1;
                self.open[*slot]
                    .replace(file)
                    .inspect(|old| self.files.close(old));
                Ok(())
            }
            Write(slot, offset, text) => {
                let file = self.open[*slot].as_ref().ok_or(Errno::EBADF)?;
                (files.write(file, *offset, text.as_bytes(), || Err(Errno::ESTALE.into())))
                    .map(drop)
            }
            FillDisk(slot) => {
                let file = self.open[*slot].as_ref().ok_or(Errno::EBADF)?;
                files
                    .allocate(file, 0, (i64::MAX / 2, i64::MAX / 2 + 9))
                    .map(drop)
            }
            Close(slot) => {
                self.open[*slot].take().inspect(|old| self.files.close(old));
                Ok(())
            }
            Truncate(path, size) => set(
                path,
                NewAttributes {
                    size: Some(*size),
                    ..Default::default()
                },
            ),
            Chmod(path, mode) => set(
                path,
                NewAttributes {
                    mode: Some(*mode),
                    ..Default::default()
                },
            ),
            Mkdir(path) => make(path, New::Folder(mode(0o777))),
            Mkfifo(path) => make(path, New::Node(mode(libc::S_IFIFO | 0o666))),
            Symlink(path, text) => make(path, New::Symlink(text)),
            Link(from, to) => {
                let ((from, file), to) = (self.existing(from)?, self.free(to)?);
                match file.stat.is_dir() {
                    true => Err(Errno::EPERM.into()),
                    false => files.link(who, (&from, &to), &file).map(drop),
                }
            }
            Rename(from, to, flags) => {
                let ((from, moved), (to, replaced)) = (self.existing(from)?, self.walk(to)?);
                let is_mismatch =
                    replaced.is_some_and(|it| it.stat.is_dir() != moved.stat.is_dir());
                // The kernel refuses these before any file system hears of them.
                if from.starts_with(&*to)
                    || to.starts_with(&*from)
                    || is_mismatch && flags.is_empty()
                {
                    return Err(Errno::EINVAL.into());
                }
                files
                    .rename(who, (&from, &to), *flags, files.survey(&from, &to))
                    .map(drop)
            }
            Remove(path, is_folder) => files
                .remove(who, &self.existing(path)?.0, *is_folder)
                .map(drop),
        }
    }

    /// The tree as it is inside, private copies included. Nothing in it may be hidden.
    pub fn tree_inside(&self) -> Tree {
        let (mut tree, mut folders) = (Tree::default(), vec![self.project.clone()]);
        while let Some(folder) = folders.pop() {
            for listed in self.files.entries(&folder).unwrap() {
                let path = folder.child(&listed.name);
                let entry = Entry::of(&self.files.place(&path).unwrap());
                folders.extend(entry.is_folder().then(|| path.clone()));
                tree.0
                    .insert(path.strip_prefix(&*self.project).unwrap().into(), entry);
            }
        }
        tree
    }

    fn open_file(
        &self,
        path: &Path,
        flags: OFlag,
    ) -> io::Result<(HostPath, crate::files::OpenFile)> {
        let (path, found) = self.walk(path)?;
        let opened = match found.map(|it| it.stat) {
            None => (self.files).create((&self.by, &()), &path, Mode::exactly(0o644), flags),
            Some(stat) if !stat.is_file() || flags.contains(OFlag::O_EXCL) => {
                Err(Errno::EEXIST.into())
            }
            Some(stat) => {
                let (identity, at_hand) = (stat.identity(), None);
                self.files
                    .open(&self.by, &path, Known { identity, at_hand }, flags)
            }
        };
        Ok((path, opened?))
    }

    fn existing(&self, path: &Path) -> io::Result<(HostPath, Located)> {
        let (path, found) = self.walk(path)?;
        Ok((path, found.ok_or(Errno::ENOENT)?))
    }

    fn free(&self, path: &Path) -> io::Result<HostPath> {
        match self.walk(path)? {
            (path, None) => Ok(path),
            _ => Err(Errno::EEXIST.into()),
        }
    }

    /// Looks each name up in turn. It follows no symlink.
    pub fn walk(&self, asked: &Path) -> io::Result<(HostPath, Option<Located>)> {
        let wanted = || {
            let (op, creates, path) = (Op::Read, false, self.project.join(asked));
            Some(Wanted { op, creates, path })
        };
        let mut at = (
            self.project.clone(),
            Some(self.files.locate(&self.project)?),
        );
        for name in asked {
            if !at.1.ok_or(Errno::ENOENT)?.stat.is_dir() {
                return Err(Errno::ENOTDIR.into());
            }
            let path = self.files.path_in(&at.0, name);
            at = match self.files.lookup(&self.by, (&at.0, name), &path, &wanted)? {
                Lookup::Found(found) => (path, Some(found)),
                Lookup::Missing | Lookup::Askable(..) => (path, None),
            };
        }
        Ok(at)
    }
}
