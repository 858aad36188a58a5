//! Which contents may go to the host without a review.
//!
//! Content is approved for a path in a repository if the user has accepted it there, or if the tip
//! of a branch of the user's has it there. So it is also approved in each worktree and local clone.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use gix::objs::tree::EntryKind;
use globset::GlobBuilder;
use serde::{Deserialize, Serialize};

use super::backlog::Place;
use super::snapshot::{Digest, Shape, Snapshot};
use super::{Origin, Project, pointers};
use crate::nofollow;
use crate::repository::{BlobIds, Entry, Repository, Tips};
use crate::store::{self, Record};

/// A symlink is approved only if it leads to at most so many entries.
const MAX_LINKED: usize = 1000;

/// Each set holds hashes of a name together with a content.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
struct Decisions {
    accepted: BTreeSet<String>,
    /// What the host had before an approved change replaced it. `git stash pop` may put it back, once.
    replaced: BTreeSet<String>,
    /// What was left for review. No branch vouches for it, even if the user commits it by accident.
    held_back: BTreeSet<String>,
}

type WithTips = Rc<(Repository, Tips)>;

pub struct Approvals<'a> {
    project: &'a Project,
    record: Record<Decisions>,
    decisions: Decisions,
    repositories: RefCell<HashMap<PathBuf, Option<WithTips>>>,
}

impl<'a> Approvals<'a> {
    pub fn open(project: &'a Project) -> io::Result<Self> {
        let root = project.root().unwrap_or("/".as_ref());
        let repository = root.ancestors().find_map(Repository::at);
        let subject = repository.as_ref().map_or(root, Repository::common);
        let record = Record::at(store::place_for(&project.config, "decisions", subject));
        Ok(Self {
            project,
            decisions: record.read()?,
            record,
            repositories: RefCell::default(),
        })
    }

    /// Whether the path may go from `base` to `new` without a review.
    pub fn allow(&self, place: &Place, origin: &Origin, base: &Snapshot, new: &Snapshot) -> bool {
        let names = self.names(place, origin);
        let approves = |it: &Snapshot| self.approves_under(&names, place, it);
        let is_committed = || self.is_committed(place, base);
        let is_removal = matches!(new.shape, Shape::Absent | Shape::Folder);
        let may_go = match base.shape {
            Shape::Absent | Shape::Folder => true,
            Shape::Unreadable => false,
            _ if is_removal || origin.is_secret() || origin.drops_a_value() => {
                approves(base) && is_committed()
            }
            // `git stash` and `git restore` take back the user's edit of a tracked file too.
            _ => approves(base) || self.vouched(&names, place, &|_| true),
        };
        may_go && (is_removal || approves(new) && self.leads_to_approved(place, new))
    }

    pub fn approves(&self, place: &Place, origin: &Origin, content: &Snapshot) -> bool {
        self.approves_under(&self.names(place, origin), place, content)
    }

    /// Whether git has this content for the path, so that nothing is lost if the file goes.
    pub fn is_committed(&self, place: &Place, content: &Snapshot) -> bool {
        let blobs = BlobIds::of(&content.content);
        self.repositories_for(place).iter().any(|known| {
            let (repository, tips) = &**known;
            (place.names()).any(|(_, name)| repository.has_committed(tips, name, &blobs))
        })
    }

    pub fn accept(&mut self, place: &Place, origin: &Origin, new: &Digest) -> io::Result<()> {
        let keys = keys(&self.names(place, origin), place, new);
        self.decide(|it| {
            it.held_back.retain(|key| !keys.contains(key));
            it.accepted.extend(keys);
        })
    }

    /// Notes that approved changes have taken each path from one content to another.
    pub fn note_replaced(&mut self, changes: &[(&Place, &Digest, &Digest)]) -> io::Result<()> {
        self.decide(|it| {
            for (place, base, new) in changes {
                it.replaced.remove(&key(&place.path, new));
                if base.shape != Shape::Absent {
                    it.replaced.insert(key(&place.path, base));
                }
            }
        })
    }

    /// Withholds each content from the approval of branches, or stops withholding it.
    pub fn hold_back(&mut self, contents: &[(&Place, &Digest)], held: bool) -> io::Result<()> {
        self.decide(|it| {
            for (place, content) in contents {
                for key in place.names().map(|(_, name)| key(name, content)) {
                    match held {
                        true => it.held_back.insert(key),
                        false => it.held_back.remove(&key),
                    };
                }
            }
        })
    }

    fn decide(&mut self, change: impl FnOnce(&mut Decisions)) -> io::Result<()> {
        self.record.update(|decisions| {
            change(decisions);
            self.decisions = decisions.clone();
            Ok(())
        })
    }

    fn approves_under(&self, names: &[&Path], place: &Place, content: &Snapshot) -> bool {
        let kind = match content.shape {
            Shape::File => EntryKind::Blob,
            Shape::Executable => EntryKind::BlobExecutable,
            Shape::Symlink => EntryKind::Link,
            Shape::Absent | Shape::Folder | Shape::Unreadable => return false,
        };
        let Decisions {
            accepted,
            replaced,
            held_back,
        } = &self.decisions;
        let keys = keys(names, place, &content.digest());
        if (keys.iter()).any(|key| accepted.contains(key) || replaced.contains(key)) {
            return true;
        }
        let blobs = BlobIds::of(&content.content);
        !keys.iter().any(|key| held_back.contains(key))
            && self.vouched(names, place, &|it| it.kind == kind && blobs.contains(it.id))
    }

    fn vouched(&self, names: &[&Path], place: &Place, wanted: &dyn Fn(Entry) -> bool) -> bool {
        self.repositories_for(place).iter().any(|known| {
            let (repository, tips) = &**known;
            (names.iter()).any(|name| tips.vouch_for(repository, name, wanted))
        })
    }

    /// The names under which approvals count for the path.
    ///
    /// An agent can make any folder the root of a worktree. It must not be able to give a protected
    /// file the name of a harmless one that way, as with `.git/hooks/x` for a tracked `hooks/x`, nor
    /// to move one tracked folder's settings into another.
    fn names<'p>(&self, place: &'p Place, origin: &Origin) -> Vec<&'p Path> {
        let counts = |(root, name): &(&Path, &Path)| {
            let is_tracked = || {
                let outer = place.names().filter(|(outer, _)| outer != root);
                let names = Vec::from_iter(outer.filter_map(|it| root.strip_prefix(it.0).ok()));
                self.vouched(&names, place, &|it| it.kind == EntryKind::Tree)
            };
            self.project.root().is_some_and(|it| it.starts_with(root))
                || (origin.is_pointed_to() || covers(&origin.rule, root, name)) && !is_tracked()
        };
        place.names().filter(counts).map(|(_, name)| name).collect()
    }

    fn repositories_for(&self, place: &Place) -> Vec<Rc<(Repository, Tips)>> {
        let mut known = self.repositories.borrow_mut();
        let open = |root: &Path| {
            let repository = Repository::at(root)?;
            let tips = Tips::of(&self.project.config, &repository);
            Some(Rc::new((repository, tips)))
        };
        let mut roots: Vec<_> = place.names().map(|(root, _)| root).collect();
        roots.extend(self.project.root().filter(|root| !roots.contains(root)));
        let found = |root: &Path| {
            known
                .entry(root.into())
                .or_insert_with(|| open(root))
                .clone()
        };
        roots.into_iter().filter_map(found).collect()
    }

    /// Approved content must not bring anything else into play. A run can have written to whatever
    /// a symlink or one of git's settings names, because until now no rule protected it.
    fn leads_to_approved(&self, place: &Place, new: &Snapshot) -> bool {
        if new.shape != Shape::Symlink {
            return pointers::of_content(&place.path, &new.content).is_empty();
        }
        let mut ahead = Vec::from_iter(plain_target(&place.path, new));
        let mut seen = 0;
        while let Some(path) = ahead.pop() {
            seen += 1;
            let root = place.names().map(|it| it.0).find(|it| path.starts_with(it));
            let (Some(root), true) = (root, seen <= MAX_LINKED) else {
                return false;
            };
            let found = Snapshot::of(&path);
            if found.shape == Shape::Folder {
                let Ok(names) = nofollow::list(&path, MAX_LINKED) else {
                    return false;
                };
                ahead.extend(names.iter().map(|name| path.join(name)));
                continue;
            }
            let depths = vec![path.iter().count() - root.iter().count()];
            let target = Place { path, depths };
            let names = Vec::from_iter(target.names().map(|(_, name)| name));
            let next = plain_target(&target.path, &found);
            if !self.approves_under(&names, &target, &found)
                || found.shape == Shape::Symlink && next.is_none()
            {
                return false;
            }
            ahead.extend(next);
        }
        seen > 0
    }
}

/// Where a symlink leads. `None` if `..` follows a name in it, since that name could be a symlink.
fn plain_target(path: &Path, link: &Snapshot) -> Option<PathBuf> {
    let text = (link.shape == Shape::Symlink).then(|| link.link_text())?;
    let mut rest = (text.components()).skip_while(|it| !matches!(it, Component::Normal(_)));
    let is_plain = !rest.any(|it| it == Component::ParentDir);
    is_plain.then(|| Some(nofollow::join(path.parent()?, text)))?
}

/// Whether the rule, such as `protect:**/.envrc`, would protect `name` in any checkout.
fn covers(rule: &str, root: &Path, name: &Path) -> bool {
    let glob = rule.split_once(':').map_or("", |(_, glob)| glob);
    let matcher = GlobBuilder::new(glob).literal_separator(true).build();
    matcher.map(|it| it.compile_matcher()).is_ok_and(|matcher| {
        let mut starts = name.ancestors().filter(|it| *it != "");
        starts.any(|it| matcher.is_match(it) || Path::new(glob) == root.join(it))
    })
}

fn keys(names: &[&Path], place: &Place, content: &Digest) -> Vec<String> {
    let names = names.iter().copied().chain([&*place.path]);
    names.map(|name| key(name, content)).collect()
}

fn key(name: &Path, content: &Digest) -> String {
    let mut hasher = blake3::Hasher::new();
    hasher.update(content.to_string().as_bytes());
    hasher.update(name.as_os_str().as_bytes());
    hasher.finalize().to_string()
}
