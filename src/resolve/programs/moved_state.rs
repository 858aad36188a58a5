//! Variables such as `CLAUDE_CONFIG_DIR`, which move an agent's state to another folder.
//!
//! Profiles and users write their rules for the usual folder. Here those rules follow the state.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use crate::policy::{EnvRule, Layer, PathRule, Pattern, Rule, Segment, Spec, Vars};
use crate::resolve::real_path;

struct Movable {
    profile: &'static str,
    variable: &'static str,
    /// In the home folder.
    usual: &'static str,
    /// What the agent adds to the variable's value.
    suffix: Option<&'static str>,
}

const MOVABLE: [Movable; 6] = [
    movable("claude-code", "CLAUDE_CONFIG_DIR", ".claude"),
    movable("codex", "CODEX_HOME", ".codex"),
    movable("copilot", "COPILOT_HOME", ".copilot"),
    movable("pi", "PI_CODING_AGENT_DIR", ".pi/agent"),
    movable("qwen", "QWEN_HOME", ".qwen"),
    Movable {
        suffix: Some(".gemini"),
        ..movable("gemini", "GEMINI_CLI_HOME", ".gemini")
    },
];

const fn movable(profile: &'static str, variable: &'static str, usual: &'static str) -> Movable {
    Movable {
        profile,
        variable,
        usual,
        suffix: None,
    }
}

impl Movable {
    fn folder(&self, value: &OsStr) -> PathBuf {
        let mut folder = PathBuf::from_iter(Path::new(value).components());
        folder.extend(self.suffix);
        folder
    }

    /// `None` if the variable is not set. An error says why its folder cannot be granted.
    fn chosen(&self, vars: &Vars) -> Option<Result<PathBuf, &'static str>> {
        let value = vars.env.get(OsStr::new(self.variable))?;
        let folder = self.folder(Some(value).filter(|it| !it.is_empty())?);
        if !folder.is_absolute() || folder.iter().any(|name| name == "..") {
            return Some(Err("it is not an absolute path without `..`"));
        }
        let real = real_path(&folder);
        let holds_project = vars.project.iter().any(|it| it.starts_with(&real));
        Some(match vars.is_home_or_above(&real) || holds_project {
            true => Err("that folder holds your home folder or the project"),
            false => Ok(folder),
        })
    }
}

/// Where the agents of one run keep their state.
#[derive(Default)]
pub struct StateFolders {
    home: PathBuf,
    /// The usual folder, and the one in its place.
    moved: Vec<(&'static str, PathBuf)>,
}

impl StateFolders {
    /// For a command that gets these variables.
    pub fn given(home: &Path, passed: &[(OsString, OsString)]) -> Self {
        let moved = MOVABLE.iter().filter_map(|it| {
            let (_, value) = passed.iter().find(|(name, _)| name == it.variable)?;
            (!value.is_empty()).then(|| (it.usual, it.folder(value)))
        });
        Self {
            home: home.to_owned(),
            moved: moved.collect(),
        }
    }

    /// `usual` is a path from the home folder, such as `.codex/config.toml`.
    pub fn path(&self, usual: &str) -> PathBuf {
        for (from, to) in &self.moved {
            if let Ok(rest) = Path::new(usual).strip_prefix(from) {
                return to.iter().chain(rest).collect();
            } else if lies_beside(usual, from) {
                return to.join(usual);
            }
        }
        self.home.join(usual)
    }
}

/// `~/.claude.json` and its drafts lie beside the usual folder, but inside a moved one.
fn lies_beside(name: &str, usual: &str) -> bool {
    usual == ".claude" && name.starts_with(".claude.json")
}

/// Every folder that a variable names, whichever agent runs.
pub fn named_folders(vars: &Vars) -> Vec<PathBuf> {
    let folders = MOVABLE.iter().filter_map(|it| it.chosen(vars)?.ok());
    folders.map(|folder| real_path(&folder)).collect()
}

/// Restrictions cover both folders. Grants move only if the agent will get the variable.
pub fn follow(spec: &mut Spec, vars: &Vars, warnings: &mut Vec<String>) -> StateFolders {
    let Some(home) = &vars.home else {
        return StateFolders::default();
    };
    let mut moved = Vec::new();
    for movable in &MOVABLE {
        let Movable {
            variable, usual, ..
        } = *movable;
        let Some(chosen) = movable.chosen(vars) else {
            continue;
        };
        let is_passed = spec.env.would_pass(variable);
        match chosen {
            Ok(to) => {
                let from = home.join(usual);
                Move {
                    movable,
                    from,
                    to: &to,
                }
                .apply(spec, is_passed);
                moved.extend(is_passed.then_some((usual, to)));
            }
            Err(cause) if is_passed => {
                warnings.push(format!(
                    "{variable} is not passed on, so the agent will use ~/{usual}: {cause}"
                ));
                spec.env.rules.push(EnvRule {
                    rule: Rule::new("env.strip", variable, Spec::OWN_SOURCE),
                    layer: Layer::Always,
                    strips: true,
                    patterns: vec![Pattern::literal(variable.as_ref(), false)],
                });
            }
            Err(_) => {}
        }
    }
    StateFolders {
        home: home.clone(),
        moved,
    }
}

struct Move<'a> {
    movable: &'a Movable,
    from: PathBuf,
    to: &'a Path,
}

impl Move<'_> {
    fn apply(&self, spec: &mut Spec, is_passed: bool) {
        for rule in &mut spec.paths {
            if !rule.list.grants() {
                self.restrict(rule);
            } else if is_passed && rule.layer != Layer::Ceiling {
                self.grant(rule);
            }
        }
        if !is_passed {
            return;
        }
        for rule in spec.exec.rules.iter_mut().filter(|it| it.by_path) {
            if self.is_the_agents(&rule.rule) || !rule.allows() {
                rule.patterns.extend(self.moved(&rule.patterns));
            }
        }
        for injected in spec.env.inject.values_mut() {
            if let Ok(rest) = Path::new(&injected.value).strip_prefix(&self.from)
                && self.is_the_agents(&injected.rule)
            {
                injected.value = self.to.join(rest).into();
            }
        }
    }

    fn grant(&self, rule: &mut PathRule) {
        let moved = self.moved(&rule.patterns);
        // The usual folder may belong to another account of the user's.
        if self.is_the_agents(&rule.rule) {
            rule.patterns
                .retain(|it| self.rest(it).is_none() && !self.is_beside(it));
        }
        rule.patterns.extend(moved);
        rule.except.extend(self.moved(&rule.except));
    }

    fn restrict(&self, rule: &mut PathRule) {
        let moved = self.moved(&rule.patterns);
        // Or pointing the variable at a folder could except it from somebody else's rule.
        let is_built_in = rule.rule.is_built_in() && rule.layer != Layer::Ceiling;
        if is_built_in || moved.len() == rule.patterns.len() {
            rule.except.extend(self.moved(&rule.except));
        }
        // The rule on all else in the usual folder would take in a moved folder that lies there.
        if self.is_the_agents(&rule.rule) && self.to.starts_with(&self.from) {
            rule.patterns.retain(|it| self.rest(it).is_none());
        }
        rule.patterns.extend(moved);
    }

    fn is_the_agents(&self, rule: &Rule) -> bool {
        rule.source()
            .split([':', ' '])
            .take(2)
            .eq(["builtin", self.movable.profile])
    }

    fn moved(&self, patterns: &[Pattern]) -> Vec<Pattern> {
        let moved = |it: &Pattern| Some(it.moved(self.to, self.rest(it)?));
        patterns.iter().filter_map(moved).collect()
    }

    /// What follows the usual folder, if the pattern starts there.
    fn rest<'p>(&self, pattern: &'p Pattern) -> Option<&'p [Segment]> {
        let start = Pattern::literal(&self.from, false).segments;
        pattern.segments.strip_prefix(&start[..])
    }

    fn is_beside(&self, pattern: &Pattern) -> bool {
        let name = match pattern.segments.last() {
            Some(Segment::Literal(name)) => name.to_str().unwrap_or_default(),
            Some(Segment::Wild(glob)) => glob.glob(),
            _ => "",
        };
        lies_beside(name, self.movable.usual)
    }
}
