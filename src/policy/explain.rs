//! A ruling in the terms that `policy explain` and `aixgate why` show.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Access, Policy, Rule, Ruling, Spec};

#[derive(Debug, Serialize, Deserialize)]
pub struct Explanation {
    /// As for reading.
    pub decision: Outcome,
    /// Where the path leads.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub rule: String,
    pub source: String,
    pub read: Verdict,
    pub write: Verdict,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Verdict {
    pub decision: Outcome,
    pub rule: String,
    pub source: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Allow,
    Deny,
    Redact,
    /// A change is allowed if it passes the rule's check.
    Checked,
}

impl From<Outcome> for &str {
    fn from(decision: Outcome) -> Self {
        match decision {
            Outcome::Allow => "allow",
            Outcome::Deny => "deny",
            Outcome::Redact => "redact",
            Outcome::Checked => "checked",
        }
    }
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

impl Policy {
    /// What `ruling`, which is this policy's on the canonical `path`, comes to in a run.
    pub fn explain<'p>(&'p self, path: &Path, mut ruling: Ruling<'p>) -> Explanation {
        let own_rule = Rule::new("sandbox", "/proc and /dev", Spec::OWN_SOURCE);
        if Explanation::is_the_sandboxs_own(path) {
            let note = "the sandbox has its own /proc and a minimal /dev, which the policy does not govern; a device of the host's is absent unless `allow_write` names it, and a disk or a terminal always is";
            return Explanation::new(
                path,
                Ruling::by(Access::Write, &own_rule),
                vec![note.into()],
            );
        }
        let mut notes = Vec::new();
        if let Some(direct) = self.direct_over(path) {
            let folder = direct.path.display();
            notes.push(format!("{folder} is a direct folder: access is not recorded per file, and rules that start with `**/` do not reach into it"));
            let access = if direct.writable {
                Access::Write
            } else {
                Access::Read
            };
            if ruling.access != access {
                ruling = Ruling::by(access, &direct.rule);
            }
        }
        notes.extend(note(ruling, path).map(str::to_owned));
        if ruling.holds {
            notes.push("a change that the rule would refuse is held for `aixgate review`".into());
        }
        if ruling.masks {
            notes.push("secret values in it read as masks".into());
        }
        Explanation::new(path, ruling, notes)
    }
}

fn note(ruling: Ruling, path: &Path) -> Option<&'static str> {
    match ruling.access {
        Access::Hidden if ruling.read.is_default() && path.starts_with("/tmp") => Some(
            "the host's entry is absent; the session has a /tmp of its own, where it can make one of this name",
        ),
        Access::Passage => Some("it can be entered and listed, and shows only what is allowed"),
        Access::Checked => Some("it may change only in ways that pass the rule's check"),
        _ => None,
    }
}

impl Explanation {
    pub fn is_the_sandboxs_own(path: &Path) -> bool {
        path.starts_with("/proc") || path.starts_with("/dev")
    }

    pub fn new(path: &Path, ruling: Ruling, notes: Vec<String>) -> Self {
        let (read, write) = match ruling.access {
            Access::Hidden => (Outcome::Deny, Outcome::Deny),
            Access::Stub => (Outcome::Redact, Outcome::Deny),
            Access::Passage | Access::Read => (Outcome::Allow, Outcome::Deny),
            Access::Checked => (Outcome::Allow, Outcome::Checked),
            Access::Write => (Outcome::Allow, Outcome::Allow),
        };
        let verdict = |decision, rule: &Rule| Verdict {
            decision,
            rule: rule.name().into(),
            source: rule.source().into(),
        };
        Self {
            decision: read,
            path: path.to_owned(),
            rule: ruling.read.name().into(),
            source: ruling.read.source().into(),
            read: verdict(read, ruling.read),
            write: verdict(write, ruling.write),
            notes,
        }
    }
}
