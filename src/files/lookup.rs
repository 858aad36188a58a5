//! Finding a name, or refusing to.

use std::ffi::OsStr;
use std::io;
use std::path::PathBuf;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::sys::stat::FileStat;

use super::{Files, Located, Stat, host_tmp, if_present, is_draft, is_reserved};
use crate::gate::{Caller, HostPath, Request};
use crate::policy::{Access, Kind};

/// The call that a lookup is part of. It only makes the record of a refusal fuller.
pub struct Wanted {
    pub op: Op,
    /// The call is an open that would make the file.
    pub creates: bool,
    /// Absolute, and as the sandbox sees it.
    pub path: PathBuf,
}

pub enum Lookup {
    /// The caller may see it. Call [`Files::admit`] before showing it.
    Found(Located),
    /// It is hidden, but the user can be asked about it. The request that follows does that.
    Askable(HostPath, FileStat),
    Missing,
}

impl Files {
    /// `path` is [`Files::path_in`] the folder. A hidden file is an error, and is recorded.
    pub fn lookup(
        &self,
        by: &Caller,
        (folder, name): (&HostPath, &OsStr),
        path: &HostPath,
        wanted: &dyn Fn() -> Option<Wanted>,
    ) -> io::Result<Lookup> {
        let found = match if_present(self.locate(path)) {
            // Why the host refuses would say something about a hidden place.
            Err(_) if self.is_hidden(path, Kind::Dir) => None,
            found => found?,
        };
        match found {
            Some(_) if is_draft(name) => Err(Errno::EACCES.into()),
            Some(found) if !self.is_hidden(path, found.stat.kind()) => Ok(Lookup::Found(found)),
            Some(found) => {
                self.gate.looked_for(by, path);
                self.hidden(by, (path, path), found.stat, wanted())
            }
            None => {
                self.gate.looked_for(by, path);
                self.missing(by, (folder, name), path, wanted)
            }
        }
    }

    /// Records that a file which a lookup found is shown to the caller.
    pub fn admit(&self, by: &Caller, path: &HostPath, kind: Kind) -> io::Result<()> {
        if !is_reserved(path) {
            self.gate.read(Request::new(by, Op::Stat, path, kind))?;
        }
        Ok(())
    }

    pub fn is_hidden(&self, path: &HostPath, kind: Kind) -> bool {
        let access = self.gate.access(path, kind);
        (access == Access::Hidden || access == Access::Passage && kind == Kind::File)
            && !is_reserved(path)
    }

    fn missing(
        &self,
        by: &Caller,
        (folder, name): (&HostPath, &OsStr),
        path: &HostPath,
        wanted: &dyn Fn() -> Option<Wanted>,
    ) -> io::Result<Lookup> {
        if self.is_scratch(folder) {
            // The name is free in the session's /tmp, but it may be the host's file that is wanted.
            let on_host = host_tmp().child(name);
            if let Ok(Some(stat)) = self.stat(&on_host)
                && self.is_hidden(&on_host, stat.kind())
                && let wanted = wanted()
                && wanted.as_ref().is_none_or(|it| it.op != Op::Write)
            {
                return self.hidden(by, (path, &on_host), stat, wanted);
            }
        }
        // Whichever kind of file would be visible here is the one that is missing.
        let kind = match self.is_hidden(path, Kind::Dir) {
            true => Kind::File,
            false => Kind::Dir,
        };
        match (self.gate).read(Request::new(by, Op::Stat, path, kind).existed(false)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
            _ if is_draft(name) => Err(Errno::EACCES.into()),
            _ => Ok(Lookup::Missing),
        }
    }

    /// A walk along the wanted path arrived at `reached`, which stands for the `hidden` file.
    fn hidden(
        &self,
        by: &Caller,
        (reached, hidden): (&HostPath, &HostPath),
        stat: FileStat,
        wanted: Option<Wanted>,
    ) -> io::Result<Lookup> {
        let rest = wanted
            .as_ref()
            .map(|it| self.names_beyond(reached, &it.path));
        let rest = Vec::from_iter(rest.iter().flatten().map(|name| &**name));
        match wanted {
            Some(Wanted { op, .. }) if self.leads_to_question(by, op, hidden, &rest) => {
                Ok(Lookup::Askable(hidden.clone(), stat))
            }
            _ => Err(self.refuse(by, wanted, (hidden, stat.kind()), &rest)),
        }
    }

    /// Whether a call that goes on below a hidden name is after a file that the user would be asked about.
    fn leads_to_question(&self, by: &Caller, op: Op, hidden: &HostPath, rest: &[&OsStr]) -> bool {
        let question = || {
            let (mut path, mut kind) = (hidden.clone(), self.stat(hidden).ok()??.kind());
            let mut names = rest.iter();
            while kind != Kind::Symlink
                && let Some(name) = names.next()
            {
                path.push(name);
                kind = self.stat(&path).ok()??.kind();
            }
            let op = match kind {
                Kind::Symlink if op != Op::Unlink => Op::Stat,
                _ => op,
            };
            Some(self.gate.would_ask(&Request::new(by, op, &path, kind)))
        };
        self.gate.asks() && op != Op::Connect && question() == Some(true)
    }

    /// Records the refusal of a hidden file that exists, under the path that was asked for.
    fn refuse(
        &self,
        by: &Caller,
        wanted: Option<Wanted>,
        (hidden, kind): (&HostPath, Kind),
        rest: &[&OsStr],
    ) -> io::Error {
        let op = wanted.as_ref().map_or(Op::Stat, |it| it.op);
        let mut asked = hidden.descendant(rest.iter().copied());
        if let Some(name) = rest.last()
            && let Some(Ok(folder)) = asked.parent().map(HostPath::canonicalize)
        {
            asked = folder.child(name);
        }
        let found = self.stat(&asked).ok().flatten();
        let asked_kind = found.map_or(Kind::File, |stat| stat.kind());
        let request = match self.is_hidden(&asked, asked_kind) {
            true => Request::new(by, op, &asked, asked_kind).existed(found.is_some()),
            false => Request::new(by, op, hidden, kind),
        };
        // Such an open would be refused next anyway, whether or not the file exists.
        let refusal = match wanted {
            Some(Wanted { creates: true, .. }) if rest.is_empty() => self.gate.write(request).err(),
            _ => self.gate.read(request).err(),
        };
        refusal.unwrap_or(Errno::ENOENT.into())
    }
}
