//! Rules that follow from git's own files: a git folder outside the project, hooks in another
//! place, and included settings.

pub mod stubs;
pub mod worktrees;

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::guard::git_config;
use crate::policy::{Kind, Layer, List, PathRule, Pattern, Segment, Spec, Vars};
use crate::resolve::Place;
use crate::resolve::symlinks::{Disk, Reach};
use stubs::Repository;

/// git's own limit on nested includes is 10.
const MAX_SETTINGS_FILES: usize = 32;

/// A path that one of git's settings names.
struct Named {
    key: String,
    path: PathBuf,
    by: PathBuf,
}

pub fn add_rules(
    spec: &mut Spec,
    place: &Place,
    disk: &Disk,
    reach: &Reach,
    warnings: &mut Vec<String>,
) -> Repository {
    let vars = &place.vars;
    let users: Vec<_> = vars
        .home
        .iter()
        .flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")])
        .collect();
    let root = place.repository.as_deref();
    let mut named = paths_named(&users, root, vars);
    grant_with_user_settings(spec, &named, &users, disk, reach);
    let Some(root) = root else {
        return repository(&[], &named, vars);
    };
    let mut folders = vec![root.join(".git")];
    if let Some(own) = pointer(&root.join(".git"), b"gitdir: ", root, disk) {
        let common = pointer(&own.join("commondir"), b"", &own, disk).unwrap_or(own.clone());
        if vars.project.as_deref() == Some(root) && !common.starts_with(root) {
            match points_back(root, &own, &common, disk) {
                true => grant_with_project(spec, root, &common),
                false => warnings.push(format!(
                    "{} does not point back at this project, so git cannot reach it; `git worktree repair` mends a moved worktree",
                    own.display()
                )),
            }
        }
        if !common.ends_with(".git") && points_back(root, &own, &common, disk) {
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
    protect_with_hooks(spec, &named, root);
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

/// Where a one-line pointer file leads.
pub fn pointer(file: &Path, start: &[u8], base: &Path, disk: &Disk) -> Option<PathBuf> {
    let bytes = crate::yaml::read(file).ok()?;
    let target = bytes.strip_prefix(start)?.trim_ascii_end();
    Some(disk.follow(&base.join(OsStr::from_bytes(target))).end)
}

/// A project's `.git` file can say anything. It counts only if the folder that it names agrees.
fn points_back(root: &Path, own: &Path, common: &Path, disk: &Disk) -> bool {
    let is_submodule = || {
        let settings = settings(&own.join("config"));
        let worktree = settings.iter().rfind(|(key, _)| key == "core.worktree");
        worktree.is_some_and(|(_, path)| disk.follow(&own.join(path)).end == root)
    };
    let is_worktree = || {
        own.parent() == Some(&common.join("worktrees"))
            && pointer(&own.join("gitdir"), b"", own, disk) == Some(root.join(".git"))
    };
    common.join("HEAD").is_file()
        && common.join("objects").is_dir()
        && if own == common {
            is_submodule()
        } else {
            is_worktree()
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
fn protect_with_hooks(spec: &mut Spec, named: &[Named], root: &Path) {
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
    for Named { key, path, by } in named.iter().filter(|named| {
        is_include(&named.key) || ["core.hookspath", "core.fsmonitor"].contains(&&*named.key)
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

/// Whoever may read the user's settings may read the files that they are split into.
fn grant_with_user_settings(
    spec: &mut Spec,
    named: &[Named],
    users: &[PathBuf],
    disk: &Disk,
    reach: &Reach,
) {
    let reads = |pattern: &Pattern| {
        pattern.is_literal() && users.iter().any(|file| file.starts_with(pattern.prefix()))
    };
    if !spec.paths.iter().any(|rule| {
        rule.list == List::AllowRead && rule.layer == Layer::Own && rule.patterns.iter().any(reads)
    }) {
        return;
    }
    let mut sound: Vec<&Path> = users.iter().map(PathBuf::as_path).collect();
    for Named { key, path, by } in named {
        let trail = disk.follow(by);
        if sound.contains(&by.as_path())
            && reach.planted(&trail).is_none()
            && reach.around(&trail.end).is_none()
            && path.exists()
            && (key == "core.hookspath" || path.is_file())
        {
            sound.push(path);
            let path = if path.iter().any(|name| name == "..") {
                disk.follow(path).end
            } else {
                path.clone()
            };
            spec.add_path(PathRule::literal(
                List::AllowRead,
                Layer::Own,
                &path,
                &format!("{} ({key})", by.display()),
            ));
        }
    }
}

/// What `files`, and the files that they include on any condition, name.
fn paths_named(files: &[PathBuf], root: Option<&Path>, vars: &Vars) -> Vec<Named> {
    const PATH_KEYS: [&str; 6] = [
        "core.hookspath",
        "core.fsmonitor",
        "core.excludesfile",
        "core.attributesfile",
        "commit.template",
        "gpg.ssh.allowedsignersfile",
    ];
    let mut files = files.to_vec();
    let mut named = Vec::new();
    for index in 0..MAX_SETTINGS_FILES {
        let Some(by) = files.get(index).cloned() else {
            break;
        };
        for (key, value) in settings(&by) {
            let is_flag = key == "core.fsmonitor" && value.iter().count() < 2;
            if is_flag || !is_include(&key) && !PATH_KEYS.contains(&&*key) {
                continue;
            }
            let path = match value.strip_prefix("~") {
                Ok(rest) => vars.home.as_ref().map(|home| home.join(rest)),
                Err(_) if value.is_absolute() => Some(value),
                Err(_) if is_include(&key) => by.parent().map(|folder| folder.join(value)),
                Err(_) => root.map(|root| root.join(value)),
            };
            let Some(path) = path.filter(|path| {
                !vars.is_home_or_above(&crate::resolve::real_path(path))
                    && !path.starts_with("/dev")
            }) else {
                continue;
            };
            files.extend(is_include(&key).then(|| path.clone()));
            named.push(Named {
                key,
                path,
                by: by.clone(),
            });
        }
    }
    named
}

fn is_include(key: &str) -> bool {
    key == "include.path" || key.starts_with("includeif.") && key.ends_with(".path")
}

/// A file that git could not read names nothing.
pub fn settings(file: &Path) -> Vec<(String, PathBuf)> {
    let entries =
        git_config::parse(&crate::yaml::read(file).unwrap_or_default()).unwrap_or_default();
    let setting = |entry: &git_config::Entry| {
        Some((
            entry.key(),
            OsStr::from_bytes(entry.value.as_ref().filter(|value| !value.is_empty())?).into(),
        ))
    };
    entries.iter().filter_map(setting).collect()
}
