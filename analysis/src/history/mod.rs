//! Folds change records into the net change that they make together.
//!
//! Each file or folder that a record names is an entry in two trees: the one from before the first
//! record, and the one from after the last. A rename moves one entry in the second tree, so it
//! costs the same however much is in a folder.

mod net;
mod state;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use aixgate_ledger::{Change, ChangeKind};

pub use net::Net;
pub use state::State;

type Id = usize;
type Name = Box<[u8]>;
const ROOT: Id = 0;

/// `T` is whatever the caller wants to know of the last record about each path, such as its `seq`.
pub struct History<T> {
    entries: Vec<Entry<T>>,
    /// The places in `entries` of things that came and went, such as lock files.
    unused: Vec<Id>,
}

struct Entry<T> {
    /// Its folder and name in the tree from before, if it was there.
    origin: Option<(Id, Name)>,
    /// Its folder and name in the tree from after, if it is there.
    place: Option<(Id, Name)>,
    old_children: BTreeMap<Name, Id>,
    children: BTreeMap<Name, Id>,
    before: State,
    after: State,
    /// Whether its content was written, which is all there is to go by where a hash is missing.
    written: bool,
    interrupted: bool,
    /// `None` for a folder that records only lead through.
    last: Option<T>,
}

impl<T> Entry<T> {
    fn new(state: State) -> Self {
        Self {
            origin: None,
            place: None,
            old_children: BTreeMap::new(),
            children: BTreeMap::new(),
            before: state.clone(),
            after: state,
            written: false,
            interrupted: false,
            last: None,
        }
    }
}

impl<T> Default for History<T> {
    fn default() -> Self {
        Self {
            entries: vec![Entry::new(State::Folder { mode: None })],
            unused: Vec::new(),
        }
    }
}

impl<T: Copy> History<T> {
    /// Takes each record in turn. Records that contradict each other are taken as well as can be.
    pub fn add(&mut self, change: &Change, tag: T) {
        let (before, after) = (State::before(change), State::after(change));
        match change.kind {
            ChangeKind::Linked | ChangeKind::Symlinked => {}
            ChangeKind::Renamed => self.rename(change.path, change.target, &before, tag),
            ChangeKind::Exchanged => {
                self.exchange([(change.path, &before), (change.target, &after)], tag);
            }
            kind => {
                let is_write = kind != ChangeKind::ModeChanged;
                self.replace(change.path, (&before, after), is_write, tag);
            }
        }
    }

    /// How many files and folders are remembered, which is what the memory grows with.
    pub fn size(&self) -> usize {
        self.entries.len() - self.unused.len()
    }

    /// Tells what was at `path` without a record of its own, as in a folder that is about to move.
    pub fn know(&mut self, path: &[u8], state: &State, tag: T) {
        if let Some((folder, name)) = self.folder_of(path)
            && self.can_be_old(folder, name)
            && !self.entries[folder].children.contains_key(name)
        {
            self.meet(path, state, tag);
        }
    }

    /// Tells of a write to a file whose outcome no record has.
    pub fn add_unknown_write(&mut self, path: &[u8], before: &State, tag: T) {
        let (content, mode) = (None, None);
        self.replace(path, (before, State::File { content, mode }), true, tag);
    }

    /// Tells that `path` has gone without a record, with all that was in it.
    pub fn lose(&mut self, path: &[u8]) {
        if let Some(id) = self.find(path).filter(|&id| id != ROOT) {
            self.remove(id);
        }
    }

    /// What the last record about `path` left there, if there was one.
    pub fn after(&self, path: &[u8]) -> Option<(&State, T)> {
        let entry = &self.entries[self.find(path)?];
        Some((&entry.after, entry.last?))
    }

    fn find(&self, path: &[u8]) -> Option<Id> {
        names(path).try_fold(ROOT, |id, name| {
            self.entries[id].children.get(name).copied()
        })
    }

    fn can_be_old(&self, folder: Id, name: &[u8]) -> bool {
        let entry = &self.entries[folder];
        (folder == ROOT || entry.origin.is_some()) && !entry.old_children.contains_key(name)
    }

    fn replace(
        &mut self,
        path: &[u8],
        (before, mut after): (&State, State),
        is_write: bool,
        tag: T,
    ) {
        let Some(id) = self.meet(path, before, tag) else {
            return;
        };
        if !after.exists() {
            return self.remove(id);
        }
        let entry = &mut self.entries[id];
        if !is_write {
            after.learn_content(&entry.after);
        }
        entry.after = after;
        entry.written |= is_write;
    }

    fn rename(&mut self, from: &[u8], to: &[u8], moved: &State, tag: T) {
        if are_nested(from, to) {
            return;
        }
        let (Some(id), Some((folder, name))) = (self.meet(from, moved, tag), self.folder_of(to))
        else {
            return;
        };
        if let Some(&replaced) = self.entries[folder].children.get(name) {
            // Renaming a file over another is how editors save, so the other counts as modified.
            if self.entries[replaced].origin.is_some() && !self.entries[id].after.is_folder() {
                self.entries[replaced].after = self.entries[id].after.clone();
                self.entries[replaced].written = true;
                self.entries[replaced].interrupted |= self.entries[id].interrupted;
                self.entries[replaced].last = Some(tag);
                return self.remove(id);
            }
            self.entries[id].interrupted |= self.entries[replaced].interrupted;
            self.entries[replaced].last = Some(tag);
            self.remove(replaced);
        }
        self.detach(id);
        self.attach(id, (folder, name.into()));
    }

    fn exchange(&mut self, ends: [(&[u8], &State); 2], tag: T) {
        if are_nested(ends[0].0, ends[1].0) {
            return;
        }
        if let [Some(a), Some(b)] = ends.map(|(path, state)| self.meet(path, state, tag))
            && let (Some(place_of_a), Some(place_of_b)) = (self.detach(a), self.detach(b))
        {
            self.attach(a, place_of_b);
            self.attach(b, place_of_a);
        }
    }

    /// The entry at `path`, where a record found `found`.
    fn meet(&mut self, path: &[u8], found: &State, tag: T) -> Option<Id> {
        let (folder, name) = self.folder_of(path)?;
        let id = self.child(folder, name, found);
        let entry = &mut self.entries[id];
        entry.last = Some(tag);
        if entry.after.contradicts(found) {
            // The first release's record of a symlink's rename looks like that of a folder's.
            entry.interrupted |= *found != State::Folder { mode: None };
            return Some(id);
        }
        let known = std::mem::replace(&mut entry.after, found.clone());
        entry.after.learn_mode(&known);
        entry.after.learn_content(&known);
        if !entry.written {
            entry.before.learn_mode(found);
            entry.before.learn_content(found);
        }
        Some(id)
    }

    fn folder_of<'a>(&mut self, path: &'a [u8]) -> Option<(Id, &'a [u8])> {
        let mut names = names(path);
        let name = names.next_back()?;
        let unknown = State::Folder { mode: None };
        let folder = names.fold(ROOT, |folder, name| self.child(folder, name, &unknown));
        Some((folder, name))
    }

    /// What no record has named yet has been in its folder from the start, if it can have been.
    fn child(&mut self, folder: Id, name: &[u8], found: &State) -> Id {
        if let Some(&id) = self.entries[folder].children.get(name) {
            return id;
        }
        let id = self.unused.pop().unwrap_or(self.entries.len());
        let mut entry = Entry::new(found.clone());
        if found.exists() && self.can_be_old(folder, name) {
            entry.origin = Some((folder, name.into()));
            self.entries[folder].old_children.insert(name.into(), id);
        } else {
            entry.before = State::Absent;
            entry.interrupted = found.exists();
        }
        match self.entries.get_mut(id) {
            Some(unused) => *unused = entry,
            None => self.entries.push(entry),
        }
        self.attach(id, (folder, name.into()));
        id
    }

    fn attach(&mut self, id: Id, (folder, name): (Id, Name)) {
        self.entries[folder].children.insert(name.clone(), id);
        self.entries[id].place = Some((folder, name));
    }

    fn detach(&mut self, id: Id) -> Option<(Id, Name)> {
        let (folder, name) = self.entries[id].place.take()?;
        self.entries[folder].children.remove(&name);
        // What once had this name, and was made again, is gone by this record and not by the first.
        if let Some(&old) = self.entries[folder].old_children.get(&name)
            && self.entries[old].place.is_none()
        {
            self.entries[old].last = self.entries[id].last.or(self.entries[old].last);
        }
        Some((folder, name))
    }

    fn remove(&mut self, id: Id) {
        self.detach(id);
        let mut removed = vec![id];
        while let Some(id) = removed.pop() {
            let entry = &mut self.entries[id];
            (entry.place, entry.after) = (None, State::Absent);
            removed.extend(std::mem::take(&mut entry.children).into_values());
            if entry.origin.is_none() {
                self.unused.push(id);
            }
        }
    }
}

fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    (path.split(|&byte| byte == b'/')).filter(|name| !name.is_empty())
}

/// No kernel renames a folder into itself, and a record that said so would make a loop.
fn are_nested(a: &[u8], b: &[u8]) -> bool {
    names(a).zip(names(b)).all(|(a, b)| a == b)
}
