//! Decides, for each row of a session's net change, whether it can be undone and where to.

use std::collections::{HashMap, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::disk::{self, Found};
use super::git::{self, Repositories};
use super::{Guard, Target, select};
use crate::history::State;
use crate::kept::{Changes, Row};
use crate::text::printable;

pub const CHANGED_SINCE: &str = "it has been changed since";

pub struct Plan {
    /// In the order of their paths.
    pub items: Vec<Item>,
    /// The item of each thing that was made or moved, by where it is now.
    pub newcomers: HashMap<PathBuf, usize>,
}

pub struct Item {
    pub row: Row,
    pub verdict: Verdict,
    /// Where what it was goes. That is its old path, unless a folder above it stays renamed.
    pub destination: PathBuf,
    /// Whether the destination is free, and in its final folder, from the start.
    pub is_free_now: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Verdict {
    Undo,
    /// It is already as it was.
    Done,
    /// It was not asked for, or is left out.
    Unselected,
    /// It stays for the sake of something else, and is not worth naming.
    Stays,
    /// It cannot be undone, for this reason.
    Conflict(String),
}

impl Item {
    pub fn is_undone(&self) -> bool {
        self.verdict == Verdict::Undo
    }

    pub fn is_removed(&self) -> bool {
        self.is_undone() && !self.row.before.exists()
    }

    fn stays(&self) -> bool {
        !matches!(self.verdict, Verdict::Undo | Verdict::Done)
    }
}

/// A folder of the tree from before.
#[derive(Clone)]
struct Place {
    /// `None` if it has yet to be made again.
    now: Option<PathBuf>,
    finally: PathBuf,
}

impl Place {
    fn join(&self, rest: &Path) -> Self {
        let join = |folder: &PathBuf| folder.iter().chain(rest).collect();
        Self {
            now: self.now.as_ref().map(join),
            finally: join(&self.finally),
        }
    }
}

impl Plan {
    /// `progress` hears how many rows have been looked at, and how many there are.
    pub fn new(target: &Target, guard: &Guard, progress: impl Fn(usize, usize)) -> Self {
        let changes = &target.changes;
        let rows = changes.history.net();
        let (selected, total) = (select::select(&rows, changes, &target.paths), rows.len());
        let mut items = Vec::new();
        for (done, (row, is_selected)) in rows.into_iter().zip(selected).enumerate() {
            match is_selected {
                true => judge(row, changes, guard, &mut items),
                false => items.push(item(row, Verdict::Unselected)),
            }
            progress(done, total);
        }
        items.sort_by(|a, b| a.row.path().cmp(b.row.path()));
        let is_newcomer = |it: &Item| it.row.moved || !it.row.before.exists();
        let newcomers = items.iter().enumerate().filter(|(_, it)| is_newcomer(it));
        let newcomers = newcomers
            .map(|(place, it)| (it.row.path().into(), place))
            .collect();
        let mut plan = Self { items, newcomers };
        let mut repositories = Repositories::default();
        // What stays can be in the way of something else, which then stays too.
        let mut undone = usize::MAX;
        while std::mem::replace(&mut undone, plan.count()) != undone {
            repositories.keep_sound(&mut plan.items, changes);
            plan.keep_folders_in_use(changes);
            plan.find_destinations();
        }
        plan
    }

    pub fn count(&self) -> usize {
        self.items.iter().filter(|it| it.is_undone()).count()
    }

    pub fn conflicts(&self) -> impl Iterator<Item = (&Path, &str)> {
        self.items.iter().filter_map(|it| match &it.verdict {
            Verdict::Conflict(reason) => Some((it.row.path(), reason.as_str())),
            _ => None,
        })
    }

    /// A new folder is removed only if all that is in it goes. One that is left out, such as
    /// `node_modules`, goes whole or not at all.
    fn keep_folders_in_use(&mut self, changes: &Changes) {
        for place in (0..self.items.len()).rev() {
            let Item { row, .. } = &self.items[place];
            if !self.items[place].is_removed() || !row.after.is_folder() {
                continue;
            }
            let entries = disk::list(row.path()).unwrap_or_default();
            let inside = |entry: &PathBuf| Some(&self.items[*self.newcomers.get(entry)?]);
            let stranger = entries
                .iter()
                .find(|it| inside(it).is_none() && !crate::kept::is_draft(it));
            self.items[place].verdict = match stranger.and_then(|it| it.file_name()) {
                Some(_) if git::is_object(row.path()) => Verdict::Stays,
                Some(name) => {
                    Verdict::Conflict(format!("it holds {}, which is newer", printable(name)))
                }
                None if entries.iter().filter_map(inside).any(Item::stays) => Verdict::Stays,
                None => continue,
            };
        }
        let is_new = |it: &Item| !it.row.before.exists() && it.verdict != Verdict::Unselected;
        let top = |it: &Item| changes.left_out.top(it.row.path()).map(Path::to_owned);
        let in_use = self.items.iter().filter(|it| is_new(it) && it.stays());
        let in_use: HashSet<_> = in_use.filter_map(top).collect();
        for place in (0..self.items.len()).filter(|_| !in_use.is_empty()) {
            let item = &self.items[place];
            if let Some(top) = top(item).filter(|top| is_new(item) && in_use.contains(top)) {
                let holds_up_a_folder = top
                    .parent()
                    .is_some_and(|it| self.newcomers.contains_key(it));
                self.items[place].verdict = match top == item.row.path() && holds_up_a_folder {
                    true => Verdict::Conflict(CHANGED_SINCE.into()),
                    false => Verdict::Unselected,
                };
            }
        }
    }

    /// The items that existed before, outer ones first.
    pub fn by_old_path(&self) -> Vec<usize> {
        let old_path = |place: &usize| self.items[*place].row.old_path.as_ref();
        let mut order: Vec<_> = (0..self.items.len())
            .filter(|it| old_path(it).is_some())
            .collect();
        order.sort_by_key(old_path);
        order
    }

    fn find_destinations(&mut self) {
        // For each folder that was removed or moved. `None` is one that nothing can be put in.
        let mut places = HashMap::<PathBuf, Option<Place>>::new();
        for index in self.by_old_path() {
            let old_path = self.items[index].row.old_path.clone().unwrap_or_default();
            let outer = old_path
                .ancestors()
                .skip(1)
                .find_map(|it| places.get_key_value(it));
            let place = match outer {
                Some((folder, place)) => (place.as_ref())
                    .zip(old_path.strip_prefix(folder).ok())
                    .map(|(it, rest)| it.join(rest)),
                None => Some(Place {
                    now: Some(old_path.clone()),
                    finally: old_path.clone(),
                }),
            };
            if self.items[index].is_undone() {
                let (verdict, is_free_now) = self.try_place(&self.items[index].row, place.as_ref());
                let item = &mut self.items[index];
                (item.verdict, item.is_free_now) = (verdict, is_free_now);
                item.destination = place
                    .as_ref()
                    .map(|it| it.finally.clone())
                    .unwrap_or_default();
            }
            let Item { row, verdict, .. } = &self.items[index];
            if row.before.is_folder() && (row.moved || !row.after.exists()) {
                let now = row.new_path.clone();
                let place = match verdict {
                    Verdict::Undo => place.map(|it| Place { now, ..it }),
                    Verdict::Done => place,
                    _ => (now.clone())
                        .filter(|path| {
                            !path.ancestors().any(|it| {
                                self.newcomer(it)
                                    .is_some_and(|it| it.row.moved && it.is_undone())
                            })
                        })
                        .map(|finally| Place { now, finally }),
                };
                places.insert(old_path, place);
            }
        }
    }

    pub fn newcomer(&self, path: &Path) -> Option<&Item> {
        self.newcomers.get(path).map(|&place| &self.items[place])
    }

    /// Whether the row can go back to `place`, and whether that is free from the start.
    fn try_place(&self, row: &Row, place: Option<&Place>) -> (Verdict, bool) {
        let conflict = |reason: &str| (Verdict::Conflict(reason.into()), false);
        let Some(Place { now, finally }) = place else {
            return conflict("the folder that it was in cannot be put back");
        };
        let Some(now) = now.as_deref().filter(|_| row.moved || !row.after.exists()) else {
            return (Verdict::Undo, false);
        };
        let taken = || {
            conflict(if row.moved {
                "its old name is taken"
            } else {
                "something else is there now"
            })
        };
        if let Some(occupant) = self.newcomer(now) {
            return if occupant.stays() {
                taken()
            } else {
                (Verdict::Undo, false)
            };
        }
        match disk::look(now) {
            Ok(Some(found)) if !row.moved && found.is(&row.before, None) => (Verdict::Done, false),
            Ok(Some(_)) => taken(),
            Ok(None) if matches!(now.parent().map(disk::look), Some(Ok(None))) => {
                conflict("the folder that it was in has gone since")
            }
            Ok(None) => (
                Verdict::Undo,
                now == finally && !now.ancestors().any(|it| self.newcomer(it).is_some()),
            ),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => (Verdict::Undo, false),
            Err(error) => conflict(&disk::cause(&error)),
        }
    }
}

fn item(row: Row, verdict: Verdict) -> Item {
    Item {
        row,
        verdict,
        destination: PathBuf::new(),
        is_free_now: false,
    }
}

/// Adds the row with the verdict that it gets by itself.
fn judge(row: Row, changes: &Changes, guard: &Guard, items: &mut Vec<Item>) {
    let verdict = match compare_with_disk(&row, changes) {
        // A renamed file that someone has worked on since stays, and comes back as a copy.
        Verdict::Conflict(_)
            if row.moved && !row.after.is_folder() && is_kept(&row.before, changes) =>
        {
            let (moved, rewritten) = (false, true);
            let (mut gone, mut new) = (
                Row {
                    moved,
                    rewritten,
                    ..row.clone()
                },
                Row {
                    moved,
                    rewritten,
                    ..row
                },
            );
            (gone.new_path, gone.after, gone.interrupted) = (None, State::Absent, false);
            (new.old_path, new.before) = (None, State::Absent);
            return [gone, new]
                .into_iter()
                .for_each(|row| judge(row, changes, guard, items));
        }
        Verdict::Undo if row.rewritten && !is_kept(&row.before, changes) => {
            Verdict::Conflict("its old content was not kept".into())
        }
        Verdict::Undo => guard
            .objection(&row)
            .map_or(Verdict::Undo, Verdict::Conflict),
        verdict => verdict,
    };
    items.push(item(row, verdict));
}

fn is_kept(state: &State, changes: &Changes) -> bool {
    match state {
        State::File { content, .. } => content.is_some_and(|it| changes.contents.has(it)),
        _ => true,
    }
}

fn compare_with_disk(row: &Row, changes: &Changes) -> Verdict {
    let conflict = |reason: &str| Verdict::Conflict(reason.into());
    let found = match row.new_path.as_deref().map(disk::look) {
        None => None,
        Some(Ok(None)) if !row.before.exists() => return Verdict::Done,
        Some(Ok(None)) => return conflict("it has been removed or renamed since"),
        Some(Ok(Some(found))) => Some(found),
        // The session closed a folder. It is looked into once that has been opened again.
        Some(Err(error)) if error.kind() == ErrorKind::PermissionDenied => None,
        Some(Err(error)) => return conflict(&disk::cause(&error)),
    };
    match found {
        Some(found) if is_as_left(row, row.path(), &found, changes) => {}
        Some(found) if !row.moved && is_as_before(row, &found) => return Verdict::Done,
        Some(_) => return conflict(CHANGED_SINCE),
        None => {}
    }
    // Any `git status` rewrites the index, and an editor runs that all the time.
    match row.interrupted && row.rewritten && !git::is_index(row.path()) {
        true => conflict("something outside the session changed it while the session ran"),
        false => Verdict::Undo,
    }
}

/// Whether what undoing the row would overwrite is still as the session left it.
pub fn is_as_left(row: &Row, path: &Path, found: &Found, changes: &Changes) -> bool {
    if row.after.is_folder() || !row.rewritten && !row.moved {
        let keeps_mode = !row.before.exists() || row.before.mode() == row.after.mode();
        let is_same_type =
            std::mem::discriminant(&found.state) == std::mem::discriminant(&row.after);
        return is_same_type && (keeps_mode || found.state.mode() == row.after.mode());
    }
    found.is(&row.after, Some(row.last))
        || git::is_refreshed_index(path, &row.after, &changes.contents)
}

pub fn is_as_before(row: &Row, found: &Found) -> bool {
    found.state.mode() == row.before.mode() && (!row.rewritten || found.is(&row.before, None))
}
