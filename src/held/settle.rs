//! The end of a run's copies: what is approved goes to the host, and the rest waits for review.

use std::collections::{HashMap, HashSet};
use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use aixgate_ledger::SessionId;

use super::backlog::{Change, Place};
use super::history;
use super::holdings::{Holdings, Status, is_held_open};
use super::host::{self, Host, Reason};
use super::log::{Line, Log, Now};
use super::snapshot::{MAX_BYTES, Shape, Snapshot};
use super::{Origin, Project};
use crate::repository::Watch;

/// Settles the copies of the run `session`, in which no process is left.
///
/// What is held in `scratch`, the run's own `/tmp`, is recorded and then dropped. If this is
/// interrupted it can be done again, since the run's folder is the last thing to go.
pub fn settle(
    project: &Project,
    session: SessionId,
    scratch: Option<&Path>,
    host: &dyn Host,
) -> io::Result<Status> {
    let folder = project.run_folder(session);
    let mut holdings = Holdings::open(project)?;
    let mut run = Settling {
        holdings: &mut holdings,
        host,
        folder: &folder,
        session: session.to_string(),
        failures: Vec::new(),
    };
    let lines = crate::nofollow::or_empty(Log::read(&folder))?;
    let ends = run.read_ends(&lines)?;
    let left = run.apply_approved(ends)?;
    let mut left = run.apply_free_keys(left)?;
    let is_scratch = |path: &Path| scratch.is_some_and(|scratch| path.starts_with(scratch));
    let is_ours = |it: &&Change| it.session == run.session && it.needs_review();
    let refused = Vec::from_iter(left.iter().filter(is_ours).cloned());
    left.retain(|change| !is_scratch(change.path()));
    run.add_to_backlog(left)?;
    let failures = run.failures;
    holdings.refresh()?;
    holdings.apply_followers(host);

    let guarded =
        (lines.iter()).filter(|it| !it.origin.rule.is_empty() && !is_scratch(&it.place.path));
    let guarded = Vec::from_iter(guarded.map(|line| (&line.place, &line.origin)));
    let in_branches = history::in_branches(&holdings, &guarded);
    history::watch(&mut holdings.backlog, &guarded);
    let mut status = holdings.close(Some(session))?;
    status.in_commits.extend(in_branches);
    status.failures = failures;

    let mut refused = refused.iter().filter(|it| !it.origin.rule.is_empty());
    refused.try_for_each(|change| host.refuse(change))?;
    crate::nofollow::or_empty(remove_run_folder(&folder))?;
    Ok(status)
}

/// The log goes first, so that a folder that is half removed is not taken for a run that removed files.
fn remove_run_folder(folder: &Path) -> io::Result<()> {
    fs::remove_file(folder.join("log"))?;
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        fs::remove_file(&path).or_else(|_| fs::remove_dir(&path))?;
    }
    fs::remove_dir(folder)
}

struct Settling<'a, 'p> {
    holdings: &'a mut Holdings<'p>,
    host: &'a dyn Host,
    folder: &'a Path,
    session: String,
    failures: Vec<(PathBuf, String)>,
}

impl Settling<'_, '_> {
    /// The paths that the run leaves otherwise than it found them, and otherwise than the host had them.
    fn read_ends(&mut self, lines: &[Line]) -> io::Result<Vec<Change>> {
        let (mut ends, mut taken_up) = (Vec::new(), HashSet::new());
        for line in lines {
            let Line { place, origin, .. } = line;
            let base = line.base.load(self.folder, 0)?;
            let found = match &line.inherited {
                Some(inherited) => inherited.content.load(self.folder, 0)?,
                None => base.clone(),
            };
            let new = match &line.now {
                Now::Released => base.clone(),
                Now::Removed => Snapshot::ABSENT,
                Now::Copy(name) => {
                    // After an earlier run's `git stash`, the masks are those of the host's version.
                    let masked = if found.is_file() { &found } else { &base };
                    let copy = read_copy(&self.folder.join(name), place, origin, masked);
                    // Only a crash of the machine loses a copy, and that is no removal.
                    copy.unwrap_or_else(|| found.clone())
                }
            };
            if new.shape == Shape::Unreadable && line.now != Now::Released {
                let cause = format!(
                    "only a plain file of up to {} MiB can be held",
                    MAX_BYTES >> 20
                );
                self.failures.push((place.path.clone(), cause));
                continue;
            }
            // The user may have accepted or discarded an earlier run's change meanwhile, and that stands.
            if new == found {
                continue;
            }
            // Nothing has a copy of what a secret holds beyond git's history, so nothing may replace it.
            let is_committed = || self.holdings.approvals.is_committed(place, &base);
            if origin.is_secret() && base.is_file() && new != base && !is_committed() {
                let cause = "yours has uncommitted content, and stays; if a change was meant, make it outside";
                self.failures.push((place.path.clone(), cause.into()));
                continue;
            }
            let earlier = line.inherited.as_ref().map(|it| &it.session);
            taken_up.extend(earlier.map(|session| (&place.path, session)));
            if new != base {
                // A run that touches only free keys is not to blame for the guarded ones that it found.
                let earlier = earlier.filter(|_| origin.is_free(&place.path, &found, &new));
                let lossy = origin.for_lost_value(&place.path, &base, &new);
                let origin = lossy.as_ref().filter(|_| !is_committed()).unwrap_or(origin);
                ends.push(Change {
                    place: place.clone(),
                    base: self.holdings.backlog.keep(&base)?,
                    new: self.holdings.backlog.keep(&new)?,
                    mode: new.mode,
                    origin: origin.clone(),
                    session: earlier.unwrap_or(&self.session).clone(),
                    superseded: false,
                    shown: None,
                });
            }
        }
        let shown: HashMap<_, _> = (self.holdings.backlog.changes)
            .extract_if(.., |it| {
                !it.superseded && taken_up.contains(&(&it.place.path, &it.session))
            })
            .map(|change| (change.place.path, change.shown))
            .collect();
        for change in &mut ends {
            change.shown = shown.get(change.path()).cloned().flatten();
        }
        Ok(ends)
    }

    /// Returns the changes that are left.
    fn apply_approved(&mut self, mut changes: Vec<Change>) -> io::Result<Vec<Change>> {
        host::sort(&mut changes);
        let (mut left, mut approved) = (Vec::new(), Vec::new());
        for change in changes {
            let Holdings {
                project,
                backlog,
                approvals,
            } = &*self.holdings;
            let (path, origin) = (change.path(), &change.origin);
            let (now, new) = (Snapshot::of(path), backlog.new_of(&change)?);
            // A run that is still going could change what a new symlink leads to.
            let is_safe =
                || new.shape != Shape::Symlink || !Watch::may_be_written(&project.config, path);
            let reason = if now == new {
                continue;
            } else if now.digest() != change.base || is_held_open(&change) {
                None
            } else if origin.is_free(path, &now, &new) || !change.needs_review() {
                Some(Reason::Free)
            } else {
                (approvals.allow(&change.place, origin, &now, &new) && is_safe())
                    .then_some(Reason::Approved)
            };
            match reason.filter(|reason| self.put(&change, new, *reason)) {
                // What no rule protected may be a run's own work, and must not become approved.
                Some(Reason::Approved) if !origin.is_pointed_to() => approved.push(change),
                Some(_) => {}
                None => left.push(change),
            }
        }
        if !approved.is_empty() {
            let replaced = Vec::from_iter(approved.iter().map(|it| (&it.place, &it.base, &it.new)));
            self.holdings.approvals.note_replaced(&replaced)?;
        }
        Ok(left)
    }

    /// Lets the free keys of each file through. Returns what is left of the changes.
    fn apply_free_keys(&mut self, changes: Vec<Change>) -> io::Result<Vec<Change>> {
        let mut left = Vec::new();
        for mut change in changes {
            let backlog = &self.holdings.backlog;
            let (base, new) = (backlog.base_of(&change)?, backlog.saved(&change)?);
            let mut now = Snapshot::of(change.path());
            if let Some(merged) = change.origin.merge(change.path(), [&base, &new, &now]) {
                let like = if now.is_file() { &now } else { &new };
                let free = like.with_content(merged.free);
                if free.content != now.content {
                    if !self.put(&change, free.clone(), Reason::Free) {
                        change.superseded = now != base;
                        left.push(change);
                        continue;
                    }
                    now = free;
                }
                match merged.whole.map(|content| new.with_content(content)) {
                    Some(whole) if whole == now => continue,
                    Some(whole) => {
                        change.base = self.holdings.backlog.keep(&now)?;
                        change.new = self.holdings.backlog.keep(&whole)?;
                    }
                    None => change.superseded = true,
                }
            }
            left.push(change);
        }
        Ok(left)
    }

    /// Where another run that overlapped with this one has left a change too, the later one counts.
    fn add_to_backlog(&mut self, changes: Vec<Change>) -> io::Result<()> {
        let Holdings {
            backlog, approvals, ..
        } = &mut *self.holdings;
        let mut unapproved = Vec::new();
        for change in changes.iter().filter(|it| it.needs_review()) {
            if !approvals.approves(&change.place, &change.origin, &backlog.saved(change)?) {
                unapproved.push((&change.place, &change.new));
            }
        }
        if !unapproved.is_empty() {
            approvals.hold_back(&unapproved, true)?;
        }
        let latest: HashMap<_, _> = changes.iter().map(|it| (it.path(), &it.new)).collect();
        backlog.changes.retain_mut(|earlier| {
            let latest = latest.get(earlier.path());
            earlier.superseded |= latest.is_some();
            latest != Some(&&earlier.new)
        });
        backlog.changes.extend(changes);
        Ok(())
    }

    /// Whether it worked. A change below one that is held fails, and waits with it.
    fn put(&mut self, change: &Change, new: Snapshot, reason: Reason) -> bool {
        let Err(error) = host::put(self.host, change, new, reason) else {
            return true;
        };
        if !matches!(
            error.raw_os_error(),
            Some(libc::ENOTDIR | libc::ELOOP | libc::ESTALE)
        ) {
            self.failures
                .push((change.path().into(), error.to_string()));
        }
        false
    }
}

/// Puts back the values that were masked in `original`.
fn read_copy(copy: &Path, place: &Place, origin: &Origin, original: &Snapshot) -> Option<Snapshot> {
    let attributes = copy.symlink_metadata().ok()?;
    if attributes.is_file() {
        // The run may have taken away the permission to read it.
        let mode = attributes.permissions().mode() | 0o400;
        let _ = fs::set_permissions(copy, Permissions::from_mode(mode));
    }
    let mut new = Snapshot::of(copy);
    if let Some(masks) = origin.masks.as_ref().filter(|_| new.is_file()) {
        new.content = masks.unmask(place.path.file_name()?, &original.content, &new.content);
    }
    Some(new)
}
