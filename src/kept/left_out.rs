//! The list of what is not worth keeping, and that `diff` and `undo` therefore leave alone.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aixgate_ledger::{PathGlob, text};
use anyhow::{Context, Result};

/// `build`, `dist` and `vendor` are missing on purpose, because many projects keep sources in them.
const BUILT_IN: &[&str] = &[
    // Dependencies.
    "{node_modules,bower_components,.pnpm-store,.venv,site-packages,.tox,.nox,.pixi}",
    // What builds and test runs make.
    "./target",
    "target/{debug,release,classes,test-classes}",
    "{CMakeFiles,.gradle,.next,.nuxt,.svelte-kit,.turbo,.zig-cache,.dart_tool,DerivedData}",
    "{__pycache__,.mypy_cache,.pytest_cache,.ruff_cache,.parcel-cache,.aider.tags.cache.*}",
    "~/{.cache,.npm,.cargo/registry,.cargo/git,.m2/repository,go/pkg,Library/Caches}",
    // An agent's own state. Undoing it would erase the conversation, and bring back an expired login.
    "~/.{claude,claude.json*,codex,gemini,aider,cursor,copilot,qwen,pi}",
    "~/.{config,local/share,local/state}/{opencode,cursor,amp,goose}",
];

pub struct LeftOut {
    project: Option<PathBuf>,
    anywhere: PathGlob,
    /// Without the globs that match the project itself, which may lie in a cache.
    in_project: Option<PathGlob>,
    taken_back: PathGlob,
}

impl LeftOut {
    /// The built-in list and the user's, with `~` and `.` spelled out, and each of `folders`.
    pub fn list<'a>(
        users: &[String],
        (home, project): (Option<&Path>, Option<&Path>),
        folders: impl IntoIterator<Item = &'a Path>,
    ) -> Vec<String> {
        let spell_out = |entry: &str| {
            let (sign, glob) = entry.split_at(entry.starts_with('!').into());
            let glob = glob.trim_end_matches("/**").trim_end_matches('/');
            Some(match glob.split_once('/') {
                Some(("~", rest)) => format!("{sign}{}/{rest}", escape(home?)),
                Some((".", rest)) => format!("{sign}{}/{rest}", escape(project?)),
                _ => format!("{sign}{glob}"),
            })
        };
        let entries = BUILT_IN
            .iter()
            .copied()
            .chain(users.iter().map(String::as_str));
        let folders = folders.into_iter().map(escape);
        entries.filter_map(spell_out).chain(folders).collect()
    }

    /// The entry that takes one file off the list.
    pub fn taking_back(file: &Path) -> String {
        format!("!{}", escape(file))
    }

    pub fn new(list: &[String], project: Option<&Path>) -> Result<Self> {
        let globs = |entries: &[&str]| {
            let globs: Vec<_> = entries.iter().map(|it| format!("{it}/**")).collect();
            PathGlob::any(&globs).context("kept_contents.leave_out")
        };
        let (taken_back, mut listed): (Vec<_>, Vec<_>) = list
            .iter()
            .map(String::as_str)
            .partition(|it| it.starts_with('!'));
        let anywhere = globs(&listed)?;
        let project_name = project.map(|it| it.as_os_str().as_bytes());
        let mut in_project = None;
        if let Some(name) = project_name.filter(|name| anywhere.matches(name)) {
            listed.retain(|entry| globs(&[entry]).is_ok_and(|glob| !glob.matches(name)));
            in_project = Some(globs(&listed)?);
        }
        Ok(Self {
            project: project.map(Path::to_owned),
            anywhere,
            in_project,
            taken_back: globs(&Vec::from_iter(taken_back.iter().map(|it| &it[1..])))?,
        })
    }

    pub fn has(&self, path: impl AsRef<OsStr>) -> bool {
        let path = Path::new(&path);
        let is_inside = |_: &&PathGlob| self.project.iter().any(|it| path.starts_with(it));
        let listed = self.in_project.as_ref().filter(is_inside);
        let name = path.as_os_str().as_bytes();
        // A branch may have any name, and a repository is of no use unless it is whole.
        let outside_git = memchr::memmem::find(name, b"/.git/").map_or(name, |end| &name[..end]);
        listed.unwrap_or(&self.anywhere).matches(outside_git) && !self.taken_back.matches(name)
    }

    /// The outermost folder, or the file, on whose account `path` is left out.
    pub fn top<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        path.ancestors().take_while(|it| self.has(it)).last()
    }
}

fn escape(path: &Path) -> String {
    globset::escape(&text(path.as_os_str().as_bytes())).replace('\\', r"\\")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn left_out(users: &[&str], project: &str) -> LeftOut {
        let users: Vec<_> = users.iter().map(ToString::to_string).collect();
        let project = Some(Path::new(project));
        let places = (Some(Path::new("/h[1]")), project);
        let list = LeftOut::list(&users, places, [Path::new("/tmp/s")]);
        LeftOut::new(&list, project).unwrap()
    }

    #[test]
    fn what_can_be_rebuilt_is_left_out_and_sources_are_not() {
        let list = left_out(&[], "/p");
        for path in [
            "/p/node_modules",
            "/p/web/node_modules/a/b.js",
            "/p/target/doc/x",
            "/p/crates/a/target/debug/x",
            "/h[1]/.claude.json.tmp.1",
            "/tmp/s/x",
        ] {
            assert!(list.has(path), "{path}");
        }
        for path in [
            "/p/src/target/mod.rs",
            "/p/build/release.sh",
            "/p/.claude/notes.md",
            "/p/.git/refs/heads/target/debug",
            "/tmp/sibling",
        ] {
            assert!(!list.has(path), "{path}");
        }
    }

    #[test]
    fn users_add_to_the_list_and_take_from_it() {
        let list = left_out(&["./data/", "*.iso", "!node_modules/patched"], "/p");
        assert!(list.has("/p/data/x") && list.has("/p/a/b.iso") && list.has("/p/node_modules/x"));
        assert!(!list.has("/p/a/data/x") && !list.has("/p/node_modules/patched/x"));
    }

    #[test]
    fn a_project_that_lies_in_a_cache_is_kept() {
        let list = left_out(&[], "/h[1]/.cache/p");
        assert!(!list.has("/h[1]/.cache/p/main.rs"));
        assert!(list.has("/h[1]/.cache/p/node_modules") && list.has("/h[1]/.cache/other"));
    }
}
