//! Gives each rule the other names that symlinks give its paths, since verdicts are on canonical ones.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::policy::{Layer, List, PathRule, Pattern, Rule, Segment, Spec, Vars};
use crate::resolve::symlinks::{Disk, Reach};

/// A grant that stopped at a symlink which an agent could have made.
pub struct Unfollowed {
    pub rule: Rule,
    pub link: PathBuf,
    pub end: PathBuf,
}

pub fn add_aliases(spec: &mut Spec, vars: &Vars, disk: &Disk, reach: &Reach) -> Vec<Unfollowed> {
    let mut unfollowed = Vec::new();
    let mut passages = BTreeSet::new();
    for rule in spec
        .paths
        .iter_mut()
        .filter(|rule| rule.list != List::Passage)
    {
        if !rule.list.grants() {
            widen_restriction(rule, vars, disk, reach);
            continue;
        }
        let excepted: Vec<_> = rule
            .except
            .iter()
            .flat_map(|pattern| disk.aliases(pattern, true))
            .collect();
        rule.except
            .extend(excepted.into_iter().map(|(alias, _)| alias));
        let aliases: Vec<_> = rule
            .patterns
            .iter()
            .flat_map(|pattern| disk.aliases(pattern, true))
            .collect();
        for (alias, trail) in aliases {
            if let Some(link) = reach.planted(&trail).map(Path::to_owned) {
                unfollowed.push(Unfollowed {
                    rule: rule.rule.clone(),
                    link,
                    end: trail.end,
                });
                continue;
            }
            rule.patterns.push(alias);
            passages.extend(
                trail
                    .links
                    .into_iter()
                    .filter(|_| rule.layer != Layer::Ceiling),
            );
        }
    }
    // Programs find their way by these spellings, whichever ones the rules use.
    for path in ["HOME", "PWD", "TMPDIR"]
        .iter()
        .filter_map(|name| vars.env.get(OsStr::new(name)))
    {
        passages.extend(disk.follow(path.as_ref()).links);
    }
    for link in passages {
        spec.add_path(PathRule::literal(
            List::Passage,
            Layer::Always,
            &link,
            Spec::OWN_SOURCE,
        ));
    }
    for rule in spec.exec.rules.iter_mut().filter(|rule| rule.by_path) {
        let aliases = rule
            .patterns
            .iter()
            .flat_map(|pattern| disk.aliases(pattern, !rule.allows()));
        let followed =
            aliases.filter(|(_, trail)| !rule.allows() || reach.planted(trail).is_none());
        let followed: Vec<_> = followed.map(|(alias, _)| alias).collect();
        rule.patterns.extend(followed);
    }
    unfollowed
}

fn widen_restriction(rule: &mut PathRule, vars: &Vars, disk: &Disk, reach: &Reach) {
    let mut added = Vec::new();
    for pattern in &rule.patterns {
        // The whole tree cannot be searched for symlinks, but the project's top can.
        let aliases = match (pattern.floats(), &vars.project) {
            (false, _) => disk.aliases(pattern, true),
            (true, Some(project)) => {
                disk.aliases(&pattern.moved(project, &pattern.segments[1..]), true)
            }
            (true, None) => continue,
        };
        for (alias, trail) in aliases {
            if trail
                .links
                .first()
                .is_some_and(|link| rule.except.iter().any(|except| spells_out(except, link)))
            {
                continue;
            }
            added.push(alias);
            // A later symlink on the way could otherwise be pointed elsewhere.
            let later = trail
                .links
                .iter()
                .skip(1)
                .filter(|_| rule.list == List::Protect);
            added.extend(later.map(|link| Pattern {
                below: false,
                ..pattern.moved(link, &[])
            }));
        }
    }
    rule.patterns.extend(added);
    let aliases = rule
        .except
        .iter()
        .flat_map(|pattern| disk.aliases(pattern, false));
    let sound: Vec<_> = aliases
        .filter(|(_, trail)| reach.planted(trail).is_none())
        .map(|(alias, _)| alias)
        .collect();
    rule.except.extend(sound);
}

/// Whether a floating exception, such as `**/.env.example`, has this symlink's very name.
fn spells_out(except: &Pattern, link: &Path) -> bool {
    matches!(except.segments.as_slice(), [Segment::AnyDepth, Segment::Literal(name)] if Some(name.as_os_str()) == link.file_name())
}
