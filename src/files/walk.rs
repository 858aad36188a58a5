//! Following a whole path as the kernel inside would.

use std::ffi::OsString;
use std::path::{Component, Path, PathBuf};

use nix::sys::stat::FileStat;

use super::{Files, Stat, is_reserved};
use crate::gate::HostPath;
use crate::policy::Kind;

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

pub struct Resolved {
    pub path: HostPath,
    pub stat: FileStat,
    /// The symlinks that stood for the file itself, and not for a folder on the way.
    pub links: Vec<HostPath>,
}

enum Walked {
    Whole(Box<Resolved>),
    /// The names that were left, the last one first.
    Stopped(Vec<OsString>),
}

impl Files {
    /// `None` if the absolute `path` is missing, hidden or in `/proc` or `/dev`.
    pub fn resolve(&self, path: &Path) -> Option<Resolved> {
        match self.walk(path, None)? {
            // All below a hidden folder is hidden, so this speaks for the whole way.
            Walked::Whole(end) if !self.is_hidden(&end.path, end.stat.kind()) => Some(*end),
            _ => None,
        }
    }

    /// The plain names that are left of the absolute `path` when a walk along it comes to `reached`.
    pub(super) fn names_beyond(&self, reached: &HostPath, path: &Path) -> Vec<OsString> {
        match self.walk(path, Some(reached)) {
            Some(Walked::Stopped(rest)) => {
                rest.into_iter().rev().take_while(|it| it != "..").collect()
            }
            _ => Vec::new(),
        }
    }

    /// The socket at the absolute `path`, and whether it was made inside.
    pub fn socket(&self, path: &Path) -> Option<(HostPath, bool)> {
        let found = (self.resolve(path)).filter(|found| found.stat.format() == libc::S_IFSOCK)?;
        let is_own = self.own_sockets.lock().contains(&found.stat.identity());
        Some((found.path, is_own))
    }

    fn walk(&self, path: &Path, stop: Option<&HostPath>) -> Option<Walked> {
        let steps = |path: &Path| -> Vec<OsString> {
            let is_step = |it: &Component| !matches!(it, Component::RootDir | Component::CurDir);
            let names = path.components().filter(is_step);
            names.rev().map(|it| it.as_os_str().into()).collect()
        };
        let (mut ahead, mut behind) = (steps(path), vec![HostPath::root()]);
        let (mut links, mut followed) = (Vec::new(), 0);
        let mut may_leap = stop.is_none();
        loop {
            if std::mem::take(&mut may_leap)
                && let Some((path, stat)) = self.leap(behind.last()?, &ahead)
            {
                return Some(Walked::Whole(Resolved { path, stat, links }.into()));
            }
            let name = ahead.pop()?;
            if name == ".." {
                behind.truncate((behind.len() - 1).max(1));
                continue;
            }
            let path = self.path_in(behind.last()?, &name);
            if stop.is_some_and(|stop| stop.as_os_str() == path.as_os_str()) {
                return Some(Walked::Stopped(ahead));
            }
            let found = self.locate(&path).ok().filter(|_| !is_reserved(&path))?;
            let stat = found.stat;
            match stat.kind() {
                Kind::Dir | Kind::File if ahead.is_empty() => {
                    return Some(Walked::Whole(Resolved { path, stat, links }.into()));
                }
                Kind::Dir => behind.push(path),
                Kind::File => return None,
                Kind::Symlink => {
                    followed += 1;
                    let text = PathBuf::from(found.link_text().ok()?);
                    if followed > MOST_LINKS || self.is_hidden(&path, Kind::Symlink) {
                        return None;
                    }
                    if text.is_absolute() {
                        behind.truncate(1);
                    }
                    links.extend(ahead.is_empty().then_some(path));
                    ahead.extend(steps(&text));
                    may_leap = stop.is_none();
                }
            }
        }
    }

    /// The end of the way in one step, if it is there and has no symlink on it.
    fn leap(&self, from: &HostPath, ahead: &[OsString]) -> Option<(HostPath, FileStat)> {
        let name = ahead.last().filter(|_| ahead.iter().all(|it| it != ".."))?;
        let first = Some(self.path_in(from, name)).filter(|it| !is_reserved(it))?;
        let path = first.descendant(ahead.iter().rev().skip(1).map(|it| &**it));
        let stat = self.locate(&path).ok()?.stat;
        (stat.kind() != Kind::Symlink).then_some((path, stat))
    }
}
