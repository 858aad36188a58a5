//! `aixgate audit note`

use std::io::{self, Read};

use anyhow::{Context, Result, bail};
use serde::Deserialize;

use crate::sandbox::notes;

/// A hook's input holds the tool's, which can be a whole file.
const LONGEST_HOOK_INPUT: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Note {
    /// The label; an empty one ends the last
    #[arg(required_unless_present = "hook", allow_hyphen_values = true)]
    text: Option<String>,
    /// Take the tool call from the input of a hook of Claude Code or Gemini CLI, and do nothing outside a session
    #[arg(long, conflicts_with = "text")]
    hook: bool,
}

#[derive(Deserialize)]
#[serde(tag = "hook_event_name")]
enum Hook {
    #[serde(alias = "BeforeTool")]
    PreToolUse {
        tool_name: String,
        #[serde(default)]
        tool_use_id: String,
    },
    #[serde(other)]
    Other,
}

impl Note {
    pub fn run(self) -> Result<()> {
        let Some(socket) = std::env::var_os(notes::VARIABLE) else {
            if self.hook {
                return Ok(());
            }
            bail!("a note can be made only inside `aixgate run`, where AIXGATE_SOCKET is set");
        };
        notes::send(socket.as_ref(), &self.text.map_or_else(from_hook, Ok)?)
    }
}

fn from_hook() -> Result<String> {
    let hook = serde_json::from_reader(io::stdin().lock().take(LONGEST_HOOK_INPUT))
        .context("the input is not that of a hook of Claude Code or Gemini CLI")?;
    Ok(match hook {
        Hook::PreToolUse {
            tool_name,
            tool_use_id,
        } => format!("{tool_name} {tool_use_id}").trim_end().into(),
        Hook::Other => String::new(),
    })
}
