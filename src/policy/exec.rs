//! Which programs may run, and with which arguments.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use globset::{Candidate, Glob, GlobSet};

use super::spec::Otherwise;
use super::{Document, Fallback, Layer, Matcher, Pattern, Policy, Problem, Rule, Spec, Vars};

#[derive(Debug, Clone, Copy)]
pub struct Program<'a> {
    /// Canonical.
    pub path: &'a Path,
    /// The base names that identify it.
    pub names: &'a [OsString],
    /// The restricted programs that it is a copy of. These paths count only against it.
    pub copy_of: &'a [PathBuf],
    /// The symlinks that it was called through. Anyone can make one, so they too count only against it.
    pub links: &'a [PathBuf],
    /// Then its names count against it, and not for it.
    pub agent_writable: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct ExecRuling<'p> {
    pub allowed: bool,
    pub rule: &'p Rule,
}

/// The programs that the rules name, so that they can be looked for on the machine.
#[derive(Debug, Default)]
pub struct ExecNames {
    pub allow: Vec<Pattern>,
    /// In `deny` and `deny_args`.
    pub restricted: Vec<Pattern>,
    pub restricted_paths: Vec<Pattern>,
}

#[derive(Debug)]
pub struct ExecSpec {
    pub default: Otherwise,
    /// Refuses what the managed policy's allow list leaves out.
    pub ceiling: Option<Rule>,
    pub rules: Vec<ExecRule>,
}

#[derive(Debug)]
pub struct ExecRule {
    pub rule: Rule,
    pub layer: Layer,
    pub effect: Effect,
    /// Whether the patterns are paths rather than names.
    pub by_path: bool,
    pub patterns: Vec<Pattern>,
}

#[derive(Debug)]
pub enum Effect {
    Allow,
    /// Denies if these words are among the arguments, in this order. With none it always does.
    Deny(Vec<Word>),
}

#[derive(Debug)]
pub enum Word {
    Exact(String),
    Glob(Box<GlobSet>),
}

impl Default for ExecSpec {
    fn default() -> Self {
        let default = Otherwise::new("exec.default", Fallback::Allow, Spec::OWN_SOURCE);
        Self {
            default,
            ceiling: None,
            rules: Vec::new(),
        }
    }
}

impl ExecSpec {
    pub(super) fn add(
        &mut self,
        document: &Document,
        layer: Layer,
        vars: &Vars,
    ) -> Result<(), Problem> {
        let exec = &document.file.exec;
        for (key, programs) in [("allow", &exec.allow), ("deny", &exec.deny)] {
            for (index, program) in programs.iter().flatten().enumerate() {
                let rule = Rule::new(
                    &format!("exec.{key}"),
                    program,
                    &document.source(&format!("/exec/{key}/{index}")),
                );
                let effect = if key == "allow" {
                    Effect::Allow
                } else {
                    Effect::Deny(Vec::new())
                };
                self.rules
                    .push(ExecRule::parse(rule, layer, effect, program, vars)?);
            }
        }
        for (program, phrases) in &exec.deny_args {
            for (index, phrase) in phrases.iter().flatten().enumerate() {
                let source = document.source(&format!("/exec/deny_args/{program}/{index}"));
                let rule = Rule::new("deny_args", &format!("{program} {phrase}"), &source);
                let words = words(phrase).map_err(|message| rule.problem(message))?;
                self.rules.push(ExecRule::parse(
                    rule,
                    layer,
                    Effect::Deny(words),
                    program,
                    vars,
                )?);
            }
        }
        let (fallback, place) = match (exec.default, &exec.allow) {
            (Some(fallback), _) => (fallback, "/exec/default"),
            (None, Some(_)) => (Fallback::Deny, "/exec/allow"),
            (None, None) => return Ok(()),
        };
        let source = document.source(place);
        match layer {
            Layer::Own => self.default = Otherwise::new("exec.default", fallback, &source),
            Layer::Ceiling => {
                self.ceiling = (fallback == Fallback::Deny)
                    .then(|| Rule::new("managed", "exec.allow", &source))
            }
            Layer::Untrusted | Layer::Always => {}
        }
        Ok(())
    }

    /// Lets the program at `path`, or those below it, run unless denied.
    pub fn allow_always(&mut self, path: &Path, source: &str) {
        self.rules.push(ExecRule {
            rule: Rule::new("exec.allow", &path.to_string_lossy(), source),
            layer: Layer::Always,
            effect: Effect::Allow,
            by_path: true,
            patterns: vec![Pattern::literal(path, true)],
        });
    }
}

impl ExecRule {
    pub fn allows(&self) -> bool {
        matches!(self.effect, Effect::Allow)
    }

    fn parse(
        mut rule: Rule,
        layer: Layer,
        effect: Effect,
        program: &str,
        vars: &Vars,
    ) -> Result<Self, Problem> {
        let by_path = program.contains('/') || program.starts_with("${");
        let patterns = match by_path {
            true => Pattern::parse(program, vars),
            false if program.contains(' ') => {
                Err("a program's name has no space; arguments go in `deny_args`".into())
            }
            false => Pattern::parse_name(program),
        };
        let patterns = patterns.map_err(|message| rule.problem(message))?;
        rule.spell_out(program);
        Ok(Self {
            rule,
            layer,
            effect,
            by_path,
            patterns,
        })
    }
}

fn words(phrase: &str) -> Result<Vec<Word>, String> {
    if phrase.trim().is_empty() {
        return Err("give the words to refuse, or name the program in `exec.deny`".into());
    }
    let word = |word: &str| match word.contains(['*', '?', '[', '{', '\\']) {
        false => Ok(Word::Exact(word.into())),
        true => Glob::new(word)
            .and_then(|glob| GlobSet::new([glob]))
            .map(|set| Word::Glob(set.into())),
    };
    phrase
        .split_whitespace()
        .map(word)
        .collect::<Result<_, _>>()
        .map_err(|error| error.to_string())
}

fn has_in_order(args: &[OsString], words: &[Word]) -> bool {
    let mut args = args.iter();
    words.iter().all(|word| {
        args.any(|arg| match word {
            Word::Exact(word) => arg == word.as_str(),
            Word::Glob(glob) => glob.is_match_candidate(&Candidate::from_bytes(arg.as_bytes())),
        })
    })
}

#[derive(Debug)]
pub(super) struct Index {
    /// Marked with the rule's index and the alternative.
    names: Matcher<(usize, u16)>,
    paths: Matcher<(usize, u16)>,
}

impl Index {
    pub(super) fn new(spec: &ExecSpec) -> Result<Self, globset::Error> {
        let matcher = |by_path: bool| {
            let rules = spec
                .rules
                .iter()
                .enumerate()
                .filter(|(_, rule)| rule.by_path == by_path);
            Matcher::new(rules.flat_map(|(index, rule)| {
                rule.patterns
                    .iter()
                    .map(move |pattern| (pattern, (index, pattern.alternative)))
            }))
        };
        Ok(Self {
            names: matcher(false)?,
            paths: matcher(true)?,
        })
    }
}

impl Policy {
    /// `args` is without `argv[0]`.
    pub fn judge_exec(&self, program: &Program, args: &[OsString]) -> ExecRuling<'_> {
        let spec = &self.spec.exec;
        let mut marks = self.exec.paths.find(program.path).marks;
        let by_name = program.names.iter().map(|name| self.exec.names.find(name));
        marks.extend(by_name.flat_map(|found| found.marks));
        let paths = program.copy_of.iter().chain(program.links);
        let link_names = program.links.iter().filter_map(|link| link.file_name());
        let against = (paths.flat_map(|path| self.exec.paths.find(path).marks))
            .chain(link_names.flat_map(|name| self.exec.names.find(name).marks));
        marks.extend(against.filter(|(index, _)| !spec.rules[*index].allows()));
        marks.sort_unstable();
        let matching = || {
            marks.iter().rev().map(|&(index, alternative)| {
                let rule = &spec.rules[index];
                (rule, rule.rule.alternative(alternative))
            })
        };
        let denies = |rule: &ExecRule| matches!(&rule.effect, Effect::Deny(words) if has_in_order(args, words));
        if let Some((_, rule)) = matching().find(|(rule, _)| denies(rule)) {
            return ExecRuling {
                allowed: false,
                rule,
            };
        }
        let grant = |side: usize| {
            matching().find(|(rule, _)| {
                rule.allows()
                    && rule.layer.sides()[side]
                    && (rule.by_path || !program.agent_writable)
            })
        };
        match (&spec.ceiling, grant(0)) {
            (Some(rule), _) if grant(1).is_none() => ExecRuling {
                allowed: false,
                rule,
            },
            (_, Some((_, rule))) => ExecRuling {
                allowed: true,
                rule,
            },
            (_, None) => ExecRuling {
                allowed: spec.default.allows,
                rule: &spec.default.rule,
            },
        }
    }

    pub fn exec_is_allow_list(&self) -> bool {
        !self.spec.exec.default.allows || self.spec.exec.ceiling.is_some()
    }

    pub fn exec_names(&self) -> ExecNames {
        let mut names = ExecNames::default();
        for rule in &self.spec.exec.rules {
            let list = match (rule.allows(), rule.by_path) {
                (true, true) => continue,
                (true, false) => &mut names.allow,
                (false, false) => &mut names.restricted,
                (false, true) => &mut names.restricted_paths,
            };
            list.extend_from_slice(&rule.patterns);
        }
        names
    }
}
