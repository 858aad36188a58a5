//! Hiding what an agent keeps for other projects and other sessions, where no glob can tell it
//! from this one's. It goes by what is there at the start.
//!
//! These rules only restrict, so a record that an agent has forged can open nothing that is not its own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::policy::{Entry, Layer, List, PathRule, Pattern, Problem, Spec};
use crate::resolve::git::settings::entries as settings;
use crate::resolve::{Place, real_path};

/// The length of the id with which Claude Code starts the names of a session's files.
const SESSION_ID: usize = 36;
/// Codex names the working folder within so many bytes of a transcript's start.
const TRANSCRIPT_HEAD: u64 = 8192;

/// A glob that names the rule, and the paths that it really covers.
type Hidden = (&'static str, Vec<PathBuf>);

struct Neighbours<'a> {
    home: &'a Path,
    place: &'a Place,
    /// The folders under which an agent may file this project.
    here: Vec<PathBuf>,
}

/// The folders under which an agent may file this project. A linked worktree may go by the main
/// one, which holds the `common` git folder.
pub fn project_names(place: &Place, common: Option<&Path>) -> Vec<PathBuf> {
    let main_worktree = common
        .filter(|it| it.ends_with(".git"))
        .and_then(Path::parent);
    let names = [
        std::env::current_dir().ok(),
        place.vars.project.clone(),
        place.repository.clone(),
        main_worktree.map(Path::to_owned),
    ];
    names.into_iter().flatten().collect()
}

/// `origin` is that of a file in force.
pub fn hide(spec: &mut Spec, origin: &str, place: &Place) -> Result<(), Problem> {
    let vars = &place.vars;
    let Some(home) = &vars.home else {
        return Ok(());
    };
    let here = project_names(place, None);
    let neighbours = Neighbours { home, place, here };
    let hidden = match origin {
        "builtin:claude-code" => neighbours.of_claude_code(),
        "builtin:codex" => neighbours.of_codex(),
        "builtin:gemini" => neighbours.of_gemini(),
        "builtin:opencode" => neighbours.of_opencode(),
        _ => return Ok(()),
    };
    let source = format!("{origin} (other sessions)");
    for (glob, paths) in hidden {
        let mut rule =
            PathRule::parse(List::Deny, Layer::Always, &Entry::glob(glob), &source, vars)?;
        rule.patterns = (paths.iter().map(|path| Pattern::literal(path, true))).collect();
        spec.add_path(rule);
    }
    if origin == "builtin:claude-code" {
        // All sessions share these folders and put them on PATH. Each touches the folder itself.
        for folder in neighbours.within(".claude", &["rm-guard"]) {
            spec.add_path(PathRule::within(List::Protect, &folder, "*", &source)?);
        }
    }
    Ok(())
}

impl Neighbours<'_> {
    fn of_claude_code(&self) -> Vec<Hidden> {
        let slug = self.place.vars.cwd_slug.clone().unwrap_or_default();
        let transcripts = self.home.join(".claude/projects").join(slug);
        let is_foreign = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let id = name.get(..SESSION_ID).unwrap_or(&name);
            !transcripts.join(format!("{id}.jsonl")).exists()
        };
        let by_session = self.within(
            ".claude",
            &["file-history", "debug", "todos", "tasks", "session-env"],
        );
        let (foreign, own): (Vec<_>, Vec<_>) = by_session.partition(is_foreign);
        let own_backups = own
            .iter()
            .filter(|it| it.parent().is_some_and(|it| it.ends_with("file-history")));
        let is_draft = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|it| it.as_bytes().starts_with(b".claude.json.tmp."))
        };
        vec![
            // These copies are named by a hash, so one of `.env` cannot be told from the others.
            (
                "~/.claude/file-history/*/*",
                own_backups.flat_map(|folder| entries(folder)).collect(),
            ),
            (
                "~/.claude/{paste-cache,image-cache,telemetry}/*",
                self.within(".claude", &["paste-cache", "image-cache", "telemetry"])
                    .collect(),
            ),
            // An interrupted save leaves a copy with every project's tokens.
            (
                "~/.claude.json.tmp.*",
                entries(self.home).filter(is_draft).collect(),
            ),
            (
                "~/.claude/{file-history,debug,todos,tasks,session-env}/*",
                foreign,
            ),
            // A session that runs outside the sandbox executes these.
            (
                "~/.claude/shell-snapshots/*",
                self.within(".claude", &["shell-snapshots"]).collect(),
            ),
        ]
    }

    fn of_codex(&self) -> Vec<Hidden> {
        let marks: Vec<_> = (self.here.iter())
            .filter_map(|folder| Some(format!("\"cwd\":{}", serde_json::to_string(folder).ok()?)))
            .collect();
        let is_foreign = |transcript: &PathBuf| {
            let mut head = Vec::new();
            // One that cannot be read stays hidden.
            let _ = File::open(transcript)
                .and_then(|file| file.take(TRANSCRIPT_HEAD).read_to_end(&mut head));
            let first = memchr::memmem::find(&head, b"\"cwd\":").map(|at| &head[at..]);
            !first.is_some_and(|first| marks.iter().any(|mark| first.starts_with(mark.as_bytes())))
        };
        let by_date = (self.within(".codex", &["sessions"]))
            .flat_map(|year| entries(&year))
            .flat_map(|month| entries(&month))
            .flat_map(|day| entries(&day));
        let transcripts = by_date.chain(self.within(".codex", &["archived_sessions"]));
        vec![
            (
                "~/.codex/{sessions,archived_sessions}/**",
                transcripts
                    .filter(|path| path.is_file())
                    .filter(is_foreign)
                    .collect(),
            ),
            // These hold another session's whole environment, and it runs them before each command.
            (
                "~/.codex/shell_snapshots/*",
                self.within(".codex", &["shell_snapshots"]).collect(),
            ),
            // Each session has one of these first on its PATH.
            (
                "~/.codex/tmp/*/*",
                self.within(".codex", &["tmp"])
                    .flat_map(|it| entries(&it))
                    .collect(),
            ),
        ]
    }

    fn of_gemini(&self) -> Vec<Hidden> {
        let is_foreign = |folder: &PathBuf| {
            let root = crate::yaml::read(&folder.join(".project_root")).unwrap_or_default();
            let root = Path::new(OsStr::from_bytes(root.trim_ascii_end()));
            folder.is_dir() && !folder.ends_with("tmp/bin") && !self.is_here(root)
        };
        let folders = self.within(".gemini", &["tmp", "history"]);
        vec![(
            "~/.gemini/{tmp,history}/*",
            folders.filter(is_foreign).collect(),
        )]
    }

    fn of_opencode(&self) -> Vec<Hidden> {
        let is_foreign = |folder: &PathBuf| {
            settings(&folder.join("config"))
                .iter()
                .any(|(key, tree)| key == "core.worktree" && !self.is_here(tree))
        };
        let state = ".local/share/opencode";
        let snapshots = self
            .within(state, &["snapshot"])
            .flat_map(|repository| entries(&repository));
        vec![
            (
                "~/.local/share/opencode/snapshot/*/*",
                snapshots.filter(is_foreign).collect(),
            ),
            (
                "~/.local/share/opencode/tool-output/*",
                self.within(state, &["tool-output"]).collect(),
            ),
        ]
    }

    fn is_here(&self, folder: &Path) -> bool {
        self.here.iter().any(|here| here == folder)
    }

    /// What is in each of `folders`, below `state` in the home folder.
    fn within(&self, state: &str, folders: &[&str]) -> impl Iterator<Item = PathBuf> {
        let state = self.home.join(state);
        folders
            .iter()
            .flat_map(move |folder| entries(&state.join(folder)))
    }
}

/// Canonical, and without symlinks, which could turn a denial on something else.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(real_path(folder))
        .into_iter()
        .flatten()
        .flatten();
    entries
        .filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink()))
        .map(|entry| entry.path())
}
