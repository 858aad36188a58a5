use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use aixgate_ledger::Decision;

use super::{Command, Error};
use crate::config::ConfigDir;
use crate::policy::{Explanation, Outcome, Verdict};
use crate::resolve::{self, Resolved, Selection};

/// Says which policy to load, as the flags of `aixgate run` do.
#[derive(Debug, Clone)]
#[must_use]
pub struct PolicyOptions(Selection);

/// The rules in force for one project, with the managed policy's among them.
#[derive(Debug)]
pub struct Policy {
    selection: Selection,
    resolved: Resolved,
}

/// What a command could do with a path.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Ruling {
    /// `Allow`, `Deny` or `Redact`. A file whose changes are checked counts as allowed.
    pub decision: Decision,
    /// Such as `redact:**/.env`.
    pub rule: String,
    /// The file and line that the rule comes from.
    pub source: String,
}

impl PolicyOptions {
    /// Uses this profile, unless the project has a policy of its own.
    pub fn profile(mut self, name: impl Into<String>) -> Self {
        self.0.profile = Some(name.into());
        self
    }

    /// Uses this policy file, which is trusted by being named.
    pub fn file(mut self, path: impl Into<PathBuf>) -> Self {
        self.0.policy = Some(path.into());
        self
    }

    /// Also allows reading what `glob` matches. Restrictions still hold.
    pub fn allow_read(mut self, glob: impl Into<String>) -> Self {
        self.0.allow_read.push(glob.into());
        self
    }

    /// Also allows writing what `glob` matches. Restrictions still hold.
    pub fn allow_write(mut self, glob: impl Into<String>) -> Self {
        self.0.allow_write.push(glob.into());
        self
    }

    /// Lifts the built-in rules that hide or mask what `glob` matches.
    pub fn reveal(mut self, glob: impl Into<String>) -> Self {
        self.0.reveal.push(glob.into());
        self
    }

    /// Also passes this variable to the command, unless a rule strips it.
    pub fn pass_env(mut self, name: impl Into<String>) -> Self {
        self.0.env.push(name.into());
        self
    }

    /// Lets the command use the credential of this name, such as `github`, without seeing it.
    pub fn credential(mut self, name: impl Into<String>) -> Self {
        self.0.credentials.push(name.into());
        self
    }

    /// Reads and checks the policy's files. It changes nothing and asks nothing.
    pub fn load(self) -> Result<Policy, Error> {
        let load = |mut selection: Selection| {
            // A command is started in another folder.
            for path in selection.project.iter_mut().chain(&mut selection.policy) {
                *path = std::path::absolute(&path)?;
            }
            let resolved = resolve::resolve(&ConfigDir::locate()?, &selection, None)?;
            anyhow::Ok(Policy {
                selection,
                resolved,
            })
        };
        load(self.0).map_err(|error| Error::Policy(format!("{error:#}")))
    }
}

impl Policy {
    /// Begins to choose the policy for the project in `folder`.
    pub fn for_project(folder: impl Into<PathBuf>) -> PolicyOptions {
        PolicyOptions(Selection {
            project: Some(folder.into()),
            ..Selection::default()
        })
    }

    /// What the user should know, such as that the project's file is not trusted yet.
    pub fn warnings(&self) -> &[String] {
        &self.resolved.warnings
    }

    /// Whether `path` could be read. A relative one starts at the project.
    pub fn reading(&self, path: impl AsRef<Path>) -> Ruling {
        ruling(self.explain(path.as_ref()).read)
    }

    /// Whether `path` could be written. A relative one starts at the project.
    pub fn writing(&self, path: impl AsRef<Path>) -> Ruling {
        ruling(self.explain(path.as_ref()).write)
    }

    /// Prepares to run `program` in the project, under this policy.
    ///
    /// The policy's files are read again when it starts. It also gets its own package and, if it is
    /// a known agent, that agent's profile.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        Command::new(&self.selection, self.project(), program.as_ref())
    }

    fn project(&self) -> &Path {
        self.selection.project.as_deref().unwrap_or("/".as_ref())
    }

    fn explain(&self, path: &Path) -> Explanation {
        resolve::explain(&self.resolved.policy, &self.project().join(path))
    }
}

fn ruling(verdict: Verdict) -> Ruling {
    Ruling {
        decision: match verdict.decision {
            Outcome::Allow | Outcome::Checked => Decision::Allow,
            Outcome::Redact => Decision::Redact,
            _ => Decision::Deny,
        },
        rule: verdict.rule,
        source: verdict.source,
    }
}
