//! The two ways of confining a command on Linux, of which a policy can require one.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Backend {
    /// A FUSE file system, in namespaces.
    View,
    /// seccomp hands the calls to the supervisor.
    Broker,
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::View => "view",
            Self::Broker => "broker",
        })
    }
}
