//! A session's net changes in few rows: source files one by one, and the rest by folder.

use std::collections::BTreeMap;
use std::path::Path;

use aixgate_ledger::text;

use crate::changes::{Changed, Changes, bytes};
use crate::history::Net;
use crate::places::{Place, area, common_folder};
use crate::session::Origin;

/// Further source files are summed up by folder, like all others.
const MOST_NAMED: usize = 1000;
/// A folder with no more changes than this has them named.
const FEW: usize = 3;

#[derive(Debug)]
pub enum NetChange {
    One(Box<Net<Origin>>),
    /// The folder's path ends in a slash.
    Folder {
        path: String,
        files: u64,
    },
}

pub fn summed_up(changes: &Changes<Origin>) -> Vec<NetChange> {
    let one = |row: &Changed<Origin>| NetChange::One(row.net.clone().into());
    let (mut told, mut folders) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for row in &changes.0 {
        match row.place == Place::Source && told.len() < MOST_NAMED {
            true => told.push(one(row)),
            false => folders.entry(folder_of(row)).or_default().push(row),
        }
    }
    let mut rest = Vec::new();
    for (folder, rows) in folders {
        match rows.len() {
            _ if told.len() >= 2 * MOST_NAMED => rest.extend(rows),
            ..=FEW => told.extend(rows.into_iter().map(one)),
            files => told.push(NetChange::folder(folder, files)),
        }
    }
    let paths = rest.iter().map(|row| row.net.path());
    told.extend(common_folder(paths).map(|folder| NetChange::folder(folder, rest.len())));
    told
}

impl NetChange {
    fn folder(folder: &Path, files: usize) -> Self {
        Self::Folder {
            path: text(bytes(&folder.join(""))).into(),
            files: files as u64,
        }
    }
}

/// The whole path of the row's [`area`]. A file at the top of the project has the project's.
fn folder_of(row: &Changed<Origin>) -> &Path {
    let depth = row.name[area(&row.name).len()..].split('/').count();
    (row.net.path().ancestors().nth(depth)).unwrap_or(Path::new("/"))
}
