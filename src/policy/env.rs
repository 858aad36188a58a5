//! The environment that the command starts with.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use super::{Document, Layer, Matcher, Pattern, Policy, Problem, Rule, Vars};

#[derive(Debug, Default)]
pub struct EnvSpec {
    pub rules: Vec<EnvRule>,
    pub inject: BTreeMap<String, Injected>,
    /// Whether the managed policy has a `pass_through` list.
    pub(super) bounded: bool,
}

#[derive(Debug)]
pub struct EnvRule {
    pub rule: Rule,
    pub layer: Layer,
    pub strips: bool,
    pub patterns: Vec<Pattern>,
}

#[derive(Debug)]
pub struct Injected {
    pub rule: Rule,
    pub layer: Layer,
    pub value: OsString,
    /// The host's variables that the value is made from.
    pub sources: Vec<OsString>,
}

impl EnvSpec {
    pub(super) fn add(
        &mut self,
        document: &Document,
        layer: Layer,
        vars: &Vars,
    ) -> Result<(), Problem> {
        let env = &document.file.env;
        for (key, names) in [("pass_through", &env.pass_through), ("strip", &env.strip)] {
            for (index, name) in names.iter().flatten().enumerate() {
                let rule = Rule::new(
                    &format!("env.{key}"),
                    name,
                    &document.source(&format!("/env/{key}/{index}")),
                );
                let patterns =
                    Pattern::parse_name(name).map_err(|message| rule.problem(message))?;
                self.rules.push(EnvRule {
                    rule,
                    layer,
                    strips: key == "strip",
                    patterns,
                });
            }
        }
        for (name, text) in &env.inject {
            let rule = Rule::new(
                "env.inject",
                name,
                &document.source(&format!("/env/inject/{name}")),
            );
            if name.is_empty() || name.contains(['=', '\0']) || text.contains('\0') {
                return Err(
                    rule.problem("a name cannot be empty or hold `=`, and nothing can hold NUL")
                );
            }
            if let Some(value) = vars.expand(text).map_err(|message| rule.problem(message))? {
                let sources = Vars::host_variables_in(text).map(Into::into).collect();
                self.inject.insert(
                    name.clone(),
                    Injected {
                        rule,
                        layer,
                        value,
                        sources,
                    },
                );
            }
        }
        self.bounded |= layer == Layer::Ceiling && env.pass_through.is_some();
        Ok(())
    }

    /// Whether the host's variable passes, for a spec that is not compiled yet.
    pub fn would_pass(&self, name: &str) -> bool {
        let path = std::path::Path::new("/").join(name);
        let matches = |rule: &&EnvRule| rule.patterns.iter().any(|it| it.may_reach(&path));
        self.lets_pass(&Vec::from_iter(self.rules.iter().filter(matches)))
    }

    /// `rules` are those that match a name.
    fn lets_pass(&self, rules: &[&EnvRule]) -> bool {
        let listed = |side: usize| rules.iter().any(|rule| rule.layer.sides()[side]);
        !rules.iter().any(|rule| rule.strips) && listed(0) && (!self.bounded || listed(1))
    }

    /// A variable of aixgate's own, which gives way to the policy's.
    pub fn inject_unless_set(&mut self, name: &str, value: OsString, source: &str) {
        self.inject.entry(name.into()).or_insert(Injected {
            rule: Rule::new("env.inject", name, source),
            layer: Layer::Always,
            value,
            sources: Vec::new(),
        });
    }
}

#[derive(Debug)]
pub(super) struct Index(Matcher<usize>);

impl Index {
    pub(super) fn new(spec: &EnvSpec) -> Result<Self, globset::Error> {
        let rules = spec.rules.iter().enumerate();
        Matcher::new(
            rules.flat_map(|(index, rule)| {
                rule.patterns.iter().map(move |pattern| (pattern, index))
            }),
        )
        .map(Self)
    }
}

impl Policy {
    pub fn env_rules(&self, name: &OsStr) -> impl Iterator<Item = &EnvRule> + use<'_> {
        self.env
            .0
            .find(name)
            .marks
            .into_iter()
            .map(|index| &self.spec.env.rules[index])
    }

    /// What passes of the host's variables, then what is injected, in order of name.
    pub fn environment(
        &self,
        host: impl Iterator<Item = (OsString, OsString)>,
    ) -> Vec<(OsString, OsString)> {
        let spec = &self.spec.env;
        let rules = |name: &OsString| self.env_rules(name);
        let passes = |name: &OsString| {
            // The matcher would read a name with a slash as a path.
            !name.as_bytes().contains(&b'/') && spec.lets_pass(&Vec::from_iter(rules(name)))
        };
        let mut environment: BTreeMap<_, _> = host.filter(|(name, _)| passes(name)).collect();
        for (name, injected) in &spec.inject {
            let name = OsString::from(name);
            // Else `inject: {COPY: '${env:TOKEN}'}` would get past the managed policy.
            let is_stripped = |name| rules(name).any(|it| it.strips && it.layer == Layer::Ceiling);
            let is_unlisted = |name| spec.bounded && !rules(name).any(|it| it.layer.sides()[1]);
            let barred = injected.layer != Layer::Ceiling
                && (is_stripped(&name)
                    || injected
                        .sources
                        .iter()
                        .any(|it| is_stripped(it) || is_unlisted(it)));
            if !barred {
                environment.insert(name, injected.value.clone());
            }
        }
        environment.insert("AIXGATE_ACTIVE".into(), "1".into());
        environment.into_iter().collect()
    }
}
