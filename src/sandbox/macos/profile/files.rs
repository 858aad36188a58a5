//! The rules on files, from the weakest list to the strongest.
//!
//! A rule for one operation beats a rule for its family, whichever comes later. So `STAT` has
//! rules of its own throughout, and the other single operations are only ever denied.

use std::path::Path;

use super::language::{Effect, Filter, Profile};
use super::patterns::{self, LOOK_ALIKES, Spelling};
use crate::policy::{
    Access, Kind, Layer, List, OnAllow, PathRule, Pattern, Policy, Problem, Segment, Spec,
};

const READ: &str = "file-read*";
const STAT: &str = "file-read-metadata";
const WRITE: &str = "file-write* file-link file-clone";
const EVERYTHING: &str =
    "file-read* file-read-metadata file-write* file-link file-clone process-exec*";

type Compiled = Result<Filter, Problem>;

/// What the user's policy grants, within what the managed one does.
pub fn grant(profile: &mut Profile, policy: &Policy, cwd: &Path) -> Result<(), Problem> {
    let spec = policy.spec();
    let allow = match policy.audit().on_allow {
        OnAllow::Log => Effect::Report,
        OnAllow::None => Effect::Allow,
    };
    let everywhere = match spec.default.allows {
        true => Filter::ALWAYS,
        false => Filter::NEVER,
    };
    let own = |rule: &PathRule| gives_reading(rule) && rule.layer != Layer::Ceiling;
    let is_direct = |rule: &PathRule| {
        let planned = |it: &Pattern| policy.direct_over(&it.prefix()).is_some();
        rule.list == List::Direct && rule.patterns.iter().any(planned)
    };
    let recorded = Filter::any([everywhere, covered(spec, |it| own(it) && !is_direct(it))?]);
    let direct = covered(spec, |it| own(it) && is_direct(it))?;
    let links = covered(spec, |it| it.list == List::Passage)?;
    profile.rule(allow, READ, &recorded);
    profile.rule(Effect::Allow, READ, &direct);
    profile.rule(Effect::Allow, STAT, &Filter::any([recorded, direct, links]));
    profile.rule(allow, WRITE, &writable(spec)?);

    let managed = |rule: &PathRule| matches!(rule.layer, Layer::Ceiling | Layer::Always);
    if spec.ceiling.read.is_some() {
        let within = covered(spec, |it| managed(it) && gives_reading(it))?;
        let links = covered(spec, |it| it.list == List::Passage)?;
        let beyond = Filter::ALWAYS.unless(within);
        profile.rule(Effect::Deny, &format!("{READ} {WRITE}"), &beyond);
        profile.rule(Effect::Deny, STAT, &beyond.unless(links));
    }
    if spec.ceiling.write.is_some() {
        let within = covered(spec, |it| managed(it) && it.list == List::AllowWrite)?;
        profile.rule(Effect::Deny, WRITE, &Filter::ALWAYS.unless(within));
    }

    // Some runtimes open each folder above the working one, and give up if they cannot.
    let visible = |it: &&Path| policy.judge_folded(it, Kind::Dir).access == Access::Passage;
    let above = cwd.ancestors().filter(visible);
    let above = Filter::any(above.filter_map(|folder| patterns::path(folder, false).ok()));
    profile.rule(allow, READ, &above.and(Filter::Folder));
    Ok(())
}

pub fn restrict(profile: &mut Profile, spec: &Spec) -> Result<(), Problem> {
    let listed = |list: List| covered(spec, |rule| rule.list == list);
    profile.rule(Effect::Deny, WRITE, &listed(List::Protect)?);
    let redacted = covered(spec, |rule| {
        rule.list == List::Redact || rule.list == List::Mask && !rule.is_optional_mask()
    })?;
    profile.rule(Effect::Deny, WRITE, &redacted);
    profile.rule(Effect::Deny, READ, &redacted.unless(Filter::Folder));
    profile.rule(Effect::Deny, EVERYTHING, &listed(List::Deny)?);
    profile.rule(Effect::Deny, EVERYTHING, &Filter::Regex(LOOK_ALIKES.into()));
    // Resolving a path takes a look at each folder on the way.
    profile.rule(Effect::Allow, STAT, &Filter::Folder);

    // Seatbelt judges a rename by its two ends, and not by what a folder holds.
    let above_any = above(spec, |rule| !rule.list.grants() && !rule.is_optional_mask())?;
    let above_protected = above(spec, |rule| rule.list == List::Protect)?;
    for (operation, folders) in [
        ("file-write-unlink", above_any),
        ("file-write-create", above_protected.clone()),
    ] {
        profile.rule(Effect::Deny, operation, &folders.and(Filter::Folder));
    }
    // A symlink in such a place would send a protected file's readers, or a grant, elsewhere.
    let places = Filter::any([above_protected, granted_places(spec)?]);
    profile.rule(Effect::Deny, WRITE, &places.and(Filter::Symlink));
    Ok(())
}

/// Where the user's policy allows writing, before the restrictions.
pub fn writable(spec: &Spec) -> Compiled {
    let granted = covered(spec, |it| {
        it.list == List::AllowWrite && it.layer != Layer::Ceiling
    })?;
    if !spec.default.allows {
        return Ok(granted);
    }
    let read_only = covered(spec, makes_read_only)?;
    Ok(Filter::any([granted, Filter::ALWAYS.unless(read_only)]))
}

fn gives_reading(rule: &PathRule) -> bool {
    (List::Socket..=List::AllowWrite).contains(&rule.list)
}

/// Under `default: allow`, the user's grant of reading takes writing away.
fn makes_read_only(rule: &PathRule) -> bool {
    gives_reading(rule) && rule.list != List::AllowWrite && rule.layer == Layer::Own
}

/// The files that any of the chosen rules covers.
fn covered(spec: &Spec, chosen: impl Fn(&PathRule) -> bool) -> Compiled {
    each(spec, chosen, |rule| {
        let kinds = match [Kind::File, Kind::Dir].map(|kind| rule.applies_to(kind)) {
            [true, true] => Filter::ALWAYS,
            [true, false] => Filter::ALWAYS.unless(Filter::Folder),
            _ => Filter::Symlink,
        };
        Ok(matching(spec, rule, &rule.patterns)?.and(kinds))
    })
}

/// The folders that the chosen rules name on the way to what they cover.
fn above(spec: &Spec, chosen: impl Fn(&PathRule) -> bool) -> Compiled {
    each(spec, chosen, |rule| {
        let folders = rule.patterns.iter().flat_map(|pattern| {
            let named = |depth: &usize| pattern.segments[depth - 1] != Segment::AnyDepth;
            let depths = (1..pattern.segments.len()).filter(named);
            depths.map(|depth| itself(pattern, depth))
        });
        matching(spec, rule, &Vec::from_iter(folders))
    })
}

/// The paths that grants of writing start from.
fn granted_places(spec: &Spec) -> Compiled {
    let starts = |rule: &PathRule| {
        let names_a_path = rule.patterns.iter().any(Pattern::is_literal);
        rule.list == List::AllowWrite && names_a_path && !spec.default.allows
    };
    each(spec, starts, |rule| {
        let tops = rule.patterns.iter().map(|it| itself(it, it.segments.len()));
        matching(spec, rule, &Vec::from_iter(tops))
    })
}

/// What the first `depth` segments of `pattern` match, and nothing below.
fn itself(pattern: &Pattern, depth: usize) -> Pattern {
    let mut folder = pattern.clone();
    folder.segments.truncate(depth);
    folder.below = false;
    folder
}

fn each(
    spec: &Spec,
    chosen: impl Fn(&PathRule) -> bool,
    compile: impl Fn(&PathRule) -> Compiled,
) -> Compiled {
    let rules = spec.paths.iter().filter(|rule| chosen(rule));
    let filters: Result<Vec<_>, _> = rules.map(compile).collect();
    filters.map(Filter::any)
}

/// `these` of a rule's patterns, less its exceptions. Whichever takes access away is matched in
/// any spelling.
fn matching(spec: &Spec, rule: &PathRule, these: &[Pattern]) -> Compiled {
    let narrows = !rule.list.grants() || spec.default.allows && makes_read_only(rule);
    let any_of = |patterns: &[Pattern], narrows: bool| {
        let spelling = if narrows {
            Spelling::Any
        } else {
            Spelling::Exact
        };
        let filters = patterns.iter().map(|it| patterns::filter(it, spelling));
        let filters: Result<Vec<_>, _> = filters.collect();
        filters.map(Filter::any).map_err(|it| rule.rule.problem(it))
    };
    Ok(any_of(these, narrows)?.unless(any_of(&rule.except, !narrows)?))
}
