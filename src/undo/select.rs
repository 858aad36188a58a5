//! Which rows of a session's net change an undo is about.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::disk;
use crate::kept::{Changes, Row, bytes, ends};

/// What was moved to a place such as `/tmp`, and has been cleared away since, comes from the store.
pub fn note_cleared_away(changes: &mut Changes) {
    for row in changes.history.net().iter().filter(|row| row.moved) {
        if changes.left_out.has(row.path()) && matches!(disk::look(row.path()), Ok(None)) {
            changes.history.lose(bytes(row.path()));
        }
    }
}

/// Whether each row is to be undone. `rows` are in the order of their paths.
pub fn select(rows: &[Row], changes: &Changes, paths: &[PathBuf]) -> Vec<bool> {
    let is_named =
        |row| paths.is_empty() || ends(row).any(|end| paths.iter().any(|it| end.starts_with(it)));
    let mut made = HashSet::new();
    let mut moved_from = HashMap::<&Path, &Path>::new();
    let mut selected = Vec::new();
    for row in rows {
        let path = row.path();
        // Removing needs no contents. So what is left out goes too, if the session made all of it.
        let is_wholly_made = || {
            let parent = path.parent().unwrap_or(path);
            let is_top = path.starts_with(&changes.project) && !changes.left_out.has(parent);
            let origin = parent.ancestors().find_map(|folder| {
                Some(
                    moved_from
                        .get(folder)?
                        .join(path.strip_prefix(folder).ok()?),
                )
            });
            is_top || made.contains(parent) || origin.is_some_and(|it| !changes.left_out.has(it))
        };
        let is_selected =
            is_named(row) && (changes.is_covered(row) || !row.before.exists() && is_wholly_made());
        match &row.old_path {
            _ if !is_selected || !row.after.is_folder() => {}
            Some(old_path) => drop(moved_from.insert(path, old_path)),
            None => drop(made.insert(path)),
        }
        selected.push(is_selected);
    }
    // A file cannot come back without the folders that it was in.
    let restored = rows
        .iter()
        .zip(&selected)
        .filter(|(_, is_selected)| **is_selected);
    let needed: HashSet<_> = (restored.filter_map(|(row, _)| row.old_path.as_deref()?.parent()))
        .flat_map(Path::ancestors)
        .collect();
    for (row, is_selected) in rows.iter().zip(&mut selected) {
        *is_selected |=
            row.before.is_folder() && !row.after.exists() && needed.contains(row.path());
    }
    selected
}
