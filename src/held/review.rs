//! Accepting and discarding the changes that wait for review.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::backlog::Change;
use super::holdings::{Holdings, Status};
use super::host::{self, Host, Reason};
use super::snapshot::{Shape, Snapshot};
use super::{Project, pointers};
use crate::nofollow;
use crate::repository::Watch;

/// Of the host's files that a change brings into play, at most so many are shown.
const MAX_ACTIVATED: usize = 200;

/// One change as the user is shown it.
pub struct Proposal {
    pub change: Change,
    pub host: Snapshot,
    pub new: Snapshot,
    /// Where the new content is kept.
    pub copy: PathBuf,
    /// What the change newly points to, as a symlink or as git's settings.
    pub targets: Vec<PathBuf>,
    /// What the host already has at and below the targets. A run may have written it.
    pub activated: Vec<(PathBuf, Snapshot)>,
    pub activates_more: bool,
}

impl Proposal {
    fn of(holdings: &Holdings, change: &Change) -> io::Result<Self> {
        let new = holdings.backlog.new_of(change)?;
        let targets = match new.shape {
            Shape::Symlink => pointers::of_symlink(change.path(), new.link_text()),
            _ if pointers::is_settings(change.path()) || change.origin.is_pointed_to() => {
                pointers::of_content(change.path(), &new.content)
            }
            _ => Vec::new(),
        };
        let (activated, activates_more) = files_at(&targets);
        Ok(Self {
            change: change.clone(),
            host: Snapshot::of(change.path()),
            copy: holdings.backlog.file_of(&change.new),
            new,
            targets,
            activated,
            activates_more,
        })
    }

    pub fn path(&self) -> &Path {
        self.change.path()
    }

    fn points_to(&self, path: &Path) -> bool {
        self.targets.iter().any(|target| path.starts_with(target))
    }

    /// Stands for all that accepting the change would let run.
    fn fingerprint(&self) -> String {
        let mut hasher = blake3::Hasher::new();
        hasher.update(self.new.digest().to_string().as_bytes());
        for (path, found) in &self.activated {
            hasher.update(blake3::hash(path.as_os_str().as_bytes()).as_bytes());
            hasher.update(found.digest().to_string().as_bytes());
        }
        hasher.finalize().to_string()
    }

    fn is_about(&self, change: &Change) -> bool {
        let own = &self.change;
        (own.path(), &own.new, own.superseded) == (change.path(), &change.new, change.superseded)
    }

    /// Refuses what `--accept` may not take, because the user has not been shown it.
    pub fn ensure_unsurprising(&self) -> Result<()> {
        ensure!(
            !self.change.superseded,
            "it has been changed since the run; `aixgate review` shows the difference"
        );
        ensure!(
            (self.change.shown.as_ref()).is_none_or(|shown| *shown == self.fingerprint()),
            "it is no longer what was last shown; look at it again with `aixgate review`"
        );
        Ok(())
    }
}

/// The proposals that are reviewed together: each with those that it points to.
pub fn groups(proposals: &[Proposal]) -> Vec<Vec<&Proposal>> {
    let mut left = Vec::from_iter(proposals);
    let mut groups = Vec::new();
    while let Some(index) = left.iter().position(|it| !it.targets.is_empty()) {
        let (mut group, mut next) = (vec![left.remove(index)], 0);
        while let Some(pointer) = group.get(next).copied() {
            group.extend(left.extract_if(.., |it| {
                !it.change.superseded && pointer.points_to(it.path())
            }));
            next += 1;
        }
        groups.push(group);
    }
    groups.extend(left.into_iter().map(|it| vec![it]));
    groups
}

/// The files and symlinks at and below `targets`, and whether there are more.
fn files_at(targets: &[PathBuf]) -> (Vec<(PathBuf, Snapshot)>, bool) {
    let (mut files, mut seen) = (Vec::new(), BTreeSet::new());
    let mut ahead = Vec::from_iter(targets.iter().rev().cloned());
    let mut has_more = false;
    while let Some(path) = ahead.pop() {
        if seen.len() >= targets.len() + MAX_ACTIVATED {
            return (files, true);
        } else if !seen.insert(path.clone()) {
            continue;
        }
        let found = Snapshot::of(&path);
        match found.shape {
            Shape::Absent => continue,
            Shape::Folder => {
                let names = nofollow::list(&path, MAX_ACTIVATED);
                has_more |= names.is_err();
                ahead.extend(names.iter().flatten().rev().map(|name| path.join(name)));
                continue;
            }
            Shape::Symlink => ahead.extend(pointers::of_symlink(&path, found.link_text())),
            _ => {}
        }
        files.push((path, found));
    }
    (files, has_more)
}

impl Project {
    /// The changes that wait for review, in the order of their paths.
    pub fn proposals(&self) -> io::Result<Vec<Proposal>> {
        let mut holdings = Holdings::open(self)?;
        holdings.backlog.save()?;
        let waiting = holdings
            .backlog
            .changes
            .iter()
            .filter(|it| it.needs_review());
        waiting
            .map(|change| Proposal::of(&holdings, change))
            .collect()
    }

    pub fn status(&self) -> io::Result<Status> {
        match self.is_in_use() {
            true => Holdings::open(self)?.close(None),
            false => Ok(Status::default()),
        }
    }

    /// After this, `--accept` refuses a change that a run has altered until it has been shown again.
    pub fn note_shown(&self, proposals: &[&Proposal]) -> io::Result<()> {
        let mut holdings = Holdings::open(self)?;
        for change in &mut holdings.backlog.changes {
            if let Some(proposal) = proposals.iter().find(|it| it.is_about(change)) {
                change.shown = Some(proposal.fingerprint());
            }
        }
        holdings.backlog.save()
    }

    /// Puts the proposals on the host, each only if everything about it is still as it was shown.
    /// Returns each path with what became of it.
    pub fn accept(
        &self,
        proposals: &[&Proposal],
        host: &dyn Host,
    ) -> io::Result<Vec<(PathBuf, Result<()>)>> {
        let mut holdings = Holdings::open(self)?;
        let (mut outcomes, mut chosen) = (Vec::new(), Vec::new());
        // All are checked first, since one can be in the folder that another points to.
        for shown in proposals {
            match check(&holdings, shown) {
                Ok(change) => chosen.push(change),
                Err(error) => outcomes.push((shown.path().to_owned(), Err(error))),
            }
        }
        host::sort(&mut chosen);
        for change in chosen {
            if change.base.shape == Shape::Folder {
                holdings.apply_followers(host);
            }
            let outcome = (holdings.backlog.new_of(&change)).and_then(|new| {
                let digest = new.digest();
                host::put(host, &change, new, Reason::Accepted)?;
                holdings.backlog.changes.retain(|it| *it != change);
                holdings
                    .approvals
                    .accept(&change.place, &change.origin, &digest)
            });
            outcomes.push((change.place.path, outcome.map_err(Into::into)));
        }
        holdings.refresh()?;
        holdings.apply_followers(host);
        holdings.backlog.save()?;
        outcomes.sort_by(|a, b| a.0.cmp(&b.0));
        Ok(outcomes)
    }

    pub fn discard(&self, proposals: &[&Proposal]) -> io::Result<()> {
        let mut holdings = Holdings::open(self)?;
        let backlog = &mut holdings.backlog;
        let is_chosen = |it: &mut Change| proposals.iter().any(|shown| shown.is_about(it));
        let discarded = backlog.changes.extract_if(.., is_chosen);
        // If a commit has it, the user goes on being told.
        (backlog.committed).extend(discarded.map(|it| (it.place, it.origin.rule)));
        holdings.strand_followers();
        holdings.backlog.save()
    }
}

fn check(holdings: &Holdings, shown: &Proposal) -> Result<Change> {
    let change = (holdings
        .backlog
        .changes
        .iter()
        .find(|it| shown.is_about(it)))
    .context("it has changed since it was shown; look at it again with `aixgate review`")?;
    let now = Proposal::of(holdings, change)?;
    if now.host != shown.host || now.fingerprint() != shown.fingerprint() {
        bail!("it has changed since it was shown; look at it again with `aixgate review`");
    }
    let has_content = !matches!(now.host.shape, Shape::Absent | Shape::Folder);
    ensure!(
        !(change.origin.is_secret() && has_content)
            || holdings.approvals.is_committed(&change.place, &now.host),
        "it may hold secrets that git does not have; commit it or move it away first"
    );
    let is_exposed = |target: &PathBuf| Watch::may_be_written(&holdings.project.config, target);
    ensure!(
        !now.targets.iter().any(is_exposed),
        "a run that is still going could change what it points to; accept it when that run has ended"
    );
    Ok(change.clone())
}
