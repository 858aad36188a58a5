//! The verdict on a path.

use std::path::Path;
use std::sync::OnceLock;

use super::matcher::Found;
use super::pattern::fold;
use super::{Layer, List, Matcher, PathRule, Pattern, Policy, Rule, git_store};

/// A missing path is judged as what is about to be made there, else as a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    File,
    Dir,
    Symlink,
}

/// From least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Access {
    Hidden,
    /// Only an ancestor of something allowed, or a symlink on the way to it.
    Passage,
    Stub,
    Read,
    /// Changes must pass [`Policy::check_change`].
    Checked,
    Write,
}

#[derive(Debug, Clone, Copy)]
pub struct Ruling<'p> {
    pub access: Access,
    /// What settles reading.
    pub read: &'p Rule,
    /// What settles writing.
    pub write: &'p Rule,
    /// Whether a change that `access` refuses may go to a private copy instead. Where the file is
    /// [`Access::Checked`], the change must still pass [`Policy::check_held`].
    pub holds: bool,
    /// Whether the file reads through [`Policy::mask`].
    pub masks: bool,
}

impl<'p> Ruling<'p> {
    /// One rule settles both reading and writing.
    pub fn by(access: Access, rule: &'p Rule) -> Self {
        Self {
            access,
            read: rule,
            write: rule,
            holds: false,
            masks: false,
        }
    }
}

/// One pattern of one rule.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Mark {
    pub rule: u32,
    alternative: u16,
    anchored: bool,
    except: bool,
}

impl Mark {
    fn excepts_from(self, rule: u32) -> bool {
        self.except && self.rule == rule
    }
}

type Hit<'p> = (Mark, &'p PathRule);

fn cite<'p>((mark, rule): Hit<'p>) -> &'p Rule {
    rule.rule.alternative(mark.alternative)
}

#[derive(Debug)]
pub(super) struct Index {
    exact: Matcher<Mark>,
    /// Only the patterns that take access away. `Err` holds if they cannot be compiled.
    folded: OnceLock<Result<Matcher<Mark>, Rule>>,
}

impl Index {
    pub(super) fn new(rules: &[PathRule]) -> Result<Self, globset::Error> {
        Ok(Self {
            exact: Matcher::new(marked(rules))?,
            folded: OnceLock::new(),
        })
    }
}

fn marked<'r>(rules: &'r [PathRule]) -> impl Iterator<Item = (&'r Pattern, Mark)> {
    (0..).zip(rules).flat_map(|(index, rule)| {
        let mark = move |except| {
            move |pattern: &'r Pattern| {
                let mark = Mark {
                    rule: index,
                    alternative: pattern.alternative,
                    anchored: !pattern.floats(),
                    except,
                };
                (pattern, mark)
            }
        };
        rule.patterns
            .iter()
            .map(mark(false))
            .chain(rule.except.iter().map(mark(true)))
    })
}

impl Policy {
    /// `path` is canonical and absolute. The folders above it need no verdict of their own.
    pub fn judge(&self, path: &Path, kind: Kind) -> Ruling<'_> {
        self.case(path, kind).ruling()
    }

    #[cfg(any(target_os = "macos", fuzzing, test))]
    pub fn judge_folded(&self, path: &Path, kind: Kind) -> Ruling<'_> {
        self.judge_granting(path, kind, true, None)
    }

    /// As `judge`, with one more grant of the user's, over which restrictions and the ceiling hold.
    /// On a volume that `folds` case, restrictions match in any letter case.
    pub fn judge_granting<'p>(
        &'p self,
        path: &Path,
        kind: Kind,
        folds: bool,
        extra: Option<(Access, &'p Rule)>,
    ) -> Ruling<'p> {
        let case = match folds {
            true => self.folded_case(path, kind),
            false => Ok(self.case(path, kind)),
        };
        match case {
            Ok(case) => Case { extra, ..case }.ruling(),
            Err(rule) => Ruling::by(Access::Hidden, rule),
        }
    }

    /// The ruling on a path whose content git has committed, if that differs from the usual one: the
    /// built-in floating `deny` and `redact` rules do not count, since history shows the content anyway.
    pub fn judge_committed(&self, path: &Path, kind: Kind, folds: bool) -> Option<Ruling<'_>> {
        let mut case = match folds {
            true => self.folded_case(path, kind).ok()?,
            false => self.case(path, kind),
        };
        let gives_way =
            |rule: &PathRule| rule.can_be_lifted() && rule.patterns.iter().any(Pattern::floats);
        let hiding: Vec<_> = case
            .matching()
            .filter(|it| it.1.list >= List::Redact)
            .collect();
        if hiding.is_empty() || !hiding.iter().all(|(_, rule)| gives_way(rule)) {
            return None;
        }
        case.spared.extend(hiding.iter().map(|(mark, _)| *mark));
        case.spared.sort_unstable();
        Some(case.ruling()).filter(|ruling| ruling.access >= Access::Read)
    }

    pub(super) fn case(&self, path: &Path, kind: Kind) -> Case<'_> {
        let mut case = self.plain_case(path, kind);
        if let Some(folder) = self.git_folder_of(path) {
            case.spare_history(&self.plain_case(folder, Kind::Dir));
        }
        case
    }

    pub(super) fn folded_case(&self, path: &Path, kind: Kind) -> Result<Case<'_>, &Rule> {
        let mut case = self.plain_folded_case(path, kind)?;
        if let Some(folder) = self.git_folder_of(path) {
            case.spare_history(&self.plain_folded_case(folder, Kind::Dir)?);
        }
        Ok(case)
    }

    fn git_folder_of<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        git_store::folder_of(path, self.spec.git_folder.as_deref())
    }

    fn plain_case(&self, path: &Path, kind: Kind) -> Case<'_> {
        let exact = self.files.exact.find(path);
        Case {
            policy: self,
            kind,
            excepted: excepted(&exact.marks),
            exact,
            folded: None,
            extra: None,
            spared: Vec::new(),
        }
    }

    fn plain_folded_case(&self, path: &Path, kind: Kind) -> Result<Case<'_>, &Rule> {
        let rules = &self.spec.paths;
        let narrows = |rule: &PathRule| {
            !rule.list.grants() || self.spec.default.allows && rule.is_read_only()
        };
        let folded = self.files.folded.get_or_init(|| {
            let narrowing = marked(rules)
                .filter(|(_, mark)| narrows(&rules[mark.rule as usize]) != mark.except);
            let folded: Vec<_> = narrowing
                .map(|(pattern, mark)| (pattern.folded(), mark))
                .collect();
            Matcher::new(folded.iter().map(|(pattern, mark)| (pattern, *mark))).map_err(|_| {
                Rule::new(
                    "deny",
                    "patterns that cannot be case-folded",
                    super::Spec::OWN_SOURCE,
                )
            })
        });
        let folded = folded.as_ref()?.find(fold(path.as_os_str()));
        let case = self.plain_case(path, kind);
        Ok(Case {
            excepted: excepted(case.exact.marks.iter().chain(&folded.marks)),
            folded: Some(folded),
            ..case
        })
    }
}

/// The rules that `marks` make exceptions to, in order.
fn excepted<'m>(marks: impl IntoIterator<Item = &'m Mark>) -> Vec<u32> {
    let exceptions = marks.into_iter().filter(|mark| mark.except);
    let mut rules: Vec<_> = exceptions.map(|mark| mark.rule).collect();
    rules.sort_unstable();
    rules
}

/// One path, with the patterns that it met.
pub(super) struct Case<'p> {
    policy: &'p Policy,
    kind: Kind,
    exact: Found<'p, Mark>,
    folded: Option<Found<'p, Mark>>,
    extra: Option<(Access, &'p Rule)>,
    /// The rules that except the path, in order.
    excepted: Vec<u32>,
    /// The patterns that match and do not count, in order.
    spared: Vec<Mark>,
}

impl<'p> Case<'p> {
    pub(super) fn ruling(&self) -> Ruling<'p> {
        // Of equals a written one is cited, then the managed one, then the one that says where, then
        // the later one.
        let mut is_masked = false;
        let restriction = self
            .matching()
            .inspect(|(_, rule)| is_masked |= rule.list == List::Mask)
            .filter(|(_, rule)| rule.list >= List::Protect)
            .max_by_key(|(mark, rule)| {
                let telling = (
                    !rule.rule.is_built_in(),
                    rule.layer == Layer::Ceiling,
                    mark.anchored,
                    mark.rule,
                );
                (rule.list, !rule.checks(self.kind), telling)
            });
        let list = restriction.map(|(_, rule)| rule.list);
        let granted = self.granted(list == Some(List::Redact));
        let restricted = match restriction {
            None => granted,
            Some(hit) if list == Some(List::Deny) => {
                let leads_on =
                    granted.access > Access::Hidden && self.denials_have_exceptions_below();
                Ruling::by(
                    if leads_on {
                        Access::Passage
                    } else {
                        Access::Hidden
                    },
                    cite(hit),
                )
            }
            Some(_) if granted.access <= Access::Passage => granted,
            Some(hit) if list == Some(List::Redact) => Ruling::by(
                if self.kind == Kind::Dir {
                    Access::Read
                } else {
                    Access::Stub
                },
                cite(hit),
            ),
            Some(_) if granted.access < Access::Write => granted,
            Some(hit @ (_, rule)) => Ruling {
                access: if rule.checks(self.kind) {
                    Access::Checked
                } else {
                    Access::Read
                },
                write: cite(hit),
                holds: self.protections_hold(rule.checks(self.kind)),
                ..granted
            },
        };
        match self.kind {
            Kind::Symlink => self.for_symlink(restricted),
            _ => Ruling {
                masks: is_masked && restricted.access >= Access::Read,
                ..restricted
            },
        }
    }

    /// Whether the `protect` rules on the path hold a change. Where all of them only guard keys, one
    /// that does not hold leaves the others' keys to be held, unless it is managed or structural.
    fn protections_hold(&self, by_keys: bool) -> bool {
        let rules = || {
            let rules = self.matching().map(|(_, rule)| rule);
            rules.filter(|rule| rule.list == List::Protect)
        };
        let keeps_to_its_keys =
            |rule: &PathRule| by_keys && rule.layer != Layer::Ceiling && rule.entry.check.is_none();
        rules().any(PathRule::holds) && rules().all(|rule| rule.holds() || keeps_to_its_keys(rule))
    }

    /// Narrows a ruling where no symlink may stand.
    fn for_symlink(&self, ruling: Ruling<'p>) -> Ruling<'p> {
        let may_change = ruling.access >= Access::Checked;
        if !may_change && !ruling.holds {
            return ruling;
        }
        match self.forbids_symlink() {
            Some((write, holds)) if may_change || !holds => Ruling {
                access: Access::Read,
                write,
                holds: holds && ruling.access == Access::Write,
                ..ruling
            },
            _ => ruling,
        }
    }

    /// The rules that cover the path.
    pub(super) fn matching(&self) -> impl Iterator<Item = Hit<'p>> {
        let marks = self.found().flat_map(|found| found.marks.iter().copied());
        self.standing(marks).filter(|(mark, rule)| {
            rule.applies_to(self.kind) && self.spared.binary_search(mark).is_err()
        })
    }

    /// Where the spec has the rules of the `chosen` lists that cover the path, in order.
    pub(super) fn rules_in(&self, chosen: impl Fn(List) -> bool) -> Vec<u32> {
        let rules = self.matching().filter(|(_, rule)| chosen(rule.list));
        let mut indexes: Vec<_> = rules.map(|(mark, _)| mark.rule).collect();
        indexes.sort_unstable();
        indexes.dedup();
        indexes
    }

    /// In git's history, a floating `deny` or `redact` counts only if it covers the git `folder`.
    fn spare_history(&mut self, folder: &Case) {
        let strays = |(mark, rule): &Hit| {
            rule.list >= List::Redact
                && !mark.anchored
                && !git_store::is_meant(rule, mark.alternative)
                && !folder.matching().any(|(outer, _)| outer == *mark)
        };
        self.spared = self.matching().filter(strays).map(|hit| hit.0).collect();
        self.spared.sort_unstable();
    }

    /// The last of the user's rules in `list` that covers the path.
    pub(super) fn citing(&self, list: List) -> Option<&'p Rule> {
        let listed = |(_, rule): &Hit| rule.list == list && rule.layer != Layer::Ceiling;
        self.matching().filter(listed).last().map(cite)
    }

    fn found(&self) -> impl Iterator<Item = &Found<'p, Mark>> {
        std::iter::once(&self.exact).chain(&self.folded)
    }

    /// The rules behind `marks`, less those that except this path.
    fn standing(&self, marks: impl Iterator<Item = Mark>) -> impl Iterator<Item = Hit<'p>> {
        marks
            .filter(|mark| !mark.except && self.excepted.binary_search(&mark.rule).is_err())
            .map(|mark| (mark, &self.policy.spec.paths[mark.rule as usize]))
    }

    /// The verdict without the restrictions: the lesser of the user's grants and the ceiling's.
    fn granted(&self, redacted: bool) -> Ruling<'p> {
        let spec = &self.policy.spec;
        let own = match self.grant(0, redacted) {
            Some((Access::Read, hit @ (_, rule))) if rule.is_read_only() => {
                let write = if spec.default.allows {
                    cite(hit)
                } else {
                    &spec.default.rule
                };
                Ruling {
                    write,
                    ..Ruling::by(Access::Read, cite(hit))
                }
            }
            Some((Access::Write, hit)) => Ruling::by(Access::Write, cite(hit)),
            _ if spec.default.allows => Ruling::by(Access::Write, &spec.default.rule),
            Some((access, hit)) => Ruling {
                write: &spec.default.rule,
                ..Ruling::by(access, cite(hit))
            },
            None => Ruling::by(Access::Hidden, &spec.default.rule),
        };
        let own = match self.extra.filter(|(access, _)| *access > own.access) {
            Some((access, rule)) => Ruling {
                access,
                read: if own.access < Access::Read {
                    rule
                } else {
                    own.read
                },
                write: if access == Access::Write {
                    rule
                } else {
                    own.write
                },
                ..own
            },
            None => own,
        };
        let (read, write) = (&spec.ceiling.read, &spec.ceiling.write);
        if read.is_none() && write.is_none() {
            return own;
        }
        let allowed = self
            .grant(1, false)
            .map_or(Access::Hidden, |(access, _)| access);
        match (read, write) {
            (Some(rule), _) if allowed < own.access.min(Access::Read) => Ruling::by(allowed, rule),
            (_, Some(write)) if allowed < own.access && own.access == Access::Write => Ruling {
                access: Access::Read,
                write,
                ..own
            },
            _ => own,
        }
    }

    /// The strongest grant on one of `Layer::sides`.
    fn grant(&self, side: usize, redacted: bool) -> Option<(Access, Hit<'p>)> {
        let counts = |(_, rule): &Hit| rule.list.grants() && rule.layer.sides()[side];
        let strongest = self
            .matching()
            .filter(counts)
            .filter(|(_, rule)| redacted || rule.list != List::ShowStub)
            .max_by_key(|(mark, rule)| (rule.list, rule.layer != Layer::Always, mark.rule));
        match strongest {
            Some(hit @ (_, rule)) => Some(match rule.list {
                List::AllowWrite => (Access::Write, hit),
                List::Passage => (Access::Passage, hit),
                _ => (Access::Read, hit),
            }),
            None if self.kind == Kind::Dir => {
                // A grant of `kind: file` on a whole tree has matched already, and not applied.
                let marks = self.exact.further().chain(self.exact.with_all_below());
                self.standing(marks)
                    .find(counts)
                    .map(|hit| (Access::Passage, hit))
            }
            None => None,
        }
    }

    fn denials_have_exceptions_below(&self) -> bool {
        let has_exception = |rule| self.exact.further().any(|mark| mark.excepts_from(rule));
        let mut denials = self.matching().filter(|(_, rule)| rule.list == List::Deny);
        self.kind == Kind::Dir
            && denials.all(|(mark, rule)| !rule.except.is_empty() && has_exception(mark.rule))
    }

    /// A symlink in place of a protected file's folder would send its readers elsewhere. One in
    /// place of a granted path would send the grant elsewhere, at the next start.
    ///
    /// With the rule comes whether the symlink may be held.
    fn forbids_symlink(&self) -> Option<(&'p Rule, bool)> {
        let further = self.found().flat_map(Found::further_by_name);
        let protections = self
            .standing(further)
            .filter(|(_, rule)| rule.list == List::Protect);
        match (
            protections.min_by_key(|(_, rule)| rule.holds()),
            self.grant_starting_here(),
        ) {
            (Some(hit), None) => Some((cite(hit), hit.1.holds())),
            (protection, grant) => Some((protection.map(cite).or(grant)?, false)),
        }
    }

    /// A grant of writing that names this very path, outside any other.
    fn grant_starting_here(&self) -> Option<&'p Rule> {
        let writes =
            |(_, rule): &Hit| rule.list == List::AllowWrite && rule.layer != Layer::Ceiling;
        let inherited = self.exact.marks[..self.exact.inherited].iter().copied();
        if self.policy.spec.default.allows || self.standing(inherited).any(|rule| writes(&rule)) {
            return None;
        }
        let mut grants = self.matching().filter(writes);
        grants
            .find(|(_, rule)| rule.patterns.iter().any(Pattern::is_literal))
            .map(cite)
    }
}
