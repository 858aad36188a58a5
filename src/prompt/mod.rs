//! Putting a question to the user, in places that the agent can neither write to nor read.
#![forbid(unsafe_code)]

mod desktop;
pub mod spool;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use aixgate_ledger::SessionId;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use self::desktop::Notification;
use self::spool::Spool;
use crate::config::{Approval, ConfigDir};
use crate::text::printable;

/// How often the spool and the notification are checked for an answer.
pub const POLL_INTERVAL: Duration = Duration::from_millis(40);
/// How long the first question waits for a listener, since `aixgate approve` may only just be starting.
const GRACE: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Answer {
    No,
    Once,
    Session,
    Always,
}

impl Answer {
    /// Some desktops show only three buttons, and dismissing is a no.
    pub const ALL: [Self; 4] = [Self::Once, Self::Session, Self::Always, Self::No];

    pub fn word(self) -> &'static str {
        match self {
            Self::No => "no",
            Self::Once => "once",
            Self::Session => "session",
            Self::Always => "always",
        }
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::No => "No",
            Self::Once => "Once",
            Self::Session => "This session",
            Self::Always => "Always",
        }
    }

    /// Its word, its label or its word's first letter.
    pub fn parse(text: &str) -> Option<Self> {
        let is = |spelling: &str| spelling.eq_ignore_ascii_case(text.trim());
        (Self::ALL.into_iter()).find(|it| is(it.word()) || is(it.label()) || is(&it.word()[..1]))
    }
}

pub enum Outcome {
    /// With where it was given.
    Answered(Answer, &'static str),
    /// With why not.
    Unanswered(String),
}

/// All of its text is safe to print.
#[derive(Serialize, Deserialize)]
pub struct Question {
    /// As in `/usr/bin/cat (process 12) wants to read`.
    pub request: String,
    pub paths: Vec<String>,
    /// Which session it is.
    pub context: String,
    /// The agent's own, if it has one.
    pub terminal: Option<String>,
}

pub struct Asker {
    config: ConfigDir,
    spool: Spool,
    notifier: Option<PathBuf>,
    timeout: Duration,
    context: String,
    project: Option<PathBuf>,
    found_nobody: AtomicBool,
}

impl Asker {
    /// `notifier` is a `notify-send` that the agent cannot have written.
    pub fn new(
        config: &ConfigDir,
        notifier: Option<PathBuf>,
        timeout: Duration,
        (session, agent): (SessionId, &str),
        project: Option<PathBuf>,
    ) -> Result<Self> {
        let place = project.as_ref().map(|it| format!(" in {}", printable(it)));
        let (agent, place) = (printable(agent), place.unwrap_or_default());
        Ok(Self {
            config: config.clone(),
            spool: Spool::open(config)?,
            notifier,
            timeout,
            context: format!("{agent}{place}, session {session}"),
            project,
            found_nobody: AtomicBool::new(false),
        })
    }

    pub fn has_nobody(&self) -> bool {
        self.notifier.is_none() && !self.spool.has_listener()
    }

    /// Waits for the first answer, for as long as the question is `wanted`.
    pub fn ask(&self, request: String, paths: Vec<String>, wanted: impl Fn() -> bool) -> Outcome {
        let question = Question {
            request,
            paths,
            context: self.context.clone(),
            terminal: terminal(),
        };
        let posted = match self.spool.post(&question) {
            Ok(posted) => posted,
            Err(error) => return Outcome::Unanswered(format!("cannot ask: {error}")),
        };
        let show = |program: &PathBuf| Notification::show(program, &question).ok();
        let mut notification = self.notifier.as_ref().and_then(show);
        let asked = Instant::now();
        let why_not = loop {
            if let Some(answer) = posted.answer() {
                return Outcome::Answered(answer, "aixgate approve");
            }
            match notification.as_mut().map(Notification::answer) {
                Some(Ok(Some(answer))) => return Outcome::Answered(answer, "notification"),
                Some(Err(error)) => {
                    tracing::debug!(%error, "no notification could be shown");
                    notification = None;
                }
                _ => {}
            }
            let past_grace = asked.elapsed() > GRACE || self.found_nobody.load(Ordering::Relaxed);
            if !wanted() {
                break "withdrawn";
            } else if asked.elapsed() > self.timeout {
                break "no answer in time";
            } else if notification.is_none() && past_grace && !self.spool.has_listener() {
                self.found_nobody.store(true, Ordering::Relaxed);
                break "nobody to ask";
            }
            std::thread::sleep(POLL_INTERVAL);
        };
        Outcome::Unanswered(why_not.into())
    }

    /// Saves an "always" for this project's later sessions.
    pub fn remember(&self, approval: Approval) -> Result<()> {
        self.config.approve(Approval {
            project: self.project.clone(),
            ..approval
        })
    }
}

/// The terminal that this process has a standard stream on.
pub fn terminal() -> Option<String> {
    crate::system::terminal().map(printable)
}
