//! The variables and files that an agent is set up to use, and that the policy keeps from it.
//!
//! They are only named, never granted: a repository's `.mcp.json` may ask for anything.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use super::moved_state::StateFolders;
use crate::policy::{Access, Kind, Policy, Vars};
use crate::redact::document::{self, Format, Node, json, toml, yaml};
use crate::resolve::real_path;
use crate::sandbox::search_path;

/// `~/.claude.json` grows to tens of megabytes.
const LARGEST_SETTINGS: u64 = 64 << 20;
const MOST_NAMED: usize = 4;

/// By profile: how the agent's own variables start, and its settings. `~/` is the home folder, and
/// any other path is in the project.
const AGENTS: &[(&str, &str, &str)] = &[
    (
        "claude-code",
        "CLAUDE_",
        "~/.claude.json ~/.claude/settings.json .mcp.json .claude/settings.json .claude/settings.local.json",
    ),
    ("codex", "CODEX_", "~/.codex/config.toml .codex/config.toml"),
    (
        "gemini",
        "GEMINI_",
        "~/.gemini/settings.json .gemini/settings.json",
    ),
    (
        "opencode",
        "OPENCODE_",
        "~/.config/opencode/opencode.json ~/.config/opencode/opencode.jsonc opencode.json opencode.jsonc",
    ),
    ("cursor", "CURSOR_", "~/.cursor/mcp.json .cursor/mcp.json"),
    (
        "copilot",
        "COPILOT_",
        "~/.copilot/mcp-config.json ~/.copilot/settings.json .mcp.json .github/mcp.json",
    ),
    ("qwen", "QWEN_", "~/.qwen/settings.json .qwen/settings.json"),
    (
        "pi",
        "PI_",
        "~/.pi/agent/mcp.json ~/.pi/agent/models.json .pi/mcp.json",
    ),
    ("goose", "GOOSE_", "~/.config/goose/config.yaml"),
    (
        "amp",
        "AMP_",
        "~/.config/amp/settings.json .amp/settings.json",
    ),
];

/// The keys, in any agent's settings, that name servers, providers and commands.
const SECTIONS: &str = "mcpServers mcp_servers mcp amp.mcpServers extensions \
    model_providers modelProviders provider providers otel \
    env hooks statusLine notify apiKeyHelper otelHeadersHelper awsAuthRefresh awsCredentialExport";

/// A cloud's login opens far more than a model, so no profile passes it on unasked.
struct Cloud {
    name: &'static str,
    /// Any of these makes an agent use it.
    switches: &'static [&'static str],
    /// With any of these, it needs no more.
    logins: &'static [&'static str],
    /// In the home folder.
    login_file: &'static str,
    remedy: &'static str,
}

const CLOUDS: [Cloud; 2] = [
    Cloud {
        name: "Bedrock",
        switches: &["CLAUDE_CODE_USE_BEDROCK"],
        logins: &[
            "AWS_BEARER_TOKEN_BEDROCK",
            "AWS_SECRET_ACCESS_KEY",
            "CLAUDE_CODE_SKIP_BEDROCK_AUTH",
        ],
        login_file: ".aws/config",
        remedy: "export AWS_BEARER_TOKEN_BEDROCK, or export short-lived keys and add --env 'AWS_*'",
    },
    Cloud {
        name: "Vertex",
        switches: &["CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI"],
        logins: &[
            "GOOGLE_APPLICATION_CREDENTIALS",
            "GOOGLE_API_KEY",
            "CLAUDE_CODE_SKIP_VERTEX_AUTH",
        ],
        login_file: ".config/gcloud/application_default_credentials.json",
        remedy: "name the key file of an account that can only call models in GOOGLE_APPLICATION_CREDENTIALS, \
            and add --env GOOGLE_APPLICATION_CREDENTIALS --allow-read FILE --reveal FILE",
    },
];

/// What one settings file names.
#[derive(Default)]
struct Named {
    variables: BTreeSet<String>,
    paths: BTreeSet<PathBuf>,
    /// The variables that it sets itself.
    set: Vec<(OsString, OsString)>,
}

struct Run<'a> {
    policy: &'a Policy,
    vars: &'a Vars,
    home: &'a Path,
    passed: Vec<(OsString, OsString)>,
}

/// A warning for each thing that the agent of this built-in profile will miss.
pub fn unmet(profile: &str, policy: &Policy, vars: &Vars) -> Vec<String> {
    let agent = AGENTS.iter().find(|(name, ..)| *name == profile);
    let (Some((_, prefix, files)), Some(home)) = (agent, &vars.home) else {
        return Vec::new();
    };
    let passed = policy.environment(vars.env.clone().into_iter());
    let state = StateFolders::given(home, &passed);
    let mut run = Run {
        policy,
        vars,
        home,
        passed,
    };
    let own = vars.env.keys().filter_map(|name| name.to_str());
    let own = own.filter(|name| name.starts_with(prefix)).map(Into::into);
    let mut warnings = Vec::from_iter(run.dropped("the agent may use", &own.collect()));
    for name in files.split(' ') {
        let file = match name.strip_prefix("~/") {
            Some(usual) => Some(state.path(usual)),
            None => vars.project.as_ref().map(|project| project.join(name)),
        };
        let Some((settings, file)) = file.and_then(|file| Some((read(&file)?, file))) else {
            continue;
        };
        let mut named = Named::default();
        run.gather(&settings, &mut named);
        run.passed.append(&mut named.set);
        let names = format!("{} names", file.display());
        warnings.extend(run.dropped(&names, &named.variables));
        warnings.extend(run.hidden(&names, &named.paths));
    }
    warnings.extend(CLOUDS.iter().filter_map(|cloud| run.lacks_login(cloud)));
    warnings
}

/// The agent reports a file that it cannot read, and better than we could.
fn read(file: &Path) -> Option<Node> {
    let bytes = crate::nofollow::read(&real_path(file), LARGEST_SETTINGS).ok()?;
    let text = document::text(&bytes).ok()?;
    match Format::of(file.file_name()?)? {
        Format::Toml => toml::parse(text),
        Format::Yaml => yaml::parse(text),
        _ => json::parse_with_comments(text),
    }
    .ok()
}

fn entries(node: &Node) -> &[(String, Node)] {
    match node {
        Node::Map(entries) => entries,
        _ => &[],
    }
}

impl Run<'_> {
    fn gather(&self, settings: &Node, named: &mut Named) {
        for (key, value) in entries(settings) {
            if SECTIONS.split(' ').any(|section| section == key) {
                self.gather_below(key, value, named);
            }
            for (name, inner) in entries(value) {
                let is_here = || (self.policy.spec().project_names.iter()).any(|it| it == name);
                match (key.as_str(), inner) {
                    ("projects", _) if is_here() => self.gather(inner, named),
                    ("env", Node::Text(text)) => named.set.push((name.into(), text.into())),
                    _ => {}
                }
            }
        }
    }

    /// `key` is the nearest one above `node`.
    fn gather_below(&self, key: &str, node: &Node, named: &mut Named) {
        match node {
            Node::Text(text) => {
                // A bare name is how `env_key`, `env_vars` and their kin give a variable.
                let names = referenced_variables(text).chain([text.as_str()]);
                let is_set = |name: &&str| self.vars.env.contains_key(OsStr::new(name));
                named.variables.extend(names.filter(is_set).map(Into::into));
                named.paths.extend(self.paths_in(key, text));
            }
            Node::List(items) => (items.iter()).for_each(|it| self.gather_below(key, it, named)),
            Node::Map(entries) if !entries.iter().any(is_switched_off) => {
                (entries.iter()).for_each(|(key, it)| self.gather_below(key, it, named))
            }
            _ => {}
        }
    }

    /// `text` may be one path or a command line.
    fn paths_in(&self, key: &str, text: &str) -> Vec<PathBuf> {
        let words = shlex::split(text).unwrap_or_default();
        let spelled_out = |word: &str| {
            let from_home = ["~/", "$HOME/", "${HOME}/"].map(|it| word.strip_prefix(it));
            match from_home.into_iter().flatten().next() {
                Some(rest) => Some(self.home.join(rest)),
                None => word.starts_with('/').then(|| word.into()),
            }
        };
        let all = words.iter().map(String::as_str).chain([text]);
        let mut paths = Vec::from_iter(all.filter_map(spelled_out));
        if let ("command" | "cmd", Some(program)) = (key, words.first()) {
            let path = self.vars.env.get(OsStr::new("PATH"));
            let folders = search_path::folders(path.map(OsString::as_os_str));
            paths.extend(search_path::find(program.as_ref(), &folders));
        }
        paths
    }

    fn value(&self, name: &str) -> Option<&OsStr> {
        let found = self.passed.iter().rfind(|(it, _)| it == name);
        found.map(|(_, value)| value.as_os_str())
    }

    /// A variable that the user strips by name is no surprise.
    fn dropped(&self, names: &str, variables: &BTreeSet<String>) -> Option<String> {
        let is_stripped = |name: &str| self.policy.env_rules(name.as_ref()).any(|it| it.strips);
        let is_dropped = |name: &&String| self.value(name).is_none() && !is_stripped(name);
        let list = listed(variables.iter().filter(is_dropped).cloned())?;
        Some(format!(
            "{names} {list}, which the policy does not pass on; to give the agent a variable, add --env NAME"
        ))
    }

    /// Nor is a file that a rule of the user's hides.
    fn hidden(&self, names: &str, paths: &BTreeSet<PathBuf>) -> Option<String> {
        let is_hidden = |path: &PathBuf| {
            let kind = if path.is_dir() { Kind::Dir } else { Kind::File };
            let ruling = self.policy.judge(path, kind);
            let is_the_sandboxs_own = ["/dev", "/proc"].iter().any(|it| path.starts_with(it));
            ruling.access <= Access::Passage
                && (ruling.read.is_default() || ruling.read.is_built_in())
                && !is_the_sandboxs_own
                && !["/", "/tmp"].iter().any(|it| path == *it)
        };
        let real = paths.iter().filter_map(|path| path.canonicalize().ok());
        let list = listed(real.filter(is_hidden).map(|it| it.display().to_string()))?;
        Some(format!(
            "{names} {list}, which the policy hides; `aixgate why PATH` says what would allow a path"
        ))
    }

    fn lacks_login(&self, cloud: &Cloud) -> Option<String> {
        let is_on = |name: &&str| {
            (self.value(name))
                .is_some_and(|value| !["", "0", "false"].iter().any(|off| value == *off))
        };
        let file = self
            .policy
            .judge(&self.home.join(cloud.login_file), Kind::File);
        let has_login = cloud.logins.iter().any(is_on) || file.access >= Access::Read;
        (cloud.switches.iter().any(is_on) && !has_login).then(|| {
            format!(
                "the agent is set up for {}, and your login for that cloud is kept from it; {}",
                cloud.name, cloud.remedy
            )
        })
    }
}

fn is_switched_off((key, value): &(String, Node)) -> bool {
    matches!(
        (key.as_str(), value),
        ("enabled", Node::Bool(false)) | ("disabled", Node::Bool(true))
    )
}

/// The names in `$NAME`, `${NAME}`, `${NAME:-default}`, `${env:NAME}` and `{env:NAME}`.
fn referenced_variables(text: &str) -> impl Iterator<Item = &str> {
    let after_dollar = text.split('$').skip(1).map(|it| it.trim_start_matches('{'));
    let starts = after_dollar.chain(text.split("{env:").skip(1));
    starts.filter_map(|it| {
        it.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
    })
}

fn listed(items: impl Iterator<Item = String>) -> Option<String> {
    let items = Vec::from_iter(BTreeSet::from_iter(items));
    let (first, others) = items.split_at(items.len().min(MOST_NAMED));
    match others.len() {
        0 => (!first.is_empty()).then(|| first.join(", ")),
        more => Some(format!("{} and {more} more", first.join(", "))),
    }
}
