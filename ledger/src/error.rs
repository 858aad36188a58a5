//! What can go wrong, with damage to the record kept apart from failure to read it.

use std::path::{Path, PathBuf};
use std::{fmt, io};

use serde::Serialize;

use crate::SessionId;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io {
        action: &'static str,
        path: PathBuf,
        cause: io::Error,
    },
    #[error("there is no ledger at {}", .0.display())]
    NoLedger(PathBuf),
    /// Stored bytes are not the ones that were signed.
    #[error("{0}")]
    Tampered(Finding),
    /// An argument, or a file given as one, is not what it should be.
    #[error("{0}")]
    Invalid(String),
    /// Nothing more can be recorded.
    #[error("{0}")]
    Stopped(String),
}

impl Error {
    pub(crate) fn tampered(reason: impl Into<String>) -> Self {
        Self::Tampered(Finding::new(reason))
    }

    pub(crate) fn in_session(mut self, id: SessionId) -> Self {
        if let Self::Tampered(finding) = &mut self {
            finding.session_id = Some(id);
        }
        self
    }

    pub(crate) fn in_block(mut self, block: Option<u64>, first: u64, last: Option<u64>) -> Self {
        if let Self::Tampered(finding) = &mut self {
            finding.block = block;
            finding.first_seq = Some(first);
            finding.last_seq = last;
        }
        self
    }
}

/// One piece of evidence that the record was changed or damaged.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub session_id: Option<SessionId>,
    /// The block's place in its session, from 0.
    pub block: Option<u64>,
    pub first_seq: Option<u64>,
    pub last_seq: Option<u64>,
    pub reason: String,
}

impl Finding {
    pub(crate) fn new(reason: impl Into<String>) -> Self {
        Self {
            reason: reason.into(),
            ..Self::default()
        }
    }

    /// The finding in words, for where its session is named already.
    pub fn in_own_session(&self) -> String {
        Self {
            session_id: None,
            ..self.clone()
        }
        .to_string()
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if let Some(id) = self.session_id {
            write!(f, "session {id}: ")?;
        }
        if let Some(block) = self.block {
            write!(f, "block {block}, ")?;
        }
        match (self.first_seq, self.last_seq) {
            (Some(first), Some(last)) => write!(f, "events {first} to {last}: ")?,
            (Some(first), None) => write!(f, "events from {first}: ")?,
            _ => {}
        }
        f.write_str(&self.reason)
    }
}

/// Names the file and the action in an I/O error.
pub(crate) trait Context<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::Io {
            action,
            path: path.to_owned(),
            cause,
        })
    }
}
