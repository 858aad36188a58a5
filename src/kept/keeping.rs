//! Adding to the store while a session runs.
//!
//! Nothing here can fail a change. What cannot be kept becomes a [`Gap`], and the change goes on.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use aixgate_ledger::{Change, ChangeKind, Content, SessionId};
use anyhow::Result;
use foldhash::{HashMap, HashSet};
use gix::objs::tree::EntryKind;
use parking_lot::Mutex;

use super::left_out::LeftOut;
use super::pack::{self, Logged};
use super::store::{LARGEST_PACKED, Store};
use super::writer::{Gap, PackWriter, Priority};
use crate::config::{ConfigDir, KeptContents, Settings};
use crate::nofollow;
use crate::policy::Vars;
use crate::repository::Repository;
use crate::resolve::{Place, Resolved, Selection};

/// The bytes of its own versions of one path that a session keeps. A log or a database passes
/// this soon, and from then on only its last version is kept.
const MOST_FOR_ONE_PATH: u64 = 64 << 20;

pub struct Keeping {
    list: Vec<String>,
    pub(super) project: Option<PathBuf>,
    /// Compiled at the first change, so that it adds nothing to the start.
    left_out: OnceLock<Option<LeftOut>>,
    /// For paths of the project that are on the list: whether git tracks them, or anything in them.
    tracked: Mutex<HashMap<PathBuf, bool>>,
    /// The latest path that was not on the list. Each change asks about its path several times.
    last_covered: Mutex<OsString>,
    inner: Mutex<Inner>,
}

struct Inner {
    pack: PackWriter,
    kept: HashSet<[u8; 32]>,
    /// The session's own versions that were passed over. They are not kept later as old ones.
    passed_over: HashSet<[u8; 32]>,
    bytes_by_path: HashMap<PathBuf, u64>,
    /// The newest version of each path that has passed [`MOST_FOR_ONE_PATH`].
    last_versions: HashMap<PathBuf, Content>,
    changes: u64,
    intents: u64,
    gaps: Gaps,
}

/// The old contents that could not be kept.
#[derive(Debug, Default)]
pub struct Gaps {
    pub count: u64,
    pub first: Vec<(PathBuf, Gap)>,
    /// The last of what was taken for kept never reached the disk.
    pub is_cut_short: bool,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Age {
    /// About to be destroyed.
    Old,
    /// Just written.
    New,
}

/// A regular file at one moment.
pub struct Snapshot<'a> {
    pub path: &'a Path,
    pub inode: u64,
    pub content: Content,
    /// All of the content, if it has been read already.
    pub bytes: Option<&'a [u8]>,
    pub open: &'a dyn Fn() -> io::Result<File>,
}

/// A change that is under way. If the session is killed before [`Keeping::finish`], `undo` looks at
/// the disk to see whether it was made.
#[must_use]
pub struct Intent(u64);

impl Keeping {
    /// `None` where nothing is to be kept, or can be. `scratch` is the session's own `/tmp`.
    pub fn start(
        config: &ConfigDir,
        id: SessionId,
        settings: &Settings,
        resolved: &Resolved,
        scratch: Option<&Path>,
    ) -> Result<Option<Arc<Self>>> {
        if !cfg!(target_os = "linux") || !resolved.policy.audit().keep_contents {
            return Ok(None);
        }
        let selection = Selection {
            project: resolved.project.clone(),
            ..Selection::default()
        };
        let vars = Place::find(config, &selection, scratch)?.vars;
        Ok(Some(
            Self::new(config, id, settings.kept_contents(), &vars)?.into(),
        ))
    }

    fn new(config: &ConfigDir, id: SessionId, limits: KeptContents, vars: &Vars) -> Result<Self> {
        let project = vars.project.clone();
        let folders = [&vars.session_tmp, &vars.project_cache];
        let agents_state = crate::resolve::moved_state::named_folders(vars);
        let folders = folders
            .into_iter()
            .flatten()
            .chain(&agents_state)
            .map(PathBuf::as_path);
        let places = (vars.home.as_deref(), project.as_deref());
        let list = LeftOut::list(&limits.leave_out, places, folders);
        let left_out = match limits.leave_out.is_empty() {
            true => OnceLock::new(),
            false => Some(LeftOut::new(&list, project.as_deref())?).into(),
        };
        let inner = Inner {
            pack: PackWriter::new(Store::of(config), id, limits, serde_json::to_vec(&list)?),
            kept: HashSet::default(),
            passed_over: HashSet::default(),
            bytes_by_path: HashMap::default(),
            last_versions: HashMap::default(),
            changes: 0,
            intents: 0,
            gaps: Gaps::default(),
        };
        Ok(Self {
            list,
            project,
            left_out,
            tracked: Mutex::default(),
            last_covered: Mutex::default(),
            inner: inner.into(),
        })
    }

    pub fn covers(&self, path: impl AsRef<OsStr>) -> bool {
        let path = path.as_ref();
        if *self.last_covered.lock() == path {
            return true;
        }
        let compile = || LeftOut::new(&self.list, self.project.as_deref()).ok();
        let list = self.left_out.get_or_init(compile).as_ref();
        if let Some(list) = list.filter(|list| list.has(path)) {
            return self.is_tracked_file(list, path.as_ref());
        }
        path.clone_into(&mut self.last_covered.lock());
        true
    }

    /// A folder may be named like a build's and hold sources. Such a file is taken off the list.
    fn is_tracked_file(&self, list: &LeftOut, path: &Path) -> bool {
        let Some(project) = self.project.as_deref().filter(|it| path.starts_with(it)) else {
            return false;
        };
        let mut known = self.tracked.lock();
        let listed = path.ancestors().take_while(|it| *it != project);
        if let Some((place, &is_tracked)) = listed.filter_map(|it| known.get_key_value(it)).next()
            && (place == path || !is_tracked)
        {
            return is_tracked;
        }
        let repository = Repository::at(project);
        let entry = |path: &Path| repository.as_ref()?.in_head(path);
        if let Some(top) = list.top(path).filter(|top| entry(top).is_none()) {
            known.insert(top.into(), false);
            return false;
        }
        let is_tracked = match entry(path) {
            Some(it) if it.kind == EntryKind::Tree => return false,
            entry => entry.is_some(),
        };
        known.insert(path.into(), is_tracked);
        if let (true, Ok(json)) = (
            is_tracked,
            serde_json::to_vec(&[LeftOut::taking_back(path)]),
        ) {
            let put =
                |out: &mut Vec<u8>| pack::put_frame(out, pack::LEFT_OUT, |out| out.extend(&json));
            let _ = (self.inner.lock().pack).add(json.len() as u64, Priority::Log, put);
        }
        is_tracked
    }

    /// Gives the content as it was kept, which has a hash even where the snapshot had none.
    /// Small content reaches the disk with the next [`Self::intend`] or [`Self::finish`].
    pub fn keep(&self, file: &Snapshot, age: Age) -> Result<Content, Gap> {
        let content = file.content;
        let unhashed = || {
            *blake3::hash(
                [file.inode, content.size]
                    .map(u64::to_le_bytes)
                    .as_flattened(),
            )
            .as_bytes()
        };
        let key = content.blake3.unwrap_or_else(unhashed);
        let mut inner = self.inner.lock();
        let was_passed_over = age == Age::Old && inner.passed_over.contains(&key);
        if content.size == 0 || inner.kept.contains(&key) || was_passed_over {
            return Ok(content);
        } else if age == Age::New && !inner.allows_another(file) {
            inner.passed_over.insert(key);
            return Ok(content);
        }
        drop(inner);
        let priority = match age {
            Age::New => Priority::Low,
            Age::Old if content.size > LARGEST_PACKED => Priority::Medium,
            Age::Old => Priority::High,
        };
        self.store(file, priority).inspect_err(|&gap| {
            let mut inner = self.inner.lock();
            if age == Age::Old {
                inner.gaps.count += 1;
                if inner.gaps.first.len() < 5 {
                    inner.gaps.first.push((file.path.into(), gap));
                }
            }
        })
    }

    fn store(&self, file: &Snapshot, priority: Priority) -> Result<Content, Gap> {
        let size = file.content.size;
        if let Some((hash, bytes)) = file.content.blake3.zip(file.bytes) {
            return self.inner.lock().add_small(hash, bytes, priority);
        }
        let mut source = (file.open)().map_err(|_| Gap::Unreadable)?.take(size);
        if size <= LARGEST_PACKED {
            let mut bytes = Vec::with_capacity(size as usize);
            source
                .read_to_end(&mut bytes)
                .map_err(|_| Gap::Unreadable)?;
            let hash = blake3::hash(&bytes).into();
            return self.inner.lock().add_small(hash, &bytes, priority);
        }
        let mut draft = self.inner.lock().pack.draft_large(size, priority)?;
        // The copy is what gets hashed, as something outside may be writing to the file.
        let mut hasher = blake3::Hasher::new();
        let copied = io::copy(&mut source, draft.as_file_mut())
            .and_then(|_| draft.rewind())
            .and_then(|()| hasher.update_reader(&mut draft).map(drop));
        let hash = hasher.finalize().into();
        let mut inner = self.inner.lock();
        inner
            .pack
            .place_large(copied.map(|()| draft), size, &hash)?;
        inner.kept.insert(hash);
        Ok(Content {
            blake3: Some(hash),
            size: hasher.count(),
        })
    }

    /// On return, the intent and all the content kept before it would outlive a kill. If the disk
    /// has just filled up, they wait in memory for it to have room again.
    pub fn intend(&self, change: &Change, inode: u64) -> Intent {
        let mut inner = self.inner.lock();
        inner.intents += 1;
        let id = inner.intents;
        inner.log(pack::INTENT, change, (id, inode));
        inner.pack.flush();
        Intent(id)
    }

    /// Notes that the file of an intent exists, since its folder may be renamed while it is open.
    pub fn begun(&self, intent: &Intent) {
        self.inner.lock().mark(pack::BEGUN, intent);
    }

    /// With `at_once` false, the next write of the pack takes this along. That is safe where the
    /// intent says all that the change's record will.
    pub fn finish(&self, intent: Intent, at_once: bool) {
        let mut inner = self.inner.lock();
        inner.mark(pack::FINISHED, &intent);
        if at_once {
            inner.pack.flush();
        }
    }

    /// Notes the time around a write, so that after a kill the session's writes can be told from
    /// later ones.
    pub fn note_time(&self) {
        self.inner.lock().pack.touch();
    }

    /// Copies a change, since the ledger loses its last moments in a kill. `to_ledger` runs under
    /// the same lock, so that both count the changes in one order.
    pub fn record(&self, change: &Change, to_ledger: impl FnOnce()) {
        let covers = |path| self.covers(super::path(path));
        let is_covered = covers(change.path) || super::is_move(change) && covers(change.target);
        let mut inner = self.inner.lock();
        inner.pack.open();
        if is_covered {
            inner.log(pack::RECORDED, change, (0, 0));
        }
        inner.changes += 1;
        to_ledger();
    }

    /// Notes an entry of a folder that is about to be renamed, described as `before`.
    pub fn listed(&self, entry: &Change) -> bool {
        self.inner.lock().log(pack::SEEN, entry, (0, 0))
    }

    /// Notes that two names are hard links to one file.
    pub fn linked(&self, name: &[u8], other: &[u8]) {
        let fact = Change {
            target: other,
            ..Change::new(0, ChangeKind::Linked, name)
        };
        self.inner.lock().log(pack::SEEN, &fact, (0, 0));
    }

    /// For when no more changes can come.
    pub fn end(&self) -> Gaps {
        let last_versions = std::mem::take(&mut self.inner.lock().last_versions);
        for (path, content) in &last_versions {
            let file = Snapshot {
                path,
                inode: 0,
                content: *content,
                bytes: None,
                open: &|| nofollow::open(path),
            };
            let mut hasher = blake3::Hasher::new();
            let read =
                (file.open)().and_then(|it| hasher.update_reader(it.take(content.size)).map(drop));
            // The name may by now be that of a file which the agent was never allowed to read.
            if read.is_ok() && content.blake3 == Some(hasher.finalize().into()) {
                let _ = self.store(&file, Priority::Low);
            }
        }
        let mut inner = self.inner.lock();
        inner.gaps.is_cut_short = !inner.pack.flush();
        std::mem::take(&mut inner.gaps)
    }
}

impl Inner {
    fn allows_another(&mut self, file: &Snapshot) -> bool {
        // Remembering each path of a large checkout would cost more than small versions can.
        if file.content.size < 4096 {
            return true;
        }
        let bytes = self.bytes_by_path.entry(file.path.into()).or_default();
        *bytes = bytes.saturating_add(file.content.size);
        if *bytes > MOST_FOR_ONE_PATH && file.content.blake3.is_some() {
            self.last_versions.insert(file.path.into(), file.content);
        }
        *bytes <= MOST_FOR_ONE_PATH
    }

    fn add_small(
        &mut self,
        hash: [u8; 32],
        bytes: &[u8],
        priority: Priority,
    ) -> Result<Content, Gap> {
        let size = bytes.len() as u64;
        let put = |out: &mut Vec<u8>| {
            [&hash, bytes]
                .iter()
                .for_each(|it| out.extend_from_slice(it))
        };
        self.pack.add(32 + size, priority, |out| {
            pack::put_frame(out, pack::CONTENT, put)
        })?;
        self.kept.insert(hash);
        Ok(Content {
            blake3: Some(hash),
            size,
        })
    }

    fn mark(&mut self, kind: u8, intent: &Intent) {
        let put = |out: &mut Vec<u8>| out.extend(intent.0.to_le_bytes());
        let _ = self
            .pack
            .add(8, Priority::Log, |out| pack::put_frame(out, kind, put));
    }

    fn log(&mut self, kind: u8, change: &Change, (id, inode): (u64, u64)) -> bool {
        let logged = Logged {
            id,
            ordinal: self.changes,
            micros: jiff::Timestamp::now().as_microsecond(),
            inode,
            change: *change,
        };
        let texts = [
            change.path,
            change.target,
            change.link_before,
            change.link_after,
        ];
        let size = 200 + texts.iter().map(|it| it.len() as u64).sum::<u64>();
        self.pack
            .add(size, Priority::Log, |out| logged.put(out, kind))
            .is_ok()
    }
}
