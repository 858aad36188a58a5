//! Hiding what an agent keeps for other projects and other sessions, where no glob can tell it
//! from this one's. It goes by what is there at the start.
//!
//! These rules only restrict, so a record that an agent has forged can open nothing that is not its own.

mod bounded;
#[cfg(test)]
mod tests;

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

use self::bounded::Wholesale;
use crate::policy::{Entry, Layer, List, PathRule, Pattern, Problem, Spec, Vars};
use crate::resolve::git::settings::entries as settings;
use crate::resolve::{Place, StateFolders, real_path};

/// The length of the id with which Claude Code starts the names of a session's files.
const SESSION_ID: usize = 36;
/// Codex names the working folder within so many bytes of a transcript's start.
const TRANSCRIPT_HEAD: u64 = 8192;
/// Claude Code's folders that have an entry for each session.
const BY_SESSION: [&str; 5] = ["file-history", "debug", "todos", "tasks", "session-env"];
/// Those whose entries do not say which session they are from.
const UNFILED: [&str; 3] = ["paste-cache", "image-cache", "telemetry"];

/// What bounds the number of patterns.
#[derive(Clone, Copy, PartialEq)]
pub enum Limit {
    None,
    Seatbelt,
}

struct Hidden {
    /// Names the rule.
    glob: &'static str,
    /// What it really covers.
    paths: Vec<PathBuf>,
    /// What can be denied in their place, where they are too many.
    wholesale: Option<Wholesale>,
}

impl Hidden {
    fn new(glob: &'static str, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        Self {
            glob,
            paths: paths.into_iter().collect(),
            wholesale: None,
        }
    }

    fn or_else(self, wholesale: Wholesale) -> Self {
        let wholesale = Some(wholesale);
        Self { wholesale, ..self }
    }
}

struct Neighbours<'a> {
    state: &'a StateFolders,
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
pub fn hide(
    spec: &mut Spec,
    origin: &str,
    (place, state): (&Place, &StateFolders),
    limit: Limit,
    warnings: &mut Vec<String>,
) -> Result<(), Problem> {
    if place.vars.home.is_none() {
        return Ok(());
    }
    let here = project_names(place, None);
    let neighbours = Neighbours { state, place, here };
    let source = format!("{origin} (other sessions)");
    let mut rules = Vec::new();
    let hidden = match origin {
        // There it has a state folder of its own, and needs none of these.
        "builtin:claude-code" if limit == Limit::Seatbelt => {
            let folders = [&BY_SESSION[..], &UNFILED, &["shell-snapshots", "rm-guard"]].concat();
            rules = neighbours
                .wholesale(".claude", &folders, "*")
                .rules(&source)?;
            rules.push(PathRule::within(
                List::Deny,
                &neighbours.claudes_drafts(),
                ".claude.json.tmp.*",
                &source,
            )?);
            Vec::new()
        }
        "builtin:claude-code" => {
            // All sessions share these folders and put them on PATH. Each touches the folder itself.
            for folder in neighbours.within(".claude", &["rm-guard"]) {
                rules.push(PathRule::within(List::Protect, &folder, "*", &source)?);
            }
            neighbours.of_claude_code()
        }
        "builtin:codex" => neighbours.of_codex(),
        "builtin:copilot" => neighbours.of_copilot(),
        "builtin:gemini" => neighbours.of_gemini(),
        "builtin:opencode" => neighbours.of_opencode(),
        _ => return Ok(()),
    };
    for mut hidden in hidden {
        if limit == Limit::Seatbelt {
            rules.extend(bounded::shorten(&mut hidden, &source, warnings)?);
        }
        let entry = Entry::glob(hidden.glob);
        let mut rule = PathRule::parse(List::Deny, Layer::Always, &entry, &source, &place.vars)?;
        rule.patterns = literals(&hidden.paths);
        spec.add_path(rule);
    }
    rules.into_iter().for_each(|rule| spec.add_path(rule));
    Ok(())
}

impl Neighbours<'_> {
    fn of_claude_code(&self) -> Vec<Hidden> {
        let slug = self.place.vars.cwd_slug.clone().unwrap_or_default();
        let transcripts = self.state.path(".claude/projects").join(slug);
        let is_foreign = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let id = name.get(..SESSION_ID).unwrap_or(&name);
            !transcripts.join(format!("{id}.jsonl")).exists()
        };
        let (foreign, own): (Vec<_>, Vec<_>) =
            self.within(".claude", &BY_SESSION).partition(is_foreign);
        let own_backups = own
            .iter()
            .filter(|it| it.parent().is_some_and(|it| it.ends_with("file-history")));
        let is_draft = |path: &PathBuf| {
            path.file_name()
                .is_some_and(|it| it.as_bytes().starts_with(b".claude.json.tmp."))
        };
        vec![
            // These copies are named by a hash, so one of `.env` cannot be told from the others.
            Hidden::new(
                "~/.claude/file-history/*/*",
                own_backups.flat_map(|folder| entries(folder)),
            ),
            Hidden::new(
                "~/.claude/{paste-cache,image-cache,telemetry}/*",
                self.within(".claude", &UNFILED),
            ),
            // An interrupted save leaves a copy with every project's tokens.
            Hidden::new(
                "~/.claude.json.tmp.*",
                entries(&self.claudes_drafts()).filter(is_draft),
            ),
            Hidden::new(
                "~/.claude/{file-history,debug,todos,tasks,session-env}/*",
                foreign,
            ),
            // A session that runs outside the sandbox executes these.
            Hidden::new(
                "~/.claude/shell-snapshots/*",
                self.within(".claude", &["shell-snapshots"]),
            ),
        ]
    }

    /// The folder in which Claude Code drafts `.claude.json`.
    fn claudes_drafts(&self) -> PathBuf {
        real_path(&self.state.path(".claude.json").with_file_name(""))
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
        let (foreign, own): (Vec<_>, Vec<_>) =
            transcripts.filter(|it| it.is_file()).partition(is_foreign);
        // A new transcript goes into the folder of the day on which its thread begins.
        // Its days are local ones, which may lag behind UTC's.
        let first = Offset::UTC
            .to_datetime(Timestamp::now() - 12.hours())
            .date();
        let sessions = real_path(&self.state.path(".codex/sessions"));
        let days = first.series(1.day()).take(8);
        let days = days.map(|day| sessions.join(day.strftime("%Y/%m/%d").to_string()));
        let old_transcripts = Wholesale {
            except: literals(&Vec::from_iter(days.chain(bounded::newest(own)))),
            ..self.wholesale(".codex", &["sessions", "archived_sessions"], "**/*.jsonl*")
        };
        vec![
            Hidden::new("~/.codex/{sessions,archived_sessions}/**", foreign)
                .or_else(old_transcripts),
            // These hold another session's whole environment, and it runs them before each command.
            Hidden::new(
                "~/.codex/shell_snapshots/*",
                self.within(".codex", &["shell_snapshots"]),
            ),
            // Each session has one of these first on its PATH.
            Hidden::new(
                "~/.codex/tmp/*/*",
                self.within(".codex", &["tmp"]).flat_map(|it| entries(&it)),
            ),
        ]
    }

    fn of_copilot(&self) -> Vec<Hidden> {
        let is_foreign = |folder: &PathBuf| {
            let about = crate::yaml::read(&folder.join("workspace.yaml")).unwrap_or_default();
            let mut lines = about.split(|byte| *byte == b'\n');
            let cwd = lines.find_map(|line| line.strip_prefix(b"cwd: "));
            let is_shared = folder.ends_with(".session-operation-locks");
            !is_shared && !cwd.is_some_and(|cwd| self.is_here(OsStr::from_bytes(cwd).as_ref()))
        };
        let sessions = self.within(".copilot", &["session-state"]);
        vec![Hidden::new(
            "~/.copilot/session-state/*",
            sessions.filter(is_foreign),
        )]
    }

    fn of_gemini(&self) -> Vec<Hidden> {
        let is_foreign = |folder: &PathBuf| {
            let root = crate::yaml::read(&folder.join(".project_root")).unwrap_or_default();
            let root = Path::new(OsStr::from_bytes(root.trim_ascii_end()));
            folder.is_dir() && !folder.ends_with("tmp/bin") && !self.is_here(root)
        };
        let mut all = self.wholesale(".gemini", &["tmp", "history"], "*");
        // It names a project's folders for the project's own, with a number added if that is taken.
        let names = self.here.iter().map(|it| geminis_name(it));
        let names = format!(
            "/{{bin,{{{}}}{{,-[0-9]*}}}}/**",
            Vec::from_iter(names).join(",")
        );
        for own in Pattern::parse(&names, &Vars::default()).unwrap_or_default() {
            (all.except).extend(all.folders.iter().map(|it| own.moved(it, &own.segments)));
        }
        let folders = self.within(".gemini", &["tmp", "history"]);
        vec![Hidden::new("~/.gemini/{tmp,history}/*", folders.filter(is_foreign)).or_else(all)]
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
            Hidden::new(
                "~/.local/share/opencode/snapshot/*/*",
                snapshots.filter(is_foreign),
            ),
            Hidden::new(
                "~/.local/share/opencode/tool-output/*",
                self.within(state, &["tool-output"]),
            ),
        ]
    }

    fn is_here(&self, folder: &Path) -> bool {
        self.here.iter().any(|here| here == folder)
    }

    /// What is in each of `folders`, below the state folder that is usually `state` in the home folder.
    fn within(&self, state: &str, folders: &[&str]) -> impl Iterator<Item = PathBuf> {
        let state = self.state.path(state);
        folders
            .iter()
            .flat_map(move |folder| entries(&state.join(folder)))
    }

    fn wholesale(&self, state: &str, folders: &[&str], names: &'static str) -> Wholesale {
        let state = self.state.path(state);
        Wholesale {
            folders: folders
                .iter()
                .map(|it| real_path(&state.join(it)))
                .collect(),
            names,
            except: Vec::new(),
        }
    }
}

fn geminis_name(project: &Path) -> String {
    let name = project
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric());
    match Vec::from_iter(words.filter(|word| !word.is_empty())).join("-") {
        name if name.is_empty() => "project".into(),
        name => name,
    }
}

fn literals(paths: &[PathBuf]) -> Vec<Pattern> {
    paths
        .iter()
        .map(|path| Pattern::literal(path, true))
        .collect()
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
