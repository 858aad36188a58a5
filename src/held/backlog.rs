//! The changes that a project's runs have left for review.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::snapshot::{Digest, Shape, Snapshot};
use super::{Origin, Project};
use crate::store::{self, Record, any_path};
use crate::{nofollow, redact};

/// A path, with the checkouts that it lay in when it was held.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    #[serde(with = "any_path")]
    pub path: PathBuf,
    /// For each checkout, the innermost first, the number of names from its root to the path.
    pub depths: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub place: Place,
    /// What the host had.
    pub base: Digest,
    pub new: Digest,
    pub mode: u32,
    pub origin: Origin,
    pub session: String,
    /// The host or another run has changed the path since. The copy is kept, but no run sees it.
    pub superseded: bool,
    /// Stands for what `aixgate review` last showed for this path.
    pub shown: Option<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
struct Stored {
    changes: Vec<Change>,
    committed: Vec<(Place, String)>,
}

/// The backlog is locked for as long as this exists.
pub struct Backlog {
    /// At most one change of a path is not superseded.
    pub changes: Vec<Change>,
    /// The protected paths at which HEAD has content that nobody has approved, each with its rule.
    pub committed: Vec<(Place, String)>,
    contents: PathBuf,
    record: Record<Stored>,
    as_read: Stored,
    _lock: File,
}

impl Place {
    /// The root of each checkout, with the path's name in it.
    pub fn names(&self) -> impl Iterator<Item = (&Path, &Path)> {
        self.depths.iter().filter_map(|depth| {
            let root = self.path.ancestors().nth(*depth)?;
            Some((root, self.path.strip_prefix(root).ok()?))
        })
    }
}

impl Change {
    pub fn path(&self) -> &Path {
        &self.place.path
    }

    /// False for what no rule protects, and for making or removing an empty folder.
    pub fn needs_review(&self) -> bool {
        let is_empty = |shape| matches!(shape, Shape::Absent | Shape::Folder);
        let is_harmless = is_empty(self.base.shape) && is_empty(self.new.shape);
        let is_guarded = !self.origin.rule.is_empty() || !self.origin.keys.is_empty();
        self.superseded || is_guarded && !is_harmless
    }

    pub fn only_removes_a_folder(&self) -> bool {
        (self.base.shape, self.new.shape) == (Shape::Folder, Shape::Absent)
    }
}

impl Backlog {
    pub fn open(project: &Project) -> io::Result<Self> {
        let record = Record::<Stored>::at(project.folder.join("backlog"));
        let _lock = record.lock()?;
        let as_read = record.read()?;
        Ok(Self {
            changes: as_read.changes.clone(),
            committed: as_read.committed.clone(),
            contents: project.folder.join("contents"),
            record,
            as_read,
            _lock,
        })
    }

    /// Also deletes the contents that no change needs any more.
    pub fn save(&mut self) -> io::Result<()> {
        self.changes.sort_by(|a, b| a.path().cmp(b.path()));
        let stored = Stored {
            changes: self.changes.clone(),
            committed: self.committed.clone(),
        };
        if stored != self.as_read {
            self.record.write(&stored)?;
            self.as_read = stored;
        }
        let digests = self.changes.iter().flat_map(|it| [&it.base, &it.new]);
        let needed: HashSet<_> = digests.map(|digest| self.file_of(digest)).collect();
        for name in nofollow::or_empty(nofollow::list(&self.contents, usize::MAX))? {
            let file = self.contents.join(name);
            if !needed.contains(&file) {
                fs::remove_file(file)?;
            }
        }
        Ok(())
    }

    pub fn file_of(&self, digest: &Digest) -> PathBuf {
        self.contents.join(&digest.blake3)
    }

    pub fn keep(&self, snapshot: &Snapshot) -> io::Result<Digest> {
        let digest = snapshot.digest();
        let file = self.file_of(&digest);
        if !snapshot.content.is_empty() && !file.exists() {
            store::replace(&file, &snapshot.content)?;
        }
        Ok(digest)
    }

    pub fn base_of(&self, change: &Change) -> io::Result<Snapshot> {
        change.base.load(&self.contents, 0)
    }

    /// The new version as it is stored. In a committed secret, masked values are still masked.
    pub fn saved(&self, change: &Change) -> io::Result<Snapshot> {
        change.new.load(&self.contents, change.mode)
    }

    /// The new version as it would go to the host.
    pub fn new_of(&self, change: &Change) -> io::Result<Snapshot> {
        let mut new = self.saved(change)?;
        if change.origin.is_secret() && new.is_file() {
            let name = change.path().file_name().unwrap_or_default();
            new.content = redact::unmask(name, &self.base_of(change)?.content, &new.content);
        }
        Ok(new)
    }

    /// Brings each change up to date with the host, and returns those that the host now has too.
    pub fn refresh(&mut self) -> io::Result<Vec<Change>> {
        let (mut left, mut arrived) = (Vec::new(), Vec::new());
        for mut change in std::mem::take(&mut self.changes) {
            let host = Snapshot::of(change.path());
            let digest = host.digest();
            if !change.superseded && digest != change.base && digest != change.new {
                self.rebase(&mut change, &host)?;
            }
            let checkout = change.place.names().next();
            change.superseded |= checkout.is_some_and(|(root, _)| !root.exists());
            match digest == change.new {
                true => arrived.push(change),
                false => left.push(change),
            }
        }
        // A folder stays if the host has anything in it whose removal is not held.
        let live: HashSet<_> = left
            .iter()
            .filter(|it| !it.superseded)
            .map(|it| it.path().to_owned())
            .collect();
        let kept: HashSet<_> = (left.iter().filter(|it| it.only_removes_a_folder()))
            .map(|it| it.path().to_owned())
            .filter(|folder| {
                let names = nofollow::list(folder, live.len());
                !names.is_ok_and(|names| names.iter().all(|it| live.contains(&folder.join(it))))
            })
            .flat_map(|folder| Vec::from_iter(folder.ancestors().map(Path::to_owned)))
            .collect();
        left.retain(|it| {
            !it.only_removes_a_folder() || !it.superseded && !kept.contains(it.path())
        });
        self.changes = left;
        Ok(arrived)
    }

    /// Puts the change on top of what the host has now, key by key, or else marks it as superseded.
    fn rebase(&self, change: &mut Change, host: &Snapshot) -> io::Result<()> {
        let (base, new) = (self.base_of(change)?, self.saved(change)?);
        let merged = change.origin.merge(change.path(), [&base, &new, host]);
        match merged.and_then(|merged| merged.whole) {
            Some(content) => {
                change.base = self.keep(host)?;
                change.new = self.keep(&Snapshot { content, ..new })?;
            }
            None => change.superseded = true,
        }
        Ok(())
    }
}
