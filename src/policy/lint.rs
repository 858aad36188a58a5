//! Rules that are valid, and probably not what their author meant.

use std::path::Path;

use super::exec::Effect;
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

impl Policy {
    /// Warnings about the rules that do not come with aixgate.
    pub fn lint(&self, vars: &Vars) -> Vec<Problem> {
        let mut found = Vec::new();
        for rule in self
            .spec
            .paths
            .iter()
            .filter(|rule| rule.list > List::ShowStub && is_written(&rule.rule))
        {
            let message = self
                .over_broad(rule, vars)
                .or_else(|| self.shadowed(rule))
                .or_else(|| self.unenforceable(rule, vars));
            found.extend(message.map(|message| rule.rule.problem(message)));
        }
        self.lint_exec(&mut found);
        self.lint_env(&mut found);
        let spec = &self.spec;
        if spec.default.allows {
            found.push(
                spec.default
                    .rule
                    .problem("over-broad: every file that no rule names can be read and changed"),
            );
        }
        found.extend(spec.open_by_mistake());
        found.extend(spec.network.iter().flat_map(|network| network.lint()));
        found
    }

    fn over_broad(&self, rule: &PathRule, vars: &Vars) -> Option<String> {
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
        let opens = |path: &Path| {
            let case = self.case(path, Kind::File);
            case.ruling().access >= Access::Read
                && case.matching().any(|(_, other)| std::ptr::eq(other, rule))
        };
        let home = vars.home.as_ref()?;
        if opens(&home.join("any folder/any file")) || opens(&home.join(".any file")) {
            return Some("over-broad: it opens the home folder, with its tokens and other projects; name what is needed".into());
        }
        let credentials = CREDENTIALS.iter().find(|name| opens(&home.join(name)));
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
    fn shadowed(&self, rule: &PathRule) -> Option<String> {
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
            let case = self.case(&pattern.prefix(), Kind::Dir);
            (is_whole || other.entry.kind == rule.entry.kind)
                && (is_same
                    || is_whole && case.matching().any(|(_, found)| std::ptr::eq(found, other)))
        };
        let first = rule.patterns.first()?;
        // The candidates are those that match the first pattern's own text, taken as a path.
        let case = self.case(&example(first), Kind::File);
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
        if ["/proc", "/dev"]
            .iter()
            .any(|folder| first.prefix().starts_with(folder))
        {
            return Some("unenforceable: the sandbox has a /proc and a /dev of its own, where rules do not apply".into());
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
        let denials: Vec<_> = exec
            .rules
            .iter()
            .filter(|rule| matches!(&rule.effect, Effect::Deny(words) if words.is_empty()))
            .collect();
        for rule in exec.rules.iter().filter(|rule| is_written(&rule.rule)) {
            let text = rule
                .rule
                .name()
                .split([':', ' '])
                .nth(1)
                .unwrap_or_default();
            let denial = denials
                .iter()
                .find(|denial| !rule.patterns.is_empty() && denial.patterns == rule.patterns);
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

    fn lint_env(&self, found: &mut Vec<Problem>) {
        for rule in
            self.spec.env.rules.iter().filter(|rule| {
                !rule.strips && rule.layer != Layer::Ceiling && is_written(&rule.rule)
            })
        {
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
