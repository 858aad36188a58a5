//! How each file ended up, compared with how it began.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use aixgate_ledger::{ChangeKind, Content, Decision, Header, Op, StoredEvent, text};
use aixgate_query::ChangeRow;

use super::moments::author;
use super::{area, within_project};
use crate::report::words::{count, grouped};

/// The kinds that rest on a request, as no change was recorded.
const WRITTEN: &str = "written";
const CHMOD: &str = "chmod";

#[derive(Default)]
pub struct Files {
    files: BTreeMap<String, File>,
    /// Renamed folders, by their present names.
    folders: BTreeMap<String, File>,
    /// The latest request to open each file for writing, and to set its mode.
    opened: BTreeMap<String, File>,
    modes: BTreeMap<String, File>,
    /// Folders, pipes and sockets that the session made.
    made: HashSet<String>,
    /// For each hard link that the session made, the file's earlier name.
    links: BTreeMap<String, String>,
}

#[derive(Default)]
struct File {
    /// Of the latest change, as is the rest up to `tool_call`.
    micros: i64,
    by: String,
    tool_call: String,
    existed: bool,
    exists: bool,
    before: Option<Content>,
    after: Option<Content>,
    /// The name that it had when the session began, if that was another.
    origin: Option<String>,
}

/// One file, or many in one folder.
pub struct Changed {
    pub micros: i64,
    pub kind: &'static str,
    pub subject: String,
    pub size: String,
    pub by: String,
    pub tool_call: String,
}

impl Files {
    /// Takes in what only a request tells.
    pub fn add_request(&mut self, micros: i64, event: &StoredEvent) {
        if event.decision != Decision::Allow || !matches!(event.op, Op::Write | Op::Rename) {
            return;
        }
        let (path, target) = (text(event.path).into_owned(), text(event.target));
        let request = || File {
            micros,
            by: author(&text(event.exe), event.pid),
            tool_call: event.tool_call.into(),
            ..File::default()
        };
        match (event.op, event.detail) {
            // What is renamed over a link leaves the linked file as it is.
            (Op::Rename, _) => drop(self.links.remove(&*target)),
            (_, "" | "create" | "truncate") => drop(self.opened.insert(path, request())),
            (_, CHMOD) if !self.made.contains(&path) => drop(self.modes.insert(path, request())),
            (_, "mkdir" | "mknod") => drop(self.made.insert(path)),
            (_, "link") => {
                let first = self.links.get(&*target).cloned();
                self.links.insert(path, first.unwrap_or(target.into()));
            }
            _ => {}
        }
    }

    pub fn add(&mut self, change: ChangeRow) {
        let ChangeRow { path, target, .. } = &change;
        if change.kind == ChangeKind::Renamed && change.after.is_none() {
            return self.move_folder(&change);
        }
        if change.kind != ChangeKind::Created {
            self.meet(path, &change);
        }
        let file = self.touch(path, &change, change.kind != ChangeKind::Created);
        file.exists = matches!(change.kind, ChangeKind::Created | ChangeKind::Modified);
        file.after = change.after;
        match change.kind {
            ChangeKind::Created => return,
            ChangeKind::Modified => return self.edit_linked(&change),
            ChangeKind::Deleted => file.origin = None,
            ChangeKind::Renamed => self.move_file(path, target, &change),
            _ => return,
        }
        self.opened.remove(path);
        self.modes.remove(path);
        if let Some(first) = self.links.remove(path).filter(|_| !target.is_empty()) {
            self.links.insert(target.clone(), first);
        }
    }

    /// Where a session has its end, a file that was opened and has no change is as it was.
    pub fn finish(&mut self, has_end: bool) {
        if has_end {
            self.opened.clear();
        }
    }

    fn edit_linked(&mut self, change: &ChangeRow) {
        if let Some(first) = self.links.get(&change.path).cloned()
            && self.files.get(&first).is_none_or(|file| file.exists)
        {
            self.meet(&first, change);
            self.touch(&first, change, true).after = change.after;
        }
    }

    /// The name that an untouched `path` had, if a folder above it was renamed.
    fn name_at_first(&self, path: &str) -> Option<String> {
        path.rmatch_indices('/').find_map(|(at, _)| {
            let origin = self.folders.get(&path[..at])?.origin.as_ref()?;
            Some(format!("{origin}{}", &path[at..]))
        })
    }

    /// A file that is first heard of in a renamed folder has moved with it.
    fn meet(&mut self, path: &str, change: &ChangeRow) {
        let origin = self.name_at_first(path);
        if let Some(origin) = origin.filter(|it| it != path && !self.files.contains_key(path)) {
            let old = self.touch(&origin, change, false);
            (old.existed, old.before) = (true, change.before);
            let new = self.touch(path, change, false);
            (new.exists, new.origin) = (true, Some(origin));
        }
    }

    fn move_file(&mut self, from: &str, to: &str, change: &ChangeRow) {
        let file = self.touch(from, change, true);
        let origin = (file.origin.take()).or_else(|| file.existed.then(|| from.into()));
        let (before, after) = (file.before, file.after);
        file.exists = false;
        if !file.existed {
            self.files.remove(from);
        }
        let target = self.touch(to, change, false);
        (target.exists, target.after) = (true, after);
        target.origin = origin.filter(|origin| origin != to);
        if !target.existed {
            target.before = before;
        }
    }

    fn move_folder(&mut self, change: &ChangeRow) {
        let (from, to) = (&change.path, &change.target);
        let mut folder = self.folders.remove(from).unwrap_or_else(|| File {
            origin: self.name_at_first(from).or_else(|| Some(from.clone())),
            ..File::default()
        });
        folder.credit(change);
        for (old, new) in moving(&self.files, from, to) {
            let Some(file) = self.files.get(&old).filter(|file| file.exists) else {
                continue;
            };
            // Its author is who wrote it.
            let mut written = change.clone();
            written.tool_call.clone_from(&file.tool_call);
            let by = file.by.clone();
            self.move_file(&old, &new, &written);
            self.files.entry(new).and_modify(|file| file.by = by);
        }
        for map in [&mut self.folders, &mut self.opened, &mut self.modes] {
            carry(map, from, to);
        }
        carry(&mut self.links, from, to);
        self.modes.remove(from);
        self.folders.insert(to.clone(), folder);
    }

    fn touch(&mut self, path: &str, change: &ChangeRow, existed: bool) -> &mut File {
        let file = self.files.entry(path.into()).or_insert_with(|| File {
            existed,
            exists: existed,
            before: change.before,
            ..File::default()
        });
        file.credit(change);
        file
    }

    fn lasting(&self) -> impl Iterator<Item = (&String, &File, &'static str)> {
        let carried: HashSet<_> = (self.files.values())
            .filter(|file| !file.existed)
            .filter_map(|file| file.origin.as_ref())
            .collect();
        let files = self.files.iter().filter_map(move |(path, file)| {
            let kind = match (file.existed, file.exists) {
                (false, true) if file.origin.is_some() => ChangeKind::Renamed,
                (false, true) => ChangeKind::Created,
                (true, true) if !file.is_same() => ChangeKind::Modified,
                (true, false) if !carried.contains(path) => ChangeKind::Deleted,
                _ => return None,
            };
            Some((path, file, kind.as_str()))
        });
        let folders = (self.folders.iter())
            .filter(|(path, folder)| folder.origin.as_ref() != Some(path))
            .map(|(path, folder)| (path, folder, ChangeKind::Renamed.as_str()));
        let opened = self.opened.iter().map(|(path, it)| (path, it, WRITTEN));
        let modes = (self.modes.iter())
            .filter(|(path, _)| !self.opened.contains_key(*path))
            .map(|(path, it)| (path, it, CHMOD));
        let requested = opened.chain(modes).filter(|(path, ..)| {
            (self.files.get(*path))
                .is_none_or(|it| it.existed == it.exists && (!it.exists || it.is_same()))
        });
        files.chain(folders).chain(requested)
    }

    /// How many files are not as they were.
    pub fn count(&self) -> u64 {
        self.lasting().count() as u64
    }

    /// The project's files, then the others. While there would be more than `limit` lines, the
    /// folder with the most files is summed up in one. git's own files always are.
    pub fn lines(&self, header: &Header, limit: usize) -> Vec<Changed> {
        let mut areas: HashMap<&[u8], Vec<_>> = HashMap::new();
        for entry in self.lasting() {
            areas
                .entry(area(header, entry.0.as_bytes()))
                .or_default()
                .push(entry);
        }
        let mut areas: Vec<_> = areas.into_iter().collect();
        areas.sort_by_key(|(folder, files)| {
            (!folder.ends_with(b"/.git"), Reverse(files.len()), *folder)
        });
        let mut length: usize = areas.iter().map(|(_, files)| files.len()).sum();
        let mut lines = Vec::new();
        for (folder, files) in areas {
            let routine = folder.ends_with(b"/.git") && limit != usize::MAX;
            if files.len() > 1 && (routine || length > limit) {
                length -= files.len() - 1;
                lines.push(Changed::summing(
                    within_project(header, &String::from_utf8_lossy(folder)),
                    &files,
                ));
            } else {
                lines.extend(
                    files
                        .iter()
                        .map(|(path, file, kind)| file.line(header, path, kind)),
                );
            }
        }
        lines.sort_by(|a, b| {
            (a.subject.starts_with('/'), &a.subject).cmp(&(b.subject.starts_with('/'), &b.subject))
        });
        lines
    }
}

/// The old and the new name of each entry below a renamed folder.
fn moving<T>(map: &BTreeMap<String, T>, from: &str, to: &str) -> Vec<(String, String)> {
    let below = map.range(format!("{from}/")..format!("{from}0"));
    below
        .map(|(old, _)| (old.clone(), format!("{to}{}", &old[from.len()..])))
        .collect()
}

fn carry<T>(map: &mut BTreeMap<String, T>, from: &str, to: &str) {
    for (old, new) in moving(map, from, to) {
        let entry = map.remove(&old);
        map.extend(entry.map(|entry| (new, entry)));
    }
}

impl File {
    fn credit(&mut self, change: &ChangeRow) {
        self.micros = change.time.as_microsecond();
        self.by = author(&change.exe, change.pid);
        self.tool_call.clone_from(&change.tool_call);
    }

    fn is_same(&self) -> bool {
        self.before == self.after && self.after.is_some_and(|it| it.blake3.is_some())
    }

    fn line(&self, header: &Header, path: &str, kind: &'static str) -> Changed {
        let path = within_project(header, path);
        let sizes = [
            self.before.filter(|_| kind != ChangeKind::Created.as_str()),
            self.after.filter(|_| self.exists),
        ];
        Changed {
            micros: self.micros,
            kind,
            subject: match &self.origin {
                Some(origin) if kind == ChangeKind::Renamed.as_str() => {
                    format!("{} -> {path}", within_project(header, origin))
                }
                _ => path.into(),
            },
            size: match sizes.map(|content| content.map(|it| it.size)) {
                [Some(old), Some(new)] if old != new => {
                    format!("{} -> {}", grouped(old), count(new, "byte"))
                }
                [_, Some(size)] | [Some(size), _] => count(size, "byte"),
                _ if kind == WRITTEN => "opened for writing, with no result recorded".into(),
                _ => String::new(),
            },
            by: self.by.clone(),
            tool_call: self.tool_call.clone(),
        }
    }
}

impl Changed {
    fn summing(folder: &str, files: &[(&String, &File, &str)]) -> Self {
        let of_kind = |kind: &str| {
            let number = files.iter().filter(|file| file.2 == kind).count();
            (number > 0).then(|| format!("{} {kind}", grouped(number as u64)))
        };
        Self {
            micros: files
                .iter()
                .map(|file| file.1.micros)
                .max()
                .unwrap_or_default(),
            kind: "several",
            subject: format!("{folder}/"),
            size: ChangeKind::ALL
                .iter()
                .map(|kind| kind.as_str())
                .chain([WRITTEN, CHMOD])
                .filter_map(of_kind)
                .collect::<Vec<_>>()
                .join(", "),
            by: String::new(),
            tool_call: String::new(),
        }
    }
}
