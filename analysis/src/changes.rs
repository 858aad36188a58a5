//! The net changes as reports list and count them. The lines that end a run and `audit show` both
//! count with this, so they agree.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use aixgate_ledger::{ChangeKind, text};

use super::places::{Place, Places};
use super::words::plain_count;
use crate::history::{History, Net};

pub struct Changed<T> {
    pub place: Place,
    /// Where it is, or else where it was.
    pub name: String,
    pub net: Net<T>,
}

/// Source files first, and each place in the order of its names.
pub struct Changes<T>(pub Vec<Changed<T>>);

impl<T> Default for Changes<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Changed<T> {
    /// A renamed folder stands for the files in it, and so counts as one.
    pub fn is_file(&self) -> bool {
        self.net.moved || !(self.net.before.is_folder() || self.net.after.is_folder())
    }

    pub fn is_deletion(&self) -> bool {
        self.net.kind() == ChangeKind::Deleted
    }

    /// A deletion of what cannot be made again. git deletes its own files when it packs them, but
    /// never `HEAD`.
    pub fn is_loss(&self) -> bool {
        self.is_deletion() && (self.place == Place::Source || self.name == ".git/HEAD")
    }
}

impl<T: Copy> Changes<T> {
    pub fn of(history: &History<T>, places: &Places) -> Self {
        let mut rows = Vec::new();
        let mut nets = history.net().into_iter().peekable();
        while let Some(net) = nets.next() {
            // What was moved out of the working tree is a change to the working tree.
            let ends = net.old_path.iter().chain(&net.new_path);
            let place = ends.map(|path| places.of(&text(bytes(path)))).min();
            let holds_next = (nets.peek()).is_some_and(|it| it.path().starts_with(net.path()));
            let row = Changed {
                place: place.unwrap_or(Place::Elsewhere),
                name: places.name(bytes(net.path())),
                net,
            };
            // A folder that was made or deleted with its files says nothing more than they do.
            let is_told = row.is_file() || row.place == Place::Source && !holds_next;
            if is_told && row.place != Place::Scratch {
                rows.push(row);
            }
        }
        rows.sort_by_key(|row| row.place);
        Self(rows)
    }

    pub fn in_place(&self, place: Place) -> impl Iterator<Item = &Changed<T>> {
        self.0.iter().filter(move |row| row.place == place)
    }

    /// The files of the working tree.
    pub fn files(&self) -> impl Iterator<Item = &Changed<T>> {
        (self.0.iter()).filter(|row| row.place <= Place::Generated && row.is_file())
    }

    pub fn count(&self) -> u64 {
        self.files().count() as u64
    }

    /// What follows the count of the working tree's files: " (…)", or nothing.
    pub fn breakdown(&self) -> String {
        let within = |place| self.in_place(place).count() as u64;
        let folders = self.0.iter().filter(|row| !row.is_file()).count() as u64;
        let others = [
            (folders, plain_count(folders, "folder")),
            (
                within(Place::Git),
                format!("{} in .git", within(Place::Git)),
            ),
            (
                within(Place::Elsewhere),
                format!("{} outside the project", within(Place::Elsewhere)),
            ),
        ];
        let others = others.into_iter().filter(|it| it.0 > 0).map(|it| it.1);
        let others = others.collect::<Vec<_>>().join(", ");
        let generated = within(Place::Generated);
        let of_them = format!("{generated} of them in dependency or build folders");
        match (generated, others.as_str()) {
            (0, "") => String::new(),
            (0, _) => format!(" (also {others})"),
            (_, "") => format!(" ({of_them})"),
            _ => format!(" ({of_them}; also {others})"),
        }
    }
}

pub fn bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

#[cfg(test)]
mod tests {
    use aixgate_ledger::ChangeKind::{Created, FolderCreated, Renamed};
    use aixgate_ledger::{Change, SessionId};

    use super::*;

    #[test]
    fn source_files_come_first_and_git_is_counted_by_itself() {
        let session = SessionId::generate();
        let [temporary, moved] = ["t", "moved"].map(|it| format!("/tmp/aixgate-{session}/{it}"));
        let mut history = History::default();
        for (kind, path, target) in [
            (Created, "/p/.git/index", ""),
            (Created, "/h/.npm/log", ""),
            (Created, "/p/node_modules/a", ""),
            (FolderCreated, "/p/src", ""),
            (Created, "/p/src/a", ""),
            (FolderCreated, "/p/void", ""),
            (Created, &temporary, ""),
            (Renamed, "/p/docs", &moved),
        ] {
            let change = Change {
                target: target.as_bytes(),
                ..Change::new(1, kind, path.as_bytes())
            };
            history.add(&change, ());
        }
        let changes = Changes::of(&history, &Places::new(Some("/p"), session));
        let names: Vec<_> = changes.files().map(|it| it.name.as_str()).collect();
        assert_eq!(names, ["src/a", "/tmp/moved", "node_modules/a"]);
        assert_eq!(
            changes.breakdown(),
            " (1 of them in dependency or build folders; also 1 folder, 1 in .git, 1 outside the project)"
        );
    }
}
