//! The oracle for the record of changes: replaying it on the tree from before must give the tree
//! from after. The file layer's own tests and the black-box tests both use it.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Entry {
    /// With the type of file.
    pub mode: u32,
    /// The hash of a regular file, the text of a symlink, or nothing.
    pub content: String,
}

/// A row of `changes`, with its paths relative to the tree.
#[derive(Debug)]
pub struct Row {
    pub kind: String,
    pub path: PathBuf,
    pub target: PathBuf,
    pub before: Option<Entry>,
    pub after: Option<Entry>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Tree(pub BTreeMap<PathBuf, Entry>);

impl Entry {
    pub fn of(path: &Path) -> Self {
        let about = fs::symlink_metadata(path).unwrap();
        let content = match about.file_type() {
            it if it.is_file() => blake3::hash(&fs::read(path).unwrap()).to_string(),
            it if it.is_symlink() => fs::read_link(path).unwrap().display().to_string(),
            _ => String::new(),
        };
        let mode = about.mode();
        Self { mode, content }
    }

    pub fn is_folder(&self) -> bool {
        self.mode & 0o170000 == 0o040000
    }
}

impl Tree {
    pub fn read(top: &Path) -> Self {
        let (mut tree, mut folders) = (Self::default(), vec![PathBuf::new()]);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(top.join(&folder)).unwrap() {
                let path = folder.join(entry.unwrap().file_name());
                let entry = Entry::of(&top.join(&path));
                folders.extend(entry.is_folder().then(|| path.clone()));
                tree.0.insert(path, entry);
            }
        }
        tree
    }

    /// Fails unless the row starts from exactly what the tree has.
    pub fn apply(&mut self, row: &Row) -> Result<(), String> {
        let (path, target) = (&row.path, &row.target);
        let expect = |tree: &Self, path: &Path, wanted: &Option<Entry>| match tree.0.get(path) {
            found if found == wanted.as_ref() => Ok(()),
            found => Err(format!("{path:?} is {found:?}, which does not fit {row:?}")),
        };
        match &*row.kind {
            "linked" => expect(self, path, &row.after).and(expect(self, target, &row.after))?,
            "symlinked" => expect(self, path, &row.after)?,
            "renamed" | "exchanged" => {
                expect(self, path, &row.before)?;
                // A file that a rename replaces has just been recorded as modified.
                if row.kind == "exchanged" || self.0.contains_key(target) {
                    expect(self, target, &row.after)?;
                }
                let (one, other) = (self.take(path), self.take(target));
                self.place(target, one);
                if row.kind == "exchanged" {
                    self.place(path, other);
                }
            }
            _ => {
                expect(self, path, &row.before)?;
                if row.after.is_none() && self.take(path).len() > 1 {
                    return Err(format!("{row:?} removes a folder that is not empty"));
                }
                self.0
                    .extend(row.after.clone().map(|it| (path.clone(), it)));
            }
        }
        Ok(())
    }

    /// Takes out a path and all below it, each with the rest of its path.
    fn take(&mut self, top: &Path) -> Vec<(PathBuf, Entry)> {
        let taken = self.0.extract_if(.., |path, _| path.starts_with(top));
        (taken.map(|(path, entry)| (path.strip_prefix(top).unwrap().into(), entry))).collect()
    }

    fn place(&mut self, top: &Path, entries: Vec<(PathBuf, Entry)>) {
        let placed = |(rest, entry): (PathBuf, _)| (top.iter().chain(&rest).collect(), entry);
        self.0.extend(entries.into_iter().map(placed));
    }
}
