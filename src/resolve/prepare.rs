//! What a launch leaves on disk before the command starts.

use std::fs::DirBuilder;
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::path::Path;

use anyhow::Result;

use super::build::is_real_folder;
use super::git::origin::mark_if_unguarded;
use crate::config::{ConfigDir, Mark};
use crate::policy::{Access, Kind, Layer, List, Policy, Vars};

/// Makes the writable folders that are missing, since the command may not write in the folders
/// above them, and notes each one for the sessions to come.
pub fn folders(
    config: &ConfigDir,
    policy: &Policy,
    vars: &Vars,
    warnings: &mut Vec<String>,
) -> Result<()> {
    let within = |path: &Path, folder: &Option<_>| {
        folder
            .as_ref()
            .is_some_and(|folder| path.starts_with::<&std::path::PathBuf>(folder))
    };
    let rules = policy
        .spec()
        .paths
        .iter()
        .filter(|rule| rule.layer != Layer::Ceiling);
    for rule in rules.filter(|rule| matches!(rule.list, List::AllowWrite | List::Direct)) {
        let is_folder = rule.list == List::Direct
            || rule.entry.path.ends_with("/**")
            || rule.entry.path.ends_with('/');
        for path in rule
            .patterns
            .iter()
            .filter(|pattern| pattern.is_literal())
            .map(|pattern| pattern.prefix())
        {
            if within(&path, &vars.session_tmp)
                || policy.judge(&path, Kind::Dir).access != Access::Write
            {
                continue;
            }
            let is_ours = within(&path, &vars.project_cache)
                || within(&path, &vars.home) && !within(&path, &vars.project);
            if is_folder
                && is_ours
                && let Err(error) = make(&path)
            {
                warnings.push(format!("cannot create {}: {error}", path.display()));
            }
            // A note on the home folder would stop every grant at the user's own dotfile links.
            if is_real_folder(&path) && !vars.is_home_or_above(&path) {
                config.mark(Mark::Writable, &path)?;
                mark_if_unguarded(config, policy, &path, &path.join(".git"))?;
            }
        }
    }
    share_cargo_settings(policy, vars);
    Ok(())
}

/// Never through a symlink, which could lead out of what is granted.
pub fn make(path: &Path) -> std::io::Result<()> {
    if path.ancestors().any(Path::is_symlink) || path.exists() {
        return Ok(());
    }
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Cargo keeps its cache and its settings in one folder. The project's own cache gets a link to
/// the user's settings, so that mirrors and linkers still apply.
fn share_cargo_settings(policy: &Policy, vars: &Vars) -> Option<()> {
    let own = Path::new(&policy.spec().env.inject.get("CARGO_HOME")?.value);
    let usual = vars.home.as_ref()?.join(".cargo");
    let users = vars
        .in_pattern("env:CARGO_HOME")
        .ok()?
        .map_or(usual.as_path(), Path::new);
    let settings = users.join("config.toml");
    if own.starts_with(vars.project_cache.as_ref()?)
        && settings.exists()
        && make(own).is_ok()
        && is_real_folder(own)
    {
        symlink(settings, own.join("config.toml")).ok()?;
    }
    Some(())
}
