//! From a session's denials to the narrowest rules that would allow them.
//!
//! The agent chose what to be refused, so a denial is a request from someone who is not trusted.

mod vet;

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fmt::{self, Display, Formatter};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use aixgate_analysis::routine::is_real_refusal;
use aixgate_ledger::{Body, Filter, Op, Session, SessionId, StoredEvent};
use aixgate_query::Selection;
use anyhow::Result;

use super::words::count;
use crate::config::{APPROVED, ConfigDir};
use crate::resolve::{Addition, profiles};
use crate::text::printable;
use vet::Vetter;

/// Half of what a policy may hold.
const MOST_REQUESTS: usize = 10_000;
const MOST_WITHHELD_SHOWN: usize = 50;

/// A list of the policy, and so what is asked for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Want {
    Read,
    Write,
    /// To make a folder. It goes in the same list as `Write`.
    Folder,
    Exec,
    Socket,
    /// Its request is `HOST:PORT`, in the place of a path.
    Host,
}

impl Want {
    /// The section and the list of a policy.
    fn place(self) -> (&'static str, &'static str) {
        match self {
            Self::Read => ("filesystem", "allow_read"),
            Self::Write | Self::Folder => ("filesystem", "allow_write"),
            Self::Exec => ("exec", "allow"),
            Self::Socket => ("sockets", "allow"),
            Self::Host => ("network", "allow"),
        }
    }
}

#[derive(Default)]
struct Denials {
    /// Each with the restriction that refused it, if it was not merely left ungranted.
    requests: BTreeMap<(PathBuf, Want), Option<String>>,
    uncounted: u64,
}

pub struct Suggestions {
    session: SessionId,
    profile: String,
    /// The policy files that the session's rules came from.
    files: BTreeSet<String>,
    rules: BTreeMap<Want, BTreeSet<String>>,
    withheld: BTreeSet<String>,
    uncounted: u64,
}

impl Denials {
    fn add(&mut self, event: &StoredEvent) {
        if !is_real_refusal(event) {
            return;
        }
        let want = match event.op {
            Op::Read | Op::Stat | Op::List => Want::Read,
            Op::Write if event.detail == "mkdir" => Want::Folder,
            Op::Write | Op::Unlink | Op::Rename => Want::Write,
            Op::Exec => Want::Exec,
            Op::Connect if event.path.is_empty() && !event.target.starts_with(b"@") => Want::Host,
            Op::Connect => Want::Socket,
            Op::Syscall | Op::Note => return,
        };
        let ungranted = [
            "default:",
            "exec.default:",
            "sockets:host",
            "network.default:",
        ];
        let restricted = !ungranted.iter().any(|it| event.rule.starts_with(it));
        let other_end = Some(event.target).filter(|_| event.op == Op::Rename || want == Want::Host);
        for path in [event.path]
            .into_iter()
            .chain(other_end)
            .filter(|path| path.starts_with(b"/") || want == Want::Host && !path.is_empty())
        {
            let key = (PathBuf::from(OsStr::from_bytes(path)), want);
            if self.requests.len() < MOST_REQUESTS {
                let restriction =
                    restricted.then(|| format!("{} ({})", event.rule, event.rule_source));
                self.requests.entry(key).or_insert(restriction);
            } else if !self.requests.contains_key(&key) {
                self.uncounted += 1;
            }
        }
    }

    /// Whether granting another request would grant this one too.
    fn is_covered(&self, path: &Path, want: Want) -> bool {
        let later = self.requests.range((path.to_owned(), Want::Write)..);
        let mut within = later.take_while(|((other, _), _)| other.starts_with(path));
        want == Want::Read
            && within.any(|((_, other), restriction)| *other != Want::Exec && restriction.is_none())
    }
}

impl Suggestions {
    pub fn additions(&self) -> Vec<Addition<'_>> {
        let mut additions = Vec::new();
        for (want, rules) in &self.rules {
            let (section, list) = want.place();
            additions.extend(rules.iter().map(|entry| Addition {
                section,
                list,
                entry,
            }));
        }
        additions
    }

    pub fn policy_files(&self) -> impl Iterator<Item = &String> {
        self.files.iter()
    }

    pub fn read(selection: &Selection, session: &Session, config: &ConfigDir) -> Result<Self> {
        let refusals = Filter {
            denied_only: true,
            ..Filter::default()
        };
        let mut denials = Denials::default();
        for block in session.blocks(0, &refusals)? {
            if let Some(block) = selection.tolerate(block.and_then(|block| block.load())) {
                for record in block.records() {
                    if let Body::Event(event) = &record.body {
                        denials.add(event);
                    }
                }
            }
        }
        let header = session.header();
        let mut suggestions = Self {
            session: session.id(),
            profile: header.profile.clone(),
            files: policy_files(&header.policy),
            rules: BTreeMap::new(),
            withheld: BTreeSet::new(),
            uncounted: denials.uncounted,
        };
        let vetter = Vetter::new(config, header.project.as_deref().map(Path::new))?;
        for ((path, want), restriction) in &denials.requests {
            let vetted = match restriction {
                Some(rule) => Err(format!("refused by {rule}")),
                None if denials.is_covered(path, *want) => continue,
                None if *want == Want::Host => vet::host_rule(&path.to_string_lossy()),
                None => vetter.rule(path, *want),
            };
            let list = if *want == Want::Folder {
                Want::Write
            } else {
                *want
            };
            match vetted {
                Ok(rule) => suggestions.rules.entry(list).or_default().insert(rule),
                Err(why) => suggestions.withheld.insert(format!(
                    "{}: {}",
                    printable(vetter.shorten(path)),
                    printable(why)
                )),
            };
        }
        Ok(suggestions)
    }
}

/// Without the managed policy and the approvals, which hold under any policy.
fn policy_files(policy: &serde_json::Value) -> BTreeSet<String> {
    let rules = policy["rules"].as_array().into_iter().flatten();
    let sources =
        rules.filter_map(|rule| rule["source"].as_str().filter(|_| rule["managed"] != true));
    // A rule that follows from git's files cites one of those, with no line.
    sources
        .filter_map(|source| {
            source
                .rsplit_once(':')
                .filter(|(_, line)| line.parse::<u32>().is_ok())
        })
        .map(|(file, _line)| file)
        .filter(|file| file.starts_with('/') && !Path::new(file).ends_with(APPROVED))
        .map(printable)
        .collect()
}

/// After a session under a built-in profile alone, a whole policy that `--policy` can try. After any
/// other, only additions, which `--policy` refuses: it would put them in the place of that policy.
impl Display for Suggestions {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if self.rules.is_empty() {
            writeln!(
                f,
                "# There is nothing to suggest for session {}.",
                self.session
            )?;
        } else {
            writeln!(
                f,
                "# These rules would allow what session {} was refused.",
                self.session
            )?;
            writeln!(
                f,
                "# Nothing was applied. The agent chose what to ask for: keep only what the work needs."
            )?;
            writeln!(
                f,
                "# To take them all: aixgate policy suggest --apply {}",
                self.session
            )?;
        }
        match profiles::built_in(&self.profile).filter(|_| self.files.is_empty()) {
            Some(profile) => writeln!(f, "profile: suggested\nextends: {}", profile.name)?,
            None if self.rules.is_empty() => {}
            None => {
                writeln!(
                    f,
                    "# Add them to the session's policy. By themselves they lack its restrictions."
                )?;
                (self.files.iter()).try_for_each(|file| writeln!(f, "#   {file}"))?;
                writeln!(
                    f,
                    "# A file that only restricts then needs `profile: NAME` and `extends: auto` too."
                )?;
            }
        }
        let mut open_section = "";
        for (want, rules) in &self.rules {
            let (section, list) = want.place();
            if std::mem::replace(&mut open_section, section) != section {
                writeln!(f, "{section}:")?;
            }
            writeln!(f, "  {list}:")?;
            rules
                .iter()
                .try_for_each(|rule| writeln!(f, "    - {rule}"))?;
        }
        if !self.withheld.is_empty() {
            writeln!(f, "\n# Not suggested:")?;
        }
        for line in self.withheld.iter().take(MOST_WITHHELD_SHOWN) {
            writeln!(f, "#   {line}")?;
        }
        let unshown =
            self.withheld.len().saturating_sub(MOST_WITHHELD_SHOWN) as u64 + self.uncounted;
        if unshown > 0 {
            let more = count(unshown, "more refusal");
            writeln!(
                f,
                "# For {more}: aixgate audit query --denied-only --session-id {}",
                self.session
            )?;
        }
        Ok(())
    }
}
