//! The first and the last record of a session.

use serde::{Deserialize, Serialize};

/// What was run, by whom, and under which protection.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Header {
    /// The launched command and its arguments, with secrets masked.
    pub command: Vec<String>,
    pub agent_cmd: String,
    pub profile: String,
    pub user: String,
    pub host: String,
    /// The release of aixgate.
    pub version: String,
    pub uid: u32,
    /// The user's home folder. The first release did not record it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<String>,
    pub project: Option<String>,
    pub cwd: String,
    /// The effective policy.
    pub policy: serde_json::Value,
    pub layers: Vec<Layer>,
    /// What can happen in this session without leaving an event.
    pub unrecorded: Vec<String>,
    pub warnings: Vec<String>,
}

/// One mechanism of the sandbox, and whether it was really in force.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Layer {
    pub name: String,
    pub enforced: bool,
    pub detail: String,
}

/// How a session ended.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
pub struct Outcome {
    /// The exit status of `aixgate run`.
    pub status: i32,
    /// Why aixgate itself failed, if it did.
    pub error: Option<String>,
}

impl Outcome {
    /// The status of a run that aixgate itself could not carry through.
    pub const FAILED: i32 = 125;
}
