//! Telling an agent, as it starts, that it is in a sandbox, and having it label its tool calls.
//!
//! Each agent is told through arguments and variables alone, so none of the user's files changes.
//! What the user has set always wins: a way of telling that would replace a setting is not used.

mod aider;
mod claude;
mod codex;
mod copilot;
mod gemini;
mod opencode;
mod pi;
mod qwen;

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use crate::resolve::{StateFolders, Support, profiles};
use crate::sandbox::Job;

/// It starts with a condition, since an agent may keep it in a conversation that goes on outside.
const NOTICE: &str = "\
While AIXGATE_ACTIVE is set, as it is now, you and your commands run in an aixgate sandbox that the user chose. \
Files that its policy hides look absent, secrets read as masks, and a refused change, program or connection fails, most often with 'Permission denied'. \
Changes to hooks and tool settings may be held for the user's review. \
Do not work round a refusal, and never save a mask in place of a real value. \
When something fails or is missing unexpectedly, run `aixgate why` or `aixgate why PATH`, and tell the user what it says to ask for.";

/// An agent that is about to start.
struct Start<'a> {
    job: &'a mut Job,
    support: &'a Support,
    home: PathBuf,
    state: StateFolders,
}

/// Adds to the job's arguments and variables, if its command is a known agent.
pub fn brief(job: &mut Job, support: &Support) -> io::Result<()> {
    let agent = job.argv.first().and_then(|name| profiles::agent(name));
    let home = std::env::home_dir().unwrap_or_default();
    let mut start = Start {
        state: StateFolders::given(&home, &job.env),
        job,
        support,
        home,
    };
    match agent.map(|agent| agent.name) {
        Some("claude-code") => claude::brief(&mut start),
        Some("codex") => codex::brief(&mut start),
        Some("gemini") => gemini::brief(&mut start),
        Some("opencode") => opencode::brief(&mut start),
        Some("aider") => aider::brief(&mut start),
        Some("copilot") => copilot::brief(&mut start),
        Some("pi") => pi::brief(&mut start),
        Some("qwen") => qwen::brief(&mut start),
        _ => Ok(()),
    }
}

impl Start<'_> {
    /// The arguments that can be flags, which are those before any `--`.
    fn args(&self) -> impl Iterator<Item = &str> {
        let args = self.job.argv.iter().skip(1).take_while(|arg| *arg != "--");
        args.map(|arg| arg.to_str().unwrap_or_default())
    }

    /// Whether one of `flags` is given, alone or as `FLAG=VALUE`.
    fn has_flag(&self, flags: &[&str]) -> bool {
        self.args()
            .any(|arg| flags.contains(&arg.split('=').next().unwrap_or(arg)))
    }

    fn starts_with_one_of(&self, subcommands: &[&str]) -> bool {
        (self.args().next()).is_some_and(|first| subcommands.contains(&first))
    }

    /// Puts `args` ahead of the user's own.
    fn add_args<T: Into<OsString>>(&mut self, args: impl IntoIterator<Item = T>) {
        self.job.argv.splice(1..1, args.into_iter().map(Into::into));
    }

    fn variable(&self, name: &str) -> Option<&OsStr> {
        super::variable(&self.job.env, name)
    }

    /// The files of this name in the working folder and in each folder above it, nearest first.
    fn files_upward(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        self.job.cwd.ancestors().map(move |above| above.join(name))
    }

    /// The notice as a file, alone in its folder, under the name that Gemini CLI looks for.
    fn notice_file(&self) -> io::Result<PathBuf> {
        self.support
            .file("notice/GEMINI.md", &format!("{NOTICE}\n"))
    }
}

/// Whether a settings file has a line that starts with `key`.
fn sets(file: &Path, key: &str) -> bool {
    let bytes = crate::yaml::read(file).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let mut lines = text.trim_start_matches('\u{feff}').lines();
    lines.any(|line| line.trim_start().starts_with(key))
}
