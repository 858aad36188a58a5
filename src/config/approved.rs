//! `approved.yaml`: the paths to which the user has answered "always".

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::ConfigDir;
use crate::yaml;

pub const APPROVED: &str = "approved.yaml";

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Approval {
    /// It holds in this project's sessions only.
    pub project: Option<PathBuf>,
    pub allow: Leave,
    /// Plain text, and no glob.
    pub path: PathBuf,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Leave {
    Read,
    /// Reading all that is below a folder too.
    ReadFolder,
    Write,
}

impl ConfigDir {
    /// Each with its `FILE:LINE`.
    pub fn approvals(&self, project: Option<&Path>) -> Result<Vec<(Approval, String)>> {
        let file = self.approved();
        let bytes = match yaml::read(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            read => read.with_context(|| format!("cannot read {}", file.display()))?,
        };
        let (all, lines): (Vec<Approval>, _) =
            yaml::parse(&bytes).with_context(|| file.display().to_string())?;
        let source = |index| format!("{}:{}", file.display(), lines.of(&format!("/{index}")));
        let sourced = all.into_iter().zip((0..).map(source));
        Ok(sourced
            .filter(|(it, _)| it.project.as_deref() == project && it.path.is_absolute())
            .collect())
    }

    /// Appends, so that the user's own edits and comments stay.
    pub fn approve(&self, approval: Approval) -> Result<()> {
        let entry = format!("\n{}", serde_yaml::to_string(&[approval])?);
        let append = || {
            let mut options = File::options();
            let mut file = options
                .read(true)
                .append(true)
                .create(true)
                .open(self.approved())?;
            file.lock()?;
            let mut text = Vec::new();
            file.read_to_end(&mut text)?;
            text.extend(entry.as_bytes());
            yaml::parse::<Vec<Approval>>(&text).map_err(io::Error::other)?;
            file.write_all(entry.as_bytes())
        };
        append().with_context(|| format!("cannot add to {}", self.approved().display()))
    }

    fn approved(&self) -> PathBuf {
        self.0.join(APPROVED)
    }
}
