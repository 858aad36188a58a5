//! The names that a file has, so that a change through one name, or through a descriptor, is
//! recorded for them all.
//!
//! The kernel cannot list a file's hard links. So the journal remembers the names of files that are
//! open for writing or that it linked, and looks through the project for the rest.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use nix::sys::stat::FileStat;

use super::Journal;
use crate::files::host::Host;
use crate::files::{Identity, Stat, by_descriptor};

/// Past this many, new hard links are not remembered, and are found by searching like the host's.
const MOST_LINKS: usize = 200_000;
/// A search ends after this many entries.
const MOST_SEARCHED: usize = 2_000_000;
/// A search of so few entries may be repeated at any time.
const FEW_SEARCHED: usize = 500;
/// A larger one only after this many times as long as it took. A file whose other link lies
/// outside the project is searched for in vain at each change.
const SEARCH_PAUSE: u32 = 100;

pub struct Names {
    project: Option<PathBuf>,
    by_file: HashMap<Identity, Vec<Arc<OsStr>>>,
    /// In the order of their bytes, in which all that lies below a folder is one range.
    by_path: BTreeMap<Arc<OsStr>, Identity>,
    next_search: Instant,
}

impl Names {
    pub fn new(project: Option<PathBuf>) -> Self {
        Self {
            project,
            by_file: HashMap::new(),
            by_path: BTreeMap::new(),
            next_search: Instant::now(),
        }
    }

    pub fn add(&mut self, path: &Path, file: Identity) {
        self.remove(path);
        let path: Arc<OsStr> = path.as_os_str().into();
        self.by_file.entry(file).or_default().push(path.clone());
        self.by_path.insert(path, file);
    }

    pub fn add_link(&mut self, path: &Path, file: Identity) {
        if self.by_path.len() < MOST_LINKS {
            self.add(path, file);
        }
    }

    pub fn remove(&mut self, path: &Path) -> Option<Identity> {
        let file = self.by_path.remove(path.as_os_str())?;
        let names = self.by_file.get_mut(&file)?;
        names.retain(|name| **name != *path.as_os_str());
        if names.is_empty() {
            self.by_file.remove(&file);
        }
        Some(file)
    }

    /// For a file that is no longer open. Its names stay if it has several.
    pub fn forget_if_single(&mut self, file: Identity) {
        if let Some([only]) = self.by_file.get(&file).map(Vec::as_slice) {
            let only = only.clone();
            self.remove(Path::new(&only));
        }
    }

    /// Follows renames that happen at once, each from its first path to its second.
    pub fn follow(&mut self, renames: &[(&Path, &Path)]) {
        let mut moved = Vec::new();
        for (from, to) in renames {
            let bound = |byte: &str| -> Arc<OsStr> {
                [from.as_os_str(), byte.as_ref()]
                    .join(OsStr::new(""))
                    .into()
            };
            let below = self.by_path.range(bound("/")..bound("0"));
            let mut old: Vec<_> = below.map(|(path, _)| path.clone()).collect();
            old.push(from.as_os_str().into());
            for old in old {
                let mut new = OsString::from(to);
                new.push(OsStr::from_bytes(&old.as_bytes()[from.as_os_str().len()..]));
                moved.extend(self.remove(Path::new(&old)).map(|file| (new, file)));
            }
        }
        for (path, file) in moved {
            self.add(Path::new(&path), file);
        }
    }

    pub fn of(&self, file: Identity) -> Vec<PathBuf> {
        let names = self.by_file.get(&file).into_iter().flatten();
        names.map(|name| Path::new(name).into()).collect()
    }
}

impl Journal {
    /// The names that a file has now, starting with `asked` if that is one of them.
    pub(super) fn names_of(
        &self,
        file: &impl AsFd,
        stat: &FileStat,
        asked: Option<&Path>,
    ) -> Vec<PathBuf> {
        let identity = stat.identity();
        let links = match stat.is_dir() {
            true => 1,
            false => stat.st_nlink as usize,
        };
        let known = || self.names.lock().of(identity);
        // Each source is asked only while names are missing. Any of them can be out of date.
        let sources: [&dyn Fn() -> Vec<PathBuf>; 4] = [
            &|| Vec::from_iter(asked.map(Path::to_owned)),
            &known,
            // The kernel follows the renames that the host makes.
            &|| Vec::from_iter(std::fs::read_link(by_descriptor(file))),
            &|| {
                self.search_project(identity);
                known()
            },
        ];
        let mut names = Vec::new();
        for source in sources {
            if names.len() >= links {
                break;
            }
            for name in source() {
                let is_there = || self.host.glance(&name).map(|it| it.identity()) == Some(identity);
                if !names.contains(&name) && is_there() {
                    names.push(name);
                }
            }
        }
        names
    }

    fn search_project(&self, wanted: Identity) {
        let start = Instant::now();
        let names = self.names.lock();
        let Some(project) = names.project.clone().filter(|_| names.next_search <= start) else {
            return;
        };
        drop(names);
        let (files, searched) = files_below(&self.host, project);
        let mut names = self.names.lock();
        for (file, paths) in files {
            if file == wanted {
                paths.iter().for_each(|path| names.add(path, file));
            } else if paths.len() > 1 {
                paths.iter().for_each(|path| names.add_link(path, file));
            }
        }
        if searched > FEW_SEARCHED {
            names.next_search = Instant::now() + start.elapsed() * SEARCH_PAUSE;
        }
    }
}

/// The names of each file below a folder, from listings alone, and how many entries those had.
fn files_below(host: &Host, top: PathBuf) -> (HashMap<Identity, Vec<PathBuf>>, usize) {
    let (mut files, mut searched) = (HashMap::<_, Vec<_>>::new(), 0);
    let mut folders = vec![top];
    while let Some(path) = folders.pop().filter(|_| searched < MOST_SEARCHED) {
        let Ok(folder) = host.locate(&path) else {
            continue;
        };
        for entry in folder.entries().unwrap_or_default() {
            searched += 1;
            let file = Identity {
                device: folder.stat.st_dev,
                inode: entry.inode,
                format: entry.format,
            };
            match entry.format {
                libc::S_IFDIR => folders.push(path.join(entry.name)),
                _ => files.entry(file).or_default().push(path.join(entry.name)),
            }
        }
    }
    (files, searched)
}
