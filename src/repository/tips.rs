//! Who moved a repository's branches: the user, or a run.
//!
//! The tips are noted at the start and the end of each run. A tip that is new since the last look is
//! the user's only if no run could write in the repository in between. To know that, each run leaves
//! a fresh mark for every folder that it may write, and holds a lock on the mark while it lives. So a
//! run that was killed, one that overlaps, and one that was started in a folder above all count.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use aixgate_ledger::SessionId;
use gix::ObjectId;
use serde::{Deserialize, Serialize};

use super::{Entry, Repository};
use crate::config::ConfigDir;
use crate::nofollow;
use crate::policy::{Layer, List, Pattern, Policy, Segment};
use crate::store::{self, Record};

const DAY: i64 = 24 * 60 * 60;
/// git prunes no commit sooner, so a run's commit that is missing before then was hidden on purpose.
const PRUNED_AFTER: i64 = 30 * DAY;
/// A commit that is no longer a tip is forgotten after this time.
const FORGOTTEN_AFTER: i64 = 180 * DAY;
/// In a project that is a folder of repositories, at most so many entries are looked at.
const MAX_CHILDREN: usize = 256;

/// What is known about one repository's tips.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tips {
    /// The commit of each name at the last look.
    last: BTreeMap<String, String>,
    /// The marks of the folders above the repository at the last look.
    marks: Vec<String>,
    /// Whether a run may have moved a tip after the last look without leaving another mark.
    in_doubt: bool,
    /// Each commit that has been a tip, in the order in which they were first seen.
    seen: Vec<Seen>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Seen {
    commit: String,
    by_run: bool,
    /// In seconds since 1970.
    at: i64,
}

/// One run's marks. The tips are noted once more when it is dropped.
pub struct Watch {
    config: ConfigDir,
    project: Option<PathBuf>,
    locked_marks: Vec<File>,
}

impl Watch {
    /// Call this before the command starts. `writable` comes from [`Watch::writable_folders`].
    pub fn begin(
        config: &ConfigDir,
        project: Option<&Path>,
        writable: &[PathBuf],
        session: SessionId,
    ) -> io::Result<Self> {
        look_at_project(config, project)?;
        let mut locked_marks = Vec::new();
        for folder in writable {
            let mark = store::open_or_create(&mark_file(config, folder))?;
            mark.lock_shared()?;
            mark.write_all_at(session.to_string().as_bytes(), 0)?;
            locked_marks.push(mark);
        }
        Ok(Self {
            config: config.clone(),
            project: project.map(Path::to_owned),
            locked_marks,
        })
    }

    /// The folders in which `policy` may let a command move a branch. `scratch` ends with the run.
    pub fn writable_folders(policy: &Policy, scratch: &Path) -> Vec<PathBuf> {
        let spec = policy.spec();
        if spec.default.allows {
            return vec!["/".into()];
        }
        let grants = (spec.paths.iter())
            .filter(|rule| rule.list == List::AllowWrite && rule.layer != Layer::Ceiling);
        let folder = |pattern: &Pattern| {
            let (prefix, rest) = pattern.split();
            let git_folder = prefix.ancestors().filter(|it| it.ends_with(".git")).last();
            let goes_deep = pattern.below || rest.len() > 1 || rest.contains(&Segment::AnyDepth);
            (git_folder.or(goes_deep.then_some(&prefix))).map(Path::to_owned)
        };
        let patterns = grants.flat_map(|rule| &rule.patterns);
        let mut folders: Vec<_> = patterns.filter_map(folder).collect();
        folders.retain(|folder| !folder.starts_with(scratch));
        folders.sort();
        folders.dedup_by(|inner, outer| inner.starts_with(outer));
        folders
    }

    /// Whether a run that is alive may write at `path`.
    pub fn may_be_written(config: &ConfigDir, path: &Path) -> bool {
        marks_above(config, path).map_or(true, |(_, is_running)| is_running)
    }

    /// Leaves out the last look, as a run that is killed does.
    #[cfg(test)]
    pub fn forget(&mut self) {
        self.project = None;
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.locked_marks.clear();
        // If this fails, the next look finds this run's marks and takes every new tip for a run's.
        let _ = look_at_project(&self.config, self.project.as_deref());
    }
}

fn look_at_project(config: &ConfigDir, project: Option<&Path>) -> io::Result<()> {
    let Some(project) = project else {
        return Ok(());
    };
    let mut repositories = Vec::from_iter(project.ancestors().find_map(Repository::at));
    if repositories.is_empty() {
        let children = nofollow::list(project, MAX_CHILDREN).unwrap_or_default();
        repositories.extend((children.iter()).filter_map(|it| Repository::at(&project.join(it))));
        // Noting that there is no repository yet lets the branches of a later one be the user's.
        let git_folder = project.join(".git");
        repositories.push(Repository::new(project, &git_folder, &git_folder));
    }
    repositories.iter().try_for_each(|it| look(config, it))
}

fn look(config: &ConfigDir, repository: &Repository) -> io::Result<()> {
    record(config, repository).update(|known: &mut Tips| {
        let (_, was_running) = marks_above(config, &repository.common)?;
        let tips = repository.tips();
        let (marks, is_running) = marks_above(config, &repository.common)?;
        let in_doubt = was_running || is_running || tips.is_err();
        let by_run = known.in_doubt || in_doubt || known.marks != marks;
        if let Ok(tips) = tips {
            known.note(tips, by_run, jiff::Timestamp::now().as_second());
        }
        (known.marks, known.in_doubt) = (marks, in_doubt);
        Ok(())
    })
}

/// The marks that runs have left for `folder` and those above it, and whether such a run is alive.
fn marks_above(config: &ConfigDir, folder: &Path) -> io::Result<(Vec<String>, bool)> {
    let (mut marks, mut is_running) = (Vec::new(), false);
    for folder in folder.ancestors() {
        if let Some(mark) = nofollow::or_empty(File::open(mark_file(config, folder)).map(Some))? {
            is_running |= mark.try_lock().is_err();
            marks.push(io::read_to_string(mark)?);
        }
    }
    Ok((marks, is_running))
}

fn mark_file(config: &ConfigDir, folder: &Path) -> PathBuf {
    store::place_for(config, "marks", folder)
}

fn record(config: &ConfigDir, repository: &Repository) -> Record<Tips> {
    Record::at(store::place_for(config, "tips", &repository.common))
}

impl Tips {
    /// Empty for a repository that was never a run's project, or whose record cannot be read.
    pub fn of(config: &ConfigDir, repository: &Repository) -> Self {
        record(config, repository).read().unwrap_or_default()
    }

    fn note(&mut self, tips: BTreeMap<String, ObjectId>, by_run: bool, now: i64) {
        self.last = (tips.into_iter().map(|(name, id)| (name, id.to_string()))).collect();
        let mut current: HashSet<_> = self.last.values().collect();
        // A commit keeps its first verdict, so a new name for a run's commit changes nothing.
        (self.seen).retain(|seen| current.remove(&seen.commit) || now - seen.at < FORGOTTEN_AFTER);
        let mut new = Vec::from_iter(current);
        new.sort();
        self.seen.extend(new.into_iter().map(|commit| Seen {
            commit: commit.clone(),
            by_run,
            at: now,
        }));
    }

    /// The branches whose tips runs have brought in, the latest first.
    pub fn branches_of_runs(&self) -> Vec<(String, ObjectId)> {
        let branch = |(name, commit): (&String, &String)| {
            let seen = self.seen.iter().rev().find(|it| it.commit == *commit)?;
            let name = name.strip_prefix("refs/heads/")?;
            (seen.by_run).then(|| Some((seen.at, name.to_owned(), seen.id()?)))?
        };
        let mut branches = Vec::from_iter(self.last.iter().filter_map(branch));
        branches.sort_by_key(|(at, ..)| std::cmp::Reverse(*at));
        Vec::from_iter(branches.into_iter().map(|(_, name, id)| (name, id)))
    }

    /// Every commit that has been a tip, the latest first.
    pub fn commits(&self) -> impl Iterator<Item = ObjectId> {
        self.seen.iter().rev().filter_map(Seen::id)
    }

    /// Whether a tip of the user's has an entry at `path` that is `wanted`, and no tip of a run's had
    /// one earlier. The user's own commit on top of a run's therefore vouches only for what is new.
    pub fn vouch_for(
        &self,
        repository: &Repository,
        path: &Path,
        wanted: impl Fn(Entry) -> bool,
    ) -> bool {
        let has_it = |seen: &Seen| {
            let commit = seen.id().ok_or(io::ErrorKind::InvalidData)?;
            io::Result::Ok(repository.entry(commit, path)?.is_some_and(&wanted))
        };
        let is_users = |seen: &Seen| !seen.by_run && has_it(seen).unwrap_or(false);
        let Some(first) = self.seen.iter().position(is_users) else {
            return false;
        };
        let now = jiff::Timestamp::now().as_second();
        let may_have_it = |seen: &Seen| {
            has_it(seen).unwrap_or_else(|error| {
                error.kind() != io::ErrorKind::NotFound || now - seen.at < PRUNED_AFTER
            })
        };
        !(self.seen[..first].iter()).any(|seen| seen.by_run && may_have_it(seen))
    }
}

impl Seen {
    fn id(&self) -> Option<ObjectId> {
        ObjectId::from_hex(self.commit.as_bytes()).ok()
    }
}
