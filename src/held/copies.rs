//! One run's private copies of the files that it may change only inside.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::{fs, io};

use aixgate_ledger::SessionId;
use nix::errno::Errno;
use parking_lot::{Mutex, RwLock};

use super::backlog::{Change, Place};
use super::holdings::Holdings;
use super::host::missing_folders;
use super::log::{Inherited, Line, Log, Now};
use super::origin::POINTED_TO;
use super::snapshot::{Digest, Shape, Snapshot};
use super::{Origin, Project, pointers};
use crate::config::ConfigDir;
use crate::repository::Repository;

/// Past this many held paths, a further one is refused with ENOSPC.
const MAX_PATHS: usize = 20_000;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Slot {
    Removed,
    /// A regular file, a symlink, or an empty folder that only carries attributes.
    Copy(PathBuf),
}

pub struct Copies {
    /// Canonical. It is made with the first copy.
    folder: PathBuf,
    project: Option<Project>,
    /// Spares a run that holds nothing the locks.
    in_use: AtomicBool,
    next_name: AtomicU64,
    /// Also puts the changes to `held` in one order.
    log: Mutex<Option<Log>>,
    held: RwLock<Held>,
    /// The checkouts whose `.git` this run has removed. `rm -r` may come to their files afterwards.
    former_checkouts: Mutex<HashSet<PathBuf>>,
}

#[derive(Default)]
struct Held {
    /// By the bytes of the path, so that all that is below a folder is one range.
    lines: BTreeMap<Vec<u8>, Line>,
    /// How many paths refer to each copy.
    references: HashMap<String, usize>,
    /// For each path that held settings point to, the settings files that do.
    pointers: HashMap<PathBuf, Vec<PathBuf>>,
}

impl Copies {
    /// Starts from the changes that the project's earlier runs left for review.
    pub fn open(
        config: &ConfigDir,
        project: Option<&Path>,
        session: SessionId,
    ) -> io::Result<Self> {
        let project = Project::new(config, project);
        let mut copies = Self::in_folder_of_its_own(project.run_folder(session));
        copies.project = Some(project.clone());
        if project.is_in_use() {
            let mut holdings = Holdings::open(&project)?;
            holdings.backlog.save()?;
            for change in holdings.backlog.changes.iter().filter(|it| !it.superseded) {
                copies.inherit(change, &holdings.backlog.saved(change)?)?;
            }
        }
        Ok(copies)
    }

    /// The run gets a copy of its own, so that nothing it does alters what a review is showing.
    fn inherit(&self, change: &Change, content: &Snapshot) -> io::Result<()> {
        let (path, origin) = (change.path(), &change.origin);
        let hold = |path: &Path, content: &Snapshot, origin: &Origin, depths: Option<&[usize]>| {
            let mut line = self.first_line(path, &Snapshot::of(path), depths)?;
            line.origin = origin.clone();
            line.inherited = Some(Inherited {
                content: self.keep(content)?,
                session: change.session.clone(),
            });
            line.now = Now::Removed;
            if content.shape != Shape::Absent {
                let masks = origin.masks.as_ref().filter(|_| content.is_file());
                let masked = masks.and_then(|it| it.mask(path.file_name()?, &content.content));
                let place = self.new_place()?;
                masked
                    .map_or_else(|| content.clone(), |it| content.with_content(it))
                    .make_at(&place)?;
                line.now = self.copy_at(&place)?;
            }
            self.write(self.started(&mut self.log.lock())?, line)
        };
        if content.shape == Shape::Unreadable {
            return Ok(());
        }
        self.started(&mut self.log.lock())?;
        for folder in missing_folders(path) {
            if self.get(folder).is_none_or(|slot| slot == Slot::Removed) {
                hold(folder, &Snapshot::FOLDER, &Origin::default(), None)?;
            }
        }
        hold(path, content, origin, Some(&change.place.depths))
    }

    /// `folder` is canonical, and need not exist.
    pub fn in_folder_of_its_own(folder: PathBuf) -> Self {
        Self {
            folder,
            project: None,
            in_use: false.into(),
            next_name: 0.into(),
            log: Mutex::default(),
            held: RwLock::default(),
            former_checkouts: Mutex::default(),
        }
    }

    /// What the run sees in place of the host's. Nothing of the host's shows below a held path.
    pub fn get(&self, path: &Path) -> Option<Slot> {
        let held = self.held()?;
        let slot = |path: &Path| self.slot(held.lines.get(bytes(path))?);
        slot(path).or_else(|| (path.ancestors().skip(1).find_map(slot)).map(|_| Slot::Removed))
    }

    /// The path that the copy at `place` stands for.
    pub fn path_of(&self, place: &Path) -> Option<PathBuf> {
        let held = self.held()?;
        let name = place.strip_prefix(&self.folder).ok()?.to_str()?;
        let is_there = |line: &&Line| matches!(&line.now, Now::Copy(it) if it == name);
        Some(held.lines.values().find(is_there)?.place.path.to_path_buf())
    }

    /// The held entries that are directly in `folder`.
    pub fn in_folder(&self, folder: &Path) -> Vec<(OsString, Slot)> {
        let Some(held) = self.held() else {
            return Vec::new();
        };
        let children = (held.below(folder)).filter(|line| line.place.path.parent() == Some(folder));
        let entry = |line: &Line| Some((line.place.path.file_name()?.into(), self.slot(line)?));
        children.filter_map(entry).collect()
    }

    /// Whether anything is held at any depth below `folder`, a removal included.
    pub fn any_below(&self, folder: &Path) -> bool {
        (self.held()).is_some_and(|held| held.below(folder).any(|it| it.now != Now::Released))
    }

    /// An unused name in the private folder, at which the caller makes a copy.
    pub fn new_place(&self) -> io::Result<PathBuf> {
        self.started(&mut self.log.lock())?;
        let number = self.next_name.fetch_add(1, Ordering::Relaxed);
        Ok(self.folder.join(number.to_string()))
    }

    /// From now on the run sees `slot` at `path`. A copy that no path refers to any more is deleted.
    pub fn set(&self, path: &Path, slot: Slot, origin: &Origin) -> io::Result<()> {
        let now = match slot {
            Slot::Removed => Now::Removed,
            Slot::Copy(place) => self.copy_at(&place)?,
        };
        let mut log = self.log.lock();
        let log = self.started(&mut log)?;
        let known = self.held.read().lines.get(bytes(path)).cloned();
        let mut line = match known {
            // The host's entry has shown in between, and may have been changed.
            Some(line) if line.now == Now::Released => Line {
                base: self.keep(&Snapshot::of(path))?,
                ..line
            },
            Some(line) => line,
            None if self.held.read().lines.len() >= MAX_PATHS => return Err(Errno::ENOSPC.into()),
            None => self.first_line(path, &Snapshot::of(path), None)?,
        };
        // A path that needs review goes on needing it, whatever holds it later.
        if !origin.rule.is_empty() || line.origin.rule.is_empty() {
            line.origin = origin.clone();
        }
        self.write(log, Line { now, ..line })
    }

    /// Lets the host's entry show at `path` again. What is held below it stays.
    pub fn release(&self, path: &Path) -> io::Result<()> {
        let mut log = self.log.lock();
        let known = self.held.read().lines.get(bytes(path)).cloned();
        let (Some(log), Some(mut line)) = (log.as_mut(), known) else {
            return Ok(());
        };
        line.now = Now::Released;
        self.write(log, line)
    }

    /// If held settings point at or above `path`, as a new `core.hooksPath` does: why those are held.
    pub fn pointed_to(&self, path: &Path) -> Option<Origin> {
        let held = self.held().filter(|held| !held.pointers.is_empty())?;
        let by = path.ancestors().find_map(|it| held.pointers.get(it))?;
        let origins = by.iter().filter_map(|by| held.lines.get(bytes(by)));
        let origin = origins.map(|line| &line.origin).next()?;
        Some(Origin {
            rule_source: origin.rule_source.replace(POINTED_TO, "") + POINTED_TO,
            keys: Vec::new(),
            masks: None,
            ..origin.clone()
        })
    }

    /// Call this after the content of the copy for `path` has changed.
    pub fn reread(&self, path: &Path) {
        let _in_order = self.log.lock();
        self.follow_pointers(path);
    }

    /// Call this after `path` was removed.
    pub fn note_removal(&self, path: &Path) {
        if let Some(root) = path.parent().filter(|_| path.ends_with(".git")) {
            self.former_checkouts.lock().insert(root.into());
        }
    }

    fn held(&self) -> Option<parking_lot::RwLockReadGuard<'_, Held>> {
        (self.in_use.load(Ordering::Acquire)).then(|| self.held.read())
    }

    fn slot(&self, line: &Line) -> Option<Slot> {
        match &line.now {
            Now::Removed => Some(Slot::Removed),
            Now::Copy(name) => Some(Slot::Copy(self.folder.join(name))),
            Now::Released => None,
        }
    }

    fn started<'a>(&self, log: &'a mut Option<Log>) -> io::Result<&'a mut Log> {
        match log {
            Some(log) => Ok(log),
            None => {
                self.project.iter().try_for_each(Project::register)?;
                Ok(log.insert(Log::create(&self.folder)?))
            }
        }
    }

    fn copy_at(&self, place: &Path) -> io::Result<Now> {
        let name = place.strip_prefix(&self.folder).ok().and_then(Path::to_str);
        Ok(Now::Copy(name.ok_or(Errno::EXDEV)?.into()))
    }

    /// Keeps a version for merging and unmasking at the end.
    fn keep(&self, version: &Snapshot) -> io::Result<Digest> {
        let digest = version.digest();
        let file = self.folder.join(&digest.blake3);
        if !version.content.is_empty() && !file.exists() {
            let draft = file.with_extension("new");
            fs::write(&draft, &version.content).and_then(|()| fs::rename(&draft, file))?;
        }
        Ok(digest)
    }

    fn first_line(
        &self,
        path: &Path,
        base: &Snapshot,
        depths: Option<&[usize]>,
    ) -> io::Result<Line> {
        let find = || {
            let (around, former) = (Repository::around(path), self.former_checkouts.lock());
            let former = path.ancestors().filter(|it| former.contains(*it));
            let roots = around.iter().map(Repository::root).chain(former);
            let depths = roots.map(|root| path.iter().count() - root.iter().count());
            Vec::from_iter(BTreeSet::from_iter(depths))
        };
        Ok(Line {
            place: Place {
                path: path.to_owned(),
                depths: depths.map_or_else(find, Vec::from),
            },
            now: Now::Released,
            origin: Origin::default(),
            base: self.keep(base)?,
            inherited: None,
        })
    }

    fn write(&self, log: &mut Log, line: Line) -> io::Result<()> {
        log.append(&line)?;
        let path = line.place.path.clone();
        let unused = self.held.write().insert(line);
        self.in_use.store(true, Ordering::Release);
        if let Some(copy) = unused.map(|name| self.folder.join(name)) {
            // What cannot be removed now goes with the run's folder.
            let _ = fs::remove_file(&copy).or_else(|_| fs::remove_dir(&copy));
        }
        self.follow_pointers(&path);
        Ok(())
    }

    fn follow_pointers(&self, changed: &Path) {
        let including = self.held.read().pointers.get(changed).cloned();
        let mut files = including.unwrap_or_default();
        files.extend(pointers::is_settings(changed).then(|| changed.to_owned()));
        let read = |file: &Path| match self.get(file) {
            None => pointers::read_on_host(file),
            Some(Slot::Copy(copy)) => pointers::read_on_host(&copy),
            Some(Slot::Removed) => Vec::new(),
        };
        for file in files {
            let targets = pointers::new_targets(&file, &read);
            let pointers = &mut self.held.write().pointers;
            pointers.retain(|_, by| {
                by.retain(|by| *by != file);
                !by.is_empty()
            });
            for target in targets {
                pointers.entry(target).or_default().push(file.clone());
            }
        }
    }
}

impl Held {
    fn below(&self, folder: &Path) -> impl Iterator<Item = &Line> {
        let folder = bytes(folder);
        let folder = folder.strip_suffix(b"/").unwrap_or(folder);
        // `0` is the byte after `/`.
        let range = [folder, b"/"].concat()..[folder, b"0"].concat();
        self.lines.range(range).map(|(_, line)| line)
    }

    /// Returns the name of the copy that has lost its last path, if one has.
    fn insert(&mut self, line: Line) -> Option<String> {
        if let Now::Copy(name) = &line.now {
            *self.references.entry(name.clone()).or_default() += 1;
        }
        let Now::Copy(name) = self.lines.insert(bytes(&line.place.path).into(), line)?.now else {
            return None;
        };
        let count = self.references.get_mut(&name)?;
        *count -= 1;
        (*count == 0).then(|| self.references.remove(&name).map(|_| name))?
    }
}

fn bytes(path: &Path) -> &[u8] {
    OsStr::as_bytes(path.as_os_str())
}
