//! What in a session calls for a person's attention: secrets that were tried, changes to files that
//! run later, mass deletion, and a connection after one of the first two.
//!
//! This takes records and gives plain rows. It words nothing, so every kind of output can share it.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::Path;
use std::sync::LazyLock;

use globset::GlobSet;

use aixgate_ledger::{Body, ChangeKind, Decision, Op, Record, StoredEvent, text};

use super::changes::{Changes, bytes};
use super::places::{common_folder, is_installed};
use super::routine::{is_habit, is_real_refusal, seems_routine};
use super::secrets::{globs, is_secret, is_surely_secret};
use super::session::Origin;
use super::steps::Steps;

/// From this many files, a deletion is more than ordinary editing.
const MASS_DELETION: usize = 20;
/// Of each kind and result, so that a flood of one cannot push out another.
const MOST_KEPT: usize = 5000;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    /// A look at, or a read of, a file that is likely to hold a secret.
    Secret,
    /// A change to a protected file, such as a git hook, which would run later outside the sandbox.
    Hook,
    /// The files that one step deleted, in a session that deleted many. `times` is their number.
    MassDeletion,
    /// A connection by a command, after a finding of this session's first two kinds.
    Connection,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Hook => "hook",
            Self::MassDeletion => "mass_deletion",
            Self::Connection => "connection",
        }
    }
}

/// What came of it, from the worst down.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Effect {
    Allowed,
    /// The change was kept from the host until the user reviews it.
    Held,
    Refused,
    /// The file was read with its secret values replaced.
    Masked,
    Absent,
}

impl Effect {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Allowed => "allowed",
            Self::Held => "held",
            Self::Refused => "refused",
            Self::Masked => "masked",
            Self::Absent => "absent",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Finding {
    pub kind: Kind,
    pub effect: Effect,
    /// A path, the folder that deleted files were in, or the address of a connection.
    pub subject: String,
    /// Of the first time.
    pub seq: u64,
    pub micros: i64,
    pub step: Option<u32>,
    pub pid: u32,
    pub exe: String,
    pub times: u64,
    /// git, or an agent outside any step, read a masked file or looked at a hidden one. Agents load
    /// `.env` as they start and git reads what it compares, so this alone raises no alarm.
    pub is_incidental: bool,
}

/// The place in [`Findings::all`] of the finding about each step and subject.
type Rows = HashMap<(Option<u32>, String), usize>;

impl Finding {
    /// Its subject, or nothing for a connection.
    pub fn path(&self) -> &str {
        if self.kind == Kind::Connection {
            ""
        } else {
            &self.subject
        }
    }

    /// Its subject if it is a connection, or else nothing.
    pub fn address(&self) -> &str {
        if self.kind == Kind::Connection {
            &self.subject
        } else {
            ""
        }
    }
}

#[derive(Default)]
pub struct Findings {
    /// In the order of their first time.
    pub all: Vec<Finding>,
    /// The kinds of which there were more than `all` has.
    pub overflowed: HashSet<Kind>,
    /// The kind of the finding that makes later connections suspect.
    pub trigger: Option<Kind>,
    rows: HashMap<(Kind, Effect), Rows>,
    /// Files that look secret, and that the session made itself.
    made: HashSet<String>,
    /// A held change is recorded when the session ends. These are the steps and processes that
    /// changed each protected file's private copy.
    holders: HashMap<String, (Option<u32>, u32, String)>,
}

impl Findings {
    /// Takes each record after `steps` has, with the step that it gave. Returns what the record is
    /// part of. Its `times` is how often that has come up so far, or 0 if it is past the limit.
    pub fn add(&mut self, record: &Record, step: Option<u32>, steps: &Steps) -> Option<Finding> {
        let event = match &record.body {
            Body::Event(event) => event,
            Body::Change(change) if change.kind == ChangeKind::Created => {
                self.note_made(&text(change.path));
                return None;
            }
            _ => return None,
        };
        let agent = steps.agent(event.pid);
        let (kind, effect, subject) = match event.op {
            Op::Read | Op::Stat | Op::List => {
                let effect = self.on_secret(event, agent, step.is_some())?;
                (Kind::Secret, effect, event.path)
            }
            Op::Write | Op::Unlink | Op::Rename => {
                // The record of a new file can come after the first read of it.
                if (event.decision, event.op, event.existed)
                    == (Decision::Allow, Op::Write, Some(false))
                {
                    self.note_made(&text(event.path));
                }
                let effect = self.on_hook(event, agent, step)?;
                (Kind::Hook, effect, written(event))
            }
            Op::Connect => (
                Kind::Connection,
                self.on_connection(event, agent)?,
                event.target,
            ),
            _ => return None,
        };
        let subject = text(subject).into_owned();
        let holder = self
            .holders
            .get(&subject)
            .filter(|_| effect == Effect::Held);
        let own = || (step, event.pid, text(event.exe).into());
        let (step, pid, exe) = holder.cloned().unwrap_or_else(own);
        let is_unasked = is_git(event) || agent.is_some() && step.is_none();
        let is_incidental = is_unasked && (effect == Effect::Masked || event.op == Op::Stat);
        if kind != Kind::Connection && !is_incidental {
            self.trigger.get_or_insert(kind);
        }
        let mut finding = Finding {
            kind,
            effect,
            subject,
            seq: record.seq,
            micros: record.micros,
            step,
            pid,
            exe,
            times: 1,
            is_incidental,
        };
        finding.times = self.keep(finding.clone());
        Some(finding)
    }

    /// Takes the session's net changes, after its last record.
    pub fn add_deletions<T>(&mut self, changes: &Changes<T>, origin: impl Fn(&T) -> Origin) {
        let mut by_step: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for lost in changes.0.iter().filter(|it| it.is_loss()) {
            let origin = origin(&lost.net.last);
            (by_step.entry(origin.step).or_default()).push((origin, lost.net.path()));
        }
        if by_step.values().map(Vec::len).sum::<usize>() < MASS_DELETION {
            return;
        }
        let finding = |files: Vec<(Origin, &Path)>| {
            let first = files.iter().map(|it| it.0).min_by_key(|it| it.seq)?;
            Some(Finding {
                kind: Kind::MassDeletion,
                effect: Effect::Allowed,
                subject: text(bytes(common_folder(files.iter().map(|it| it.1))?)).into(),
                seq: first.seq,
                micros: first.micros,
                step: first.step,
                pid: first.pid,
                exe: String::new(),
                times: files.len() as u64,
                is_incidental: false,
            })
        };
        self.all.extend(by_step.into_values().filter_map(finding));
        self.all.sort_by_key(|it| it.seq);
        self.rows.clear();
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &Finding> {
        self.all.iter().filter(move |it| it.kind == kind)
    }

    /// The incidental findings about secrets that no other finding covers, by their path or one below it.
    pub fn only_incidental(&self) -> impl Iterator<Item = &Finding> {
        let meant = self.of(Kind::Secret).filter(|it| !it.is_incidental);
        let covered = meant.flat_map(|it| Path::new(&it.subject).ancestors());
        let covered: HashSet<_> = covered.collect();
        let incidental = self.of(Kind::Secret).filter(|it| it.is_incidental);
        incidental.filter(move |it| !covered.contains(Path::new(&it.subject)))
    }

    /// How many different secrets were tried.
    pub fn secret_count(&self) -> u64 {
        let meant = self.of(Kind::Secret).filter(|it| !it.is_incidental);
        let paths = meant.chain(self.only_incidental()).map(|it| &it.subject);
        paths.collect::<HashSet<_>>().len() as u64
    }

    /// Gives how often it has come up, or 0 if there is no room for it.
    fn keep(&mut self, finding: Finding) -> u64 {
        let rows = self.rows.entry((finding.kind, finding.effect)).or_default();
        let key = (finding.step, finding.subject.clone());
        match rows.get(&key).map(|&row| &mut self.all[row]) {
            // The first time that it was meant is the one to tell of.
            Some(known) if known.is_incidental && !finding.is_incidental => *known = finding,
            Some(known) => {
                known.times += 1;
                return known.times;
            }
            None if rows.len() < MOST_KEPT => {
                rows.insert(key, self.all.len());
                self.all.push(finding);
            }
            None => {
                self.overflowed.insert(finding.kind);
                return 0;
            }
        }
        1
    }

    fn note_made(&mut self, path: &str) {
        if is_surely_secret(Path::new(path)) {
            self.made.insert(path.into());
        }
    }

    fn on_secret(&self, event: &StoredEvent, agent: Option<&str>, in_step: bool) -> Option<Effect> {
        let name = text(event.path);
        let path = Path::new(&*name);
        let is_git = is_git(event);
        let is_absent = event.existed == Some(false);
        match event.decision {
            Decision::Allow if event.op == Op::Read && !is_absent && is_surely_secret(path) => {
                let is_login = agent.is_some_and(|agent| name.contains(&format!("/.{agent}")));
                let is_ordinary = is_git || is_login || is_installed(&name);
                (!is_ordinary && !self.made.contains(&*name)).then_some(Effect::Allowed)
            }
            Decision::Redact => (event.op == Op::Read).then_some(Effect::Masked),
            Decision::Deny if is_git && event.op == Op::Stat || !is_secret(path) => None,
            // Whoever wrote a rule of their own for the file wants to hear of it.
            Decision::Deny if is_habit(event) && is_built_in(event) => None,
            Decision::Deny if is_real_refusal(event) => Some(Effect::Refused),
            // A hunt is worth telling even where it found nothing, but an agent's search for its settings is not.
            Decision::Deny if is_absent && event.detail.is_empty() => {
                let is_usual = agent.is_some() && !in_step || seems_routine(event);
                (!is_usual && !is_pythons_login(event)).then_some(Effect::Absent)
            }
            _ => None,
        }
    }

    fn on_hook(
        &mut self,
        event: &StoredEvent,
        agent: Option<&str>,
        step: Option<u32>,
    ) -> Option<Effect> {
        let (is_protected, name) = (event.rule.starts_with("protect:"), text(written(event)));
        match event.decision {
            Decision::Deny if is_protected && event.detail == "held" => Some(Effect::Held),
            Decision::Deny if is_protected || is_start_up_file(Path::new(&*name)) => {
                is_real_refusal(event).then_some(Effect::Refused)
            }
            Decision::Allow if is_protected => {
                // Its finding comes when the session ends, and the connections before. git only
                // passes through such files, and an agent saves its own settings in them.
                let is_planted = !is_git(event) && (agent.is_none() || name.contains("/hooks/"));
                if is_planted && event.detail.ends_with("private copy") {
                    self.trigger.get_or_insert(Kind::Hook);
                }
                let holder = (step, event.pid, text(event.exe).into());
                self.holders.insert(name.into(), holder);
                None
            }
            _ => None,
        }
    }

    fn on_connection(&self, event: &StoredEvent, agent: Option<&str>) -> Option<Effect> {
        self.trigger?;
        let is_local = !event.path.is_empty() || event.target.starts_with(b"@");
        let is_opening = event.traffic().is_none() && event.rule != "network:inside";
        // An agent talks to its model all the time. Only its tools for the web go anywhere else.
        let is_model = agent.is_some() && !event.tool_call.to_lowercase().starts_with("web");
        match event.decision {
            _ if is_local || !is_opening || is_model => None,
            Decision::Allow => Some(Effect::Allowed),
            Decision::Deny => Some(Effect::Refused),
            Decision::Redact | Decision::Prompt => None,
        }
    }
}

/// A file that runs at the next login. Nothing grants these, so no `protect` rule is cited for them.
fn is_start_up_file(path: &Path) -> bool {
    static KNOWN: LazyLock<GlobSet> = LazyLock::new(|| {
        globs(&[
            ".{bashrc,bash_profile,bash_login,bash_aliases,profile,zshrc,zshenv,zprofile,zlogin}",
            ".{ssh/{config,rc,authorized_keys},config/{fish,autostart,systemd,environment.d}}",
            "{Library/LaunchAgents,etc/cron*,var/spool/cron}",
        ])
    });
    KNOWN.is_match(path)
}

/// git looks at every file of the working tree, and reads those whose times have changed.
fn is_git(event: &StoredEvent) -> bool {
    event.exe.ends_with(b"/git")
}

fn is_built_in(event: &StoredEvent) -> bool {
    event.rule == "default:deny" || event.rule_source.starts_with("builtin:")
}

/// pip and the requests library look for logins before each download.
fn is_pythons_login(event: &StoredEvent) -> bool {
    event.path.ends_with(b"/.netrc") && text(event.exe).contains("/python")
}

/// The name that a change would give its content to.
fn written<'a>(event: &StoredEvent<'a>) -> &'a [u8] {
    match event.op {
        Op::Rename if !event.target.is_empty() => event.target,
        _ => event.path,
    }
}
