//! What would happen to a path in a run, and why.

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::policy::{Access, Kind, Policy, Rule, Ruling, Spec};
use crate::resolve::symlinks::Disk;

#[derive(Debug, Serialize)]
pub struct Explanation {
    /// As for reading.
    pub decision: Decision,
    /// Where the path leads.
    #[serde(serialize_with = "lossy")]
    pub path: PathBuf,
    pub rule: String,
    pub source: String,
    pub read: Verdict,
    pub write: Verdict,
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Verdict {
    pub decision: Decision,
    pub rule: String,
    pub source: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(into = "&str")]
pub enum Decision {
    Allow,
    Deny,
    Redact,
    /// A change is allowed if it passes the rule's check.
    Checked,
}

impl From<Decision> for &str {
    fn from(decision: Decision) -> Self {
        match decision {
            Decision::Allow => "allow",
            Decision::Deny => "deny",
            Decision::Redact => "redact",
            Decision::Checked => "checked",
        }
    }
}

fn lossy<S: serde::Serializer>(path: &Path, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(&path.to_string_lossy())
}

/// `path` is absolute. If it is missing, a final slash makes it a folder.
pub fn explain(policy: &Policy, path: &Path) -> Explanation {
    let own_rule = Rule::new("sandbox", "/proc and /dev", Spec::OWN_SOURCE);
    if path.starts_with("/proc") || path.starts_with("/dev") {
        let note = "the sandbox has its own /proc and a minimal /dev, which the policy does not govern; the host's devices are absent";
        return Explanation::new(
            path,
            Ruling::by(Access::Write, &own_rule),
            vec![note.into()],
        );
    }
    let trail = Disk::default().follow(path);
    let mut notes = Vec::new();
    for link in trail
        .links
        .iter()
        .filter(|link| policy.direct_over(link).is_none())
    {
        let ruling = policy.judge(link, Kind::Symlink);
        if matches!(ruling.access, Access::Hidden | Access::Stub) {
            return Explanation::new(
                link,
                ruling,
                vec!["this is a symlink, and its own name settles the matter".into()],
            );
        }
    }
    notes.extend(
        trail
            .links
            .first()
            .map(|link| format!("reached through the symlink {}", link.display())),
    );
    let is_folder = trail.end.metadata().map_or(
        path.as_os_str().as_encoded_bytes().ends_with(b"/"),
        |found| found.is_dir(),
    );
    let mut ruling = policy.judge(&trail.end, if is_folder { Kind::Dir } else { Kind::File });
    if let Some(direct) = policy.direct_over(&trail.end) {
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
    notes.extend(note(ruling, &trail.end).map(str::to_owned));
    if ruling.holds {
        notes.push("a change that the rule would refuse is held for `aixgate review`".into());
    }
    if ruling.masks {
        notes.push("secret values in it read as masks".into());
    }
    Explanation::new(&trail.end, ruling, notes)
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
    fn new(path: &Path, ruling: Ruling, notes: Vec<String>) -> Self {
        let (read, write) = match ruling.access {
            Access::Hidden => (Decision::Deny, Decision::Deny),
            Access::Stub => (Decision::Redact, Decision::Deny),
            Access::Passage | Access::Read => (Decision::Allow, Decision::Deny),
            Access::Checked => (Decision::Allow, Decision::Checked),
            Access::Write => (Decision::Allow, Decision::Allow),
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
