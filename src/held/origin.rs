//! Why a change is held, with as much of the policy as settling it needs.
//!
//! A killed run is settled by a later one, and a review has no policy at all. Both must go by the
//! rules under which the change was made.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::merge::{self, Merged};
use super::snapshot::{Shape, Snapshot};
use crate::guard::{self, KeyRule};
use crate::policy::Masks;
use crate::redact::drops_a_value;
use crate::store::any_path;

/// Ends the `rule_source` of a path that is held only because held settings point to it.
pub(super) const POINTED_TO: &str = " (named by held settings)";

const LOST_VALUE: &str = "mask:a masked value would be lost";

#[derive(Debug, Default, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    pub pid: u32,
    #[serde(with = "any_path")]
    pub exe: PathBuf,
    /// Empty for a path that no rule protects. Its change needs no review of its own.
    pub rule: String,
    pub rule_source: String,
    /// Empty unless only some of the file's keys are guarded.
    pub keys: Vec<KeyRule>,
    pub masks: Option<Masks>,
}

impl Origin {
    /// Whether the file is a committed secret, which would be hidden or a stub if git did not have it.
    pub(super) fn is_secret(&self) -> bool {
        self.rule.starts_with("redact:") || self.rule.starts_with("deny:")
    }

    /// For a change that no rule holds, but that would drop a value which was masked inside: why it
    /// is held all the same. A stash or a move has only the mask to put back.
    pub(super) fn for_lost_value(
        &self,
        path: &Path,
        old: &Snapshot,
        new: &Snapshot,
    ) -> Option<Self> {
        let is_unguarded = self.rule.is_empty() && self.keys.is_empty() && old.is_file();
        let masks = self.masks.as_ref().filter(|_| is_unguarded)?;
        let masked = masks.mask(path.file_name()?, &old.content)?;
        let shown = masks.mask(path.file_name()?, &new.content);
        let new = (&*new.content, shown.as_deref().unwrap_or(&new.content));
        drops_a_value((&old.content, &masked), new).then(|| Self {
            rule: LOST_VALUE.into(),
            rule_source: crate::policy::Spec::OWN_SOURCE.into(),
            ..self.clone()
        })
    }

    pub(super) fn drops_a_value(&self) -> bool {
        self.rule == LOST_VALUE
    }

    pub(super) fn is_pointed_to(&self) -> bool {
        self.rule_source.ends_with(POINTED_TO)
    }

    /// Whether the policy lets a run make this change by itself.
    pub(super) fn is_free(&self, path: &Path, old: &Snapshot, new: &Snapshot) -> bool {
        if self.keys.is_empty() {
            return self.rule.is_empty();
        }
        let is_plain = |it: &Snapshot| it.is_file() || it.shape == Shape::Absent;
        let [old_content, new_content] = [old, new].map(|it| it.is_file().then_some(&*it.content));
        is_plain(old) && is_plain(new) && self.keys_allow(path, old_content, new_content)
    }

    /// `None` unless the file is one whose keys go through one by one.
    pub(super) fn merge(&self, path: &Path, [base, new, host]: [&Snapshot; 3]) -> Option<Merged> {
        let has_free_keys = !self.keys.is_empty() || self.rule.is_empty();
        let is_new = base.shape == Shape::Absent && host.shape == Shape::Absent;
        let versions = [base, new, host].map(|it| &*it.content);
        let is_free = |old: &[u8], new: &[u8]| self.keys_allow(path, Some(old), Some(new));
        (has_free_keys && !self.is_secret() && new.is_file() && (host.is_file() || is_new))
            .then(|| merge::merge(path.file_name()?, versions, &is_free))?
    }

    fn keys_allow(&self, path: &Path, old: Option<&[u8]>, new: Option<&[u8]>) -> bool {
        let name = path.file_name().unwrap_or_default();
        let passes = |rule| guard::check_keys(name, rule, old, new).is_ok();
        // Without the policy, no folder is known to be a safe place for a work tree.
        self.keys.iter().all(passes)
            && (self.keys.is_empty() || guard::check_work_tree(path, old, new, &|_| false).is_ok())
    }
}
