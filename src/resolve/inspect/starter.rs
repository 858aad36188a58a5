//! The first policy of a project.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::policy::credentials::credential_for_git;
use crate::policy::{Access, Kind, Policy};
use crate::resolve::credentials::is_available;
use crate::resolve::git::settings::entries;

struct Ecosystem {
    name: &'static str,
    markers: &'static [&'static str],
    /// Settings that choose where its tools fetch code, or what they run.
    protect: &'static [&'static str],
    /// Entries of `deny_args` that stop a release.
    publishing: &'static [&'static str],
}

const ECOSYSTEMS: [Ecosystem; 6] = [
    Ecosystem {
        name: "Rust",
        markers: &["Cargo.toml"],
        protect: &[".cargo/{config,config.toml}"],
        publishing: &["cargo: [publish]"],
    },
    Ecosystem {
        name: "Node",
        markers: &["package.json"],
        protect: &[".{npmrc,yarnrc,yarnrc.yml,pnpmfile.cjs}"],
        publishing: &["npm: [publish]", "pnpm: [publish]", "yarn: [publish]"],
    },
    Ecosystem {
        name: "Python",
        markers: &["pyproject.toml", "setup.py", "requirements.txt", "Pipfile"],
        protect: &["{uv.toml,.pre-commit-config.yaml}"],
        publishing: &["twine: [upload]", "uv: [publish]", "poetry: [publish]"],
    },
    Ecosystem {
        name: "Go",
        markers: &["go.mod", "go.work"],
        protect: &[".goreleaser.{yml,yaml}"],
        publishing: &["goreleaser: [release]"],
    },
    Ecosystem {
        name: "Java",
        markers: &["pom.xml", "build.gradle", "build.gradle.kts"],
        protect: &["{.mvn,gradle/wrapper,mvnw,gradlew}"],
        publishing: &["mvn: [deploy]", "gradle: ['publish*']"],
    },
    Ecosystem {
        name: "Ruby",
        markers: &["Gemfile"],
        protect: &[".bundle/config"],
        publishing: &["gem: [push]"],
    },
];

/// The policy's text, and the kinds of project that were found.
pub fn starter(project: &Path) -> (String, Vec<&'static str>) {
    let is_here = |ecosystem: &&Ecosystem| {
        ecosystem
            .markers
            .iter()
            .any(|marker| project.join(marker).exists())
    };
    let found: Vec<_> = ECOSYSTEMS.iter().filter(is_here).collect();
    let (mut protect, mut publishing) = (String::new(), String::new());
    for Ecosystem {
        name,
        protect: globs,
        publishing: entries,
        ..
    } in &found
    {
        protect.extend(
            globs
                .iter()
                .map(|glob| format!("    - '{glob}'  # {name}\n")),
        );
        publishing.extend(entries.iter().map(|entry| format!("    {entry}\n")));
    }
    let name = project.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"._-".contains(c), "-");
    let credentials = match suggested_credentials(project).as_slice() {
        [] => "github".into(),
        names => format!("'{}'", names.join("', '")),
    };
    let text = format!(
        "\
# What an agent may do in this project. See the effect with `aixgate policy explain PATH`.
# Restrictions apply to everyone at once. After adding anything else, run `aixgate policy trust`.
profile: '{name}'
extends: auto  # the agent's own profile: the project and toolchains, without .env files and keys

filesystem:
  # Never changed, as these run later, outside the sandbox.
  protect:
    - .github/workflows/**
{protect}  # Read as a stub, with every value masked.
  # redact: [config/secrets.yml]
  # Absent.
  # deny: [customer-data/**]
  # Outside the project.
  # allow_read: [~/src/shared-library/**]

exec:
  deny_args:
    git: ['push --force', 'push -f']
{publishing}
# env:
#   pass_through: [DATABASE_URL]

# Logins of yours that an agent may use, and never sees.
# credentials: [{credentials}]
"
    );
    (text, found.iter().map(|ecosystem| ecosystem.name).collect())
}

/// The built-in credentials for the project's git servers, and for the registries that it installs
/// from and the user has a login for.
pub fn suggested_credentials(project: &Path) -> Vec<String> {
    let settings = entries(&project.join(".git/config")).into_iter();
    let urls = settings.filter(|(key, _)| key.starts_with("remote.") && key.ends_with(".url"));
    let mut names = Vec::from_iter(urls.filter_map(|(_, url)| credential_for_git(url.to_str()?)));
    for (kind, name) in [("Node", "npm"), ("Python", "pypi")] {
        let ecosystem = ECOSYSTEMS.iter().filter(|it| it.name == kind);
        let mut markers = ecosystem.flat_map(|it| it.markers);
        if markers.any(|it| project.join(it).exists()) && is_available(name) {
            names.push(name.into());
        }
    }
    names.sort();
    names.dedup();
    names
}

/// The files that git tracks and the policy keeps from the agent. None without git.
pub fn tracked_secrets(policy: &Policy, project: &Path) -> Vec<PathBuf> {
    // The repository's own settings could name a command to run here.
    let arguments = ["-c", "core.fsmonitor=false", "ls-files", "-z"];
    let listed = Command::new("git")
        .args(arguments)
        .current_dir(project)
        .stdin(Stdio::null())
        .output();
    let names = listed.map(|listed| listed.stdout).unwrap_or_default();
    let names = names
        .split(|byte| *byte == 0)
        .filter(|name| !name.is_empty())
        .map(|name| Path::new(OsStr::from_bytes(name)));
    let is_secret = |name: &&Path| {
        matches!(
            policy.judge(&project.join(name), Kind::File).access,
            Access::Hidden | Access::Stub
        )
    };
    names.filter(is_secret).map(Path::to_owned).collect()
}
