//! Listing a folder.
//!
//! The kernel opens no folders here, and resumes a listing from a position alone. A position is a
//! hash of the name, so it holds whatever is added or removed meanwhile, on any file system.

use std::ffi::{OsStr, OsString};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::sync::Arc;

use aixgate_ledger::Op;
use nix::errno::Errno;
use nix::fcntl::OFlag;

use super::View;
use super::ahead::READ_AHEAD;
use super::layout::host_tmp;
use super::lookup::{Entry, is_draft};
use super::nodes::Id;
use super::stat::Stat;
use super::volumes::Lifetime;
use crate::gate::{Patience, Readable, Request};
use crate::policy::Kind;
use crate::sandbox::linux::process::Thread;

const MOST_SNAPSHOTS: usize = 256;
/// After the positions of `.` and `..`.
const FIRST_POSITION: u64 = 3;

/// The names in a folder that is being read, in the order of their positions.
pub type Snapshot = Arc<Vec<(u64, OsString)>>;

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
        let is_ahead = self.callers.is_keeper(&by);
        if is_ahead {
            // The kernel keeps a listing for everyone, so there is none without an event.
            by = self.ahead.on_behalf_of(folder).ok_or(Errno::EACCES)?;
        }
        let _paths = self.paths.read();
        let parent = self.parent(folder)?;
        let request = Request::new(&by, Op::List, &parent.path, Kind::Dir);
        let request = match is_ahead {
            true => request.detail(READ_AHEAD),
            false => request.patience(Patience::Waits),
        };
        let snapshot = self.snapshot(folder, request, position)?;
        let rest = &snapshot[snapshot.partition_point(|(at, _)| *at <= position)..];
        if rest.is_empty() && position >= FIRST_POSITION - 1 {
            self.snapshots.lock().remove(&folder);
            return Ok(true);
        }
        let on_host = self.host.locate(&parent.path)?;
        let above = self.nodes.lock().get(folder)?.parent;
        for (at, name, id) in [(1, ".", folder), (2, "..", above)]
            .into_iter()
            .filter(|it| it.0 > position)
        {
            // The kernel takes only the number and the type from these.
            let attributes = super::attributes::Attributes {
                stat: on_host.stat,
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
        // The kernel keeps the listing of any other folder.
        let is_widened = self.gate.is_widened(&parent.path);
        for (at, name) in rest {
            let child = self.child(&parent, name);
            let stat = match child.is_in_parent_on_host() {
                true => on_host.stat_entry(name).ok(),
                false => self.host.stat(&child.path).ok().flatten(),
            };
            let shown = stat.filter(|stat| {
                !self.is_hidden(&child.path, stat.kind())
                    && self.withheld_program(&child).is_none()
                    && (is_widened || !self.gate.is_fleeting(&child.path, stat.kind()))
            });
            let Some(entry) = shown.and_then(|stat| self.adopt(&child, stat).ok()) else {
                continue;
            };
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
        let positioned = |name| ((hasher.hash_one(&name) >> 1).max(FIRST_POSITION), name);
        let mut names: Vec<_> = self.names(&permit)?.into_iter().map(positioned).collect();
        names.sort_unstable();
        names.dedup();

        let (snapshot, mut snapshots) = (Arc::new(names), self.snapshots.lock());
        if snapshots.len() == MOST_SNAPSHOTS {
            snapshots.clear();
        }
        snapshots.insert(folder, snapshot.clone());
        Ok(snapshot)
    }

    /// Every name that might show in a folder.
    pub(super) fn names(&self, folder: &Readable) -> io::Result<Vec<OsString>> {
        let mut names = self.host.names(folder)?;
        names.retain(|name| !is_draft(name));
        if self.is_scratch(folder.path())
            && let Ok(showing_through) = self.gate.inspect(&host_tmp(), Kind::Dir)
        {
            names.extend(self.host.names(&showing_through).unwrap_or_default());
        }
        Ok(names)
    }

    pub(super) fn sync_folder(&self, id: Id) -> io::Result<()> {
        let folder = {
            let _paths = self.paths.read();
            let path = self.parent(id)?.path;
            self.host
                .open_to_read(&self.gate.inspect(&path, Kind::Dir)?, OFlag::O_DIRECTORY)?
        };
        folder.sync_all()
    }
}
