//! Rules that are valid, and probably not what their author meant.

mod effect;

use std::cell::Cell;
use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::exec::Effect;
use super::files::Case;
use super::{Access, Kind, Layer, List, PathRule, Pattern, Policy, Problem, Rule, Segment, Vars};

/// Below the home folder, what would hand over an account.
const CREDENTIALS: [&str; 4] = [
    ".npmrc",
    ".ssh/deploy",
    ".aws/config",
    ".mozilla/firefox/profiles.ini",
];
const SECRET_VARIABLES: [&str; 2] = ["AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN"];
/// Whoever can talk to these can run commands outside the sandbox.
const COMMANDING_SOCKETS: [&str; 5] = [
    "docker.sock",
    "podman.sock",
    "containerd.sock",
    "bus",
    "system_bus_socket",
];
const SHELL_BUILT_INS: [&str; 8] = [
    "cd", "eval", "exec", "export", "source", "echo", "printf", "kill",
];

/// How many comparisons of one rule with another are made. It takes thousands of wildcards to run out.
const MOST_COMPARISONS: usize = 4_000_000;

/// Bounds the checks that compare each rule with all the others.
struct Budget {
    left: Cell<usize>,
    /// Any path may have to be tried against each of the patterns that have a wildcard.
    wildcards: usize,
}

impl Budget {
    fn new(policy: &Policy) -> Self {
        let patterns = policy
            .spec
            .paths
            .iter()
            .flat_map(|it| it.patterns.iter().chain(&it.except));
        let is_wild = |it: &&Pattern| it.segments.iter().any(|it| matches!(it, Segment::Wild(_)));
        Self {
            left: Cell::new(MOST_COMPARISONS),
            wildcards: patterns.filter(is_wild).count(),
        }
    }

    /// False once the budget is spent.
    fn spend(&self, comparisons: usize) -> bool {
        self.left.set(self.left.get().saturating_sub(comparisons));
        self.left.get() > 0
    }

    fn case<'p>(&self, policy: &'p Policy, path: &Path, kind: Kind) -> Option<Case<'p>> {
        let case = self
            .spend(self.wildcards)
            .then(|| policy.case(path, kind))?;
        // A rule that matches is looked at several times over.
        self.spend(8 * case.matching().count()).then_some(case)
    }
}

/// The rules that open one path.
type Openers = HashSet<*const PathRule>;

impl Policy {
    /// Warnings about the rules that do not come with aixgate.
    pub fn lint(&self, vars: &Vars) -> Vec<Problem> {
        let mut found = Vec::new();
        let budget = Budget::new(self);
        let in_home = ["any folder/any file", ".any file"]
            .into_iter()
            .chain(CREDENTIALS);
        let openers: HashMap<_, _> = in_home
            .filter_map(|name| Some((name, self.openers(&vars.home.as_ref()?.join(name)))))
            .collect();
        for rule in self
            .spec
            .paths
            .iter()
            .filter(|rule| rule.list > List::ShowStub && is_written(&rule.rule))
        {
            let message = self
                .over_broad(rule, vars, &openers)
                .or_else(|| self.shadowed(rule, &budget))
                .or_else(|| self.unenforceable(rule, vars));
            found.extend(message.map(|message| rule.rule.problem(message)));
        }
        self.lint_exec(&mut found);
        self.lint_env(&mut found, &budget);
        let spec = &self.spec;
        if spec.default.allows {
            found.push(
                spec.default
                    .rule
                    .problem("over-broad: every file that no rule names can be read and changed"),
            );
        }
        found.extend(spec.open_by_mistake());
        if let Some(network) = &spec.network {
            found.extend(network.lint(&|comparisons| budget.spend(comparisons)));
        }
        if !budget.spend(0) {
            let message = "the rules are too many to compare each with all the others, so some that are shadowed may not be named";
            found.push(Problem::new(&spec.name, message));
        }
        found
    }

    fn openers(&self, path: &Path) -> Openers {
        let case = self.case(path, Kind::File);
        let is_open = case.ruling().access >= Access::Read;
        let rules = case.matching().filter(|_| is_open);
        rules.map(|(_, rule)| std::ptr::from_ref(rule)).collect()
    }

    fn over_broad(
        &self,
        rule: &PathRule,
        vars: &Vars,
        openers: &HashMap<&str, Openers>,
    ) -> Option<String> {
        if !rule.list.grants() || rule.layer == Layer::Ceiling {
            return None;
        }
        if rule.list == List::Socket {
            let commands = COMMANDING_SOCKETS
                .iter()
                .any(|name| Path::new(&rule.entry.path).ends_with(name));
            return commands.then(|| {
                "over-broad: through this socket the agent can run anything outside the sandbox"
                    .into()
            });
        }
        if rule.patterns.iter().any(Pattern::floats) {
            return Some("over-broad: a leading `**/` matches on the whole machine; start it with `${PROJECT}/`".into());
        }
        let opens = |name: &str| {
            openers
                .get(name)
                .is_some_and(|it| it.contains(&std::ptr::from_ref(rule)))
        };
        let home = vars.home.as_ref()?;
        if opens("any folder/any file") || opens(".any file") {
            return Some("over-broad: it opens the home folder, with its tokens and other projects; name what is needed".into());
        }
        let credentials = CREDENTIALS.iter().find(|name| opens(name));
        let is_deliberate = rule.patterns.iter().any(|pattern| {
            CREDENTIALS
                .iter()
                .any(|name| pattern.prefix() == home.join(name))
        });
        let folder = Path::new(credentials.filter(|_| !is_deliberate)?)
            .iter()
            .next()?;
        Some(format!(
            "over-broad: it opens ~/{}, which holds credentials",
            folder.display()
        ))
    }

    /// Said only where it is certain: one stronger rule, without exceptions, covers every pattern.
    fn shadowed(&self, rule: &PathRule, budget: &Budget) -> Option<String> {
        if rule.list == List::Deny {
            return None;
        }
        let beats = |other: &&PathRule| match (other.list, rule.list) {
            _ if other.list <= rule.list || !other.except.is_empty() || other.is_checked() => false,
            (List::Deny, _)
            | (List::Redact, List::AllowRead | List::AllowWrite | List::Protect)
            | (List::Protect, List::AllowWrite) => true,
            _ => false,
        };
        let covers = |other: &PathRule, pattern: &Pattern| {
            let (is_same, is_whole) = (
                other
                    .patterns
                    .iter()
                    .any(|own| own.segments == pattern.segments),
                other.entry.kind.is_none(),
            );
            let is_below = || {
                let case = budget.case(self, &pattern.prefix(), Kind::Dir);
                case.is_some_and(|case| {
                    case.matching().any(|(_, found)| std::ptr::eq(found, other))
                })
            };
            (is_whole || other.entry.kind == rule.entry.kind) && (is_same || is_whole && is_below())
        };
        let first = rule.patterns.first()?;
        // The candidates are those that match the first pattern's own text, taken as a path.
        let case = budget.case(self, &example(first), Kind::File)?;
        let mut stronger = case.matching().map(|(_, other)| other).filter(beats);
        let other =
            stronger.find(|other| rule.patterns.iter().all(|pattern| covers(other, pattern)))?;
        Some(format!(
            "shadowed: `{}` ({}) comes first; give that rule an `except`, or remove this one",
            other.rule.name(),
            other.rule.source()
        ))
    }

    fn unenforceable(&self, rule: &PathRule, vars: &Vars) -> Option<String> {
        let text = &rule.entry.path;
        let Some(first) = rule.patterns.first() else {
            let lasts = !text.contains("${SESSION_TMP}");
            return lasts.then(|| match rule.list {
                List::Socket => "no such socket is open here, so the rule has no effect".into(),
                _ => "it needs a project or a variable that has no usable value here, so it has no effect".into(),
            });
        };
        if first.prefix().starts_with("/dev") && rule.list == List::AllowWrite {
            return None;
        } else if super::Explanation::is_the_sandboxs_own(&first.prefix()) {
            return Some("unenforceable: the sandbox has a /proc and a /dev of its own, where only `allow_write` of a device applies".into());
        }
        if rule.list.grants() {
            let holds_project = |direct: &&super::Direct| {
                direct.rule == rule.rule
                    && vars
                        .project
                        .as_ref()
                        .is_some_and(|project| direct.path.starts_with(project))
            };
            let direct = self.direct.iter().find(holds_project)?;
            return Some(format!(
                "unenforceable: rules that start with `**/`, such as those for `.env`, do not reach into {}",
                direct.path.display()
            ));
        }
        let at_top_only = !text.contains('/') && text.starts_with('*') && text != "**";
        at_top_only.then(|| format!("it matches only at the project's top; for any depth write '**/{text}', else './{text}'"))
    }

    fn lint_exec(&self, found: &mut Vec<Problem>) {
        let exec = &self.spec.exec;
        let denials: HashMap<_, _> = (exec.rules.iter().rev())
            .filter(|rule| matches!(&rule.effect, Effect::Deny(words) if words.is_empty()))
            .filter_map(|rule| Some((&rule.patterns.first()?.segments, rule)))
            .collect();
        for rule in exec.rules.iter().filter(|rule| is_written(&rule.rule)) {
            let text = rule
                .rule
                .name()
                .split([':', ' '])
                .nth(1)
                .unwrap_or_default();
            let denial = (rule.patterns.first())
                .and_then(|first| denials.get(&first.segments))
                .filter(|denial| denial.patterns == rule.patterns);
            let message = match denial {
                Some(denial) if rule.allows() => format!(
                    "shadowed: `{}` ({}) comes first",
                    denial.rule.name(),
                    denial.rule.source()
                ),
                _ if rule.allows() && text == "*" => "over-broad: it allows every program".into(),
                _ if rule.allows() && !self.exec_is_allow_list() => {
                    "shadowed: `exec.default` is allow, so every program may run".into()
                }
                _ if !rule.allows() && SHELL_BUILT_INS.contains(&text) => {
                    "unenforceable: shells have this built in, and start no program for it".into()
                }
                _ => continue,
            };
            found.push(rule.rule.problem(message));
        }
    }

    fn lint_env(&self, found: &mut Vec<Problem>, budget: &Budget) {
        let patterns = self.spec.env.rules.iter().flat_map(|rule| &rule.patterns);
        let wildcards = patterns.filter(|it| !it.is_literal()).count();
        for rule in
            self.spec.env.rules.iter().filter(|rule| {
                !rule.strips && rule.layer != Layer::Ceiling && is_written(&rule.rule)
            })
        {
            if !budget.spend(wildcards * (1 + 2 * SECRET_VARIABLES.len())) {
                return;
            }
            let stripper =
                |name: &Path| self.env_rules(name.as_os_str()).find(|other| other.strips);
            let leaks = |name: &&&str| {
                stripper(name.as_ref()).is_none()
                    && self
                        .env_rules(name.as_ref())
                        .any(|other| std::ptr::eq(other, rule))
            };
            let message = match rule.patterns.as_slice() {
                [name] if name.is_literal() => stripper(&name.prefix()).map(|other| {
                    format!(
                        "shadowed: `{}` ({}) comes first",
                        other.rule.name(),
                        other.rule.source()
                    )
                }),
                _ => SECRET_VARIABLES
                    .iter()
                    .find(leaks)
                    .map(|name| format!("over-broad: it passes secrets such as {name}")),
            };
            found.extend(message.map(|message| rule.rule.problem(message)));
        }
    }
}

fn is_written(rule: &Rule) -> bool {
    // A rule that git's settings gave rise to ends with the key.
    !rule.is_built_in() && !rule.source().ends_with(')')
}

fn example(pattern: &Pattern) -> std::path::PathBuf {
    let names = pattern.segments.iter().map(|segment| match segment {
        Segment::Literal(name) => name.as_os_str(),
        Segment::Wild(glob) => glob.glob().as_ref(),
        Segment::AnyDepth => "**".as_ref(),
    });
    std::iter::once("/".as_ref()).chain(names).collect()
}
