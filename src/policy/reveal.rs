//! `reveal`, which lifts the built-in rules on secrets by becoming an exception to each of them.

use super::{Layer, PathRule, Pattern, Problem, Rule, Segment, Spec, Vars};

/// Each pattern is copied into every built-in rule, so there are fewer than other lists may have.
const MAX_PATTERNS: usize = 1000;

#[derive(Debug)]
pub(super) struct Reveal {
    pub rule: Rule,
    pub layer: Layer,
    pub patterns: Vec<Pattern>,
}

impl Reveal {
    /// The managed policy only bounds the user's, so its own `reveal` lifts nothing.
    pub fn lift(&self, rule: &mut PathRule) {
        if matches!(self.layer, Layer::Own | Layer::Always) && rule.can_be_lifted() {
            rule.except.extend_from_slice(&self.patterns);
        }
    }
}

impl Spec {
    /// Lifts the built-in rules where `glob` matches, both those added so far and those to come.
    pub fn reveal(
        &mut self,
        glob: &str,
        layer: Layer,
        source: &str,
        vars: &Vars,
    ) -> Result<(), Problem> {
        let rule = Rule::new("reveal", glob, source);
        let mut patterns = Pattern::parse(glob, vars).map_err(|message| rule.problem(message))?;
        for pattern in &mut patterns {
            // As in a grant, a folder that is named stands for its content.
            pattern.below |= matches!(pattern.segments.last(), Some(Segment::Literal(_)));
        }
        let earlier: usize = self.reveals.iter().map(|it| it.patterns.len().max(1)).sum();
        if earlier + patterns.len().max(1) > MAX_PATTERNS {
            return Err(rule.problem(format!(
                "`reveal` is past the limit of {MAX_PATTERNS} patterns; use wildcards"
            )));
        }
        let reveal = Reveal {
            rule,
            layer,
            patterns,
        };
        self.paths.iter_mut().for_each(|rule| reveal.lift(rule));
        self.reveals.push(reveal);
        Ok(())
    }
}
