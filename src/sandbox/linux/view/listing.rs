//! Listing a folder.
//!
//! The kernel opens no folders here, and resumes a listing from a position alone. A position is a
//! hash of the name, so it holds whatever is added or removed meanwhile, on any file system.

use std::ffi::OsStr;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::sync::Arc;

use aixgate_ledger::Op;
use nix::errno::Errno;

use super::View;
use super::layout::Child;
use super::lookup::Entry;
use super::nodes::Id;
use super::read_ahead::READ_AHEAD;
use super::volumes::Lifetime;
use crate::files::{Listed, Stat};
use crate::gate::{Request, Waiting};
use crate::policy::Kind;
use crate::sandbox::linux::process::Thread;

const MOST_SNAPSHOTS: usize = 256;
/// After the positions of `.` and `..`.
const FIRST_POSITION: u64 = 3;

/// The names in a folder that is being read, in the order of their positions.
pub type Snapshot = Arc<Vec<(u64, Listed)>>;

impl View {
    /// Gives `add` the entries after `position`, until it says that it had no room for one.
    /// Says whether the listing had ended already.
    pub(super) fn list(
        &self,
        thread: Thread,
        folder: Id,
        position: u64,
        mut add: impl FnMut(u64, &OsStr, &Entry) -> bool,
    ) -> io::Result<bool> {
        let mut by = self.callers.of(thread);
        let is_ahead = self.callers.is_monitor(&by);
        if is_ahead {
            // The kernel keeps a listing for everyone, so there is none without an event.
            by = self.read_ahead.on_behalf_of(folder).ok_or(Errno::EACCES)?;
        }
        let _paths = self.files.keep_paths();
        let parent = self.parent(folder)?;
        let request = Request::new(&by, Op::List, &parent.path, Kind::Dir);
        let request = match is_ahead {
            true => request.detail(READ_AHEAD),
            false => request.waiting(Waiting::Allowed),
        };
        let snapshot = self.snapshot(folder, request, position)?;
        let rest = &snapshot[snapshot.partition_point(|(at, _)| *at <= position)..];
        if rest.is_empty() && position >= FIRST_POSITION - 1 {
            self.snapshots.lock().remove(&folder);
            return Ok(true);
        }
        let listing = self.files.listing(&parent.path)?;
        let above = self.nodes.lock().get(folder)?.parent;
        for (at, name, id) in [(1, ".", folder), (2, "..", above)]
            .into_iter()
            .filter(|it| it.0 > position)
        {
            // The kernel takes only the number and the type from these.
            let attributes = super::attributes::Attributes {
                stat: listing.stat(),
                number: id,
                lifetime: Lifetime::None,
            };
            add(
                at,
                name.as_ref(),
                &Entry {
                    id,
                    attributes,
                    lifetime: Lifetime::None,
                },
            );
        }
        for (at, listed) in rest {
            let Some(shown) = listing.show(listed) else {
                continue;
            };
            let (name, path) = (&*listed.name, shown.path);
            let child = Child {
                parent: &parent,
                name,
                path,
            };
            let adopted = (!self.catalog.withholds(&parent.path, name))
                .then(|| self.adopt(&child, shown.stat));
            let Some(Ok(mut entry)) = adopted else {
                continue;
            };
            if !shown.is_described {
                (entry.lifetime, entry.attributes.lifetime) = (Lifetime::None, Lifetime::None);
            }
            if !add(*at, name, &entry) {
                self.forget(entry.id, 1);
                break;
            }
            if is_ahead {
                // In place of the lookup that there will now never be.
                let kind = entry.attributes.stat.kind();
                let look = Request::new(&by, Op::Stat, &child.path, kind);
                self.gate.read(look.detail(READ_AHEAD))?;
            }
        }
        Ok(false)
    }

    fn snapshot(&self, folder: Id, request: Request, position: u64) -> io::Result<Snapshot> {
        if let Some(snapshot) = self.snapshots.lock().get(&folder).filter(|_| position != 0) {
            return Ok(snapshot.clone());
        }
        let permit = self.gate.read(request)?;
        self.nodes.lock().mark_listed(folder);
        let hasher = BuildHasherDefault::<DefaultHasher>::new();
        let positioned = |it: Listed| ((hasher.hash_one(&it.name) >> 1).max(FIRST_POSITION), it);
        let mut names: Vec<_> = self
            .files
            .names(&permit)?
            .into_iter()
            .map(positioned)
            .collect();
        names.sort_unstable_by(|one, other| (one.0, &one.1.name).cmp(&(other.0, &other.1.name)));
        names.dedup_by(|one, other| one.1.name == other.1.name);

        let (snapshot, mut snapshots) = (Arc::new(names), self.snapshots.lock());
        if snapshots.len() == MOST_SNAPSHOTS {
            snapshots.clear();
        }
        snapshots.insert(folder, snapshot.clone());
        Ok(snapshot)
    }

    pub(super) fn sync_folder(&self, id: Id) -> io::Result<()> {
        let folder = {
            let _paths = self.files.keep_paths();
            self.files.open_folder(&self.parent(id)?.path)?
        };
        folder.sync_all()
    }
}
