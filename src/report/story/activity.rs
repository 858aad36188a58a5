//! What happened within one step, or between all of them.

use std::collections::VecDeque;

use aixgate_ledger::{StoredEvent, text};
use aixgate_query::Process;
use foldhash::HashSet;

use super::{Mark, Topic};
use crate::report::changes::Changes;
use crate::report::places::{Place, Places, is_installed};
use crate::report::steps::commands::Command;

/// How many files are remembered as read, for a step's list and for what precedes a connection.
const MOST_READS: usize = 64;
/// What programs read in order to start, and not for their work.
const SYSTEM: &[&str] = &[
    "/bin/", "/dev/", "/etc/", "/lib", "/nix/", "/opt/", "/proc/", "/run/", "/sbin/", "/sys/",
    "/usr/",
];

#[derive(Default)]
pub struct Activity {
    /// Whether it has a finding.
    pub is_alarming: bool,
    /// In the order of the process tree.
    pub ran: Vec<Ran>,
    pub changes: Changes<Mark>,
    /// Each with its place among the story's moments of that topic.
    pub moments: Vec<(Topic, usize)>,
    pub git_work: Vec<GitWork>,
    /// The first of the user's own files that it read, and whether there were more.
    pub read: Vec<String>,
    pub read_more: bool,
    /// The latest of them, each with the pid that read it, and whether it is a secret.
    recent: VecDeque<(u32, String, bool)>,
}

/// A place in the story's processes, and how deep in the tree that is.
pub struct Ran {
    pub depth: usize,
    pub place: usize,
}

/// A commit, or another move of a branch.
pub struct GitWork {
    process: u64,
    pub is_commit: bool,
    pub branch: Option<String>,
    /// The first line of a commit's message if the command line has it, and otherwise the command.
    pub summary: String,
}

impl Activity {
    pub fn source_changes(&self) -> usize {
        self.changes.in_place(Place::Source).count()
    }

    pub fn add_read(&mut self, event: &StoredEvent, is_secret: bool, places: &Places) {
        let path = text(event.path);
        let is_users_own = match places.of(&path) {
            Place::Source | Place::Scratch => true,
            Place::Generated | Place::Git => false,
            // Hidden folders hold programs' settings and state.
            Place::Elsewhere => {
                let is_system = SYSTEM.iter().any(|it| path.starts_with(it));
                !(path.contains("/.")
                    || is_system
                    || is_installed(&path)
                    || path.ends_with("/aixgate"))
            }
        };
        if !is_users_own && !is_secret {
            return;
        }
        let name = places.name(event.path);
        if !is_secret && !self.read_more && !self.read.contains(&name) {
            self.read_more = self.read.len() == MOST_READS;
            self.read.extend((!self.read_more).then(|| name.clone()));
        }
        if self.recent.len() == MOST_READS {
            let oldest = self.recent.iter().position(|it| !it.2);
            self.recent.remove(oldest.unwrap_or(0));
        }
        self.recent.push_back((event.pid, name, is_secret));
    }

    /// What `pid` could send: secrets first, then its own reads, each from the latest back.
    /// Within a step, pipes and variables carry what the other commands read to it as well.
    pub fn read_before(&self, pid: u32, in_step: bool) -> Vec<String> {
        let recent = self.recent.iter().rev();
        let mut reads: Vec<_> = recent.filter(|it| in_step || it.0 == pid).collect();
        reads.sort_by_key(|it| (!it.2, it.0 != pid));
        let mut seen = HashSet::default();
        reads.retain(|it| seen.insert(&it.1));
        reads.into_iter().map(|it| it.1.clone()).collect()
    }

    /// git moves a branch by renaming a lock file to `target`.
    pub fn add_git_work(&mut self, process: &Process, target: &str) {
        let command = Command::new(&process.program, &process.argv);
        let Some([subcommand, arguments @ ..]) = command.git_arguments() else {
            return;
        };
        let is_commit = subcommand == "commit";
        let branch = target.split_once("/.git/refs/heads/").map(|it| it.1.into());
        let is_head = target.ends_with("/HEAD") || target.ends_with("/reftable/tables.list");
        let is_told = self.git_work.last().map(|it| it.process) == Some(process.seq);
        if !is_told && (branch.is_some() || is_commit && is_head) {
            let message = message(arguments).filter(|_| is_commit);
            let command = || format!("git {subcommand} {}", arguments.join(" "));
            self.git_work.push(GitWork {
                process: process.seq,
                is_commit,
                branch,
                summary: message.map_or_else(|| command().trim_end().into(), Into::into),
            });
        }
    }
}

fn message(arguments: &[String]) -> Option<&str> {
    let mut rest = arguments.iter().map(String::as_str);
    while let Some(argument) = rest.next() {
        let flags = argument.strip_prefix('-').filter(|it| !it.starts_with('-'));
        let attached = flags.and_then(|flags| Some(flags.split_once('m')?.1));
        match attached.or_else(|| argument.strip_prefix("--message")) {
            Some("") => return rest.next()?.lines().next(),
            Some(text) => return text.trim_start_matches('=').lines().next(),
            None => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commits_message_is_found_however_it_is_given() {
        for arguments in ["-m Fix", "-qam Fix\nBody", "--amend -mFix", "--message=Fix"] {
            let arguments: Vec<_> = arguments.split(' ').map(String::from).collect();
            assert_eq!(message(&arguments), Some("Fix"), "{arguments:?}");
        }
        assert_eq!(message(&["--amend".into()]), None);
    }
}
