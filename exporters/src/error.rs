//! What keeps a record from a destination.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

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
    #[error(transparent)]
    Ledger(#[from] aixgate_ledger::Error),
    /// A setting, or a file that it names, is not what it should be.
    #[error("{0}")]
    Invalid(String),
    /// The receiver cannot be reached, or takes nothing for now.
    #[error("{}", .0.reason)]
    Undelivered(Failure),
    #[error("another aixgate process is shipping to it")]
    Busy,
    #[error("it had not taken everything when the time was up")]
    OutOfTime,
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

pub(crate) fn invalid(message: impl Into<String>) -> Error {
    Error::Invalid(message.into())
}

pub(crate) fn require(holds: bool, message: &str) -> Result<()> {
    holds.then_some(()).ok_or_else(|| invalid(message))
}

/// Trouble that is not known to be the fault of the messages, which therefore stay due.
#[derive(Debug, Clone)]
pub struct Failure {
    pub(crate) reason: String,
    /// Whether it may pass by itself within seconds.
    pub(crate) is_passing: bool,
    /// Whether receivers also fail like this over what one request holds, or over its size.
    pub(crate) may_be_content: bool,
    /// How long the receiver asked to be left alone.
    pub(crate) wait: Option<Duration>,
}

impl Failure {
    pub(crate) fn new(reason: String, is_passing: bool) -> Self {
        Self {
            reason,
            is_passing,
            may_be_content: false,
            wait: None,
        }
    }
}
