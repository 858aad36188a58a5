//! How the managed policy bounds the user's files and sockets.

use std::path::Path;

use super::{
    Document, Fallback, Kind, Layer, List, OnAllow, PathRule, Pattern, Policy, Problem, Rule, Spec,
    Vars,
};

#[derive(Debug, Default)]
pub struct Ceiling {
    /// The managed policy, if there is one.
    pub file: Option<String>,
    /// If it bounds reading, the rule that refuses the rest.
    pub read: Option<Rule>,
    /// The same for writing.
    pub write: Option<Rule>,
    pub sockets: bool,
    /// What it says that would not hold in a direct folder of the user's.
    pub(super) bars_direct: Option<String>,
}

impl Spec {
    /// An allow list bounds its own kind of access, and `default: deny` bounds both.
    pub(super) fn add_ceiling(&mut self, document: &Document) {
        let file = &document.file;
        let bound = |rule: &mut Option<Rule>, key: &str, listed: bool| {
            let place = if listed {
                format!("/filesystem/{key}")
            } else {
                "/default".into()
            };
            if file.default == Some(Fallback::Allow) {
                *rule = None;
            } else if listed || file.default.is_some() {
                *rule = Some(Rule::new("managed", key, &document.source(&place)));
            }
        };
        bound(
            &mut self.ceiling.read,
            "allow_read",
            file.filesystem.allow_read.is_some(),
        );
        bound(
            &mut self.ceiling.write,
            "allow_write",
            file.filesystem.allow_write.is_some(),
        );
        self.ceiling.sockets |= file.sockets.allow.is_some();
        self.ceiling.file = Some(document.origin.clone());
        let floats = |rule: &&PathRule| {
            rule.layer == Layer::Ceiling
                && !rule.list.grants()
                && rule.patterns.iter().any(Pattern::floats)
        };
        if let Some(rule) = self.paths.iter().rfind(floats) {
            self.ceiling.bars_direct = Some(format!(
                "`{:.60}` ({})",
                rule.rule.name(),
                rule.rule.source()
            ));
        } else if file.audit.on_allow == Some(OnAllow::Log) {
            self.ceiling.bars_direct = Some(format!(
                "`on_allow: log` ({})",
                document.source("/audit/on_allow")
            ));
        }
    }

    /// Makes the managed restrictions hold where they would under `other` values of the variables
    /// too. Otherwise `HOME` or `--project` would move a rule off the files that it is meant for.
    pub fn restrict_also(&mut self, other: &Vars) -> Result<(), Problem> {
        let managed = self
            .paths
            .iter_mut()
            .filter(|it| it.layer == Layer::Ceiling && !it.list.grants());
        for rule in managed {
            let moved = PathRule::parse(
                rule.list,
                rule.layer,
                &rule.entry,
                rule.rule.source(),
                other,
            )?;
            let is_new = |it: &Pattern| !rule.patterns.contains(it);
            let patterns: Vec<_> = moved.patterns.into_iter().filter(is_new).collect();
            if !patterns.is_empty() {
                rule.patterns.extend(patterns);
                rule.except.extend(moved.except);
            }
        }
        Ok(())
    }
}

impl Policy {
    /// Whether a managed rule hides a file that never passes the view: a socket, which is mounted,
    /// or a credential's source.
    pub(super) fn managed_policy_hides(&self, file: &Path) -> bool {
        let case = self.case(file, Kind::File);
        let mut rules = case.matching().map(|(_, rule)| rule);
        rules.any(|rule| rule.layer == Layer::Ceiling && rule.list >= List::Redact)
    }
}
