//! What a redacted file reads as: its keys without its values, at its own length.
//!
//! A stub is written afresh from the keys. No other byte of the file is copied, so the length of
//! the whole is all that it tells about the values.

mod agent_settings;
mod dotenv;
mod ini;
mod json;
mod template;
#[cfg(test)]
mod tests;
mod toml;
mod yaml;

use std::ffi::OsStr;

use super::document::ini::Dialect;
use super::document::{self, Format};

/// The size of the largest file that is parsed, and of the largest stub.
pub const MAX_INPUT: u64 = 1 << 20;

/// A comment in every format but JSON, so that a shell or a dotenv loader finds nothing to do.
const NOTICE: &str = "# Redacted by aixgate.";

/// The stub of a file, of the same length up to [`MAX_INPUT`]: git then takes a tracked file for
/// unchanged. `is_set` says whether a variable is set in the agent's environment.
pub fn stub(file_name: &OsStr, content: &[u8], is_set: &dyn Fn(&str) -> bool) -> Vec<u8> {
    with_keys(file_name, content, is_set).unwrap_or_else(|| opaque(content.len() as u64))
}

/// A stub that tells nothing, `len` bytes long up to [`MAX_INPUT`].
pub fn opaque(len: u64) -> Vec<u8> {
    opaque_of_length(len.min(MAX_INPUT) as usize)
}

/// The same at any length, for a file that must keep its size.
pub(super) fn opaque_of_length(len: usize) -> Vec<u8> {
    padded(NOTICE.into(), len)
}

fn with_keys(file_name: &OsStr, content: &[u8], is_set: &dyn Fn(&str) -> bool) -> Option<Vec<u8>> {
    let len = content.len();
    if len as u64 > MAX_INPUT {
        return None;
    }
    let lossy = String::from_utf8_lossy(content);
    let text = document::text(lossy.as_bytes()).ok()?;
    let format = Format::of(file_name).or_else(|| bare_config(file_name, text))?;
    let write = |len| match format {
        Format::Dotenv => dotenv::stub(text, len, is_set),
        Format::Ini(dialect) => ini::stub(text, len, dialect),
        Format::Json => json::stub(text, len),
        Format::Toml => toml::stub(text, len),
        Format::Yaml => yaml::stub(text, len),
    };
    let mut stub = write(len)?;
    if format != Format::Json
        && let Some(room) = len.checked_sub(NOTICE.len() + 2)
    {
        // The notice says more than long masks do, but each value must still show that it is set.
        let shorter = match stub.len() <= room {
            true => Some(stub.clone()),
            false => write(room).filter(|it| it.contains('*') || it.contains("REDACTED")),
        };
        stub = shorter.map_or(stub, |it| format!("{NOTICE}\n{it}"));
    }
    if stub.len() < len {
        stub.push('\n');
    }
    Some(padded(stub.into(), len))
}

/// `~/.kube/config` and `~/.aws/config` have a name that tells nothing.
fn bare_config(file_name: &OsStr, text: &str) -> Option<Format> {
    let is_kubernetes = || text.lines().any(|line| line.starts_with("apiVersion:"));
    (file_name == "config").then(|| {
        if is_kubernetes() {
            Format::Yaml
        } else {
            Format::Ini(Dialect::Python)
        }
    })
}

/// One line of spaces, since many empty lines take npm's dotenv quadratic time.
fn padded(mut stub: Vec<u8>, len: usize) -> Vec<u8> {
    if stub.len() != len {
        stub.resize(len.saturating_sub(1), b' ');
        stub.extend((len > 0).then_some(b'\n'));
    }
    stub
}
