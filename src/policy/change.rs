//! Changes that a path's verdict alone does not settle: checked files, and what a rename carries.

use std::ffi::OsStr;
use std::path::Path;

use super::files::Case;
use super::{Access, Kind, List, PathRule, Policy, Rule};
use crate::guard::{self, KeyRule};

type KeyCheck = fn(&OsStr, &KeyRule, Option<&[u8]>, Option<&[u8]>) -> Result<(), String>;

impl Policy {
    /// Whether an entry may be carried along by the rename of a folder above it.
    ///
    /// One that is not writable at both ends must be under the very same restrictions at both. A
    /// wholly protected one never moves, as it would run in its new place.
    pub fn carry(&self, from: &Path, to: &Path, kind: Kind) -> Result<(), &Rule> {
        let keeps_meaning = guard::may_arrive_unread(to);
        let (from, to) = (self.case(from, kind), self.case(to, kind));
        let (before, after) = (from.ruling(), to.ruling());
        let masks = |case: &Case| case.rules_in(|list| list == List::Mask);
        if let Some(left) = masks(&from).iter().find(|it| !masks(&to).contains(it)) {
            return Err(&self.spec.paths[*left as usize].rule);
        }
        let refusal = match (before.access, after.access) {
            (Access::Write, Access::Write) => return Ok(()),
            (Access::Write, _) => return Err(after.write),
            _ => before.write,
        };
        let restrictions = restrictions(&from);
        let moves = |index: &u32| {
            let rule = &self.spec.paths[*index as usize];
            rule.list != List::Protect || rule.is_checked() && kind == Kind::File && keeps_meaning
        };
        let unchanged = before.access == after.access && restrictions == self::restrictions(&to);
        match unchanged && !restrictions.is_empty() && restrictions.iter().all(moves) {
            true => Ok(()),
            false => Err(refusal),
        }
    }

    /// Whether an [`Access::Checked`] file may go from `old` to `new`, where `None` is no file.
    /// A refusal names keys, and never values.
    pub fn check_change(
        &self,
        path: &Path,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<(), String> {
        let checks = self.checks(path, Kind::File);
        if checks.is_empty() && !self.checks(path, Kind::Symlink).is_empty() {
            return new.map_or(Ok(()), guard::check_git_symlink);
        } else if checks.is_empty() {
            return Err("no rule says how this file may change".into());
        }
        self.pass(&checks, guard::check_keys, path, old, new)
    }

    /// Whether a change that [`Self::check_change`] refuses may be held, for a file whose ruling
    /// `holds`. It may not if it alters a key that a rule without `hold` guards.
    pub fn check_held(
        &self,
        path: &Path,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<(), String> {
        let mut checks = self.checks(path, Kind::File);
        checks.retain(|rule| !rule.holds());
        self.pass(&checks, guard::check_guarded_keys, path, old, new)
    }

    /// The key rules that [`Self::check_change`] applies. Empty unless they are all that guards the file.
    pub fn key_rules(&self, path: &Path) -> Vec<KeyRule> {
        let Ok(case) = self.folded_case(path, Kind::File) else {
            return Vec::new();
        };
        let indexes = restrictions(&case).into_iter();
        let rules = indexes.map(|index| key_rule(&self.spec.paths[index as usize]));
        rules.collect::<Option<_>>().unwrap_or_default()
    }

    fn pass(
        &self,
        checks: &[&PathRule],
        check_keys: KeyCheck,
        path: &Path,
        old: Option<&[u8]>,
        new: Option<&[u8]>,
    ) -> Result<(), String> {
        let name = path.file_name().unwrap_or_default();
        checks.iter().try_for_each(|rule| match key_rule(rule) {
            Some(keys) => check_keys(name, &keys, old, new),
            None => new.map_or(Ok(()), |new| guard::check_git_pointer(path, new)),
        })?;
        let writable = |folder: &Path| self.judge(folder, Kind::Dir).access == Access::Write;
        guard::check_work_tree(path, old, new, &writable)
    }

    /// True for git's pointer files, which git writes directly. Others change by rename or link.
    pub fn checked_in_place(&self, path: &Path) -> bool {
        let checks = self.checks(path, Kind::File);
        !checks.is_empty() && checks.iter().all(|rule| rule.entry.check.is_some())
    }

    /// In any letter case, since the caller does not say what kind of volume it is on.
    fn checks(&self, path: &Path, kind: Kind) -> Vec<&PathRule> {
        let Ok(case) = self.folded_case(path, kind) else {
            return Vec::new();
        };
        let rules = restrictions(&case)
            .into_iter()
            .map(|index| &self.spec.paths[index as usize]);
        rules.filter(|rule| rule.checks(kind)).collect()
    }
}

fn restrictions(case: &Case) -> Vec<u32> {
    case.rules_in(|list| list >= List::Protect)
}

fn key_rule(rule: &PathRule) -> Option<KeyRule> {
    let only = rule.entry.keys.clone().map(KeyRule::Only);
    only.or_else(|| rule.entry.except_keys.clone().map(KeyRule::Except))
}
