//! What is shipped beside the events: signed heads, and how each session ended.

use aixgate_ledger::{SessionId, State};
use jiff::Timestamp;

use super::{Fields, Severity};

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
    Session {
        id: SessionId,
        state: State,
        /// Empty, like `agent_cmd`, if the session's header cannot be read.
        profile: String,
        agent_cmd: String,
        exit_status: Option<i32>,
        detail: String,
    },
}

impl Notice {
    pub fn kind(&self) -> &'static str {
        match self.about {
            About::Head(_) => "head",
            About::Session { .. } => "session",
        }
    }

    pub fn message(&self) -> String {
        match self.about {
            About::Head(_) => "signed head".into(),
            About::Session { state, .. } => format!("session {state}"),
        }
    }

    pub fn severity(&self) -> Severity {
        match self.about {
            About::Session {
                state: State::Tampered,
                ..
            } => Severity::Error,
            About::Session { state, .. } if state != State::Sealed => Severity::Warning,
            _ => Severity::Info,
        }
    }

    pub(super) fn fields(&self, fields: &mut impl Fields) {
        fields
            .text("kind", self.kind())
            .text("ledger", &self.ledger);
        match &self.about {
            About::Head(anchor) => fields.text("anchor", anchor),
            About::Session {
                id,
                state,
                profile,
                agent_cmd,
                exit_status,
                detail,
            } => fields
                .text("session_id", &id.to_string())
                .text("state", state.as_str())
                .text("profile", profile)
                .text("agent_cmd", agent_cmd)
                .number("exit_status", exit_status.map(i64::from))
                .text("detail", detail),
        };
    }
}
