//! What one session did, gathered in one pass and summed up so that a person can take it in.

mod activity;
mod credentials;
pub mod diffs;
mod headlines;
mod index;
mod lines;
mod moments;
mod overview;
pub mod page;
mod reading;
pub mod text;
mod timeline;

use aixgate_ledger::{Header, Outcome, Report, SessionInfo, Tally};
use aixgate_query::Process;

use self::activity::Activity;
use self::index::Index;
use self::moments::Moments;
pub use self::overview::KeyOrigin;
use self::timeline::Timeline;
use super::changes::Changes;
use super::findings::Findings;
use super::places::Places;
use super::steps::Step;

/// What a record adds to the story. The weightiest come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Topic {
    Secret,
    Refusal,
    Connection,
    Change,
    Command,
    Question,
    Routine,
}

impl Topic {
    /// A page's class for it, and what its search takes after `is:`.
    fn name(self) -> &'static str {
        match self {
            Self::Secret => "secret",
            Self::Refusal => "refusal",
            Self::Connection => "connection",
            Self::Change => "change",
            Self::Command => "command",
            Self::Question => "question",
            Self::Routine => "routine",
        }
    }
}

/// The outcome of checking the session's record.
pub struct Checked {
    pub report: Report,
    pub key: KeyOrigin,
}

/// When a change was recorded, and who made it.
#[derive(Debug, Clone, Copy)]
pub struct Mark {
    seq: u64,
    micros: i64,
    step: Option<u32>,
    pid: u32,
    /// A place in [`Story::programs`].
    program: usize,
}

pub struct Story {
    info: SessionInfo,
    pub checked: Checked,
    pub header: Header,
    places: Places,
    outcome: Option<Outcome>,
    tally: Tally,
    processes: Vec<Process>,
    /// The programs that changed files.
    programs: Vec<String>,
    steps: Vec<Step>,
    /// By the step's number. At 0 is what happened between steps.
    activities: Vec<Activity>,
    changes: Changes<Mark>,
    /// In a session without an end, the files that were opened for writing and have no change.
    unfinished: Vec<String>,
    findings: Findings,
    secrets: Moments,
    refusals: Moments,
    connections: Moments,
    questions: Moments,
    uses: credentials::Uses,
    /// Allowed reads, listings and looks.
    reads: u64,
    /// Refused questions about absent files, and those that programs ask by habit.
    probes: u64,
    timeline: Timeline,
    /// Gathered only for a page.
    index: Option<Index>,
}

impl Story {
    fn activity(&self, step: Option<u32>) -> &Activity {
        &self.activities[step.unwrap_or(0) as usize]
    }

    fn moments(&self, topic: Topic) -> &Moments {
        match topic {
            Topic::Secret => &self.secrets,
            Topic::Connection => &self.connections,
            Topic::Question => &self.questions,
            _ => &self.refusals,
        }
    }

    /// The number in a list's heading: each secret counts once, as in the sentences, and otherwise each event.
    fn count(&self, topic: Topic) -> u64 {
        match topic {
            Topic::Secret => self.findings.secret_count(),
            _ => self.moments(topic).events(),
        }
    }

    /// At most `limit` steps, in order. Where there are more, few uneventful ones are among them.
    fn weightiest_steps(&self, limit: usize) -> Vec<&Step> {
        let weight = |step: &Step| {
            let activity = self.activity(Some(step.number));
            let failed = step.status.is_some_and(|status| status != 0);
            let has_more = !activity.moments.is_empty() || !activity.git_work.is_empty();
            (
                activity.is_alarming,
                activity.source_changes(),
                has_more,
                failed,
            )
        };
        let mut steps: Vec<_> = self.steps.iter().collect();
        if steps.len() > limit {
            steps.sort_by_cached_key(|step| std::cmp::Reverse(weight(step)));
            let eventful = steps.partition_point(|step| weight(step) != (false, 0, false, false));
            steps.truncate(eventful.clamp(limit / 4, limit));
        }
        steps.sort_by_key(|step| step.number);
        steps
    }
}
