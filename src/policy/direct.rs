//! Which folders are mounted as they are, and which parts of them still need the view.

use std::path::{Path, PathBuf};

use super::{Access, Kind, Layer, List, PathRule, Pattern, Policy, Problem, Rule};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Direct {
    /// Canonical, and it exists.
    pub path: PathBuf,
    pub writable: bool,
    /// Existing folders below a read-only one, to be mounted from the view on top of it.
    pub served: Vec<PathBuf>,
    pub rule: Rule,
}

impl Policy {
    /// `is_folder` says whether a path is canonical and names a folder. A folder that is left out
    /// here stays readable through the view.
    pub fn plan_direct(
        &mut self,
        record_all: bool,
        is_folder: &dyn Fn(&Path) -> bool,
    ) -> Result<(), Problem> {
        let mut planned: Vec<Direct> = Vec::new();
        for rule in self
            .spec
            .paths
            .iter()
            .filter(|rule| rule.list == List::Direct && rule.layer != Layer::Ceiling)
        {
            for path in
                rule.patterns.iter().map(Pattern::prefix).filter(|path| {
                    is_folder(path) && self.managed_bar_to_direct(rule, path).is_none()
                })
            {
                planned.extend(self.plan(path, &rule.rule, is_folder)?);
            }
        }
        // The files in /sys are made up on each read, which a view cannot pass on.
        planned.retain(|direct| !record_all || direct.writable || direct.path.starts_with("/sys"));
        planned.sort_by(|a, b| a.path.cmp(&b.path));
        self.direct.clear();
        for direct in planned {
            if self
                .direct_over(&direct.path)
                .is_none_or(|outer| outer.writable != direct.writable)
            {
                self.direct.push(direct);
            }
        }
        Ok(())
    }

    /// The direct folder through which `path` is reached, if the view does not serve it.
    pub fn direct_over(&self, path: &Path) -> Option<&Direct> {
        let direct = self
            .direct
            .iter()
            .rfind(|direct| path.starts_with(&direct.path))?;
        (!direct.served.iter().any(|served| path.starts_with(served))).then_some(direct)
    }

    /// Has the view serve a canonical folder that lies below a read-only direct one.
    pub fn serve(&mut self, folder: PathBuf) {
        let mut outers = self.direct.iter_mut();
        if let Some(direct) = outers.rfind(|direct| folder.starts_with(&direct.path))
            && !direct.writable
            && direct.path != folder
        {
            direct.served.push(folder);
            keep_outermost(&mut direct.served);
        }
    }

    /// What the managed policy would lose if the user's `rule` made `folder` direct: a floating rule,
    /// or its record of allowed access. Built-in folders, and those that it lists itself, are exempt.
    pub(super) fn managed_bar_to_direct(&self, rule: &PathRule, folder: &Path) -> Option<&str> {
        let bar = self.spec.ceiling.bars_direct.as_deref()?;
        let case = self.case(folder, Kind::Dir);
        let is_listed = case
            .matching()
            .any(|(_, it)| it.list == List::Direct && it.layer == Layer::Ceiling);
        (!rule.rule.is_built_in() && !is_listed).then_some(bar)
    }

    fn plan(
        &self,
        path: PathBuf,
        rule: &Rule,
        is_folder: &dyn Fn(&Path) -> bool,
    ) -> Result<Option<Direct>, Problem> {
        if path.parent().is_none() || path.starts_with("/proc") || path.starts_with("/dev") {
            return Err(rule.problem("`/`, `/proc` and `/dev` cannot be direct"));
        }
        let access = self.judge(&path, Kind::Dir).access;
        let ceiling = &self.spec.ceiling;
        if access < Access::Read
            || ceiling.read.is_some() && !self.covers(&path, 1, List::AllowRead)
        {
            return Ok(None);
        }
        let writable = access == Access::Write
            && self.covers(&path, 0, List::AllowWrite)
            && (ceiling.write.is_none() || self.covers(&path, 1, List::AllowWrite));
        let mut served = Vec::new();
        for other in &self.spec.paths {
            let matters = match other.list {
                List::Deny | List::Redact | List::Mask => true,
                List::Protect => writable,
                List::AllowWrite => !writable && other.layer != Layer::Ceiling,
                _ => false,
            };
            let spares =
                |it: &Pattern| it.below && it.is_literal() && path.starts_with(it.prefix());
            let matters = matters && !other.except.iter().any(spares);
            for pattern in other
                .patterns
                .iter()
                .filter(|pattern| matters && !pattern.floats() && pattern.may_reach(&path))
            {
                if writable {
                    let cause = format!(
                        "it cannot be enforced in {}, a writable direct folder",
                        path.display()
                    );
                    return Err(other.rule.problem(format!(
                        "{cause}; remove one of the two ({})",
                        rule.source()
                    )));
                }
                // A restricted entry must vanish from its folder, so the folder is served too.
                let prefix = pattern.prefix();
                let itself = usize::from(pattern.is_literal() && !other.list.grants());
                match prefix
                    .ancestors()
                    .skip(itself)
                    .find(|folder| is_folder(folder))
                {
                    Some(folder) if folder.starts_with(&path) && folder != path => {
                        served.push(folder.to_owned())
                    }
                    _ => return Ok(None),
                }
            }
        }
        keep_outermost(&mut served);
        Ok(Some(Direct {
            path,
            writable,
            served,
            rule: rule.clone(),
        }))
    }

    /// Whether one grant of at least `list`, on one of `Layer::sides`, covers all of `folder`.
    fn covers(&self, folder: &Path, side: usize, list: List) -> bool {
        let whole = |rule: &PathRule| {
            rule.patterns
                .iter()
                .any(|pattern| pattern.below && pattern.may_reach(folder))
                && !rule.except.iter().any(|except| except.may_reach(folder))
        };
        let case = self.case(folder, Kind::Dir);
        let mut rules = case.matching().map(|(_, rule)| rule);
        rules.any(|rule| {
            rule.list.grants() && rule.list >= list && rule.layer.sides()[side] && whole(rule)
        })
    }
}

fn keep_outermost(folders: &mut Vec<PathBuf>) {
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
}
