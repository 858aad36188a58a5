//! Following a path as the kernel would in the view: through what the policy shows, and no more.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::sys::stat::FileStat;

use super::descriptors::Opened;
use super::request::{Client, Name};
use crate::files::{Located, Lookup, Stat, Wanted, host_tmp, is_draft};
use crate::gate::{HostPath, Request, Waiting};

/// The kernel's own limit.
const MOST_LINKS: usize = 40;

/// Whether a symlink at the end of a path is followed.
#[derive(Clone, Copy, PartialEq)]
pub enum Follow {
    Always,
    /// Only if the path ends in a slash.
    IfFolder,
    /// The call is about the name, and not about a file.
    Never,
}

/// What a path is followed for.
#[derive(Clone, Copy)]
pub struct Goal {
    pub op: Op,
    pub creates: bool,
    /// A standard stream that the command was given will do, whatever the policy says of its path.
    pub takes_streams: bool,
}

impl From<Op> for Goal {
    fn from(op: Op) -> Self {
        Self {
            op,
            creates: false,
            takes_streams: op == Op::Stat,
        }
    }
}

/// Where a path leads.
pub enum Place {
    /// It is visible, or else the user can be asked about it.
    File(HostPath, Located),
    /// The folder is there, and the name is free or hidden.
    Missing(HostPath),
    /// In `/proc` or `/dev`.
    System(PathBuf, Located),
    /// Reached through a descriptor: a pipe, a file that has lost its name, or a standard stream.
    Nameless(Located),
}

/// A folder on the way.
enum Folder {
    Host(HostPath),
    System(PathBuf),
}

impl Place {
    pub fn file(&self) -> io::Result<&Located> {
        match self {
            Self::File(_, file) | Self::System(_, file) | Self::Nameless(file) => Ok(file),
            Self::Missing(_) => Err(Errno::ENOENT.into()),
        }
    }
}

impl Client<'_> {
    /// Call this with the paths locked.
    pub fn find(&self, name: &Name, goal: impl Into<Goal>) -> io::Result<Place> {
        let goal = goal.into();
        if name.path.is_absolute() {
            return self.walk(&name.path, name.follow, goal);
        } else if !name.is_descriptor() {
            match self.folder_of(name.at) {
                Ok(folder) => return self.walk(&folder.join(&name.path), name.follow, goal),
                // The folder has been removed, and `.` and `..` are all that is left in it.
                Err(_) if name.path == Path::new(".") && self.stat_of(name.at)?.is_dir() => {}
                Err(error) => {
                    let rest = name.path.strip_prefix("..").map_err(|_| error)?;
                    let above = self
                        .broker
                        .behind(&self.link_for(name.at).join(".."), goal)?;
                    let Opened::Named(above) = above else {
                        return Err(Errno::ENOENT.into());
                    };
                    return self.walk(&above.join(rest), name.follow, goal);
                }
            }
        }
        match self.opened(name.at, goal)? {
            Opened::Named(path) => self.walk(&path, Follow::Never, goal),
            Opened::Nameless(file) => Ok(Place::Nameless(file)),
        }
    }

    /// `path` is absolute, and as the sandbox sees it.
    pub fn walk(&self, path: &Path, follow: Follow, goal: Goal) -> io::Result<Place> {
        let wanted = || {
            Some(Wanted {
                op: goal.op,
                creates: goal.creates,
                path: path.into(),
            })
        };
        let (mut ahead, mut at) = (names(path), Folder::Host(HostPath::root()));
        let mut wants_folder = follow != Follow::Never && ends_as_folder(path);
        let (mut links, mut may_leap) = (0, true);
        loop {
            let mut found = None;
            if let Folder::Host(folder) = &at
                && !self.is_junction(folder, &ahead)
                && std::mem::take(&mut may_leap)
                && let Some((last_folder, last)) = self.leap(folder, &ahead)
            {
                ahead.truncate(1);
                (at, found) = (Folder::Host(last_folder), last);
            }
            let Some(name) = ahead.pop() else {
                return self.folder_itself(at);
            };
            if name == ".." {
                (at, may_leap) = (self.folder_above(at), true);
                continue;
            }
            let mut place = match &mut at {
                Folder::Host(folder) => self.enter(folder, &name, found, &wanted)?,
                Folder::System(folder) => self.enter_system(folder, &name)?,
            };
            let follows = !ahead.is_empty() || wants_folder || follow == Follow::Always;
            if follows && self.is_symlink(&place) {
                links += 1;
                match self.follow(&place, goal)? {
                    _ if links > MOST_LINKS => return Err(Errno::ELOOP.into()),
                    Opened::Nameless(file) => place = Place::Nameless(file),
                    Opened::Named(text) => {
                        if text.is_absolute() {
                            at = Folder::Host(HostPath::root());
                        }
                        wants_folder |= ahead.is_empty() && ends_as_folder(&text);
                        ahead.extend(names(&text));
                        may_leap = true;
                        continue;
                    }
                }
            }
            let is_other = place.file().is_ok_and(|it| !it.stat.is_dir());
            at = match place {
                _ if is_other && (wants_folder || !ahead.is_empty()) => {
                    return Err(Errno::ENOTDIR.into());
                }
                place if ahead.is_empty() => return Ok(place),
                Place::File(path, _) => Folder::Host(path),
                Place::System(path, _) => Folder::System(path),
                Place::Missing(_) | Place::Nameless(_) => return Err(Errno::ENOENT.into()),
            };
        }
    }

    /// Whether the next name may lie elsewhere on the host than its path says.
    fn is_junction(&self, folder: &HostPath, ahead: &[OsString]) -> bool {
        let is_special = |name: &OsString| ["proc", "dev", "tmp"].iter().any(|it| name == it);
        self.broker.files.is_scratch(folder)
            || folder.as_os_str() == "/" && ahead.last().is_some_and(is_special)
    }

    /// Goes to the last folder in one step, if the way is plain and visible. Gives the file too,
    /// if it is there. All below a hidden folder is hidden, so the end speaks for the whole way.
    fn leap(&self, from: &HostPath, ahead: &[OsString]) -> Option<(HostPath, Option<Located>)> {
        let (last, way) = ahead.split_first()?;
        if ahead.iter().any(|name| name == "..") || is_draft(last) {
            return None;
        }
        let files = &self.broker.files;
        let mut folder = from.descendant(way.iter().rev().map(|it| &**it));
        let found = match files.locate(&folder.child(last)) {
            Ok(found) => Some(found),
            Err(error) if error.kind() == io::ErrorKind::NotFound && !way.is_empty() => None,
            Err(_) => return None,
        };
        self.broker.qualify(&mut folder).ok()?;
        let is_visible = match &found {
            Some(found) => self.is_visible(&folder.child(last), &found.stat),
            None => (files.stat(&folder).ok()?)
                .is_some_and(|stat| stat.is_dir() && self.is_visible(&folder, &stat)),
        };
        is_visible.then_some((folder, found))
    }

    fn is_visible(&self, path: &HostPath, stat: &FileStat) -> bool {
        self.broker.gate.is_read_directly(path) || !self.broker.files.is_hidden(path, stat.kind())
    }

    /// `found` is the file, if it is known to be there and visible.
    fn enter(
        &self,
        folder: &mut HostPath,
        name: &OsStr,
        found: Option<Located>,
        wanted: &dyn Fn() -> Option<Wanted>,
    ) -> io::Result<Place> {
        let (broker, files) = (self.broker, &self.broker.files);
        if folder.as_os_str() == "/" && (name == "proc" || name == "dev") {
            return self.enter_system("/".as_ref(), name);
        } else if found.is_none() {
            broker.qualify(folder)?;
        }
        let path = files.path_in(folder, name);
        let looked_up = match found {
            Some(found) => Ok(Lookup::Found(found)),
            None if broker.gate.is_read_directly(&path) => files.locate(&path).map(Lookup::Found),
            None => files.lookup(&self.by, (folder, name), &path, wanted),
        };
        let withheld = || broker.catalog.withhold(&self.by, folder, name);
        match looked_up.and_then(|it| withheld().map(|()| it)) {
            Ok(Lookup::Found(found)) => Ok(Place::File(path, found)),
            Ok(Lookup::Askable(path, _)) => files.locate(&path).map(|it| Place::File(path, it)),
            Ok(Lookup::Missing) => Ok(Place::Missing(path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Place::Missing(path)),
            Err(error) => Err(error),
        }
    }

    fn folder_itself(&self, folder: Folder) -> io::Result<Place> {
        match folder {
            Folder::Host(path) => (self.broker.files.locate(&path)).map(|it| Place::File(path, it)),
            Folder::System(path) => self.system_file(path),
        }
    }

    fn folder_above(&self, folder: Folder) -> Folder {
        let broker = self.broker;
        match folder {
            Folder::System(path) => match path.parent().filter(|it| it.parent().is_some()) {
                Some(above) => Folder::System(above.into()),
                None => Folder::Host(HostPath::root()),
            },
            Folder::Host(path) if broker.files.is_scratch(&path) => Folder::Host(HostPath::root()),
            Folder::Host(path) if *path == *broker.devices.shared_memory => {
                Folder::System("/dev".into())
            }
            Folder::Host(path) if path.parent() == Some(&host_tmp()) => {
                Folder::Host(broker.scratch.clone())
            }
            Folder::Host(mut path) => {
                path.pop();
                Folder::Host(path)
            }
        }
    }

    /// A symlink that has a secret's name is none: it reads as a stub.
    pub fn is_symlink(&self, place: &Place) -> bool {
        self.shown(place)
            .is_ok_and(|it| it.format() == libc::S_IFLNK)
    }

    /// The attributes that the sandbox sees.
    pub fn shown(&self, place: &Place) -> io::Result<FileStat> {
        let stat = place.file()?.stat;
        Ok(match place {
            Place::File(path, _) if !self.broker.gate.is_read_directly(path) => {
                self.broker.files.disguised(path, stat).unwrap_or(stat)
            }
            _ => stat,
        })
    }

    fn follow(&self, link: &Place, goal: Goal) -> io::Result<Opened> {
        match link {
            Place::System(path, file) => self.follow_system_link(path, file, goal),
            _ => {
                self.look_at(link)?;
                Ok(Opened::Named(link.file()?.link_text()?.into()))
            }
        }
    }

    /// Records that the caller is shown a file's attributes. If it is hidden, the user is asked.
    pub fn look_at(&self, place: &Place) -> io::Result<()> {
        match place {
            Place::File(path, file) if !self.broker.gate.is_read_directly(path) => {
                let request = Request::new(&self.by, Op::Stat, path, file.stat.kind());
                (self.broker.gate.read(request.waiting(Waiting::Allowed))).map(drop)
            }
            place => place.file().map(drop),
        }
    }
}

/// The names in a path, the last one first.
fn names(path: &Path) -> Vec<OsString> {
    let is_step = |it: &Component| !matches!(it, Component::RootDir | Component::CurDir);
    let steps = path.components().filter(is_step);
    steps.rev().map(|it| it.as_os_str().into()).collect()
}

pub fn ends_as_folder(path: &Path) -> bool {
    let bytes = path.as_os_str().as_bytes();
    bytes.ends_with(b"/") || bytes.ends_with(b"/.")
}
