//! What is shipped beside the events: signed heads and digests, summaries, and how each session ended.

use aixgate_analysis::notable::Counts;
use aixgate_ledger::{SessionId, State};
use jiff::Timestamp;

use super::own::OwnFields;
use super::summary::{self, Summary};
use super::{MessageKind, Severity};

pub struct Notice {
    pub id: String,
    pub time: Timestamp,
    pub host: String,
    pub user: String,
    /// The name of the ledger's first key.
    pub ledger: String,
    pub about: About,
}

pub enum About {
    /// The text that `audit verify --anchor` takes.
    Head(String),
    /// A signed [`crate::digest::Digest`].
    Digest(String),
    Session {
        id: SessionId,
        state: Ending,
        /// Empty, like the next three, if the session's header cannot be read.
        profile: String,
        agent_cmd: String,
        /// `builtin:NAME` or a file, which tells a built-in profile from one that took its name.
        profile_source: String,
        /// The managed policy's file, if one was in force.
        managed_policy: String,
        exit_status: Option<i32>,
        detail: String,
        /// Only in the notable feed.
        counts: Option<Counts>,
    },
    Summary {
        id: SessionId,
        profile: String,
        agent_cmd: String,
        /// Set on what is told after the last record of a session that was not sealed.
        unsealed: Option<State>,
        summary: Summary,
    },
}

/// What became of a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ending {
    In(State),
    /// It was pruned by its id, perhaps long after it was shipped.
    Erased,
}

impl Ending {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::In(state) => state.as_str(),
            Self::Erased => "erased",
        }
    }
}

impl Notice {
    pub fn kind(&self) -> MessageKind {
        match &self.about {
            About::Summary { summary, .. } => summary.kind,
            About::Head(_) => MessageKind::Head,
            About::Digest(_) => MessageKind::Digest,
            About::Session { .. } => MessageKind::Session,
        }
    }

    /// The session that it is about, or else the ledger.
    pub fn stream(&self) -> String {
        match self.about {
            About::Session { id, .. } | About::Summary { id, .. } => id.to_string(),
            About::Head(_) | About::Digest(_) => self.ledger.clone(),
        }
    }

    pub fn message(&self) -> String {
        match &self.about {
            About::Summary { summary, .. } => summary.message.clone(),
            About::Session { state, .. } => format!("session {}", state.as_str()),
            About::Head(_) | About::Digest(_) => format!("signed {}", self.kind().as_str()),
        }
    }

    pub fn severity(&self) -> Severity {
        match self.about {
            About::Session { state, .. } => match state {
                Ending::In(State::Sealed) => Severity::Info,
                Ending::In(State::Tampered) => Severity::Error,
                _ => Severity::Warning,
            },
            _ if self.kind() == MessageKind::Finding => Severity::Error,
            _ => Severity::Info,
        }
    }

    pub fn summary(&self) -> Option<&Summary> {
        match &self.about {
            About::Summary { summary, .. } => Some(summary),
            _ => None,
        }
    }

    pub(super) fn fields(&self) -> OwnFields<'_> {
        let fields = OwnFields::default()
            .text("kind", self.kind().as_str())
            .text("ledger", &self.ledger);
        match &self.about {
            About::Head(anchor) => fields.text("anchor", anchor),
            About::Digest(digest) => fields.text("digest", digest),
            About::Session {
                id,
                state,
                profile,
                agent_cmd,
                profile_source,
                managed_policy,
                exit_status,
                detail,
                counts,
            } => fields
                .text("session_id", id.to_string())
                .text("state", state.as_str())
                .text("profile", profile)
                .text("agent_cmd", agent_cmd)
                .text("profile_source", profile_source)
                .text("managed_policy", managed_policy)
                .number("exit_status", *exit_status)
                .text("detail", detail)
                .and(counts.as_ref().map(summary::counts).unwrap_or_default()),
            About::Summary {
                id,
                profile,
                agent_cmd,
                unsealed,
                summary,
            } => fields
                .text("session_id", id.to_string())
                .text("profile", profile)
                .text("agent_cmd", agent_cmd)
                .text("state", unsealed.map_or("", State::as_str))
                .and(summary.fields.clone()),
        }
    }
}
