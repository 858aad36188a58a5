//! Judging all that the rename of a folder would carry along, hidden entries too.
//!
//! That takes long for a large tree, so it is done before the rename locks the paths. Names that
//! arrive in the tree meanwhile are noted, and are all that is left to judge under the lock.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::{Files, Stat, kind_of};
use crate::gate::{HostPath, Obstacle};
use crate::policy::{Access, Kind};

/// Past this many arrivals, judging the whole tree again is no slower.
const MOST_ARRIVALS: usize = 100_000;

/// The surveys whose renames are still to come.
#[derive(Default)]
pub struct Surveys {
    any: AtomicBool,
    watched: Mutex<Vec<Weak<Watched>>>,
}

struct Watched {
    folder: HostPath,
    /// `None` once the survey says nothing any more.
    arrivals: Mutex<Option<Vec<HostPath>>>,
}

/// The verdict on the entries of a folder that is to be renamed.
pub struct Survey {
    watched: Arc<Watched>,
    to: HostPath,
    verdict: Result<(), Obstacle>,
}

impl Surveys {
    /// Call this when a name has been made, before the paths are unlocked.
    pub fn note_arrival(&self, path: &HostPath) {
        self.note(path, true);
    }

    /// Call this for both ends of a rename, in place of that.
    pub fn note_move(&self, from: &HostPath, to: &HostPath) {
        self.note(from, false);
        self.note(to, true);
    }

    fn note(&self, path: &HostPath, arrives: bool) {
        if !self.any.load(Ordering::SeqCst) {
            return;
        }
        let mut all = self.watched.lock();
        all.retain(|it| it.strong_count() > 0);
        self.any.store(!all.is_empty(), Ordering::SeqCst);
        for watched in all.iter().filter_map(Weak::upgrade) {
            let mut arrivals = watched.arrivals.lock();
            // If the folder itself has moved, the survey may have looked at another one.
            arrivals.take_if(|it| watched.folder.starts_with(&**path) || it.len() > MOST_ARRIVALS);
            if let Some(arrivals) = &mut *arrivals
                && arrives
                && path.starts_with(&*watched.folder)
            {
                arrivals.push(path.clone());
            }
        }
    }
}

impl Files {
    /// For [`Files::rename`]. Call it with the paths unlocked. `None` if there is nothing to survey.
    pub fn survey(&self, from: &HostPath, to: &HostPath) -> Option<Survey> {
        self.stat(from).ok()?.filter(Stat::is_dir)?;
        let is_writable = |path| self.gate.access(path, Kind::Dir) == Access::Write;
        (is_writable(from) && is_writable(to)).then_some(())?;
        let watched = Arc::new(Watched {
            folder: from.clone(),
            arrivals: Some(Vec::new()).into(),
        });
        let mut all = self.surveys.watched.lock();
        all.push(Arc::downgrade(&watched));
        self.surveys.any.store(true, Ordering::SeqCst);
        drop(all);
        Some(Survey {
            verdict: self.judge_entries(from, to),
            to: to.clone(),
            watched,
        })
    }

    /// Whether all below the folder `from` may move. Call it with the paths locked.
    pub(super) fn may_carry(
        &self,
        (from, to): (&HostPath, &HostPath),
        survey: Option<Survey>,
    ) -> Result<(), Obstacle> {
        let survey = survey.filter(|it| (&it.watched.folder, &it.to) == (from, to));
        let arrivals = survey
            .as_ref()
            .and_then(|it| it.watched.arrivals.lock().take());
        let (Some(survey), Some(arrivals)) = (survey, arrivals) else {
            return self.judge_entries(from, to);
        };
        survey.verdict?;
        for old in arrivals {
            let below = old.iter().skip(from.iter().count());
            let new = to.descendant(below.collect::<Vec<_>>().into_iter());
            if let Some(stat) = unless_gone(self.stat(&old))?.flatten() {
                self.gate.may_carry(&old, &new, stat.kind())?;
                if stat.is_dir() {
                    self.judge_entries(&old, &new)?;
                }
            }
        }
        Ok(())
    }

    fn judge_entries(&self, from: &HostPath, to: &HostPath) -> Result<(), Obstacle> {
        let mut folders = vec![(from.clone(), to.clone())];
        while let Some((from, to)) = folders.pop() {
            for entry in unless_gone(self.entries(&from))?.into_iter().flatten() {
                let (old, new) = (from.child(&entry.name), to.child(&entry.name));
                self.gate.may_carry(&old, &new, kind_of(entry.format))?;
                if entry.format == libc::S_IFDIR {
                    folders.push((old, new));
                }
            }
        }
        Ok(())
    }
}

/// What has left its place is not carried along. If it went elsewhere in the tree, that is an arrival.
fn unless_gone<T>(found: io::Result<T>) -> Result<Option<T>, Obstacle> {
    match found {
        Ok(found) => Ok(Some(found)),
        Err(error) => match error.raw_os_error() {
            Some(libc::ENOENT | libc::ESTALE | libc::ENOTDIR) => Ok(None),
            _ => Err(Obstacle::new(format!(
                "cannot see all that would move: {error}"
            ))),
        },
    }
}
