//! Grants, exceptions and options that have no effect, each with what to write instead.
//!
//! Each pattern is tried on one sample path, so a rule that is only partly idle may go unnoticed.

use std::path::{Path, PathBuf};

use super::{Budget, example, is_written};
use crate::policy::files::Case;
use crate::policy::reveal::Reveal;
use crate::policy::{Access, Kind, Layer, List, PathRule, Pattern, Policy, Problem, Vars};
use crate::text::printable;

/// More would push the command's own output off the screen.
const MOST_SHOWN: usize = 20;

struct Inspector<'a> {
    policy: &'a Policy,
    vars: &'a Vars,
    kind_of: &'a dyn Fn(&Path) -> Option<Kind>,
    budget: Budget,
}

impl Policy {
    /// Warnings for every run. `kind_of` says what a path leads to on this machine, if anything.
    pub fn idle_rules(&self, vars: &Vars, kind_of: &dyn Fn(&Path) -> Option<Kind>) -> Vec<Problem> {
        let inspector = Inspector {
            policy: self,
            vars,
            kind_of,
            budget: Budget::new(self),
        };
        let rules = self
            .spec
            .paths
            .iter()
            .filter(|it| it.list > List::Socket && is_written(&it.rule));
        let of_rules = rules.filter_map(|rule| {
            let message = (inspector.grant(rule))
                .or_else(|| inspector.exception(rule))
                .or_else(|| inspector.direct(rule))
                .or_else(|| ignored_hold(rule))?;
            Some(rule.rule.problem(message))
        });
        let reveals = self.spec.reveals.iter().filter(|it| is_written(&it.rule));
        let of_reveals = reveals.filter_map(|it| Some(it.rule.problem(inspector.reveal(it)?)));
        of_rules.chain(of_reveals).take(MOST_SHOWN).collect()
    }
}

impl<'a> Inspector<'a> {
    /// A path that the pattern matches, with the rules that cover it.
    fn sample(&self, pattern: &Pattern) -> Option<(PathBuf, Case<'a>)> {
        let path = match &self.vars.project {
            Some(project) if pattern.floats() => {
                example(&pattern.moved(project, &pattern.segments[1..]))
            }
            _ => example(pattern),
        };
        let kind = (self.kind_of)(&path).unwrap_or(Kind::File);
        let case = self.budget.case(self.policy, &path, kind)?;
        Some((path, case))
    }

    fn grant(&self, rule: &PathRule) -> Option<String> {
        if !rule.list.grants() || rule.layer != Layer::Own {
            return None;
        }
        let is_flag = rule.rule.source().starts_with("--");
        if is_flag && rule.patterns.is_empty() {
            return Some("it has no effect, since it needs a project or a variable that this run lacks; give an absolute path".into());
        }
        rule.patterns.iter().find_map(|pattern| {
            let (path, case) = self.sample(pattern)?;
            case.matching().find(|(_, it)| std::ptr::eq(*it, rule))?;
            let ruling = case.ruling();
            let falls_short = match ruling.access {
                Access::Hidden | Access::Stub => true,
                Access::Read => rule.list == List::AllowWrite,
                _ => false,
            };
            if falls_short {
                return Some(format!(
                    "it has no effect on {}: {}",
                    printable(&path),
                    obstacle(&case, &path)
                ));
            }
            let is_missing = is_flag
                && rule.list == List::AllowRead
                && (self.kind_of)(&pattern.prefix()).is_none();
            is_missing.then(|| {
                format!(
                    "{} does not exist; a relative path starts at the project",
                    printable(pattern.prefix())
                )
            })
        })
    }

    fn exception(&self, rule: &PathRule) -> Option<String> {
        rule.except.iter().find_map(|except| {
            let (path, case) = self.sample(except)?;
            let shown = printable(&path);
            let is_within = |it: &Pattern| except.floats() || it.may_reach(&except.prefix());
            if !rule.patterns.is_empty() && !rule.patterns.iter().any(is_within) {
                return Some(format!(
                    "its exception {shown} lies outside it; an exception starts at the project, not at the rule's path"
                ));
            }
            if rule.layer == Layer::Ceiling {
                return None;
            }
            // Where the user's own other rule takes over, that is how exceptions are meant to be used.
            let (_, other) = case.matching().find(|(_, other)| {
                let is_alike = match rule.list {
                    List::Deny | List::Redact => other.list >= List::Redact,
                    List::Protect => other.list == List::Protect && !other.is_checked(),
                    List::AllowRead => matches!(other.list, List::AllowRead | List::AllowWrite),
                    list => other.list == list,
                };
                let counts = other.layer != Layer::Ceiling || !other.list.grants();
                is_alike && counts && (other.rule.is_built_in() || other.layer == Layer::Ceiling)
            })?;
            let cause = match rule.list {
                List::AllowWrite if case.ruling().access < Access::Write => return None,
                List::AllowRead if case.ruling().access < Access::Read => return None,
                List::AllowWrite => format!("{} grants it too; add it to `protect`", cited(other)),
                List::AllowRead => format!("{} grants it too; add it to `deny`", cited(other)),
                _ => comes_first(other, &path),
            };
            Some(format!("its exception has no effect on {shown}: {cause}"))
        })
    }

    fn direct(&self, rule: &PathRule) -> Option<String> {
        let mut folders = rule
            .patterns
            .iter()
            .filter(|_| rule.list == List::Direct && rule.layer != Layer::Ceiling);
        let reason =
            folders.find_map(|it| self.policy.managed_bar_to_direct(rule, &it.prefix()))?;
        Some(format!(
            "the folder is served and recorded like any other, since a direct one would escape the managed {reason}; an administrator can list it under `direct` in the managed policy"
        ))
    }

    fn reveal(&self, reveal: &Reveal) -> Option<String> {
        if reveal.layer == Layer::Ceiling {
            return Some("it has no effect, since managed rules are never lifted; list the rules that you want instead of extending a profile".into());
        }
        reveal.patterns.iter().find_map(|pattern| {
            let (path, case) = self.sample(pattern)?;
            let shown = printable(&path);
            if matches!(case.ruling().access, Access::Hidden | Access::Stub) {
                return Some(format!(
                    "it has no effect on {shown}: {}",
                    obstacle(&case, &path)
                ));
            }
            let is_missing = reveal.rule.source().starts_with("--")
                && (self.kind_of)(&pattern.prefix()).is_none();
            is_missing
                .then(|| format!("{shown} does not exist; a relative path starts at the project"))
        })
    }
}

fn ignored_hold(rule: &PathRule) -> Option<String> {
    (rule.entry.hold && !rule.holds()).then(|| match rule.layer {
        Layer::Untrusted => "changes are refused and not held, until `aixgate policy trust`".into(),
        _ => "changes are refused, since a managed rule never holds them; remove `hold`".into(),
    })
}

/// What keeps a path from being as open as a rule asks, and what to do about it.
fn obstacle(case: &Case, path: &Path) -> String {
    let restrictions = case
        .matching()
        .map(|(_, rule)| rule)
        .filter(|it| it.list >= List::Protect);
    // Naming the one that cannot be lifted saves the user a remedy that would not be enough.
    let hardest = restrictions.max_by_key(|it| {
        (
            it.list >= List::Redact,
            it.layer == Layer::Ceiling,
            !it.can_be_lifted(),
        )
    });
    let bound = case.ruling().write;
    match hardest {
        Some(rule) => comes_first(rule, path),
        None if bound.is_default() => {
            format!("nothing grants it; add --allow-read {} too", quoted(path))
        }
        None => format!(
            "it lies beyond `{}` ({}); ask your administrator",
            bound.name(),
            bound.source()
        ),
    }
}

fn comes_first(rule: &PathRule, path: &Path) -> String {
    let remedy = if rule.layer == Layer::Ceiling {
        "it is managed, so ask your administrator".into()
    } else if rule.can_be_lifted() {
        format!(
            "to lift it, pass --reveal {}, or add that to `filesystem.reveal`",
            quoted(path)
        )
    } else if rule.holds() {
        "changes are held until you accept them with `aixgate review`".into()
    } else if is_written(&rule.rule) {
        "give that rule an `except`".to_owned()
    } else {
        "it cannot be lifted, so do this outside the sandbox".into()
    };
    format!("{} comes first; {remedy}", cited(rule))
}

fn cited(rule: &PathRule) -> String {
    format!("`{:.60}` ({})", rule.rule.name(), rule.rule.source())
}

fn quoted(path: &Path) -> String {
    let shown = printable(path);
    shlex::try_quote(&shown).map_or_else(|_| shown.clone(), Into::into)
}
