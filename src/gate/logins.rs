//! Which commands seem to have failed for want of a login, and the credential that would give one.
//!
//! TLS hides the server's refusal, so this goes by programs, arguments and exit statuses. Those the
//! command knows already, so `aixgate why` gives nothing away by telling it.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use crate::policy::credentials::credential_for_git;

const MOST_FAILED: usize = 5;
/// The ends of some processes are never heard of.
const MOST_RUNNING: usize = 4096;
/// A script's name comes after its interpreter, and a module's after `python -m`.
const NAME_WITHIN: usize = 3;

const GIT_DIED: i32 = 128;
const SSH_FAILED: i32 = 255;
const GH_NEEDS_LOGIN: i32 = 4;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedLogin {
    pub program: String,
    /// The name of a built-in entry.
    pub credential: String,
}

#[derive(Default)]
pub struct Logins {
    /// By pid, with the status that tells of a failed login, where not every failure may.
    running: HashMap<u32, (FailedLogin, Option<i32>)>,
    /// The newest is last.
    pub failed: Vec<FailedLogin>,
}

impl Logins {
    pub fn started<'a>(&mut self, pid: u32, argv: impl Iterator<Item = &'a [u8]>) {
        let words = Vec::from_iter(argv.take(16).filter_map(|it| str::from_utf8(it).ok()));
        let found = (0..words.len().min(NAME_WITHIN)).find_map(|at| needs(&words[at..]));
        if let Some(found) = found.filter(|_| self.running.len() < MOST_RUNNING) {
            self.running.insert(pid, found);
        }
    }

    pub fn ended(&mut self, pid: u32, status: Option<i32>) {
        let Some((login, telling)) = self.running.remove(&pid) else {
            return;
        };
        if status.is_some_and(|it| telling.map_or((1..GIT_DIED).contains(&it), |own| own == it)) {
            self.failed.retain(|it| it.credential != login.credential);
            self.failed.push(login);
            self.failed
                .drain(..self.failed.len().saturating_sub(MOST_FAILED));
        }
    }
}

fn needs(words: &[&str]) -> Option<(FailedLogin, Option<i32>)> {
    let (program, arguments) = words.split_first()?;
    let name = program.rsplit('/').next()?;
    let has = |list: &str| {
        arguments
            .iter()
            .any(|it| list.split(' ').any(|word| word == *it))
    };
    let git_server = || arguments.iter().rev().find_map(|it| credential_for_git(it));
    let (program, credential, status) = match name {
        "git-remote-https" => ("git", git_server()?, Some(GIT_DIED)),
        "ssh" if arguments.last()?.starts_with("git-") => ("git", git_server()?, Some(SSH_FAILED)),
        "gh" => (name, "github".into(), Some(GH_NEEDS_LOGIN)),
        "npm" | "pnpm" | "yarn" if has("install i ci add update view") => {
            (name, "npm".into(), None)
        }
        "pip" | "pip3" | "uv" if has("install download sync add lock") => {
            (name, "pypi".into(), None)
        }
        _ => return None,
    };
    let program = program.into();
    Some((
        FailedLogin {
            program,
            credential,
        },
        status,
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_names_the_entry_for_its_program_and_server() {
        for (line, status, expected) in [
            (
                "/x/git-remote-https origin https://github.com/a/b",
                128,
                "github",
            ),
            (
                "git-remote-https o https://me@git.test:8443/a",
                128,
                "git:git.test:8443",
            ),
            ("git-remote-https o https://git.test/a", 0, ""),
            (
                "ssh -o SendEnv=X git@gitlab.com git-receive-pack",
                255,
                "git:gitlab.com",
            ),
            ("ssh git@gitlab.com", 255, ""),
            ("gh pr create", 4, "github"),
            ("gh pr create", 1, ""),
            ("node /usr/bin/npm ci", 1, "npm"),
            ("npm test", 1, ""),
            ("npm install", 130, ""),
            ("python3 -m pip install x", 1, "pypi"),
        ] {
            let mut logins = Logins::default();
            logins.started(7, line.split(' ').map(str::as_bytes));
            logins.ended(7, Some(status));
            let found = logins.failed.first().map_or("", |it| &it.credential);
            assert_eq!(found, expected, "{line}");
        }
    }
}
