//! The rules on programs. Seatbelt sees the file that is run: not the name that led to it, and
//! not its arguments.

use std::path::PathBuf;

use super::files;
use super::language::{Effect, Filter, Profile};
use super::patterns::{self, Spelling};
use crate::policy::{ExecEffect, ExecRule, Layer, Pattern, Problem, Segment, Spec};

const EXEC: &str = "process-exec*";

impl ExecRule {
    /// Whether it comes from `deny_args`.
    pub fn needs_arguments(&self) -> bool {
        matches!(&self.effect, ExecEffect::Deny(words) if !words.is_empty())
    }
}

/// `search_path` is where a name is looked up, to learn which file it stands for.
pub fn add(profile: &mut Profile, spec: &Spec, search_path: &[PathBuf]) -> Result<(), Problem> {
    let exec = &spec.exec;
    let matching = |chosen: &dyn Fn(&ExecRule) -> bool| {
        let rules = exec.rules.iter().filter(|rule| chosen(rule));
        let filters: Result<Vec<_>, _> = rules.map(|rule| filter(rule, search_path)).collect();
        filters.map(Filter::any)
    };
    // The agent can give a file of its own any name.
    let allowed_by = |side: Layer| {
        let counts = |rule: &ExecRule| rule.allows() && [side, Layer::Always].contains(&rule.layer);
        let by_name = matching(&|rule| counts(rule) && !rule.by_path)?;
        let by_path = matching(&|rule| counts(rule) && rule.by_path)?;
        Ok::<_, Problem>(Filter::any([
            by_path,
            by_name.unless(files::writable(spec)?),
        ]))
    };
    let mut allowed = match exec.default.allows {
        true => Filter::ALWAYS,
        false => allowed_by(Layer::Own)?,
    };
    if exec.ceiling.is_some() {
        allowed = allowed.and(allowed_by(Layer::Ceiling)?);
    }
    profile.rule(Effect::Report, EXEC, &allowed);
    let denied = matching(&|rule| !rule.allows() && !rule.needs_arguments())?;
    profile.rule(Effect::Deny, EXEC, &denied);
    Ok(())
}

fn filter(rule: &ExecRule, search_path: &[PathBuf]) -> Result<Filter, Problem> {
    let spelling = match rule.allows() {
        true => Spelling::Exact,
        false => Spelling::Any,
    };
    let mut patterns = rule.patterns.clone();
    if !rule.by_path {
        (patterns.iter_mut()).for_each(|name| name.segments.insert(0, Segment::AnyDepth));
        let files = rule
            .patterns
            .iter()
            .flat_map(|it| installed(it, search_path));
        patterns.extend(files.map(|file| Pattern::literal(&file, false)));
    }
    let filters = patterns.iter().map(|it| patterns::filter(it, spelling));
    let filters: Result<Vec<_>, _> = filters.collect();
    filters.map(Filter::any).map_err(|it| rule.rule.problem(it))
}

/// The files of other names that a name leads to, as `python3` does to `python3.13`.
fn installed(name: &Pattern, search_path: &[PathBuf]) -> Vec<PathBuf> {
    let [Segment::Literal(name)] = name.segments.as_slice() else {
        return Vec::new();
    };
    let found = search_path.iter().map(|folder| folder.join(name));
    let files = found.filter_map(|link| link.canonicalize().ok());
    files.filter(|file| !file.ends_with(name)).collect()
}
