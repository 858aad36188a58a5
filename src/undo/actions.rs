//! Puts a plan's work in an order in which each step has what it needs.

use std::path::{Path, PathBuf};

use aixgate_ledger::SessionId;

use super::git;
use super::plan::{Item, Plan};
use crate::kept::{Row, git_folder};

pub struct Action<'a> {
    pub row: &'a Row,
    /// Where the thing is when its turn comes.
    pub path: PathBuf,
    pub work: Work,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Work {
    Remove,
    /// Removes one of git's objects, unless something in the repository has failed.
    RemoveObject,
    Move(PathBuf),
    /// Makes what was deleted.
    Restore,
    /// Replaces what was rewritten.
    Revert,
    SetMode(u32),
}

impl Plan {
    /// What must get out of the way goes first, from the inside out, while its paths are still
    /// valid. Then things come back, from the outside in. `session` makes temporary names unique.
    pub fn actions(&self, session: SessionId) -> Vec<Action<'_>> {
        let (mut actions, mut last) = (Vec::new(), Vec::new());
        let action = |place: usize, path: &Path, work| Action {
            row: &self.items[place].row,
            path: path.into(),
            work,
        };
        let aside =
            |place: usize| self.aside(&self.items[place], format!(".undo-{session}-{place}"));
        for (place, item) in self
            .items
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, it)| it.is_undone())
        {
            let path = item.row.path();
            if item.row.moved {
                let to = if item.is_free_now {
                    item.destination.clone()
                } else {
                    aside(place)
                };
                actions.push(action(place, path, Work::Move(to)));
            } else if item.is_removed() && self.can_wait(path) {
                last.push(action(place, path, Work::RemoveObject));
            } else if item.is_removed() {
                actions.push(action(place, path, Work::Remove));
            }
        }
        let mut folder_modes = Vec::new();
        for place in self
            .by_old_path()
            .into_iter()
            .filter(|&it| self.items[it].is_undone())
        {
            let Item {
                row,
                destination,
                is_free_now,
                ..
            } = &self.items[place];
            if row.moved && !is_free_now {
                actions.push(action(
                    place,
                    &aside(place),
                    Work::Move(destination.clone()),
                ));
            }
            if row.rewritten {
                let work = if row.after.exists() {
                    Work::Revert
                } else {
                    Work::Restore
                };
                actions.push(action(place, destination, work));
            }
            // A folder that may not be written gets its mode once all is back in it.
            match row
                .before
                .mode()
                .filter(|mode| row.after.mode() != Some(*mode))
            {
                Some(mode) if row.before.is_folder() => {
                    folder_modes.push(action(place, destination, Work::SetMode(mode)))
                }
                Some(mode) if !row.rewritten => {
                    actions.push(action(place, destination, Work::SetMode(mode)))
                }
                _ => {}
            }
        }
        actions
            .into_iter()
            .chain(last)
            .chain(folder_modes.into_iter().rev())
            .collect()
    }

    /// New objects are removed last, so that a repository is whole if the work stops half-way.
    fn can_wait(&self, path: &Path) -> bool {
        let objects = path.ancestors().take_while(|it| git::is_object(it)).last();
        let mut above = objects.into_iter().flat_map(|it| it.ancestors().skip(1));
        git_folder(path).is_some()
            && objects.is_some()
            && above.all(|it| self.newcomer(it).is_none())
    }

    /// A place for a thing to wait in, in a folder that neither moves nor goes.
    fn aside(&self, item: &Item, name: String) -> PathBuf {
        let path = item.row.path();
        let leaving = path
            .ancestors()
            .filter(|it| self.newcomer(it).is_some_and(Item::is_undone));
        leaving.last().unwrap_or(path).with_file_name(name)
    }
}
