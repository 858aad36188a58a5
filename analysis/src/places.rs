//! Where a path lies, seen from a session's project. Reports count and order files by this.

use std::path::Path;

use aixgate_ledger::{Header, SessionId, text};

/// The folders that package managers, compilers and test runners fill.
const GENERATED: &[&str] = &[
    ".cache",
    ".gradle",
    ".mypy_cache",
    ".next",
    ".nuxt",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".turbo",
    ".venv",
    "__pycache__",
    "node_modules",
    "site-packages",
];
/// Deeper in a project, folders with these names often hold source code.
const GENERATED_AT_TOP: &[&str] = &["build", "coverage", "dist", "out", "target", "venv"];

/// In the order of their interest to a reader.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Place {
    /// The working tree, but for its generated folders.
    Source,
    /// A dependency, build or cache folder in the working tree.
    Generated,
    /// The project's `.git`.
    Git,
    Elsewhere,
    /// The session's own `/tmp`.
    Scratch,
}

#[derive(Debug, Clone, Default)]
pub struct Places {
    /// With a slash at its end.
    project: Option<String>,
    home: Option<String>,
    /// The name of the session's own `/tmp` on the host.
    scratch: String,
}

impl Places {
    pub fn new(project: Option<&str>, session: SessionId) -> Self {
        Self {
            project: project.map(|it| format!("{}/", it.trim_end_matches('/'))),
            home: None,
            scratch: format!("/aixgate-{session}/"),
        }
    }

    pub fn of_session(header: &Header, session: SessionId) -> Self {
        let home = header.home.as_ref().filter(|home| *home != "/");
        Self {
            home: home.map(|it| format!("{it}/")),
            ..Self::new(header.project.as_deref(), session)
        }
    }

    fn within<'a>(&self, path: &'a str) -> Option<&'a str> {
        path.strip_prefix(self.project.as_ref()?)
    }

    pub fn of(&self, path: &str) -> Place {
        let name = match self.within(path) {
            _ if path.contains(&self.scratch) => return Place::Scratch,
            None => return Place::Elsewhere,
            Some(name) => name,
        };
        if name.split('/').any(|part| part == ".git") {
            Place::Git
        } else if generated_folder(name).is_some() {
            Place::Generated
        } else {
            Place::Source
        }
    }

    /// Relative to the project or to `~` if it can be, and as the session saw it if it is in its `/tmp`.
    pub fn name(&self, path: &[u8]) -> String {
        let path = text(path);
        let in_home = self.home.as_ref().and_then(|home| path.strip_prefix(home));
        match (path.split_once(&self.scratch), self.within(&path), in_home) {
            (Some((_, rest)), ..) => format!("/tmp/{rest}"),
            (_, Some(name), _) if name.starts_with("~/") => format!("./{name}"),
            (_, Some(name), _) => name.into(),
            (.., Some(rest)) => format!("~/{rest}"),
            _ => path.into(),
        }
    }
}

/// Whether a path anywhere is part of an installed package or a cache.
pub fn is_installed(path: &str) -> bool {
    path.contains("/registry/src/")
        || path.contains("/pkg/mod/")
        || path.contains("/vendor/")
        || path.split('/').any(|part| GENERATED.contains(&part))
}

/// The folder that stands for `name`, as [`Places::name`] gives it, where files are summed up.
/// A file at the top of the project stands for itself.
pub fn area(name: &str) -> &str {
    let levels = match name.split('/').next() {
        Some("") => 4,
        Some("~") => 2,
        _ => 1,
    };
    let end = name.match_indices('/').take(levels).last();
    let top = end.map_or(name, |(at, _)| &name[..=at]);
    generated_folder(name)
        .filter(|_| levels == 1)
        .unwrap_or(top)
}

/// The deepest folder that has all of `paths` below it.
pub fn common_folder<'a>(paths: impl Iterator<Item = &'a Path>) -> Option<&'a Path> {
    let shared = |a: &'a Path, b| a.ancestors().find(|it| Path::starts_with(b, it));
    let folders = paths.filter_map(Path::parent);
    folders.reduce(|a, b| shared(a, b).unwrap_or(Path::new("/")))
}

/// The outermost, with its slash.
fn generated_folder(name: &str) -> Option<&str> {
    let mut folders = name.match_indices('/').map(|(at, _)| &name[..=at]);
    folders.find(|folder| {
        let folder = &folder[..folder.len() - 1];
        GENERATED_AT_TOP.contains(&folder)
            || GENERATED.contains(&folder.rsplit('/').next().unwrap_or(folder))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn source_files_are_told_from_caches_git_and_the_rest() {
        let session = SessionId::generate();
        let places = Places::new(Some("/p"), session);
        let scratch = format!("/var/tmp/aixgate-{session}/a");
        for (path, place, summed_as) in [
            ("/p/README", Place::Source, "README"),
            ("/p/src/build/a.rs", Place::Source, "src/"),
            ("/p/build", Place::Source, "build"),
            ("/p/build/x/a.o", Place::Generated, "build/"),
            (
                "/p/web/node_modules/a/node_modules/b",
                Place::Generated,
                "web/node_modules/",
            ),
            ("/p/.git/index", Place::Git, ".git/"),
            ("/p2/a", Place::Elsewhere, "/p2/"),
            ("/home/me/.npm/x/y", Place::Elsewhere, "/home/me/.npm/"),
            (&scratch, Place::Scratch, "/tmp/"),
        ] {
            assert_eq!(places.of(path), place, "{path}");
            assert_eq!(area(&places.name(path.as_bytes())), summed_as);
        }
    }
}
