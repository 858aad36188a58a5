//! What keeps a record from a destination.

use std::io;
use std::path::{Path, PathBuf};

use crate::transport::Failure;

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
