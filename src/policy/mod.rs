//! What a policy says and what it decides. Nothing here reads a file, the clock or the environment.
//!
//! A [`Document`] is one parsed file. A [`Spec`] adds documents up, and [`Policy`] is a compiled spec.

#![forbid(unsafe_code)]

mod backend;
mod ceiling;
mod change;
pub mod credentials;
mod describe;
mod devices;
mod direct;
mod env;
mod exec;
mod explain;
mod files;
mod git_store;
mod lint;
mod mask;
mod matcher;
mod network;
mod pattern;
mod reveal;
mod rule;
mod schema;
mod spec;
#[cfg(test)]
mod tests;
mod vars;

use std::path::{Path, PathBuf};

pub use backend::Backend;
pub use direct::Direct;
pub use env::EnvRule;
#[cfg(any(target_os = "macos", test))]
pub use exec::{Effect as ExecEffect, ExecRule};
pub use exec::{ExecNames, ExecRuling, Program};
pub use explain::{Explanation, Outcome, Verdict};
pub use files::{Access, Kind, Ruling};
pub use mask::Masks;
pub use matcher::Matcher;
pub use network::{Endpoint, Host, HostRuling, PROXY, is_local, is_public};
pub use pattern::{Pattern, Segment};
pub use rule::{Layer, List, PathRule, Rule};
pub use schema::{Document, Entry, Fallback, OnAllow, OnDeny};
pub use spec::{Audit, Spec};
pub use vars::Vars;

/// Something wrong with a policy, and the `FILE:LINE` where it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {message}")]
pub struct Problem {
    pub place: String,
    pub message: String,
}

impl Problem {
    pub fn new(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self {
            place: place.into(),
            message: message.into(),
        }
    }
}

#[derive(Debug)]
pub struct Policy {
    spec: Spec,
    files: files::Index,
    exec: exec::Index,
    env: env::Index,
    direct: Vec<Direct>,
}

impl Policy {
    /// It has no direct folders until `plan_direct`.
    pub fn new(spec: Spec) -> Result<Self, Problem> {
        let too_much = |error: globset::Error| {
            Problem::new(
                &spec.name,
                format!("the patterns are too many or too intricate: {error}"),
            )
        };
        let mut policy = Self {
            files: files::Index::new(&spec.paths).map_err(too_much)?,
            exec: exec::Index::new(&spec.exec).map_err(too_much)?,
            env: env::Index::new(&spec.env).map_err(too_much)?,
            direct: Vec::new(),
            spec,
        };
        let mut sockets = std::mem::take(&mut policy.spec.open_sockets);
        sockets.retain(|socket| !policy.managed_policy_hides(socket));
        policy.spec.open_sockets = sockets;
        policy.drop_barred_credentials();
        Ok(policy)
    }

    /// With rules that follow from its own verdicts. This comes before `plan_direct`.
    pub fn adding(mut self, rules: Vec<PathRule>) -> Result<Self, Problem> {
        if rules.is_empty() {
            return Ok(self);
        }
        self.spec.paths.extend(rules);
        Self::new(self.spec)
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    pub fn audit(&self) -> &Audit {
        &self.spec.audit
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// The folders to mount as they are, outer ones first.
    pub fn direct(&self) -> &[Direct] {
        &self.direct
    }

    /// The host's sockets to let through.
    pub fn sockets(&self) -> &[PathBuf] {
        &self.spec.open_sockets
    }

    /// The rule that lets this socket of the host's through.
    pub fn socket_rule(&self, path: &Path) -> Option<&Rule> {
        self.sockets().iter().find(|open| *open == path)?;
        self.case(path, Kind::File).citing(List::Socket)
    }

    /// Each allow rule's literal prefix, and whether it may be written. No access lies outside them.
    pub fn grants(&self) -> Vec<(PathBuf, bool)> {
        // What the user will allow when asked cannot be known now.
        if self.spec.default.allows || self.spec.audit.on_deny == OnDeny::Prompt {
            return vec![(Path::new("/").into(), true)];
        }
        let opens = |rule: &&PathRule| {
            rule.list.grants() && rule.list != List::Passage && rule.layer != Layer::Ceiling
        };
        let mut grants = Vec::new();
        for rule in self.spec.paths.iter().filter(opens) {
            grants.extend(
                rule.patterns
                    .iter()
                    .map(|pattern| (pattern.prefix(), rule.list == List::AllowWrite)),
            );
        }
        grants.sort();
        grants.dedup();
        grants
    }
}
