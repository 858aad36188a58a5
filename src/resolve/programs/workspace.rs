//! The folders beside the project that an agent works in: those that its own flags add, and the
//! memory that Claude Code shares between all folders and worktrees of a repository.

use std::path::{Component, Path, PathBuf};

use crate::policy::{Layer, List, PathRule, Spec, Vars};
use crate::resolve::git::checkout::Checkout;
use crate::resolve::place::slug;
use crate::resolve::symlinks::Disk;
use crate::resolve::{Launch, Place, profiles, real_path};

/// How an agent's flag takes more than one folder.
#[derive(Clone, Copy, PartialEq)]
enum Several {
    /// As further arguments, up to the next flag.
    Arguments,
    Commas,
    OnlyByRepeating,
}

const FLAGS: [(&str, &str, Several); 6] = [
    ("claude-code", "--add-dir", Several::Arguments),
    ("codex", "--add-dir", Several::OnlyByRepeating),
    ("gemini", "--include-directories", Several::Commas),
    ("qwen", "--include-directories", Several::Commas),
    ("qwen", "--add-dir", Several::Commas),
    ("copilot", "--add-dir", Several::OnlyByRepeating),
];

/// The user typed these folders, so they count as `--allow-write` does.
pub fn grant_added(spec: &mut Spec, launch: &Launch, vars: &Vars, warnings: &mut Vec<String>) {
    let agent = profiles::agent(launch.name).map(|agent| agent.name);
    let flags = FLAGS.into_iter().filter(|(name, ..)| Some(*name) == agent);
    let args: Vec<_> = launch.args.iter().filter_map(|arg| arg.to_str()).collect();
    let added = flags.flat_map(|(_, flag, several)| {
        (values(&args, flag, several).into_iter()).map(move |named| (flag, named))
    });
    for (flag, named) in added {
        let Some(folder) = spelled_out(named, vars).filter(|folder| folder.is_dir()) else {
            continue;
        };
        match vars.is_home_or_above(&real_path(&folder)) {
            true => warnings.push(format!(
                "{flag} {named} is too wide to be granted unasked; if you mean it, pass --allow-write too"
            )),
            false => spec.add_path(PathRule::literal(List::AllowWrite, Layer::Own, &folder, flag)),
        }
    }
}

fn values<'a>(args: &[&'a str], flag: &str, several: Several) -> Vec<&'a str> {
    let (mut values, mut is_value) = (Vec::new(), false);
    for arg in args.iter().copied().take_while(|arg| *arg != "--") {
        if arg.starts_with('-') {
            is_value = arg == flag;
            values.extend(arg.strip_prefix(flag).and_then(|it| it.strip_prefix('=')));
        } else if is_value {
            values.push(arg);
            is_value = several == Several::Arguments;
        }
    }
    let is_separator = |c| c == ',' && several == Several::Commas;
    let values = values
        .into_iter()
        .flat_map(|value| value.split(is_separator));
    values.filter(|value| !value.is_empty()).collect()
}

/// Absolute and without `..`, as the agents read it. Its symlinks are left to the rules for grants.
fn spelled_out(named: &str, vars: &Vars) -> Option<PathBuf> {
    let full = match Path::new(named).strip_prefix("~") {
        Ok(rest) => vars.home.as_ref()?.join(rest),
        Err(_) => std::path::absolute(named).ok()?,
    };
    let mut path = PathBuf::new();
    for part in full.components() {
        match part {
            Component::ParentDir => drop(path.pop()),
            part => path.push(part),
        }
    }
    Some(path)
}

/// Claude Code files its memory under the main worktree's root, wherever in the repository it runs.
/// The transcripts beside that folder stay hidden.
pub fn grant_memory(spec: &mut Spec, layer: Layer, place: &Place, disk: &Disk) -> Option<()> {
    let checkout = Checkout::at(place.repository.as_ref()?, disk);
    let name = slug(checkout.main_root(disk));
    let projects = place.vars.home.as_ref()?.join(".claude/projects");
    let memory = projects.join(name).join("memory");
    let mut rule = PathRule::literal(
        List::AllowWrite,
        layer,
        &memory,
        "builtin:claude-code (memory)",
    );
    // This ending has the folder made if it is missing.
    rule.entry.path.push_str("/**");
    spec.add_path(rule);
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_agents_way_of_naming_several_folders_is_understood() {
        let found = |line: &'static str, several| {
            values(&Vec::from_iter(line.split(' ')), "--d", several).join(" ")
        };
        let line = "--d a b,c -p x --d=e,f g --dx h -- --d i";
        assert_eq!(found(line, Several::Arguments), "a b,c e,f");
        assert_eq!(found(line, Several::Commas), "a e f");
        assert_eq!(found(line, Several::OnlyByRepeating), "a e,f");
    }
}
