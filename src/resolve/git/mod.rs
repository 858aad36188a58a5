//! Rules that follow from git's own files: a git folder outside the project, hooks in another
//! place, and included settings.

pub mod checkout;
mod installed;
pub mod origin;
mod script;
pub mod settings;
pub mod stubs;
pub mod worktrees;

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::programs::pre_commit;
use super::symlinks::{Disk, Reach};
use super::{Place, Support};
use crate::config::ConfigDir;
use crate::policy::{Kind, Layer, List, PathRule, Pattern, Policy, Segment, Spec, Vars};
use checkout::Checkout;
use installed::{Installed, is_readable};
use origin::{ALTERNATES, Origins};
use settings::{Named, Target, paths_named};
use stubs::Repository;

pub fn add_rules(
    spec: &mut Spec,
    place: &Place,
    disk: &Disk,
    warnings: &mut Vec<String>,
) -> Repository {
    let vars = &place.vars;
    let users = settings::users_files(vars);
    let root = place.repository.as_deref();
    let mut named = paths_named(&users, root, vars);
    keep_moved_settings(spec, &users, vars);
    let Some(root) = root else {
        return repository(&[], &named, vars);
    };
    let mut folders = vec![root.join(".git")];
    let checkout = Checkout::at(root, disk);
    if checkout.is_linked {
        let is_genuine = checkout.is_genuine(disk);
        let Checkout { own, common, .. } = checkout;
        if vars.project.as_deref() == Some(root) && !common.starts_with(root) {
            match is_genuine {
                true => grant_with_project(spec, root, &common),
                false => warnings.push(format!(
                    "{} does not point back at this project, so git cannot reach it; `git worktree repair` mends a moved worktree",
                    own.display()
                )),
            }
        }
        if !common.ends_with(".git") && is_genuine {
            spec.git_folder = Some(common.clone());
        }
        protect_as_git_folder(spec, &common);
        folders = vec![common, own];
    }
    let own_files: Vec<_> = folders
        .iter()
        .flat_map(|folder| [folder.join("config"), folder.join("config.worktree")])
        .collect();
    named.extend(paths_named(&own_files, Some(root), vars));
    protect_with_hooks(spec, &named, root, &folders[0]);
    repository(&folders, &named, vars)
}

fn repository(folders: &[PathBuf], named: &[Named], vars: &Vars) -> Repository {
    let files = |key: &str, usual: &str| {
        let set = named.iter().filter(|named| named.key == key);
        let mut files: Vec<_> = set.map(|named| named.path.clone()).collect();
        if files.is_empty() {
            files.extend(vars.home.iter().map(|home| home.join(usual)));
        }
        files
    };
    Repository {
        common: folders.first().cloned(),
        folder: folders.get(1).cloned(),
        ignore: files("core.excludesfile", ".config/git/ignore"),
        attributes: files("core.attributesfile", ".config/git/attributes"),
    }
}

/// The git folder gets what the project as a whole has.
fn grant_with_project(spec: &mut Spec, root: &Path, common: &Path) {
    let whole = Pattern::literal(root, true);
    let grants = spec.paths.iter().filter(|rule| {
        matches!(rule.list, List::AllowRead | List::AllowWrite) && rule.patterns.contains(&whole)
    });
    let twins: Vec<_> = grants
        .map(|rule| {
            PathRule::literal(
                rule.list,
                rule.layer,
                common,
                &format!("{} (git folder)", rule.rule.source()),
            )
        })
        .collect();
    spec.paths.extend(twins);
}

/// Rules for what is in `**/.git` also hold in a git folder of another name.
fn protect_as_git_folder(spec: &mut Spec, common: &Path) {
    let moved = |pattern: &Pattern| match pattern.segments.as_slice() {
        [Segment::AnyDepth, Segment::Literal(git), rest @ ..]
            if git == ".git" && !rest.is_empty() =>
        {
            Some(pattern.moved(common, rest))
        }
        _ => None,
    };
    for rule in spec
        .paths
        .iter_mut()
        .filter(|rule| !rule.list.grants() && !common.ends_with(".git"))
    {
        for patterns in [&mut rule.patterns, &mut rule.except] {
            let twins: Vec<_> = patterns.iter().filter_map(moved).collect();
            patterns.extend(twins);
        }
    }
}

/// A policy that protects `.git/hooks` means whatever git runs or reads as settings in its place.
fn protect_with_hooks(spec: &mut Spec, named: &[Named], root: &Path, common: &Path) {
    let protects_hooks = |rule: &&PathRule| {
        rule.list == List::Protect
            && rule.entry.path.contains(".git/hooks")
            && rule.applies_to(Kind::File)
    };
    // The new rules hold changes only if all of those do.
    let Some(holds) = spec
        .paths
        .iter()
        .filter(protects_hooks)
        .map(PathRule::holds)
        .min()
    else {
        return;
    };
    // The next run grants the folders that this file lists.
    let alternates = common.join(ALTERNATES);
    let rule = PathRule::literal(List::Protect, Layer::Always, &alternates, Spec::OWN_SOURCE);
    spec.add_path(rule.holding(holds));
    for Named { key, path, by, .. } in named.iter().filter(|named| {
        matches!(named.target, Target::Include | Target::Hooks) || named.key == "core.fsmonitor"
    }) {
        // husky's hooks in `.husky/_` only call those in `.husky`.
        let path = crate::resolve::real_path(
            path.parent()
                .filter(|_| path.ends_with(".husky/_"))
                .unwrap_or(path),
        );
        if !root.starts_with(&path) {
            spec.add_path(
                PathRule::literal(
                    List::Protect,
                    Layer::Always,
                    &path,
                    &format!("{} ({key})", by.display()),
                )
                .holding(holds),
            );
        }
    }
}

/// The variables that move the user's settings are not passed on, so git is told where they are.
fn keep_moved_settings(spec: &mut Spec, users: &[PathBuf], vars: &Vars) -> Option<()> {
    const SOURCE: &str = "builtin:git-settings";
    let usual = settings::users_files(&Vars {
        home: vars.home.clone(),
        ..Vars::default()
    });
    let shows_usual = |rule: &PathRule| {
        let covers = |it: &Pattern| {
            it.is_literal() && usual.iter().any(|file| file.starts_with(it.prefix()))
        };
        rule.list == List::AllowRead && rule.layer == Layer::Own && rule.patterns.iter().any(covers)
    };
    let files: Vec<_> = users.iter().filter(|file| file.exists()).collect();
    if files.iter().all(|file| usual.contains(file)) || !spec.paths.iter().any(shows_usual) {
        return None;
    }
    for file in files.iter().filter(|file| file.is_file()) {
        spec.add_path(PathRule::literal(List::AllowRead, Layer::Own, file, SOURCE));
    }
    let file = match files[..] {
        [only] => only.clone(),
        _ => {
            let include = |file: &&PathBuf| {
                let path = file
                    .to_string_lossy()
                    .replace('\\', r"\\")
                    .replace('"', "\\\"");
                format!("[include]\npath = \"{path}\"\n")
            };
            let text: String = files.iter().map(include).collect();
            let name = format!("git-{:.16}", blake3::hash(text.as_bytes()).to_hex());
            Support::locate(vars)?.file(&name, &text).ok()?
        }
    };
    (spec.env).inject_unless_set("GIT_CONFIG_GLOBAL", file.into(), SOURCE);
    Some(())
}

/// Adds reading what the user has set git up to use. This takes a whole policy, since it depends
/// on what that protects. `launches` is false where nothing may be changed.
pub fn add_installed(
    policy: Policy,
    config: &ConfigDir,
    place: &Place,
    (disk, reach): (&Disk, &Reach),
    launches: bool,
    warnings: &mut Vec<String>,
) -> Result<Policy> {
    let (vars, root) = (&place.vars, place.repository.as_deref());
    let checkout = root.map(|root| Checkout::at(root, disk));
    let git_folders = checkout.map(|it| it.git_folders(disk)).unwrap_or_default();
    let origins = Origins {
        config,
        policy: &policy,
        disk,
        reach,
        git_folders: &git_folders,
    };
    let mut users = settings::users_files(vars);
    users.extend(["/etc/gitconfig", "/opt/homebrew/etc/gitconfig"].map(Into::into));
    let Installed {
        mut rules,
        needed,
        has_pre_commit,
        ..
    } = Installed::find(&origins, vars, root, &users);
    let cache = has_pre_commit
        .then(|| pre_commit::rule(vars, &origins))
        .flatten();
    if launches {
        cache
            .as_ref()
            .and_then(|_| pre_commit::share_index(&policy, vars));
        for folder in &git_folders {
            origin::mark_if_unguarded(config, &policy, folder, folder)?;
        }
    }
    rules.extend(cache);
    let policy = policy.adding(rules)?;
    let uses_git =
        (git_folders.first()).is_some_and(|it| is_readable(&policy, disk, &it.join("HEAD")));
    for path in needed
        .iter()
        .filter(|path| uses_git && !is_readable(&policy, disk, path))
    {
        warnings.push(format!(
            "git uses {} outside, but will go without it here, as a rule hides it or an agent could have pointed to it; if it is yours, pass --allow-read {}",
            path.display(),
            disk.follow(path).end.display()
        ));
    }
    Ok(policy)
}
