//! Checking one policy file, and vouching for it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::{ConfigDir, Pin, Trust};
use crate::policy::{PathRule, Policy};
use crate::resolve::sources::trust::trust_in;
use crate::resolve::{
    Chain, POLICY_FILE, Place, Selection, build, choose, out_of_reach, real_path,
};

/// A file that builds into a policy.
#[derive(Debug)]
pub struct Checked {
    pub file: PathBuf,
    pub warnings: Vec<String>,
    /// Of the very bytes that were read.
    pub pin: Pin,
    /// Whether `run` would refuse it as it stands.
    pub lacks_trust: bool,
}

/// Without a `file`, the `.aixgate.yaml` that a run would find.
pub fn check(config: &ConfigDir, file: Option<&Path>) -> Result<Checked> {
    let file = match file {
        Some(file) => std::path::absolute(file)?,
        None => Place::find(config, &Selection::default(), None)?
            .policy_file
            .with_context(|| {
                format!(
                    "there is no {POLICY_FILE} here; name a file, or make one with `aixgate init`"
                )
            })?,
    };
    let is_a_projects = file.ends_with(POLICY_FILE);
    let project = file
        .parent()
        .filter(|folder| is_a_projects && folder.is_dir())
        .map(real_path);
    let selection = Selection {
        policy: Some(file.clone()),
        project,
        ..Selection::default()
    };
    let place = Place::find(config, &selection, None)?;
    let chain = Chain::from_file(config, &place.vars, &file)?;
    let mut warnings = Vec::new();
    let chosen = choose::choose(config, &selection, &place, None, &mut warnings)?;
    let policy = build::build(config, &selection, &place, &chosen, None, &mut warnings)?;
    let mut problems = crate::resolve::idle_rules(&policy, &place);
    let lints = policy.lint(&place.vars);
    problems.retain(|idle| {
        !lints
            .iter()
            .any(|it| it.place == idle.place && it.message.contains("shadowed"))
    });
    warnings.extend(lints.iter().chain(&problems).map(ToString::to_string));
    warnings.extend(meant_for_the_project(&policy, &place));
    warnings.extend(out_of_reach(&policy, &place));
    let pin = chain.pin();
    let lacks_trust =
        is_a_projects && !chain.only_restricts() && trust_in(config, &pin) != Trust::Trusted;
    Ok(Checked {
        file,
        warnings,
        pin,
        lacks_trust,
    })
}

/// In `.gitignore`, a leading slash stands for the project's top.
fn meant_for_the_project(policy: &Policy, place: &Place) -> Vec<String> {
    let warning = |rule: &PathRule| {
        let relative = rule.entry.path.strip_prefix('/')?;
        let absolute = rule.patterns.first()?.prefix();
        let in_project = (place.vars.project.as_ref()?).join(absolute.strip_prefix("/").ok()?);
        (!rule.rule.is_built_in() && !absolute.exists() && in_project.exists()).then(|| {
            let cure = format!(
                "a leading `/` is the machine's root; for the project's, write '{relative}'"
            );
            rule.rule.problem(cure).to_string()
        })
    };
    policy.spec().paths.iter().filter_map(warning).collect()
}
