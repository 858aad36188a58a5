//! Keeps `undo` from doing for an agent what the policy would refuse it.
//!
//! Each path gets back only what it once held, so most of an undo needs no check. But a rule may
//! have been added since, and a folder that moves back may hold files that are new.

use std::collections::HashSet;
use std::path::Path;

use super::{Target, disk};
use crate::history::State;
use crate::kept::{Contents, Row, version};
use crate::nofollow;
use crate::policy::{Access, Kind, Policy, Rule};

const LARGEST_CHECKED: u64 = 16 << 20;

pub struct Guard<'a> {
    policy: &'a Policy,
    contents: &'a Contents,
    /// What the agent wrote, of all that may be put back. `None` stands for everything.
    agents_versions: Option<&'a HashSet<[u8; 32]>>,
}

impl<'a> Guard<'a> {
    pub fn new(policy: &'a Policy, target: &'a Target) -> Self {
        Self {
            policy,
            contents: &target.changes.contents,
            agents_versions: (!target.is_redo).then_some(&target.changes.earlier_versions),
        }
    }

    /// Why the row may not be undone, if it may not.
    pub fn objection(&self, row: &Row) -> Option<String> {
        let old_path = row.old_path.as_deref()?;
        if let Some(new_path) = row.new_path.as_deref().filter(|_| row.moved)
            && let Some(rule) = self.forbids_move(new_path, old_path, &row.after)
        {
            return Some(format!("moving it back would get round {}", rule.name()));
        }
        let is_agents = |version| self.agents_versions.is_none_or(|it| it.contains(&version));
        if !row.rewritten || !version(&row.before).is_some_and(is_agents) {
            return None;
        }
        let ruling = self.policy.judge(old_path, kind(&row.before));
        let passes = ruling.access == Access::Checked && self.passes_check(row, old_path);
        let rule = ruling.write.name();
        (rule.starts_with("protect:") && !passes)
            .then(|| format!("an agent wrote that version, and {rule} is in force"))
    }

    /// Whether nothing restricts a path, so that it may share its file with another.
    pub fn is_plain(&self, path: &Path) -> bool {
        self.restriction(path, Kind::File).is_none()
    }

    fn passes_check(&self, row: &Row, path: &Path) -> bool {
        let now = nofollow::read(path, LARGEST_CHECKED).ok();
        let content = row.before.content().filter(|it| it.size <= LARGEST_CHECKED);
        let wanted = content.and_then(|it| self.contents.read(it).ok());
        wanted.is_some_and(|it| {
            self.policy
                .check_change(path, now.as_deref(), Some(&it))
                .is_ok()
        })
    }

    fn forbids_move(&self, from: &Path, to: &Path, moved: &State) -> Option<&'a Rule> {
        let forbids = |from: &Path, to: &Path, kind| {
            self.policy.carry(from, to, kind).err()?;
            self.restriction(from, kind).or(self.restriction(to, kind))
        };
        let mut rule = forbids(from, to, kind(moved));
        if rule.is_none() && moved.is_folder() {
            // What the user cannot list, no later run can read either.
            let _ = disk::any_below(
                from,
                |_| true,
                |path, found| {
                    let rest = path.strip_prefix(from).unwrap_or(path);
                    rule = forbids(path, &to.join(rest), kind(&found.state));
                    rule.is_some()
                },
            );
        }
        rule
    }

    /// A path that merely nothing allows may have been granted for the one run.
    fn restriction(&self, path: &Path, kind: Kind) -> Option<&'a Rule> {
        let rule = self.policy.judge(path, kind).write;
        let lists = ["protect:", "redact:", "deny:"];
        lists
            .iter()
            .any(|list| rule.name().starts_with(list))
            .then_some(rule)
    }
}

fn kind(state: &State) -> Kind {
    match state {
        State::Folder { .. } => Kind::Dir,
        State::Symlink(_) => Kind::Symlink,
        _ => Kind::File,
    }
}
