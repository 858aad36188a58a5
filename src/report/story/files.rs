//! How each file ended up, compared with how it began.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use aixgate_ledger::{ChangeKind, Content, Header};
use aixgate_query::ChangeRow;

use super::moments::author;
use super::{area, within_project};
use crate::report::words::{count, grouped};

#[derive(Default)]
pub struct Files(BTreeMap<String, File>);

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
    pub fn add(&mut self, change: ChangeRow) {
        let file = self.touch(&change.path, &change, change.kind != ChangeKind::Created);
        file.exists = matches!(change.kind, ChangeKind::Created | ChangeKind::Modified);
        file.after = change.after;
        let origin = file.origin.take_if(|_| !file.exists);
        if change.kind == ChangeKind::Renamed {
            let origin = origin.or_else(|| file.existed.then(|| change.path.clone()));
            let target = self.touch(&change.target, &change, false);
            (target.exists, target.after) = (true, change.after);
            target.origin = origin.filter(|origin| *origin != change.target);
        }
    }

    fn touch(&mut self, path: &str, change: &ChangeRow, existed: bool) -> &mut File {
        let file = self.0.entry(path.into()).or_insert_with(|| File {
            micros: 0,
            by: String::new(),
            tool_call: String::new(),
            existed,
            exists: existed,
            before: change.before,
            after: None,
            origin: None,
        });
        file.micros = change.time.as_microsecond();
        file.by = author(&change.exe, change.pid);
        file.tool_call.clone_from(&change.tool_call);
        file
    }

    fn lasting(&self) -> impl Iterator<Item = (&String, &File, ChangeKind)> {
        let carried: HashSet<_> = self
            .0
            .values()
            .filter(|file| !file.existed)
            .filter_map(|file| file.origin.as_ref())
            .collect();
        self.0.iter().filter_map(move |(path, file)| {
            let same =
                file.before == file.after && file.after.is_some_and(|it| it.blake3.is_some());
            let kind = match (file.existed, file.exists) {
                (false, true) if file.origin.is_some() => ChangeKind::Renamed,
                (false, true) => ChangeKind::Created,
                (true, true) if !same => ChangeKind::Modified,
                (true, false) if !carried.contains(path) => ChangeKind::Deleted,
                _ => return None,
            };
            Some((path, file, kind))
        })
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
                        .map(|(path, file, kind)| file.line(header, path, *kind)),
                );
            }
        }
        lines.sort_by(|a, b| {
            (a.subject.starts_with('/'), &a.subject).cmp(&(b.subject.starts_with('/'), &b.subject))
        });
        lines
    }
}

impl File {
    fn line(&self, header: &Header, path: &str, kind: ChangeKind) -> Changed {
        let path = within_project(header, path);
        let sizes = [
            self.before.filter(|_| kind != ChangeKind::Created),
            self.after.filter(|_| self.exists),
        ];
        Changed {
            micros: self.micros,
            kind: kind.as_str(),
            subject: match (kind, &self.origin) {
                (ChangeKind::Renamed, Some(origin)) => {
                    format!("{} -> {path}", within_project(header, origin))
                }
                _ => path.into(),
            },
            size: match sizes.map(|content| content.map(|it| it.size)) {
                [Some(old), Some(new)] if old != new => {
                    format!("{} -> {}", grouped(old), count(new, "byte"))
                }
                [_, Some(size)] | [Some(size), _] => count(size, "byte"),
                _ => String::new(),
            },
            by: self.by.clone(),
            tool_call: self.tool_call.clone(),
        }
    }
}

impl Changed {
    fn summing(folder: &str, files: &[(&String, &File, ChangeKind)]) -> Self {
        let of_kind = |kind: &ChangeKind| {
            let number = files.iter().filter(|file| file.2 == *kind).count();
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
                .filter_map(of_kind)
                .collect::<Vec<_>>()
                .join(", "),
            by: String::new(),
            tool_call: String::new(),
        }
    }
}
