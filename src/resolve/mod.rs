//! Choosing and building the policy for a run. This is where the machine is looked at.

#![forbid(unsafe_code)]

mod build;
pub mod credentials;
mod devices;
mod git;
mod inspect;
mod managed;
mod place;
mod prepare;
mod programs;
mod sources;
mod support;
mod symlinks;
mod terminal;

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::ConfigDir;
use crate::policy::{Access, Kind, Policy, Problem};
pub use devices::granted_devices;
pub use inspect::amend::{Addition, amend};
pub use inspect::check::{Checked, check};
pub use inspect::explain::explain;
pub use inspect::starter::{starter, suggested_credentials, tracked_secrets};
pub use place::{POLICY_FILE, Place, slug};
pub use programs::advice::advice;
pub use programs::moved_state::{self, StateFolders};
pub use programs::package::shebang;
use sources::chain::Chain;
use sources::choose;
pub use sources::profiles;
pub use support::Support;
pub use symlinks::real_path;
pub use terminal::offer_root;

/// What the command line says about the policy.
#[derive(Debug, Default, Clone)]
pub struct Selection {
    pub profile: Option<String>,
    pub policy: Option<PathBuf>,
    pub project: Option<PathBuf>,
    pub allow_read: Vec<String>,
    pub allow_write: Vec<String>,
    pub reveal: Vec<String>,
    /// The names of more variables to pass on.
    pub env: Vec<String>,
    pub credentials: Vec<String>,
    pub record_all: bool,
    /// The word after `--backend`.
    pub backend: Option<String>,
    /// Whether to keep from an agent that it is in a sandbox.
    pub no_notice: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Launch<'a> {
    /// The command as it was typed.
    pub name: &'a OsStr,
    pub args: &'a [OsString],
    /// Absolute, as found on PATH, with its symlinks not yet followed.
    pub program: &'a Path,
    /// The session's own temporary folder, canonical.
    pub scratch: &'a Path,
}

#[derive(Debug)]
pub struct Resolved {
    pub policy: Policy,
    pub project: Option<PathBuf>,
    pub support: Option<Support>,
    pub warnings: Vec<String>,
}

/// With a launch, this may ask about trust at the terminal, and makes the granted state and cache
/// folders that are missing. Without one it changes nothing.
pub fn resolve(
    config: &ConfigDir,
    selection: &Selection,
    launch: Option<&Launch>,
) -> Result<Resolved> {
    let mut place = Place::find(config, selection, launch.map(|launch| launch.scratch))?;
    let mut warnings = std::mem::take(&mut place.warnings);
    let chosen = choose::choose(config, selection, &place, launch, &mut warnings)?;
    let policy = build::build(config, selection, &place, &chosen, launch, &mut warnings)?;
    warnings.extend(policy.spec().open_by_mistake().map(|it| it.to_string()));
    warnings.extend(idle_rules(&policy, &place).iter().map(ToString::to_string));
    warnings.extend(
        credentials::problems(&policy)
            .iter()
            .map(ToString::to_string),
    );
    warnings.extend(out_of_reach(&policy, &place));
    warnings.extend(programs::variables::without_effect(
        &policy,
        &selection.env,
        &place.vars,
    ));
    for (link, _) in chosen.files.iter().filter(|_| launch.is_some()) {
        if let Some(profile) = link.document.origin.strip_prefix("builtin:") {
            warnings.extend(programs::needs::unmet(profile, &policy, &place.vars));
        }
    }
    Ok(Resolved {
        policy,
        support: Support::locate(&place.vars),
        project: place.vars.project,
        warnings,
    })
}

/// A profile as it would stand here, whatever policy file the repository has.
pub fn profile(config: &ConfigDir, name: &str) -> Result<Policy> {
    let selection = Selection {
        profile: Some(name.to_owned()),
        ..Selection::default()
    };
    let place = Place {
        policy_file: None,
        ..Place::find(config, &selection, None)?
    };
    let chosen = choose::choose(config, &selection, &place, None, &mut Vec::new())?;
    build::build(config, &selection, &place, &chosen, None, &mut Vec::new())
}

fn idle_rules(policy: &Policy, place: &Place) -> Vec<Problem> {
    policy.idle_rules(&place.vars, &|path| {
        Some(if path.metadata().ok()?.is_dir() {
            Kind::Dir
        } else {
            Kind::File
        })
    })
}

/// The two mistakes that would otherwise show only as "No such file or directory".
fn out_of_reach(policy: &Policy, place: &Place) -> Vec<String> {
    let mut warnings = Vec::new();
    if policy.judge(Path::new("/usr/lib"), Kind::Dir).access == Access::Hidden {
        warnings.push(
            "the policy does not allow /usr/lib, which most programs need; add `extends: auto`"
                .into(),
        );
    }
    if let Some(project) = &place.vars.project {
        let ruling = policy.judge(project, Kind::Dir);
        if ruling.access == Access::Hidden {
            let (project, rule) = (project.display(), ruling.read);
            warnings.push(format!(
                "the project {project} is hidden by {} ({})",
                rule.name(),
                rule.source()
            ));
        }
    }
    warnings
}
